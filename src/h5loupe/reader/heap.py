"""Rows of variable length, fetched from the file's global heap.

An element of such a dataset is a pointer: a length, the address of a collection, and a number in
it. A collection is a header and its objects, each with a header and padded to eight bytes.
"""

from typing import NamedTuple

import numpy as np

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode
from h5loupe.dtypes.packed import split_rows
from h5loupe.hdf5.memory import check_fits
from h5loupe.reader.buffers import Scratch, allocate
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.contiguous import Bytes, as_bytes

POINTER = np.dtype([("length", "<u4"), ("address", "<u8"), ("number", "<u4")])

_HEADER_BYTES = 16
_SIGNATURE = int.from_bytes(b"GCOL\x01\0\0\0", "little")
_NUMBERS = 2**16


class OddHeapError(Exception):
    """The heap is not as expected. libhdf5 may still read it, or can say what is wrong."""


class Heap(NamedTuple):
    source: Bytes
    file_size: int
    base: int
    """Where in the file addresses count from."""

    def rows(self, pointers: np.ndarray, element: DataType, encoding: str) -> np.ndarray:
        """For a vector of pointers."""
        width, rows = element.itemsize, np.empty(len(pointers), object)
        lengths = pointers["length"].astype(np.int64)
        if lengths.max() > self.file_size // width or pointers["number"].max() >= _NUMBERS:
            raise OddHeapError
        check_fits("its rows", (int(lengths.sum()), width), np.dtype(np.uint8))

        sizes = lengths * width
        filled, empty = np.flatnonzero(sizes), np.flatnonzero(sizes == 0)
        if len(empty):
            rows[empty] = _cut(np.empty(0, np.uint8), sizes[empty], sizes[empty], element, encoding)
        addresses, homes = np.unique(pointers["address"][filled], return_inverse=True)
        offsets, extents = self._collections(addresses)
        batches = extents.cumsum() // self.source.batch_bytes
        for batch in dict.fromkeys(batches.tolist()):
            checkpoint()
            first, stop = batches.searchsorted([batch, batch + 1])
            is_here = (homes >= first) & (homes < stop)
            chosen = filled[is_here]
            keys = (homes[is_here] - first) * _NUMBERS + pointers["number"][chosen]
            found = self._fetch(offsets[first:stop], extents[first:stop], keys, sizes[chosen])
            rows[chosen] = _cut(*found, sizes[chosen], element, encoding)
        return rows

    def row(self, pointer: np.ndarray, element: DataType, encoding: str) -> np.ndarray:
        """For one pointer, where the vector arithmetic of `rows` would take most of the time."""
        length, address, number = pointer.item()
        offset, header = self.base + address, np.empty(2, "<u8")
        self.source.read_into([offset], [_HEADER_BYTES], header.data.cast("B"))
        signature, extent = header.tolist()
        if signature != _SIGNATURE or extent % 8 or extent > self.source.batch_bytes:
            raise OddHeapError
        with Scratch(extent) as stored:
            self.source.read_into([offset], [extent], stored.data)
            word = _words(stored).data
            found = [at for at in _headers(word, [extent // 8]) if word[at] % _NUMBERS == number]
            if [word[at + 1] for at in found] != [size := length * element.itemsize]:
                raise OddHeapError
            raw = stored[8 * found[0] + _HEADER_BYTES :][:size].copy()
        return decode(raw.reshape(length, element.itemsize), element, encoding)

    def _collections(self, addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each is in the file, and how many bytes it takes."""
        if (addresses > max(self.file_size - self.base - _HEADER_BYTES, 0)).any():
            raise OddHeapError
        offsets = addresses.astype(np.int64) + self.base
        headers = np.empty((len(offsets), 2), "<i8")
        sizes = [_HEADER_BYTES] * len(offsets)
        self.source.read_into(offsets.tolist(), sizes, as_bytes(headers).data)
        signatures, extents = headers.T
        room = np.diff(offsets, append=self.file_size)
        is_sound = (extents > _HEADER_BYTES) & (extents <= room) & (extents % 8 == 0)
        if not (is_sound & (signatures == _SIGNATURE)).all():
            raise OddHeapError
        check_fits("its heap", (int(extents.max(initial=0)),), np.dtype(np.uint8))
        return offsets, extents

    def _fetch(
        self, offsets: np.ndarray, extents: np.ndarray, keys: np.ndarray, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Collections back to back, and where in them the objects start.

        A key is a collection's place times `_NUMBERS`, plus the object's number.
        """
        stored = allocate((int(extents.sum()),), np.dtype(np.uint8))
        self.source.read_into(offsets.tolist(), extents.tolist(), stored.data)
        words = _words(stored)
        headers, known = _contents(words, extents.cumsum() // 8)
        found = np.minimum(known.searchsorted(keys), len(known) - 1)
        stated = words[headers[found] + 1].astype(np.int64)
        if (known[found] != keys).any() or (stated != sizes).any():
            raise OddHeapError
        return stored, headers[found] * 8 + _HEADER_BYTES


def _cut(
    stored: np.ndarray, starts: np.ndarray, sizes: np.ndarray, element: DataType, encoding: str
) -> np.ndarray:
    """The rows are views of `stored`, if they fill most of it and lie on a grid of elements."""
    width = element.itemsize
    if element.stored_numpy is None or 8 % width or 2 * sizes.sum() < len(stored):
        spans, view = zip(starts.tolist(), (starts + sizes).tolist(), strict=True), stored.data
        stored = np.frombuffer(bytearray().join([view[a:b] for a, b in spans]), np.uint8)
        starts = sizes.cumsum() - sizes
    elements = decode(stored.reshape(-1, width), element, encoding)
    return split_rows(elements, starts // width, (starts + sizes) // width, (-1,))


def _contents(words: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of collections that lie back to back: where each object's header is, and its key, sorted."""
    headers = np.array(_headers(words.data, ends.tolist()), np.int64)
    numbers = (words[headers] % _NUMBERS).astype(np.int64)
    keys, firsts = np.unique(ends.searchsorted(headers) * _NUMBERS + numbers, return_index=True)
    if not 0 < len(keys) == len(headers):
        raise OddHeapError
    return headers[firsts], keys


def _headers(word: memoryview, ends: list[int]) -> list[int]:
    listed, at = [], 0
    for end in ends:
        at += 2
        # Object 0 is the free space, which comes last.
        while at + 2 <= end and word[at] % _NUMBERS:
            listed.append(at)
            at += 2 + (word[at + 1] + 7) // 8
        if at > end:
            raise OddHeapError
        at = end
    return listed


def _words(stored: np.ndarray) -> np.ndarray:
    return stored.view("<u8").astype(np.uint64, copy=False)
