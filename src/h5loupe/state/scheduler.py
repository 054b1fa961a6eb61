"""Background work: lanes that each run one job at a time, and keep only the newest of a kind."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field

from h5loupe.errors import CancelledError
from h5loupe.locks import Lock
from h5loupe.reader.cancellation import cancelled_by, checkpoint


class _Stop(threading.Event):
    """An event that can also be told to set itself at a later time."""

    at = math.inf

    def is_set(self) -> bool:
        return super().is_set() or time.monotonic() >= self.at


@dataclass(eq=False)
class Job:
    run: Callable[[], object]
    label: str
    """What the progress bar calls it. A job without a label gets no bar."""
    due: float
    patience: float
    """How long it may run in all, once a newer request has made it obsolete."""
    cancelled: _Stop = field(default_factory=_Stop)
    started: float = 0.0
    fraction: float | None = None


_current: ContextVar[Job | None] = ContextVar("job", default=None)


def report_progress(done: float, total: float = 1) -> None:
    """Move the progress bar of the job that runs here, and stop if it was cancelled."""
    checkpoint()
    if (job := _current.get()) and total:
        job.fraction = min(done / total, 1.0)


class Scheduler:
    """The lanes of one explorer. A lane has a thread only while it has work."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self.on_error = on_error
        self.on_start: Callable[[], None] = lambda: None
        """Called as a job with a label starts."""
        self.lock = Lock()
        self.changed = threading.Condition(self.lock.built_in)
        self.closed = False
        self.waiters = 0
        """While a thread is in `wait`, the jobs that it waits for skip their delays."""
        self._lanes: list[Lane] = []

    def lane(self, name: str, *, awaited: bool = True) -> Lane:
        """A new lane. `wait` does not wait for one that is not `awaited`."""
        self._lanes.append(lane := Lane(self, name, awaited))
        return lane

    def running(self) -> list[Job]:
        return [job for lane in self._lanes if (job := lane.running)]

    def cancel_labelled(self) -> None:
        """Cancel the lanes that are at work on something with a progress bar."""
        for lane in self._lanes:
            if (job := lane.running) and job.label:
                lane.cancel()

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the lanes are idle. False if that took longer than `timeout` seconds."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        with self.lock:
            self.waiters += 1
            self.changed.notify_all()
            try:
                while any(lane.awaited and lane.busy for lane in self._lanes):
                    if (left := deadline - time.monotonic()) <= 0:
                        return False
                    self.changed.wait(min(left, 0.2))  # Windows cannot interrupt an endless wait.
            finally:
                self.waiters -= 1
        return True

    def close(self) -> None:
        """Cancel all work, take no more, and give the threads a moment to end."""
        self.closed = True
        lanes, self._lanes = self._lanes, []
        for lane in lanes:
            lane.cancel()
        for lane in lanes:
            if (thread := lane.thread) and thread is not threading.current_thread():
                thread.join(2)


class Lane:
    def __init__(self, scheduler: Scheduler, name: str, awaited: bool) -> None:
        self.awaited = awaited
        self.running: Job | None = None
        self.thread: threading.Thread | None = None
        self.busy = False
        self._scheduler = scheduler
        self._name = f"h5loupe-lane-{name}"
        self._waiting: dict[Hashable, Job] = {}

    @property
    def waiting(self) -> list[Hashable]:
        """The keys of the jobs that have not started."""
        return list(self._waiting)

    def submit(
        self,
        run: Callable[[], object],
        key: Hashable = None,
        *,
        label: str = "",
        delay: float = 0,
        patience: float = 0,
        yields: bool = False,
    ) -> None:
        """Queue `run`, in place of the waiting job with the same `key`. None matches nothing.

        A job that `yields` gives way to that waiting job instead.
        """
        job = Job(run, label, time.monotonic() + delay, patience)
        with self._scheduler.lock:
            if self._scheduler.closed or (yields and key in self._waiting):
                return
            self._waiting.pop(key, None)
            self._waiting[job if key is None else key] = job
            if not self.busy:
                self.busy = True
                self.thread = threading.Thread(target=self._drain, name=self._name, daemon=True)
                self.thread.start()
            self._scheduler.changed.notify_all()

    def flush(self, timeout: float) -> None:
        """Wait until the jobs that are due have run."""
        reached = threading.Event()
        self.submit(reached.set)
        reached.wait(timeout)

    def hasten(self, key: Hashable) -> None:
        """End the delay of a waiting job."""
        with self._scheduler.lock:
            if job := self._waiting.get(key):
                job.due = min(job.due, time.monotonic())
                self._scheduler.changed.notify_all()

    def cancel(self) -> None:
        """Drop the waiting jobs, and stop the running one at its next checkpoint."""
        with self._scheduler.lock:
            self._waiting.clear()
            if self.running:
                self.running.cancelled.set()
            self._scheduler.changed.notify_all()

    def interrupt(self) -> None:
        """Stop the running job, when it is out of patience."""
        if job := self.running:
            job.cancelled.at = job.started + job.patience

    def _drain(self) -> None:
        while job := self._next():
            _current.set(job)
            if job.label:
                self._scheduler.on_start()
            try:
                with cancelled_by(job.cancelled):
                    job.run()
            except CancelledError:
                pass
            except Exception as error:  # A thread's traceback would appear in no cell.
                if not job.cancelled.is_set():
                    self._scheduler.on_error(error)

    def _next(self) -> Job | None:
        with self._scheduler.lock:
            self.running = None
            while self._waiting:
                key, job = min(self._waiting.items(), key=lambda item: item[1].due)
                job.started = time.monotonic()
                if job.due <= job.started or (self.awaited and self._scheduler.waiters):
                    self.running = self._waiting.pop(key)
                    return job
                self._scheduler.changed.wait(job.due - job.started)
            self.busy = False
            self._scheduler.changed.notify_all()
            return None
