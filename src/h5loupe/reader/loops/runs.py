"""A dataset whose chunks, or whose one block, are known runs of bytes in a file."""

import math

import numpy as np

from h5loupe.errors import ChangedError
from h5loupe.hdf5.records import ChunkIndex, Placement, chunk_grid
from h5loupe.reader import codecs
from h5loupe.reader.contiguous import as_bytes
from h5loupe.reader.loops.basis import Basis
from h5loupe.reader.sources import LocalSource

_SPARE_SLOTS = 2**18
"""A table of all chunks may have this many entries for unwritten ones."""

type _Table = tuple[np.ndarray, np.ndarray]
"""The offset and the size of every chunk; zeros for an unusual one."""


class UnusualRunError(Exception):
    """The chunk was never written, skipped a filter, or has an unlikely size or place."""


class Runs:
    """By row-major chunk number. Each read checks the file that holds them, and no other."""

    def __init__(self, basis: Basis, place: Placement, index: ChunkIndex | None) -> None:
        self._source = LocalSource(place.file) if place.file else basis.source
        self._version = basis.links.get(place.file) or basis.version
        self.filters = place.storage.filters
        block: _Table = np.array([place.offset or 0]), np.zeros(1, np.int64)
        self._offsets, self._sizes = _table(index, place) if index else block

    def read(self, run: int, skipped_bytes: int, out: np.ndarray) -> None:
        """Fill `out`. A run that has filters is read whole."""
        if not (offset := self._offsets.item(run)):
            raise UnusualRunError
        stored = np.empty(self._sizes.item(run), np.uint8) if self.filters else out
        if not self._source.read_if_current(self._version, offset + skipped_bytes, stored):
            raise ChangedError("The plan is out of date.")
        if self.filters:
            codecs.decode(stored, self.filters, 0, as_bytes(out))

    def read_many(self, runs: np.ndarray, skipped_bytes: np.ndarray, out: np.ndarray) -> None:
        """Fill each row of `out`, from runs that have no filters."""
        if not (offsets := self._offsets[runs]).all():
            raise UnusualRunError
        starts, sizes = (offsets + skipped_bytes).tolist(), [out.nbytes // len(out)] * len(out)
        self._source.read_into(self._version, starts, sizes, as_bytes(out).data)
        if self._source.version() != self._version:
            raise ChangedError("The plan is out of date.")


def runs_of(basis: Basis, place: Placement, index: ChunkIndex | None) -> Runs | None:
    is_dense = index and _count(place) <= len(index.numbers) + _SPARE_SLOTS
    return Runs(basis, place, index) if is_dense or place.offset is not None else None


def _count(place: Placement) -> int:
    return math.prod(chunk_grid(place.shape or (), place.storage.chunks or ()))


def _table(index: ChunkIndex, place: Placement) -> _Table:
    size, sizes = math.prod(place.storage.chunks or ()) * place.type.size, index.sizes
    usual = (sizes > 0) & (sizes <= 2 * size + 1024) if place.storage.filters else sizes == size
    usual &= (index.offsets > 0) & (index.skipped_filters == 0)
    if usual.sum() == _count(place):
        return index.offsets, sizes
    table = np.zeros((2, _count(place)), np.int64)
    table[:, index.numbers[usual]] = index.offsets[usual], sizes[usual]
    return table[0], table[1]
