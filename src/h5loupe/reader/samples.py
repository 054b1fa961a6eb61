"""`ds[i]` and `ds[i:j]`, with their plan made in advance.

Data loaders ask for these millions of times, and planning costs several times the read.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from h5loupe import limits
from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode, objects
from h5loupe.errors import ChangedError, Error
from h5loupe.hdf5.handles import identities_being_written
from h5loupe.hdf5.records import ChunkIndex, Placement, chunk_grid
from h5loupe.reader import codecs
from h5loupe.reader.cache import decoded_chunks
from h5loupe.reader.contiguous import as_bytes
from h5loupe.reader.heap import POINTER, Heap, OddHeapError
from h5loupe.reader.sources import LocalSource
from h5loupe.reader.values import bytes_of, index_if_useful
from h5loupe.reader.visit import Visit

_LARGEST_READ = 2**21
"""Above this, threads gain more than planning costs."""
_SMALL_SAMPLE = 2**13
"""Part of such a sample costs as much to read as all of it."""
_LARGEST_SLAB = 2**24
_OBJECTS_SAMPLED = 64
_OBJECT_SLAB_BYTES = 2**16
_SHORT_OBJECT = 2048
_ENTRY_BYTES = 400
_WHOLE = slice(None)

type Shape = tuple[int, ...]
type ReadRows = Callable[[slice], Any]


class SamplePlan(ABC):
    """Holds for one version of a local file."""

    def __init__(self, visit: Visit, place: Placement) -> None:
        assert place.shape and isinstance(visit.source, LocalSource)
        self.version, self._source = visit.version, visit.source
        self._encoding = visit.target.encoding
        self._indices, self._shape = range(place.shape[0]), place.shape[1:]
        self._sample_bytes = math.prod(self._shape) * place.type.itemsize
        is_split = (place.storage.chunks or place.shape)[1:] != self._shape
        self._serves_parts = self._sample_bytes <= _SMALL_SAMPLE and not is_split

    def read(self, key: Any) -> np.ndarray | None:
        """None at any surprise. The full path then reads it, or says what is wrong."""
        try:
            if type(key) is int:
                values = self._rows(self._indices[key], 1, self._shape)
            else:
                values = self._read_any(key)
        except (Error, OddHeapError, IndexError, OverflowError, TypeError, *codecs.FAILURES):
            return None
        return None if self.version.identity in identities_being_written() else values

    def _read_any(self, key: Any) -> np.ndarray | None:
        if not (parts := basic_parts(key, len(self._shape) + 1)):
            return None
        chosen, rest = self._indices[parts[0]], parts[1:]
        is_whole = all(type(part) is slice and part == _WHOLE for part in rest)
        if not (is_whole or self._serves_parts):
            return None
        if isinstance(chosen, int):
            values = self._rows(chosen, 1, self._shape)
        elif chosen.step == 1 and 0 < len(chosen) * self._sample_bytes <= _LARGEST_READ:
            values = self._rows(chosen.start, len(chosen), (len(chosen), *self._shape))
            rest = (_WHOLE, *rest)
        else:
            return None
        return values if is_whole or values is None else values[(*rest, ...)].copy()

    @abstractmethod
    def _rows(self, start: int, count: int, shape: Shape) -> np.ndarray | None:
        """A new array of `shape` plus the axes of an array type, if the file has not changed."""

    def _check_version(self) -> None:
        if self._source.version() != self.version:
            raise ChangedError("The plan is out of date.")


class _Runs(SamplePlan):
    """Each sample is one run of bytes in the file, or one whole chunk."""

    def __init__(self, visit: Visit, place: Placement, index: ChunkIndex | None) -> None:
        super().__init__(visit, place)
        self._type, self._filters = place.type, place.storage.filters
        self._rows_per_run = (place.storage.chunks or (len(self._indices),))[0]
        self._offsets: Any = index.offsets if index else [place.offset]
        self._sizes = index.sizes if index and self._filters else None
        stored = place.type.stored_numpy
        self._is_native = stored is not None and stored == place.type.numpy
        self._stored = place.type.numpy if self._is_native else np.dtype(f"V{place.type.size}")

    def _rows(self, start: int, count: int, shape: Shape) -> np.ndarray | None:
        run, skipped = divmod(start, self._rows_per_run)
        if skipped + count > self._rows_per_run:
            return None
        out = np.empty(shape, self._stored)
        stored = out if self._sizes is None else np.empty(self._sizes[run], np.uint8)
        offset = int(self._offsets[run]) + skipped * self._sample_bytes
        if not self._source.read_if_current(self.version, offset, stored):
            return None
        if self._sizes is not None:
            codecs.decode(stored, self._filters, 0, as_bytes(out))
        if self._is_native:
            return out
        values = decode(as_bytes(out).reshape(out.size, -1), self._type, self._encoding)
        return values.reshape(shape + values.shape[1:])


class _Slabs(SamplePlan):
    """Samples that cost hardly more to read with their neighbours, which are then cached."""

    def __init__(self, visit: Visit, place: Placement, rows: int, read_rows: ReadRows) -> None:
        super().__init__(visit, place)
        self._rows_per_slab, self._read_rows = rows, read_rows
        self._holds_rows = place.heap_base is not None
        self._key = (visit.source.location, object())

    def _rows(self, start: int, count: int, shape: Shape) -> np.ndarray | None:
        if count >= self._rows_per_slab:
            return None
        number, skipped = divmod(start, self._rows_per_slab)
        values = self._slab(number)[skipped : skipped + count].copy()
        if len(values) < count:
            values = np.concatenate(
                [values, self._slab(number + 1)[: count - len(values)]], dtype=values.dtype
            )
        if self._holds_rows:
            values = objects([row.copy() for row in values.flat]).reshape(values.shape)
        self._check_version()
        return values.reshape(shape + values.shape[1 + len(self._shape) :])

    def _slab(self, number: int) -> np.ndarray:
        slab = decoded_chunks.get((*self._key, number))
        if slab is None:
            start = number * self._rows_per_slab
            self._check_version()
            slab = self._read_rows(slice(start, start + self._rows_per_slab))
            self._check_version()
            decoded_chunks.put((*self._key, number), slab, _ENTRY_BYTES + _size_of(slab))
        return slab


class _HeapRows(SamplePlan):
    """Each sample is one long row of variable length, such as an encoded image."""

    def __init__(self, visit: Visit, place: Placement, pointers: SamplePlan) -> None:
        super().__init__(visit, place)
        assert place.heap_base is not None and place.type.base
        self._pointers, self._element = pointers, place.type.base
        self._heap = Heap(*bytes_of(visit, place), place.heap_base)

    def _rows(self, start: int, count: int, shape: Shape) -> np.ndarray | None:
        if shape or (pointer := self._pointers._rows(start, 1, ())) is None:
            return None
        row = self._heap.row(pointer.view(POINTER), self._element, self._encoding)
        self._check_version()
        return objects([row]).reshape(())


def basic_parts(key: Any, rank: int) -> tuple[Any, ...] | None:
    """The integers and slices that make up `key`. None if it holds anything else."""
    parts = key if type(key) is tuple else (key,)
    if parts and parts[-1] is ...:
        parts = parts[:-1]
    is_basic = all(type(part) in (int, slice) or isinstance(part, np.integer) for part in parts)
    return parts if is_basic and len(parts) <= rank else None


def plan_samples(
    visit: Visit, path: str, place: Placement, latest: np.ndarray, read_rows: ReadRows
) -> SamplePlan | None:
    """`latest` was just read from the dataset. `read_rows` reads it without a plan."""
    type, chunks, filters = place.type, place.storage.chunks, place.storage.filters
    if not place.shape or not (elements := math.prod(place.shape[1:])):
        return None
    size = elements * type.itemsize
    is_elsewhere = place.storage.layout in ("virtual", "external") or place.is_mounted
    if size > _LARGEST_READ or is_elsewhere or type.holds("reference"):
        return None
    is_in_runs = not chunks or (chunks[1:] == place.shape[1:] and (chunks[0] == 1 or not filters))
    if type.size and is_in_runs:
        return _runs(visit, path, place)
    if type.kind == "string" or place.heap_base is not None:
        some = latest.flat[:_OBJECTS_SAMPLED]
        each = _size_of(some) // len(some) if len(some) else _SHORT_OBJECT
        rows = _OBJECT_SLAB_BYTES // (each * elements) if each < _SHORT_OBJECT else 0
    else:
        rows = chunks[0] if chunks and not type.numpy.hasobject else 0
    if rows > 1 and rows * size <= min(_LARGEST_SLAB, limits.cache_bytes // 4):
        return _Slabs(visit, place, rows, read_rows)
    if place.heap_base is not None and is_in_runs and len(place.shape) == 1:
        pointers = _runs(visit, path, replace(place, type=DataType("opaque", POINTER.itemsize)))
        return pointers and _HeapRows(visit, place, pointers)
    return None


def _runs(visit: Visit, path: str, place: Placement) -> _Runs | None:
    if place.offset is not None:
        return _Runs(visit, place, None)
    index = index_if_useful(visit, path, place, 1)
    return _Runs(visit, place, index) if index and _is_plain(index, place) else None


def _is_plain(index: ChunkIndex, place: Placement) -> bool:
    """Whether all chunks were written, with all their filters and at a likely size."""
    chunks, sizes = place.storage.chunks or (), index.sizes
    count, size = chunk_grid(place.shape or (), chunks)[0], math.prod(chunks) * place.type.size
    usual = (sizes > 0) & (sizes <= 2 * size + 1024) if place.storage.filters else sizes == size
    return len(sizes) == count and bool(usual.all()) and not index.skipped_filters.any()


def _size_of(values: np.ndarray) -> int:
    items = values.flat if values.dtype == object else ()
    # A row of variable length may be a view, whose own size leaves out its elements.
    return values.nbytes + sum(sys.getsizeof(item) + getattr(item, "nbytes", 0) for item in items)
