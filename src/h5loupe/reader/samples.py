"""`ds[i]` with its plan made in advance, where each index of axis 0 is one run of bytes.

Data loaders ask for this millions of times, and planning costs several times the read.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from h5loupe.errors import Error
from h5loupe.hdf5.handles import identities_being_written
from h5loupe.hdf5.records import ChunkIndex, Filter, Placement
from h5loupe.hdf5.versions import Version
from h5loupe.reader import codecs
from h5loupe.reader.contiguous import as_bytes
from h5loupe.reader.sources import LocalSource

_LARGEST_SAMPLE = 2**21
"""Above this, threads gain more than planning costs."""


@dataclass(frozen=True, slots=True)
class SamplePlan:
    source: LocalSource
    version: Version
    shape: tuple[int, ...]
    dtype: np.dtype
    offsets: range | np.ndarray
    filters: tuple[Filter, ...] = ()
    sizes: np.ndarray | None = None

    def read(self, key: Any) -> np.ndarray | None:
        """None at any surprise. The full path then reads it, or says what is wrong."""
        index = key if type(key) is int else sample_index(key, len(self.shape) + 1)
        if index is None:
            return None
        out = np.empty(self.shape, self.dtype)
        try:
            stored = out if self.sizes is None else np.empty(self.sizes[index], np.uint8)
            if not self.source.read_if_current(self.version, self.offsets[index], stored):
                return None
            if self.sizes is not None:
                codecs.decode(stored, self.filters, 0, as_bytes(out))
        except (Error, IndexError, *codecs.FAILURES):
            return None
        return None if self.version.identity in identities_being_written() else out


def sample_index(key: Any, rank: int) -> int | None:
    """The `i` of `ds[i]`, `ds[i, ...]` or `ds[i, :, :]`. None for any other key."""
    if type(key) is int or isinstance(key, np.integer):
        return int(key)
    if type(key) is not tuple or not 0 < len(key) <= rank or type(key[0]) is tuple:
        return None
    is_whole = len(key) == 2 and key[1] is ...
    is_whole = is_whole or all(type(part) is slice and part == slice(None) for part in key[1:])
    return sample_index(key[0], rank) if is_whole else None


def plan_samples(
    source: LocalSource, version: Version, place: Placement, index: ChunkIndex | None
) -> SamplePlan | None:
    dtype, filters = place.type.numpy, place.storage.filters
    if not place.shape or place.type.stored_numpy is None or place.type.stored_numpy != dtype:
        return None
    count, shape = place.shape[0], place.shape[1:]
    size = math.prod(shape) * dtype.itemsize
    if not 0 < size <= _LARGEST_SAMPLE:
        return None
    if place.offset is not None:
        offsets = range(place.offset, place.offset + count * size, size)
        return SamplePlan(source, version, shape, dtype, offsets)
    if index is None or place.storage.chunks != (1, *shape) or len(index.numbers) != count:
        return None
    usual = (index.sizes > 0) & (index.sizes <= 2 * size + 1024) if filters else index.sizes == size
    if not usual.all() or index.skipped_filters.any():
        return None
    sizes = index.sizes if filters else None
    return SamplePlan(source, version, shape, dtype, index.offsets, filters, sizes)
