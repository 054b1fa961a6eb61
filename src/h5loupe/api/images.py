"""The verbs for batches of images.

In each, `images` is a Dataset, a Group with one child for each image, a DataArray, an h5py
object, a list of arrays or of PNG or JPEG bytes, or anything that `np.asarray` takes. `layout`
names the axes, as in "NCHW"; without it they are recognised as the explorer does.
"""

from collections.abc import Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from h5loupe.analysis.audit import find_flaws, kind_of
from h5loupe.analysis.numbers import is_numeric
from h5loupe.api.inputs import array_of, batch_of, describe, images_of, layout_of
from h5loupe.api.progress import progress_bar
from h5loupe.errors import ArgumentError, ReadError
from h5loupe.labelled.images.batch import Batch
from h5loupe.labelled.images.guess import ImageSource
from h5loupe.labelled.images.labels import Labels
from h5loupe.labelled.images.layout import DEPTHS, Layout
from h5loupe.labelled.images.samples import Undecodable
from h5loupe.reader.threads import map_in_threads
from h5loupe.render.encode import Pixels, png
from h5loupe.render.grid import picture_of
from h5loupe.render.normalize import Channels, Look, interleaved, to_levels
from h5loupe.render.picture import Picture
from h5loupe.render.report import MOST_LISTED, Audit
from h5loupe.render.summary import BAD_COLOUR, ImageSummary, summary_pixels
from h5loupe.render.tiles import paint_bad

_PAGE, _LARGEST_WHOLE_PAGE = 64, 100


def normalize(
    images: Any,
    mode: str = "auto",
    *,
    scope: str = "batch",
    layout: str | None = None,
    channels: Channels = None,
    bgr: bool | None = None,
    percentiles: tuple[float, float] = (1, 99),
) -> Pixels:
    """All the images as a new uint8 array of shape (N, H, W, C), where C is 1, 3 or 4.

    `mode` is "auto" (true colours where the range is a known one, and a robust range otherwise),
    "minmax", "percentile", "symmetric" (zero is mid-grey) or "summary" (as `image_summary`). With
    `scope="image"` each image gets a range of its own. `channels` is one index, three, or
    "composite". A non-finite pixel is red; in a grey result, which has no colour to spare, black.

    >>> import h5loupe, numpy as np
    >>> h5loupe.normalize(np.array([[0, 0.2, 1]]))[0, :, :, 0]
    array([[  0,  51, 255]], dtype=uint8)
    >>> h5loupe.normalize(np.zeros((10, 3, 32, 32))).shape
    (10, 32, 32, 3)
    """
    batch = batch_of(images, layout)
    look = Look.for_batch(
        batch, mode=mode, scope=scope, channels=channels, bgr=bgr, percentiles=percentiles
    )
    stack = _stack(batch, range(len(batch)))
    [(pixels, bad)], _ = to_levels([stack], look)
    if not pixels.flags.c_contiguous or np.may_share_memory(pixels, stack):
        pixels = interleaved(pixels)
    if bad is not None and mode != "summary":
        if pixels.shape[-1] > 1:
            return paint_bad(pixels, bad, BAD_COLOUR)
        pixels[bad] = 0
    return pixels


def grid(
    images: Any,
    labels: Any = None,
    *,
    class_names: Any = None,
    captions: Sequence[str] | bool | None = None,
    masks: Any = False,
    opacity: float = Look.opacity,
    start: int = 0,
    max_images: int | None = None,
    columns: int | None = None,
    tile: int | None = None,
    colormap: str | None = None,
    mode: str | None = None,
    scope: str = "batch",
    layout: str | None = None,
    channels: Channels = None,
    bgr: bool | None = None,
) -> Picture:
    """One page of images as a `Picture`. Only that page is read.

    It has `max_images` samples from `start` on: by default 64, or all of up to 100. `tile` is a
    tile's longer side in pixels; by default the page fits a screen. Labels and class names are
    found beside a dataset unless given; `masks=True` finds masks too. `captions` is a text for
    each sample, True for indices even without labels, or False for none. `colormap` colours grey
    images. The other options are those of `normalize`; `mode` is "auto" by default, except for
    convolution kernels and masks.

    >>> import h5loupe, numpy as np
    >>> h5loupe.grid(h5loupe.open(h5loupe.demo_file())["images"])
    <Picture ... Samples 0 to 63 of 240>
    >>> h5loupe.grid(np.zeros((6, 8, 8)), columns=3, tile=32).array.shape
    (66, 100, 3)
    """
    for name, value in {"max_images": max_images, "columns": columns, "tile": tile}.items():
        if value is not None:
            _check_count(name, value)
    if not isinstance(opacity, Real) or not 0 <= opacity <= 1:
        raise ArgumentError(f"opacity must be from 0 to 1, not {opacity!r}.")
    if not (captions is None or isinstance(captions, bool)):
        labels = False
    batch = batch_of(images, layout, labels, class_names, masks)
    count = len(batch)
    if not isinstance(start, Integral) or not -count <= int(start) < max(count, 1):
        raise ArgumentError(f"start={start!r} is not the index of one of {count:,} samples.")
    numbers = range(count)[start:][
        : max_images or (count if count <= _LARGEST_WHOLE_PAGE else _PAGE)
    ]
    note = "" if count else "No samples"
    if len(numbers) < count:
        note = f"Samples {numbers[0]:,} to {numbers[-1]:,} of {count:,}"
    look = Look.for_batch(
        batch,
        mode=mode,
        scope=scope,
        channels=channels,
        bgr=bgr,
        colormap=colormap,
        opacity=opacity,
    )
    texts = _captions(batch, numbers, captions)
    return picture_of(batch, numbers, look, texts, columns=columns, side=tile, note=note)


def image_summary(
    tag: str,
    images: Any,
    max_images: int = 3,
    bad_color: Sequence[int] = BAD_COLOUR,
    *,
    layout: str | None = None,
) -> ImageSummary:
    """The tags and pixels of TensorFlow's ImageSummary op, for the first `max_images` images.

    As there, images are (N, H, W, C) with a depth of 1, 3 or 4, unless `layout` says otherwise or
    they clearly are not. Numeric types that TensorFlow refuses are converted to floats.

    >>> import h5loupe, numpy as np
    >>> h5loupe.image_summary("input", np.zeros((5, 8, 8, 3)), max_images=2).tags
    ['input/image/0', 'input/image/1']
    """
    if not isinstance(tag, str) or any("\ud800" <= letter <= "\udfff" for letter in tag):
        raise ArgumentError(f"The tag must be one piece of text, not {tag!r}.")
    _check_count("max_images", max_images)
    source = images_of(images)
    batch = source.batch(layout_of(source, layout) if layout else _summary_layout(source))
    shape = batch.image_shape
    if shape and (shape[0] * shape[1] >= 2**29 or len(batch) >= 2**31):
        raise ArgumentError(f"{describe(batch.array)} is too large for a summary. Shrink it first.")
    if shape and shape[2] not in DEPTHS:
        raise ArgumentError(f"{describe(batch.array)} has {shape[2]} channels. Choose 1, 3 or 4.")
    stack = _stack(batch, range(min(max_images, len(batch))))
    pixels = summary_pixels(stack, _bad_colour(bad_color, stack))
    tags = [f"{tag}/image/{n}" if max_images > 1 else f"{tag}/image" for n in range(len(pixels))]
    return ImageSummary(tags, map_in_threads(png, list(pixels)), pixels.shape[1:])


def audit(
    images: Any,
    labels: Any = None,
    *,
    against: Any = None,
    class_names: Any = None,
    layout: str | None = None,
    progress: bool | None = None,
) -> Audit:
    """Check every sample, reading block by block, and count the classes.

    It flags samples that are non-finite, blank, exact copies of an earlier one, on another scale
    than the rest, or undecodable. With `against`, it also flags those that are in that set too.

    >>> import h5loupe
    >>> f = h5loupe.open(h5loupe.demo_file())
    >>> h5loupe.audit(f["images"]).flagged[27]
    ('duplicate: same as 2',)
    >>> h5loupe.audit(f["test/images"], against=f["images"]).flagged
    {7: ('leak: same as 33 of the other set',)}
    """
    batch = batch_of(images, layout, labels, class_names)
    other = None if against is None else _other_set(against, batch, layout)
    with progress_bar("audit", progress) as report:
        flaws = find_flaws(batch, other, report)
    listed = list(flaws)[:MOST_LISTED]
    captions = [f"{batch.index(n)}\n{kind_of(flaws[n][0])}" for n in listed]
    look = Look.for_batch(batch, scope="image")
    return Audit(
        len(batch),
        {batch.index(number): reasons for number, reasons in flaws.items()},
        batch.labels.counts if batch.labels else {},
        partial(picture_of, batch, listed, look, captions, columns=8, side=80),
    )


def samples(group: Any) -> Any:
    """The images of a group that has one child for each, in natural order, as a lazy DataArray.

    Each element is what the child stores: an array of pixels, or the bytes of an image file.

    >>> import h5loupe, h5py, numpy as np
    >>> with h5py.File("photos.h5", "w") as f:
    ...     for side in (10, 8, 9):
    ...         f[f"photo_{side}"] = np.zeros((side, side, 3), "u1")
    >>> h5loupe.samples(h5loupe.open("photos.h5")).values[2].shape
    (10, 10, 3)
    """
    return images_of(group).array


def _check_count(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) < 2**31:
        raise ArgumentError(f"{name} must be a whole number from 1 to 2**31 - 1, not {value!r}.")


def _captions(batch: Batch, numbers: range, captions: Sequence[str] | bool | None) -> list[str]:
    if captions is False or (captions is None and not (batch.labels or batch.names)):
        return [""] * len(numbers)
    if captions is None or captions is True:
        pairs = zip(numbers, batch.captions(numbers), strict=True)
        return [f"{batch.index(number)}  {' '.join(text.splitlines())}" for number, text in pairs]
    texts = array_of(captions) if np.iterable(captions) and not isinstance(captions, str) else None
    if texts is None or texts.shape[:1] != (len(batch),):
        raise ArgumentError(f"captions must have one text for each of the {len(batch):,} samples.")
    return list(map(Labels(texts).text, np.asarray(texts[numbers.start : numbers.stop])))


def _other_set(against: Any, batch: Batch, layout: str | None) -> Batch:
    """A named layout holds for a set that is stored alike. Forced on another, it hides leaks."""
    source = images_of(against)
    ours, theirs = batch.array.shape, source.array.shape
    is_alike = len(ours) == len(theirs) and all(
        ours[axis] == theirs[axis] for axis in batch.layout.image_axes
    )
    return source.batch(layout_of(source, layout if is_alike or not source.guess else None))


def _stack(batch: Batch, numbers: range) -> np.ndarray:
    """The first samples, as one (N, H, W, C) array."""
    if batch.image_shape and len(numbers) == len(batch):
        return batch.layout.arrange(np.asarray(batch.array))
    read = []
    for number, sample in zip(numbers, batch.read(numbers), strict=True):
        if isinstance(sample, Undecodable):
            raise ReadError(f"Sample {number} is undecodable: {sample.reason}. Try h5loupe.audit.")
        read.append(sample)
    shapes = {sample.shape for sample in read}
    if {shape[2] for shape in shapes} == {1, 3}:
        read = [np.broadcast_to(sample, (*sample.shape[:2], 3)) for sample in read]
    if len({sample.shape for sample in read}) > 1:
        raise ArgumentError(
            f"Images of different shapes, such as {min(shapes)} and {max(shapes)}, do not fit one "
            "array. Pass one at a time, or use h5loupe.grid."
        )
    return np.stack(read) if read else np.empty((0, 1, 1, 1), np.uint8)


def _summary_layout(source: ImageSource) -> Layout:
    """TensorFlow's, unless the array is clearly something else that it would have refused."""
    array, guess = source.array, source.guess
    if guess and not guess.layout.is_uniform:
        return guess.layout
    if array.ndim == 4 and is_numeric(array.dtype) and 0 not in array.shape[1:]:
        if array.shape[3] in DEPTHS and not (guess and guess.is_stated):
            return Layout("NHWC")
        if guess and "C" in guess.layout.axes:
            height, width, _ = guess.layout.image_shape(array.shape)
            if guess.is_stated or min(height, width) >= 8:
                return guess.layout
    raise ArgumentError(
        f"{describe(array)} does not suit a summary, which takes numbers as NHWC or NCHW, with "
        "a depth of 1, 3 or 4 and at least one pixel. Name any other layout, as in layout='NHW'."
    )


def _bad_colour(colour: Any, stack: np.ndarray) -> Sequence[int]:
    """TensorFlow does not look at the colour for 8-bit images, which have no bad pixels."""
    if stack.dtype == np.uint8:
        return BAD_COLOUR
    values = np.asarray(colour if np.iterable(colour) else [], object)
    is_bytes = all(isinstance(value, Integral) and 0 <= int(value) <= 255 for value in values.flat)
    if isinstance(colour, np.ndarray):
        is_bytes = colour.dtype == np.uint8
    if values.ndim != 1 or not is_bytes or len(values) < stack.shape[-1]:
        raise ArgumentError(
            f"bad_color must be at least {stack.shape[-1]} uint8 values, not {colour!r}."
        )
    return values.tolist()
