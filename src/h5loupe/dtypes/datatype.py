"""One description of a stored type, and its counterparts in NumPy, buffers and OpenCV."""

import pickle
import re
import reprlib
import sys
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from h5loupe.dtypes import formats, opencv
from h5loupe.dtypes.table import ROWS_BY_NAME, TABLE, FloatLayout, Kind, Row, names_with
from h5loupe.errors import ConversionError

type Order = Literal["little", "big", "vax"]
type Padding = Literal["null-terminated", "null-padded", "space-padded"]

_NUMPY_TAG = "NUMPY:"  # how h5py marks the opaque type in which it keeps a datetime64


class Field(NamedTuple):
    name: str
    offset: int
    type: DataType


@dataclass(frozen=True, repr=False)
class DataType:
    """A type as it is stored: frozen, hashable, and equal to another of the same layout.

    >>> from h5loupe import DataType
    >>> t = DataType.from_format(">u2")
    >>> t, t.name, t.size, t.numpy, t.format
    (<DataType uint16 big-endian>, 'uint16', 2, dtype('uint16'), '>H')
    """

    kind: Kind
    itemsize: int = 0
    """The bytes that an element takes in a record. Of a variable-length one, its pointer's."""
    order: Order = "little"
    signed: bool = False
    bits: range | None = None
    """The bits of an integer that count, when not all do."""
    layout: FloatLayout | None = None
    base: DataType | None = None
    """The integer type of an enum; the element of an array or a sequence."""
    shape: tuple[int, ...] = ()
    """The axes of an array type."""
    parts: tuple[Field, ...] = ()
    """The fields of a compound; the real and the imaginary part of a complex number."""
    labels: tuple[tuple[str, int], ...] = ()
    padding: Padding | None = None
    """None for a string of variable length."""
    tag: str = ""
    """The tag of an opaque type; what a reference points to."""

    def __post_init__(self) -> None:
        if self.itemsize == 1:
            object.__setattr__(self, "order", "little")

    def __reduce__(self) -> tuple[Any, ...]:
        # Most answers of the worker hold one of a few types, which need be unpickled only once.
        return _unpickled, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps([getattr(self, field.name) for field in fields(self)])

    @staticmethod
    def parse(name: str) -> DataType:
        """The type with a name from the type table, or an integer of any number of bytes.

        >>> DataType.parse("float32").size, DataType.parse("int24 big-endian").size
        (4, 3)
        """
        stem = name.removesuffix(" big-endian") if isinstance(name, str) else ""
        order: Order = "little" if stem == name else "big"
        if stem in ROWS_BY_NAME:
            return _from_row(ROWS_BY_NAME[stem], order)
        match = re.fullmatch(r"(u?)int([1-9][0-9]{1,2})", stem)
        if match and int(match[2]) % 8 == 0:
            return DataType("integer", int(match[2]) // 8, order, signed=not match[1])
        raise ConversionError(
            f"No type is named {reprlib.repr(name)}. The names are: {names_with('name')}."
        )

    @staticmethod
    def from_numpy(dtype: DTypeLike) -> DataType:
        """The type of a NumPy or ml_dtypes dtype. All of NumPy's text types are `string`.

        >>> DataType.from_numpy(">f4"), DataType.from_numpy("U8")
        (<DataType float32 big-endian>, <DataType string>)
        """
        try:
            dtype = np.dtype(repr(dtype) if dtype is None else dtype)  # None would mean float64
        except TypeError, ValueError, SyntaxError:
            raise ConversionError(f"{reprlib.repr(dtype)} is not a NumPy dtype.") from None
        if dtype.kind == "S" and dtype.itemsize != 1:
            return DataType.parse("string")
        return _from_dtype(dtype)

    @staticmethod
    def from_format(text: str) -> DataType:
        """The type of a buffer-protocol format or an array-interface string.

        >>> DataType.from_format("=Zf"), DataType.from_format("|b1")
        (<DataType complex64>, <DataType bool>)
        """
        return _from_dtype(formats.dtype_of(text))

    @staticmethod
    def from_opencv(code: int, version: int | str | None = None) -> DataType:
        """The type of one channel of an OpenCV type code. `version` is as for `opencv`.

        >>> DataType.from_opencv(8, version=4), DataType.from_opencv(8, version=5)
        (<DataType uint8>, <DataType bfloat16>)
        """
        return _from_row(opencv.row_of(code, version), sys.byteorder)

    def opencv(self, channels: int = 1, version: int | str | None = None) -> int:
        """The type code in OpenCV 4 or 5: by default in the installed one, or else in both.

        >>> [DataType.parse("uint8").opencv(3, version) for version in (4, 5)]
        [16, 64]
        """
        native = self.itemsize == 1 or self.order == sys.byteorder
        return opencv.code_of(self.name if native and self._row else str(self), channels, version)

    @cached_property
    def name(self) -> str:
        """What the type is, without its byte order or other details.

        >>> DataType.from_numpy(">i2").name
        'int16'
        """
        if self._row:
            return self._row.name
        width = len(self.bits or range(8 * self.itemsize))
        match self.kind:
            case "integer":
                return f"{'int' if self.signed else 'uint'}{width}"
            case "bitfield" | "time":
                return f"{self.kind}{width}"
            case "float" if self.layout:
                exponent, mantissa = self.layout.exponent_bits, self.layout.mantissa_bits
                return f"float{1 + exponent + mantissa}_e{exponent}m{mantissa}"
            case _:
                return self.kind

    @cached_property
    def size(self) -> int:
        """The bytes of one element, or 0 when they vary.

        >>> DataType.parse("complex64").size, DataType.parse("string").size
        (8, 0)
        """
        varies = self.kind == "sequence" or (self.kind == "string" and not self.padding)
        return 0 if varies or not all(inner.size for inner in self.inner_types) else self.itemsize

    @property
    def members(self) -> dict[str, int]:
        """The names of an enum with their values. Empty for other types.

        >>> DataType.parse("bool").members
        {'FALSE': 0, 'TRUE': 1}
        """
        return dict(self.labels)

    @property
    def fields(self) -> dict[str, DataType]:
        """The fields of a compound with their types, in order. Empty for other types.

        >>> DataType.from_numpy([("id", "u1"), ("mass", "f8")]).fields
        {'id': <DataType uint8>, 'mass': <DataType float64>}
        """
        return dict(self._fields)

    def field(self, name: str) -> DataType | None:
        """One of `fields`, at a cost that does not grow with their number.

        >>> DataType.from_numpy([("id", "u1"), ("mass", "f8")]).field("mass")
        <DataType float64>
        """
        return self._fields.get(name)

    @cached_property
    def _fields(self) -> dict[str, DataType]:
        return {part.name: part.type for part in self.parts if self.kind == "compound"}

    @property
    def inner_types(self) -> list[DataType]:
        """The types that this one is directly made of.

        >>> DataType.from_numpy(("f4", (3,))).inner_types
        [<DataType float32>]
        """
        return [self.base] if self.base else [part.type for part in self.parts]

    def holds(self, kind: Kind) -> bool:
        """Whether this type, or one at any depth inside it, is of that kind.

        >>> DataType.from_numpy([("id", "u1"), ("name", "S8")]).holds("string")
        True
        """
        return self.kind == kind or any(inner.holds(kind) for inner in self.inner_types)

    @property
    def format(self) -> str:
        """The buffer-protocol format, with standard sizes.

        >>> DataType.parse("uint64").format, DataType.from_numpy(">i4").format
        ('=Q', '>i')
        """
        if self.kind == "enum":
            raise ConversionError(
                f"An enum has no buffer format. Cast it to its integer type, {self.numpy}: use "
                f"the type's .base.format, and values.astype('{self.numpy}')."
            )
        if self.padding:
            return "=c" if self.size == 1 else f"={self.size}s"
        if not (self._row and self._row.letter):
            raise ConversionError(
                f"There is no buffer format for {self}. There is one for: "
                f"{names_with('letter')}, and strings of a fixed length."
            )
        if self.itemsize > 1 and self.order != sys.byteorder:
            return (">" if self.order == "big" else "<") + self._row.letter
        # Long double has no standard size.
        return self._row.letter if self._row.letter.endswith("g") else "=" + self._row.letter

    @cached_property
    def numpy(self) -> np.dtype:
        """The dtype of the values as they are read: native, and wide enough to be exact.

        >>> [DataType.parse(name).numpy for name in ("uint24", "bfloat16", "string")]
        [dtype('uint32'), dtype('float32'), dtype('O')]
        """
        if self._row and self._row.in_numpy:
            return np.dtype(self._row.name)
        match self.kind:
            case "integer" | "bitfield" | "time":
                width = len(self.bits or range(8 * self.itemsize))
                size = next((n for n in (1, 2, 4) if n >= self.itemsize), 8)
                return np.dtype(f"{'i' if self.signed else 'u'}{size}" if width <= 64 else object)
            case "float" if self.layout:
                return _float_holding(self.layout)
            case "complex":
                return np.result_type(np.complex64, *(part.numpy for part in self.inner_types))
            case "bool":
                return np.dtype(bool)
            case "enum" if self.base:
                return self.base.numpy
            case "opaque":
                return self._opaque_dtype().newbyteorder("=")
            case "array" if self.base:
                return np.dtype((self.base.numpy.base, self.shape + self.base.numpy.shape))
            case "compound":
                dtypes = [part.type.numpy for part in self.parts]
                if all(
                    not t.numpy.hasobject and t.numpy.itemsize == t.size for t in self.inner_types
                ):
                    return self._record_dtype(dtypes)
                return np.dtype({"names": list(self.fields), "formats": dtypes})
            case "tensorlist":
                raise ConversionError("A tensorlist holds shapes and no values: it has no dtype.")
            case _:
                return np.dtype(object)

    @cached_property
    def is_self_contained(self) -> bool:
        """Whether an element's bytes are its value, and point to nothing else in the file.

        >>> DataType.parse("int32").is_self_contained
        True
        """
        return bool(self.size) and not self.holds("reference")

    @cached_property
    def stored_numpy(self) -> np.dtype | None:
        """A dtype with exactly the stored bytes, from which `astype` gives the values, or None.

        >>> DataType.parse("int32 big-endian").stored_numpy, DataType.parse("int24").stored_numpy
        (dtype('>i4'), None)
        """
        order: Literal["<", ">"] = ">" if self.order == "big" else "<"
        if self._row and self._row.in_numpy:
            return _in_order(self.numpy, order)
        if self._row and self.layout and (self.itemsize == 1 or self.order == sys.byteorder):
            import ml_dtypes

            return np.dtype(getattr(ml_dtypes, self._row.name))
        inner = [dtype for t in self.inner_types if (dtype := t.stored_numpy) is not None]
        if len(inner) < len(self.inner_types):
            return None
        match self.kind:
            case "bitfield" | "time" if not self.bits and self.itemsize in (1, 2, 4, 8):
                return _in_order(self.numpy, order)
            case "bool" | "enum":
                return inner[0]
            case "opaque":
                return self._opaque_dtype()
            case "array":
                return np.dtype((inner[0].base, self.shape + inner[0].shape))
            case "compound":
                return self._record_dtype(inner)
            case _:
                return None

    def __str__(self) -> str:
        match self.kind:
            case "string" if self.padding:
                return f"string[{self.itemsize}]"
            case "opaque":
                return str(self.numpy) if self.numpy.kind != "V" else f"opaque[{self.itemsize}]"
            case "enum":
                return f"enum of {self.base}"
            case "sequence":
                return f"sequence of {self.base}"
            case "array":
                return f"{'×'.join(map(str, self.shape))} array of {self.base}"
            case "compound":
                return f"compound of {len(self.parts)}"
            case "reference":
                return f"{self.tag} reference".strip()
            case "complex" if not self._row:
                return f"complex of {' and '.join(dict.fromkeys(map(str, self.inner_types)))}"
        order = {"little": "", "big": " big-endian", "vax": " VAX"}[self.order]
        used = self.layout.sign_at + 1 if self.layout else 8 * self.itemsize
        padded = self.bits or (not self._row and used != 8 * self.itemsize)
        return self.name + (f" in {8 * self.itemsize} bits" if padded else "") + order

    def __repr__(self) -> str:
        return f"<DataType {self}>"

    @cached_property
    def _row(self) -> Row | None:
        if self.order == "vax":
            return None
        alike = (row for row in TABLE if (row.kind, row.size) == (self.kind, self.itemsize))
        return next((row for row in alike if _from_row(row, self.order) == self), None)

    def _record_dtype(self, dtypes: list[np.dtype]) -> np.dtype:
        offsets = [part.offset for part in self.parts]
        names = list(self.fields)
        return np.dtype(
            {"names": names, "formats": dtypes, "offsets": offsets, "itemsize": self.itemsize}
        )

    def _opaque_dtype(self) -> np.dtype:
        # The tag comes from a file, so NumPy sees it only if it names a time.
        time = r"[<>][Mm]8(\[([1-9][0-9]{0,5})?([YMWDhm]|[munpfa]?s)\])?"
        if self.itemsize == 8 and re.fullmatch(_NUMPY_TAG + time, self.tag):
            return np.dtype(self.tag.removeprefix(_NUMPY_TAG))
        return np.dtype(f"V{self.itemsize}")


def complex_type(real: Field, imaginary: Field, itemsize: int) -> DataType:
    parts = (real._replace(name="real"), imaginary._replace(name="imag"))
    return DataType("complex", itemsize, real.type.order, parts=parts)


def enum_type(base: DataType, members: dict[str, int]) -> DataType:
    """An enum, or a boolean if it has just the members that h5py gives one."""
    if members == {"FALSE": 0, "TRUE": 1}:
        base = replace(base, signed=True) if base.itemsize == 1 and not base.bits else base
        return DataType("bool", base.itemsize, base=base, labels=(("FALSE", 0), ("TRUE", 1)))
    return DataType("enum", base.itemsize, base.order, base=base, labels=tuple(members.items()))


@lru_cache(256)
def _unpickled(pickled: bytes) -> DataType:
    return DataType(*pickle.loads(pickled))


def _from_row(row: Row, order: Order) -> DataType:
    match row.kind:
        case "bool":
            return enum_type(DataType("integer", 1), {"FALSE": 0, "TRUE": 1})
        case "complex":
            part = DataType("float", row.size // 2, order, layout=row.layout)
            return complex_type(Field("", 0, part), Field("", part.itemsize, part), row.size)
        case "integer" | "float":
            return DataType(row.kind, row.size, order, row.name[:3] == "int", layout=row.layout)
        case "string":
            return DataType("string", np.dtype(np.uintp).itemsize)
        case _:
            return DataType(row.kind)


def _from_dtype(dtype: np.dtype) -> DataType:
    metadata = dict(dtype.metadata or {})  # h5py's way to mark its special types
    if dtype.names is not None and dtype.fields:
        fields = ((name, *dtype.fields[name][:2]) for name in dtype.names)
        parts = tuple(Field(name, at, _from_dtype(inner)) for name, inner, at in fields)
        return DataType("compound", dtype.itemsize, parts=parts)
    if dtype.subdtype:
        return DataType("array", dtype.itemsize, base=_from_dtype(dtype.base), shape=dtype.shape)
    if "enum" in metadata:
        return enum_type(_from_dtype(np.dtype(dtype.str)), dict(metadata["enum"]))
    if dtype.kind == "S" and dtype.itemsize:
        return DataType("string", dtype.itemsize, padding="null-padded")
    if dtype.kind in "SUT" or any(metadata.get("vlen") is text for text in (str, bytes)):
        return DataType.parse("string")
    if dtype.kind in "Mm":
        return DataType("opaque", 8, tag=_NUMPY_TAG + dtype.str)
    if dtype.type is np.void and dtype.itemsize:
        return DataType("opaque", dtype.itemsize)
    row = ROWS_BY_NAME.get(dtype.name) or ROWS_BY_NAME.get(dtype.type.__name__)
    if row is None:
        raise ConversionError(
            f"There is no type for NumPy's {dtype}. There is one for: {names_with('name')}, "
            "and for records, subarrays, times and void."
        )
    return _from_row(row, "big" if dtype.str[0] == ">" else "little")


def _in_order(dtype: np.dtype, order: Literal["<", ">"]) -> np.dtype:
    # Through its string, so that the host's order shows as native and not as "<".
    return np.dtype(dtype.newbyteorder(order).str)


def _float_holding(layout: FloatLayout) -> np.dtype:
    """The narrowest of float32, float64 and long double that holds every value exactly."""
    highest = 2**layout.exponent_bits - 1 - layout.bias
    lowest = 1 - layout.bias - layout.mantissa_bits
    for dtype in (np.float32, np.float64):
        info = np.finfo(dtype)
        in_range = highest <= info.maxexp and lowest >= info.minexp - info.nmant
        if in_range and layout.mantissa_bits <= info.nmant:
            return np.dtype(dtype)
    return np.dtype(np.longdouble)
