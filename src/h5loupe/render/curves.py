"""Curves between two rulers, drawn as a scene or by matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.render.axes import draw_axes, segments, x_pixels, y_pixels
from h5loupe.render.figure import apply_rulers, axis_values, inert
from h5loupe.render.scene import (
    Box,
    Clipped,
    Dots,
    IndexedBitmap,
    Polyline,
    Rectangle,
    Shape,
    Text,
    text_width,
)
from h5loupe.render.text import shorten
from h5loupe.render.ticks import Ruler

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Values = NDArray[np.float64]

LEGEND_ROW = 18
_MOST_DOTS = 6000
_MOST_RASTER_PIXELS = 800_000
_FAR = 1e5
"""Points further out than this many pixels are drawn in, since canvases lose precision there."""


@dataclass(frozen=True, eq=False)
class Curve:
    """NaN makes a gap."""

    name: str
    colour: str
    x: Values
    y: Values
    top: Values | None = None
    """For an envelope: the maxima, with the minima in `y`."""
    band: tuple[Values, Values] | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    x: Ruler
    y: Ruler
    curves: tuple[Curve, ...]
    joined: bool = True
    gaps: Values | None = None
    """Where there are gaps, marked because one may be too narrow to see."""


def draw_chart(box: Box, chart: Chart, region: str | None = None) -> list[Shape]:
    shapes: list[Shape] = []
    if not chart.joined and sum(len(curve.x) for curve in chart.curves) > _MOST_DOTS:
        shapes.append(_raster(box, chart))
    else:
        for curve in chart.curves:
            shapes += _draw_curve(box, chart, curve)
    if chart.gaps is not None and chart.gaps.size:
        columns = np.unique(np.floor(x_pixels(box, chart.x, chart.gaps)))
        shapes.append(segments(columns, box.bottom - 5, columns, box.bottom, "error"))
    return [*draw_axes(box, chart.x, chart.y, grid=True), Clipped(box, tuple(shapes), region)]


def draw_legend(curves: Sequence[Curve], left: float, right: float) -> tuple[list[Shape], int]:
    """Rows of names from the top of the scene, and the height that they take."""
    if len(curves) < 2:
        return [], 0
    shapes: list[Shape] = []
    x, y = left, LEGEND_ROW / 2 + 2
    for curve in curves:
        name = shorten(curve.name, 28)
        if x > left and x + 18 + text_width(name) > right:
            x, y = left, y + LEGEND_ROW
        shapes += [Rectangle(Box(x, y - 2, 13, 3), fill=curve.colour), Text(x + 18, y, name)]
        x += 28 + text_width(name)
    return shapes, round(y + LEGEND_ROW / 2) - 4


def plot_chart(axes: Axes, chart: Chart) -> None:
    handles = []
    for curve in chart.curves:
        x, y = axis_values(chart.x, curve.x), axis_values(chart.y, curve.y)
        if curve.band:
            axes.fill_between(x, *curve.band, color=curve.colour, alpha=0.25, linewidth=0)
        if curve.top is not None:
            x, y = x.repeat(2), np.column_stack([y, axis_values(chart.y, curve.top)]).ravel()
        marked = _lone(curve.y) if chart.joined and curve.top is None else None
        style: dict[str, Any] = {"linestyle": "-" if chart.joined else "none"}
        if not chart.joined or (marked is not None and marked.any()):
            style |= {"marker": ".", "markersize": 3, "markevery": marked}
        handles += axes.plot(x, y, color=curve.colour, linewidth=1, **style)
    if chart.gaps is not None and chart.gaps.size:
        at = axis_values(chart.x, chart.gaps)
        axes.vlines(at, 0, 0.015, "red", linewidth=0.8, transform=axes.get_xaxis_transform())
    if len(handles) > 1:
        # A leading space, or matplotlib would leave out a name that starts with an underscore.
        names = [
            inert(curve.name).replace("_", " _", curve.name.startswith("_"))
            for curve in chart.curves
        ]
        axes.legend(handles, names, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    axes.grid(alpha=0.25)
    apply_rulers(axes, chart.x, chart.y)


def _draw_curve(box: Box, chart: Chart, curve: Curve) -> list[Shape]:
    def rows(values: Values) -> Values:
        return y_pixels(box, chart.y, values).clip(-_FAR, _FAR)

    x, y = x_pixels(box, chart.x, curve.x).clip(-_FAR, _FAR), rows(curve.y)
    shapes: list[Shape] = []
    if curve.band and chart.joined:
        shapes.append(
            Polyline(_outline(x, *map(rows, curve.band)), fill=curve.colour, opacity=0.25)
        )
    elif curve.band:
        shapes.append(segments(x, rows(curve.band[0]), x, rows(curve.band[1]), curve.colour, 0.6))
    points = np.column_stack([x, y])
    if curve.top is not None:
        opacity = 1.0 if len(chart.curves) == 1 else 0.75
        outline = _outline(x, y, rows(curve.top))
        shapes.append(Polyline(outline, curve.colour, curve.colour, opacity=opacity))
    elif chart.joined:
        shapes.append(Polyline(points, curve.colour, width=1.5 if len(x) < box.width else 1))
    is_sparse = len(x) * 8 < box.width
    dotted = ~np.isnan(y) if is_sparse or not chart.joined else _lone(y)
    return [*shapes, Dots(points[dotted], curve.colour, 2.5 if is_sparse else 1.5)]


def _lone(values: Values) -> NDArray[np.bool_]:
    """Points between two gaps, which no line would show."""
    missing = np.pad(np.isnan(values), 1, constant_values=True)
    return missing[:-2] & ~missing[1:-1] & missing[2:]


def _outline(x: Values, low: Values, high: Values) -> Values:
    """One polygon for each run without NaN."""
    known = np.pad(~np.isnan(x + low + high), 1)
    upper, lower = np.column_stack([x, high]), np.column_stack([x, low])
    pieces = [np.empty((0, 2))]
    for start, stop in np.flatnonzero(np.diff(known)).reshape(-1, 2):
        pieces += [upper[start:stop], lower[start:stop][::-1], upper[start : start + 1]]
        pieces.append(np.full((1, 2), np.nan))
    return np.concatenate(pieces)


def _raster(box: Box, chart: Chart) -> IndexedBitmap:
    """Too many points to send, as a picture of two by two pixels each."""
    shrink = min(1.0, (_MOST_RASTER_PIXELS / (box.width * box.height)) ** 0.5)
    height, width = max(int(box.height * shrink), 2), max(int(box.width * shrink), 2)
    indices, palette = np.zeros((height, width), np.uint8), np.zeros((256, 4), np.uint8)
    for index, curve in enumerate(chart.curves, 1):
        palette[index] = (*bytes.fromhex(curve.colour[1:]), 255)
        across, down = chart.x.fractions(curve.x), 1 - chart.y.fractions(curve.y)
        inside = (across >= 0) & (across <= 1) & (down >= 0) & (down <= 1)
        row, column = (
            (down[inside] * (height - 2)).astype(int),
            (across[inside] * (width - 2)).astype(int),
        )
        for right, below in np.ndindex(2, 2):
            indices[row + below, column + right] = index
    return IndexedBitmap(box, indices, palette)
