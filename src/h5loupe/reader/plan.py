"""Cut a box into pieces and into chunks. No I/O."""

import bisect
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from h5loupe.hdf5.records import Axis, Box


class Piece(NamedTuple):
    box: Box
    put: tuple[Any, ...]
    """Its place in the result. Ends in `...`, so that indexing always gives a view."""


class Span(NamedTuple):
    """What one chunk gives, along one axis."""

    cell: int
    within: Axis
    put: slice


def pieces(box: Box, cells: tuple[int, ...], fits: Callable[[Box], bool]) -> Iterator[Piece]:
    """Halve `box`, outer axes first and never inside a cell, until each piece fits."""
    waiting = [(box, (0,) * len(box))]
    while waiting:
        box, origin = waiting.pop()
        divisible = (n for n, axis in enumerate(box) if axis[0] // cells[n] != axis[-1] // cells[n])
        n = next(divisible, None)
        if n is None or fits(box):
            put = (slice(start, start + len(axis)) for start, axis in zip(origin, box, strict=True))
            yield Piece(box, (*put, ...))
            continue
        axis, cell = box[n], cells[n]
        middle = max(axis[len(axis) // 2] // cell, axis[0] // cell + 1)
        cut = bisect.bisect_left(axis, middle * cell)
        for part, shift in ((axis[cut:], cut), (axis[:cut], 0)):
            moved = (*origin[:n], origin[n] + shift, *origin[n + 1 :])
            waiting.append(((*box[:n], part, *box[n + 1 :]), moved))


def spans(axis: Axis, cell: int) -> list[Span]:
    result = []
    start = 0
    while start < len(axis):
        number = int(axis[start]) // cell
        stop = bisect.bisect_left(axis, (number + 1) * cell, start)
        result.append(Span(number, shifted(axis[start:stop], number * cell), slice(start, stop)))
        start = stop
    return result


def touched_cells(axis: Axis, cell: int) -> np.ndarray:
    if isinstance(axis, range) and axis.step <= cell:
        return np.arange(axis[0] // cell, axis[-1] // cell + 1)
    return np.unique(as_array(axis) // cell)


def count_touched(box: Box, cells: tuple[int, ...]) -> int:
    """The chunks that hold part of `box`; for lists, an upper bound."""
    across = map(_cells_across, box, cells, strict=True)
    return math.prod(map(min, map(len, box), across, strict=True))


def count_enclosed(box: Box, cells: tuple[int, ...]) -> int:
    """The chunks between the corners of `box`. libhdf5 visits them all, whatever the step."""
    return math.prod(map(_cells_across, box, cells, strict=True))


def row_major_steps(shape: tuple[int, ...], last: int) -> list[int]:
    """How far one index along each axis leads, if one along the last leads `last`."""
    steps = [last] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        steps[axis - 1] = steps[axis] * shape[axis]
    return steps


def shifted(axis: Axis, origin: int) -> Axis:
    if isinstance(axis, range):
        return range(axis.start - origin, axis.stop - origin, axis.step)
    return axis - origin


def as_key(axis: Axis) -> slice | np.ndarray:
    return slice(axis.start, axis.stop, axis.step) if isinstance(axis, range) else axis


def as_array(axis: Axis) -> np.ndarray:
    return np.arange(axis.start, axis.stop, axis.step) if isinstance(axis, range) else axis


def _cells_across(axis: Axis, cell: int) -> int:
    return int(axis[-1]) // cell - int(axis[0]) // cell + 1
