"""Histograms that are cheap enough to draw with every frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.numbers import finite_sample


@dataclass(frozen=True)
class Histogram:
    counts: NDArray[np.intp]
    edges: NDArray[np.float64]
    """One more than `counts`, evenly spaced."""


def histogram_of(
    values: NDArray[Any],
    bins: int = 64,
    limits: tuple[float, float] | None = None,
    most: int = 2**16,
) -> Histogram:
    """Count about `most` finite values in at most `bins` bins, between `limits` or their extremes.

    Integers get bins of a whole width, so that the outline is not a comb.
    """
    sample = finite_sample(values, most)
    low, high = map(float, limits or ((sample.min(), sample.max()) if sample.size else (0, 1)))
    if sample.dtype.kind in "iu" and max(-low, high) < 2**52:
        low, high = np.floor(low) - 0.5, np.ceil(high) + 0.5
        width = np.ceil((high - low) / bins)
        bins = int(np.ceil((high - low) / width))
        high = low + bins * width
    elif low == high:
        margin = abs(low) / 1024 or 0.5
        low, high = low - margin, high + margin
    inside = sample.astype(np.float64)
    inside = inside[(inside >= low) & (inside <= high)]
    # Halved, since the range of float64 values can itself overflow.
    places = ((inside / 2 - low / 2) / (high / 2 - low / 2 or 1) * bins).astype(np.intp)
    counts = np.bincount(np.minimum(places, bins - 1), minlength=bins)
    return Histogram(counts, np.linspace(low / 2, high / 2, bins + 1) * 2)
