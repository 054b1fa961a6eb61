"""Variable-length values on their way between processes.

Pickling ten thousand small arrays costs several times as much as reading them. So they travel in
one block, and are cut apart on arrival, while the worker reads the next piece.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from h5loupe.dtypes.decode import decode_texts, objects


class Packed:
    """Stands for the array `unpack(*arguments)`, and becomes it when converted or unpickled."""

    def __init__(self, unpack: Callable[..., np.ndarray], *arguments: Any) -> None:
        self._unpack, self._arguments = unpack, arguments

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._unpack(*self._arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpack, self._arguments


def split_texts(joined: bytes, encoding: str, shape: tuple[int, ...]) -> np.ndarray:
    """No string of variable length holds a NUL, so that is what separates them."""
    return decode_texts(joined.split(b"\0"), encoding).reshape(shape)


def split_rows(values: np.ndarray, ends: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return objects([values[a:b] for a, b in pairwise([0, *ends.tolist()])]).reshape(shape)
