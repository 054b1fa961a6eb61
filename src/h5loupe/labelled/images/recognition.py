"""The layout of an array: from dimension names and attributes first, and from its shape second."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.errors import ArgumentError
from h5loupe.labelled.attributes import number, numbers, texts
from h5loupe.labelled.images import words
from h5loupe.labelled.images.companions import Companions
from h5loupe.labelled.images.layout import (
    DEPTHS,
    Layout,
    axis_layouts,
    flat_layouts,
    parse_layout,
)
from h5loupe.labelled.images.optional import if_readable
from h5loupe.labelled.images.samples import image_format, single_layout
from h5loupe.labelled.reading import is_unnamed

type Labelled = Callable[[int], bool]

LARGEST_TILE = 256
"""Unlabelled grey frames that are larger than this are a stack."""

_LETTERS = {
    name: letter
    for letter, names in {
        "H": "h y height row lat latitude",
        "W": "w x width col column lon longitude",
        "C": "c ch chan channel band rgb rgba bgr color colour component",
        "S": "n b batch sample image img example index idx item instance event patch tile out",
    }.items()
    for name in names.split()
}
_LAYOUT_ATTRIBUTES = ("layout", "data_format", "format", "axes", "axis_order", "dims", "order")
_KERAS_FORMATS = {"channels_first": "NCHW", "channels_last": "NHWC"}
_SIZE_ATTRIBUTES = ("image_shape", "img_shape", "image_size", "shape", "original_shape")
_MOMENTS = {"mean": {"mean"}, "std": {"std", "stddev", "stdev", "dev"}}
_OF_PIXELS = words.IMAGE | words.words(
    "channel dataset train imagenet norm normalize normalise normalization normalisation"
)
_OF_COLOUR = words.words("channel color colour colorspace order format mode")
# MNIST and CIFAR. Other lengths, such as 768 and 1024, are as often embeddings.
_FAMOUS_ROWS = (784, 3072)
_KERNEL_LAYOUTS = ("HWCN", "NCHW")  # of Keras and of PyTorch
_PROBED = 8
_LONGEST_PROBED = 3 * 512**2


@dataclass(frozen=True)
class Guess:
    layout: Layout
    reason: str
    is_grid: bool
    """Whether it is likely enough to be a batch for the explorer to open it as one."""
    is_kernel: bool = False
    is_stated: bool = False
    """Whether names or attributes say so, rather than the shape."""


def guess_layout(array: Any, is_labelled: Labelled = lambda count: False) -> Guess | None:
    """How a NumPy or xarray array is most likely images, or None if it cannot be.

    `is_labelled(n)` tells whether labels for n samples lie beside it.
    """
    if array.dtype.kind in "OSUV" and array.dtype.type.__module__ != "ml_dtypes":
        return None if array.dtype.names else _from_elements(array)
    if array.dtype.kind in "Mm":
        return None
    if array.dtype.kind in "iu" and array.dtype.itemsize == 1 and (guess := _from_bytes(array)):
        return guess
    if array.ndim < 2:
        return None
    guess = _from_names(array, is_labelled) or _from_attributes(array)
    if guess is None:
        guess = (_from_rows if array.ndim == 2 else _from_shape)(array, is_labelled)
    return guess if guess and 0 not in guess.layout.image_shape(array.shape) else None


def stated_size(array: Any) -> tuple[int, int] | None:
    """The height and width of flattened images, where attributes give them."""
    attrs = _attributes(array)
    height, width = number(attrs.get("height")), number(attrs.get("width"))
    sizes: list[tuple[float, ...]] = [(height, width)] if height and width else []
    for name in _SIZE_ATTRIBUTES:
        lengths = numbers(attrs.get(name))[-3:]
        sizes.append(lengths[1:] if len(lengths) == 3 and lengths[0] in DEPTHS else lengths[:2])
    whole = [size for size in sizes if len(size) == 2 and all(1 < side < 2**31 for side in size)]
    return (int(whole[0][0]), int(whole[0][1])) if whole else None


def stated_moments(attrs: Mapping[Any, Any]) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    """The mean and deviation of pixels, from attributes such as `mean` and `image_std`."""
    said = {str(name): words.words(str(name)) - _OF_PIXELS for name in attrs}
    found = {
        moment: numbers(attrs[name])
        for name in sorted(said, key=len, reverse=True)  # so that the plainest name wins
        for moment, spellings in _MOMENTS.items()
        if said[name] and said[name] <= spellings
    }
    return (found["mean"], found.get("std") or (1,)) if found.get("mean") else None


def stated_bgr(array: Any) -> str | None:
    """Where the array, or else its group or its file, says that channels are blue, green, red."""
    origin = stored_at(array)
    around = Companions(*origin).attributes_around() if origin else []
    outer = [
        pair for attrs in around for pair in attrs.items() if words.words(pair[0]) & _OF_COLOUR
    ]
    for name, value in [*_attributes(array).items(), *outer]:
        said = "".join(texts(value.flat[:5] if isinstance(value, np.ndarray) else value)).lower()
        if said in ("bgr", "bgra", "bgr8", "bluegreenred"):
            return f"from the attribute {name}"
        if said in ("rgb", "rgba", "rgb8", "redgreenblue"):
            break
    return None


def _attributes(array: Any) -> Mapping[str, Any]:
    return {str(name).lower(): value for name, value in getattr(array, "attrs", {}).items()}


def _probed(part: Any) -> NDArray[Any]:
    """One damaged chunk leaves the guess to the shape."""
    with if_readable():
        return np.asarray(part)
    return np.zeros(part.shape, part.dtype)


def _from_elements(array: Any) -> Guess | None:
    if not array.size:
        return None
    probe = (slice(_PROBED), *[slice(1)] * array.ndim)[: array.ndim]
    for element in _probed(array[probe]).flat:
        if name := image_format(element):
            return Guess(Layout("N" * array.ndim), f"the bytes start as {name} does", True)
        if isinstance(element, np.ndarray) and single_layout(element.shape):
            return Guess(Layout("N" * array.ndim), "each element is an image", False)
    return None


def _from_bytes(array: Any) -> Guess | None:
    if array.ndim not in (1, 2) or not array.size:
        return None
    for row in np.atleast_2d(_probed(array[(slice(_PROBED), slice(12))[-array.ndim :]])):
        if name := image_format(row):
            return Guess(Layout("NE"[-array.ndim :]), f"the bytes start as {name} does", True)
    return None


def _letter(dim: Any) -> str:
    """S is a named axis of samples, N any other named axis, and ? an unnamed one."""
    if is_unnamed(dim):
        return "?"
    found = {_LETTERS[word] for word in words.words(str(dim)) if word in _LETTERS}
    if "out" in words.words(str(dim)):
        return "S"
    return next((letter for letter in "HWCS" if letter in found), "N")


def _named_letters(array: Any) -> str:
    return "".join(map(_letter, getattr(array, "dims", ["dim_0"] * array.ndim)))


def _from_names(array: Any, is_labelled: Labelled) -> Guess | None:
    letters = _named_letters(array)
    if letters.count("H") != 1 or letters.count("W") != 1 or letters.count("C") > 1:
        return None
    if "?" in letters and "C" not in letters and array.ndim > 3:
        return None
    if letters.endswith("?") and array.shape[-1] in DEPTHS and "C" not in letters:
        letters = letters[:-1] + "C"
    layout = Layout(re.sub("[S?]", "N", letters))
    is_grid = _is_grid(layout, array, is_labelled)
    return Guess(
        layout, "from the dimension names", is_grid, _is_kernel(array, layout), is_stated=True
    )


def _from_attributes(array: Any) -> Guess | None:
    attrs = _attributes(array)
    for name in _LAYOUT_ATTRIBUTES:
        said = "".join(texts(attrs.get(name)))
        letters = _KERAS_FORMATS.get(said) or re.sub("[ ,:]", "", said).upper()
        try:
            layout = parse_layout(letters, array.shape, stated_size(array))
        except ArgumentError:
            continue
        return Guess(
            layout, f"from the attribute {name}", layout.count(array.shape) > 1, is_stated=True
        )
    return None


def _from_shape(array: Any, is_labelled: Labelled) -> Guess | None:
    stored_axes = getattr(array, "encoding", {}).get("h5loupe_stored_axes")
    is_matlab = stored_axes == tuple(reversed(range(array.ndim)))

    def score(layout: Layout) -> float:
        total = _plausibility(layout, array.shape)
        if layout.sample_axes and is_labelled(array.shape[layout.sample_axes[0]]):
            total += 3 if layout.axes[0] == "N" else 2
        for named, letter in zip(_named_letters(array), layout.axes, strict=True):
            total += 10 * (named.replace("S", "N") == letter)
        if layout.axes in _KERNEL_LAYOUTS and _is_named_kernel(array):
            total += 7 * _is_kernel(array, layout)
        return total + 2 * (is_matlab and layout.axes[-1] == "N")

    layout = max(axis_layouts(array.ndim), key=score)
    if layout.axes == "CHW" and _are_separate_planes(array):
        layout = Layout("NHW")
    height, width, depth = layout.image_shape(array.shape)
    is_kernel = _is_kernel(array, layout)
    reason = "shaped like convolution kernels" if is_kernel else "from the shape"
    is_grid = _is_grid(layout, array, is_labelled)
    if max(height, width) > 8 * min(height, width) and min(height, width) < 32:
        is_grid = False
    elif min(height, width) < 8 and not is_kernel:
        is_grid &= min(height, width) >= 4 and (depth in (3, 4) or is_labelled(array.shape[0]))
    return Guess(layout, reason, is_grid, is_kernel)


def _plausibility(layout: Layout, shape: tuple[int, ...]) -> float:
    """Points for square, sizeable images of a usual depth, less some for samples coming last."""
    height, width, depth = layout.image_shape(shape)
    short, long = sorted((height, width))
    total = 1.5 * (short == long) + 2 * (short >= 8) - 4 * (8 < 8 * short < long)
    if "C" not in layout.axes:
        total += 2 if len(shape) == 3 else -0.5
    elif depth in DEPTHS:
        total += 2.5 if depth == 4 else 3
    else:
        total += 0.5 - math.log2(depth or 1) / 5
    return total - {"HWN": 2.4, "HWCN": 1.25 + (long == 1)}.get(layout.axes, 0)


def _is_kernel(array: Any, layout: Layout) -> bool:
    if array.ndim != 4 or array.dtype.kind in "biu" or "C" not in layout.axes:
        return False
    height, width, _ = layout.image_shape(array.shape)
    is_like_keras = layout.axes == "HWCN" and height < 12
    return height == width <= 16 and (is_like_keras or _is_named_kernel(array))


def stored_at(array: Any) -> Any:
    """The store and the path, for an array from a file."""
    return getattr(array, "encoding", {}).get("h5loupe_source")


def _is_named_kernel(array: Any) -> bool:
    source = stored_at(array)
    name = source[1] if source else str(getattr(array, "name", ""))
    return bool(words.words(name) & words.KERNEL) or "out_channel" in getattr(array, "dims", ())


def _are_separate_planes(array: Any) -> bool:
    """Whether the first of three axes, though as short as a colour's, is something else."""
    if len(array) in (3, 4) and _holds_classes(array):
        return True
    return len(array) == 4 and not _looks_like_alpha(array[3, :256, :256])


def _holds_classes(array: Any) -> bool:
    if array.dtype.kind in "iu" and (origin := stored_at(array)):
        store, path = origin
        info = store.describe(path)
        is_enum = info.type is not None and info.type.kind == "enum"
        return is_enum or bool(words.words(info.name) & words.CLASS_MAP)
    return bool(array.dtype.kind == "b")


def _looks_like_alpha(plane: Any) -> bool:
    values = _probed(plane)
    return values.size > 1 and values.max() > 0 and np.mean(values == values.max()) > 0.5


def _is_grid(layout: Layout, array: Any, is_labelled: Labelled) -> bool:
    if not layout.sample_axes or not array.size or array.dtype.kind == "c":
        return False
    height, width, depth = layout.image_shape(array.shape)
    if height * width == 1:
        return False
    named = [_named_letters(array)[axis] for axis in layout.sample_axes]
    if "S" in named or is_labelled(array.shape[layout.sample_axes[0]]):
        return True
    if layout.count(array.shape) == 1:
        return False
    small = max(height, width) <= LARGEST_TILE
    if depth in (3, 4):
        return small or (named[0] == "?" and max(height, width) <= 4 * LARGEST_TILE)
    return small and named[0] == "?"


def _from_rows(array: Any, is_labelled: Labelled) -> Guess | None:
    rows, length = array.shape
    size = stated_size(array)
    layouts = flat_layouts(array.shape, size) if size or length >= 64 else []
    if not layouts or (length > _LONGEST_PROBED and not size):
        is_table = min(rows, length) < 32 and max(rows, length) > 8 * min(rows, length)
        return None if is_table else Guess(Layout("HW"), "from the shape", False)
    probe = _probed(array[: min(_PROBED, 2 + _LONGEST_PROBED // (2 * length))])
    probe = np.nan_to_num(np.abs(probe) if probe.dtype.kind == "c" else probe.astype(np.float32))
    layout = min(layouts, key=lambda layout: sum(_roughness(layout.arrange(probe))))
    _, down = _roughness(layout.arrange(probe))
    labelled = is_labelled(rows)
    if not (size or labelled) and (rows == length or _step(probe, 0) < 0.7 * down):
        return Guess(Layout("HW"), "from the shape", False)
    height, width, _ = layout.image_shape(array.shape)
    reason = f"rows of {length} fold into {height}×{width}"
    if len(layouts) > 1:
        reason += f", smoothest as {'planes' if layout.flat_axes == 'CHW' else 'whole pixels'}"
    unrelated = _step(probe[:, np.random.default_rng(0).integers(length, size=2**12)], 1)
    is_smooth = probe.size and down < 0.85 * unrelated
    is_like_pixels = array.dtype == np.uint8 and probe.max(initial=0) > 127
    believable = (is_smooth or is_like_pixels) and not _is_signal(layout.arrange(probe))
    is_grid = bool(size or (labelled and (length in _FAMOUS_ROWS or believable)))
    return Guess(layout, reason, is_grid)


def _is_signal(images: NDArray[np.float32]) -> bool:
    """A folded time series runs on from the end of one row into the next, as no picture does."""
    across, down = _roughness(images)
    seam = _step(np.stack([images[:, :-1, -1], images[:, 1:, 0]]), 0)
    return down > 2 * across and across / 2 < seam < 2 * across


def _roughness(images: NDArray[np.float32]) -> tuple[float, float]:
    """The mean difference between neighbours, across and down."""
    return _step(images, 2), _step(images, 1)


def _step(values: NDArray[np.float32], axis: int) -> float:
    with np.errstate(all="ignore"):
        steps = np.abs(np.diff(values, axis=axis))
        return float(steps.mean()) if steps.size else math.inf
