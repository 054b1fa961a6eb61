"""Values of any type, from datasets, attributes and fill values.

libhdf5 is asked for the elements in their own type, so that it converts nothing; `dtypes.decode`
gives the bytes their meaning. What the bytes only point to is fetched here.
"""

import ctypes
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import psutil
from h5py import h5a, h5d, h5s

from h5loupe import limits
from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode
from h5loupe.dtypes.packed import Packed, split_rows, split_texts
from h5loupe.errors import LimitError
from h5loupe.hdf5 import capi
from h5loupe.hdf5.references import resolve_references
from h5loupe.hdf5.types import describe_type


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

    return _read(dataset_id, shape, encoding, fetch, "read_bytes")


def read_attribute(attribute_id: h5a.AttrID, encoding: str) -> Any:
    """An array, or one value for a scalar, or None for a null dataspace."""
    shape = attribute_id.shape
    if shape is None:
        return None

    def fetch(type_id: int, address: int) -> None:
        capi.H5Aread(attribute_id.id, type_id, address)

    return np.asarray(_read(attribute_id, shape, encoding, fetch, "attribute_bytes"))[()]


def read_fill(dataset_id: h5d.DatasetID, encoding: str) -> np.ndarray:
    """What an unwritten element reads as."""

    def fetch(type_id: int, address: int) -> None:
        creation = dataset_id.get_create_plist()
        defined = creation.fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED
        if defined and creation.get_fill_time() != h5d.FILL_TIME_NEVER:
            capi.H5Pget_fill_value(creation.id, type_id, address)

    return np.asarray(_read(dataset_id, (), encoding, fetch, "read_bytes"))


def _read(
    owner: h5d.DatasetID | h5a.AttrID,
    shape: tuple[int, ...],
    encoding: str,
    fetch: Callable[[int, int], None],
    limit_name: str,
) -> np.ndarray | Packed:
    type_id = owner.get_type()
    type = describe_type(type_id, encoding)
    count = math.prod(shape)
    _check_size(count * max(type.itemsize, type.numpy.itemsize), limit_name)
    if not count:
        return np.zeros(shape, type.numpy)

    # Zeros, because libhdf5 leaves unwritten elements untouched when there is no fill value.
    raw = np.zeros((count, type.itemsize), np.uint8)
    fetch(type_id.id, raw.ctypes.data)
    try:
        if type.kind in ("string", "sequence") and not type.size:
            return _pack(owner, encoding, raw, type, shape)
        values = decode(raw, type, encoding, partial(_follow, owner, encoding))
        return values.reshape(shape + type.numpy.shape)
    finally:
        if not type.size or type.holds("reference"):
            space = h5s.create_simple((count,))
            capi.H5Dvlen_reclaim(type_id.id, space.id, capi.DEFAULT, raw.ctypes.data)


# Not closures: calling each other, they would form a cycle that keeps `owner` and its file open.
def _follow(owner: Any, encoding: str, raw: np.ndarray, type: DataType) -> np.ndarray:
    if type.kind == "reference":
        return resolve_references(owner, raw, type, encoding)
    return np.asarray(_pack(owner, encoding, raw, type, (len(raw),)))


def _pack(
    owner: Any, encoding: str, raw: np.ndarray, type: DataType, shape: tuple[int, ...]
) -> Packed:
    if type.base is None:
        return Packed(split_texts, _strings(raw), encoding, shape)
    elements, ends = _gather(raw, type.base)
    values = decode(elements, type.base, encoding, partial(_follow, owner, encoding))
    return Packed(split_rows, values, ends, shape)


def _check_size(size: int, limit_name: str) -> None:
    limit = getattr(limits, limit_name)
    if limit is None:
        # Asking the system costs more than a small read does.
        limit = psutil.virtual_memory().available if size > 2**24 else size
    if size > limit:
        raise LimitError(
            f"its elements take {size:,} bytes, and the limit is {limit:,}. "
            f"If the file is sound, read less at once or raise h5loupe.limits.{limit_name}"
        )


def _strings(raw: np.ndarray) -> bytes:
    """Each row of `raw` is a `char *`, which is null for a string that was never written."""
    items: Any = ctypes.cast(raw.ctypes.data, ctypes.POINTER(ctypes.c_char_p))[: len(raw)]
    if not raw.view(np.uintp).all():
        items = [item or b"" for item in items]
    return b"\0".join(items)


def _gather(raw: np.ndarray, base: DataType) -> tuple[np.ndarray, np.ndarray]:
    """The elements of all sequences, and where each ends. A row is a length and a pointer."""
    lengths, sources = raw.view(np.uintp).T
    sizes = lengths * np.uintp(base.itemsize)
    elements = np.empty((lengths.sum(), base.itemsize), np.uint8)
    targets = sizes.cumsum() - sizes + np.uintp(elements.ctypes.data)
    for target, source, size in zip(
        targets.tolist(), sources.tolist(), sizes.tolist(), strict=True
    ):
        ctypes.memmove(target, source, size)
    return elements, lengths.cumsum()
