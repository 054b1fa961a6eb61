"""A `DataType` from the HDF5 type itself: the dtype that h5py reports does not prove the layout."""

import ctypes
from contextlib import suppress
from typing import Any

import numpy as np
from h5py import h5a, h5d, h5p, h5t

from h5loupe.dtypes.datatype import DataType, Field, Order, Padding, complex_type, enum_type
from h5loupe.dtypes.decode import decode, decode_text
from h5loupe.dtypes.table import FloatLayout, Kind
from h5loupe.errors import ReadError
from h5loupe.hdf5 import capi

_INTEGER_KINDS: dict[int, Kind] = {
    h5t.INTEGER: "integer",
    h5t.BITFIELD: "bitfield",
    h5t.TIME: "time",
}
_ORDERS: dict[int, Order] = {h5t.ORDER_BE: "big", h5t.ORDER_VAX: "vax"}
_PADDINGS: dict[int, Padding] = {
    h5t.STR_NULLTERM: "null-terminated",
    h5t.STR_NULLPAD: "null-padded",
    h5t.STR_SPACEPAD: "space-padded",
}
_COMPLEX_NAMES = (("r", "i"), ("re", "im"), ("real", "imag"))
_LARGEST_ITEM = 2**31 - 1  # NumPy's limit
_MOST_UNUSED_BITS = 128
_UNUSED_BITS_CHECK = 1  # H5F_RFIC_UNUSUAL_NUM_UNUSED_NUMERIC_BITS
_MOST_REMEMBERED = 1024
_USUAL_ENCODED_BYTES = 64

_described: dict[tuple[bytes, str], DataType] = {}


def describe_type(type_id: int, encoding: str) -> DataType:
    """`encoding` is that of the names of fields and members.

    Takes a bare id, because h5py's wrapper for it is a fifth of the cost of a walk.
    """
    key = (_encoded(type_id, _USUAL_ENCODED_BYTES), encoding)
    if (type := _described.get(key)) is None:
        if len(_described) >= _MOST_REMEMBERED:
            _described.clear()
        type = _describe(h5t.typewrap(capi.H5Tcopy(type_id)), encoding)
        _ = type.numpy  # NumPy may refuse it, and here that is one object's error
        _described[key] = type
    return type


def _encoded(type_id: int, room: int) -> bytes:
    """Padded with zeros. Given too little room, libhdf5 only says how much it needs."""
    buffer, size = (ctypes.c_char * room)(), ctypes.c_size_t(room)
    capi.H5Tencode(type_id, buffer, ctypes.byref(size))
    return buffer.raw if size.value <= room else _encoded(type_id, size.value)


def open_type(owner: h5d.DatasetID | h5a.AttrID) -> int:
    """The caller closes it."""
    return (capi.H5Aget_type if isinstance(owner, h5a.AttrID) else capi.H5Dget_type)(owner.id)


def describe_type_of(owner: h5d.DatasetID | h5a.AttrID, encoding: str) -> DataType:
    type_id = open_type(owner)
    try:
        return describe_type(type_id, encoding)
    finally:
        capi.H5Tclose(type_id)


def admit_padded_numbers(file_access: h5p.PropFAID) -> None:
    """libhdf5 takes 12 bits in 4 bytes for damage. They are the usual input of the n-bit filter."""
    with suppress(ReadError):  # a libhdf5 without this function has no such check
        capi.H5Pset_relax_file_integrity_checks(file_access.id, _UNUSED_BITS_CHECK)


def _describe(type_id: Any, encoding: str) -> DataType:
    size, type_class = type_id.get_size(), type_id.get_class()
    _require(0 < size <= _LARGEST_ITEM, f"an element of {size:,} bytes")
    match type_class:
        case h5t.INTEGER | h5t.BITFIELD | h5t.TIME:
            return _integer(type_id, _INTEGER_KINDS[type_class], size)
        case h5t.FLOAT:
            return _float(type_id, size)
        case h5t.STRING if type_id.is_variable_str():
            return DataType.parse("string")
        case h5t.STRING:
            _require(type_id.get_strpad() in _PADDINGS, "an unknown string padding")
            return DataType("string", size, padding=_PADDINGS[type_id.get_strpad()])
        case h5t.OPAQUE:
            return DataType("opaque", size, tag=decode_text(type_id.get_tag(), encoding))
        case h5t.REFERENCE:
            old = {"object": h5t.STD_REF_OBJ, "region": h5t.STD_REF_DSETREG}
            tag = next((tag for tag, known in old.items() if type_id == known), "")
            return DataType("reference", size, tag=tag)
        case h5t.COMPOUND:
            return _compound(type_id, size, encoding)
    base = _describe(type_id.get_super(), encoding)
    match type_class:
        case h5t.ENUM:
            _require(base.kind == "integer" and base.itemsize == size, f"an enum of {base}")
            return enum_type(base, _members(type_id, base, encoding))
        case h5t.VLEN:
            return DataType("sequence", size, base=base)
        case h5t.ARRAY:
            shape = tuple(type_id.get_array_dims())
            fits = np.prod(shape, dtype=object) * base.itemsize == size
            _require(fits, f"an array of shape {shape} in {size} bytes")
            return DataType("array", size, base=base, shape=shape)
        case _:  # the complex class of HDF5 2.0, which earlier builds of h5py have no name for
            _require(base.kind == "float" and 2 * base.itemsize == size, f"a complex of {base}")
            return complex_type(Field("", 0, base), Field("", base.itemsize, base), size)


def _order(type_id: h5t.TypeID) -> Order:
    return _ORDERS.get(capi.H5Tget_order(type_id.id), "little")


def _integer(type_id: Any, kind: Kind, size: int) -> DataType:
    start = capi.H5Tget_offset(type_id.id)
    bits = range(start, start + capi.H5Tget_precision(type_id.id))
    _require(
        bool(bits) and 0 <= 8 * size - bits.stop < _MOST_UNUSED_BITS,
        f"{len(bits)} bits in {size} bytes",
    )
    signed = type_id.get_sign() == h5t.SGN_2 if kind == "integer" else kind == "time"
    return DataType(kind, size, _order(type_id), signed, None if len(bits) == 8 * size else bits)


def _float(type_id: h5t.TypeFloatID, size: int) -> DataType:
    sign, exponent_at, exponent_bits, mantissa_at, mantissa_bits = type_id.get_fields()
    top = max(sign + 1, exponent_at + exponent_bits, mantissa_at + mantissa_bits)
    fits = 0 <= 8 * size - top < _MOST_UNUSED_BITS and 0 < exponent_bits < 63 and mantissa_bits > 0
    _require(fits, f"a float with a {exponent_bits}-bit exponent and {top} bits in {size} bytes")
    implied = type_id.get_norm() == h5t.NORM_IMPLIED
    layout = FloatLayout(
        sign, exponent_at, exponent_bits, mantissa_at, mantissa_bits, type_id.get_ebias(), implied
    )
    return DataType("float", size, _order(type_id), layout=layout)


def _members(type_id: h5t.TypeEnumID, base: DataType, encoding: str) -> dict[str, int]:
    count = type_id.get_nmembers()
    # h5py passes each value through an int64, which clips. The encoded type ends in the values.
    encoded = np.frombuffer(type_id.encode(), np.uint8)
    values = encoded[len(encoded) - count * base.itemsize :].reshape(count, base.itemsize)
    names = (decode_text(type_id.get_member_name(i), encoding) for i in range(count))
    return dict(zip(names, decode(values, base).tolist(), strict=True))


def _compound(type_id: h5t.TypeCompoundID, size: int, encoding: str) -> DataType:
    parts = tuple(
        Field(
            decode_text(type_id.get_member_name(i), encoding),
            type_id.get_member_offset(i),
            _describe(type_id.get_member_type(i), encoding),
        )
        for i in range(type_id.get_nmembers())
    )
    _require(all(at + t.itemsize <= size for _, at, t in parts), "a field outside its record")
    _require(len({part.name for part in parts}) == len(parts), "two fields of one name")
    floats = {part.name.lower(): part for part in parts if part.type.kind == "float"}
    for real, imaginary in _COMPLEX_NAMES:
        if len(parts) == 2 and floats.keys() == {real, imaginary}:
            return complex_type(floats[real], floats[imaginary], size)
    return DataType("compound", size, parts=parts)


def _require(plausible: bool, what: str) -> None:
    if not plausible:
        raise ReadError(f"its type declares {what}, so the file is probably damaged")
