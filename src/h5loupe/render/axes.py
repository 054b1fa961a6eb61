"""The frame, ticks and titles around a plot, as shapes of a scene."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from h5loupe.render.scene import Box, Polyline, Rectangle, Shape, Text, text_width
from h5loupe.render.text import shorten
from h5loupe.render.ticks import Ruler, Ticks

BOTTOM_MARGIN = 38
_TICK = 4
_TITLE_ROOM = 20
_LONGEST_NAME = 20


def x_pixels(box: Box, ruler: Ruler, values: ArrayLike) -> NDArray[np.float64]:
    return box.x + box.width * ruler.fractions(values)


def y_pixels(box: Box, ruler: Ruler, values: ArrayLike) -> NDArray[np.float64]:
    return box.bottom - box.height * ruler.fractions(values)


def left_margin(ruler: Ruler, height: float) -> int:
    """Room for the labels of a vertical axis. It has a floor, so that plots seldom shift."""
    widest = max(widest_label(ruler, height), text_width("00000"))
    return round(widest + _TICK + 4 + _TITLE_ROOM)


def widest_label(ruler: Ruler, height: float) -> float:
    return max(map(text_width, _vertical_ticks(ruler, height).labels), default=0)


def draw_axes(box: Box, x: Ruler, y: Ruler, *, grid: bool = False) -> list[Shape]:
    """The frame lies just outside the box, so that it covers no data."""
    frame = Box(box.x - 0.5, box.y - 0.5, box.width + 1, box.height + 1)
    return [
        *_horizontal_axis(box, x, grid),
        *vertical_axis(box, y, box.x - widest_label(y, box.height) - _TICK - 15, grid=grid),
        Rectangle(frame, stroke="border"),
    ]


def vertical_axis(
    box: Box, ruler: Ruler, title_x: float, *, right: bool = False, grid: bool = False
) -> list[Shape]:
    ticks = _vertical_ticks(ruler, box.height)
    rows = y_pixels(box, ruler, ticks.values)
    edge, outwards = (box.right, 1) if right else (box.x, -1)
    shapes: list[Shape] = [segments(edge, rows, edge + outwards * _TICK, rows, "muted")]
    if grid:
        shapes.append(segments(box.x, rows, box.right, rows, "border", opacity=0.45))
    for row, label in zip(rows, ticks.labels, strict=True):
        shapes.append(
            Text(edge + outwards * (_TICK + 3), row, label, "muted", "left" if right else "right")
        )
    middle, room = box.y + box.height / 2, max(box.height, 180)
    title = _title(ruler, ticks, room)
    return [*shapes, Text(title_x, middle, title, align="center", upright=False, max_width=room)]


def segments(
    x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike, colour: str, opacity: float = 1.0
) -> Polyline:
    """Separate hairlines, each on the middle of a pixel so that it is sharp."""
    ends = np.stack(np.broadcast_arrays(x0, y0, x1, y1, np.nan, np.nan), axis=-1)
    return Polyline(np.floor(ends.reshape(-1, 2)) + 0.5, stroke=colour, opacity=opacity)


def _horizontal_axis(box: Box, ruler: Ruler, grid: bool) -> list[Shape]:
    ticks = _shortened(ruler.ticks(max(3, int(box.width / 70))))
    columns = x_pixels(box, ruler, ticks.values)
    shapes: list[Shape] = [segments(columns, box.bottom, columns, box.bottom + _TICK, "muted")]
    if grid:
        shapes.append(segments(columns, box.y, columns, box.bottom, "border", opacity=0.45))
    free_from = -np.inf
    for column, label in sorted(zip(columns, ticks.labels, strict=True)):
        half = text_width(label) / 2
        if column - half >= free_from:
            shapes.append(Text(column, box.bottom + _TICK + 9, label, "muted", "center"))
            free_from = column + half + 4
    middle, room = box.x + box.width / 2, max(box.width, 90)
    title = _title(ruler, ticks, room)
    return [*shapes, Text(middle, box.bottom + 29, title, align="center", max_width=room)]


def _vertical_ticks(ruler: Ruler, height: float) -> Ticks:
    return _shortened(ruler.ticks(max(3, int(height / 45))))


def _shortened(ticks: Ticks) -> Ticks:
    return ticks._replace(labels=tuple(shorten(label, _LONGEST_NAME) for label in ticks.labels))


def _title(ruler: Ruler, ticks: Ticks, room: float) -> str:
    """The labels cannot be read without the note, so the title gives way to it."""
    if not ticks.note:
        return ruler.title
    letters = int((room - text_width(ticks.note)) / text_width("x"))
    return f"{shorten(ruler.title, max(letters, 4))}  {ticks.note}".strip()
