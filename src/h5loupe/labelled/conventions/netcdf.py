"""netCDF-4: dimension scales, with placeholders, shared unlimited lengths and character arrays."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from h5loupe.labelled.attributes import items, number, numbers
from h5loupe.labelled.catalogue import Catalogue
from h5loupe.labelled.conventions.base import Convention, MalformedError
from h5loupe.labelled.conventions.scales import attached_scales, is_placeholder, is_scale
from h5loupe.labelled.reading import Coordinate, Key, Read, Reading, positions
from h5loupe.reader.paths import parent

_FILE_MARKS = ("_NCProperties", "_nc3_strict")
_VARIABLE_MARKS = ("_Netcdf4Dimid", "_Netcdf4Coordinates")
_BOOKKEEPING = (*_VARIABLE_MARKS, "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST")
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

    def label(self, file: Catalogue, reading: Reading) -> Reading:
        if not _is_variable(file, reading):
            return reading
        if is_placeholder(reading.attrs):
            reading = reading.noting("This only declares a netCDF dimension: it has no values.")
            return replace(reading, is_netcdf=True, is_placeholder=True)
        scales = [file.reading(path) for path in _dimensions(file, reading)]
        unlimited = {
            axis: scale.path for axis, scale in enumerate(scales) if _is_unlimited(file, scale)
        }
        coords = []
        for axis, (scale, length) in enumerate(zip(scales, reading.shape, strict=True)):
            if scale.shape[0] != length and axis not in unlimited:
                raise MalformedError(f"axis {axis} is not as long as its dimension {scale.path}.")
            rank = len(scale.shape) - (_holds_characters(scale) and len(scale.shape) == 2)
            if rank == 1 and not is_placeholder(scale.attrs):
                coords.append(
                    Coordinate(scale.name, _coordinate(file, scale.path, length), (axis,))
                )
        reading = _tidied(reading)
        return replace(
            reading,
            labels=tuple(scale.name for scale in scales),
            coords=tuple(coords),
            encoding={**reading.encoding, "h5loupe_unlimited": unlimited},
        )

    def decode(self, file: Catalogue, reading: Reading) -> Reading:
        if not reading.is_netcdf or reading.is_placeholder:
            return reading
        shape = list(reading.shape)
        for axis, path in reading.encoding["h5loupe_unlimited"].items():
            shape[axis] = max(
                shape[axis], file.remember((_longest_use, path), partial(_longest_use, file, path))
            )
        if tuple(shape) != reading.shape:
            reading = _resized(reading, tuple(shape)).noting("Unwritten records hold fill values.")
        coords = []
        for coord in reading.coords:
            scale, length = coord.reading, shape[coord.axes[0]]
            if scale.shape[0] != length:
                scale = _coordinate(file, scale.path, length)
            coords.append(Coordinate(coord.name, _typed_text(file, scale), coord.axes))
        return replace(_typed_text(file, reading), coords=tuple(coords))

    def group_attributes(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in attrs.items() if name not in _FILE_MARKS}


def _is_variable(file: Catalogue, reading: Reading) -> bool:
    attrs = reading.attrs
    if attrs.keys() & _VARIABLE_MARKS or is_placeholder(attrs):
        return True
    if reading.shape and not (is_scale(attrs) or "DIMENSION_LIST" in attrs):
        return False
    if file.attributes("/").keys() & _FILE_MARKS:
        return True
    # Before version 4.4.1 the library marked only the dimensions.
    scales = [path for paths in attached_scales(reading) for path in paths if isinstance(path, str)]
    neighbours = (file.attributes(path) for path in scales)
    return any(other.keys() & _VARIABLE_MARKS or is_placeholder(other) for other in neighbours)


def _is_unlimited(file: Catalogue, scale: Reading) -> bool:
    storage = file.storage(scale.path)
    return storage is not None and None in (storage.max_shape or ())[:1]


def _dimensions(file: Catalogue, reading: Reading) -> list[str]:
    """The path of each axis's scale."""
    if is_scale(reading.attrs):
        # A scale cannot have scales, so its further axes are given by number.
        further = numbers(reading.attrs.get("_Netcdf4Coordinates"))[1:]
        paths = [reading.path, *(_by_number(file, reading.path, dimid) for dimid in further)]
    else:
        paths = [scales[-1] if scales else None for scales in attached_scales(reading)]
    found = [info for path in paths if isinstance(path, str) and (info := file.find(path))]
    if len(found) != len(reading.shape) or not all(info.shape for info in found):
        raise MalformedError("one of its dimensions is missing.")
    return [info.path for info in found]


def _by_number(file: Catalogue, path: str, dimid: float) -> str | None:
    while path != "/":
        path = parent(path)
        members = file.members(path, _SEARCHED_MEMBERS)
        file.load_attributes(members)
        for member in members:
            attrs = file.attributes(member.path)
            if is_scale(attrs) and number(attrs.get("_Netcdf4Dimid")) == dimid:
                return member.path
    return None


def _longest_use(file: Catalogue, path: str) -> int:
    """An unlimited dimension is as long as the longest variable on it."""
    scale = file.reading(path)
    records = np.atleast_1d(scale.attrs.get("REFERENCE_LIST", ()))
    uses = [(path, 0)]
    if len(records.dtype.names or ()) == 2:
        uses += [(user, axis) for user, axis in records.tolist() if isinstance(user, str)]
    infos = file.describe_many([user for user, _ in uses])
    return max(
        length
        for info, (_, used) in zip(infos, uses, strict=True)
        for axis, length in enumerate(info.shape or ())
        if axis == used
    )


def _coordinate(file: Catalogue, path: str, length: int) -> Reading:
    scale = file.reading(path)
    shape = (length, *scale.shape[1:])
    return file.remember((_coordinate, path, length), lambda: _resized(_tidied(scale), shape))


def _holds_characters(reading: Reading) -> bool:
    return reading.type.kind == "string" and reading.type.size == 1


def _tidied(reading: Reading) -> Reading:
    attrs = dict(reading.without(*_BOOKKEEPING).attrs)
    encoding = dict(reading.encoding)
    if "least_significant_digit" in attrs:
        encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
    name = reading.name.removeprefix(_NOT_A_COORDINATE)
    return replace(reading, name=name, attrs=attrs, encoding=encoding, is_netcdf=True)


def _typed_text(file: Catalogue, reading: Reading) -> Reading:
    """Text in the form that xarray's CF decoding expects of the netCDF library."""
    if reading.type.kind != "string":
        return reading
    if _holds_characters(reading):
        attrs = dict(reading.attrs)
        if isinstance(fill := attrs.get("_FillValue"), str):
            attrs["_FillValue"] = np.bytes_(fill.encode(file.store.encoding, "surrogateescape"))
        read = _Characters(reading.read, file.store.encoding)
        return replace(reading, read=read, dtype=np.dtype("S1"), attrs=attrs)
    if np.prod(reading.shape, dtype=float) <= _FIXED_WIDTH_STRINGS:
        return replace(reading, encoding={**reading.encoding, "dtype": str})
    return reading


def _resized(reading: Reading, shape: tuple[int, ...]) -> Reading:
    if all(new <= old for new, old in zip(shape, reading.shape, strict=True)):
        return replace(reading, shape=shape)
    default = "" if reading.type.kind == "string" else _DEFAULT_FILLS.get(reading.dtype.str[1:], 0)
    fill = (items(reading.attrs.get("_FillValue")) or [default])[0]
    if reading.type.kind == "string":
        fill = str(fill)
    try:
        np.array(fill, reading.dtype)
    except TypeError, ValueError, OverflowError:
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
