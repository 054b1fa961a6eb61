"""Values, shapes and sizes as short, exact text that is safe to show anywhere."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from h5loupe.dtypes.datatype import DataType
    from h5loupe.hdf5.records import NodeInfo

ELLIPSIS = "…"

# Controls, surrogates, line separators and the marks that reorder the text around them.
_UNSAFE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_UNSAFE_IN_BLOCK = re.compile(f"[{_UNSAFE}]")
_UNSAFE_IN_LINE = re.compile(rf"[{_UNSAFE}\t\n]")
_DIGITS = re.compile("([0-9]+)")
_AS_ZEROS = str.maketrans("123456789", "0" * 9)


def printable(text: str, *, multiline: bool = False) -> str:
    r"""Escape what a terminal would obey or JSON cannot carry. This is not HTML escaping.

    A byte that did not decode is shown as that byte. `multiline` keeps newlines and tabs.

    >>> print(printable("caf\udce9\x1b[0m\n"))
    caf\xe9\x1b[0m\n
    """
    if multiline:
        return _UNSAFE_IN_BLOCK.sub(_escape, text.replace("\r\n", "\n"))
    return _UNSAFE_IN_LINE.sub(_escape, text)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, the last an ellipsis if any were cut.

    >>> shorten("abcdefgh", 5)
    'abcd…'
    """
    return text if len(text) <= limit else text[: max(limit - 1, 0)] + ELLIPSIS


def format_value(value: Any, type: DataType | None = None, limit: int = 200) -> str:
    """One line for any value that was read: exact, printable and at most `limit` characters.

    The cost follows `limit`, not the size of the value. `type` supplies the names of enums.

    >>> format_value(np.array([[0.1, 2], [3, np.nan]], "f4"))
    '[[0.1, 2.0], [3.0, NaN]]'
    >>> format_value(np.arange(10**6), limit=12)
    '[0, 1, 2, 3…'
    """
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, str | bytes):
        return shorten(_start_of(value, limit), limit)
    text = ""
    for piece in _pieces(value, type, limit):
        text += piece
        if len(text) > limit:
            break
    return shorten(text, limit)


def format_shape(shape: tuple[int, ...] | None) -> str:
    """
    >>> [format_shape(shape) for shape in [(2000, 3, 64), (), None]]
    ['2000×3×64', 'scalar', 'null']
    """
    return "null" if shape is None else "×".join(map(str, shape)) or "scalar"


def format_bytes(count: int) -> str:
    """A size in decimal units.

    >>> [format_bytes(count) for count in (512, 1500, 98_304_000, 999_999)]
    ['512 B', '1.5 kB', '98 MB', '1.0 MB']
    """
    size = float(count)
    for unit in ("B", "kB", "MB", "GB", "TB", "PB", "EB"):
        if size < 999.5 or unit == "EB":
            break
        size /= 1000
    return f"{size:.1f} {unit}" if size < 9.95 and unit != "B" else f"{size:,.0f} {unit}"


def format_count(count: int, noun: str, plural: str = "") -> str:
    """
    >>> format_count(1, "row"), format_count(50_000, "child", "children")
    ('1 row', '50,000 children')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_extent(info: NodeInfo) -> str:
    """The shape of a dataset, the number of a group's members, or else what the node is."""
    if info.kind == "group":
        return format_count(info.child_count, "item")
    if info.kind == "dataset":
        return format_shape(info.shape)
    return "named type" if info.kind == "datatype" else "broken"


def without_maths(html: str) -> str:
    """Jupyter typesets what stands between dollar signs in an output, unless told not to."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def natural_key(name: str) -> str:
    """A sort key that ignores case and compares runs of digits as numbers.

    >>> sorted(["s10", "S2", "s1"], key=natural_key)
    ['s1', 'S2', 's10']
    """
    parts = _DIGITS.split(name.casefold())
    parts[1::2] = [digits.zfill(24) for digits in parts[1::2]]
    return "".join(parts)


def natural_order(names: Sequence[str]) -> list[str]:
    """`names`, sorted by `natural_key`.

    >>> natural_order(["s10", "s2"])
    ['s2', 's10']
    >>> natural_order(["s10", "s02"])
    ['s02', 's10']
    """
    # One pass over all the names is several times as fast. No HDF5 name holds a NUL.
    joined = "\0".join(names)
    if len(set(joined.translate(_AS_ZEROS).split("\0"))) == 1:
        return sorted(names)  # They differ only in numbers of one width.
    keys = natural_key(joined).split("\0")
    return [names[position] for position in sorted(range(len(names)), key=keys.__getitem__)]


def element_type(type: DataType | None) -> DataType | None:
    """The type of what is left once arrays and sequences are indexed."""
    while type is not None and type.kind in ("array", "sequence"):
        type = type.base
    return type


def field_type(type: DataType | None, name: str) -> DataType | None:
    record = element_type(type)
    return record.field(name) if record else None


@lru_cache(maxsize=64)
def enum_names(type: DataType | None) -> dict[int, str]:
    """The name of each value. Empty unless the elements are enums."""
    element = element_type(type)
    return {value: name for name, value in element.labels} if element else {}


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    return match[0].encode("unicode_escape").decode("ascii")


def _pieces(value: Any, type: DataType | None, limit: int) -> Iterator[str]:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.void) and value.dtype.names:
        yield "{"
        for position, name in enumerate(value.dtype.names):
            yield f"{', ' if position else ''}{printable(name)}: "
            yield from _pieces(value[name], field_type(type, name), limit)
        yield "}"
    elif isinstance(value, np.ndarray | list | tuple):
        yield "["
        for position, item in enumerate(value):
            yield ", " if position else ""
            yield from _pieces(item, type, limit)
        yield "]"
    else:
        yield _scalar(value, type, limit)


def _start_of(text: str | bytes, limit: int) -> str:
    """xarray gives some text as bytes. Bytes that are not text are `np.void`."""
    if isinstance(text, bytes):
        text = text[: 4 * limit + 4].decode(errors="surrogateescape")
    return printable(text[: limit + 1])


def _time(value: np.datetime64[Any] | np.timedelta64[Any]) -> str:
    """Without a fraction of a second that is only zeros."""
    if np.datetime_data(value.dtype)[0] in ("ms", "us", "ns"):
        for unit in ("s", "ms", "us"):
            if (coarse := value.astype(f"{value.dtype.kind}8[{unit}]")) == value:
                return str(coarse)
    return str(value)


def _scalar(value: Any, type: DataType | None, limit: int) -> str:
    if value is None:
        return "null"
    if isinstance(value, str | bytes):
        return f'"{_start_of(value, limit)}"'
    if isinstance(value, np.void):
        return value.tobytes()[:limit].hex(" ")
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _time(value)
    if isinstance(value, int | np.integer):
        return printable(enum_names(type).get(int(value), str(value)))
    if isinstance(value, complex | np.complexfloating):
        return str(value).strip("()")
    return "NaN" if (text := str(value)) == "nan" else printable(text)
