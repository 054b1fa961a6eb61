"""Undo HDF5's shuffle filter, which stores the first byte of every element, then the second..."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

_WIDEST_IN_BLOSC = 255
_LONGEST_IN_BLOSC = 2**31 - 1


def unshuffle(data: np.ndarray, width: int, out: np.ndarray) -> None:
    """Both are flat bytes of one length, and do not overlap. An unfinished element is copied."""
    fits_blosc = width <= _WIDEST_IN_BLOSC and len(out) <= _LONGEST_IN_BLOSC
    if fits_blosc and (routine := blosc_routine()) and len(data) == len(out):
        routine(width, len(out), data.ctypes.data, out.ctypes.data)
        return
    count = len(out) // width
    whole = count * width
    out[:whole].reshape(count, width)[...] = data[:whole].reshape(width, count).T
    out[whole:] = data[whole:]


@cache
def blosc_routine() -> Callable[[int, int, int, int], int] | None:
    """Ten times as fast as NumPy. imagecodecs ships it, but has no Python name for it.

    None where Blosc2 is linked in without its names, as on Windows.
    """
    try:
        from imagecodecs import _blosc2

        routine = ctypes.CDLL(_blosc2.__file__).blosc2_unshuffle
    except ImportError, AttributeError:
        return None
    routine.argtypes = [ctypes.c_int32, ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p]
    routine(1, 0, None, None)  # Its first call picks the instruction set, without a lock.
    return routine
