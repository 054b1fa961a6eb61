"""Signs of life from long loops over libhdf5, so that slow work is not taken for a hang."""

from collections.abc import Callable

listener: Callable[[], None] | None = None
"""Set by the worker."""


def note_progress() -> None:
    if listener is not None:
        listener()
