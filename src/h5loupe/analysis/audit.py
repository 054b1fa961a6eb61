"""Which samples of a batch are broken, and why."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.blocks import Progress
from h5loupe.analysis.fingerprints import Fingerprints, fingerprints_of
from h5loupe.labelled.images.batch import Batch

type Flags = Iterator[tuple[Any, str]]

# How many times brighter than all the rest an image must be to count as on another scale.
_GAP = 12
# The same for dimmer, which a dark photograph can be by a factor of a hundred.
_DARK_GAP = 150


def find_flaws(
    batch: Batch, against: Batch | None = None, progress: Progress | None = None
) -> dict[int, tuple[str, ...]]:
    """Reasons by sample number. Each is a kind of flaw, and perhaps a colon and details."""
    report = progress or (lambda done: None)
    share = len(batch) / max(1, len(batch) + (len(against) if against is not None else 0))
    common = None if against is None else _common_type(batch, against)
    found = fingerprints_of(batch, common, lambda done: report(done * share))
    flags = [_broken(found), _rescaled(found.records), _duplicates(batch, found)]
    if against is not None:
        other = fingerprints_of(against, common, lambda done: report(share + done * (1 - share)))
        flags.append(_leaks(found, against, other))
    flaws: dict[int, tuple[str, ...]] = {}
    for number, reason in chain(*flags):
        flaws[int(number)] = (*flaws.get(number, ()), reason)
    return dict(sorted(flaws.items()))


def kind_of(reason: str) -> str:
    return reason.partition(":")[0]


def _common_type(first: Batch, second: Batch) -> np.dtype[Any] | None:
    if first.layout == second.layout and first.array.dtype == second.array.dtype:
        return None
    types = [batch.array.dtype for batch in (first, second) if batch.layout.is_uniform]
    return np.result_type(np.uint8, *types)


def _broken(found: Fingerprints) -> Flags:
    records = found.records
    for number, reason in found.undecodable.items():
        yield number, f"undecodable: {reason}"
    for number in np.flatnonzero(records["nan"] + records["inf"]).tolist():
        counts = ((records["nan"][number], "NaN"), (records["inf"][number], "infinite"))
        yield number, "non-finite: " + ", ".join(f"{n:,} {name}" for n, name in counts if n)
    for number in np.flatnonzero(records["blank"] & (records["inf"] == 0)).tolist():
        low, high = records["low"][number], records["high"][number]
        yield number, f"blank: all {low:.4g}" if low == high else "blank: all one colour"


def _pictures(records: NDArray[Any]) -> NDArray[np.intp]:
    """The samples that show something. Two blanks are alike, but that is no news."""
    return np.flatnonzero(~records["blank"] & ~np.isnan(records["low"]))


def _duplicates(batch: Batch, found: Fingerprints) -> Flags:
    numbers = _pictures(found.records)
    digests = found.records["digest"][numbers]
    _, first, inverse = np.unique(digests, return_index=True, return_inverse=True)
    originals = numbers[first[inverse]]
    for place in np.flatnonzero(originals != numbers):
        yield numbers[place], f"duplicate: same as {batch.index(originals[place])}"


def _leaks(found: Fingerprints, against: Batch, other: Fingerprints) -> Flags:
    ours, theirs = _pictures(found.records), _pictures(other.records)
    _, first, inverse = np.unique(
        np.concatenate([other.records["digest"][theirs], found.records["digest"][ours]]),
        return_index=True,
        return_inverse=True,
    )
    matches = first[inverse[len(theirs) :]]
    for place in np.flatnonzero(matches < len(theirs)):
        index = against.index(theirs[matches[place]])
        yield ours[place], f"leak: same as {index} of the other set"


def _rescaled(records: NDArray[Any]) -> Flags:
    """A flag needs a gap between the many and the few: brightness alone varies in any set."""
    numbers = _pictures(records)
    if len(numbers) < 3:
        return
    ranges = records[numbers]
    low, high = ranges["low"], ranges["high"]
    peak = np.maximum(np.abs(low), np.abs(high))
    odd = (_too_bright(ranges, peak) | _out_of_bounds(low, high)) & ~ranges["spike"]
    odd |= _too_dim(ranges, peak)
    if odd.all():
        return
    usual = f"{np.median(low[~odd]):.4g} to {np.median(high[~odd]):.4g}"
    for place in np.flatnonzero(odd):
        own = f"{low[place]:.4g} to {high[place]:.4g}"
        yield numbers[place], f"other scale: {own}, where {usual} is usual"


def _too_bright(ranges: NDArray[Any], peak: NDArray[np.float64]) -> NDArray[np.bool_]:
    middle = np.sort(peak)[(len(peak) - 1) // 2]
    upper = np.sort(np.append(peak[(peak > middle) & ~ranges["spike"]], middle))
    gaps = np.flatnonzero(upper[1:] / _GAP > upper[:-1])
    if not gaps.size:
        return np.zeros(len(peak), bool)
    ceiling = upper[gaps[0]]
    if ranges["low"][peak <= ceiling].min() >= 0:
        # One daylight photograph among night ones is still on their scale.
        if 2 / 255 <= ceiling <= 1:
            ceiling = 1
        elif 2 <= ceiling <= 255 and ranges["whole"][peak <= ceiling].all():
            ceiling = 255
    return peak > ceiling


def _too_dim(ranges: NDArray[Any], peak: NDArray[np.float64]) -> NDArray[np.bool_]:
    lower = np.sort(peak)[: len(peak) // 2 + 1]
    typical, whole, signed = lower[-1], ranges["whole"], ranges["low"] < 0
    gaps = np.flatnonzero(lower[1:] / _DARK_GAP > lower[:-1])
    odd = peak <= (lower[gaps[-1]] if gaps.size else -1)
    # Among 8-bit images a smaller gap will do, for values that no dark 8-bit image has.
    if 2 * _GAP <= typical <= 255:
        far = peak <= typical / _GAP
        if whole.mean() > 0.5:
            odd |= far
        elif np.mean((peak > 1) & (peak < 4) & ~signed) < 0.01:
            odd |= far & ((peak <= 1) | (signed & (signed.mean() < 0.5)))
    # Unless the rest are 16-bit, small whole numbers are a dark image or a mask's classes.
    return odd & (~whole | (typical > 255 * _GAP))


def _out_of_bounds(low: NDArray[np.float64], high: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Standardised or signed images, among ones that keep strictly to 0 to 1 or 0 to 255."""
    for full in (1, 255):
        excess = np.maximum(-low, high - full) / full
        inside, far = excess <= 0, excess > 0.25
        if inside.mean() >= 0.7 and np.median(high) > full / 4:
            # Where others stray a little, the far ones are only the tail.
            bounded = np.count_nonzero(~inside & ~far) <= 0.1 * np.count_nonzero(far)
            return far & bounded & ((low < 0) | (full == 1) & (high > 2))
    return np.zeros(len(low), bool)
