"""A glance at one node, at a bounded cost: a thumbnail, a small histogram or the first values."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.contrast import robust_limits
from h5loupe.analysis.histogram import histogram_of
from h5loupe.analysis.numbers import is_numeric, real_numbers
from h5loupe.analysis.stats import Stats, stats_of
from h5loupe.errors import CancelledError, Error
from h5loupe.hdf5.records import NodeInfo
from h5loupe.labelled.arrays import exact_integers
from h5loupe.labelled.images.guess import source_of
from h5loupe.labelled.images.layout import Layout
from h5loupe.labelled.images.samples import sample_of
from h5loupe.render.colour import Gradient
from h5loupe.render.normalize import Look, to_levels
from h5loupe.render.reduce import reduce_image
from h5loupe.render.text import ELLIPSIS, enum_names, format_value, printable, shorten
from h5loupe.render.tiles import marked
from h5loupe.state.outline import Outline

if TYPE_CHECKING:
    import xarray as xr

_VALUES_READ = 2**20
_PIXELS_READ = 2**24
_WEIGHTS_READ = 2**28
_FEW_VALUES = 12
_FEW_NUMBERS = 6
_NAMES_SORTED = 1000
_SMALLEST_PICTURE = 8
_THUMBNAIL = 192
_BINS = 32
_CHARACTERS = 140


@dataclass(frozen=True)
class Preview:
    pixels: NDArray[np.uint8] | None = None
    bars: tuple[int, ...] = ()
    text: str = ""
    stats: Stats | None = None
    is_partial: bool = False
    """The bars and the statistics are of the first values only."""
    error: str = ""

    @property
    def range(self) -> str:
        if self.stats is None or not self.stats.finite:
            return ""
        ends = sorted({self.stats.min, self.stats.max})
        texts = [str(end) if isinstance(end, int) else f"{end:.4g}" for end in ends]
        return " to ".join(texts if len(set(texts)) == len(ends) else map(str, ends))

    @property
    def faults(self) -> str:
        counts = {"NaN": self.stats.nan, "inf": self.stats.inf} if self.stats else {}
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def preview_of(outline: Outline, info: NodeInfo, *, is_weight: bool = False) -> Preview:
    """A weight's range and counts are of all its values. What fails says why, and fails alone."""
    try:
        if info.error:
            raise info.error
        if info.kind == "group":
            return _members(outline, info)
        if info.shape is None:
            return Preview(text="no values")
        array = outline.array(info.path)
        if not array.size:
            return Preview(text="no values")
        return _distribution(array, _WEIGHTS_READ) if is_weight else _glance(outline, info, array)
    except CancelledError:
        raise
    except Error as error:
        return Preview(error=shorten(printable(str(error)), 400))


def _members(outline: Outline, group: NodeInfo) -> Preview:
    if not group.child_count:
        return Preview(text="empty")
    store = outline.store if group.child_count > _NAMES_SORTED else None
    names = store.names(group.path, _FEW_VALUES) if store else outline.children(group.path).names
    return Preview(
        text=_listed([printable(name) for name in names[:_FEW_VALUES]], group.child_count)
    )


def _glance(outline: Outline, info: NodeInfo, array: xr.DataArray) -> Preview:
    if names := array.dtype.names:
        return Preview(text=_listed(list(map(printable, names)), len(names)))
    source = source_of(array)
    guess = source.guess if array.ndim != 2 or array.dtype.itemsize == 1 else None
    layout = guess.layout if guess else Layout("HW".rjust(array.ndim, "N"))
    if guess or (is_numeric(array.dtype) and array.ndim > 1):
        image = _first_image(array, layout, is_batch=bool(guess and guess.is_grid))
        if image is not None and min(image.shape[:2]) >= _SMALLEST_PICTURE:
            return Preview(_thumbnail(image, Look.for_array(array, source.around)))
    if is_numeric(array.dtype) and array.size > _FEW_NUMBERS and not enum_names(info.type):
        return _distribution(array, _VALUES_READ)
    return _first_values(outline, info, array)


def _first_values(outline: Outline, info: NodeInfo, array: xr.DataArray) -> Preview:
    is_masked = array.dtype.kind == "f" and info.type is not None and info.type.kind == "integer"
    exact = exact_integers(outline.store, info.path) if outline.store and is_masked else None
    array, fills = exact or (array, ())
    texts = []
    for value in np.asarray(_leading(array, _FEW_VALUES, whole_chunks=False)).ravel():
        shown = " ".join(value[: 2 * _CHARACTERS].split()) if isinstance(value, str) else value
        is_fill = bool(fills) and value in fills
        texts.append("fill" if is_fill else format_value(shown, info.type, _CHARACTERS))
    return Preview(text=_listed(texts, array.size))


def _listed(texts: list[str], total: int) -> str:
    return shorten(", ".join(texts + [ELLIPSIS] * (total > len(texts))), _CHARACTERS)


def _distribution(array: xr.DataArray, budget: int) -> Preview:
    part = _leading(array, budget)
    sample = np.asarray(_leading(part, _VALUES_READ))
    stats = stats_of(sample if sample.size == part.size else part)
    preview = Preview(stats=stats, is_partial=part.size < array.size)
    if not stats.min < stats.max:
        return preview
    bins = min(max(2 * math.isqrt(sample.size), 8), _BINS)
    return replace(preview, bars=tuple(histogram_of(sample, bins).counts.tolist()))


def _leading(array: xr.DataArray, budget: int, *, whole_chunks: bool = True) -> xr.DataArray:
    """The first `budget` values or fewer. With `whole_chunks`, in as few chunks as hold them."""
    chunks = array.encoding.get("chunksizes") if whole_chunks else None
    lengths = [1] * array.ndim
    for ceilings in filter(None, (chunks, array.shape)):
        for axis, ceiling in reversed(list(enumerate(ceilings[: array.ndim]))):
            others = math.prod(lengths) // lengths[axis]
            lengths[axis] = max(min(ceiling, array.shape[axis], budget // others), lengths[axis])
    return array[tuple(map(slice, lengths))]


def _first_image(array: xr.DataArray, layout: Layout, *, is_batch: bool) -> NDArray[Any] | None:
    """(H, W, C): the first sample of a batch, or the middle frame of a stack."""
    if not layout.is_uniform:
        element = array.variable[(0,) * len(layout.sample_axes)].values
        sample = sample_of(element[()] if element.ndim == 0 else element)
        return sample if isinstance(sample, np.ndarray) else None
    chunks = array.encoding.get("chunksizes") or (1,) * array.ndim
    depth = math.prod(chunks[axis] for axis in layout.sample_axes if axis < len(chunks))
    side = max(math.isqrt(_PIXELS_READ // depth), _THUMBNAIL)
    key = []
    for letter, length in zip(layout.axes, array.shape, strict=True):
        if letter == "N":
            key.append(slice(first := 0 if is_batch else length // 2, first + 1))
        elif letter in "HW":
            span = min(length, side)
            key.append(slice((length - span) // 2, (length + span) // 2, span // 1024 + 1))
        else:
            key.append(slice(1 if letter == "C" and length not in (3, 4) else None))
    return layout.arrange(np.asarray(array.variable[tuple(key)].values))[0]


def _thumbnail(image: NDArray[Any], look: Look) -> NDArray[np.uint8]:
    scale = min(_THUMBNAIL / max(image.shape[:2]), 1)
    height, width = (max(round(length * scale), min(length, 24)) for length in image.shape[:2])
    if image.shape[2] >= 3:
        [(levels, bad)], _ = to_levels([image[np.newaxis]], look)
        pixels = reduce_image(levels[0, ..., :3], height, width, "mean").astype(np.uint8)
        return pixels if bad is None else marked([pixels], [bad])[0]
    values = real_numbers(image[..., 0])
    gradient = Gradient(*(robust_limits(values) or (0, 1)))
    return gradient.palette[gradient.indices(reduce_image(values, height, width, "mean"))][..., :3]
