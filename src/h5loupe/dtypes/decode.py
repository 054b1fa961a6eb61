"""Stored bytes to values, for any `DataType` that does not point to other bytes.

`raw` is always a uint8 array with one row for each element.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.table import FloatLayout
from h5loupe.errors import ConversionError

_KEEP_BAD_BYTES = "surrogateescape"


def decode(raw: np.ndarray, type: DataType, encoding: str = "utf-8") -> np.ndarray:
    """The values in `raw`, along axis 0. Native numbers come as a view of it."""
    raw = np.ascontiguousarray(raw)
    if type.stored_numpy is not None:
        with np.errstate(invalid="ignore"):  # a signalling NaN is a value like any other
            return np.frombuffer(raw, type.stored_numpy).astype(type.numpy.base, copy=False)
    match type.kind:
        case "integer" | "bitfield" | "time":
            return _integers(raw, type)
        case "float" if type.layout:
            return _floats(raw, type, type.layout)
        case "bool" | "enum" if type.base:
            return decode(raw, type.base).astype(type.numpy)
        case "string" if type.padding:
            return _fixed_strings(raw, type, encoding)
        case "array" if type.base:
            elements = decode(raw.reshape(-1, type.base.itemsize), type.base, encoding)
            return elements.reshape(len(raw), *type.numpy.shape)
        case "compound" | "complex":
            values = np.zeros(len(raw), type.numpy)
            for name, offset, inner in type.parts:
                column = values[name] if type.kind == "compound" else getattr(values, name)
                column[...] = decode(raw[:, offset : offset + inner.itemsize], inner, encoding)
            return values
    raise ConversionError(f"The values of a {type} are not in its bytes but in its file.")


def decode_text(raw: bytes, encoding: str) -> str:
    return raw.decode(encoding, _KEEP_BAD_BYTES)


def decode_texts(items: Sequence[bytes], encoding: str) -> np.ndarray:
    texts = map(bytes.decode, items, repeat(encoding), repeat(_KEEP_BAD_BYTES))
    return np.fromiter(texts, object, len(items))


def objects(items: Sequence[Any]) -> np.ndarray:
    """A vector of the items themselves, also if they are arrays of one length."""
    return np.fromiter(items, object, len(items))


def _fixed_strings(raw: np.ndarray, type: DataType, encoding: str) -> np.ndarray:
    items = raw.view(f"S{type.itemsize}")[:, 0].tolist()  # drops trailing NULs
    if type.padding == "space-padded":
        items = [item.rstrip(b" \0") for item in items]
    elif type.padding == "null-terminated":
        items = [item.partition(b"\0")[0] for item in items]
    return decode_texts(items, encoding)


def _little_endian(raw: np.ndarray, type: DataType) -> np.ndarray:
    if type.order == "vax":  # 16-bit words, the most significant first
        return raw.reshape(len(raw), type.itemsize // 2, 2)[:, ::-1].reshape(raw.shape)
    return raw[:, ::-1] if type.order == "big" else raw


def _bit_field(little: np.ndarray, start: int, count: int) -> np.ndarray:
    """Up to 64 bits of each row, as uint64."""
    first, shift = divmod(start, 8)
    window = little[:, first : first + 8]
    words = np.zeros((len(little), 8), np.uint8)
    words[:, : window.shape[1]] = window
    values = words.view("<u8")[:, 0] >> np.uint64(shift)
    if shift + count > 64:
        values |= little[:, first + 8].astype(np.uint64) << np.uint64(64 - shift)
    return values & np.uint64(2**count - 1)


def _integers(raw: np.ndarray, type: DataType) -> np.ndarray:
    little = _little_endian(raw, type)
    bits = type.bits or range(8 * type.itemsize)
    # Flipping the sign bit and subtracting it extends the sign.
    sign = 2 ** (len(bits) - 1) if type.signed else 0
    if len(bits) <= 64:
        values = _bit_field(little, bits.start, len(bits))
        return ((values ^ np.uint64(sign)) - np.uint64(sign)).astype(type.numpy)
    mask = 2 ** len(bits) - 1
    wholes = (int.from_bytes(row.tobytes(), "little") for row in little)
    return objects([((whole >> bits.start & mask) ^ sign) - sign for whole in wholes])


def _floats(raw: np.ndarray, type: DataType, layout: FloatLayout) -> np.ndarray:
    if type.order != "vax":
        native = replace(type, order=sys.byteorder)
        if native.stored_numpy is not None:
            return decode(raw[:, ::-1], native)
    little = _little_endian(raw, type)
    exponent = _bit_field(little, layout.exponent_at, layout.exponent_bits).astype(np.int64)
    stored_bits = layout.mantissa_bits - (not layout.implied_one)
    fraction = np.zeros(len(raw), type.numpy)
    for low in range(0, stored_bits, 32):
        piece = _bit_field(little, layout.mantissa_at + low, min(32, stored_bits - low))
        fraction += np.ldexp(piece.astype(type.numpy), low - stored_bits)
    if layout.implied_one:
        whole = exponent > 0
    else:
        whole = _bit_field(little, layout.mantissa_at + stored_bits, 1) > 0
    power = np.clip(np.maximum(exponent, 1) - layout.bias, -(2**20), 2**20).astype(np.intc)
    with np.errstate(over="ignore", under="ignore"):
        values = np.ldexp(whole + fraction, power)
    if type.order == "vax":  # has neither subnormals nor infinities
        values[exponent == 0] = 0
    else:
        special = exponent == 2**layout.exponent_bits - 1
        values[special] = np.where(fraction[special] == 0, np.inf, np.nan)
    return np.negative(values, out=values, where=_bit_field(little, layout.sign_at, 1) > 0)
