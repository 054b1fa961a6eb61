"""Arrays of Python objects on their way between processes.

Pickling strings or small arrays one by one costs more than reading them. So they travel in one
block, and are cut apart on arrival, while the worker reads the next piece.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode, decode_text, objects

type Shape = tuple[int, ...]


class Packed:
    """Stands for the array `unpack(*arguments)`, and becomes it when converted or unpickled."""

    def __init__(self, unpack: Callable[..., np.ndarray], *arguments: Any) -> None:
        self._unpack, self._arguments = unpack, arguments

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._unpack(*self._arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpack, self._arguments


def decode_as(raw: np.ndarray, type: DataType, encoding: str, shape: Shape) -> np.ndarray:
    return decode(raw, type, encoding).reshape(shape + type.numpy.shape)


def split_texts(joined: bytes, encoding: str, shape: Shape) -> np.ndarray:
    """A NUL ends each string: none of variable length can hold one."""
    return objects(decode_text(joined, encoding).split("\0")[:-1]).reshape(shape)


def split_rows(
    elements: ArrayLike, starts: np.ndarray, ends: np.ndarray, shape: Shape
) -> np.ndarray:
    values, spans = np.asarray(elements), zip(starts.tolist(), ends.tolist(), strict=True)
    return objects([values[a:b] for a, b in spans]).reshape(shape)


def join_columns(columns: list[ArrayLike], dtype: np.dtype, shape: Shape) -> np.ndarray:
    records = np.empty(shape, dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        records[name] = np.asarray(column)
    return records
