"""A page of samples: read within a memory budget, then drawn as small RGB tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from h5loupe.analysis.numbers import real_numbers
from h5loupe.analysis.stats import Stats, Sums, sum_block, summarise
from h5loupe.labelled.images.batch import Batch
from h5loupe.labelled.images.optional import if_readable
from h5loupe.labelled.images.samples import Sample, Undecodable
from h5loupe.reader.threads import map_in_threads
from h5loupe.render.colour import LEVELS, bad_colour, category_colours, colormap_palette
from h5loupe.render.encode import Pixels
from h5loupe.render.normalize import Levels, Look, interleaved, is_planar, to_levels
from h5loupe.render.reduce import reduce_image

type Size = tuple[int, int]
"""Height and width."""

_READ_BYTES = 2**26
_SAMPLES_OF_UNKNOWN_SIZE = 4
_KEPT_WHOLE = 512


@dataclass(frozen=True, eq=False)
class Page:
    """Samples in memory. Any far larger than its tile has been shrunk."""

    samples: Sequence[Sample]
    shapes: Sequence[tuple[int, ...] | None]
    """As stored."""
    masks: Sequence[NDArray[Any] | None]
    _sums: Sequence[Sums | None]

    @cached_property
    def typical_size(self) -> Size:
        """That of the images if they agree, and otherwise a square that suits most."""
        sizes = [(shape[0], shape[1]) for shape in self.shapes if shape] or [(64, 64)]
        side = sorted(map(max, sizes))[len(sizes) // 2]
        return sizes[0] if len(set(sizes)) == 1 else (side, side)

    @cached_property
    def stats(self) -> Stats:
        pairs = [p for p in zip(self._sums, self.samples, strict=True) if _is_array(p[1])]
        return summarise(sums or sum_block(np.asarray(sample)) for sums, sample in pairs)


@dataclass(frozen=True)
class Tile:
    pixels: Pixels | None
    """(H, W, 3), never enlarged. None for a sample that could not be decoded."""
    problem: str = ""


def read_page(batch: Batch, numbers: Sequence[int], side: int, measured: bool = False) -> Page:
    """Read samples for tiles of at most `side` pixels, a few at a time if they are large.

    `measured` takes the statistics of large samples before they are shrunk.
    """
    shape = batch.image_shape
    largest = math.prod(shape) * batch.array.dtype.itemsize if shape else 0
    shrink = partial(_shrunk, side=max(side, _KEPT_WHOLE), measured=measured)
    kept: list[tuple[Sample, Sums | None]] = []
    shapes: list[tuple[int, ...] | None] = []
    masks: list[NDArray[Any] | None] = []
    while len(kept) < len(numbers):
        step = max(1, _READ_BYTES // largest) if largest else _SAMPLES_OF_UNKNOWN_SIZE
        some = numbers[len(kept) : len(kept) + step]
        samples = batch.read(some)
        largest = max(largest, *(getattr(sample, "nbytes", 0) for sample in samples))
        shapes += [getattr(sample, "shape", None) for sample in samples]
        kept += map_in_threads(shrink, samples)
        masks += _read_masks(batch.masks, some, side)
    return Page([sample for sample, _ in kept], shapes, masks, [sums for _, sums in kept])


def draw_tiles(page: Page, look: Look, side: int) -> tuple[list[Tile], str]:
    """Tiles of at most `side` pixels, and a few words on the range that they share."""
    arrays = [sample for sample in page.samples if isinstance(sample, np.ndarray)]
    masks = [m for m, sample in zip(page.masks, page.samples, strict=True) if _is_array(sample)]
    palette = None if look.colormap in (None, "gray") else colormap_palette(str(look.colormap))
    levels, reason = to_levels([sample[np.newaxis] for sample in arrays], look)
    pictures = map_in_threads(
        lambda pair: _draw(*pair, side, palette, look.opacity),
        list(zip(levels, masks, strict=True)),
    )
    if any(level.bad is not None for level in levels):
        pictures = marked(pictures, [level.bad for level in levels])
    drawn = (
        Tile(pixels, "" if level.bad is None else "non-finite")
        for pixels, level in zip(pictures, levels, strict=True)
    )
    return [
        Tile(None, f"undecodable: {sample.reason}")
        if isinstance(sample, Undecodable)
        else next(drawn)
        for sample in page.samples
    ], reason


def fitted(size: Sequence[int], side: float) -> Size:
    """`size`, scaled so that its longer side is `side`."""
    scale = side / max(size[:2])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resized(pixels: Pixels, size: Size) -> Pixels:
    """Averaged where it shrinks, and with sharp pixels where it grows."""
    if pixels.shape[:2] == size:
        return pixels
    if size[0] >= pixels.shape[0] and size[1] >= pixels.shape[1]:
        return _nearest(pixels, size)
    if pixels.ndim == 3 and is_planar(pixels):
        image = Image.merge("RGB", [Image.fromarray(pixels[..., c]) for c in range(3)])
    else:
        image = Image.fromarray(pixels)
    return np.asarray(image.resize(size[::-1], Image.Resampling.HAMMING, reducing_gap=1))


def _is_array(sample: Sample) -> bool:
    return isinstance(sample, np.ndarray)


def _nearest(values: NDArray[Any], size: Size) -> NDArray[Any]:
    for axis in (1, 0):
        centres = (2 * np.arange(size[axis]) + 1) * values.shape[axis] // (2 * size[axis])
        values = values.take(centres, axis)
    return values


def _shrunk(sample: Sample, side: int, measured: bool) -> tuple[Sample, Sums | None]:
    if isinstance(sample, Undecodable) or max(sample.shape[:2]) <= 2 * side:
        return sample, None
    size = fitted(sample.shape, side)
    if sample.dtype == np.uint8 and sample.shape[2] == 3:
        small = resized(sample, size)
    else:
        small = reduce_image(real_numbers(sample), *size, "mean")
        if sample.dtype.kind in "iu" and sample.itemsize <= 2:
            small = np.rint(small).astype(sample.dtype)
    return small, sum_block(sample) if measured else None


def _read_masks(masks: Batch | None, numbers: Sequence[int], side: int) -> list[Any]:
    """A class for each pixel, 0 being the background."""
    samples: Sequence[Sample | None] = [None] * len(numbers)
    if masks is not None:
        with if_readable():
            samples = masks.read(numbers)
    return [_classes(one, side) if isinstance(one, np.ndarray) else None for one in samples]


def _classes(mask: NDArray[Any], side: int) -> NDArray[np.int64]:
    if max(mask.shape[:2]) > side:
        mask = _nearest(mask, fitted(mask.shape, side))
    if mask.dtype.kind == "f":
        mask = np.rint(np.nan_to_num(mask, posinf=0, neginf=0))
    if mask.shape[-1] == 1:
        return mask[..., 0].astype(np.int64)
    # A plane for each class. Where the first is set wherever no other is, it is the background.
    covered = mask.any(axis=-1)
    return mask.argmax(axis=-1) + (0 if covered.all() else covered)


def mask_colours(classes: Any) -> Pixels:
    """The colour of each class other than 0."""
    return category_colours(LEVELS)[(np.asarray(classes) - 1) % LEVELS]


def _draw(
    levels: Levels, mask: NDArray[Any] | None, side: int, palette: Pixels | None, opacity: float
) -> Pixels:
    pixels = levels.pixels[0]
    if pixels.shape[-1] == 4:
        pixels = _over_chequers(interleaved(pixels))
    elif pixels.shape[-1] == 1:
        pixels = pixels[..., 0]
    if max(pixels.shape[:2]) > side:
        pixels = resized(pixels, fitted(pixels.shape, side))
    elif pixels.ndim == 3:
        pixels = interleaved(pixels)
    if pixels.ndim == 2 and palette is None:
        pixels = np.stack([pixels] * 3, axis=-1)
    elif pixels.ndim == 2 and palette is not None:
        pixels = palette[np.arange(256) * LEVELS // 256, :3].take(pixels, axis=0)
    if mask is not None and opacity:
        pixels = _overlaid(pixels, _nearest(mask, pixels.shape[:2]), opacity)
    return pixels


def _overlaid(pixels: Pixels, classes: NDArray[Any], opacity: float) -> Pixels:
    """A stronger outline tells the overlay from the picture's own colours."""
    around = np.pad(classes, 1, "edge")
    sides = (around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:])
    outline = np.logical_or.reduce([side != classes for side in sides])
    covered = classes != 0
    share = np.where(outline[covered], min(1, 3 * opacity), opacity)[:, np.newaxis]
    blended = pixels.copy()
    blended[covered] = np.rint(
        pixels[covered] * (1 - share) + mask_colours(classes[covered]) * share
    )
    return blended


def _over_chequers(pixels: Pixels) -> Pixels:
    if pixels[..., 3].min() == 255:
        return np.asarray(Image.fromarray(pixels).convert("RGB"))
    height, width, _ = pixels.shape
    square = max(1, max(height, width) // 8)
    odd = np.not_equal.outer(np.arange(height) // square % 2, np.arange(width) // square % 2)
    ground = Image.fromarray(255 - odd * np.uint8(51)).convert("RGBA")
    return np.asarray(Image.alpha_composite(ground, Image.fromarray(pixels)))[..., :3]


def marked(pictures: Sequence[Pixels], bad: Sequence[NDArray[np.bool_] | None]) -> list[Pixels]:
    """Paint non-finite pixels in the colour least like the page's, and let no other have it."""
    places = [
        np.zeros(pixels.shape[:2], bool)
        if where is None
        else reduce_image(where[0], len(pixels), pixels.shape[1], "max")
        for pixels, where in zip(pictures, bad, strict=True)
    ]
    seen = [pixels[::4, ::4][~at[::4, ::4]] for pixels, at in zip(pictures, places, strict=True)]
    colours = np.concatenate([np.zeros((1, 3), np.uint8), *seen])
    colour = bad_colour(colours[:: len(colours) // 4096 + 1])
    return [paint_bad(pixels, at, colour) for pixels, at in zip(pictures, places, strict=True)]


def paint_bad(pixels: Pixels, bad: NDArray[np.bool_], colour: Any) -> Pixels:
    """A copy of RGB or RGBA pixels in which exactly the bad ones have `colour`."""
    painted = np.array(pixels)
    alike = np.logical_and.reduce([painted[..., c] == colour[c] for c in range(3)])
    painted[alike, 0] ^= 1
    painted[bad] = (*colour[:3], 255)[: painted.shape[-1]]
    return painted
