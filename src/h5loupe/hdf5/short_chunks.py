"""Find a chunk that decodes short. libhdf5 would make up the rest from whatever is in memory."""

import ctypes
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from h5py import h5f, h5i, h5z

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.shuffle import unshuffle
from h5loupe.errors import ReadError
from h5loupe.hdf5 import capi
from h5loupe.hdf5.failures import damage
from h5loupe.hdf5.progress import note_progress
from h5loupe.hdf5.records import Box, Filter

_BITSHUFFLE = 32008
_SCALEOFFSET_HEADER = 21
_NBIT_NUMBER, _NBIT_ARRAY, _NBIT_COMPOUND = 1, 2, 3
_DECODERS = {
    1: "deflate_decode",
    307: "bz2_decode",
    32000: "lzf_decode",
    32001: "blosc_decode",
    32004: "lz4h5_decode",
    32015: "zstd_decode",
}
_DECLARED_SIZES: dict[int, tuple[slice, Any]] = {
    h5z.FILTER_SZIP: (slice(0, 4), "little"),
    32001: (slice(4, 8), "little"),
    32004: (slice(0, 8), "big"),
    _BITSHUFFLE: (slice(0, 8), "big"),
    32026: (slice(30, 38), "big"),
}
"""Where szip, Blosc, LZ4, bitshuffle and Blosc2 state their output's size, which saves decoding."""


def corners_of(box: Box, chunks: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """The first index of each chunk that holds part of `box`."""
    starts = []
    for axis, n in zip(box, chunks, strict=True):
        is_dense = isinstance(axis, range) and axis.step <= n
        cells = range(axis[0] // n, axis[-1] // n + 1) if is_dense else np.asarray(axis) // n
        starts.append([int(cell) * n for cell in dict.fromkeys(cells)])
    for corner in itertools.product(*starts):
        note_progress()
        yield corner


def refuse_short_chunks(
    dataset: Any, stored: DataType, chunks: tuple[int, ...], filters: Sequence[Filter], box: Box
) -> None:
    file = h5i.get_file_id(dataset)
    # Asking a writer's handle for a chunk would make it flush that chunk.
    if file.get_intent() & h5f.ACC_RDWR:
        return
    width = _width_in_file(stored, file.get_create_plist().get_sizes()[0])
    needed = math.prod(chunks) * width
    for corner in corners_of(box, chunks):
        try:
            skipped, data = dataset.read_direct_chunk(corner) if filters else (0, b"")
            length = len(data) if filters else _unfiltered_size(dataset, corner)
        except Exception:
            continue  # It was never written, or has a fault that libhdf5 will report.
        if length == needed:  # A chunk at the edge may be stored raw, with no sign of it.
            continue
        applied = [each for n, each in enumerate(filters) if not skipped >> n & 1]
        try:
            size = _decoded_size(data, applied, needed, width) if applied else length
            if size is not None and size < needed:
                raise ValueError(f"it decodes to {size:,} bytes in place of {needed:,}")
        except (ValueError, RuntimeError) as cause:
            raise ReadError(f"the chunk at {corner} is bad: {damage(cause)}") from None


def _width_in_file(type: DataType, address: int) -> int:
    """libhdf5 gives the size in memory, where pointers stand for the file's addresses."""
    heap_id = address + 4
    if type.kind == "reference":
        return {"object": address, "region": heap_id}.get(type.tag, 6 + heap_id)
    if type.kind in ("string", "sequence") and not type.size:
        return 4 + heap_id
    if type.kind == "array" and type.base:
        return math.prod(type.shape) * _width_in_file(type.base, address)
    changes = (_width_in_file(part.type, address) - part.type.itemsize for part in type.parts)
    return type.itemsize + sum(changes)


def _unfiltered_size(dataset: Any, corner: tuple[int, ...]) -> int:
    """h5py's ways to ask either assume a whole chunk, or search the whole index."""
    position = (ctypes.c_uint64 * len(corner))(*corner)
    skipped, size = ctypes.c_uint32(), ctypes.c_size_t()
    capi.H5Dread_chunk2(
        dataset.id, capi.DEFAULT, position, ctypes.byref(skipped), None, ctypes.byref(size)
    )
    return size.value


def _decoded_size(data: bytes, filters: Sequence[Filter], needed: int, width: int) -> int | None:
    """The most bytes that the chunk can give; None if that cannot be told."""
    if all(map(_keeps_size, filters)):
        return len(data)
    *earlier, last = filters
    if all(map(_keeps_size, earlier)) and (size := _stated_size(data, last, width)) is not None:
        return size
    if last.id == h5z.FILTER_FLETCHER32:
        try:
            return _decoded_size(data[:-4], earlier, needed, width)
        except ValueError, RuntimeError:
            return None  # libhdf5 will name the better cause: the checksum.
    if last.id == h5z.FILTER_SHUFFLE:
        return _decoded_size(_unshuffled(data, last), earlier, needed, width)
    if last.id not in _DECODERS:
        return None
    import imagecodecs

    # An earlier filter may have added a header, or failed to compress.
    room = np.empty(needed + needed // 64 + 1024, np.uint8)
    decoded = getattr(imagecodecs, _DECODERS[last.id])(data, out=room)
    return _decoded_size(decoded.tobytes(), earlier, needed, width)


def _stated_size(data: bytes, last: Filter, width: int) -> int | None:
    """What one filter's header or options say will come out of `data`."""
    if last.id in _DECLARED_SIZES:
        place, order = _DECLARED_SIZES[last.id]
        return int.from_bytes(data[place], order)
    if last.id == h5z.FILTER_SCALEOFFSET:
        bits, header = int.from_bytes(data[:4], "little"), _SCALEOFFSET_HEADER
    elif last.id == h5z.FILTER_NBIT and len(last.options) > 3:
        bits, header = _packed_bits(iter(last.options[3:]))[0], 0
    else:
        return None
    return max(len(data) - header, 0) * 8 // bits * width if bits else None


def _packed_bits(options: Iterator[int]) -> tuple[int, int]:
    """The bits that n-bit keeps of the type that its options describe next, and its size."""
    kind, size = next(options, 0), next(options, 0)
    if kind == _NBIT_NUMBER:
        _order, precision, _offset = (next(options, 0) for _ in range(3))
        return precision, size
    if kind == _NBIT_ARRAY:
        bits, base_size = _packed_bits(options)
        return bits * (size // max(base_size, 1)), size
    if kind == _NBIT_COMPOUND:
        offsets = itertools.islice(options, next(options, 0))
        return sum(_packed_bits(options)[0] for _ in offsets), size
    return 8 * size, size


def _unshuffled(data: bytes, shuffle: Filter) -> bytes:
    out = np.empty(len(data), np.uint8)
    unshuffle(np.frombuffer(data, np.uint8), max((*shuffle.options[:1], 1)), out)
    return out.tobytes()


def _keeps_size(each: Filter) -> bool:
    is_idle_nbit = each.id == h5z.FILTER_NBIT and any(each.options[1:2])
    is_bare_bitshuffle = each.id == _BITSHUFFLE and not any(each.options[4:5])
    return each.id == h5z.FILTER_SHUFFLE or is_idle_nbit or is_bare_bitshuffle
