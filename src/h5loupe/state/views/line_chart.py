"""From a series to the curves that are drawn: every point, an envelope, or a scatter."""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.render.colour import Scale, fitting_scale
from h5loupe.render.curves import Chart, Curve
from h5loupe.render.ticks import Ruler
from h5loupe.state.views.line_series import Series
from h5loupe.state.views.line_survey import Survey, Values, blocks_of, survey_in_view, survey_of
from h5loupe.state.views.typed_limits import Limits

type Span = tuple[float, float]

_MOST_POINTS = 36_000
"""Of all the curves and bands together: with their outlines, they stay under a megabyte."""
_SCATTER_CELLS = 600


@dataclass(frozen=True)
class Framing:
    """What the user has chosen."""

    x_scale: str = "linear"
    y_scale: str = "linear"
    zoom: Span | None = None
    """The range of x, after its scale."""
    y_range: Limits = (None, None)
    joined: bool | None = None


@dataclass(frozen=True, eq=False)
class Trace:
    chart: Chart
    whole: Ruler
    """The x axis when nothing is zoomed."""
    survey: Survey
    """What is in view."""
    points_per_column: int = 1


@dataclass(frozen=True, eq=False)
class _Scatter:
    curves: tuple[Curve, ...]
    sampled: bool


def trace_of(series: Series, framing: Framing, columns: int, draft: bool) -> Trace:
    columns = max(min(columns, _MOST_POINTS // (2 * series.columns)), 1)
    survey = survey_of(series, 0, len(series), draft)
    whole = _x_ruler(series, survey, framing.x_scale)
    x = _spanning(whole, *whole.scale.inverse(framing.zoom).tolist()) if framing.zoom else whole
    if survey.is_ascending:
        survey = survey_in_view(series, x.start, x.stop, columns, draft)
    y = _y_ruler(series, survey, x, framing)
    joined = survey.is_ascending if framing.joined is None else framing.joined
    gaps = survey.left[survey.broken]
    most = _MOST_POINTS // series.columns
    if joined and survey.is_ascending:
        most = min(most, 4 * columns)
    if survey.is_pointwise and len(survey) <= most:
        curves = _curves(series, survey.left, survey.low, None)
    elif joined and survey.is_ascending:
        count = int((survey.stops - survey.starts).sum())
        chart = Chart(x, y, _envelope(series, survey, x, columns), gaps=gaps)
        return Trace(chart, whole, survey, math.ceil(count / columns))
    else:
        curves, joined = _scatter(series, survey, x, y, draft), False
    return Trace(Chart(x, y, curves, joined, gaps), whole, survey)


def _spanning(ruler: Ruler, start: float, stop: float) -> Ruler:
    if start / 2 == stop / 2:
        start, stop = ruler.scale.around(start)
    return replace(ruler, start=start, stop=stop)


def _extremes(lows: Values, highs: Values, scale: Scale) -> Span:
    values = np.concatenate([lows.ravel(), highs.ravel()])
    values = values[values > 0] if scale.name == "log" else values[~np.isnan(values)]
    return (float(values.min()), float(values.max())) if values.size else (1.0, 1.0)


def _padded(ruler: Ruler, share: float) -> Ruler:
    ends = ruler.scale.between([-share, 1 + share], ruler.start, ruler.stop)
    if not np.isfinite(ruler.scale.forward(ends)).all():
        return ruler
    return replace(ruler, start=float(ends[0]), stop=float(ends[1]))


def _x_ruler(series: Series, survey: Survey, name: str) -> Ruler:
    ruler, right = series.x_ruler, survey.right
    if survey.sampled:
        right = np.append(right, series.x(slice(len(series) - 1, len(series))))
    if name != "linear" and ruler.epoch is None and len(survey):
        ruler = replace(ruler, scale=fitting_scale(name, right, right.max()))
    ruler = _spanning(ruler, *_extremes(survey.left, right, ruler.scale))
    # A margin keeps the first and the last point off the frame.
    return _padded(ruler, 0.02 if len(series) < 200 or not survey.is_ascending else 0.004)


def _y_ruler(series: Series, survey: Survey, x: Ruler, framing: Framing) -> Ruler:
    ruler = series.y_ruler
    if (inside := (survey.right >= x.start) & (survey.left <= x.stop)).sum() > 1:
        survey = survey[inside]
    if framing.y_scale != "linear" and ruler.epoch is None:
        highest = np.fmax.reduce(survey.high, axis=None, initial=-sys.float_info.max)
        ruler = replace(ruler, scale=fitting_scale(framing.y_scale, survey.high, highest))
    ruler = _padded(_spanning(ruler, *_extremes(survey.low, survey.high, ruler.scale)), 0.05)
    low, high = (
        automatic if chosen is None or not np.isfinite(ruler.scale.forward(chosen)) else chosen
        for chosen, automatic in zip(framing.y_range, (ruler.start, ruler.stop), strict=True)
    )
    return _spanning(ruler, low, high)


def _curves(series: Series, x: Values, low: Values, high: Values | None) -> tuple[Curve, ...]:
    count, top = len(series.names), low if high is None else high
    return tuple(
        Curve(
            name,
            colour,
            x,
            low[:, column],
            None if high is None else high[:, column],
            (low[:, count + column], top[:, 2 * count + column]) if series.errors else None,
        )
        for column, (name, colour) in enumerate(zip(series.names, series.colours, strict=True))
    )


def _envelope(series: Series, survey: Survey, x: Ruler, columns: int) -> tuple[Curve, ...]:
    """The extremes of the buckets that start in each column of pixels."""
    owners = np.floor(np.clip(x.fractions(survey.left) * columns, -1, columns))
    starts = np.flatnonzero(np.diff(owners, prepend=-2))
    places = survey.left[starts] / 2 + survey.left[np.append(starts[1:], len(survey)) - 1] / 2
    low, high = np.fmin.reduceat(survey.low, starts), np.fmax.reduceat(survey.high, starts)
    return _curves(series, places, low, high)


def _scatter(series: Series, survey: Survey, x: Ruler, y: Ruler, draft: bool) -> tuple[Curve, ...]:
    """A point for each cell of a fine grid that holds any."""

    def thin(blocks: Iterable[tuple[Values, NDArray[Any]]]) -> _Scatter:
        taken = np.zeros((len(series.names), _SCATTER_CELLS + 1, _SCATTER_CELLS + 1), bool)
        for block_x, block_y in blocks:
            across = x.fractions(block_x)
            for cells, values in zip(taken, block_y.T, strict=False):
                up = y.fractions(values)
                inside = (across >= 0) & (across <= 1) & (up >= 0) & (up <= 1)
                cells[
                    tuple(
                        (part[inside] * _SCATTER_CELLS + 0.5).astype(int) for part in (across, up)
                    )
                ] = True
        curves = []
        for name, colour, cells in zip(series.names, series.colours, taken, strict=True):
            across, up = np.divide(np.nonzero(cells), _SCATTER_CELLS)
            points = x.scale.between(across, x.start, x.stop), y.scale.between(up, y.start, y.stop)
            curves.append(Curve(name, colour, *points))
        return _Scatter(tuple(curves), survey.sampled)

    if survey.is_pointwise:
        return thin([(survey.left, survey.low)]).curves
    name = ("scatters", series.source, x, y)
    return series.part.remembered(name, draft, lambda: thin(blocks_of(series, draft))).curves
