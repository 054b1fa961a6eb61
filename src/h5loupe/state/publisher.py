"""The current screen, and those who listen for the next."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from h5loupe.locks import Lock
from h5loupe.state.screen import Problem, Screen


class Publisher:
    def __init__(self) -> None:
        self.screen = Screen()
        self._publishing = Lock()
        """Held briefly. It keeps listeners serial."""
        self._publisher: int | None = None
        self._withheld = False
        self._listeners: list[Callable[[Screen], None]] = []

    @property
    def error(self) -> str | None:
        return problem.text if (problem := self.screen.problem) else None

    @property
    def _is_inside_listener(self) -> bool:
        return self._publisher == threading.get_ident()

    def subscribe(self, listener: Callable[[Screen], None]) -> None:
        """Call `listener` with each new screen, on whichever thread made it, one at a time."""
        self._listeners.append(listener)

    def publish(self, **parts: Any) -> None:
        """Change parts of the screen. With none, the listeners are told again how things stand."""
        with self._publishing:
            if parts and all(getattr(self.screen, name) == part for name, part in parts.items()):
                return
            self.screen = replace(self.screen, **parts)
            if self._withheld:
                return
            outer, self._publisher = self._publisher, threading.get_ident()
            try:
                for listener in list(self._listeners):
                    listener(self.screen)
            finally:
                self._publisher = outer

    def report(self, error: Exception) -> None:
        """Say why something was refused. The picture, or the lack of one, stays as it is."""
        with self._publishing:
            self.publish(problem=Problem.of(error, blocking=self.screen.blocked))

    def _change_quietly(self, **parts: Any) -> None:
        """The listeners hear of it with the next `publish`."""
        with self._publishing:
            self.screen = replace(self.screen, **parts)

    def _publish_after(self, work: Callable[[], None], **parts: Any) -> None:
        """Change the screen now. The listeners hear of it after `work`, and from this thread."""
        self._withheld = True
        try:
            self._change_quietly(**parts)
            work()
        finally:
            with self._publishing:
                self._withheld = False
                self.publish()
