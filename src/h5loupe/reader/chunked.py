"""Fetch and decode the chunks that hold a box, on threads."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from h5loupe.errors import CancelledError, ReadError
from h5loupe.hdf5.failures import damage
from h5loupe.hdf5.records import Box, ChunkIndex, Filter, chunk_grid
from h5loupe.reader import codecs
from h5loupe.reader.buffers import Scratch, allocate
from h5loupe.reader.cache import decoded_chunks
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.contiguous import Bytes, RowMajor, as_bytes, can_receive, read_contiguous
from h5loupe.reader.plan import (
    as_array,
    as_key,
    count_touched,
    pieces,
    spans,
    touched_cells,
)
from h5loupe.reader.selection import as_range_if_even, take
from h5loupe.reader.threads import map_in_threads, usable_cores

_TINY_CHUNK_BYTES = 2**13
_CHUNKS_PER_PIECE = 2**14
_BATCHES_PER_CORE = 2
_LEAST_DECODED = 2**17
_LEAST_COPIED = 2**21
_ENTRY_BYTES = 400

_Part = tuple[int, Box, tuple[slice, ...]]
"""A chunk's row in the index, the indices wanted from it, and their place in the result."""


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
        is_tiny = self.chunk_bytes < _TINY_CHUNK_BYTES
        per_fetch = max(self.source.batch_bytes // self.chunk_bytes, 1)
        worth_a_thread = (_LEAST_DECODED if self.filters else _LEAST_COPIED) // self.chunk_bytes
        most = min(per_fetch, _CHUNKS_PER_PIECE) if is_tiny else _CHUNKS_PER_PIECE
        for piece in pieces(box, self.chunks, lambda b: count_touched(b, self.chunks) <= most):
            checkpoint()
            place = out[piece.put]
            if is_tiny:
                # One thread: several would only fight over the GIL.
                self._read_stacked(piece.box, place)
                continue
            wanted = self._place_what_is_at_hand(piece.box, place)
            batches = _tapering(wanted, max(worth_a_thread, 1), per_fetch)
            map_in_threads(partial(self._read_parts, place), batches)

    def _place_what_is_at_hand(self, box: Box, out: np.ndarray) -> list[_Part]:
        """Unwritten and cached chunks. Returns the others."""
        along = [spans(axis, size) for axis, size in zip(box, self.chunks, strict=True)]
        cells, withins, puts = zip(*(zip(*axis, strict=True) for axis in along), strict=True)
        rows = self._rows(cells).tolist()
        wanted = []
        for part in zip(rows, itertools.product(*withins), itertools.product(*puts), strict=True):
            row, within, put = part
            if row < 0:
                out[put] = self.fill()
            elif (kept := self._cached(row)) is not None:
                out[put] = take(kept, tuple(map(as_key, within)))
            else:
                wanted.append(part)
        return wanted

    def _read_parts(self, out: np.ndarray, parts: list[_Part]) -> None:
        """Decode chunk by chunk, straight into the result where the layouts agree."""
        rows = np.array([row for row, _, _ in parts])
        if self._are_sliceable(rows) and (len(parts) == 1 or not self._is_whole(parts[0][1])):
            for row, within, put in parts:
                array = RowMajor(int(self.index.offsets[row]), self.chunks, self.dtype)
                read_contiguous(self.source, array, within, out[put])
            return
        # A chunk that is used up will hardly be asked for again; a sliced one will.
        may_keep = self.cache_key and self.filters
        keep = [row for row, within, _ in parts if may_keep and not self._is_used_up(row, within)]
        kept = dict(zip(keep, allocate((len(keep), *self.chunks), self.dtype), strict=True))
        with self._fetched(rows) as (stored, ends):
            for (row, within, put), start, end in zip(parts, ends, ends[1:], strict=False):
                self._place(row, stored[start:end], within, out[put], kept.get(row))
        self._keep(kept)

    def _place(
        self, row: int, stored: np.ndarray, within: Box, out: np.ndarray, kept: np.ndarray | None
    ) -> None:
        def copy_from(chunk: np.ndarray) -> None:
            chunk = np.ndarray(self.chunks, self.dtype, chunk)
            out[...] = chunk if is_whole else take(chunk, tuple(map(as_key, within)))

        is_whole = self._is_whole(within)
        if is_whole and can_receive(out, self.dtype):
            self._decode(row, stored, as_bytes(out))
        elif kept is not None:
            self._decode(row, stored, as_bytes(kept))
            copy_from(kept)
        elif not self.filters and len(stored) == self.chunk_bytes:
            copy_from(stored)
        else:
            with Scratch(self.chunk_bytes) as scratch:
                self._decode(row, stored, scratch)
                copy_from(scratch)

    def _keep(self, chunks: dict[int, np.ndarray]) -> None:
        """They share one block of memory, so they enter and leave the cache as one."""
        if chunks and self.cache_key:
            block = (*self.cache_key, "block", object())
            decoded_chunks.put(block, chunks, len(chunks) * self.chunk_bytes)
            for row in chunks:
                decoded_chunks.put((*self.cache_key, row), block, _ENTRY_BYTES)

    def _cached(self, row: int) -> np.ndarray | None:
        block = self.cache_key and decoded_chunks.get((*self.cache_key, row))
        chunks = block and decoded_chunks.get(block)
        return chunks[row] if chunks else None

    def _read_stacked(self, box: Box, out: np.ndarray) -> None:
        """Decode many tiny chunks into one stack, and place them all with one copy."""
        cells = [touched_cells(a, size) for a, size in zip(box, self.chunks, strict=True)]
        rows = self._rows(cells)
        written = rows[rows >= 0]
        if not len(written):
            out[...] = self.fill()
            return
        raw = np.empty((len(written), self.chunk_bytes), np.uint8)
        with self._fetched(written) as (stored, ends):
            if self.filters or (self.index.sizes[written] != self.chunk_bytes).any():
                for row, start, end, to in zip(written.tolist(), ends, ends[1:], raw, strict=False):
                    self._decode(row, stored[start:end], to)
            else:
                raw[...] = stored.reshape(raw.shape)
        stack = np.ndarray((len(written), *self.chunks), self.dtype, raw)
        if len(written) < len(rows):
            sparse, stack = stack, np.empty((len(rows), *stack.shape[1:]), out.dtype)
            stack[rows < 0], stack[rows >= 0] = self.fill(), sparse
        rank, counts = len(cells), [len(axis) for axis in cells]
        stack = stack.reshape(*counts, *stack.shape[1:])
        interleaved = [axis + half * rank for axis in range(rank) for half in (0, 1)]
        merged = [count * size for count, size in zip(counts, self.chunks, strict=True)]
        tiled = stack.transpose(*interleaved, *range(2 * rank, stack.ndim))
        key = [
            as_key(as_range_if_even(np.searchsorted(numbers, axis // size) * size + axis % size))
            for axis, numbers, size in zip(map(as_array, box), cells, self.chunks, strict=True)
        ]
        out[...] = take(tiled.reshape(*merged, *stack.shape[2 * rank :]), key)

    def _rows(self, cells: Sequence[Any]) -> np.ndarray:
        """The row in the index of each combination of cells; -1 for a chunk never written."""
        numbers = np.zeros(1, np.int64)
        for axis, count in zip(cells, chunk_grid(self.shape, self.chunks), strict=True):
            numbers = np.add.outer(numbers * count, axis).ravel()
        known = self.index.numbers
        if not len(known):
            return np.full(len(numbers), -1)
        rows = np.minimum(known.searchsorted(numbers), len(known) - 1)
        return np.where(known[rows] == numbers, rows, -1)

    @contextmanager
    def _fetched(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, list[int]]]:
        """The stored bytes of those chunks, back to back, and where each starts and ends."""
        offsets, sizes = self.index.offsets[rows], self.index.sizes[rows]
        bad = (offsets < 0) | (sizes <= 0) | (sizes > self.file_size - offsets)
        if bad.any():
            raise self._bad_chunk(rows[bad][0], ValueError("it does not lie inside the file"))
        ends = np.concatenate(([0], sizes.cumsum()))
        firsts = np.flatnonzero(np.concatenate(([True], offsets[1:] != (offsets + sizes)[:-1])))
        lengths = np.add.reduceat(sizes, firsts)
        with Scratch(int(ends[-1])) as stored:
            self.source.read_into(offsets[firsts].tolist(), lengths.tolist(), stored.data)
            yield stored, ends.tolist()

    def _decode(self, row: int, stored: np.ndarray, out: np.ndarray) -> None:
        try:
            codecs.decode(stored, self.filters, int(self.index.skipped_filters[row]), out)
        except CancelledError:
            raise
        except codecs.FAILURES as cause:
            raise self._bad_chunk(row, cause) from None

    def _are_sliceable(self, rows: np.ndarray) -> bool:
        """Whether it pays to read only the wanted bytes of these chunks."""
        size, offsets = self.chunk_bytes, self.index.offsets[rows]
        if self.filters or size < 4 * self.source.gap_bytes:
            return False
        is_inside = (offsets >= 0) & (offsets <= self.file_size - size)
        return bool((is_inside & (self.index.sizes[rows] == size)).all())

    def _is_whole(self, within: Box) -> bool:
        return tuple(map(len, within)) == self.chunks

    def _is_used_up(self, row: int, within: Box) -> bool:
        if self._is_whole(within):
            return True
        extents = zip(within, self._corner(row), self.chunks, self.shape, strict=True)
        return all(len(axis) == min(size, end - start) for axis, start, size, end in extents)

    def _corner(self, row: int) -> tuple[int, ...]:
        cell = np.unravel_index(self.index.numbers[row], chunk_grid(self.shape, self.chunks))
        return tuple(int(n) * size for n, size in zip(cell, self.chunks, strict=True))

    def _bad_chunk(self, row: int, cause: Exception) -> ReadError:
        return ReadError(f"the chunk at {self._corner(row)} is bad: {damage(cause)}")


def _tapering(parts: list[_Part], least: int, most: int) -> list[list[_Part]]:
    """Batches that shrink towards the end, so that the threads finish together."""
    batches, start, shares = [], 0, _BATCHES_PER_CORE * usable_cores()
    while start < len(parts):
        size = min(max((len(parts) - start) // shares, least), most)
        batches.append(parts[start : start + size])
        start += size
    return batches
