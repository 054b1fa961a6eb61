"""uint8 pixels to PNG and JPEG bytes."""

import struct
import zlib
from functools import partial

import imagecodecs
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from h5loupe.reader.threads import map_in_threads

type Pixels = NDArray[np.uint8]

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_STRIPE_BYTES = 2**18


def jpeg(pixels: Pixels, quality: int = 85) -> bytes:
    """Encode (H, W) or (H, W, 1 or 3) pixels, with loss."""
    return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(pixels), level=quality))


def png(pixels: Pixels) -> bytes:
    """Encode (H, W) or (H, W, 1 to 4) pixels.

    Compression is nearly all the cost of a picture, and PNG libraries do it on one core. Here
    stripes of rows are compressed side by side, and joined into one zlib stream.
    """
    height, width, depth = np.atleast_3d(pixels).shape
    rows = pixels.reshape(height, width * depth)
    step = max(1, _STRIPE_BYTES // rows.shape[1])
    stripes = map_in_threads(partial(_stripe, rows, depth, step), range(0, height, step))
    checksum = 1
    for lines, _ in stripes:
        checksum = imagecodecs.deflate_adler32(lines, checksum)
    header = struct.pack(">IIBBxxx", width, height, 8, _COLOUR_TYPES[depth])
    last_block = b"\x03\x00" + checksum.to_bytes(4)
    stream = b"".join([b"\x78\x01", *(compressed for _, compressed in stripes), last_block])
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            *_chunk(b"IHDR", header),
            *_chunk(b"IDAT", stream),
            *_chunk(b"IEND", b""),
        ]
    )


def _stripe(rows: Pixels, depth: int, count: int, start: int) -> tuple[bytes, bytes]:
    """Scanlines, and the same compressed."""
    lines = _filtered(rows, depth, count, start)
    compressor = isal_zlib.compressobj(1, wbits=-15)
    return lines.tobytes(), compressor.compress(lines.data) + compressor.flush(zlib.Z_SYNC_FLUSH)


def _filtered(rows: Pixels, depth: int, count: int, start: int) -> Pixels:
    """Scanlines, each led by the number of the filter that predicts a sample of it best."""
    stripe = rows[start : start + count]
    padded = np.zeros((len(stripe) + 1, depth + rows.shape[1]), np.uint8)
    padded[1:, depth:] = stripe
    if start:
        padded[0, depth:] = rows[start - 1]
    left, above = padded[1:, :-depth], padded[:-1, depth:]
    guesses = (left, above, (left & above) + ((left ^ above) >> 1))
    sample = np.s_[:, :: rows.shape[1] // 100 | 1]
    misses = np.stack([stripe[sample] - guess[sample] for guess in guesses]).view(np.int8)
    best = np.abs(misses).view(np.uint8).sum(axis=2, dtype=np.uint32).argmin(axis=0)
    lines = np.empty((len(stripe), 1 + rows.shape[1]), np.uint8)
    lines[:, 0] = best + 1
    for number, guess in enumerate(guesses):
        chosen = best == number
        lines[chosen, 1:] = stripe[chosen] - guess[chosen]
    return lines


def _chunk(name: bytes, data: bytes) -> tuple[bytes, ...]:
    checksum = imagecodecs.deflate_crc32(data, zlib.crc32(name))
    return len(data).to_bytes(4), name, data, checksum.to_bytes(4)
