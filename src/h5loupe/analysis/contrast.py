"""The range of values that a picture should span."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.numbers import finite_sample

_TOO_FEW_TO_JUDGE = 16
_LEAST_SENTINEL = 999
_SENTINEL_FACTOR = 3


def robust_limits(values: NDArray[Any], most: int = 2**16) -> tuple[float, float] | None:
    """The range of the finite values without their outliers, judged from about `most` of them.

    Data with no outliers is not clipped. The limits are equal only if all finite values are, and
    None if there are none.
    """
    sample = finite_sample(values, most)
    if values.size > most and (not sample.size or sample.min() == sample.max()):
        # What little there is to see may lie between the sampled values.
        rest = values[values != sample[0]] if sample.size else values[np.isfinite(values)]
        sample = np.concatenate([sample, finite_sample(rest, most)])
    if not sample.size:
        return None
    return _without_outliers(np.sort(without_sentinels(sample)).astype(np.float64))


def without_sentinels(sample: NDArray[Any]) -> NDArray[Any]:
    """Finite values, less a far extreme that fills an area: a detector's gaps, or -9999 for sea.

    There are too many of them to count as outliers.
    """
    for end in (sample.min(), sample.max()) if sample.size >= _TOO_FEW_TO_JUDGE else ():
        if abs(float(end)) < _LEAST_SENTINEL:
            continue
        is_end = sample == end
        if not max(1, sample.size / 200) < np.count_nonzero(is_end) < sample.size:
            continue
        rest = sample[~is_end]
        low, high = _without_outliers(np.sort(rest).astype(np.float64))
        if low < high and abs(float(end)) / _SENTINEL_FACTOR > max(-low, high):
            sample = rest
    return sample


def _without_outliers(ordered: NDArray[np.float64], sparse: bool = False) -> tuple[float, float]:
    tail = 0 if ordered.size < _TOO_FEW_TO_JUDGE else -(-ordered.size // 100)
    low, high = float(ordered[tail]), float(ordered[-1 - tail])
    if low == high and ordered[0] != ordered[-1] and not sparse:
        # Nearly all is background, so the rest is the signal.
        least, most = _without_outliers(ordered[ordered != low], sparse=True)
        return min(low, least), max(high, most)
    margin = high / 2 - low / 2
    first = np.searchsorted(ordered, low - margin, "left")
    last = np.searchsorted(ordered, high + margin, "right") - 1
    return float(ordered[first]), float(ordered[last])
