"""Values to colours: scales, and matplotlib's colormaps as palettes of 256 entries.

The last entry of a palette is for NaN and infinity, and is unlike all the others.
"""

import colorsys
import math
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from h5loupe.errors import ArgumentError

LEVELS = 255
BAD_INDEX = LEVELS
SCALES = ("linear", "log", "symlog", "sqrt")
COMMON_COLORMAPS = ("viridis", "gray", "magma", "inferno", "cividis", "turbo", "RdBu_r", "twilight")

_BAD_CANDIDATES = np.array(
    [(255, 0, 0), (255, 0, 255), (0, 255, 0), (0, 255, 255), (128, 128, 128), (255, 255, 255)]
)
_CLEARLY_APART = 120
_QUIET = np.array([200, 200, 204, 255])
_LEAST, _MOST = math.ulp(0), sys.float_info.max
# Readable on both light and dark pages.
_FIRST_CATEGORIES = (
    *("#2b83d3", "#f28522", "#2fa84f", "#b065d6", "#17becf"),
    *("#e377c2", "#bcbd22", "#a8705f", "#8c96a3", "#f2c94c"),
)


@dataclass(frozen=True)
class Scale:
    """How values are spread along an axis or a colour bar. symlog is linear near zero."""

    name: str = "linear"
    linear_width: float = 1.0

    def forward(self, values: ArrayLike) -> NDArray[np.float64]:
        """Under log, zero and negative values go to minus infinity."""
        values, width = np.asarray(values, np.float64), self.linear_width
        with np.errstate(all="ignore"):
            if self.name == "log":
                return np.log10(np.maximum(values, 0))
            if self.name == "symlog":
                sizes = np.log10(np.abs(values) + width) - math.log10(width)
                return np.copysign(sizes, values)
            if self.name == "sqrt":
                return np.copysign(np.sqrt(np.abs(values)), values)
        return values

    def inverse(self, scaled: ArrayLike) -> NDArray[np.float64]:
        scaled, width = np.asarray(scaled, np.float64), self.linear_width
        with np.errstate(all="ignore"):
            if self.name == "log":
                return np.clip(10.0**scaled, _LEAST, _MOST)
            if self.name == "symlog":
                sizes = 10.0 ** (np.abs(scaled) + math.log10(width)) - width
                return np.copysign(np.clip(sizes, 0, _MOST), scaled)
            if self.name == "sqrt":
                return np.copysign(np.minimum(scaled**2, _MOST), scaled)
        return scaled

    def fractions(self, values: ArrayLike, start: float, stop: float) -> NDArray[np.float64]:
        """How far each value lies along the way from `start` to `stop`."""
        # Halves, since the difference of two finite numbers can overflow.
        first, last = self.forward([start, stop]) / 2
        with np.errstate(all="ignore"):
            offsets = self.forward(values) / 2
            offsets -= first
            if first == last:
                return 0.5 + np.sign(offsets) / 2
            offsets /= last - first
        return offsets

    def between(self, fractions: ArrayLike, start: float, stop: float) -> NDArray[np.float64]:
        """The inverse of `fractions`."""
        first, last = self.forward([start, stop])
        fractions = np.asarray(fractions)
        with np.errstate(all="ignore"):
            return self.inverse(first * (1 - fractions) + last * fractions)

    def around(self, value: float) -> tuple[float, float]:
        """A range to show when all values are the same."""
        if self.name == "log":
            return max(value / 2, _LEAST), min(value * 2, _MOST)
        margin = max(abs(value) / 20, 1.0 if value % 1 == 0 else 0.0) or 1.0
        return max(value - margin, -_MOST), min(value + margin, _MOST)


LINEAR = Scale()


def fitting_scale(name: str, sample: NDArray[Any], highest: float) -> Scale:
    """The scale of that name for these values. With nothing above zero, log becomes symlog."""
    if name == "symlog" or (name == "log" and not highest > 0):
        sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)].astype(np.float64))
        small = np.quantile(sizes, 0.1) if sizes.size else 1.0
        return Scale("symlog", 10.0 ** min(max(math.floor(math.log10(small)), -300), 290))
    return Scale(name)


@dataclass(frozen=True)
class Gradient:
    """A colormap stretched from `low` to `high`. Values beyond take the colour of that end."""

    low: float
    high: float
    colormap: str = "viridis"
    scale: Scale = LINEAR
    gaps_are_expected: bool = False
    """Masked land or cloud is no fault, and gets grey rather than a warning colour."""

    @property
    def palette(self) -> NDArray[np.uint8]:
        palette = colormap_palette(self.colormap)
        distance = np.linalg.norm(palette[:LEVELS, :3] - _QUIET[:3], axis=1).min()
        if self.gaps_are_expected and distance >= _CLEARLY_APART / 2:
            return np.vstack([palette[:LEVELS], _QUIET]).astype(np.uint8)
        return palette

    def indices(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        fractions = self.scale.fractions(values, self.low, self.high)
        with np.errstate(all="ignore"):
            fractions *= LEVELS
            levels = np.clip(fractions, 0, LEVELS - 1).astype(np.uint8)
        levels[~np.isfinite(values)] = BAD_INDEX
        return levels


@dataclass(frozen=True)
class Categories:
    """A distinct colour for each of `values`, which are sorted. `names` are for the legend.

    Unless two would clash, labels keep their colours whichever others are present. 0 is dark.
    """

    values: tuple[int, ...]
    names: tuple[str, ...]

    @property
    def palette(self) -> NDArray[np.uint8]:
        return _with_bad_colour(np.vstack([(40, 44, 52), category_colours(LEVELS - 1)]))

    def indices(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        bad = ~np.isfinite(values)
        labels = np.where(bad, 0, values) if bad.any() else values
        known, colours = [value for value in self.values if value], LEVELS - 1
        if len({value % colours for value in known}) < len(known) <= colours:
            ranks = np.searchsorted(np.array(known), labels)
        else:
            ranks = labels.astype(np.int64) - 1
        levels = np.where(labels == 0, 0, 1 + ranks % colours)
        return np.where(bad, BAD_INDEX, levels).astype(np.uint8)


def colormap_names() -> tuple[str, ...]:
    """Every colormap that matplotlib knows, the usual ones first."""
    from matplotlib import colormaps

    return (*COMMON_COLORMAPS, *sorted(set(colormaps) - set(COMMON_COLORMAPS), key=str.lower))


@cache
def colormap_palette(name: str) -> NDArray[np.uint8]:
    """(256, 4) RGBA: the colormap in `LEVELS` steps, then the colour for non-finite values."""
    from matplotlib import colormaps

    if name not in colormaps:
        raise ArgumentError(
            f"matplotlib has no colormap {name!r}. Try one of {', '.join(COMMON_COLORMAPS)}."
        )
    return _with_bad_colour(colormaps[name](np.linspace(0, 1, LEVELS), bytes=True)[:, :3])


@cache
def category_colours(count: int) -> NDArray[np.uint8]:
    """(count, 3) different colours, none of them near the red that marks bad values."""
    colours = [tuple(bytes.fromhex(colour[1:])) for colour in _FIRST_CATEGORIES[:count]]
    for index in range(len(colours), count):
        hue = 0.08 + 0.8 * (index * 0.618034 % 1)
        rgb = colorsys.hsv_to_rgb(hue, (0.45, 0.85, 0.65)[index % 3], (0.95, 0.7)[index % 2])
        colours.append(tuple(round(255 * part) for part in rgb))
    return np.array(colours, np.uint8).reshape(count, 3)


def css(colour: ArrayLike) -> str:
    """An RGB or RGBA colour of bytes, as `#rrggbb`."""
    return "#" + np.asarray(colour, np.uint8)[:3].tobytes().hex()


def bad_colour(colours: NDArray[np.integer]) -> NDArray[np.uint8]:
    """The first candidate that stands clear of all these (n, 3) colours, or else the clearest."""
    distances = np.linalg.norm(_BAD_CANDIDATES[:, None] - colours, axis=-1).min(axis=1)
    return _BAD_CANDIDATES[np.minimum(distances, _CLEARLY_APART).argmax()].astype(np.uint8)


def _with_bad_colour(colours: NDArray[np.integer]) -> NDArray[np.uint8]:
    palette = np.full((LEVELS + 1, 4), 255, np.uint8)
    palette[:, :3] = np.vstack([colours, bad_colour(colours)])
    palette.flags.writeable = False
    return palette
