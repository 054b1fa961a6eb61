"""The point of a line plot that the pointer means, and its exact values."""

from typing import Any

import numpy as np

from h5loupe.render.text import format_value
from h5loupe.state.frames import Viewport
from h5loupe.state.views.coordinates import (
    coordinate_text,
    element_text,
    place_text,
)
from h5loupe.state.views.line_chart import Trace
from h5loupe.state.views.line_series import Series

_REACH_PIXELS = 3
_MOST_POINTS = 2**22


def describe_nearest(
    series: Series, trace: Trace, x: float, y: float, viewport: Viewport
) -> dict[str, Any]:
    """The "text" for the point nearest to scaled coordinates, and where to "mark" it.

    Along a line it is the nearest in x. Among several points in one pixel it is the nearest in y,
    so that a spike can be pointed at.
    """
    chart, survey, count = trace.chart, trace.survey, len(series.names)
    if not len(survey) or not (survey.is_ascending or survey.is_pointwise):
        return {"text": ""}
    at_x = float(chart.x.fractions([chart.x.scale.inverse(x)])[0])
    at_y = float(chart.y.fractions([chart.y.scale.inverse(y)])[0])

    def nearest(xs: Any, ys: Any) -> tuple[int, int]:
        across = np.abs(chart.x.fractions(xs) - at_x)[:, None] * viewport.width
        down = (
            np.nan_to_num(np.abs(chart.y.fractions(ys) - at_y), nan=9, posinf=8) * viewport.height
        )
        across = np.nan_to_num(across, nan=np.inf)
        if survey.is_ascending:
            reach = _REACH_PIXELS if len(survey) > viewport.width else 0
            distances = np.where(across <= across.min() + reach, down + across / 100, np.inf)
        else:
            distances = np.hypot(across, down)
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        return int(row), int(column) % count

    bucket, _ = nearest(survey.left, np.hstack([survey.low[:, :count], survey.high[:, :count]]))
    start = int(survey.starts[bucket])
    span = slice(start, min(int(survey.stops[bucket]), start + _MOST_POINTS))
    xs, ys = series.x(span), series.y(span)[:, :count]
    row, curve = nearest(xs, ys)
    mark = [float(chart.x.scale.forward(xs[row])), float(chart.y.scale.forward(ys[row, curve]))]
    return {
        "text": _text(series, start + row, curve),
        "mark": mark if np.isfinite(mark).all() else None,
    }


def _text(series: Series, point: int, curve: int) -> str:
    part, here = series.part, slice(point, point + 1)
    key = (point, curve)[: len(part.axes)]
    if series.fields:
        stored = part.showing.subject.type
        field_type = stored.field(series.fields[curve]) if stored else None
        value = format_value(series.stored_y(here)[curve][0], field_type)
    else:
        value = element_text(part, key)
    if series.errors:
        value += f" ± {format_value(series.errors.read((here,)).ravel()[curve])}"
    lines = [value, series.names[curve] if len(series.names) > 1 else "", place_text(part, key[:1])]
    if series.source[0] in ("field", "dataset"):
        lines.insert(2, f"{series.x_ruler.title} = {coordinate_text(series.stored_x(here)[0])}")
    return "\n".join(filter(None, lines))
