"""Serves frames to every browser view of one pane. `static/shared.js` is the other end."""

import itertools
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Protocol

from h5loupe.reader.cancellation import checkpoint
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.scheduler import Scheduler

type Send = Callable[[dict[str, Any], Sequence[bytes | memoryview]], None]

_REST_SECONDS = 0.18
"""How long after a step the final frame is made."""
_ACK_SECONDS = 0.25
"""Acknowledgements can get lost."""
_ACK_EVERY_FRAMES = 6
_ACK_EVERY_BYTES = 1_000_000
"""Not every frame: each message to the kernel makes JupyterLab redraw its status twice."""
_PATIENCE_SECONDS = 0.5
"""A superseded draft may take this long to finish, so that a drag keeps painting."""
_LARGEST_SIDE = 8192
_LARGEST_PRELOAD = 480_000
"""So that a step which sends its own frame and the next stays under a megabyte."""


class Source(Protocol):
    """What stands behind a pane."""

    def frame(self, viewport: Viewport, draft: bool) -> Frame | None:
        """Runs on the feed's frame lane. None paints nothing."""

    def react(self, gesture: Gesture, viewport: Viewport) -> None:
        """Runs on the kernel's message thread, so it must not read, nor wait for long."""

    def answer(self, question: Gesture, viewport: Viewport) -> Frame | None:
        """Runs on the feed's answer lane. A newer question of the same type replaces it."""


@dataclass
class _Viewer:
    viewport: Viewport
    request: int = 0
    heard: int = 0
    """The number of its latest pull or gesture."""
    unconfirmed: list[int] = field(default_factory=list)
    """The sizes of the frames sent since an acknowledgement was last asked for."""
    unpainted_since: float | None = None
    preloaded: tuple[int, Sequence[bytes | memoryview]] | None = None
    """The number and the buffers of the frame that it was sent in advance."""
    held_back: bool = False
    """A frame waits for that acknowledgement."""


class Feed:
    """Each viewer has at most one frame being made, one waiting and a few on their way.

    A viewer says once what it needs and then gets a frame after every `refresh`, which saves
    a round trip on each step.
    """

    def __init__(self, source: Source, scheduler: Scheduler, label: str = "") -> None:
        self.send: Send = lambda message, buffers: None
        self._source = source
        self._scheduler = scheduler
        self._label = label
        self._viewers: dict[str, _Viewer] = {}
        self._sent = threading.Event()
        self._preloads = itertools.count(1)
        self._refreshes = 0
        self.has_offer = False
        self._frames = scheduler.lane("frames")
        self._answers = scheduler.lane("answers")

    @property
    def viewports(self) -> list[Viewport]:
        return [viewer.viewport for viewer in list(self._viewers.values())]

    @property
    def painting(self) -> bool:
        return self._frames.running is not None

    @property
    def caught_up(self) -> bool:
        """Whether a viewer owes no acknowledgement, and nothing more is being made."""
        viewers = list(self._viewers.values())
        return not self.painting and any(not v.unpainted_since for v in viewers)

    def refresh(self, *, moving: bool = False) -> None:
        """The source has changed. If it is `moving`, a draft is left alone for a moment."""
        self._refreshes += 1
        self._sent.clear()
        self._frames.interrupt()
        for name in list(self._viewers):
            self._schedule(name, moving)

    def wait_until_sent(self, seconds: float) -> None:
        """Give the frame of the last `refresh` a head start over other messages."""
        if self._viewers:
            self._sent.wait(seconds)

    def preload(self, frame: Frame, viewport: Viewport, offered_for: Gesture | None = None) -> None:
        """Send the bulk of a likely frame now, to be painted if the source does give it.

        A viewer whose very next gesture is `offered_for` paints it without waiting for that, and
        reports the gesture as "painted".
        """
        for name, viewer in list(self._viewers.items()):
            if viewer.viewport == viewport and 0 < _size(frame) <= _LARGEST_PRELOAD:
                number = next(self._preloads)
                message = {"kind": "preload", "viewer": name, "number": number}
                if offered_for:
                    offer = {"gesture": offered_for, "after": viewer.heard, "header": frame.header}
                    message["offer"], self.has_offer = offer, True
                self.send(message, frame.buffers)
                viewer.preloaded = number, frame.buffers

    def greet(self, frame: Frame, viewport: Viewport, tolerance: float) -> None:
        """For viewers that are yet to ask, if their size is within `tolerance` of this one."""
        if not self._viewers:
            fits = {"viewport": asdict(viewport), "tolerance": tolerance}
            self.send({"kind": "greeting", **fits, "header": frame.header}, frame.buffers)

    def withdraw_offer(self) -> None:
        if self.has_offer:
            self.has_offer = False
            self.send({"kind": "withdraw"}, ())

    def cancel(self) -> None:
        """Drop the frames and answers that are not yet sent."""
        self._frames.cancel()
        self._answers.cancel()

    def receive(self, message: Mapping[str, Any]) -> None:
        name, kind = message["viewer"], message["kind"]
        if kind == "leave":
            self._viewers.pop(name, None)
        elif kind == "painted":
            if viewer := self._viewers.get(name):
                viewer.unpainted_since = None
                if viewer.held_back:
                    self._frames.hasten(name)
        elif kind == "tell":
            self._tell(name, message)
        elif kind == "ask":
            answer = partial(self._answer, message)
            self._answers.submit(answer, (name, message["gesture"]["type"]), label=self._label)
        elif kind == "pull":
            self._pull(name, message)

    def _tell(self, name: str, message: Mapping[str, Any]) -> None:
        if viewer := self._viewers.get(name):
            viewer.heard = message["request"]
        is_painted, before = message["gesture"].get("painted"), self._refreshes
        if is_painted and len(self._viewers) == 1:
            self.has_offer = False
        self._source.react(message["gesture"], _viewport(message))
        if is_painted and self._refreshes == before:
            self._schedule(name, False)  # The source has not followed, so the viewer goes back.

    def _pull(self, name: str, message: Mapping[str, Any]) -> None:
        viewport = _viewport(message)
        if message["first"] and self._viewers:
            # A page that was reloaded never said goodbye. Those that are still there pull again.
            self._viewers.clear()
            self.send({"kind": "roll call", "except": name}, ())
        known = self._viewers.get(name)
        before = known and (known.viewport.width, known.viewport.height)
        viewer = self._viewers.setdefault(name, _Viewer(viewport))
        viewer.viewport, viewer.request = viewport, message["request"]
        viewer.heard = viewer.request
        if before != (viewport.width, viewport.height):
            self._source.react({"type": "resize"}, viewport)
        if len(self._viewers) == 1:  # Otherwise the frame being made may be another's.
            self._frames.interrupt()
        self._schedule(name, message["moving"])

    def _schedule(self, name: str, moving: bool, draft: bool = True, **timing: Any) -> None:
        paint = partial(self._paint, name, moving, draft)
        patience = _PATIENCE_SECONDS if draft else 0
        self._frames.submit(paint, name, label=self._label, patience=patience, **timing)

    def _paint(self, name: str, moving: bool, draft: bool) -> None:
        if not (viewer := self._viewers.get(name)):
            return
        viewer.held_back = True
        # A cell that waits for us also holds up the acknowledgements.
        since = not self._scheduler.waiters and viewer.unpainted_since
        if since and (left := since + _ACK_SECONDS - time.monotonic()) > 0:
            self._schedule(name, moving, draft, delay=left, yields=True)
            if not viewer.unpainted_since:
                self._frames.hasten(name)
            return
        viewer.held_back = False
        numbers = {"request": viewer.request, "after": viewer.heard}
        if (frame := self._source.frame(viewer.viewport, draft)) is None:
            return
        checkpoint()
        sizes = viewer.unconfirmed
        sizes.append(_size(frame))
        if confirm := len(sizes) >= _ACK_EVERY_FRAMES or sum(sizes) >= _ACK_EVERY_BYTES:
            viewer.unconfirmed, viewer.unpainted_since = [], time.monotonic()
        message = {"kind": "frame", "viewer": name, **numbers, "header": frame.header}
        if (preloaded := viewer.preloaded) and preloaded[1] is frame.buffers:
            self.send({**message, "confirm": confirm, "preloaded": preloaded[0]}, ())
        else:
            self.send({**message, "confirm": confirm}, frame.buffers)
        self._sent.set()
        if frame.draft:
            self._schedule(name, False, False, delay=_REST_SECONDS * moving, yields=True)

    def _answer(self, message: Mapping[str, Any]) -> None:
        reply = {"kind": "answer", "viewer": message["viewer"], "request": message["request"]}
        frame = None
        try:
            frame = self._source.answer(message["gesture"], _viewport(message))
        finally:
            self.send({**reply, "header": frame and frame.header}, frame.buffers if frame else ())


def _size(frame: Frame) -> int:
    return sum(map(len, frame.buffers))


def _viewport(message: Mapping[str, Any]) -> Viewport:
    given = message["viewport"]
    width, height = (min(max(int(given[side]), 1), _LARGEST_SIDE) for side in ("width", "height"))
    ratio = min(max(float(given["ratio"]), 0.25), 4.0)
    return Viewport(width, height, ratio, bool(given["dark"]), given["place"])
