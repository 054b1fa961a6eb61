"""Any numeric array as real numbers that NumPy computes with quickly."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_numeric(dtype: np.dtype[Any]) -> bool:
    """True also for bool and for the types of ml_dtypes, such as bfloat16."""
    return dtype.kind in "biufc" or dtype.type.__module__ == "ml_dtypes"


def real_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """Native integers, or floats of 32 bits or more. A complex number gives its amplitude."""
    dtype = values.dtype
    if dtype.kind == "c":
        return np.abs(values)
    if dtype.kind in "iu" or (dtype.kind == "f" and dtype.itemsize > 2):
        return values.astype(dtype.newbyteorder("="), copy=False)
    return values.astype(np.uint8 if dtype.kind == "b" else np.float32)


def in_memory_order(values: NDArray[Any]) -> NDArray[Any]:
    """A view with the axes ordered as in memory, for work to which their order is nothing."""
    return values.transpose(sorted(range(values.ndim), key=lambda a: -abs(values.strides[a])))


def finite_sample(values: NDArray[Any], most: int) -> NDArray[Any]:
    """The finite ones among about `most` values, spread over every axis."""
    step = max(1, values.size // most)
    # A step that shares a factor with an axis would see only some columns, or one channel.
    while math.gcd(step, values.size) > 1 and values.size:
        step += 1
    values = in_memory_order(values)
    flat = values.reshape(-1) if values.flags.c_contiguous else values.flat
    sample = real_numbers(flat[::step])
    return sample[np.isfinite(sample)] if sample.dtype.kind == "f" else sample
