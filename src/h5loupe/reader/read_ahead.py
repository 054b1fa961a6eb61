"""Spare a loop over many small objects a round trip to the worker for each."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from h5loupe.hdf5.messages import Call
from h5loupe.reader.threads import started

FEW_MEMBERS = 16
_CHEAP = frozenset(
    ("describe", "names", "attributes", "storage", "placement", "fill", "read_if_tiny")
)
"""The operations whose cost does not grow with a dataset, so that a wrong guess does no harm."""
_LARGEST_WINDOW = 192
_WORTH_A_THREAD = 32
_MOST_HABITS = 64
_LEVELS_BELOW = 3
_SKIPPED = 8
"""A loop may pass over this many objects and still count as going in order."""


class _Habit(NamedTuple):
    position: int
    streak: int
    """How many objects it has been asked of in order."""
    options: tuple[Any, ...]


class ReadAhead:
    """Knows the order in which paths were last listed, and notices when calls follow it.

    A habit is an operation on each listed object, or on a member of each, such as "/image".
    """

    def __init__(self) -> None:
        self._listing: tuple[Sequence[str], dict[str, int]] = ((), {})
        self._habits: dict[tuple[str, str], _Habit] = {}
        self._furthest = range(0)
        """The positions that were last asked for."""
        self._finish: Callable[[], None] | None = None

    def expect(self, paths: Sequence[str]) -> None:
        """A look into one of the listed groups leaves the outer loop in charge."""
        is_small = len(paths) <= FEW_MEMBERS < len(self._listing[0])
        if not (is_small and all(self._locate(path)[1] for path in paths)):
            self._listing = (paths, {path: position for position, path in enumerate(paths)})
            self._habits, self._furthest = {}, range(0)

    def note(self, call: Call) -> bool:
        """Whether a long loop has reached the last window that was asked for."""
        operation, arguments = call
        position, member = self._locate(arguments[0])
        last = self._habits.get((operation, member))
        if position is None or operation not in _CHEAP or (last and last.position == position):
            return False
        if not last and len(self._habits) >= _MOST_HABITS:
            self._habits = {key: habit for key, habit in self._current(position) if habit.streak}
        streak = last.streak + 1 if last and _follows(position, last) else 0
        self._habits[operation, member] = _Habit(position, streak, arguments[1:])
        return streak > 0 and position in self._furthest and len(self._furthest) >= _WORTH_A_THREAD

    def drop(self, call: Call) -> None:
        """For a call whose answer could not be kept: guessing more of them would be wasted."""
        self._habits.pop((call[0], self._locate(call[1][0])[1]), None)

    def after(self, call: Call) -> list[Call]:
        """The calls that a loop will make next. They grow in number while the guess holds."""
        position, member = self._locate(call[1][0])
        habit = self._habits.get((call[0], member))
        is_in_loop = position and habit and habit.streak and habit.position == position
        return self._window(position, position) if position and is_in_loop else []

    def advance(self, call: Call, fetch: Callable[[list[Call]], None]) -> None:
        """Have the worker answer the next window while the loop goes through this one."""
        calls = self._window(self._locate(call[1][0])[0] or 0, self._furthest.stop)
        following = started(partial(fetch, calls)) if calls else None
        finish, self._finish = self._finish, following
        if finish:
            finish()

    def _locate(self, path: object) -> tuple[int | None, str]:
        """The position of the listed object that is or holds `path`, and the rest of the path."""
        positions = self._listing[1]
        if positions and isinstance(path, str):
            holder = path
            for _ in range(_LEVELS_BELOW + 1):
                if holder in positions:
                    return positions[holder], path[len(holder) :]
                holder = holder.rpartition("/")[0]
        return None, ""

    def _current(self, position: int) -> list[tuple[tuple[str, str], _Habit]]:
        return [each for each in list(self._habits.items()) if _follows(position, each[1])]

    def _window(self, position: int, start: int) -> list[Call]:
        """The calls about one object are together, so that the worker opens it once."""
        habits = [(key, habit) for key, habit in self._current(position) if habit.streak]
        habits.sort(key=lambda each: each[0][1])
        size = min(3 * max((habit.streak for _, habit in habits), default=0), _LARGEST_WINDOW)
        self._furthest = range(start, start + size)
        return [
            (operation, (path + member, *habit.options))
            for path in self._listing[0][start : start + size]
            for (operation, member), habit in habits
        ]


def _follows(position: int, habit: _Habit) -> bool:
    return 0 <= position - habit.position <= _SKIPPED
