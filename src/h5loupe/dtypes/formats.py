"""Buffer-protocol formats and array-interface strings, read as NumPy dtypes."""

import re
import reprlib
import struct
from typing import Literal

import numpy as np

from h5loupe.dtypes.table import TABLE
from h5loupe.errors import ConversionError

_ROWS_BY_LETTER = {row.letter: row for row in TABLE if row.letter}
_ORDERS: dict[str, Literal["<", ">", "="]] = {"<": "<", ">": ">", "!": ">"}
_BUFFER = re.compile(r"([@=<>!]?)(Z?[A-Za-z?]|[1-9][0-9]{0,8}[sw])")
_INTERFACE = re.compile(r"[=<>|]?[biufcSUV][1-9][0-9]{0,8}")


def dtype_of(text: str) -> np.dtype:
    """The dtype of one element in either notation."""
    if isinstance(text, str):
        try:
            if _INTERFACE.fullmatch(text):
                return np.dtype(text)
            if match := _BUFFER.fullmatch(text):
                prefix, code = match.groups()
                return _native_dtype(prefix, code).newbyteorder(_ORDERS.get(prefix, "="))
        except KeyError, TypeError, ValueError, struct.error:
            pass  # Well formed, but no such type: "<u3", "=n".
    known = ", ".join(f"{letter} ({row.name})" for letter, row in _ROWS_BY_LETTER.items())
    raise ConversionError(
        f"{reprlib.repr(text)} is not the format of a known type. Give an array-interface string "
        f"such as '<u2', or one of @ = < > ! and then one of: {known}, c or 8s (string)."
    )


def _native_dtype(prefix: str, code: str) -> np.dtype:
    if code in ("l", "L", "n", "N"):
        # Their size depends on the prefix and on the platform.
        return np.dtype(f"{'i' if code.islower() else 'u'}{struct.calcsize(prefix + code)}")
    if code[-1] in "csw" and code[0] != "Z":
        return np.dtype(f"{'U' if code[-1] == 'w' else 'S'}{code[:-1] or 1}")
    return np.dtype(_ROWS_BY_LETTER[code].name)
