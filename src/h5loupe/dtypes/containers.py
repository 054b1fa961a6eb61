"""The byte layouts of string tensors and tensor lists. Every count and offset is checked."""

import re
import reprlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.table import TABLE, names_with
from h5loupe.errors import ArgumentError, ConversionError

_WORD = np.dtype("<i4")
_HEADER_FIELD = re.compile(rb"([0-9]+),")
_NAMES_BY_TENSOR_ID = {row.tensor_id: row.name for row in TABLE if row.tensor_id is not None}
_NAMES_BY_TENSOR_ID |= {31: "int32", 36: "uint32", 41: "float32"}  # plain int, uint and float


def split_header(data: memoryview) -> tuple[tuple[int, ...], memoryview]:
    """The shape from a header such as `2,4,3,` (the rank, then each length), and what follows."""
    numbers: list[int] = []
    end = 0
    while not numbers or len(numbers) <= numbers[0]:
        match = _HEADER_FIELD.match(data, end)
        if match is None:
            wanted = f"length {len(numbers)} of {numbers[0]}" if numbers else "the rank"
            raise ArgumentError(
                f"The shape header of a string tensor is cut or malformed: byte {end} should "
                f"start {wanted}, as digits and a comma, and starts "
                f"{reprlib.repr(bytes(data[end : end + 12]))}."
            )
        # 20 digits are already too many for a count, and Python refuses to convert thousands.
        numbers.append(int(match[1].lstrip(b"0")[:20] or 0))
        end = match.end()
    if numbers[0] == 0:
        raise ArgumentError("The shape header of a string tensor has rank 0. A scalar has none.")
    return tuple(numbers[1:]), data[end:]


def starts_table(data: memoryview) -> bool:
    """Whether `data` opens as a table of strings does: a count, then the offset that it implies."""
    if len(data) < 8:
        return False
    count, first = np.frombuffer(data, _WORD, 2).tolist()
    return count >= 0 and first == 4 * (count + 2)


def string_offsets(payload: memoryview, count: int) -> np.ndarray:
    """Where each of `count` strings starts, and where the last ends."""
    # Nothing marks which form a single string has, but text does not start with these bytes.
    if count == 1 and not starts_table(payload) and bytes(payload[:4]) != b"\1\0\0\0":
        return np.array([0, len(payload)])
    if count == 0 and not payload:
        return np.array([0])
    table_size = 4 * (count + 2)
    stated = int.from_bytes(payload[:4], "little", signed=True)
    if stated != count:
        raise ArgumentError(
            f"The shape has {count:,} strings, but the table of offsets counts {stated:,}."
        )
    if len(payload) < table_size:
        raise ArgumentError(
            f"The offsets of {count:,} strings take {table_size:,} bytes, "
            f"but the payload has only {len(payload):,}."
        )
    offsets = np.frombuffer(payload, _WORD, count + 1, offset=4)
    wrong = (offsets < table_size) | (offsets > len(payload))
    wrong[1:] |= offsets[1:] < offsets[:-1]
    wrong[0] |= offsets[0] != table_size
    wrong[-1] |= offsets[-1] != len(payload)
    if wrong.any():
        index = wrong.argmax()
        raise ArgumentError(
            f"String offset {index} is out of range: it is {offsets[index]:,}, and the offsets "
            f"must rise from {table_size:,} to the payload's length, {len(payload):,}."
        )
    return offsets


def pack_strings(strings: Sequence[bytes]) -> bytes:
    offsets = np.cumsum([4 * (len(strings) + 2), *map(len, strings)])
    if offsets[-1] > np.iinfo(_WORD).max:
        raise ArgumentError(f"The offsets of a string tensor overflow at {offsets[-1]:,} bytes.")
    return b"".join([np.append(len(strings), offsets).astype(_WORD).tobytes(), *strings])


class TensorList(NamedTuple):
    element_type: DataType
    element_shape: tuple[int | None, ...]
    shapes: tuple[tuple[int, ...], ...] | None


def parse_tensor_list(data: memoryview) -> TensorList:
    """int32 words: a type id, the element shape, a count, then that many shapes."""
    if len(data) % _WORD.itemsize:
        raise ArgumentError(f"A tensorlist is made of 4-byte words, and has {len(data):,} bytes.")
    words = np.frombuffer(data, _WORD)
    position = 0

    def take(count: int, what: str) -> list[int]:
        nonlocal position
        if count < 0:
            raise ArgumentError(f"In the tensorlist, {what} has a negative rank, {count}.")
        if count > len(words) - position:
            raise ArgumentError(f"The tensorlist is cut: its {len(data):,} bytes end in {what}.")
        position += count
        return words[position - count : position].tolist()

    def take_shape(what: str) -> tuple[int, ...]:
        return tuple(take(take(1, what)[0], what))

    [type_id] = take(1, "the element type")
    element_shape = tuple(n if n >= 0 else None for n in take_shape("the element shape"))
    [count] = take(1, "the count of tensors")
    shapes = tuple(take_shape(f"shape {index} of {count:,}") for index in range(count))
    if position < len(words):
        raise ArgumentError(f"The tensorlist ends after {4 * position:,} of {len(data):,} bytes.")
    if any(length < 0 for shape in shapes for length in shape):
        raise ArgumentError("A tensor of the tensorlist has a negative dimension.")
    if type_id not in _NAMES_BY_TENSOR_ID:
        raise ConversionError(
            f"No type has the tensorlist's element type id, {type_id}. "
            f"There are ids for: {names_with('tensor_id')}."
        )
    element_type = DataType.parse(_NAMES_BY_TENSOR_ID[type_id])
    return TensorList(element_type, element_shape, shapes if count >= 0 else None)
