"""A type, a shape and bytes."""

import operator
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from h5loupe.dtypes import containers
from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode, decode_texts
from h5loupe.errors import ArgumentError, ConversionError

_MOST = 2**63 - 1
_STRING = DataType.parse("string")


@dataclass(frozen=True, repr=False)
class RawTensor:
    r"""Bytes with a type and a shape that are known to fit them.

    `data` is a read-only view of the bytes that were given, less a string tensor's header.

    >>> from h5loupe import RawTensor
    >>> tensor = RawTensor.from_bytes(b"\x01\x00\x02\x01", "uint16", (1, 2))
    >>> tensor
    <RawTensor uint16 (1, 2), 4 bytes>
    >>> tensor.to_numpy()
    array([[  1, 258]], dtype=uint16)
    """

    type: DataType
    shape: tuple[int, ...]
    data: memoryview

    def __post_init__(self) -> None:
        count = self.size
        if self.type.kind == "tensorlist":
            _ = self._tensor_list
        elif self.type == _STRING:
            containers.string_offsets(self.data, count)
        elif not self.type.is_self_contained:
            raise ConversionError(
                f"The values of a {self.type} are not in its bytes. A RawTensor takes a type of "
                "a fixed size, 'string' or 'tensorlist'."
            )
        elif (needed := _product(self.shape, self.type.size, "bytes")) != len(self.data):
            raise ArgumentError(
                f"Shape {reprlib.repr(self.shape)} of {self.type} takes {needed:,} bytes, "
                f"but the data has {len(self.data):,}."
            )

    @classmethod
    def from_bytes(
        cls, data: Any, type: DataType | str, shape: Iterable[int] | int | None = None
    ) -> RawTensor:
        """Wrap any buffer, without copying it. With no shape, it is a vector.

        A `"string"` tensor that is not a scalar takes its shape from its own header.

        >>> RawTensor.from_bytes(b"2,1,1,hello", "string").to_numpy()
        array([['hello']], dtype=object)
        """
        type = type if isinstance(type, DataType) else DataType.parse(type)
        view = _byte_view(data)
        if shape is not None:
            lengths = _lengths(shape)
        else:
            lengths = (-(-len(view) // type.size),) if type.size else ()
        if type == _STRING and (lengths or shape is None):
            _product(lengths, 1, "elements")
            # A tensor's own `data` has lost its header, and is taken back as it is.
            if shape is None or not containers.starts_table(view):
                lengths, view = containers.split_header(view)
        return cls(type, lengths, view)

    @classmethod
    def from_array(cls, array: ArrayLike) -> RawTensor:
        """The bytes of an array, shared with it if it is contiguous. Text is packed as UTF-8.

        >>> RawTensor.from_array([[1.5, 2.5]]).size
        2
        """
        try:
            values = np.asarray(array)
        except ValueError as error:
            raise ArgumentError(f"This cannot be made into an array: {error}") from None
        type = _STRING if values.dtype == object else DataType.from_numpy(values.dtype)
        if type == _STRING:
            packed = containers.pack_strings([_encoded(item) for item in values.flat])
            return cls(type, values.shape, memoryview(packed))
        return cls(type, values.shape, _byte_view(values))

    @property
    def size(self) -> int:
        """The number of elements.

        >>> RawTensor.from_bytes(bytes(24), "float32", (2, 3)).size
        6
        """
        return _product(self.shape, 1, "elements")

    def to_numpy(self, encoding: str = "utf-8") -> np.ndarray:
        r"""The values, with the dtype `type.numpy`. Native numbers are a view of `data`.

        >>> RawTensor.from_bytes(b"\xc0\x3f", "bfloat16", ()).to_numpy()
        array(1.5, dtype=float32)
        """
        if self.type.kind == "tensorlist":
            raise ConversionError(
                "A tensorlist holds shapes and no values. "
                "Use its .element_type, .element_shape and .shapes."
            )
        if self.type == _STRING:
            offsets = containers.string_offsets(self.data, self.size).tolist()
            values = decode_texts([bytes(self.data[a:b]) for a, b in pairwise(offsets)], encoding)
        else:
            raw = np.frombuffer(self.data, np.uint8).reshape(-1, self.type.size)
            values = decode(raw, self.type, encoding)
        try:
            return values.reshape(self.shape + values.shape[1:])
        except ValueError as error:
            shape = reprlib.repr(self.shape)
            raise ConversionError(f"NumPy has no array of shape {shape}: {error}") from None

    @property
    def element_type(self) -> DataType:
        """The type of a tensorlist's elements.

        >>> words = np.array([43, 2, -1, 3, 1, 2, 5, 3], "<i4")
        >>> RawTensor.from_bytes(words, "tensorlist").element_type
        <DataType float32>
        """
        return self._tensor_list.element_type

    @property
    def element_shape(self) -> tuple[int | None, ...]:
        """The shape that a tensorlist's elements share, with None where a length is not known.

        >>> words = np.array([43, 2, -1, 3, 1, 2, 5, 3], "<i4")
        >>> RawTensor.from_bytes(words, "tensorlist").element_shape
        (None, 3)
        """
        return self._tensor_list.element_shape

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...] | None:
        """The shape of each tensor of a tensorlist, or None if their number is not known.

        >>> words = np.array([43, 2, -1, 3, 1, 2, 5, 3], "<i4")
        >>> RawTensor.from_bytes(words, "tensorlist").shapes
        ((5, 3),)
        """
        return self._tensor_list.shapes

    @cached_property
    def _tensor_list(self) -> containers.TensorList:
        if self.type.kind != "tensorlist":
            raise ConversionError(f"This is a tensor of {self.type}, not a tensorlist.")
        return containers.parse_tensor_list(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.type, self.shape, bytes(self.data))

    def __repr__(self) -> str:
        return f"<RawTensor {self.type} {reprlib.repr(self.shape)}, {len(self.data):,} bytes>"


def _restore(type: DataType, shape: tuple[int, ...], data: bytes) -> RawTensor:
    return RawTensor(type, shape, memoryview(data))


def _byte_view(data: Any) -> memoryview:
    try:
        array = np.asarray(data if isinstance(data, np.ndarray | np.void) else memoryview(data))
        return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data.toreadonly()
    except TypeError, ValueError:
        raise ConversionError(
            f"The data must be bytes or another buffer, not {reprlib.repr(data)}."
        ) from None


def _lengths(shape: Iterable[int] | int) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    except TypeError:
        raise ConversionError(f"A shape is made of integers, not {reprlib.repr(shape)}.") from None


def _product(shape: tuple[int, ...], unit: int, what: str) -> int:
    for axis, length in enumerate(shape):
        if length < 0:
            raise ArgumentError(f"Axis {axis} of the shape has a negative dimension.")
    total = 0 if 0 in shape else unit
    for length in shape:
        total *= length
        if max(total, length) > _MOST:
            raise ArgumentError(f"The count of {what} overflows: it is more than 2**63 - 1.")
    return total


def _encoded(item: object) -> bytes:
    if isinstance(item, bytes):
        return item
    try:
        return str.encode(item, "utf-8", "surrogateescape")  # type: ignore[arg-type]
    except TypeError, UnicodeEncodeError:
        raise ConversionError(
            f"An array of objects must hold bytes or valid text, not {reprlib.repr(item)}."
        ) from None
