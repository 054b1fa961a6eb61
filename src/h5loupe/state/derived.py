"""Subjects made from another: the fields of records, and bytes read as another type."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.raw_tensor import RawTensor
from h5loupe.errors import ArgumentError, SelectionError
from h5loupe.labelled.lazy import lazy_variable
from h5loupe.labelled.reading import Key, take
from h5loupe.reader.slice_text import Axes, as_key
from h5loupe.state.controls import Choice, Control, Entry, Number
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.view_state import Change, Reinterpretation

TYPE, SHAPE, ELEMENT = "bytes:type", "bytes:shape", "bytes:element"

_NUMBERS = ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
_NUMBERS += [f"{sign}int{bits}" for bits in (16, 32, 64) for sign in ("", "u")]
_TYPES = ["uint8", "int8", "bool", *_NUMBERS, "string"]
_TYPES += [f"{name} big-endian" for name in _NUMBERS]


def with_fields(subject: Subject, fields: tuple[str, ...]) -> Subject:
    """The named fields of records. One field comes as a plain array, as from `ds["name"]`."""
    array = subject.array
    names = () if array is None else array.dtype.names or ()
    for name in fields:
        if name not in names or fields.count(name) > 1:
            known = f"Its fields are {', '.join(map(repr, names))}." if names else "It has none."
            raise SelectionError(f"{subject.path} cannot give the field {name!r} here. {known}")
    assert array is not None
    wanted: Any = fields[0] if len(fields) == 1 else list(fields)
    element = array.dtype[wanted]

    def read(key: Key) -> np.ndarray:
        values = array.variable[key[: array.ndim]].values[wanted]
        return take(values, key[array.ndim :], array.ndim)

    inner = [f"dim_{axis}_{length}" for axis, length in enumerate(element.shape, array.ndim)]
    variable = lazy_variable([*array.dims, *inner], array.shape + element.shape, element.base, read)
    field_type = subject.type
    if field_type and len(fields) == 1:
        field_type = field_type.field(wanted)
    derived = xr.DataArray(variable, coords=array.coords, name=", ".join(fields))
    chunks = array.encoding.get("preferred_chunks")
    derived.encoding = {"h5loupe_records": array, "preferred_chunks": chunks or {}}
    return Subject(subject.path, derived, field_type)


def reinterpreted(subject: Subject, how: Reinterpretation) -> Subject:
    """The tensor that a blob of `subject` holds."""
    assert subject.array is not None
    blob = blob_bytes(subject.array[tuple(map(as_key, how.axes))].values)
    tensor = RawTensor.from_bytes(blob, how.type, tensor_shape(how, len(blob)))
    array = xr.DataArray(tensor.to_numpy(), name=subject.array.name)
    array.encoding["h5loupe_notes"] = (f"{len(blob):,} bytes are read as {how.type}.",)
    return Subject(subject.path, array)


def blob_bytes(values: np.ndarray) -> bytes:
    return np.asarray(values.item() if values.dtype == object else values).tobytes()


def tensor_shape(how: Reinterpretation, size: int) -> tuple[int, ...] | None:
    """The shape as typed, in which one -1 stands for what is left. None where the bytes say."""
    terms = re.split(r"[\s,x×]+", how.shape.strip("()[], ")) if how.shape.strip("()[], ") else []
    if not all(re.fullmatch(r"-1|[0-9]{1,20}", term) for term in terms) or terms.count("-1") > 1:
        raise ArgumentError(f"{how.shape!r} is not a shape. Write lengths such as 3, 64, -1.")
    shape = tuple(map(int, terms))
    if how.type == "string":
        return shape or None
    known = math.prod(length for length in shape if length != -1) * DataType.parse(how.type).size
    return tuple(size // max(known, 1) if length == -1 else length for length in shape or (-1,))


@dataclass(frozen=True)
class Blobs:
    """The "Read bytes as" controls of one subject."""

    subject: Subject
    """As it is stored, not reinterpreted."""
    showing: Showing

    def controls(self) -> list[Control]:
        how = self.showing.state.reinterpretation
        if how is None and self._blob() is None:
            return []
        options = (("as stored", None), *((name, name) for name in _TYPES))
        controls: list[Control] = [Choice(TYPE, "Read bytes as", how and how.type, options)]
        if how:
            controls.append(Entry(SHAPE, "Shape", how.shape, "3, 64, -1"))
            if self._one_each() and math.prod(self.subject.shape) > 1:
                position = int(np.ravel_multi_index(how.axes, self.subject.shape))
                controls.append(Number(ELEMENT, "Element", position))
        return controls

    def change(self, name: str, value: Any) -> Change:
        how = self.showing.state.reinterpretation or Reinterpretation(self._blob() or (), "uint8")
        if name == TYPE:
            return Change(reinterpretation=replace(how, type=value, shape="") if value else False)
        if name == SHAPE:
            return Change(reinterpretation=replace(how, shape=value))
        if value not in range(count := math.prod(self.subject.shape)):
            raise SelectionError(f"{self.subject.path} has elements 0 to {count - 1}.")
        axes = tuple(map(int, np.unravel_index(int(value), self.subject.shape)))
        return Change(reinterpretation=replace(how, axes=axes))

    def _one_each(self) -> bool:
        """Whether each element is a blob, rather than a byte of one."""
        array, stored = self.subject.array, self.subject.type
        if array is None or array.dtype.names:
            return False
        if stored and stored.kind == "sequence":
            return stored.base is not None and not stored.base.numpy.hasobject
        return array.dtype.kind == "V" and array.dtype.itemsize > 1

    def _blob(self) -> Axes | None:
        """What the selection points at, if that is a blob."""
        array, axes = self.subject.array, self.showing.axes
        if array is None or array is not self.showing.array or not array.size:
            return None
        if self._one_each():
            return tuple(i if isinstance(i, int) else next(iter(i), 0) for i in axes)
        is_bytes = array.dtype.kind in "iuV" and array.dtype.itemsize == 1
        is_enum = self.subject.type is not None and self.subject.type.kind == "enum"
        is_vector = len(self.showing.kept) <= 1 and not self.showing.state.projection
        return axes if is_bytes and is_vector and not is_enum else None
