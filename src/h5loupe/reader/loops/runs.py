"""A dataset whose every chunk, or whose one block, is a known run of bytes in the file."""

import math
from typing import Any

import numpy as np

from h5loupe.errors import ChangedError
from h5loupe.hdf5.records import ChunkIndex, Placement, chunk_grid
from h5loupe.reader import codecs
from h5loupe.reader.contiguous import as_bytes
from h5loupe.reader.sources import LocalSource
from h5loupe.reader.visit import Visit


class Runs:
    def __init__(self, visit: Visit, place: Placement, index: ChunkIndex | None) -> None:
        assert isinstance(visit.source, LocalSource)
        self._version, self._source = visit.version, visit.source
        self.filters = place.storage.filters
        self.offsets: Any = index.offsets if index else [place.offset]
        self._sizes = index.sizes if index and self.filters else None

    def read(self, run: int, skipped_bytes: int, out: np.ndarray) -> None:
        """Fill `out`. A run that has filters is read whole."""
        stored = out if self._sizes is None else np.empty(self._sizes[run], np.uint8)
        offset = int(self.offsets[run]) + skipped_bytes
        if not self._source.read_if_current(self._version, offset, stored):
            raise ChangedError("The plan is out of date.")
        if self._sizes is not None:
            codecs.decode(stored, self.filters, 0, as_bytes(out))


def runs_of(visit: Visit, place: Placement, index: ChunkIndex | None) -> Runs | None:
    is_known = place.offset is not None or (index and _is_plain(index, place))
    return Runs(visit, place, index) if is_known else None


def _is_plain(index: ChunkIndex, place: Placement) -> bool:
    """Whether all chunks were written, with all their filters and at a likely size and place."""
    chunks, sizes = place.storage.chunks or (), index.sizes
    if len(sizes) != math.prod(chunk_grid(place.shape or (), chunks)):
        return False
    size = math.prod(chunks) * place.type.size
    usual = (sizes > 0) & (sizes <= 2 * size + 1024) if place.storage.filters else sizes == size
    return bool((usual & (index.offsets > 0)).all()) and not index.skipped_filters.any()
