"""An array of up to two axes as rows and columns of exact text, read one window at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import objects
from h5loupe.labelled.attributes import text
from h5loupe.labelled.reading import axis_title
from h5loupe.render.text import enum_names, field_type, format_value, printable

if TYPE_CHECKING:
    import xarray as xr

type Exact = tuple[xr.DataArray, Sequence[int]]
"""Integers that decoding turned into floats, and the values among them that stand for none."""
type Quote = Callable[[str], str]

_WIDEST_SPREAD = 64
"""A field that is an array of up to this many elements gets a column for each."""


@dataclass(frozen=True)
class Part:
    """The part of an element that has a column: all of it, or a field however deeply nested."""

    name: str
    steps: tuple[str | tuple[int, ...], ...]
    dtype: np.dtype[Any]
    type: DataType | None

    def of(self, elements: NDArray[Any]) -> NDArray[Any]:
        for step in self.steps:
            key: Any = step if isinstance(step, str) else (..., *step)
            elements = elements[key]
        return elements

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "iufc" and not enum_names(self.type)


class Table:
    """The first axis gives the rows. Each index of the second gives a column for every part.

    `indices` holds, for each axis, where `data` was taken from: a table of a slice is numbered as
    the whole is.
    """

    def __init__(
        self,
        data: xr.DataArray,
        type: DataType | None = None,
        exact: Exact | None = None,
        indices: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.data, self.fills = exact or (data, ())
        self.type = type
        self.indices = indices or [range(length) for length in data.shape]
        self.parts = list(_parts(Part("", (), self.data.dtype, self.type)))
        self.rows, width = (*data.shape, 1, 1)[:2]
        self.columns = width * len(self.parts)

    def width(self, rows: range) -> int:
        """How many columns those rows need."""
        return self.columns

    def part(self, column: int) -> Part:
        return self.parts[column % len(self.parts)]

    def elements(self, rows: range, columns: range) -> NDArray[Any]:
        """(rows, indices of the second axis): the elements that those cells are parts of."""
        across = self._across(columns)
        key = tuple(slice(span.start, span.stop) for span in (rows, across))[: self.data.ndim]
        return np.asarray(self.data.variable[key].values).reshape(len(rows), len(across))

    def values(self, rows: range, columns: range) -> list[NDArray[Any]]:
        """A vector for each column."""
        elements, first = self.elements(rows, columns), self._across(columns).start
        count = len(self.parts)
        return [self.part(column).of(elements[:, column // count - first]) for column in columns]

    def value(self, row: int, column: int) -> Any:
        return self.values(range(row, row + 1), range(column, column + 1))[0][0]

    def cells(
        self, rows: range, columns: range, limit: int, quote: Quote | None = None
    ) -> list[list[str]]:
        """The text of each cell, row by row. A fill value is empty. `quote` is as for `texts`."""
        if not (rows and columns):
            return [[] for _ in rows]
        if len(self.parts) == 1:
            flat = self.parts[0].of(self.elements(rows, columns).ravel())
            cells = texts(flat, self.parts[0].type, limit, quote)
            for position in np.flatnonzero(self._is_fill(flat)):
                cells[position] = ""
            return [cells[at : at + len(columns)] for at in range(0, len(cells), len(columns))]
        vectors = zip(columns, self.values(rows, columns), strict=True)
        by_column = [texts(values, self.part(at).type, limit, quote) for at, values in vectors]
        return [list(row) for row in zip(*by_column, strict=True)]

    def title(self, axis: int) -> str:
        """What the headings along an axis are: its name, or its coordinate's with the unit."""
        coordinate = self.coordinate(axis)
        if coordinate is not None:
            return _with_units(coordinate.name, coordinate)
        return printable(axis_title(self.data.dims[axis])) if axis < self.data.ndim else ""

    def coordinate(self, axis: int) -> xr.DataArray | None:
        return self._coordinates[axis] if axis < self.data.ndim else None

    def coordinates(
        self, axis: int, span: range, limit: int, quote: Quote | None = None
    ) -> list[str]:
        """The coordinate's values at those positions. Empty for an axis that has none.

        Around a matrix they are only labels, and are rounded unless `quote` asks for an export.
        """
        coordinate = self.coordinate(axis)
        if coordinate is None or not span:
            return []
        values = np.asarray(coordinate.variable[span.start : span.stop].values)
        if quote is None and self.data.ndim == 2 and values.dtype.kind == "f":
            values = _rounded(values.astype(np.float64))
        return texts(values, None, limit, quote)

    def headings(
        self, columns: range, limit: int, quote: Quote | None = None
    ) -> list[tuple[str, str]]:
        """For each column, its index if it has one, and its coordinate and part if it has those."""
        names = [printable(self.part(column).name) for column in columns]
        if self.data.ndim < 2:
            names = [name or _with_units(self.data.name or "value", self.data) for name in names]
        names = [quote(name) if quote else name for name in names]
        if self.data.ndim < 2:
            return [("", name) for name in names]
        across = self._across(columns)
        values = dict(zip(across, self.coordinates(1, across, limit, quote), strict=False))
        places = [column // len(self.parts) for column in columns]
        return [
            (str(self.indices[1][at]), " ".join(filter(None, (values.get(at), name))))
            for at, name in zip(places, names, strict=True)
        ]

    @cached_property
    def _coordinates(self) -> list[xr.DataArray | None]:
        along = [
            [c for c in self.data.coords.values() if c.dims == (dim,)] for dim in self.data.dims
        ]
        return [min(found, key=lambda c: c.name != c.dims[0], default=None) for found in along]

    def _across(self, columns: range) -> range:
        return range(columns.start // len(self.parts), -(-columns.stop // len(self.parts)))

    def _is_fill(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        found = np.zeros(len(values), bool)
        for fill in self.fills:  # One by one, as an array of them could be one of floats.
            found |= values == fill
        return found


class RaggedTable(Table):
    """Sequences, each spread along its row after a column with its length."""

    _read: tuple[range, NDArray[Any]] | None = None

    def width(self, rows: range) -> int:
        return 1 + max(map(len, self._sequences(rows)), default=0)

    def part(self, column: int) -> Part:
        assert self.type is not None and self.type.base is not None
        if column == 0:
            return Part("length", (), np.dtype(int), None)
        return Part("", (), self.type.base.numpy, self.type.base)

    def values(self, rows: range, columns: range) -> list[NDArray[Any]]:
        lines = [self._line(sequence, columns) for sequence in self._sequences(rows)]
        padded = (
            [line[at] if at < len(line) else None for line in lines] for at in range(len(columns))
        )
        return [objects(column) for column in padded]

    def cells(
        self, rows: range, columns: range, limit: int, quote: Quote | None = None
    ) -> list[list[str]]:
        cells = []
        for sequence in self._sequences(rows):
            items = sequence[max(columns.start - 1, 0) : max(columns.stop - 1, 0)]
            line = [str(len(sequence))] * (0 in columns) + texts(items, self.type, limit, quote)
            cells.append(line + [""] * (len(columns) - len(line)))
        return cells

    def headings(
        self, columns: range, limit: int, quote: Quote | None = None
    ) -> list[tuple[str, str]]:
        return [(str(column - 1), "") if column else ("", "length") for column in columns]

    def _line(self, sequence: NDArray[Any], columns: range) -> list[Any]:
        items = sequence[max(columns.start - 1, 0) : max(columns.stop - 1, 0)]
        return [len(sequence)] * (0 in columns) + list(items)

    def _sequences(self, rows: range) -> NDArray[Any]:
        if (read := self._read) is None or read[0] != rows:
            read = self._read = (rows, self.elements(rows, range(1))[:, 0])
        return read[1]


def table_of(
    data: xr.DataArray,
    type: DataType | None = None,
    exact: Exact | None = None,
    indices: Sequence[Sequence[int]] | None = None,
) -> Table:
    type = data.encoding.get("h5loupe_type", type)
    is_ragged = type is not None and type.kind == "sequence" and data.ndim < 2
    return (RaggedTable if is_ragged and data.dtype == object else Table)(
        data, type, exact, indices
    )


def texts(
    values: NDArray[Any], type: DataType | None, limit: int, quote: Quote | None = None
) -> list[str]:
    """Each item as one line of text. With `quote`, text keeps its lines and goes through that."""
    if values.ndim == 1 and values.dtype.kind in "iub" and not _has_names(values, type):
        return list(map(str, values.tolist()))
    if values.ndim == 1 and values.dtype.kind == "f":
        digits = map(str, values.tolist() if values.dtype == np.float64 else values)
        return ["NaN" if number == "nan" else number for number in digits]
    if quote is None or (values.ndim == 1 and values.dtype.kind in "cmM"):
        return [format_value(value, type, limit) for value in values]
    return [_quoted(value, type, limit, quote) for value in values]


def _has_names(values: NDArray[Any], type: DataType | None) -> bool:
    return values.dtype.kind != "b" and bool(enum_names(type))


def _quoted(value: Any, type: DataType | None, limit: int, quote: Quote) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    if isinstance(value, str):
        return quote(printable(value, multiline=True))
    line = format_value(value, type, limit)
    return line if isinstance(value, int | float) and not enum_names(type) else quote(line)


def _parts(whole: Part) -> Iterator[Part]:
    dtype = whole.dtype
    if dtype.names:
        for name in dtype.names:
            path = f"{whole.name}.{name}" if whole.steps else name
            inner = Part(path, (*whole.steps, name), dtype[name], field_type(whole.type, name))
            yield from _parts(inner)
    elif dtype.shape and 0 < math.prod(dtype.shape) <= _WIDEST_SPREAD:
        for index in np.ndindex(dtype.shape):
            name = f"{whole.name}[{', '.join(map(str, index))}]"
            yield from _parts(Part(name, (*whole.steps, index), dtype.base, whole.type))
    else:
        yield whole


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """To a hundredth of the least step or finer, with six digits at least."""
    finite = np.unique(values[np.isfinite(values)])
    if len(finite) < 2:
        return values
    with np.errstate(over="ignore"):
        steps = np.clip(np.abs(finite).max() / np.diff(finite).min(), 1, 1e17)
    digits = max(6, math.ceil(math.log10(steps)) + 2)
    return np.array([float(f"{value:.{digits}g}") for value in values])


def _with_units(name: object, array: xr.DataArray) -> str:
    units = text(array.attrs.get("units"))
    return printable(f"{name} ({units})" if units else str(name))
