"""`ds[i]`, `ds[i:j]`, `ds[[i, j, k]]` and crops of them, with their plan made in advance.

Data loaders ask for these millions of times, and planning costs several times the read.
"""

import math
import sys
import weakref
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import partial
from operator import length_hint
from typing import Any

import numpy as np

from h5loupe import limits
from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode_texts, objects
from h5loupe.dtypes.packed import Shape, decode_as
from h5loupe.hdf5.records import Placement
from h5loupe.reader import codecs
from h5loupe.reader.cache import ENTRY_BYTES, decoded_chunks
from h5loupe.reader.contiguous import as_bytes
from h5loupe.reader.heap import Heap
from h5loupe.reader.loops.basis import LARGEST_READ, Basis, ReadUnplanned
from h5loupe.reader.loops.boxes import is_crop
from h5loupe.reader.loops.runs import Runs
from h5loupe.reader.selection import choose
from h5loupe.reader.values import bytes_of
from h5loupe.reader.visit import Visit

_SMALL_SAMPLE = 2**13
"""Part of such a sample costs as much to read as all of it."""
_SPARE_BYTES = 2**16
"""A small read may take this much that it does not need, as libhdf5's do."""
_LONGEST_LIST = 512
_LARGEST_SLAB = 2**24
_LARGEST_HEAP_SLAB = 2**18
_POINTERS_PER_SLAB = 256
_TEXTS_PER_SLAB = 4096
_FETCHED_TEXTS = 128
"""For a slab whose size is not known until libhdf5 has read it."""
_CACHED_TEXT_BYTES = 256
"""Allowed for each string. Caching is wasted on a vector that cannot stay in the cache."""
_BYTE = DataType.parse("uint8")


class SamplePlan(ABC):
    checks_as_it_reads = False
    """Whether it would notice by itself that the file with the values has changed."""

    def __init__(self, visit: Visit, place: Placement) -> None:
        assert place.shape
        self._encoding, self._whole_shape = visit.target.encoding, place.shape
        self._indices, self._shape = range(place.shape[0]), place.shape[1:]
        self._sample_bytes = math.prod(self._shape) * place.type.itemsize
        self._is_split = (place.storage.chunks or place.shape)[1:] != self._shape
        self._spare_bytes = _SPARE_BYTES

    def read(self, key: Any) -> np.ndarray | None:
        if type(key) is int:
            return self._rows(self._indices[key], 1, self._shape)
        if not (parts := _plannable_parts(key, len(self._whole_shape))):
            return None
        chosen, rest = choose(parts[0], 0, len(self._indices)), parts[1:]
        is_whole = not (rest and is_crop(parts, self._whole_shape))
        if not is_whole and self._is_split:
            return None
        if isinstance(chosen, int):
            if is_whole:
                return self._rows(chosen, 1, self._shape)
            return self._part_of(range(chosen, chosen + 1), 1, (0, *rest))
        if not 0 < (count := len(chosen)) * self._sample_bytes <= LARGEST_READ:
            return None
        if not isinstance(chosen, range):
            rows = range(chosen.min(), chosen.max() + 1)
            values = self._part_of(rows, count, (chosen - rows.start, *rest))
            return self._scattered(chosen) if values is None and is_whole else values
        if is_whole and chosen.step == 1:
            return self._rows(chosen.start, count, (count, *self._shape))
        first, last = sorted((chosen[0], chosen[-1]))
        return self._part_of(range(first, last + 1), count, (slice(None, None, chosen.step), *rest))

    def _part_of(self, rows: range, wanted: int, key: tuple[Any, ...]) -> np.ndarray | None:
        """Read all of `rows` for the sake of `wanted` of them, if that costs less than planning."""
        cheap = min(self._spare_bytes + wanted * _SMALL_SAMPLE, LARGEST_READ)
        if len(rows) * self._sample_bytes > cheap:
            return None
        values = self._rows(rows.start, len(rows), (len(rows), *self._shape))
        return None if values is None else values[(*key, ...)].copy()

    def _scattered(self, indices: np.ndarray) -> np.ndarray | None:
        """Like `_rows`, for samples that lie far apart."""
        return None

    @abstractmethod
    def _rows(self, start: int, count: int, shape: Shape) -> np.ndarray | None:
        """A new array of `shape` plus the axes of an array type."""


class _InRuns(SamplePlan):
    """Each sample is one run of bytes in the file, or one whole chunk."""

    checks_as_it_reads = True

    def __init__(self, visit: Visit, place: Placement, runs: Runs) -> None:
        super().__init__(visit, place)
        self._type, self._runs = place.type, runs
        self._rows_per_run = (place.storage.chunks or (len(self._indices),))[0]
        if runs.filters:
            self._spare_bytes = 0  # The full path keeps a chunk for the next part of it.
        stored = place.type.stored_numpy
        self._is_native = stored is not None and stored == place.type.numpy
        self._stored = place.type.numpy if self._is_native else np.dtype(f"V{place.type.size}")

    def _rows(self, start: int, count: int, shape: Shape) -> np.ndarray | None:
        run, skipped = divmod(start, self._rows_per_run)
        if skipped + count > self._rows_per_run:
            return None
        self._runs.read(run, skipped * self._sample_bytes, out := np.empty(shape, self._stored))
        return out if self._is_native else self._decoded(out)

    def _scattered(self, indices: np.ndarray) -> np.ndarray | None:
        if self._runs.filters:
            return None
        runs, skipped = np.divmod(indices, self._rows_per_run)
        out = np.empty((len(indices), *self._shape), self._stored)
        self._runs.read_many(runs, skipped * self._sample_bytes, out)
        return out if self._is_native else self._decoded(out)

    def _decoded(self, raw: np.ndarray) -> np.ndarray:
        return decode_as(as_bytes(raw).reshape(raw.size, -1), self._type, self._encoding, raw.shape)


class _Slabs(SamplePlan):
    """Samples that cost hardly more to read with their neighbours, which are then cached."""

    def __init__(
        self, visit: Visit, basis: Basis, place: Placement, rows: int, read_rows: ReadUnplanned
    ) -> None:
        super().__init__(visit, place)
        self._basis, self._rows_per_slab, self._read_rows = basis, rows, read_rows
        self._declined: set[int] = set()
        self._key = (visit.source.location, object())

    def _rows(self, start: int, count: int, shape: Shape) -> np.ndarray | None:
        number, skipped = divmod(start, self._rows_per_slab)
        if count >= self._rows_per_slab or (slab := self._slab(number)) is None:
            return None
        values = slab[skipped : skipped + count].copy()
        if len(values) < count:
            if (following := self._slab(number + 1)) is None or self._cached(number) is not slab:
                return None
            values = np.concatenate([values, following[: count - len(values)]], dtype=values.dtype)
        return values.reshape(shape + values.shape[1 + len(self._shape) :])

    def from_cache(self, indices: np.ndarray) -> np.ndarray | None:
        """Of a vector. Only one more slab is read, so a long one is cached as a loop goes on."""
        numbers, places = (each.tolist() for each in np.divmod(indices, self._rows_per_slab))
        slabs: dict[int, Any] = {number: self._cached(number) for number in set(numbers)}
        if missing := [number for number, slab in slabs.items() if slab is None]:
            slabs[missing[0]] = self._slab(missing[0])
        if any(slab is None for slab in slabs.values()):
            return None
        return objects([slabs[number][at] for number, at in zip(numbers, places, strict=True)])

    def _cached(self, number: int) -> np.ndarray | None:
        """A slab of a virtual dataset rests on sources of its own."""
        slab, basis = decoded_chunks.get((*self._key, number)) or (None, None)
        return slab if basis is None or basis.holds() else None

    def _slab(self, number: int) -> np.ndarray | None:
        if (slab := self._cached(number)) is not None or number in self._declined:
            return slab
        start, basis = number * self._rows_per_slab, None
        with suppress(OSError):  # The fault may lie in a sample that nobody has asked for.
            slab, basis = self._read_rows(slice(start, start + self._rows_per_slab))
        if slab is None or basis is None:
            self._declined.add(number)
            return None
        self._basis.check()
        entry = slab, None if basis == self._basis else basis
        decoded_chunks.put((*self._key, number), entry, ENTRY_BYTES + _size_of(slab))
        return slab


class _InHeap(SamplePlan):
    """A vector of strings or rows of variable length. Short ones are read in slabs."""

    def __init__(
        self, visit: Visit, basis: Basis, place: Placement, read_pointers: ReadUnplanned
    ) -> None:
        super().__init__(visit, place)
        self._basis = basis
        assert place.heap_base is not None
        self._heap = Heap(*bytes_of(visit, place), place.heap_base)
        self._is_text, self._element = place.type.base is None, place.type.base or _BYTE
        self._pointers = _Slabs(visit, basis, place, _POINTERS_PER_SLAB, read_pointers)
        read_short = partial(_InHeap._short_rows, weakref.proxy(self))
        self._short = _Slabs(visit, basis, place, _POINTERS_PER_SLAB, read_short)

    def _rows(self, start: int, count: int, shape: Shape) -> np.ndarray | None:
        if (values := self._short._rows(start, count, shape)) is not None:
            if not self._is_text:
                values = objects([row.copy() for row in values.flat]).reshape(shape)
            return values
        if shape or (pointer := self._pointers._rows(start, 1, ())) is None:
            return None
        self._basis.check()  # The pointer may be from the cache, and a handle closed since.
        row = self._heap.row(pointer, self._element, self._encoding)
        return self._values([row]).reshape(())

    def _scattered(self, indices: np.ndarray) -> np.ndarray | None:
        may_fit = self._is_text and len(self._indices) * _CACHED_TEXT_BYTES <= limits.cache_bytes
        return self._short.from_cache(indices) if may_fit else None

    def _short_rows(self, span: slice) -> tuple[np.ndarray | None, Basis]:
        pointers = self._pointers._slab(span.start // _POINTERS_PER_SLAB)
        most = _LARGEST_HEAP_SLAB // self._element.itemsize
        if pointers is None or int(pointers["length"].sum()) > most:
            return None, self._basis
        self._basis.check()  # The pointers may be from the cache, and a handle closed since.
        return self._values(self._heap.rows(pointers, self._element, self._encoding)), self._basis

    def _values(self, rows: Any) -> np.ndarray:
        if not self._is_text:
            return objects(rows)
        return decode_texts([row.tobytes().partition(b"\0")[0] for row in rows], self._encoding)


def _plannable_parts(key: Any, rank: int) -> tuple[Any, ...] | None:
    """The parts of `key`, if they are integers and slices, but for a short list of samples."""
    parts = key if type(key) is tuple else (key,)
    if parts and parts[-1] is ...:
        parts = parts[:-1]
    is_listed = parts and type(parts[0]) in (list, np.ndarray)
    basic = parts[1:] if is_listed and length_hint(parts[0]) <= _LONGEST_LIST else parts
    is_basic = all(type(part) in (int, slice) or isinstance(part, np.integer) for part in basic)
    return (parts or (slice(None),)) if is_basic and len(parts) <= rank else None


def plan_samples(
    visit: Visit, basis: Basis, place: Placement, runs: Runs | None, read_rows: ReadUnplanned
) -> SamplePlan | None:
    """`read_rows` reads the dataset without a plan; or its pointers, if it is a heap vector."""
    assert place.shape
    type, chunks, elements = place.type, place.storage.chunks, math.prod(place.shape[1:])
    if (size := elements * type.itemsize) > LARGEST_READ:
        return None
    if place.is_heap_vector:
        return _InHeap(visit, basis, place, read_rows)
    if not type.is_self_contained:
        rows, is_text = _FETCHED_TEXTS // elements, type.kind in ("string", "reference")
        may_fit = place.shape[0] * elements * _CACHED_TEXT_BYTES <= limits.cache_bytes
        is_worth_it = is_text and may_fit and rows > 1
        return _Slabs(visit, basis, place, rows, read_rows) if is_worth_it else None
    rows, filters = chunks[0] if chunks else 1, place.storage.filters
    if place.storage.layout == "virtual" or not codecs.is_supported(filters):
        # Each read is dear, so neighbours come along if all of them can stay in the cache.
        if place.shape[0] * size <= limits.cache_bytes // 2:
            rows *= max(_SPARE_BYTES // (rows * size), 1)
    elif not chunks or (chunks[1:] == place.shape[1:] and (rows == 1 or not filters)):
        return _InRuns(visit, place, runs) if runs else None
    is_few_texts = type.kind == "string" and rows * elements <= _TEXTS_PER_SLAB
    fits = rows * size <= min(_LARGEST_SLAB, limits.cache_bytes // 4)
    if fits and rows > 1 and (is_few_texts or not type.numpy.hasobject):
        return _Slabs(visit, basis, place, rows, read_rows)
    return None


def _size_of(values: np.ndarray) -> int:
    items = values.flat if values.dtype == object else ()
    # A row of variable length may be a view, whose own size leaves out its elements.
    return values.nbytes + sum(sys.getsizeof(item) + getattr(item, "nbytes", 0) for item in items)
