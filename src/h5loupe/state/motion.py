"""Moving along a slider: steps, playback, and a guess at where the user goes next."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from h5loupe.state.controls import Slider
from h5loupe.state.frames import Gesture
from h5loupe.state.subject import Showing
from h5loupe.state.view_state import Change, Task, ViewState

if TYPE_CHECKING:
    from h5loupe.state.session import Session

_FRAME_SECONDS = 1 / 20
_PAGE_SECONDS = 0.8
_POLL_SECONDS = 0.01
_DRAG_SECONDS = 0.25
_UNSEEN_SECONDS = 30
"""Playback ends when no browser has painted for this long."""


class Guess(NamedTuple):
    showing: Callable[[], Showing | None]
    gesture: Gesture | None
    """What the pane would report, if the move is made there."""


class Motion:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._player = session.scheduler.lane("play", awaited=False)
        self.painted: ViewState | None = None
        """The state of the latest frame. Playback skips none."""
        self._active = ""
        self._slid_at = (-math.inf, -math.inf)
        self._repeat: tuple[Callable[[], Change | Task | None], Gesture | None] | None = None

    def slide(self, name: str, value: int) -> Change | Task | None:
        """The change that puts a slider at `value`, or as near as it goes."""
        if not (slider := self._slider(name)):
            return None
        distance = value - slider.value
        self._active, self._slid_at = name, (self._slid_at[1], time.monotonic())
        # A drag jumps by another distance each time, so a frame made ahead would be wasted.
        self._repeat = None if self.is_dragged else (lambda: self._moved(name, distance), None)
        return self._moved(name, distance)

    def turn(self, name: str, pages: int) -> Change | Task | None:
        slider = self._slider(name)
        return self.slide(name, slider.value + pages * slider.page) if slider else None

    def step(self, count: int) -> Change | Task | None:
        """An arrow key: the view's own step, or else one along the slider that was used last."""
        self._repeat = (lambda: self._stepped(count), {"type": "step", "count": count})
        return self._stepped(count)

    def halt(self) -> None:
        """The last move is no guide to the next."""
        self._repeat, self._slid_at = None, (-math.inf, -math.inf)

    @property
    def is_dragged(self) -> bool:
        """Whether the user has just moved a slider twice in quick succession."""
        is_quick = time.monotonic() - self._slid_at[0] < _DRAG_SECONDS
        return is_quick and not self._session.screen.playing

    def likely_next(self) -> Guess | None:
        """If the user is on the move, the same move again."""
        if self._repeat is None:
            return None
        move, gesture = self._repeat
        return Guess(lambda: self._session.preview(move()), gesture)

    def play(self, name: str | None) -> None:
        """Run along a slider, round and round, as fast as frames are painted. None pauses."""
        self._player.cancel()
        self._session.publish(playing=name)
        if name:
            self._player.submit(lambda: self._tick(name, time.monotonic()))

    def _tick(self, name: str, due: float) -> None:
        session = self._session
        state, slider = session.screen.state, self._slider(name)
        if session.screen.playing != name:
            return
        stage = session.stage
        if stage and stage.painting:
            due = max(due, time.monotonic())
        late = time.monotonic() - due
        if not (slider and stage) or session.screen.problem or late > _UNSEEN_SECONDS:
            session.publish(playing=None)
            return
        if late >= 0 and self.painted == state == session.screen.state and stage.feed.caught_up:
            due = time.monotonic() + (_FRAME_SECONDS if slider.page == 1 else _PAGE_SECONDS)
            position = slider.value + slider.page
            session.use(name, position if position < slider.count else 0)
        self._player.submit(lambda: self._tick(name, due), "tick", delay=_POLL_SECONDS)

    def _slider(self, name: str) -> Slider | None:
        return next((s for s in self._session.screen.sliders if s.name == name), None)

    def _moved(self, name: str, distance: int) -> Change | Task | None:
        slider, panel = self._slider(name), self._session.panel
        if not (slider and panel):
            return None
        value = min(max(slider.value + distance, 0), slider.count - 1)
        return None if value == slider.value else panel.change(name, value)

    def _stepped(self, count: int) -> Change | Task | None:
        screen = self._session.screen
        if screen.view and screen.showing and (change := screen.view.step(screen.showing, count)):
            return change
        slider = self._slider(self._active) or next(iter(screen.sliders), None)
        return self._moved(slider.name, count) if slider else None
