"""Integers and plain slices, such as a pixel or a patch, from the few chunks that hold them."""

import math
from abc import ABC, abstractmethod
from itertools import product
from typing import Any

import numpy as np

from h5loupe import limits
from h5loupe.errors import ChangedError
from h5loupe.hdf5.records import Placement, chunk_grid
from h5loupe.reader.kept_chunks import KeptChunks
from h5loupe.reader.loops.basis import LARGEST_READ, Basis, ReadUnplanned
from h5loupe.reader.loops.runs import Runs
from h5loupe.reader.plan import row_major_steps
from h5loupe.reader.threads import map_in_threads
from h5loupe.reader.visit import Visit

_MOST_CHUNKS = 64
_MOST_DECODED = 2**24
_WORTH_THREADS = 2**18
_SMALL_CHUNK = 2**14
"""Over smaller ones, threads only fight for the GIL."""
_SPARE_BYTES = 2**18
"""Reading this much between the wanted rows costs less than planning."""
_WHOLE = slice(None)

type _Slices = tuple[slice, ...]
type _Span = tuple[int, slice, slice]
"""Along one axis, what a `_Part` has for all."""
type _Part = tuple[tuple[int, ...], _Slices, _Slices]
"""The terms of a chunk's number, the indices wanted from it, and their place in the result."""


class BoxPlan(ABC):
    """Contiguous data counts as one chunk."""

    checks_as_it_reads = False

    def __init__(self, place: Placement) -> None:
        assert place.shape and place.type.stored_numpy is not None
        self._dtype, self._stored = place.type.numpy, place.type.stored_numpy
        self._chunks = place.storage.chunks or place.shape
        self._grid = chunk_grid(place.shape, self._chunks)
        indices, steps = map(range, place.shape), row_major_steps(self._grid, 1)
        self._axes = list(zip(indices, self._chunks, steps, strict=True))

    def read(self, key: Any) -> np.ndarray | None:
        along: list[list[_Span]] = []
        lengths, shape = [], []
        for part, (indices, size, step) in zip(self._spelled_out(key), self._axes, strict=True):
            if type(part) is slice:
                chosen = indices[part]
                start, length = chosen.start, len(chosen)
                if chosen.step != 1 or not 0 < length <= _MOST_CHUNKS * size:
                    return None
                shape.append(length)
            elif type(part) is int or isinstance(part, np.integer):
                start, length = indices[part], 1
            else:
                return None
            along.append(_spans(start, length, size, step))
            lengths.append(length)
        is_small = math.prod(lengths) * self._dtype.itemsize <= LARGEST_READ
        if not (is_small and math.prod(map(len, along)) <= _MOST_CHUNKS):
            return None
        out = np.empty(lengths, self._dtype)
        parts: Any = [tuple(zip(*spans, strict=True)) for spans in product(*along)]
        return out.reshape((*shape, *self._dtype.shape)) if self._fill(out, parts) else None

    def _spelled_out(self, key: Any) -> tuple[Any, ...]:
        """With a part for each axis."""
        key = key if type(key) is tuple else (key,)
        missing = len(self._axes) - len(key)
        for at, part in enumerate(key):
            if part is ...:
                return (*key[:at], *[_WHOLE] * (missing + 1), *key[at + 1 :])
        return key + (_WHOLE,) * missing

    @abstractmethod
    def _fill(self, out: np.ndarray, parts: list[_Part]) -> bool:
        """False if the full path would do it better."""


class _Unfiltered(BoxPlan):
    """Only the stretch from the first wanted value to the last is read from each chunk."""

    checks_as_it_reads = True

    def __init__(self, place: Placement, runs: Runs) -> None:
        super().__init__(place)
        self._runs, self._strides = runs, row_major_steps(self._chunks, self._stored.itemsize)

    def _fill(self, out: np.ndarray, parts: list[_Part]) -> bool:
        spare = _SPARE_BYTES + out.nbytes
        for terms, within, put in parts:
            first, size, lengths = 0, self._stored.itemsize, []
            for span, stride in zip(within, self._strides, strict=True):
                first += span.start * stride
                size += (span.stop - span.start - 1) * stride
                lengths.append(span.stop - span.start)
            if (spare := spare - size) < 0:
                return False
            self._runs.read(sum(terms), first, raw := np.empty(size, np.uint8))
            out[put] = np.ndarray(lengths, self._stored, raw, 0, self._strides)
        return True


class _Decoded(BoxPlan):
    """Chunks are decoded whole, and kept where the full path finds them too."""

    def __init__(
        self,
        place: Placement,
        basis: Basis,
        kept: KeptChunks,
        runs: Runs | None,
        read: ReadUnplanned,
    ) -> None:
        super().__init__(place)
        self._basis, self._kept, self._runs, self._read_unplanned = basis, kept, runs, read
        self._chunk_bytes = math.prod(self._chunks) * self._dtype.itemsize
        self._keeps_all = bool(runs) and _stays_cached(place)

    def _fill(self, out: np.ndarray, parts: list[_Part]) -> bool:
        missing = {}
        for terms, within, put in parts:
            if (chunk := self._kept.get(number := sum(terms))) is None:
                missing[number] = within, put
            else:
                out[put] = chunk[within]
        if not missing:
            return True
        size, is_used_up = self._chunk_bytes, out.nbytes == len(parts) * self._chunk_bytes
        if len(missing) * size > _room() or (is_used_up and not self._runs):
            return False

        def place(number: int) -> None:
            (within, put), chunk = missing[number], self._load(number)
            out[put] = chunk[within]
            if self._keeps_all or not is_used_up:
                self._kept.keep({number: chunk})

        is_shared = self._runs and size >= _SMALL_CHUNK and len(missing) * size >= _WORTH_THREADS
        list((map_in_threads if is_shared else map)(place, missing))
        return True

    def _load(self, number: int) -> np.ndarray:
        if self._runs:
            self._runs.read(number, 0, chunk := np.empty(self._chunks, self._stored))
            return chunk
        cells = zip(np.unravel_index(number, self._grid), self._chunks, strict=True)
        chunk, basis = self._read_unplanned(tuple(slice(n * s, (n + 1) * s) for n, s in cells))
        if basis != self._basis:
            raise ChangedError("The plan is out of date.")
        return chunk


def is_crop(key: tuple[Any, ...], shape: tuple[int, ...]) -> bool:
    """Whether it takes less than whole samples."""
    for part, size in zip(key[1:], shape[1:], strict=False):
        if part is not ... and (type(part) is not slice or part.indices(size) != (0, size, 1)):
            return True
    return False


def plan_boxes(
    visit: Visit, basis: Basis, place: Placement, runs: Runs | None, read: ReadUnplanned
) -> BoxPlan | None:
    if place.type.stored_numpy is None:
        return None
    if runs and not runs.filters and not (place.storage.chunks and _stays_cached(place)):
        return _Unfiltered(place, runs)
    return _Decoded(place, basis, KeptChunks(visit, place), runs, read)


def _stays_cached(place: Placement) -> bool:
    return math.prod(place.shape or ()) * place.type.size <= _room()


def _room() -> int:
    return min(_MOST_DECODED, limits.cache_bytes // 4, limits.chunk_bytes)


def _spans(start: int, length: int, size: int, step: int) -> list[_Span]:
    spans, done = [], 0
    cell, skipped = divmod(start, size)
    while done < length:
        count = min(size - skipped, length - done)
        spans.append((cell * step, slice(skipped, skipped + count), slice(done, done + count)))
        cell, skipped, done = cell + 1, 0, done + count
    return spans
