"""A few rows of text as a static table: for a terminal, a saved notebook or a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from h5loupe.render.figure import inert, new_figure
from h5loupe.render.table import Table
from h5loupe.render.text import ELLIPSIS, format_count, shorten, without_maths

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FONT_POINTS = 9
_CHARACTER_INCHES = 0.605 * _FONT_POINTS / 72
_LINE_INCHES = 1.5 * _FONT_POINTS / 72


@dataclass(frozen=True)
class Sheet:
    """The first line is the headings. All text is printable."""

    lines: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    """For each column, whether it is aligned right."""
    caption: str = ""

    def as_text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.lines, strict=True)]
        pads = [str.rjust if numeric else str.ljust for numeric in self.numeric]
        lines = (zip(pads, line, widths, strict=True) for line in self.lines)
        return "\n".join(
            "  ".join(pad(text, width) for pad, text, width in line).rstrip() for line in lines
        )

    def as_html(self) -> str:
        def row(line: Sequence[str], tag: str) -> str:
            sides = ("right" if numeric else "left" for numeric in self.numeric)
            cells = zip(sides, map(escape, line), strict=True)
            return "".join(f'<{tag} style="text-align:{side}">{c}</{tag}>' for side, c in cells)

        body = "".join(f"<tr>{row(line, 'td')}</tr>" for line in self.lines[1:])
        head = (
            f"<caption>{escape(self.caption)}</caption><thead><tr>{row(self.lines[0], 'th')}</tr>"
        )
        return without_maths(f"<table>{head}</thead><tbody>{body}</tbody></table>")

    def as_figure(self) -> Figure:
        return text_figure(self.caption, self.as_text(), has_headings=True)


def corner_of(
    table: Table, title: str = "", rows: int = 20, columns: int = 10, cell: int = 32
) -> Sheet:
    """The first rows and columns of a table. An ellipsis marks where there are more."""
    down = range(min(rows, table.rows))
    across = range(min(columns, width := table.width(down)))
    headings = [shorten(name or index, cell) for index, name in table.headings(across, cell)]
    lines = [headings, *table.cells(down, across, cell)]
    numeric = [table.part(column).is_numeric for column in across]
    if table.data.ndim:
        coordinates = table.coordinates(0, down, cell)
        labels = coordinates or [str(table.indices[0][row]) for row in down]
        labels.insert(0, shorten(table.title(0), cell) if coordinates else "")
        lines = [[label, *line] for label, line in zip(labels, lines, strict=True)]
        numeric.insert(0, True)
    if width > columns:
        lines, numeric = [[*line, ELLIPSIS] for line in lines], [*numeric, True]
    if table.rows > rows:
        lines.append([ELLIPSIS] * len(numeric))
    count = format_count(table.rows, "row")
    return Sheet(lines, numeric, f"{title}, {count}" if title else count)


def text_figure(title: str, text: str, *, has_headings: bool = False) -> Figure:
    """Lines in a font of fixed width, on a figure that just holds them."""
    lines = text.expandtabs(4).split("\n")
    width = max(map(len, [title, *lines])) * _CHARACTER_INCHES + 0.4
    height = (len(lines) + 2) * _LINE_INCHES + 0.2
    figure = new_figure(max(width, 2.0), height)
    style = {"family": "monospace", "size": _FONT_POINTS, "va": "top"}
    for number, line in enumerate([title, "", *lines]):
        weight = "bold" if number == 0 or (has_headings and number == 2) else "normal"
        place = (0.2, height - 0.12 - number * _LINE_INCHES)
        figure.text(*place, inert(line), style, weight=weight, transform=figure.dpi_scale_trans)
    return figure
