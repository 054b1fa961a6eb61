"""Any array as a table. A frame holds the cells around those on screen, and no others."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from h5loupe import limits
from h5loupe.analysis.numbers import is_numeric
from h5loupe.errors import CancelledError, Error
from h5loupe.render.csv import as_tsv
from h5loupe.render.sheet import Sheet, corner_of
from h5loupe.render.table import RaggedTable, Table, table_of
from h5loupe.render.text import element_type, enum_names, format_count, printable, shorten
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.node_text import address, path_at, referenced
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.view_state import Change
from h5loupe.state.views.base import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIRST_WINDOW = (50, 20)
_LARGEST_WINDOW = (300, 120)
_CELL_CHARACTERS = 120
_FEW_VALUES = 8
_MOST_COPIED = 1_000_000
_MOST_POSITIONS = 2**50
"""A browser counts in floats. The Slice box reaches what lies beyond."""


class TableView(View):
    """A viewer's place is {"key", "rows", "columns"}, the last two as [start, stop]."""

    name = "table"
    pane = "table"
    roles = ("row", "column")

    def rank(self, subject: Subject) -> int:
        array = subject.array
        if array is None:
            return 0
        if array.size <= _FEW_VALUES or array.dtype.names:
            return 7
        is_enum_list = array.ndim == 1 and bool(enum_names(subject.type))
        return 2 if is_numeric(array.dtype) and not is_enum_list else 6

    def accepts(self, showing: Showing) -> bool:
        return len(showing.kept) <= 2

    def frame(self, showing: Showing, viewport: Viewport, draft: bool) -> Frame:
        table = table_shown(showing)
        if not table.rows or not table.columns:
            return Frame({"kind": "note", "text": _why_empty(showing)}, status=_status(table))
        # The key stays while sliders move and rows are appended, and so does the scrolling.
        key = f"{address(showing.subject.path)} {showing.kept} {len(table.parts)}"
        key += f" {[index[:2] for index in table.indices]}"
        place = viewport.place if viewport.place.get("key") == key else {}
        rows = _window(place.get("rows"), table.rows, 0)
        try:
            window = _window_of(table, rows, place.get("columns"))
        except CancelledError:
            raise
        except Error as error:
            if not (rows.start or place.get("columns", [0])[0]):
                raise
            # One bad chunk must not take away the scroll bars that lead back from it.
            window = {"error": printable(str(error))}
        return Frame({"kind": "grid", "key": key, **window}, status=_status(table))

    def react(self, showing: Showing, gesture: Gesture, viewport: Viewport) -> Change | None:
        return Change(path=path_at(gesture["address"])) if gesture["type"] == "choose" else None

    def answer(self, showing: Showing, question: Gesture, viewport: Viewport) -> Frame | None:
        table = table_shown(showing)
        if question["type"] == "locate":
            return Frame(_located(table, question["axis"], question["text"]))
        rows = range(table.rows)[slice(*question["rows"])]
        count = len(rows) * len(range(*question["columns"]))
        if count > _MOST_COPIED:
            return Frame({"error": f"That is {count:,} cells. Use Save for more than a million."})
        columns = range(table.width(rows))[slice(*question["columns"])]
        if not (rows and columns):
            return Frame({"text": "", "said": ""})
        if question["type"] == "copy":
            said = f"Copied {format_count(len(rows) * len(columns), 'cell')}."
            return Frame({"text": as_tsv(table, rows, columns), "said": said})
        return Frame({"text": table.cells(rows, columns, limits.attribute_characters)[0][0]})

    def figure(self, showing: Showing) -> Figure:
        return _sheet(showing).as_figure()

    def html(self, showing: Showing) -> str:
        return _sheet(showing).as_html()


def table_shown(showing: Showing) -> Table:
    def made() -> Table:
        subject = showing.subject
        exact = subject.exact if not showing.state.projection else None
        type = subject.type if not showing.state.projection else None
        indices: list[Any] = [showing.axes[axis] for axis in showing.kept]
        return table_of(showing.data, type, exact and (showing.select(exact[0]), exact[1]), indices)

    return showing.subject.bulk(("table", showing.key), made)


def _sheet(showing: Showing) -> Sheet:
    return corner_of(table_shown(showing), printable(showing.subject.path))


def _window_of(table: Table, rows: range, wanted_columns: Sequence[int] | None) -> dict[str, Any]:
    columns = _window(wanted_columns, width := table.width(rows), 1)
    headings = table.headings(columns, _CELL_CHARACTERS)
    numeric = [table.part(column).is_numeric for column in columns]
    cells = _points_aligned(table.cells(rows, columns, _CELL_CHARACTERS), numeric)
    return {
        "size": [min(table.rows, _MOST_POSITIONS), min(width, _MOST_POSITIONS)],
        "ragged": isinstance(table, RaggedTable),
        "origin": [rows.start, columns.start],
        "cells": cells,
        "links": _links(table, rows, columns),
        "numeric": numeric,
        "widths": _widths(len(table.parts), columns, headings, cells),
        "columns": [[index, shorten(name, _CELL_CHARACTERS)] for index, name in headings],
        "indices": [str(table.indices[0][row]) for row in rows] if table.data.ndim else [],
        "coordinates": table.coordinates(0, rows, _CELL_CHARACTERS),
        "titles": [_title(table, axis) for axis in (0, 1)],
    }


def _window(wanted: Sequence[int] | None, length: int, axis: int) -> range:
    start, stop = wanted or (0, _FIRST_WINDOW[axis])
    count = min(max(stop - start, 1), _LARGEST_WINDOW[axis], length)
    start = max(min(start, length - count), 0)
    return range(start, start + count)


def _points_aligned(cells: list[list[str]], numeric: list[bool]) -> list[list[str]]:
    """Numbers get trailing spaces that put their decimal points under each other."""
    columns = []
    for texts, is_numeric_column in zip(zip(*cells, strict=True), numeric, strict=True):
        if is_numeric_column and not any(text.endswith("j") for text in texts):
            tails = [len(text) - text.find(".") if "." in text else 0 for text in texts]
            longest = max(tails)
            texts = tuple(
                text + " " * (longest - tail) * bool(tail)
                for text, tail in zip(texts, tails, strict=True)
            )
        columns.append(texts)
    return [list(row) for row in zip(*columns, strict=True)]


def _widths(
    parts: int, columns: range, headings: list[tuple[str, str]], cells: list[list[str]]
) -> list[int]:
    """The characters that each part needs here. The pattern repeats along the row."""
    widths = [0] * parts
    for column, heading, texts in zip(columns, headings, zip(*cells, strict=True), strict=True):
        widths[column % parts] = max(widths[column % parts], *map(len, (*heading, *texts)))
    return widths


def _links(table: Table, rows: range, columns: range) -> list[list[str | None]] | None:
    types = [table.part(column).type for column in columns]
    if not any((element := element_type(type)) and element.kind == "reference" for type in types):
        return None
    vectors = zip(table.values(rows, columns), types, strict=True)
    by_column = [[referenced(value, type) for value in values] for values, type in vectors]
    return [list(row) for row in zip(*by_column, strict=True)]


def _title(table: Table, axis: int) -> str:
    return (
        shorten(table.title(axis), _CELL_CHARACTERS) if table.coordinate(axis) is not None else ""
    )


def _located(table: Table, axis: int, text: str) -> dict[str, Any]:
    """The position of a row or a column, given its index as it is shown."""
    noun = ("row", "column")[axis]
    indices = table.indices[axis] if axis < table.data.ndim else range(1)
    typed = re.fullmatch(r"(-?[0-9]{1,20})(?:e([0-9]{1,2}))?", re.sub(r"[\s,_]", "", text.lower()))
    if not typed:
        return {"error": f"Type the number of a {noun}, such as {indices[-1]:,}."}
    index = int(typed[1]) * 10 ** int(typed[2] or 0)
    if -len(indices) <= index < 0:
        index = indices[index]
    if index not in indices:
        ends = f"{indices[0]:,} to {indices[-1]:,}"
        return {"error": f"There is no {noun} {index:,} here: they run from {ends}."}
    if (position := indices.index(index)) >= _MOST_POSITIONS:
        return {"error": f"That is too far to scroll. Type {index}: in the Slice box."}
    return {"position": position * (len(table.parts) if axis else 1)}


def _why_empty(showing: Showing) -> str:
    if 0 in showing.shape:
        return f"No values: axis {showing.shape.index(0)} has length 0."
    return "No values are selected." if 0 in showing.data.shape else "The records have no fields."


def _status(table: Table) -> str:
    if isinstance(table, RaggedTable):
        return f"{format_count(table.rows, 'row')}, each with a length of its own"
    size = f"{format_count(table.rows, 'row')}, {format_count(table.columns, 'column')}"
    return f"{size}; an empty cell holds the fill value" if table.fills else size
