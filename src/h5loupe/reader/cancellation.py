"""Cooperative cancellation of the work that runs on the current thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

from h5loupe.errors import CancelledError

_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


@contextmanager
def cancelled_by(event: Event) -> Iterator[None]:
    """Make every `checkpoint` inside the block raise once `event` is set."""
    token = _cancelled.set(event)
    try:
        yield
    finally:
        _cancelled.reset(token)


def checkpoint() -> None:
    """Call between the pieces of long work."""
    event = _cancelled.get()
    if event is not None and event.is_set():
        raise CancelledError("Cancelled.")
