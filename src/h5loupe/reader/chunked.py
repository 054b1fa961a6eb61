"""Fetch and decode the chunks that hold a box, on threads."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from h5loupe.errors import ReadError
from h5loupe.hdf5.failures import damage
from h5loupe.hdf5.records import Box, ChunkIndex, Filter, chunk_grid
from h5loupe.reader import codecs
from h5loupe.reader.cache import decoded_chunks
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.contiguous import Bytes, RowMajor, as_bytes, can_receive, read_contiguous
from h5loupe.reader.plan import (
    Piece,
    as_array,
    as_key,
    count_touched,
    pieces,
    spans,
    touched_cells,
)
from h5loupe.reader.selection import as_range_if_even, take
from h5loupe.reader.threads import map_in_threads

_TINY_CHUNK_BYTES = 2**13
_SLICEABLE_CHUNK_BYTES = 2**15
_CHUNKS_PER_PIECE = 2**14


@dataclass(slots=True)
class ChunkedArray:
    source: Bytes
    file_size: int
    index: ChunkIndex
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype
    """As stored."""
    filters: tuple[Filter, ...]
    fill: Callable[[], np.ndarray]
    cache_key: tuple[Any, ...] | None
    """Names this dataset in this version of its file. None while nothing may be cached."""

    @property
    def chunk_bytes(self) -> int:
        return math.prod(self.chunks) * self.dtype.itemsize

    def read(self, box: Box, out: np.ndarray) -> None:
        most = min(max(self.source.batch_bytes // self.chunk_bytes, 1), _CHUNKS_PER_PIECE)
        parts = pieces(box, self.chunks, lambda part: count_touched(part, self.chunks) <= most)
        if self.chunk_bytes >= _TINY_CHUNK_BYTES:
            map_in_threads(lambda piece: self._read_each(piece, out), parts)
            return
        # Threads would only fight over the GIL.
        for piece in parts:
            checkpoint()
            self._read_stacked(piece, out)

    def _read_each(self, piece: Piece, result: np.ndarray) -> None:
        """Decode chunk by chunk, straight into the result where the layouts agree."""
        out = result[piece.put]
        along = [spans(axis, size) for axis, size in zip(piece.box, self.chunks, strict=True)]
        rows = self._rows([[span.cell for span in axis] for axis in along])
        wanted = []
        for row, parts in zip(rows.tolist(), itertools.product(*along), strict=True):
            _, within, put = zip(*parts, strict=True)
            if row < 0:
                out[put] = self.fill()
            elif self._is_sliceable(row):
                array = RowMajor(int(self.index.offsets[row]), self.chunks, self.dtype)
                read_contiguous(self.source, array, within, out[put])
            elif (
                self.cache_key and (kept := decoded_chunks.get((*self.cache_key, row))) is not None
            ):
                out[put] = take(kept, tuple(map(as_key, within)))
            else:
                wanted.append((row, within, out[put]))
        if not wanted:
            return
        stored, ends = self._fetch(np.array([row for row, _, _ in wanted]))
        chunk = np.empty(self.chunks, self.dtype)
        for (row, within, place), (start, end) in zip(
            wanted, itertools.pairwise(ends), strict=True
        ):
            is_whole = place.shape == chunk.shape
            if is_whole and can_receive(place, self.dtype):
                self._decode(row, stored[start:end], as_bytes(place))
                continue
            self._decode(row, stored[start:end], as_bytes(chunk))
            place[...] = chunk if is_whole else take(chunk, tuple(map(as_key, within)))
            # A chunk that was used up will hardly be asked for again; a sliced one will.
            if self.cache_key and not is_whole and not self._is_used_up(row, within):
                decoded_chunks.put((*self.cache_key, row), chunk, chunk.nbytes)
                chunk = np.empty_like(chunk)

    def _read_stacked(self, piece: Piece, result: np.ndarray) -> None:
        """Decode many tiny chunks into one stack, and place them all with one copy."""
        cells = [touched_cells(a, size) for a, size in zip(piece.box, self.chunks, strict=True)]
        rows = self._rows(cells)
        written = rows[rows >= 0]
        if not len(written):
            result[piece.put] = self.fill()
            return
        stored, ends = self._fetch(written)
        if self.filters or (self.index.sizes[written] != self.chunk_bytes).any():
            raw = np.empty((len(written), self.chunk_bytes), np.uint8)
            for row, start, end, place in zip(written.tolist(), ends, ends[1:], raw, strict=False):
                self._decode(row, stored[start:end], place)
            stored = raw
        stack = np.ndarray((len(written), *self.chunks), self.dtype, stored)
        if len(written) < len(rows):
            sparse, stack = stack, np.empty((len(rows), *stack.shape[1:]), result.dtype)
            stack[rows < 0], stack[rows >= 0] = self.fill(), sparse
        rank, counts = len(cells), [len(axis) for axis in cells]
        stack = stack.reshape(*counts, *stack.shape[1:])
        interleaved = [axis + half * rank for axis in range(rank) for half in (0, 1)]
        merged = [count * size for count, size in zip(counts, self.chunks, strict=True)]
        tiled = stack.transpose(*interleaved, *range(2 * rank, stack.ndim))
        key = [
            as_key(as_range_if_even(np.searchsorted(numbers, axis // size) * size + axis % size))
            for axis, numbers, size in zip(
                map(as_array, piece.box), cells, self.chunks, strict=True
            )
        ]
        result[piece.put] = take(tiled.reshape(*merged, *stack.shape[2 * rank :]), key)

    def _rows(self, cells: list[Any]) -> np.ndarray:
        """The row in the index of each combination of cells; -1 for a chunk never written."""
        numbers = np.zeros(1, np.int64)
        for axis, count in zip(cells, chunk_grid(self.shape, self.chunks), strict=True):
            numbers = np.add.outer(numbers * count, axis).ravel()
        known = self.index.numbers
        if not len(known):
            return np.full(len(numbers), -1)
        rows = np.minimum(known.searchsorted(numbers), len(known) - 1)
        return np.where(known[rows] == numbers, rows, -1)

    def _fetch(self, rows: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """The stored bytes of those chunks, back to back, and where each starts and ends."""
        offsets, sizes = self.index.offsets[rows], self.index.sizes[rows]
        bad = (offsets < 0) | (sizes <= 0) | (sizes > self.file_size - offsets)
        if bad.any():
            raise self._bad_chunk(rows[bad][0], ValueError("it does not lie inside the file"))
        ends = np.concatenate(([0], sizes.cumsum()))
        firsts = np.flatnonzero(np.concatenate(([True], offsets[1:] != (offsets + sizes)[:-1])))
        stored = np.empty(ends[-1], np.uint8)
        lengths = np.add.reduceat(sizes, firsts)
        self.source.read_into(offsets[firsts].tolist(), lengths.tolist(), stored.data)
        return stored, ends.tolist()

    def _decode(self, row: int, stored: np.ndarray, out: np.ndarray) -> None:
        try:
            codecs.decode(stored, self.filters, int(self.index.skipped_filters[row]), out)
        except codecs.FAILURES as cause:
            raise self._bad_chunk(row, cause) from None

    def _is_sliceable(self, row: int) -> bool:
        """Whether it pays to read only the wanted bytes of this chunk."""
        size = self.chunk_bytes
        return (
            not self.filters
            and size >= max(_SLICEABLE_CHUNK_BYTES, self.source.gap_bytes * 4)
            and self.index.sizes[row] == size
            and 0 <= self.index.offsets[row] <= self.file_size - size
        )

    def _is_used_up(self, row: int, within: Box) -> bool:
        extents = zip(within, self._corner(row), self.chunks, self.shape, strict=True)
        return all(len(axis) == min(size, end - start) for axis, start, size, end in extents)

    def _corner(self, row: int) -> tuple[int, ...]:
        cell = np.unravel_index(self.index.numbers[row], chunk_grid(self.shape, self.chunks))
        return tuple(int(n) * size for n, size in zip(cell, self.chunks, strict=True))

    def _bad_chunk(self, row: int, cause: Exception) -> ReadError:
        return ReadError(f"the chunk at {self._corner(row)} is bad: {damage(cause)}")
