"""Read part of a row-major array of plain elements from byte ranges."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from h5loupe.hdf5.records import Box
from h5loupe.reader.buffers import Scratch
from h5loupe.reader.plan import Piece, as_array, as_key, pieces, row_major_steps, shifted
from h5loupe.reader.selection import take
from h5loupe.reader.threads import map_in_threads


class Bytes(NamedTuple):
    """A way to fetch ranges, and what it costs. See `Source`."""

    read_into: Callable[[Sequence[int], Sequence[int], memoryview], None]
    batch_bytes: int
    gap_bytes: int


class RowMajor(NamedTuple):
    """An array in a file."""

    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


def read_contiguous(source: Bytes, array: RowMajor, box: Box, out: np.ndarray) -> None:
    strides = row_major_steps(array.shape, array.dtype.itemsize)

    def fits(part: Box) -> bool:
        outer, window = _window(part, strides, array.dtype.itemsize, source.gap_bytes)
        ranges = math.prod(map(len, part[:outer]))
        return ranges * (window + source.gap_bytes // 64) <= 2 * source.batch_bytes

    def read(piece: Piece) -> None:
        _read_box(source, array, strides, piece.box, out[piece.put])

    if fits(box):
        _read_box(source, array, strides, box, out)
    else:
        map_in_threads(read, pieces(box, (1,) * len(box), fits))


def as_bytes(array: np.ndarray) -> np.ndarray:
    """A flat view of a C-contiguous array."""
    return np.ndarray(array.nbytes, np.uint8, array)


def can_receive(out: np.ndarray, stored: np.dtype) -> bool:
    """Whether stored bytes may be written straight into `out`."""
    return out.dtype == stored.base and out.flags.c_contiguous


def _window(box: Box, strides: list[int], itemsize: int, gap_bytes: int) -> tuple[int, int]:
    """How many outer axes get a range for each index, and the bytes of each range.

    An axis joins the range when its gaps cost less to read than to skip.
    """
    outer, window = len(box), itemsize
    while outer:
        axis = box[outer - 1]
        wider = int(axis[-1] - axis[0]) * strides[outer - 1] + window
        if wider > len(axis) * (window + gap_bytes):
            break
        outer, window = outer - 1, wider
    return outer, window


def _read_box(
    source: Bytes, array: RowMajor, strides: list[int], box: Box, out: np.ndarray
) -> None:
    outer, window = _window(box, strides, array.dtype.itemsize, source.gap_bytes)
    inner = box[outer:]
    offsets = [array.offset + sum(int(a[0]) * s for a, s in zip(box, strides, strict=True))]
    if outer:
        starts = np.array(offsets[0])
        for axis, stride in zip(box[:outer], strides, strict=False):
            starts = np.add.outer(starts, (as_array(axis) - axis[0]) * stride)
        offsets = starts.ravel().tolist()
    sizes = [window] * len(offsets)
    if window * len(offsets) == out.nbytes and can_receive(out, array.dtype):
        source.read_into(offsets, sizes, as_bytes(out).data)
        return
    shape = (len(offsets), *(int(axis[-1] - axis[0]) + 1 for axis in inner))
    key = (slice(None), *(as_key(shifted(axis, axis[0])) for axis in inner))
    with Scratch(window * len(offsets)) as raw:
        source.read_into(offsets, sizes, raw.data)
        windows = np.ndarray(shape, array.dtype, raw, 0, (window, *strides[outer:]))
        out[...] = take(windows, key).reshape(out.shape)
