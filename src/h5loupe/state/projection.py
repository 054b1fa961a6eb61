"""Lazy rearrangements of a selection: an axis reduced block by block, and axes reordered."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import xarray as xr

from h5loupe.analysis.blocks import map_blocks
from h5loupe.hdf5.memory import check_fits
from h5loupe.labelled.lazy import lazy_variable
from h5loupe.labelled.reading import Key, take
from h5loupe.state.scheduler import report_progress
from h5loupe.state.view_state import Reduction

_WHOLE_ELEMENTS = 2**25
"""A projection up to this size is computed once and kept, so that zoom and hover are free."""


def reductions(dtype: np.dtype[Any]) -> tuple[Reduction, ...]:
    """Those that make sense for `dtype`."""
    if dtype.kind == "c":
        return ("mean", "sum")
    return ("max", "mean", "sum") if dtype.kind in "biuf" else ()


def working_type(dtype: np.dtype[Any], reduction: Reduction) -> np.dtype[Any]:
    """The type in which values are combined. Sums of 64-bit integers could wrap, so use floats."""
    if reduction == "max":
        return dtype
    if reduction == "sum" and dtype.kind in "biu" and dtype.itemsize < 8:
        return np.dtype(np.int64)
    return np.promote_types(dtype, np.float64)


def projected(
    array: xr.DataArray, dim: Hashable, reduction: Reduction, keep: Callable[..., np.ndarray]
) -> xr.DataArray:
    """`array` reduced over `dim`, skipping NaN as xarray does. `keep(compute)` is a cache."""
    dims = [other for other in array.dims if other != dim]
    shape = [array.sizes[other] for other in dims]

    def read(part: Key) -> np.ndarray:
        if array.size // array.sizes[dim] > _WHOLE_ELEMENTS:
            return _reduce(array.isel(dict(zip(dims, part, strict=True))), dim, reduction)
        return take(keep(lambda: _reduce(array, dim, reduction)), part).copy()

    variable = lazy_variable(dims, shape, working_type(array.dtype, reduction), read)
    coords = array.drop_vars([name for name, c in array.coords.items() if dim in c.dims]).coords
    return xr.DataArray(variable, coords=coords, name=array.name, attrs=array.attrs)


def transposed(array: xr.DataArray) -> xr.DataArray:
    """With the first two axes swapped. xarray's own lazy transpose makes an index per element."""

    def swap(items: Any) -> tuple[Any, ...]:
        return items[1], items[0], *items[2:]

    def read(key: Key) -> np.ndarray:
        return array.variable[swap(key)].values.swapaxes(0, 1)

    variable = lazy_variable(swap(array.dims), swap(array.shape), array.dtype, read)
    result = xr.DataArray(variable, coords=array.coords, name=array.name, attrs=array.attrs)
    result.encoding = array.encoding
    return result


def _reduce(array: xr.DataArray, dim: Hashable, reduction: Reduction) -> np.ndarray:
    axis = array.dims.index(dim)
    dtype = working_type(array.dtype, reduction)
    shape = array.shape[:axis] + array.shape[axis + 1 :]

    check_fits(f"the {reduction} over {dim}", shape, np.dtype([("value", dtype), ("count", int)]))

    def summarise(block: np.ndarray) -> tuple[Any, Any]:
        if reduction == "max":
            return np.fmax.reduce(block, axis), 0
        total = block.sum(axis, dtype)
        if block.dtype.kind in "biu" or not np.isnan(total).any():
            return total, block.shape[axis]
        return np.nansum(block, axis, dtype), (~np.isnan(block)).sum(axis)

    result = np.zeros(shape, dtype)
    counts = np.zeros(shape, np.int64)
    combine = np.fmax if reduction == "max" else np.add
    with np.errstate(invalid="ignore", over="ignore"):
        for key, (value, count) in map_blocks(summarise, array, progress=report_progress):
            target = key[:axis] + key[axis + 1 :]
            result[target] = combine(result[target], value) if key[axis].start else value
            if reduction == "mean":
                counts[target] += count
        return np.asarray(result / counts) if reduction == "mean" else result
