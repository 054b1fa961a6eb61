"""Threads that an interrupt cannot jam.

`concurrent.futures` takes its locks in Python code. An interrupt there leaves one held, and every
later read would wait for it. So this uses only our own locks and a `SimpleQueue`.
"""

import contextvars
import os
import queue
import threading
from collections.abc import Callable
from typing import Any

from h5loupe.locks import Lock

_MOST_THREADS = os.cpu_count() or 1


class Task[Result]:
    """Work that begins when a thread is free, in a copy of the caller's context."""

    def __init__(self, work: Callable[[], Result]) -> None:
        # Whoever pops it owns it.
        self._unclaimed = [(contextvars.copy_context(), work)]
        self._failure: BaseException | None = None
        self._running = Lock()
        _waiting.put(self)
        if len(_threads) < _MOST_THREADS:
            _add_thread()

    def cancel(self) -> bool:
        """False if it has begun."""
        return self._claim() is not None

    def wait(self) -> None:
        """For a task that has begun."""
        with self._running:
            pass

    def result(self) -> Result:
        """Waits for a task that has begun."""
        with self._running:
            if self._failure is not None:
                try:
                    raise self._failure
                finally:
                    self._failure = None  # Its traceback leads back here, and holds large arrays.
            return self._value

    def _claim(self) -> tuple[contextvars.Context, Callable[[], Result]] | None:
        try:
            return self._unclaimed.pop()
        except IndexError:
            return None

    def _run(self) -> None:
        with self._running:
            if claimed := self._claim():
                try:
                    self._value: Result = claimed[0].run(claimed[1])
                except BaseException as failure:
                    self._failure = failure


_waiting: queue.SimpleQueue[Task[Any]] = queue.SimpleQueue()
_threads: list[threading.Thread] = []


def _add_thread() -> None:
    thread = threading.Thread(target=_serve, name="h5loupe-pool", daemon=True)
    thread.start()
    _threads.append(thread)


def _serve() -> None:
    while True:
        _waiting.get()._run()


def _leave_threads_to_parent() -> None:
    global _waiting, _threads
    _waiting, _threads = queue.SimpleQueue(), []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_threads_to_parent)
