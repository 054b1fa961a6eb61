"""Check what stands between the brackets of `ds[...]`, and turn it into indices."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from h5loupe.errors import SelectionError
from h5loupe.hdf5.records import Axis, Box


class Selection(NamedTuple):
    """Each axis is indexed on its own, as in h5py and xarray."""

    axes: tuple[Axis, ...]
    """The indices on each stored axis, in the order asked for."""
    shape: tuple[int, ...]
    """Of the result: an axis indexed by an integer is dropped."""
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Block:
    """A key that is never clipped: it must lie wholly inside the dataset."""

    start: Sequence[int] | None
    lengths: Sequence[int] | None


def select(key: Any, shape: tuple[int, ...]) -> Selection:
    if isinstance(key, Block):
        key = slices_of(key, shape)
    parts = list(key) if isinstance(key, tuple) else [key]
    fields: list[str] = []
    indices: list[Any] = []
    ellipsis = None
    for part in parts:
        if part is Ellipsis:
            if ellipsis is not None:
                raise SelectionError("A selection can have only one '...'.")
            ellipsis = len(indices)
        elif isinstance(part, str):
            fields.append(part)
        elif isinstance(part, list) and part and all(isinstance(name, str) for name in part):
            fields.extend(part)
        else:
            indices.append(part)
    missing = len(shape) - len(indices)
    if missing < 0:
        raise SelectionError(
            f"Too many indices: {len(indices)} were given, and the shape {shape} has "
            f"{len(shape)} {'axis' if len(shape) == 1 else 'axes'}."
        )
    at = len(indices) if ellipsis is None else ellipsis
    indices[at:at] = [Ellipsis] * missing
    axes: list[Axis] = []
    lengths: list[int] = []
    for axis, size in enumerate(shape):
        chosen = range(size) if indices[axis] is Ellipsis else choose(indices[axis], axis, size)
        if isinstance(chosen, int):
            axes.append(range(chosen, chosen + 1))
        else:
            axes.append(chosen)
            lengths.append(len(chosen))
    return Selection(tuple(axes), tuple(lengths), tuple(fields))


def slices_of(block: Block, shape: tuple[int, ...]) -> tuple[slice, ...]:
    start, lengths = block.start, block.lengths
    try:
        start = [0] * len(shape) if start is None else list(map(operator.index, start))
        rest = (max(extent - first, 0) for first, extent in zip(start, shape, strict=False))
        lengths = list(rest if lengths is None else map(operator.index, lengths))
    except TypeError:
        raise SelectionError("A block's start and shape must be sequences of integers.") from None
    for name, given in (("start", start), ("shape", lengths)):
        if len(given) != len(shape):
            raise SelectionError(
                f"The block's {name} has rank {len(given)}, but the dataset has rank {len(shape)}."
            )
    for axis, (first, length, extent) in enumerate(zip(start, lengths, shape, strict=True)):
        if first < 0 or length < 0 or first + length > extent:
            raise SelectionError(
                f"The block is out of range on axis {axis}: start {first} and length {length} "
                f"do not fit the extent {extent}."
            )
    return tuple(slice(first, first + n) for first, n in zip(start, lengths, strict=True))


def ascending(axes: tuple[Axis, ...]) -> tuple[Box, tuple[Any, ...] | None]:
    """The box to read, and the key for `take` that puts it in the order asked for, if any."""
    box: list[Axis] = []
    order: list[Any] = []
    is_sorted = True
    for axis in axes:
        key: Any = slice(None)
        if isinstance(axis, range):
            if axis.step < 0:
                axis, key, is_sorted = axis[::-1], slice(None, None, -1), False
        else:
            if (axis[1:] <= axis[:-1]).any():
                (axis, key), is_sorted = np.unique(axis, return_inverse=True), False
            axis = as_range_if_even(axis)
        box.append(axis)
        order.append(key)
    return tuple(box), None if is_sorted else tuple(order)


def as_range_if_even(indices: np.ndarray) -> Axis:
    """Ascending indices; slices are far cheaper than lists."""
    if not len(indices):
        return range(0)
    step = int(indices[1] - indices[0]) if len(indices) > 1 else 1
    if (np.diff(indices) != step).any():
        return indices
    return range(int(indices[0]), int(indices[-1]) + 1, step)


def take(array: np.ndarray, key: Sequence[Any]) -> np.ndarray:
    """Index each leading axis on its own, with a slice or an array."""
    slices: list[Any] = [part if isinstance(part, slice) else slice(None) for part in key]
    result = array[(*slices, ...)]
    for axis, part in enumerate(key):
        if not isinstance(part, slice):
            result = result[(*[slice(None)] * axis, part)]
    return result


def choose(index: Any, axis: int, size: int) -> int | Axis:
    if isinstance(index, slice):
        try:
            chosen = range(*index.indices(size))
        except (TypeError, ValueError) as cause:
            raise SelectionError(f"The slice on axis {axis} is not valid: {cause}.") from None
        return (
            chosen
            if len(chosen) > 1
            else range(max(chosen.start, 0), max(chosen.start, 0) + len(chosen))
        )
    if isinstance(index, int | np.integer) and not isinstance(index, bool):
        if not -size <= index < size:
            raise _out_of_range(index, axis, size)
        return int(index) % size
    try:
        listed = np.asarray(index)
    except ValueError:
        listed = np.asarray(None)
    if listed.dtype.kind in "iu" and listed.ndim == 0:
        return choose(int(listed), axis, size)
    if listed.ndim != 1 or (listed.size and listed.dtype.kind not in "biu"):
        raise SelectionError(
            f"Axis {axis} cannot be indexed by {index!r:.60}. Use an integer, a slice, a flat "
            "list of 64-bit integers, or a boolean mask of one axis."
        )
    if listed.dtype.kind == "b":
        if len(listed) != size:
            raise SelectionError(
                f"The mask on axis {axis} has length {len(listed)}, but the axis has {size}."
            )
        return np.flatnonzero(listed)
    for extreme in (listed.min(), listed.max()) if listed.size else ():
        if not -size <= int(extreme) < size:
            raise _out_of_range(extreme, axis, size)
    listed = listed.astype(np.int64)
    return np.where(listed < 0, listed + size, listed)


def _out_of_range(index: object, axis: int, size: int) -> SelectionError:
    return SelectionError(f"Index {index} is out of range on axis {axis}, whose length is {size}.")
