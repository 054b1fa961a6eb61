"""The two ends of a colour bar or an axis, as a user types them."""

import math

from h5loupe.errors import ArgumentError

type Limits = tuple[float | None, float | None]
"""None leaves that end to the data."""


def with_limit(limits: Limits, end: str, value: float | None) -> Limits:
    """Set the "low" or the "high" end."""
    low, high = (value, limits[1]) if end == "low" else (limits[0], value)
    if value is not None and not math.isfinite(value):
        raise ArgumentError(f"A limit must be a finite number, not {value}.")
    if low is not None and high is not None and low >= high:
        raise ArgumentError(f"The low limit ({low:g}) must be below the high one ({high:g}).")
    return low, high
