"""Where the ticks of an axis go, and labels that tell them apart however narrow the range."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from h5loupe.render.colour import LINEAR, Scale

_MOST_DIGITS = 7
_SHORTEST_CALENDAR_SECONDS = 0.05
# For ticks a year, month, day, hour, minute or second apart: labels, the note, and round labels.
_DATE_FORMATS = (
    ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S.%f"],
    ["", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d"],
    ["", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M:%S.%f"],
)


class Ticks(NamedTuple):
    values: tuple[float, ...]
    labels: tuple[str, ...]
    note: str = ""
    """What all the labels leave out: a common offset, or the date."""


@dataclass(frozen=True)
class Ruler:
    """The values along one side of a plot. `start` is at the left, or at the bottom."""

    start: float
    stop: float
    title: str = ""
    scale: Scale = LINEAR
    whole: bool = False
    """Whether only integers have a meaning."""
    epoch: np.datetime64 | None = None
    """For time: the values are seconds since then."""
    name_at: Callable[[int], str] | None = field(default=None, compare=False)
    """For categories: the label of each integer."""

    def fractions(self, values: ArrayLike) -> NDArray[np.float64]:
        return self.scale.fractions(values, self.start, self.stop)

    def ticks(self, count: int) -> Ticks:
        """About `count` ticks, all within the range."""
        low, high = sorted((self.start, self.stop))
        if self.epoch is not None:
            return _time_ticks(low, high, count, self.epoch)
        ticks = _number_ticks(low, high, count, self.scale, self.whole or bool(self.name_at))
        if self.name_at:
            return Ticks(ticks.values, tuple(self.name_at(round(at)) for at in ticks.values))
        return ticks


@lru_cache(64)
def _number_ticks(low: float, high: float, count: int, scale: Scale, whole: bool) -> Ticks:
    if scale.name != "linear" and low < high:
        spread = _spread_values(low, high, count, scale)
        if len(spread) >= 3:
            return Ticks(tuple(spread), tuple(_compact(value) for value in spread))
    if not 1e-300 < high - low < 1e307:
        # Too wide or too narrow for matplotlib's arithmetic.
        ends = tuple(sorted({low, high}))
        return Ticks(ends, tuple(_compact(value, 17 if low < high else 7) for value in ends))
    if high - low < 1e-12 * max(-low, high):
        return _ticks_from_origin(low, high, count)
    if whole and math.floor(high) - math.ceil(low) < 1:
        return _labelled(np.arange(math.ceil(low), math.floor(high) + 1.0), 1)
    from matplotlib.ticker import MaxNLocator

    locator = MaxNLocator(max(count, 2), steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2)
    candidates = np.asarray(locator.tick_values(low, high))
    step = candidates[1] - candidates[0]
    values = candidates[(candidates >= low - step / 1e6) & (candidates <= high + step / 1e6)]
    if whole:
        values, step = values[values == np.round(values)], max(step, 1)
    return _labelled(values, step)


def _ticks_from_origin(low: float, high: float, count: int) -> Ticks:
    """For a range in the last few digits of a float: distances from a round number near it."""
    origin = round(low, -math.ceil(math.log10(high - low)))
    near = _number_ticks(low - origin, high - origin, count, LINEAR, False)
    # So few floats lie here that each label must say where its tick really falls.
    values = sorted({origin + distance for distance in near.values})
    if math.ulp(origin) > (high - low) / 1000:
        values = values if len(values) > 1 else [low, high]
        labels = tuple(_compact(value - origin, 3) for value in values)
    else:
        labels = near.labels
    return Ticks(tuple(values), labels, f"{'−' if origin < 0 else '+'} {_compact(abs(origin), 17)}")


def _labelled(values: NDArray[np.float64], step: float) -> Ticks:
    if not values.size:
        return Ticks((), ())
    last_place = math.floor(math.log10(step * 1.01))
    shown, note = values, ""
    if (digits := _first_place(values, step) - last_place + 1) > _MOST_DIGITS:
        shown = values - values[0]
        offset = f"{abs(values[0]):.{digits}g}"
        note = f"{'−' if values[0] < 0 else '+'} {offset}"
    steps = np.round(shown / 10.0**last_place) + 0.0
    shown = steps * 10.0**last_place
    if -5 < _first_place(shown, step) < _MOST_DIGITS:
        labels = [f"{value:.{max(0, -last_place)}f}".replace("-", "−") for value in shown]
    else:
        labels = [_compact(value, _MOST_DIGITS) for value in shown]
    return Ticks(tuple(values.tolist()), tuple(labels), note)


def _first_place(values: NDArray[np.float64], step: float) -> int:
    return math.floor(math.log10(max(np.abs(values).max(), step) * 1.000001))


def _spread_values(low: float, high: float, count: int, scale: Scale) -> list[float]:
    """Round values, roundest first, as long as each keeps its distance from those before."""
    top = math.floor(math.log10(max(-low, high)))
    bottom = math.floor(math.log10(low)) if low > 0 else top - 12
    stride = max(1, math.ceil((top - bottom) / count)) if low > 0 else 1
    powers = [power for power in range(top, bottom - 1, -1) if power % stride == 0]
    candidates = [0.0] + [
        float(f"{sign * digit}e{power}")
        for digit in ((1, 5, 2) if top - bottom < count / 2 or scale.name == "sqrt" else (1,))
        for power in powers
        for sign in (1, -1)
    ]
    candidates = [value for value in candidates if low <= value <= high]
    chosen: dict[float, float] = {}
    for value, place in zip(candidates, scale.fractions(candidates, low, high), strict=True):
        if all(abs(place - other) >= 0.6 / count for other in chosen.values()):
            chosen[value] = place
    return sorted(chosen)


def _compact(value: float, digits: int = 6) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        text = np.format_float_positional(value, digits, fractional=False, trim="-")
    else:
        text = np.format_float_scientific(value, digits - 1, trim="-", exp_digits=1)
    return text.replace(".e", "e").replace("e+", "e").replace("-", "−")


@lru_cache(16)
def _time_ticks(low: float, high: float, count: int, epoch: np.datetime64) -> Ticks:
    from matplotlib import dates

    try:
        origin = datetime.fromisoformat(str(epoch.astype("M8[us]"))).replace(tzinfo=UTC)
        first, last = origin + timedelta(seconds=low), origin + timedelta(seconds=high)
        if high - low >= _SHORTEST_CALENDAR_SECONDS:
            locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=max(count, 6))
            days = np.asarray(locator.tick_values(first, last))
            seconds = (days - dates.date2num(origin)) * 86400
            inside = (seconds >= low) & (seconds <= high)
            if inside.any():
                formatter = dates.ConciseDateFormatter(locator, UTC, *_DATE_FORMATS, usetex=False)
                labels = formatter.format_ticks(days[inside].tolist())
                date = formatter.get_offset()
                note = date and (f"({date})" if str(first).startswith(date) else f"(to {date})")
                return Ticks(tuple(seconds[inside].tolist()), tuple(labels), note)
    except OverflowError, ValueError:
        pass  # Outside the years 1 to 9999.
    ticks = _number_ticks(low, high, count, LINEAR, False)
    return ticks._replace(note=f"{ticks.note} s after {epoch}".strip())
