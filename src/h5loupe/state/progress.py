"""Notices work that takes long enough to deserve a progress bar."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from h5loupe.state.scheduler import Scheduler

_SLOW_SECONDS = 0.3
_TICK_SECONDS = 0.1


@dataclass(frozen=True)
class Progress:
    label: str
    fraction: float | None


class ProgressMeter:
    """Looks in on the scheduler's labelled jobs for as long as there are any."""

    def __init__(self, scheduler: Scheduler, show: Callable[[Progress | None], None]) -> None:
        self._scheduler = scheduler
        self._show = show
        self._lane = scheduler.lane("progress", awaited=False)
        scheduler.on_start = self._look_soon

    def _look_soon(self) -> None:
        self._lane.submit(self._look, "look", delay=_TICK_SECONDS, yields=True)

    def _look(self) -> None:
        jobs = [job for job in self._scheduler.running() if job.label]
        slow = [job for job in jobs if time.monotonic() - job.started > _SLOW_SECONDS]
        job = max(slow, key=lambda job: job.fraction is not None, default=None)
        self._show(Progress(job.label, job.fraction) if job else None)
        if jobs:
            self._look_soon()
