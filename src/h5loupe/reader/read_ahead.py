"""Spare a loop over many small objects a round trip to the worker for each."""

from collections.abc import Sequence

_LARGEST_WINDOW = 256
_SKIPPED = 8
"""A loop may pass over this many objects and still count as going in order."""


class ReadAhead:
    """Knows the order in which paths were last listed, and notices when calls follow it."""

    def __init__(self) -> None:
        self._listing: tuple[Sequence[str], dict[str, int]] = ((), {})
        self._windows: dict[str, range] = {}

    def expect(self, paths: Sequence[str]) -> None:
        self._listing = (paths, {path: position for position, path in enumerate(paths)})
        self._windows = {}

    def after(self, operation: str, path: str) -> Sequence[str]:
        """The paths to ask for along with `path`. Their number grows while the guess holds."""
        paths, positions = self._listing
        position = positions.get(path)
        if position is None:
            return ()
        last = self._windows.get(operation)
        in_order = last is not None and 0 <= position - last.stop <= _SKIPPED
        size = min(4 * len(last), _LARGEST_WINDOW) if last and in_order else 1
        self._windows[operation] = range(position, position + size)
        return paths[position + 1 : position + size]
