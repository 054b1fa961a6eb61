"""Read a virtual dataset from its sources, each as an ordinary dataset."""

import bisect
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from h5loupe.errors import Error, LimitError, ReadError
from h5loupe.hdf5.failures import explain
from h5loupe.hdf5.records import Axis, Box, Mapping, Placement, Where
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.plan import as_array, as_key, pieces
from h5loupe.reader.selection import as_range_if_even
from h5loupe.reader.threads import map_in_threads, usable_cores
from h5loupe.reader.visit import Visit

type ReadBox = Callable[[Visit, Where, Placement, Box, np.ndarray], None]

_POINTS_PER_PIECE = 2**18
_SOURCES_PER_CORE = 4


def read_virtual(
    visit: Visit,
    where: Where,
    place: Placement,
    box: Box,
    out: np.ndarray,
    read_box: ReadBox,
    depth: int,
) -> None:
    subject = visit.target.name(where)
    if depth > visit.target.link_depth:
        raise LimitError(
            f"{subject} cannot be read: its virtual sources form a loop, or a chain of more than "
            f"{visit.target.link_depth}. For a longer chain, raise h5loupe.limits.link_depth."
        )
    hits = _hits(place, box)
    are_apart = _are_apart([put for _, put, _ in hits])
    sizes = [math.prod(map(len, put)) for _, put, _ in hits]
    if (sum(sizes) if are_apart else max(sizes)) < math.prod(map(len, box)):
        out[...] = visit.ask("fill", where)
    sources = visit.placements(part.source for part, *_ in hits)

    def copy(number: int) -> None:
        (part, put, ordinals), source = hits[number], sources[number]
        checkpoint()
        try:
            if isinstance(source, Error):
                raise source
            if source.type.numpy.kind == "O" and source.type.kind != place.type.kind:
                raise _other_type(part, source.type, place.type)
            _copy(visit, part, source, ordinals, out, put, read_box)
        except Error as cause:
            if depth or not isinstance(cause, OSError | KeyError):
                raise
            error = explain(subject, cause)
            raise (ReadError(*error.args) if isinstance(error, KeyError) else error) from None

    # Where mappings overlap, the last one wins. And a few sources use the cores by themselves.
    if are_apart and len(hits) >= _SOURCES_PER_CORE * usable_cores() and visit.may_use_threads:
        map_in_threads(copy, range(len(hits)))
    else:
        for number in range(len(hits)):
            copy(number)


def _are_apart(boxes: list[Box]) -> bool:
    """Whether they follow one another along some axis, so that no two can overlap."""
    for axes in zip(*boxes, strict=True):
        extents = sorted((axis[0], axis[-1]) for axis in axes)
        if all(last < first for (_, last), (first, _) in itertools.pairwise(extents)):
            return True
    return len(boxes) < 2


def _hits(place: Placement, box: Box) -> list[tuple[Mapping, Box, Box]]:
    """Each mapping that meets `box`, with the positions of the overlap in both."""
    assert place.mappings is not None
    first, last = [axis[0] for axis in box], [axis[-1] for axis in box]
    near = ((place.mappings.first <= last) & (place.mappings.last >= first)).all(axis=1)
    hits = []
    for number in np.flatnonzero(near).tolist():
        part = place.mappings.parts[number]
        overlaps = [_overlap(a, b) for a, b in zip(box, part.region, strict=True)]
        if all(len(put) for put, _ in overlaps):
            hits.append((part, tuple(o[0] for o in overlaps), tuple(o[1] for o in overlaps)))
    return hits


def _overlap(wanted: Axis, region: Axis) -> tuple[Axis, Axis]:
    start, stop = bisect.bisect_left(wanted, region[0]), bisect.bisect_right(wanted, region[-1])
    inside = wanted[start:stop]
    if isinstance(inside, range) and isinstance(region, range) and region.step == 1:
        return range(start, stop), range(
            inside.start - region[0], inside.stop - region[0], inside.step
        )
    indices = as_array(inside)
    if isinstance(region, range):
        ordinals, remainder = np.divmod(indices - region.start, region.step)
        met = remainder == 0
    else:
        ordinals = region.searchsorted(indices)
        met = region[ordinals] == indices
    return as_range_if_even(np.flatnonzero(met) + start), as_range_if_even(ordinals[met])


def _copy(
    visit: Visit,
    part: Mapping,
    source: Placement,
    ordinals: Box,
    out: np.ndarray,
    put: Box,
    read_box: ReadBox,
) -> None:
    shape = source.shape or ()
    region = tuple(map(range, shape)) if part.source_region is None else part.source_region
    lengths, source_lengths = list(map(len, part.region)), list(map(len, region))
    if source.shape is None or len(region) != len(shape):
        raise _mismatch(part, source)

    def read(box: Box, into: np.ndarray | None = None) -> np.ndarray:
        if any(axis[-1] >= size for axis, size in zip(box, shape, strict=True)):
            raise _mismatch(part, source)
        values = np.empty(tuple(map(len, box)), source.type.numpy) if into is None else into
        read_box(visit, part.source, source, box, values)
        return _converted(values, out.dtype, part)

    if math.prod(lengths) != math.prod(source_lengths):
        raise _mismatch(part, source)
    tail = out.shape[len(put) :]
    if [n for n in lengths if n > 1] == [n for n in source_lengths if n > 1]:
        long_axes = (axis for axis, length in zip(ordinals, lengths, strict=True) if length > 1)
        box = tuple(_pick(axis, next(long_axes)) if len(axis) > 1 else axis for axis in region)
        key = _key(put)
        is_view = all(isinstance(axis, range) for axis in put)
        if is_view and source.type.numpy.base == out.dtype and source.type.numpy.shape == tail:
            # Only axes of length 1 come and go, so this stays a view.
            read(box, out[key].reshape((*map(len, box), *tail)))
        else:
            out[key] = read(box).reshape((*map(len, put), *tail))
        return
    # The two regions have different shapes, and agree only in row-major order.
    ones = (1,) * len(put)
    for piece in pieces(ordinals, ones, lambda b: math.prod(map(len, b)) <= _POINTS_PER_PIECE):
        flat = np.ravel_multi_index(np.ix_(*map(as_array, piece.box)), lengths)
        found = [np.unique(n, return_inverse=True) for n in np.unravel_index(flat, source_lengths)]
        box = tuple(_pick(a, as_range_if_even(n)) for a, (n, _) in zip(region, found, strict=True))
        values = read(box)[tuple(inverse.reshape(flat.shape) for _, inverse in found)]
        out[_key(tuple(axis[cut] for axis, cut in zip(put, piece.put, strict=False)))] = values


def _pick(axis: Axis, positions: Axis) -> Axis:
    if isinstance(positions, range):
        return axis[positions.start : positions.stop : positions.step]
    return axis.start + positions * axis.step if isinstance(axis, range) else axis[positions]


def _key(box: Box) -> tuple[Any, ...]:
    if all(isinstance(axis, range) for axis in box):
        return (*map(as_key, box), ...)
    return np.ix_(*map(as_array, box))


def _converted(values: np.ndarray, dtype: np.dtype, part: Mapping) -> np.ndarray:
    """As libhdf5 converts: integers saturate, and fields are matched by name."""
    if values.dtype == dtype:
        return values
    if dtype.names and set(dtype.names) <= set(values.dtype.names or ()):
        records = np.empty(values.shape, dtype)
        for name in dtype.names:
            records[name] = _converted(values[name], dtype[name].base, part)
        return records
    if dtype.kind in "iu" and values.dtype.kind in "biuf":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        with np.errstate(invalid="ignore", over="ignore"):
            result = values.astype(dtype)
            result[values <= low], result[values >= high] = low, high
        return result
    if dtype.kind in "fc" and np.can_cast(values.dtype, dtype, "same_kind"):
        with np.errstate(over="ignore"):
            return values.astype(dtype)
    raise _other_type(part, values.dtype, dtype)


def _other_type(part: Mapping, held: object, wanted: object) -> ReadError:
    return ReadError(f"its source {part.source} holds {held}, which is not {wanted}.")


def _mismatch(part: Mapping, source: Placement) -> ReadError:
    return ReadError(
        f"its source {part.source} has the shape {source.shape}, which does not cover what is "
        "mapped from it. That file may be incomplete, or the wrong one."
    )
