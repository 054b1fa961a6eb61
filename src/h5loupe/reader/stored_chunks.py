"""The two ways to a chunk's stored bytes. A chunk goes by its row-major number in the grid."""

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from h5loupe.hdf5.records import ChunkIndex, Where
from h5loupe.reader.buffers import Scratch
from h5loupe.reader.contiguous import Bytes
from h5loupe.reader.visit import Visit


class Fetched(NamedTuple):
    """Chunks, back to back."""

    data: np.ndarray
    sizes: np.ndarray
    skipped_filters: np.ndarray

    def each(self) -> Iterator[tuple[np.ndarray, int]]:
        spans = itertools.pairwise([0, *self.sizes.cumsum().tolist()])
        stored = (self.data[start:end] for start, end in spans)
        return zip(stored, self.skipped_filters.tolist(), strict=True)


class OutsideError(Exception):
    """The chunk with this number does not lie inside the file."""


class WithheldError(Exception):
    """libhdf5 did not hand over some chunk, and will have to read the values itself."""


class StoredChunks(Protocol):
    def are_written(self, numbers: np.ndarray) -> np.ndarray: ...

    def fetched(self, numbers: np.ndarray) -> AbstractContextManager[Fetched]: ...

    def offsets(self, numbers: np.ndarray, size: int) -> list[int] | None:
        """Where those chunks lie in the file, if that is known and each takes `size` bytes."""


@dataclass(frozen=True, slots=True)
class IndexedChunks:
    """Read from the file."""

    source: Bytes
    file_size: int
    index: ChunkIndex

    def are_written(self, numbers: np.ndarray) -> np.ndarray:
        known = self.index.numbers
        if not len(known):
            return np.zeros(len(numbers), bool)
        return known.take(known.searchsorted(numbers), mode="clip") == numbers

    @contextmanager
    def fetched(self, numbers: np.ndarray) -> Iterator[Fetched]:
        rows = self.index.numbers.searchsorted(numbers)
        offsets, sizes = self.index.offsets[rows], self.index.sizes[rows]
        if (outside := self._are_outside(offsets, sizes)).any():
            raise OutsideError(int(numbers[outside][0]))
        firsts = np.flatnonzero(np.concatenate(([True], offsets[1:] != (offsets + sizes)[:-1])))
        lengths = np.add.reduceat(sizes, firsts).tolist()
        with Scratch(sum(lengths)) as stored:
            self.source.read_into(offsets[firsts].tolist(), lengths, stored.data)
            yield Fetched(stored, sizes, self.index.skipped_filters[rows])

    def offsets(self, numbers: np.ndarray, size: int) -> list[int] | None:
        rows = self.index.numbers.searchsorted(numbers)
        offsets, sizes = self.index.offsets[rows], self.index.sizes[rows]
        return (
            None
            if (self._are_outside(offsets, sizes) | (sizes != size)).any()
            else offsets.tolist()
        )

    def _are_outside(self, offsets: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return (offsets < 0) | (sizes <= 0) | (sizes > self.file_size - offsets)


@dataclass(frozen=True, slots=True)
class HandedChunks:
    """Looked up by libhdf5, where an index would cost too much or cannot be trusted."""

    visit: Visit
    where: Where
    shape: tuple[int, ...]
    chunk_bytes: int

    def are_written(self, numbers: np.ndarray) -> np.ndarray:
        """Any that is not will be withheld."""
        return np.ones(len(numbers), bool)

    @contextmanager
    def fetched(self, numbers: np.ndarray) -> Iterator[Fetched]:
        answers: list[Any] = []
        calls = [("stored_chunks", (self.where, self.shape, numbers))]
        self.visit.run(calls, lambda _, answer, __: answers.append(answer.value), self.chunk_bytes)
        (handed,) = answers
        if not isinstance(handed, tuple):
            raise WithheldError
        yield Fetched(*handed)

    def offsets(self, numbers: np.ndarray, size: int) -> None:
        return None
