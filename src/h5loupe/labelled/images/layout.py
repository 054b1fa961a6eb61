"""Which axes of an array are samples, rows, columns and channels."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.errors import ArgumentError

DEPTHS = (1, 3, 4)
ENCODED = "encoded"

ADVICE = (
    "Layouts that work are NHWC, NCHW, NHW, HWC, CHW and HW, with any further leading axes; "
    "flattened rows such as (N, 784) and (N, 3072); and PNG or JPEG bytes."
)


@dataclass(frozen=True)
class Layout:
    """`axes` has a letter for each axis of the array.

    N counts samples, and may repeat. H, W and C are rows, columns and channels. F is a flattened
    image, of the axes `flat_axes` and the lengths `flat_shape`. E is the bytes of an image file.
    With N alone, each element is an image: a file's bytes, or an array.
    """

    axes: str
    flat_axes: str = ""
    flat_shape: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.axes.replace("F", f"({self.flat_axes})") if self.is_uniform else ENCODED

    @property
    def is_uniform(self) -> bool:
        """Whether the array holds the pixels themselves, so that all samples have one shape."""
        return "H" in self.axes or "F" in self.axes

    @property
    def sample_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, letter in enumerate(self.axes) if letter == "N")

    @property
    def image_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, letter in enumerate(self.axes) if letter != "N")

    @property
    def stored_order(self) -> tuple[int, ...]:
        """The transposition that takes each image of `arrange` back to its stored order."""
        letters = (self.flat_axes or self.axes.replace("N", "")).ljust(3, "C")
        return 0, *("HWC".index(letter) + 1 for letter in letters)

    def count(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape[axis] for axis in self.sample_axes)

    def image_shape(self, shape: tuple[int, ...]) -> tuple[int, int, int]:
        """Height, width and depth, for a uniform layout."""
        lengths = dict(zip(self.axes + self.flat_axes, shape + self.flat_shape, strict=True))
        return lengths["H"], lengths["W"], lengths.get("C", 1)

    def by_sample(self, block: NDArray[Any]) -> NDArray[Any]:
        """One axis of samples first, then the other axes in their own order."""
        rest = [block.shape[axis] for axis in self.image_axes]
        ordered = block.transpose(self.sample_axes + self.image_axes)
        return ordered.reshape(self.count(block.shape), *rest)

    def arrange(self, block: NDArray[Any]) -> NDArray[Any]:
        """An (N, H, W, C) view of a block of whole samples, for a uniform layout."""
        samples = self.by_sample(block)
        letters = self.flat_axes or self.axes.replace("N", "")
        if self.flat_axes:
            samples = samples.reshape(len(samples), *self.flat_shape)
        if "C" not in letters:
            samples, letters = samples[..., np.newaxis], letters + "C"
        return samples.transpose(0, *(letters.index(letter) + 1 for letter in "HWC"))


def flat_layouts(shape: tuple[int, ...], size: tuple[int, int] | None = None) -> list[Layout]:
    """The ways to read the last axis as an image: of `size`, or else square."""
    found = []
    axes = "N" * (len(shape) - 1) + "F"
    for depth in (1, 3) if size is None else DEPTHS:
        side = math.isqrt(shape[-1] // depth)
        height, width = size or (side, side)
        if height * width * depth != shape[-1] or min(height, width) < 2:
            continue
        if depth == 1:
            found.append(Layout(axes, "HW", (height, width)))
        else:
            found.append(Layout(axes, "HWC", (height, width, depth)))
            found.append(Layout(axes, "CHW", (depth, height, width)))
    return found


def axis_layouts(rank: int) -> list[Layout]:
    """The usual layouts for an array of this many axes, the commonest first."""
    names = {2: ["HW"], 3: ["NHW", "HWC", "CHW", "HWN"], 4: ["NHWC", "NCHW", "NNHW", "HWCN"]}
    if rank > 4:
        names[rank] = [name.rjust(rank, "N") for name in ("HWC", "CHW", "HW")]
    if rank == 5:
        names[rank].append("NCNHW")  # PyTorch's clips and volumes
    return [Layout(name) for name in names.get(rank, [])]


def mask_layout(
    shape: tuple[int, ...], samples: tuple[int, ...], size: tuple[int, int] | None
) -> Layout | None:
    """How an array is a mask for each of `samples`, with images of `size` if they have one."""
    for layout in sorted(axis_layouts(len(shape)), key=lambda layout: "C" in layout.axes):
        lengths = tuple(shape[axis] for axis in layout.sample_axes)
        if lengths == samples and size in (None, layout.image_shape(shape)[:2]):
            return layout
    return None


def parse_layout(text: str, shape: tuple[int, ...], size: tuple[int, int] | None = None) -> Layout:
    """The layout that a user names, for an array of numbers.

    B, T, D and Z count as N. An array with more axes than letters has further leading axes, and
    one of two axes with more letters than that has flattened rows.
    """
    letters = re.sub("[BTDZ]", "N", str(text).upper())
    if text == ENCODED and shape:
        return Layout("N" * (len(shape) - 1) + "E")
    bare = re.sub("[()]", "", letters)
    if sorted(bare.replace("N", "")) not in (["H", "W"], ["C", "H", "W"]):
        raise ArgumentError(f"{text!r} is not a layout. {ADVICE}")
    if bare == letters and len(bare) <= len(shape):
        return Layout(bare.rjust(len(shape), "N"))
    if bare != letters or len(shape) == 2:
        for layout in flat_layouts(shape, size) if shape else ():
            if bare.lstrip("N") == layout.flat_axes:
                return layout
    usable = [*axis_layouts(len(shape)), *(flat_layouts(shape, size) if len(shape) == 2 else ())]
    advice = f"Try {', '.join(map(str, usable))}." if usable else ADVICE
    raise ArgumentError(f"An array of shape {shape} cannot have the layout {text!r}. {advice}")
