"""A series of any length as a bounded number of buckets, each with its minimum and maximum."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.reader.threads import map_in_threads
from h5loupe.render.reduce import Edges, Reduction, even_edges
from h5loupe.state.views.line_series import INDEX, Series

type Values = NDArray[np.float64]

_MOST_BUCKETS = 2**17
_SAMPLE_POINTS = 4096
_PIECE = 2**20


@dataclass(frozen=True, eq=False)
class Survey:
    """Every array has a row for each bucket. Buckets whose x is unknown are left out."""

    starts: Edges
    stops: Edges
    """The points in a bucket."""
    left: Values
    right: Values
    """Its least and greatest x."""
    low: Values
    high: Values
    """For each column of the series, the extremes that are finite, or NaN."""
    broken: NDArray[np.bool_]
    """Whether any value is missing."""
    sampled: bool = False

    def __len__(self) -> int:
        return len(self.starts)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, rows: Any) -> Survey:
        arrays = (self.starts, self.stops, self.left, self.right, self.low, self.high, self.broken)
        return Survey(*(array[rows] for array in arrays), self.sampled)  # type: ignore[call-arg]

    @cached_property
    def is_ascending(self) -> bool:
        return bool((self.right[:-1] <= self.left[1:]).all())

    @cached_property
    def is_pointwise(self) -> bool:
        return bool((self.stops - self.starts == 1).all())

    def between(self, low: float, high: float) -> Survey:
        """Of an ascending survey: the buckets in a range of x, and one more on either side."""
        first = int(np.searchsorted(self.right, low))
        last = int(np.searchsorted(self.left, high, "right"))
        return self[max(first - 1, 0) : last + 1]


def survey_of(series: Series, start: int, stop: int, draft: bool) -> Survey:
    """In ascending order of x, if x has an order."""
    shelf = "whole surveys" if stop - start == len(series) else "zoomed surveys"
    name = (shelf, series.source, series.columns, start, stop)
    return series.part.remembered(
        name, draft, lambda: _ordered(_survey(series, start, stop, draft))
    )


def survey_in_view(series: Series, low: float, high: float, columns: int, draft: bool) -> Survey:
    """For a series with ordered x: buckets finer than `columns` over a range of x."""
    start, stop = 0, len(series)
    while True:
        survey = survey_of(series, start, stop, True)
        inside = survey.between(low, high)
        is_fine = survey.is_pointwise if not survey.sampled else len(inside) > len(survey) / 2
        if is_fine or not len(inside) or (len(inside) >= 4 * columns and not survey.sampled):
            break
        # Beyond the last point of a sample there are more.
        first, last = int(inside.starts.min()), int(inside.stops.max())
        last = stop if last == survey.stops.max() else last
        if not survey.is_ascending or last - first > (stop - start) / 2:
            break
        start, stop = first, last
    survey = survey_of(series, start, stop, draft)
    return survey.between(low, high) if survey.is_ascending else survey


def blocks_of(series: Series, draft: bool) -> Iterator[tuple[Values, NDArray[Any]]]:
    """Every x and y, or a sample of them."""
    for key in series.part.scan([_SAMPLE_POINTS], draft, sparse=False).keys:
        yield series.x(key[0]), series.y(key[0])


def _ordered(survey: Survey) -> Survey:
    if (unknown := np.isnan(survey.left)).any():
        survey = survey[~unknown]
    return survey if survey.is_ascending or not survey[::-1].is_ascending else survey[::-1]


def _survey(series: Series, start: int, stop: int, draft: bool) -> Survey:
    count, most = stop - start, _MOST_BUCKETS // max(series.columns // 2, 1)
    is_even = series.source == INDEX and isinstance(series.part.indices(0), range)
    scan = series.part.narrowed(slice(start, stop)).scan(
        [_SAMPLE_POINTS], draft, sparse=is_even and not series.errors
    )
    spans = (slice(start + key[0].start, start + key[0].stop, key[0].step) for key in scan.keys)
    if scan.sampled or (count <= most and not scan.unwritten):
        read = [
            (np.arange(span.start, span.stop, span.step), series.x(span), series.y(span))
            for span in spans
        ]
        points, x, y = (np.concatenate(parts) for parts in zip(*read, strict=True))
        y = y.astype(np.float64, copy=False)
        return Survey(
            points,
            points + 1,
            x,
            x,
            y,
            y,
            np.isnan(y[:, : len(series.names)]).any(axis=1),
            scan.sampled,
        )

    # Buckets are shorter near the start, where a logarithmic axis spreads them out.
    early = start + np.geomspace(1, count, most // 16, endpoint=False).astype(np.int64)
    edges = np.union1d(even_edges(start, stop, most), early)
    low, high, left, right = (Reduction([edges], method) for method in ("fmin", "fmax") * 2)
    broken = Reduction([edges], "max")
    if not scan.unwritten:
        broken.add([start], np.zeros(1, bool))

    def take(piece: tuple[int, NDArray[Any]]) -> None:
        origin, y = piece
        low.add([origin], y)
        high.add([origin], y)
        if (missing := np.isnan(y[:, : len(series.names)])).any() or scan.unwritten:
            broken.add([origin], missing.any(axis=1))

    for span in spans:
        y = series.y(span)
        map_in_threads(
            take, [(span.start + at, y[at : at + _PIECE]) for at in range(0, len(y), _PIECE)]
        )
        if not is_even:
            x = series.x(span)
            left.add([span.start], x)
            right.add([span.start], x)
    if scan.unwritten:
        at = start + scan.unwritten[0].start
        low.fill(fill := series.y(slice(at, at + 1)))
        high.fill(fill)
        broken.fill(np.isnan(fill).any(axis=1))
    if is_even:
        indices: Any = series.part.indices(0)
        ends = indices.start + indices.step * np.array([edges[:-1], edges[1:] - 1], np.float64)
        sides = ends.min(axis=0), ends.max(axis=0)
    else:
        sides = left.result(), right.result()
    lows, highs = low.result().astype(np.float64), high.result().astype(np.float64)
    return Survey(edges[:-1], edges[1:], *sides, lows, highs, broken.result())
