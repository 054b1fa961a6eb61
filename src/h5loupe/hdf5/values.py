"""Values of any type, from datasets, attributes and fill values.

libhdf5 is asked for the elements in their own type, so that it converts nothing; `dtypes.decode`
gives the bytes their meaning. What the bytes only point to is fetched here.
"""

import ctypes
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from h5py import h5a, h5d, h5s

from h5loupe import limits
from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.packed import Packed, decode_as, join_columns, split_rows, split_texts
from h5loupe.errors import LimitError
from h5loupe.hdf5 import capi
from h5loupe.hdf5.extents import stored_shape
from h5loupe.hdf5.memory import check_fits
from h5loupe.hdf5.references import resolve_references
from h5loupe.hdf5.types import describe_type, open_type


def read_dataset(
    dataset_id: h5d.DatasetID, file_space: h5s.SpaceID, shape: tuple[int, ...], encoding: str
) -> np.ndarray | Packed:
    """The elements selected in `file_space`, as an array of `shape` plus an array type's axes.

    libhdf5 is quickest when `shape` has one length for each axis of the dataset.
    """
    if file_space.get_select_npoints() != math.prod(shape):
        raise ValueError(f"The selection does not have the shape {shape}")

    def fetch(type_id: int, address: int) -> None:
        memory = h5s.create_simple(shape)
        capi.H5Dread(dataset_id.id, type_id, memory.id, file_space.id, capi.DEFAULT, address)

    return _read(dataset_id, shape, encoding, fetch)


def read_attribute(attribute_id: h5a.AttrID, encoding: str) -> Any:
    """An array, or one value for a scalar, or None for a null dataspace."""
    shape = stored_shape(attribute_id)
    if shape is None:
        return None

    def fetch(type_id: int, address: int) -> None:
        capi.H5Aread(attribute_id.id, type_id, address)

    return np.asarray(_read(attribute_id, shape, encoding, fetch))[()]


def read_fill(dataset_id: h5d.DatasetID, encoding: str) -> np.ndarray:
    """What an unwritten element reads as."""

    def fetch(type_id: int, address: int) -> None:
        creation = dataset_id.get_create_plist()
        defined = creation.fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED
        if defined and creation.get_fill_time() != h5d.FILL_TIME_NEVER:
            capi.H5Pget_fill_value(creation.id, type_id, address)

    return np.asarray(_read(dataset_id, (), encoding, fetch))


def _read(
    owner: h5d.DatasetID | h5a.AttrID,
    shape: tuple[int, ...],
    encoding: str,
    fetch: Callable[[int, int], None],
) -> np.ndarray | Packed:
    type_id = open_type(owner)
    try:
        return _read_as(type_id, owner, shape, encoding, fetch)
    finally:
        capi.H5Tclose(type_id)


def _read_as(
    type_id: int,
    owner: h5d.DatasetID | h5a.AttrID,
    shape: tuple[int, ...],
    encoding: str,
    fetch: Callable[[int, int], None],
) -> np.ndarray | Packed:
    type = describe_type(type_id, encoding)
    count = math.prod(shape)
    size = max(type.itemsize, type.numpy.itemsize)
    if isinstance(owner, h5a.AttrID) and count * size > limits.attribute_bytes:
        raise LimitError(
            f"it takes {count * size:,} bytes, and the limit is {limits.attribute_bytes:,}. "
            "To read it, raise h5loupe.limits.attribute_bytes."
        )
    check_fits("its elements", (count, size), np.dtype(np.uint8))
    if not count:
        return np.zeros(shape, type.numpy)

    # Zeros, because libhdf5 leaves unwritten elements untouched when there is no fill value.
    raw = np.zeros((count, type.itemsize), np.uint8)
    fetch(type_id, raw.ctypes.data)
    try:
        return _values(owner, raw, type, shape, encoding)
    finally:
        if not type.is_self_contained:
            capi.H5Dvlen_reclaim(type_id, _flat_space(count).id, capi.DEFAULT, raw.ctypes.data)


@lru_cache(maxsize=8)
def _flat_space(count: int) -> h5s.SpaceID:
    return h5s.create_simple((count,))


def _values(
    owner: Any, raw: np.ndarray, type: DataType, shape: tuple[int, ...], encoding: str
) -> np.ndarray | Packed:
    """The result does not depend on the memory that `raw` points to."""
    raw = np.ascontiguousarray(raw)
    if type.is_self_contained:
        values = Packed(decode_as, raw, type, encoding, shape)
        return values if type.numpy.hasobject else np.asarray(values)
    match type.kind:
        case "string":
            return Packed(split_texts, _strings(raw), encoding, shape)
        case "sequence" if type.base:
            flat, lengths = _gather(raw, type.base)
            elements = _values(owner, flat, type.base, (len(flat),), encoding)
            return Packed(split_rows, elements, (ends := lengths.cumsum()) - lengths, ends, shape)
        case "array" if type.base:
            flat = raw.reshape(-1, type.base.itemsize)
            return _values(owner, flat, type.base, shape + type.shape, encoding)
        case "compound":
            columns = [
                _values(owner, raw[:, offset : offset + inner.itemsize], inner, shape, encoding)
                for _, offset, inner in type.parts
            ]
            return Packed(join_columns, columns, type.numpy, shape)
        case _:
            return resolve_references(owner, raw, type, encoding).reshape(shape)


def _strings(raw: np.ndarray) -> bytes:
    """Each row of `raw` is a `char *`, which is null for a string that was never written."""
    items: Any = ctypes.cast(raw.ctypes.data, ctypes.POINTER(ctypes.c_char_p))[: len(raw)]
    if not raw.view(np.uintp).all():
        items = [item or b"" for item in items]
    return b"\0".join([*items, b""])


def _gather(raw: np.ndarray, base: DataType) -> tuple[np.ndarray, np.ndarray]:
    """The elements of all sequences, and their lengths. A row is a length and a pointer."""
    lengths, addresses = raw.view(np.uintp).T
    # Slicing one pointer is several times as fast as a call for each row.
    origin = addresses.max(initial=0)
    memory: Any = ctypes.cast(int(origin), ctypes.POINTER(ctypes.c_char))
    starts = (addresses - origin).view(np.intp)
    stops = starts + lengths.astype(np.intp) * base.itemsize
    spans = zip(starts.tolist(), stops.tolist(), strict=True)
    joined = bytearray().join([memory[start:stop] for start, stop in spans])
    return np.frombuffer(joined, np.uint8).reshape(-1, base.itemsize), lengths
