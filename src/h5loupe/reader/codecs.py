"""The filters that are undone here, on threads. All others are left to libhdf5 in the worker.

A decoder takes the stored bytes, the filter's options, and a buffer of the size that must come
out. It returns the decoded bytes, in that buffer or not, and may raise on damage.
"""

import os
import struct
from collections.abc import Callable, Sequence

import imagecodecs
import numpy as np

from h5loupe.dtypes.shuffle import blosc_routine, unshuffle
from h5loupe.hdf5.records import Filter
from h5loupe.reader.buffers import Scratch

type Options = tuple[int, ...]
type Decoder = Callable[[np.ndarray, Options, np.ndarray], np.ndarray]

FAILURES = (ValueError, RuntimeError, struct.error)

_FLETCHER32 = 3
_SHUFFLE = 2
_BITSHUFFLE = 32008
_WITH_LZ4 = 2
_WIDEST_IN_BLOSC = 255
_BLOCK_LENGTH = struct.Struct(">I")
_BLOSC_START = struct.Struct("<4B3i")


def is_supported(filters: Sequence[Filter]) -> bool:
    """With one compressor at most, the size of every stage is known in advance."""
    compressors = [each for each in filters if each.id not in (_SHUFFLE, _FLETCHER32)]
    return len(compressors) <= 1 and all(
        each.id in _DECODERS and (each.id != _BITSHUFFLE or _suits_blosc(each.options))
        for each in compressors
    )


def _suits_blosc(options: Options) -> bool:
    return options[4:5] == (_WITH_LZ4,) and options[2] <= _WIDEST_IN_BLOSC


def decode(stored: np.ndarray, filters: Sequence[Filter], skipped: int, out: np.ndarray) -> None:
    """Undo the filters whose bits are clear in `skipped`. Damage raises one of `FAILURES`."""
    applied = [f for n, f in enumerate(filters) if not skipped >> n & 1] if skipped else filters
    _undo(stored, applied, out)


def _undo(data: np.ndarray, filters: Sequence[Filter], out: np.ndarray) -> None:
    if not filters:
        if len(data) != len(out):
            raise ValueError(f"it decodes to {len(data):,} bytes in place of {len(out):,}")
        out[:] = data  # NumPy skips this if they are the same bytes.
        return
    *earlier, last = filters
    if not earlier or last.id == _FLETCHER32:
        _undo(_DECODERS[last.id](data, last.options, out), earlier, out)
        return
    checksums = sum(each.id == _FLETCHER32 for each in earlier)
    with Scratch(len(data) if last.id == _SHUFFLE else len(out) + 4 * checksums) as buffer:
        _undo(_DECODERS[last.id](data, last.options, buffer), earlier, out)


def _verify_fletcher32(data: np.ndarray, options: Options, out: np.ndarray) -> np.ndarray:
    body, stored = data[:-4], data[-4:].tobytes()
    checksum = imagecodecs.h5checksum_fletcher32(body).to_bytes(4, "little")
    # libhdf5 before 1.6.3 swapped the bytes within each half.
    if stored not in (checksum, checksum[1::-1] + checksum[:1:-1]):
        raise ValueError("its fletcher32 checksum does not match")
    return body


def _unshuffle(data: np.ndarray, options: Options, out: np.ndarray) -> np.ndarray:
    width = options[0] if options else 0
    if width < 2 or len(data) != len(out):
        return data
    unshuffle(data, width, out)
    return out


def _decode_blosc(data: np.ndarray, options: Options, out: np.ndarray) -> np.ndarray:
    # The library trusts the length in the header.
    if len(data) < 16 or struct.unpack_from("<I", data.data, 12)[0] > len(data):
        raise ValueError("its Blosc frame is cut short")
    return np.asarray(imagecodecs.blosc_decode(data, out=out, numthreads=1))


def _decode_bitshuffle(data: np.ndarray, options: Options, out: np.ndarray) -> np.ndarray:
    """A header, LZ4 blocks with a length each, then the last few elements as they are.

    Blosc undoes both steps while a block is in the processor's cache. So make them its frame.
    """
    width, stored = options[2], data.data
    size, block = struct.unpack_from(">QI", stored)
    if size != len(out) or not width or not block or block % (8 * width):
        raise ValueError("its bitshuffle header does not fit the dataset")
    packed = size - size % (8 * width)
    position, starts = 12, []
    for _ in range(0, packed, block):
        starts.append(position)
        position += 4 + _BLOCK_LENGTH.unpack_from(stored, position)[0]
    if position + size - packed != len(data):
        raise ValueError("its bitshuffle blocks do not add up")
    out[packed:] = data[position:]
    if not packed:
        return out
    header = _BLOSC_START.size + 4 * len(starts)
    edges = np.array([*starts, position]) + header
    with Scratch(header + position) as frame:
        # Format 2; LZ4, bit shuffle, not split; then where each block starts.
        _BLOSC_START.pack_into(
            frame.data, 0, 2, 1, 0x34, width, packed, min(block, packed), len(frame)
        )
        frame[_BLOSC_START.size : header] = edges[:-1].astype("<i4").view(np.uint8)
        frame[header:] = data[:position]
        length_bytes = edges[:-1, None] + np.arange(4)
        frame[length_bytes] = frame[length_bytes[:, ::-1]]
        # Blosc takes a block that is as long as its contents for one that is not compressed.
        contents = np.minimum(block, packed - block * np.arange(len(starts)))
        for number in np.flatnonzero(np.diff(edges) - 4 == contents):
            body = frame[edges[number] + 4 : edges[number + 1]]
            if len(imagecodecs.lz4_decode(body.copy(), out=body)) != len(body):
                raise ValueError("one of its bitshuffle blocks is short")
        imagecodecs.blosc_decode(frame, out=out[:packed], numthreads=1)
    return out


def _decode_bzip2(data: np.ndarray, options: Options, out: np.ndarray) -> np.ndarray:
    # The library stops without complaint when its buffer is full, so leave room to see an excess.
    return np.asarray(imagecodecs.bz2_decode(data, out=np.empty(len(out) + 1, np.uint8)))


def _plain(name: str) -> Decoder:
    return lambda data, options, out: np.asarray(getattr(imagecodecs, name)(data, out=out))


_DECODERS: dict[int, Decoder] = {
    1: _plain("deflate_decode"),
    _SHUFFLE: _unshuffle,
    _FLETCHER32: _verify_fletcher32,
    307: _decode_bzip2,
    32000: _plain("lzf_decode"),
    32001: _decode_blosc,
    32004: _plain("lz4h5_decode"),
    _BITSHUFFLE: _decode_bitshuffle,
    32015: _plain("zstd_decode"),
}


def _load_libraries() -> None:
    """imagecodecs loads each on first use. A child forked during that would wait for ever."""
    for name in ("deflate", "bz2", "lzf", "blosc", "lz4", "lz4h5", "zstd"):
        getattr(imagecodecs, f"{name}_decode")
    _ = imagecodecs.h5checksum_fletcher32
    blosc_routine()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_load_libraries)
