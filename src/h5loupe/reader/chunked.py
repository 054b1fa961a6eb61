"""Decode the chunks that hold a box and put them in place, on threads."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product
from typing import Any

import numpy as np

from h5loupe.errors import ReadError
from h5loupe.hdf5.failures import damage
from h5loupe.hdf5.records import Box, Filter, chunk_grid
from h5loupe.reader import codecs
from h5loupe.reader.buffers import Scratch, allocate
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.contiguous import Bytes, RowMajor, as_bytes, can_receive, read_contiguous
from h5loupe.reader.kept_chunks import KeptChunks
from h5loupe.reader.plan import (
    as_array,
    as_key,
    count_touched,
    pieces,
    spans,
    touched_cells,
)
from h5loupe.reader.selection import as_range_if_even, take
from h5loupe.reader.stored_chunks import OutsideError, StoredChunks
from h5loupe.reader.threads import map_in_threads, usable_cores

_TINY_CHUNK_BYTES = 2**13
_CHUNKS_PER_PIECE = 2**14
_BATCHES_PER_CORE = 2
_LEAST_DECODED = 2**17
_LEAST_COPIED = 2**21
_MOST_COLOURS = 4
_LARGEST_JOINED = 2**20

_Put = tuple[slice, ...]
_Part = tuple[int, Box, _Put]
"""A chunk's number, the indices wanted from it, and their place in the result."""
_Stored = tuple[np.ndarray, int]
"""A chunk's bytes, and the mask of the filters that it skipped."""


@dataclass(slots=True)
class ChunkedArray:
    source: Bytes
    stored: StoredChunks
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype
    """As stored."""
    filters: tuple[Filter, ...]
    fill: Callable[[], np.ndarray]
    kept: KeptChunks

    @property
    def chunk_bytes(self) -> int:
        return math.prod(self.chunks) * self.dtype.itemsize

    def read(self, box: Box, out: np.ndarray) -> None:
        try:
            self._read(box, out)
        except OutsideError as error:
            cause = ValueError("it does not lie inside the file")
            raise self._bad_chunk(error.args[0], cause) from None

    def _read(self, box: Box, out: np.ndarray) -> None:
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
        numbers = self._numbers(cells)
        parts = zip(numbers.tolist(), product(*withins), product(*puts), strict=True)
        wanted = []
        for part, is_written in zip(parts, self.stored.are_written(numbers).tolist(), strict=True):
            number, within, put = part
            if not is_written:
                out[put] = self.fill()
            elif (kept := self.kept.get(number)) is not None:
                out[put] = take(kept, tuple(map(as_key, within)))
            else:
                wanted.append(part)
        return wanted

    def _read_parts(self, out: np.ndarray, parts: list[_Part]) -> None:
        """Decode chunk by chunk, straight into the result where the layouts agree."""
        numbers = np.array([number for number, _, _ in parts])
        if self._pays_to_slice(parts) and (
            offsets := self.stored.offsets(numbers, self.chunk_bytes)
        ):
            for offset, (_, within, put) in zip(offsets, parts, strict=True):
                array = RowMajor(offset, self.chunks, self.dtype)
                read_contiguous(self.source, array, within, out[put])
            return
        # A chunk that is used up will hardly be asked for again; a sliced one will.
        may_keep = self.kept.may_keep and self.filters
        keep = [n for n, within, _ in parts if may_keep and not self._is_used_up(n, within)]
        kept = dict(zip(keep, allocate((len(keep), *self.chunks), self.dtype), strict=True))
        with self.stored.fetched(numbers) as fetched:
            # `_places` comes first, so that it runs to its end.
            places = self._places(out, [put for _, _, put in parts])
            for place, (number, within, _), chunk in zip(
                places, parts, fetched.each(), strict=True
            ):
                self._place(number, chunk, within, place, kept.get(number))
        self.kept.keep(kept)

    def _places(self, out: np.ndarray, puts: list[_Put]) -> Iterator[np.ndarray]:
        """Where to write each part. All have arrived in `out` once this is exhausted."""
        depth = out.shape[len(self.chunks) - 1]
        is_thin = self.chunks[-1] < depth <= _MOST_COLOURS and self.chunk_bytes <= _LARGEST_JOINED
        return _joining_colours(out, puts, depth) if is_thin else (out[put] for put in puts)

    def _place(
        self, number: int, stored: _Stored, within: Box, out: np.ndarray, kept: np.ndarray | None
    ) -> None:
        def copy_from(chunk: np.ndarray) -> None:
            chunk = np.ndarray(self.chunks, self.dtype, chunk)
            out[...] = chunk if is_whole else take(chunk, tuple(map(as_key, within)))

        is_whole = self._is_whole(within)
        if is_whole and can_receive(out, self.dtype):
            self._decode(number, stored, as_bytes(out))
        elif kept is not None:
            self._decode(number, stored, as_bytes(kept))
            copy_from(kept)
        elif not self.filters and len(stored[0]) == self.chunk_bytes:
            copy_from(stored[0])
        else:
            with Scratch(self.chunk_bytes) as scratch:
                self._decode(number, stored, scratch)
                copy_from(scratch)

    def _read_stacked(self, box: Box, out: np.ndarray) -> None:
        """Decode many tiny chunks into one stack, and place them all with one copy."""
        cells = [touched_cells(a, size) for a, size in zip(box, self.chunks, strict=True)]
        numbers = self._numbers(cells)
        written = numbers[is_written := self.stored.are_written(numbers)]
        if not len(written):
            out[...] = self.fill()
            return
        raw = np.empty((len(written), self.chunk_bytes), np.uint8)
        with self.stored.fetched(written) as fetched:
            if self.filters or (fetched.sizes != self.chunk_bytes).any():
                for number, chunk, to in zip(written.tolist(), fetched.each(), raw, strict=True):
                    self._decode(number, chunk, to)
            else:
                raw[...] = fetched.data.reshape(raw.shape)
        stack = np.ndarray((len(written), *self.chunks), self.dtype, raw)
        if len(written) < len(numbers):
            sparse, stack = stack, np.empty((len(numbers), *stack.shape[1:]), out.dtype)
            stack[~is_written], stack[is_written] = self.fill(), sparse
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

    def _numbers(self, cells: Sequence[Any]) -> np.ndarray:
        """Of the chunk at each combination of cells."""
        numbers = np.zeros(1, np.int64)
        for axis, count in zip(cells, chunk_grid(self.shape, self.chunks), strict=True):
            numbers = np.add.outer(numbers * count, axis).ravel()
        return numbers

    def _decode(self, number: int, stored: _Stored, out: np.ndarray) -> None:
        try:
            codecs.decode(stored[0], self.filters, stored[1], out)
        except codecs.FAILURES as cause:
            raise self._bad_chunk(number, cause) from None

    def _pays_to_slice(self, parts: list[_Part]) -> bool:
        """Whether it is best to read only the wanted bytes of each chunk."""
        is_large = not self.filters and self.chunk_bytes >= 4 * self.source.gap_bytes
        return is_large and (len(parts) == 1 or not self._is_whole(parts[0][1]))

    def _is_whole(self, within: Box) -> bool:
        return tuple(map(len, within)) == self.chunks

    def _is_used_up(self, number: int, within: Box) -> bool:
        if self._is_whole(within):
            return True
        extents = zip(within, self._corner(number), self.chunks, self.shape, strict=True)
        return all(len(axis) == min(size, end - start) for axis, start, size, end in extents)

    def _corner(self, number: int) -> tuple[int, ...]:
        cell = np.unravel_index(number, chunk_grid(self.shape, self.chunks))
        return tuple(int(n) * size for n, size in zip(cell, self.chunks, strict=True))

    def _bad_chunk(self, number: int, cause: Exception) -> ReadError:
        return ReadError(f"the chunk at {self._corner(number)} is bad: {damage(cause)}")


def _joining_colours(out: np.ndarray, puts: list[_Put], depth: int) -> Iterator[np.ndarray]:
    """h5py gives each colour of an image chunks of its own. Those are joined apart from the
    result, where NumPy needs one long loop for it and not thousands of short ones.
    """
    for leading, together in groupby(puts, lambda put: put[:-1]):
        colours = [put[-1] for put in together]
        if sum(each.stop - each.start for each in colours) < depth:
            yield from (out[*leading, each] for each in colours)
            continue
        joined = np.empty_like(out[leading], order="C")
        yield from (joined[*[slice(None)] * len(leading), each] for each in colours)
        out[leading] = joined


def _tapering(parts: list[_Part], least: int, most: int) -> list[list[_Part]]:
    """Batches that shrink towards the end, so that the threads finish together."""
    batches, start, shares = [], 0, _BATCHES_PER_CORE * usable_cores()
    while start < len(parts):
        size = min(max((len(parts) - start) // shares, least), most)
        batches.append(parts[start : start + size])
        start += size
    return batches
