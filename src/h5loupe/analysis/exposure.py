"""Which values of a batch of images a person expects to be black, and which white."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.contrast import robust_limits

_MOST_IMAGES = 128
_VALUES_IN_ALL = 2**16
# An image this many typical ranges away from the typical image does not set the scale.
_WILD = 3


@dataclass(frozen=True)
class Exposure:
    """`black` and `white` are numbers, or arrays that broadcast against (N, H, W, C)."""

    black: Any
    white: Any
    reason: str = ""


@dataclass(frozen=True)
class Standardisation:
    """What images had subtracted, and were divided by: one value, or one for each channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


def natural_exposure(
    stacks: Sequence[NDArray[Any]], standardisation: Standardisation | None = None
) -> Exposure:
    """True colours where the values follow a known convention, and a robust range otherwise."""
    images = _spread(stacks)
    dtype = np.result_type(*{stack.dtype for stack in stacks}) if stacks else np.dtype(bool)
    low, high = typical_range(images)
    plain = _convention(low, high, dtype)
    if standardisation and dtype.kind == "f" and not (low >= 0 and high <= 1):
        undone = _undone(images, standardisation)
        if undone and not (plain and low >= 0 and high > 16):
            return undone
    if plain:
        return plain
    if low == high:
        low, high = min(low, 0), max(high, 0)
    return Exposure(low, high, f"{low:.4g} to {high:.4g}, leaving out outliers")


def channel_exposure(stacks: Sequence[NDArray[Any]]) -> Exposure:
    """A robust range for each channel, since bands and stains differ in brightness."""
    images = _spread(stacks)
    depth = stacks[0].shape[-1]
    ranges = [typical_range([image[..., c] for image in images[:16]]) for c in range(depth)]
    black, white = np.array(ranges).T
    return Exposure(black, white, "each channel's own, leaving out outliers")


def _spread(stacks: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    step = sum(map(len, stacks)) // _MOST_IMAGES + 1
    return [image for stack in stacks for image in stack[::step]][: 4 * _MOST_IMAGES]


def typical_range(images: Sequence[NDArray[Any]]) -> tuple[float, float]:
    """The range without hot pixels, and without any image that is on another scale."""
    each = max(512, _VALUES_IN_ALL // max(len(images), 1))
    found = [limits for image in images if (limits := robust_limits(image, each))]
    if not found:
        return 0.0, 1.0
    varied = sorted((pair for pair in found if pair[0] < pair[1]), key=lambda p: p[1] - p[0])
    if len(varied) and len(found) > 1:
        middle = (len(varied) - 1) // 2
        reach = (varied[middle][1] - varied[middle][0]) * (_WILD if len(varied) > 2 else 10)
        low, high = (sorted(ends)[middle] for ends in zip(*varied, strict=True))
        tame = [pair for pair in found if low - reach <= pair[0] and pair[1] <= high + reach]
        found = tame or found
    return min(pair[0] for pair in found), max(pair[1] for pair in found)


def _convention(low: float, high: float, dtype: np.dtype[Any]) -> Exposure | None:
    """A convention counts only if it leaves the picture some contrast."""
    span = high - low
    if low >= -0.1 and high <= 1.1 and (span >= 0.02 or span == 0) and high >= -2 * low:
        return Exposure(0, 1, "values in 0 to 1")
    if low >= -1.1 and high <= 1.1 and max(-low, high) >= 0.5 and (span >= 0.04 or span == 0):
        return Exposure(-1, 1, "values in −1 to 1")
    # 16-bit integers that stay low are more often a dim exposure than dark 8-bit pixels.
    least = 128 if dtype.kind in "iu" and dtype.itemsize == 2 else 16
    if low >= -high / 16 and least <= high <= 270 and (span >= 8 or span == 0):
        return Exposure(0, 255, "values in 0 to 255")
    return None


def _undone(images: Sequence[NDArray[Any]], given: Standardisation) -> Exposure | None:
    """None where the attributes only describe the values, and were never applied to them."""
    depth = images[0].shape[-1] if images else 1
    if not {len(given.mean), len(given.std)} <= {1, depth}:
        return None
    mean, std = np.array(given.mean), np.array(given.std)
    if not (np.isfinite(mean).all() and np.isfinite(std).all() and (std > 0).all()):
        return None
    steps = [max(1, max(image.shape[:2]) // 32) for image in images]
    with np.errstate(over="ignore"):
        raw = [
            image[::step, ::step] * std + mean for image, step in zip(images, steps, strict=True)
        ]
    low, high = typical_range(raw)
    full = 1 if mean.max() <= 1 else 255
    if low >= -full / 2 and high <= 1.5 * full and high - low >= full / 50:
        low, high = 0, full
    elif typical_range(images)[0] >= 0:
        return None
    return Exposure((low - mean) / std, (high - mean) / std, "mean and std attributes undone")
