"""Variables whose values are read on demand. Only this module uses xarray's indexing internals."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from h5loupe.labelled.reading import Read


def lazy_variable(
    dims: Sequence[Hashable], shape: Sequence[int], dtype: np.dtype[Any], read: Read
) -> xr.Variable[Any, Any]:
    """A variable that calls `read(key)` for the part that is asked of it.

    The key has one entry for each axis, which is indexed on its own: a slice with explicit bounds
    and a positive step, or an ascending array. It selects at least one element and drops no axis.
    """
    values = indexing.LazilyIndexedArray(_LazyArray(tuple(shape), np.dtype(dtype), read))
    return xr.Variable(tuple(dims), values, fastpath=True)


def copied_on_write(array: xr.DataArray) -> xr.DataArray:
    """Assigning to it loads it first, as with the arrays that xarray's engines give."""
    variable: Any = array.variable
    values: Any = variable._data
    if isinstance(variable._data, indexing.ExplicitlyIndexed):
        variable._data = indexing.CopyOnWriteArray(values)
    return array


def is_untouched(array: xr.DataArray) -> bool:
    """Whether it is still lazy and has not been indexed or transposed.

    Only then does position n mean position n of the dataset that its encoding names.
    """
    values: Any = array.variable._data
    while not isinstance(values, _LazyArray):
        if isinstance(values, indexing.LazilyIndexedArray):
            axes = zip(values.key.tuple, values.array.shape, strict=True)
            if not all(isinstance(i, slice) and range(n)[i] == range(n) for i, n in axes):
                return False
        elif (
            isinstance(values, indexing.LazilyVectorizedIndexedArray)
            or not isinstance(values, indexing.ExplicitlyIndexed)
            or not hasattr(values, "array")
        ):
            return False
        values = values.array
    return True


def _is_empty(index: Any, length: int) -> bool:
    return isinstance(index, slice) and not range(length)[index]


class _LazyArray(BackendArray):
    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], read: Read) -> None:
        self.shape, self.dtype, self.read = shape, dtype, read

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        # xarray fails on an empty slice that runs backwards.
        axes = zip(key.tuple, self.shape, strict=True)
        key = type(key)(tuple(slice(0) if _is_empty(i, length) else i for i, length in axes))
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read_outer
        )

    def _read_outer(self, key: tuple[Any, ...]) -> np.ndarray:
        axes: list[Any] = []
        shape = []
        for index, length in zip(key, self.shape, strict=True):
            if isinstance(index, slice):
                # Explicit bounds, because the dataset may have grown since.
                span = range(length)[index]
                axes.append(slice(span.start, span.stop, span.step))
                shape.append(len(span))
            elif isinstance(index, np.ndarray):
                axes.append(index)
                shape.append(len(index))
            else:
                position = range(length)[index]
                axes.append(slice(position, position + 1, 1))
        if 0 in shape:
            return np.empty(shape, self.dtype)
        return self.read(tuple(axes)).reshape(shape)
