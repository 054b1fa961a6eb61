"""What a benchmark is: one job, done by h5loupe and by its peers in the same run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_TOUCHED_BYTES = 2**29


def touch_memory() -> None:
    """A virtual machine hands idle memory back to its host, and the next to ask pays for that."""
    np.ones(_TOUCHED_BYTES, np.uint8)


@dataclass(frozen=True)
class Race:
    """Each module of this package offers `races(folder)`, which yields these.

    A contender does the job and returns its result. A peer imports its library when it is called,
    so that one that is not installed is reported as missing.
    """

    job: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    target: str = ""
    state: str = "worker warm, cache empty"
    check: Callable[[Any, Any], None] = np.testing.assert_array_equal
    """Raises unless our result and a peer's agree."""
    limits: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    """Parts of the job that cannot be left out. Their results are not checked."""
    remark: Callable[[Mapping[str, Any]], str] | None = None
    """Further figures, from the results by contender. Ours is under "h5loupe"."""
    keeps_metadata: bool = field(default=False, kw_only=True)
    """For jobs on a file that each contender has opened beforehand."""
    rounds: int = field(default=9, kw_only=True)


@dataclass(frozen=True)
class Timed:
    """Returned by a contender that keeps its own clock, as one in a browser must."""

    seconds: float
    result: Any = None
