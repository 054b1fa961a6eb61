"""netCDF-4: dimension scales, with placeholders, shared unlimited lengths and character arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from h5loupe.labelled.attributes import items, number, numbers, text
from h5loupe.labelled.conventions.base import Convention, MalformedError, attributes_at, find
from h5loupe.labelled.conventions.scales import attached_scales, is_scale
from h5loupe.labelled.reading import Coordinate, Key, Read, Reading, positions, stored_reading
from h5loupe.reader.paths import join, parent
from h5loupe.reader.store import Store

_FILE_MARKS = ("_NCProperties", "_nc3_strict")
_VARIABLE_MARKS = ("_Netcdf4Dimid", "_Netcdf4Coordinates")
_BOOKKEEPING = (*_VARIABLE_MARKS, "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST")
_PLACEHOLDER = "This is a netCDF dimension but not a netCDF variable"
_NOT_A_COORDINATE = "_nc4_non_coord_"

_SEARCHED_MEMBERS = 5000
_FIXED_WIDTH_STRINGS = 100_000
"""xarray loads strings at once to find their width. More than this stay lazy, as objects."""

_DEFAULT_FILLS: dict[str, Any] = {
    "i1": -127,
    "u1": 255,
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}


class Netcdf(Convention):
    name = "netCDF-4"

    def label(self, store: Store, reading: Reading) -> Reading:
        if not _is_variable(store, reading):
            return reading
        if _is_placeholder(reading.attrs):
            return replace(reading, is_netcdf=True, is_placeholder=True)
        scales = [stored_reading(store, path) for path in _dimensions(store, reading)]
        unlimited = {
            axis: scale.path for axis, scale in enumerate(scales) if _is_unlimited(store, scale)
        }
        coords = []
        for axis, (scale, length) in enumerate(zip(scales, reading.shape, strict=True)):
            if scale.shape[0] != length and axis not in unlimited:
                raise MalformedError(f"axis {axis} is not as long as its dimension {scale.path}.")
            if len(scale.shape) == 1 and not _is_placeholder(scale.attrs):
                coords.append(Coordinate(scale.name, _resized(_tidied(scale), (length,)), (axis,)))
        reading = _tidied(reading)
        return replace(
            reading,
            labels=tuple(scale.name for scale in scales),
            coords=tuple(coords),
            encoding={**reading.encoding, "h5loupe_unlimited": unlimited},
        )

    def decode(self, store: Store, reading: Reading) -> Reading:
        if not reading.is_netcdf or reading.is_placeholder:
            return reading
        shape = list(reading.shape)
        for axis, path in reading.encoding["h5loupe_unlimited"].items():
            shape[axis] = max(shape[axis], _longest_use(store, path))
        if tuple(shape) != reading.shape:
            reading = _resized(reading, tuple(shape)).noting("Unwritten records hold fill values.")
        coords = []
        for coord in reading.coords:
            scale, length = coord.reading, shape[coord.axes[0]]
            if scale.shape != (length,):
                scale = _resized(_tidied(stored_reading(store, scale.path)), (length,))
            coords.append(replace(coord, reading=_typed_text(store, scale)))
        return replace(_typed_text(store, reading), coords=tuple(coords))

    def group_attributes(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in attrs.items() if name not in _FILE_MARKS}


def _is_variable(store: Store, reading: Reading) -> bool:
    attrs = reading.attrs
    if attrs.keys() & _VARIABLE_MARKS or _is_placeholder(attrs):
        return True
    if reading.shape and not (is_scale(attrs) or "DIMENSION_LIST" in attrs):
        return False
    if attributes_at(store, "/").keys() & _FILE_MARKS:
        return True
    # Before version 4.4.1 the library marked only the dimensions.
    scales = [path for paths in attached_scales(reading) for path in paths if isinstance(path, str)]
    neighbours = (attributes_at(store, path) for path in scales)
    return any(other.keys() & _VARIABLE_MARKS or _is_placeholder(other) for other in neighbours)


def _is_placeholder(attrs: Mapping[str, Any]) -> bool:
    return (text(attrs.get("NAME")) or "").startswith(_PLACEHOLDER)


def _is_unlimited(store: Store, scale: Reading) -> bool:
    return None in (store.storage(scale.path).max_shape or ())[:1]


def _dimensions(store: Store, reading: Reading) -> list[str]:
    """The path of each axis's scale."""
    if is_scale(reading.attrs):
        # A scale cannot have scales, so its further axes are given by number.
        further = numbers(reading.attrs.get("_Netcdf4Coordinates"))[1:]
        paths = [reading.path, *(_by_number(store, reading.path, dimid) for dimid in further)]
    else:
        paths = [scales[-1] if scales else None for scales in attached_scales(reading)]
    found = [info for path in paths if isinstance(path, str) and (info := find(store, path))]
    if len(found) != len(reading.shape) or not all(info.shape for info in found):
        raise MalformedError("one of its dimensions is missing.")
    return [info.path for info in found]


def _by_number(store: Store, path: str, dimid: float) -> str | None:
    while path != "/":
        path = parent(path)
        members = [join(path, name) for name in store.names(path, _SEARCHED_MEMBERS)]
        for member, attributes in zip(members, store.attributes_many(members), strict=True):
            attrs = attributes.readable
            if is_scale(attrs) and number(attrs.get("_Netcdf4Dimid")) == dimid:
                return member
    return None


def _longest_use(store: Store, path: str) -> int:
    """An unlimited dimension is as long as the longest variable on it."""
    scale = stored_reading(store, path)
    records = np.atleast_1d(scale.attrs.get("REFERENCE_LIST", ()))
    uses = [(path, 0)]
    if len(records.dtype.names or ()) == 2:
        uses += [(user, axis) for user, axis in records.tolist() if isinstance(user, str)]
    infos = store.describe_many([user for user, _ in uses])
    return max(
        length
        for info, (_, used) in zip(infos, uses, strict=True)
        for axis, length in enumerate(info.shape or ())
        if axis == used
    )


def _tidied(reading: Reading) -> Reading:
    attrs = dict(reading.without(*_BOOKKEEPING).attrs)
    encoding = dict(reading.encoding)
    if "least_significant_digit" in attrs:
        encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
    name = reading.name.removeprefix(_NOT_A_COORDINATE)
    return replace(reading, name=name, attrs=attrs, encoding=encoding, is_netcdf=True)


def _typed_text(store: Store, reading: Reading) -> Reading:
    """Text in the form that xarray's CF decoding expects of the netCDF library."""
    if reading.type.kind != "string":
        return reading
    if reading.type.size == 1:
        attrs = dict(reading.attrs)
        if isinstance(fill := attrs.get("_FillValue"), str):
            attrs["_FillValue"] = np.bytes_(fill.encode(store.encoding, "surrogateescape"))
        read = _Characters(reading.read, store.encoding)
        return replace(reading, read=read, dtype=np.dtype("S1"), attrs=attrs)
    if np.prod(reading.shape, dtype=float) <= _FIXED_WIDTH_STRINGS:
        return replace(reading, encoding={**reading.encoding, "dtype": str})
    return reading


def _resized(reading: Reading, shape: tuple[int, ...]) -> Reading:
    if all(new <= old for new, old in zip(shape, reading.shape, strict=True)):
        return replace(reading, shape=shape)
    default = "" if reading.type.kind == "string" else _DEFAULT_FILLS.get(reading.dtype.str[1:], 0)
    fill = (items(reading.attrs.get("_FillValue")) or [default])[0]
    try:
        np.array(fill, reading.dtype)
    except (TypeError, ValueError, OverflowError):
        raise MalformedError(f"the _FillValue of {reading.path} does not fit its type.") from None
    read = _Padded(reading.read, reading.shape, fill, reading.dtype)
    return replace(reading, shape=shape, read=read)


@dataclass(frozen=True)
class _Characters:
    read: Read
    encoding: str

    def __call__(self, key: Key) -> np.ndarray:
        letters = self.read(key)
        encoded = [letter.encode(self.encoding, "surrogateescape") for letter in letters.flat]
        return np.array(encoded, "S1").reshape(letters.shape)


@dataclass(frozen=True)
class _Padded:
    read: Read
    written: tuple[int, ...]
    fill: Any
    dtype: np.dtype[Any]

    def __call__(self, key: Key) -> np.ndarray:
        wanted = [positions(index) for index in key]
        inside = tuple(axis[axis < end] for axis, end in zip(wanted, self.written, strict=True))
        values = np.full([len(axis) for axis in wanted], self.fill, self.dtype)
        if all(len(axis) for axis in inside):
            values[tuple(slice(len(axis)) for axis in inside)] = self.read(inside)
        return values
