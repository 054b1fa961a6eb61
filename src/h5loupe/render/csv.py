"""Tables as delimited text, in which no cell can act as a spreadsheet's formula."""

import csv
import io
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TextIO

import numpy as np

from h5loupe.dtypes.datatype import DataType
from h5loupe.labelled.reading import axis_title
from h5loupe.reader.cancellation import checkpoint
from h5loupe.render.table import Exact, RaggedTable, Table, table_of
from h5loupe.render.text import printable

if TYPE_CHECKING:
    import xarray as xr

_WHOLE = sys.maxsize - 1
_CELLS_AT_ONCE = 2**16
_RAGGED_ROWS_AT_ONCE = 64
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(
    data: xr.DataArray,
    file: TextIO,
    exact: Exact | None = None,
    *,
    type: DataType | None = None,
    progress: Callable[[float], None] | None = None,
) -> None:
    """Stream `data` to a file that was opened with `newline=""`.

    A plain matrix is only its values, and a ragged row only its items. Anything else has a line
    of headings. Coordinates come first in each row, and before them the indices of all but the
    last two axes.
    """
    writer = csv.writer(file, lineterminator="\n")
    leading = data.shape[:-2]
    for key in np.ndindex(leading):
        table = table_of(data[key], type, exact and (exact[0][key], exact[1]))
        if not any(key) and (headings := _headings(table, data.dims[: len(key)])):
            writer.writerow(headings)
        for rows in _batches(table):
            checkpoint()
            lines = _lines(table, rows)
            if leading:
                lines = [
                    [*map(str, (*key, row)), *line] for row, line in zip(rows, lines, strict=True)
                ]
            writer.writerows(lines)
            if progress:
                done = int(np.ravel_multi_index(key, leading)) if key else 0
                progress((done + rows.stop / table.rows) / int(np.prod(leading)))


def as_tsv(table: Table, rows: range, columns: range) -> str:
    """Cells as a spreadsheet takes them from the clipboard."""
    text = io.StringIO()
    cells = table.cells(rows, columns, _WHOLE, _inert)
    csv.writer(text, "excel-tab", lineterminator="\n").writerows(cells)
    return cells[0][0] if len(rows) == len(columns) == 1 else text.getvalue().removesuffix("\n")


def _inert(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text[:1] == "\t" else text


def _headings(table: Table, leading: tuple[object, ...]) -> list[str]:
    indexed = (*leading, table.data.dims[0]) if leading else ()
    before = [printable(axis_title(dim)) for dim in indexed]
    before += [table.title(0)] * (table.coordinate(0) is not None)
    has_coordinate = table.coordinate(1) is not None
    is_matrix = table.data.ndim == 2 and not has_coordinate and not table.part(0).steps
    if isinstance(table, RaggedTable) or (is_matrix and not before):
        return []
    headings = table.headings(range(table.columns), _WHOLE, _inert)
    names = [name if has_coordinate else f"{index} {name}".strip() for index, name in headings]
    return [*map(_inert, before), *names]


def _batches(table: Table) -> Iterator[range]:
    step = max(_CELLS_AT_ONCE // max(table.columns, 1), 1)
    step = _RAGGED_ROWS_AT_ONCE if isinstance(table, RaggedTable) else step
    return (range(start, min(start + step, table.rows)) for start in range(0, table.rows, step))


def _lines(table: Table, rows: range) -> list[list[str]]:
    lines = table.cells(rows, range(table.width(rows)), _WHOLE, _inert)
    if isinstance(table, RaggedTable):
        lines = [line[1 : 1 + int(line[0])] for line in lines]
    if coordinates := table.coordinates(0, rows, _WHOLE, _inert):
        lines = [[coordinate, *line] for coordinate, line in zip(coordinates, lines, strict=True)]
    return lines
