"""The plane that the image view shows, and its values reduced to the pixels of a screen."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.numbers import finite_sample
from h5loupe.reader.threads import map_in_threads
from h5loupe.render.placement import Placement
from h5loupe.render.reduce import Edges, Method, Reduction
from h5loupe.render.scene import Window
from h5loupe.render.ticks import Ruler
from h5loupe.state.subject import Showing
from h5loupe.state.views.coordinates import image_axis
from h5loupe.state.views.part import Part

type Span = tuple[float, float]

COLOUR_DEPTHS = (3, 4)
_SAMPLE_SIZE = 2**15
_BAND_BYTES = 2**22


@dataclass(frozen=True, eq=False)
class Spread:
    """How the values of a plane are distributed."""

    sample: NDArray[Any]
    """Some of the finite ones."""
    low: float
    high: float
    """The extremes of the finite ones; NaN if there are none."""
    bad: int
    sampled: bool = False
    thumbnail: Any = None
    """The whole plane, small."""


@dataclass(frozen=True, eq=False)
class Binned:
    values: NDArray[Any]
    edges: tuple[Edges, Edges]
    spread: Spread

    @property
    def sampled(self) -> bool:
        return self.spread.sampled

    @property
    def factors(self) -> tuple[int, ...]:
        """The most rows and columns in one bin."""
        return tuple(int(np.diff(edges).max()) for edges in self.edges)


def channel_axis(showing: Showing) -> int | None:
    """Of three kept axes, the one that can be red, green and blue."""
    if len(showing.kept) != 3 or showing.array is None or showing.array.dtype.kind == "c":
        return None
    first, _, last = sorted(showing.kept)
    depths = {axis: len(showing.axes[axis]) for axis in (last, first)}  # type: ignore[arg-type]
    return next((axis for axis, depth in depths.items() if depth in COLOUR_DEPTHS), None)


class Plane:
    """Rows, columns and perhaps channels. Windows, boxes and probes are kept as settings."""

    def __init__(self, showing: Showing) -> None:
        channel = channel_axis(showing)
        sides = sorted(set(showing.kept) - {channel}, reverse=showing.state.transposed)
        self.showing = showing
        self.is_colour = channel is not None
        self.part = Part(showing, (*sides, *([] if channel is None else [channel])))

    @cached_property
    def y(self) -> Placement:
        return image_axis(self.part, 0).placement

    @cached_property
    def x(self) -> Placement:
        return image_axis(self.part, 1).placement

    @cached_property
    def upwards(self) -> bool:
        """Whether the first row is at the bottom."""
        by_nature = image_axis(self.part, 0).upwards and not self.is_colour
        return by_nature != self.showing.setting("flip", False)

    @property
    def whole(self) -> tuple[Span, Span]:
        rows, columns = self.part.shape[:2]
        return (0.0, float(rows)), (0.0, float(columns))

    @property
    def visible(self) -> tuple[Span, Span]:
        """The positions in view, along the rows and the columns."""
        return self.part.recall("image zoom", 2) or self.whole

    @property
    def box(self) -> tuple[slice, slice] | None:
        spans = self.part.recall("image box", 2)
        return spans and (slice(*spans[0]), slice(*spans[1]))

    @property
    def probe(self) -> tuple[int, int] | None:
        return self.part.recall("image probe", 2)

    def window(self, spans: tuple[Span, Span]) -> Window:
        rows, columns = spans
        top, bottom = rows[::-1] if self.upwards else rows
        return Window(*columns, top, bottom)

    def rulers(self) -> tuple[Ruler, Ruler]:
        """For the horizontal and the vertical side of what is in view."""
        left, right, top, bottom = self.window(self.visible)
        return self.x.ruler(left, right), self.y.ruler(bottom, top)

    def binned(
        self, spans: tuple[Span, Span], pixels: tuple[int, int], method: Method, draft: bool
    ) -> Binned:
        def compute() -> Binned:
            edges = self.y.bins(*spans[0], pixels[0]), self.x.bins(*spans[1], pixels[1])
            return _bin(self.part, edges, method, draft)

        shelf = "whole planes" if spans == self.whole else "zoomed planes"
        return self.part.remembered((shelf, spans, pixels, method), draft, compute)

    def spread(self, pixels: tuple[int, int], method: Method, draft: bool) -> Spread:
        """Of the whole plane, so that colours hold still under zoom and pan."""

        def compute() -> Spread:
            binned = self.binned(self.whole, pixels, method, draft)
            step = max(binned.values.shape[:2]) // 64 + 1
            spread = replace(binned.spread, thumbnail=binned.values[::step, ::step].copy())
            if method == "mean":
                return spread
            # The extremes of bins lie to one side of the values, and it is they that are painted.
            return replace(spread, sample=finite_sample(binned.values, _SAMPLE_SIZE))

        return self.part.remembered(("spreads", method), draft, compute)


def _bin(part: Part, edges: tuple[Edges, Edges], method: Method, draft: bool) -> Binned:
    part = part.narrowed(*(slice(int(axis[0]), int(axis[-1])) for axis in edges))
    scan = part.scan([len(axis) - 1 for axis in edges], draft)
    if scan.sampled:
        (key,) = scan.keys
        values = part[key]
        rows, columns = (
            axis[0] + np.arange(count + 1) * along.step
            for axis, count, along in zip(edges, values.shape, key, strict=False)
        )
        return Binned(values, (rows, columns), _merged([_spread(values, _SAMPLE_SIZE)], True))

    reduction = Reduction([axis - axis[0] for axis in edges], method)
    size = math.prod(part.shape)
    # The mean of two phases on either side of the cut would point the opposite way.
    averages_complex = part.component == "phase" and method == "mean"

    def take(band: tuple[tuple[int, int], NDArray[Any]]) -> Spread:
        origin, stored = band
        values = part.numbers(stored)
        reduction.add(origin, stored if averages_complex else values)
        return _spread(values, -(-_SAMPLE_SIZE * values.size // size))

    spreads, unread = [], size
    for key in scan.keys:
        block = part.read(key)
        spreads += map_in_threads(take, _bands((key[0].start, key[1].start), block))
        unread -= block.size
    if scan.unwritten:
        stored = part.read(scan.unwritten)
        reduction.fill(stored if averages_complex else part.numbers(stored))
        fill = _spread(part.numbers(stored), _SAMPLE_SIZE)
        spreads.append(Spread(fill.sample, fill.low, fill.high, unread if fill.bad else 0))
    values = part.numbers(reduction.result())
    return Binned(values, edges, _merged(spreads, False))


def _bands(
    origin: tuple[int, int], block: NDArray[Any]
) -> list[tuple[tuple[int, int], NDArray[Any]]]:
    """Pieces that stay in the processor's cache, cut across the axis that varies slowest."""
    axis = int(abs(block.strides[1]) > abs(block.strides[0]))
    step = max(1, _BAND_BYTES * block.shape[axis] // block.nbytes)
    (top, left), starts = origin, range(0, block.shape[axis], step)
    if axis:
        return [((top, left + start), block[:, start : start + step]) for start in starts]
    return [((top + start, left), block[start : start + step]) for start in starts]


def _spread(values: NDArray[Any], most: int) -> Spread:
    low, high, size = values.min(), values.max(), values.size
    if not (np.isfinite(low) and np.isfinite(high)):
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if values.size else (math.nan, math.nan)
    return Spread(finite_sample(values, most), low, high, size - values.size)


def _merged(spreads: list[Spread], sampled: bool) -> Spread:
    known = [spread for spread in spreads if spread.sample.size]
    return Spread(
        np.concatenate([spread.sample for spread in spreads]),
        min((spread.low for spread in known), default=math.nan),
        max((spread.high for spread in known), default=math.nan),
        sum(spread.bad for spread in spreads),
        sampled,
    )
