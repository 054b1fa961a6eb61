"""The types that have a name. Every mapping of `DataType` is a look-up in this one table."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

type Kind = Literal[
    "integer",
    "float",
    "complex",
    "bool",
    "enum",
    "bitfield",
    "time",
    "string",
    "opaque",
    "compound",
    "array",
    "sequence",
    "reference",
    "tensorlist",
]


@dataclass(frozen=True)
class FloatLayout:
    """Where the parts of a float are, counted from its least significant bit."""

    sign_at: int
    exponent_at: int
    exponent_bits: int
    mantissa_at: int
    mantissa_bits: int
    bias: int
    implied_one: bool = True


def _packed(exponent: int, mantissa: int, bias: int | None = None) -> FloatLayout:
    bias = 2 ** (exponent - 1) - 1 if bias is None else bias
    return FloatLayout(exponent + mantissa, mantissa, exponent, 0, mantissa, bias)


class Row(NamedTuple):
    name: str
    """Also the name of the scalar type in NumPy or, for the narrow floats, in ml_dtypes."""
    kind: Kind
    size: int
    letter: str | None
    """In a buffer format."""
    opencv4: int | None
    opencv5: int | None
    tensor_id: int | None
    """MindSpore's TypeId, by which a tensor list names its elements."""
    layout: FloatLayout | None = None
    """Of the number, or of each part of a complex one."""

    @property
    def in_numpy(self) -> bool:
        return hasattr(np, self.name)


def _long_double_rows() -> list[Row]:
    """Empty where long double is a plain double, or a pair of them."""
    x87 = FloatLayout(79, 64, 15, 0, 64, 16383, implied_one=False)
    layout = {63: x87, 112: _packed(15, 112)}.get(np.finfo(np.longdouble).nmant)
    if layout is None:
        return []
    size = np.dtype(np.longdouble).itemsize
    return [
        Row("longdouble", "float", size, "g", None, None, None, layout),
        Row("clongdouble", "complex", 2 * size, "Zg", None, None, None, layout),
    ]


TABLE = (
    Row("bool", "bool", 1, "?", 0, 9, 30),
    Row("int8", "integer", 1, "b", 1, 1, 32),
    Row("uint8", "integer", 1, "B", 0, 0, 37),
    Row("int16", "integer", 2, "h", 3, 3, 33),
    Row("uint16", "integer", 2, "H", 2, 2, 38),
    Row("int32", "integer", 4, "i", 4, 4, 34),
    Row("uint32", "integer", 4, "I", None, 12, 39),
    Row("int64", "integer", 8, "q", None, 11, 35),
    Row("uint64", "integer", 8, "Q", None, 10, 40),
    Row("float16", "float", 2, "e", 7, 7, 42, _packed(5, 10)),
    Row("float32", "float", 4, "f", 5, 5, 43, _packed(8, 23)),
    Row("float64", "float", 8, "d", 6, 6, 44, _packed(11, 52)),
    Row("complex64", "complex", 8, "Zf", None, None, None, _packed(8, 23)),
    Row("complex128", "complex", 16, "Zd", None, None, None, _packed(11, 52)),
    *_long_double_rows(),
    Row("bfloat16", "float", 2, None, None, 8, None, _packed(8, 7)),
    Row("float8_e4m3fn", "float", 1, None, None, 13, None, _packed(4, 3)),
    Row("float8_e4m3fnuz", "float", 1, None, None, 14, None, _packed(4, 3, bias=8)),
    Row("float8_e5m2", "float", 1, None, None, None, None, _packed(5, 2)),
    Row("float6_e2m3fn", "float", 1, None, None, None, None, _packed(2, 3)),
    Row("float6_e3m2fn", "float", 1, None, None, None, None, _packed(3, 2)),
    Row("float4_e2m1fn", "float", 1, None, None, None, None, _packed(2, 1)),
    Row("string", "string", 0, None, None, None, 12),
    Row("tensorlist", "tensorlist", 0, None, None, None, 17),
)

ROWS_BY_NAME = {row.name: row for row in TABLE}


def names_with(column: str) -> str:
    """The types that have an entry in a column, for the message of a failed conversion."""
    return ", ".join(row.name for row in TABLE if getattr(row, column) is not None)
