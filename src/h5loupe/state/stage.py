"""The source of the picture's frames: the current view, with the next frame made ahead."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from h5loupe.errors import CancelledError
from h5loupe.reader.cancellation import checkpoint
from h5loupe.render.text import printable, shorten
from h5loupe.state.feed import Feed
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.subject import Showing
from h5loupe.state.views.base import View

if TYPE_CHECKING:
    from h5loupe.state.session import Session


@dataclass(frozen=True)
class _Ahead:
    showing: Showing
    viewport: Viewport
    frame: Future[Frame | None] = field(default_factory=Future)

    def serves(self, showing: Showing, viewport: Viewport) -> bool:
        mine = self.showing.subject, self.showing.state, self.viewport
        return mine == (showing.subject, showing.state, viewport)


class Stage:
    """Stands behind one kind of pane, and speaks for whichever view paints there."""

    def __init__(self, session: "Session", pane: str) -> None:
        self.feed = Feed(self, session.scheduler, "Reading")
        self._session = session
        self._pane = pane
        self._unwatched = session.scheduler.lane("unwatched")
        self._prefetching = session.scheduler.lane("prefetch", awaited=False)
        self._ahead: _Ahead | None = None

    @property
    def painting(self) -> bool:
        return self.feed.painting or self._unwatched.running is not None

    def refresh(self, *, moving: bool) -> None:
        if self.feed.viewports:
            self.feed.refresh(moving=moving)
        else:
            # With no browser a frame is still made: errors show, and the caches get warm.
            self._unwatched.interrupt()
            self._unwatched.submit(lambda: self.frame(Viewport(), True), "frame", label="Reading")

    def cancel(self) -> None:
        for work in (self.feed, self._unwatched, self._prefetching):
            work.cancel()
        self._ahead = None

    def frame(self, viewport: Viewport, draft: bool) -> Frame | None:
        if not (current := self._current()):
            return None
        view, showing = current
        try:
            frame = self._prefetched(showing, viewport, draft)
            frame = frame or view.frame(showing, viewport, draft)
        except CancelledError:
            raise
        except Exception as error:
            self._session.failed(showing, error)
            return None
        checkpoint()
        self._session.painted(showing, frame)
        if draft and self.feed.viewports and (guess := self._session.motion.likely_next()):
            # The delay lets this frame leave first.
            self._prefetching.submit(lambda: self._prefetch(view, guess, viewport), 0, delay=0.005)
        return replace(frame, header={**frame.header, "label": label_of(showing)})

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

    def _prefetched(self, showing: Showing, viewport: Viewport, draft: bool) -> Frame | None:
        ahead = self._ahead
        if not (ahead and draft and ahead.serves(showing, viewport)):
            self._prefetching.cancel()
            return None
        while not wait([ahead.frame], 0.05).done:
            checkpoint()
        return ahead.frame.result()

    def _prefetch(
        self, view: View, guess: Callable[[], Showing | None], viewport: Viewport
    ) -> None:
        ahead = frame = None
        try:
            if showing := guess():
                ahead = self._ahead = _Ahead(showing, viewport)
                frame = view.frame(showing, viewport, True)
        except Exception:
            return  # If the user does get there, the frame is made again and its error shown.
        finally:
            if ahead:
                ahead.frame.set_result(frame)


def label_of(showing: Showing) -> str:
    """What a picture shows, such as "/images [0:48]"."""
    path, selection = showing.state.path, shorten(showing.state.selection, 500)
    return printable(f"{path} [{selection}]" if selection else path)
