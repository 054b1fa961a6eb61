"""Memory for results and for work in between. Touching fresh pages costs more than filling them."""

import math
from collections import deque

import numpy as np

_HUGE_PAGE = 2**21
_REUSED_SIZES = range(2**16, 2**23 + 2**10)

_idle: deque[np.ndarray] = deque(maxlen=6)


def allocate(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """`np.empty`, placed so that Linux can back it with huge pages from its first byte."""
    size = math.prod(shape) * dtype.itemsize
    if size < _HUGE_PAGE or dtype.hasobject:
        return np.empty(shape, dtype)
    room = np.empty(size + _HUGE_PAGE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _HUGE_PAGE)


class Scratch:
    """`with Scratch(size) as buffer` lends bytes. No view of them may outlive the block."""

    __slots__ = ("_buffer", "_size")

    def __init__(self, size: int) -> None:
        self._size = size

    def __enter__(self) -> np.ndarray:
        try:
            self._buffer = _idle.pop() if self._size in _REUSED_SIZES else None
        except IndexError:
            self._buffer = None
        if self._buffer is None or len(self._buffer) < self._size:
            self._buffer = allocate((self._size,), np.dtype(np.uint8))
        return self._buffer[: self._size]

    def __exit__(self, failure: object, *details: object) -> None:
        # After an interrupt, another thread may still be writing to it.
        if failure is None and self._buffer is not None and len(self._buffer) in _REUSED_SIZES:
            _idle.append(self._buffer)
