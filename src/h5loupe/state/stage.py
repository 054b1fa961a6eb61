"""The source of the picture's frames: the current view, with frames made ahead of need."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

from h5loupe.errors import CancelledError, Error
from h5loupe.reader.cancellation import checkpoint
from h5loupe.render.text import printable, shorten
from h5loupe.state.feed import Feed
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.motion import Guess
from h5loupe.state.subject import Showing
from h5loupe.state.view_state import ViewState
from h5loupe.state.views.base import View

if TYPE_CHECKING:
    from h5loupe.state.session import Session

_TRANSIT_SECONDS = 0.06
"""Prefetching waits this long, since the server and the browser need the cores for a frame."""
_OFFER_SECONDS = 20
_GUARD_SECONDS = 0.02
"""How long the browser may paint the next step by itself, and how often that is checked."""
_DRAG_DETAIL = 0.6
"""Moving a frame to the browser costs more than making it. Full detail follows at rest."""
_NEAR = 0.1
"""A frame that misses the viewport's size by this share will do as a draft."""


@dataclass(frozen=True)
class _Ahead:
    showing: Showing
    viewport: Viewport
    frame: Future[Frame | None] = field(default_factory=Future)

    def serves(self, showing: Showing, viewport: Viewport) -> bool:
        mine = self.viewport
        return (
            (self.showing.subject, self.showing.state) == (showing.subject, showing.state)
            and replace(mine, width=viewport.width, height=viewport.height) == viewport
            and math.isclose(mine.width, viewport.width, rel_tol=_NEAR)
            and math.isclose(mine.height, viewport.height, rel_tol=_NEAR)
        )


class Stage:
    """Stands behind one kind of pane, and speaks for whichever view paints there."""

    _latest_viewport: ClassVar[Viewport] = Viewport()
    """Of any explorer: the best guess at the next one's."""

    def __init__(self, session: Session, pane: str) -> None:
        self.feed = Feed(self, session.scheduler, "Reading")
        self._session = session
        self._pane = pane
        self._unwatched = session.scheduler.lane("unwatched")
        self._prefetching = session.scheduler.lane("prefetch", awaited=False)
        self._guarding = session.scheduler.lane("offer", awaited=False)
        self._ahead: _Ahead | None = None
        self._expects_viewer = False

    @property
    def painting(self) -> bool:
        return self.feed.painting or self._unwatched.running is not None

    def refresh(self, *, moving: bool) -> None:
        self.feed.withdraw_offer()
        if self.feed.viewports:
            self.feed.refresh(moving=moving)
        else:
            # With no browser this finds the errors. With one on its way, it is the first frame.
            self._unwatched.interrupt()
            self._unwatched.submit(self._paint_unwatched, "frame", label="Reading")

    def expect_viewer(self) -> None:
        """The pane was displayed. Its first picture need not wait for it to ask."""
        self._expects_viewer = True
        self._unwatched.submit(self._greet, "greeting")

    def cancel(self) -> None:
        for work in (self.feed, self._unwatched, self._prefetching):
            work.cancel()
        self.feed.withdraw_offer()
        self._ahead = None

    def frame(self, viewport: Viewport, draft: bool) -> Frame | None:
        if not (current := self._current()):
            return None
        view, showing = current
        Stage._latest_viewport = replace(viewport, place={})

        transit = _TRANSIT_SECONDS

        def make() -> Frame:
            nonlocal transit
            if ahead := self._made_ahead(showing, viewport, draft):
                transit /= 4  # The browser has its pixels already.
                return ahead
            if draft and self._session.motion.is_dragged:
                coarse = replace(viewport, ratio=viewport.ratio * _DRAG_DETAIL)
                return replace(view.frame(showing, coarse, True), draft=True)
            return view.frame(showing, viewport, draft)

        frame = self._reporting(showing, make)
        if draft and (guess := self._session.motion.likely_next()):
            self._prefetching.submit(
                lambda: self._prefetch(view, guess, viewport), 0, delay=transit
            )
        return frame and _labelled(frame, showing)

    def react(self, gesture: Gesture, viewport: Viewport) -> None:
        if self._current():
            self._session.react(gesture, viewport)

    def answer(self, question: Gesture, viewport: Viewport) -> Frame | None:
        if not (current := self._current()):
            return None
        view, showing = current
        return view.answer(showing, question, viewport)

    def _current(self) -> tuple[View, Showing] | None:
        screen = self._session.screen
        if screen.view and screen.showing and screen.view.pane == self._pane:
            return screen.view, screen.showing
        return None

    def _reporting(self, showing: Showing, make: Callable[[], Frame]) -> Frame | None:
        """Make a frame, and tell the session how that went."""
        try:
            frame = make()
        except CancelledError:
            raise
        except Exception as error:
            self._session.failed(showing, error)
            return None
        checkpoint()
        self._session.painted(showing, frame)
        return frame

    def _made_ahead(self, showing: Showing, viewport: Viewport, draft: bool) -> Frame | None:
        ahead = None
        if draft:
            ahead, self._ahead = self._ahead, None
        if not (ahead and ahead.serves(showing, viewport)):
            self._prefetching.cancel()
            self._unwatched.cancel()
            return None
        while not wait([ahead.frame], 0.05).done:
            checkpoint()
        frame = ahead.frame.result()
        return replace(frame, draft=True) if frame and ahead.viewport != viewport else frame

    def _make_ahead(self, view: View, showing: Showing, viewport: Viewport) -> Frame:
        ahead = self._ahead = _Ahead(showing, viewport)
        frame = None
        try:
            return (frame := view.frame(showing, viewport, True))
        finally:
            ahead.frame.set_result(frame)

    def _paint_unwatched(self) -> None:
        if current := self._current():
            view, showing = current
            self._reporting(showing, lambda: self._make_ahead(view, showing, self._latest_viewport))
            self._unwatched.submit(self._greet, "greeting")

    def _greet(self) -> None:
        ahead = self._ahead
        if not (self._expects_viewer and ahead and ahead.showing is self._session.screen.showing):
            return
        if ahead.frame.done() and (frame := ahead.frame.result()):
            self.feed.greet(_labelled(frame, ahead.showing), ahead.viewport, _NEAR)

    def _prefetch(self, view: View, guess: Guess, size: Viewport) -> None:
        start = self._session.screen.state
        # If the user does get there, the frame is made again and its error shown.
        with suppress(Exception):
            if not (showing := guess.showing()):
                return
            frame = self._make_ahead(view, showing, size)
            if self._ahead:  # Otherwise it is already on its way.
                gesture = guess.gesture if self._rests_at(start) else None
                self.feed.preload(_labelled(frame, showing), size, gesture)
                if gesture:
                    self._guard_offer(start, time.monotonic() + _OFFER_SECONDS)

    def _guard_offer(self, start: ViewState, end: float) -> None:
        if self._rests_at(start) and time.monotonic() < end:
            self._guarding.submit(lambda: self._guard_offer(start, end), 0, delay=_GUARD_SECONDS)
        else:
            self.feed.withdraw_offer()

    def _rests_at(self, state: ViewState) -> bool:
        """Whether neither the state nor the file has changed, as far as that is cheap to tell."""
        session = self._session
        if session.screen.state is not state or not session.settled:
            return False
        try:
            store = session.store
            return not store or bool(store.is_local and store.stamp() and not session.is_stale)
        except Error:
            return False


def _labelled(frame: Frame, showing: Showing) -> Frame:
    return replace(frame, header={**frame.header, "label": label_of(showing)})


def label_of(showing: Showing) -> str:
    """What a picture shows, such as "/images [0:48]"."""
    path, selection = showing.state.path, shorten(showing.state.selection, 500)
    return printable(f"{path} [{selection}]" if selection else path)
