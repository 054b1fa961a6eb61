"""Spare a loop over many small objects a round trip to the worker for each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from h5loupe.hdf5.messages import Call

_LARGEST_WINDOW = 256
_SKIPPED = 8
"""A loop may pass over this many objects and still count as going in order."""


class _Habit(NamedTuple):
    position: int
    streak: int
    """How many objects it has been asked of in order."""
    options: tuple[Any, ...]


class ReadAhead:
    """Knows the order in which paths were last listed, and notices when calls follow it."""

    def __init__(self) -> None:
        self._listing: tuple[Sequence[str], dict[str, int]] = ((), {})
        self._habits: dict[str, _Habit] = {}

    def expect(self, paths: Sequence[str]) -> None:
        self._listing = (paths, {path: position for position, path in enumerate(paths)})
        self._habits = {}

    def note(self, call: Call) -> None:
        operation, arguments = call
        position = self._listing[1].get(arguments[0])
        last = self._habits.get(operation)
        if position is not None and not (last and last.position == position):
            streak = last.streak + 1 if last and _follows(position, last) else 0
            self._habits[operation] = _Habit(position, streak, arguments[1:])

    def after(self, call: Call) -> list[Call]:
        """The calls that a loop will make next. They grow in number while the guess holds.

        Those about one object are together, so that the worker opens it once.
        """
        paths, positions = self._listing
        if (position := positions.get(call[1][0])) is None:
            return []
        habits = [
            (operation, min(3 * habit.streak, _LARGEST_WINDOW), habit.options)
            for operation, habit in list(self._habits.items())
            if _follows(position, habit)
        ]
        longest = max((window for _, window, _ in habits), default=0)
        return [
            (operation, (path, *options))
            for distance, path in enumerate(paths[position : position + longest])
            for operation, window, options in habits
            if distance < window
        ]


def _follows(position: int, habit: _Habit) -> bool:
    return 0 <= position - habit.position <= _SKIPPED
