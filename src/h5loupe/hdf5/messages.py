"""What passes between the user's process and the worker, and how it is framed."""

import pickle
import struct
from io import BufferedIOBase
from typing import IO, Any, NamedTuple

import numpy as np

from h5loupe.hdf5.records import Target
from h5loupe.hdf5.versions import Versions

type Call = tuple[str, tuple[Any, ...]]
"""An operation and its arguments, of which the first names an object."""


class Request(NamedTuple):
    target: Target
    calls: list[Call]
    patience: float
    """The seconds that may pass without progress."""
    remote_size: int | None = None


class Answer(NamedTuple):
    """The result of one call: a value or an error."""

    value: Any
    seen: Versions
    met_swmr_writer: bool = False


class Fetch(NamedTuple):
    """The worker needs bytes of a remote file. It never holds a URL or credentials itself."""

    offset: int
    size: int


PROGRESS = "progress"
DONE = "done"

_HEADER = struct.Struct("<QQ")
_COPY_BELOW = 16_384


def send(pipe: IO[bytes], message: object) -> None:
    """Large arrays follow the pickle as they are, and so are not copied into it."""
    large: list[memoryview] = []

    def keep_in_band(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _COPY_BELOW:
            return True
        large.append(buffer.raw())
        return False

    body = pickle.dumps(message, 5, buffer_callback=keep_in_band)
    sizes = struct.pack(f"<{len(large)}Q", *map(len, large))
    for rest in [memoryview(_HEADER.pack(len(body), len(large)) + sizes + body), *large]:
        while rest:
            rest = rest[pipe.write(rest) :]


def receive(pipe: BufferedIOBase) -> tuple[Any, int]:
    """The next message and its size in bytes. Raises EOFError when the other side is gone."""
    length, count = _HEADER.unpack(_fill(pipe, bytearray(_HEADER.size)))
    rest = memoryview(_fill(pipe, bytearray(8 * count + length)))
    sizes = struct.unpack_from(f"<{count}Q", rest)
    large = [_fill(pipe, np.empty(size, np.uint8)) for size in sizes]
    return pickle.loads(rest[8 * count :], buffers=large), length + sum(sizes)


def _fill(pipe: BufferedIOBase, buffer: Any) -> Any:
    if pipe.readinto(buffer) < len(buffer):
        raise EOFError
    return buffer
