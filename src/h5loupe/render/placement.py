"""Where the elements of one axis of an image lie.

Positions run from 0 to the number of elements and are proportional to the coordinate, so with
even spacing a position is an index.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from h5loupe.render.reduce import Edges, even_edges
from h5loupe.render.ticks import Ruler

_EVEN_WITHIN = 0.02


@dataclass(frozen=True, eq=False)
class Placement:
    length: int
    whole: Ruler
    """From the outer edge of the first element to that of the last."""
    boundaries: NDArray[np.float64] | None = None
    """With uneven spacing: the position of each edge."""

    @classmethod
    def from_edges(cls, edges: NDArray[np.float64], ruler: Ruler) -> Placement:
        """From strictly monotonic coordinates of the edges."""
        length = len(edges) - 1
        whole = replace(ruler, start=float(edges[0]), stop=float(edges[-1]))
        positions = whole.fractions(edges) * length
        is_even = np.abs(positions - np.arange(length + 1)).max() < _EVEN_WITHIN
        return cls(length, whole, None if is_even else positions)

    def coordinates(self, positions: ArrayLike) -> NDArray[np.float64]:
        step = (self.whole.stop - self.whole.start) / self.length
        return self.whole.start + np.asarray(positions) * step

    def ruler(self, start: float, stop: float) -> Ruler:
        first, last = self.coordinates([start, stop]).tolist()
        return replace(self.whole, start=first, stop=last)

    def positions(self, indices: ArrayLike) -> NDArray[np.float64]:
        """Of the leading edges of elements. Add a half to an index for its middle."""
        if self.boundaries is None:
            return np.asarray(indices, np.float64)
        return np.interp(np.asarray(indices), np.arange(self.length + 1), self.boundaries)

    def index(self, position: float) -> int:
        if self.boundaries is not None:
            position = int(np.searchsorted(self.boundaries, position, "right")) - 1
        return min(max(math.floor(position), 0), self.length - 1)

    def span(self, one: float, other: float) -> slice:
        """The elements that reach in between two positions: at least one."""
        low, high = sorted((one, other))
        hair = (high - low) / 1e9
        return slice(self.index(low + hair), self.index(high - hair) + 1)

    def bins(self, low: float, high: float, pixels: int) -> Edges:
        """Groups of elements such that each group gets at least one of the pixels."""
        span = self.span(low, high)
        if self.boundaries is None:
            return even_edges(span.start, span.stop, pixels)
        owners = self._pixels_of(np.arange(span.start, span.stop), low, high, pixels)
        starts = span.start + np.flatnonzero(np.diff(owners, prepend=-1))
        return np.append(starts, span.stop)

    def spread(
        self, edges: Edges, low: float, high: float, pixels: int
    ) -> tuple[NDArray[np.intp] | None, float, float]:
        """The bin that each pixel of a bitmap shows (None for one each), and the bitmap's ends."""
        if self.boundaries is None:
            return None, float(edges[0]), float(edges[-1])
        middles = low + (np.arange(pixels) + 0.5) * (high - low) / pixels
        shown = np.searchsorted(self.positions(edges[1:-1]), middles, "right")
        shown[self._pixels_of(edges[:-1], low, high, pixels)] = np.arange(len(edges) - 1)
        return shown, low, high

    def _pixels_of(self, indices: Edges, low: float, high: float, pixels: int) -> NDArray[np.intp]:
        places = (self.positions(indices + 0.5) - low) / (high - low) * pixels
        return np.clip(places, 0, pixels - 1).astype(np.intp)


def edges_around(centres: NDArray[np.float64]) -> NDArray[np.float64]:
    """Halfway between neighbours, and as far again beyond the ends."""
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5]) * max(1.0, abs(centres[0]) / 1e6)
    halves = np.diff(centres) / 2
    return np.concatenate(
        [centres[:1] - halves[0], centres[:-1] + halves, centres[-1:] + halves[-1]]
    )


def is_monotonic(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values)
    return bool(np.isfinite(values).all() and ((steps > 0).all() or (steps < 0).all()))
