"""Find a chunk that decodes short. libhdf5 would make up the rest from whatever is in memory."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from h5py import h5f, h5i, h5z

from h5loupe.dtypes.datatype import DataType
from h5loupe.errors import ReadError
from h5loupe.hdf5.failures import damage
from h5loupe.hdf5.progress import note_progress
from h5loupe.hdf5.records import Box, Filter

_BITSHUFFLE = 32008
_SCALEOFFSET_HEADER = 21
_STREAMS = {1: "deflate_decode", 307: "bz2_decode", 32000: "lzf_decode", 32015: "zstd_decode"}
"""Compressors whose output has to be made to be measured."""
_DECLARED_SIZES: dict[int, tuple[slice, Any]] = {
    h5z.FILTER_SZIP: (slice(0, 4), "little"),
    32001: (slice(4, 8), "little"),
    32004: (slice(0, 8), "big"),
    _BITSHUFFLE: (slice(0, 8), "big"),
    32026: (slice(30, 38), "big"),
}
"""Where the others state it: szip, Blosc, LZ4, bitshuffle and Blosc2."""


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
    width = stored.size
    if stored.kind in ("string", "sequence") and not width:
        width = 8 + file.get_create_plist().get_sizes()[0]  # a length, an address and an index
    elif not width or stored.holds("reference"):
        return  # libhdf5 gives only their size in memory.
    needed = math.prod(chunks) * width
    for corner in corners_of(box, chunks):
        try:
            size = _decoded_size(dataset, corner, filters, needed, width)
        except Exception:
            continue  # It was never written, or has a fault that libhdf5 will report.
        if size is not None and size < needed:
            cause = ValueError(f"it decodes to {size:,} bytes in place of {needed:,}")
            raise ReadError(f"the chunk at {corner} is bad: {damage(cause)}")


def _decoded_size(
    dataset: Any, corner: tuple[int, ...], filters: Sequence[Filter], needed: int, width: int
) -> int | None:
    """The most bytes that the chunk can give; None if that cannot be told."""
    skipped, data = dataset.read_direct_chunk(corner)
    if len(data) == needed:  # A chunk at the edge may be stored raw, with no sign of it.
        return None
    applied = [each for n, each in enumerate(filters) if not skipped >> n & 1]
    while not all(map(_keeps_size, applied)):
        last = applied.pop()
        if last.id == h5z.FILTER_FLETCHER32:
            data = data[:-4]
        elif last.id in _STREAMS:
            import imagecodecs

            data = getattr(imagecodecs, _STREAMS[last.id])(data, out=needed + 64)
        elif _keeps_size(last) or not all(map(_keeps_size, applied)):
            return None
        elif last.id == h5z.FILTER_SCALEOFFSET:
            bits = int.from_bytes(data[:4], "little")
            return (len(data) - _SCALEOFFSET_HEADER) * 8 // bits * width if bits else None
        elif last.id in _DECLARED_SIZES:
            place, order = _DECLARED_SIZES[last.id]
            return int.from_bytes(data[place], order)
        else:
            return None
    return len(data)


def _keeps_size(each: Filter) -> bool:
    return each.id == h5z.FILTER_SHUFFLE or (each.id == _BITSHUFFLE and not any(each.options[4:5]))
