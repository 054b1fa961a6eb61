"""The top line: where we are, what is there, and the ways out."""

import math
from collections.abc import Callable
from typing import Any

import traitlets

from h5loupe.labelled.reading import axis_title, is_unnamed
from h5loupe.render.text import format_bytes, format_count, format_shape, printable, shorten
from h5loupe.state.node_text import address, label, path_at
from h5loupe.state.screen import Screen
from h5loupe.state.session import Session
from h5loupe.state.view_state import Change
from h5loupe.widgets.pane import Scripted, static

_MOST_CRUMBS = 6


class Bar(Scripted):
    """Its script also does for the whole explorer what stock widgets cannot: see `bar.js`."""

    _esm = static("shared.js", "bar.js")
    _css = static("explorer.css")

    crumbs = traitlets.List[list[str]]().tag(sync=True)
    facts = traitlets.List[str]().tag(sync=True)
    changing = traitlets.Bool().tag(sync=True)

    def __init__(
        self,
        session: Session,
        on_save: Callable[[], None],
        on_drag: Callable[[int, int], None],
    ) -> None:
        self._session = session
        self._shown: tuple[object, ...] = ()
        super().__init__(**self._traits_for(session.screen))
        lane = session.scheduler.lane("code")

        def receive(_: object, message: dict[str, Any], buffers: object) -> None:
            if message["kind"] == "visit":
                session.submit(Change(path=path_at(message["address"])))
            elif message["kind"] == "drag":
                on_drag(message["place"], message["value"])
            elif message["kind"] == "save":
                on_save()
            elif message["kind"] == "code":
                lane.submit(lambda: self.send({**message, "text": session.code}))

        self.on_msg(receive)

    def show(self, screen: Screen) -> None:
        shown = screen.state.path, screen.showing and screen.showing.subject, screen.changing
        if shown != self._shown:
            self._shown = shown
            with self.hold_sync():
                for name, value in self._traits_for(screen).items():
                    setattr(self, name, value)

    def _traits_for(self, screen: Screen) -> dict[str, Any]:
        return {
            "crumbs": _crumbs(self._session.outline.name, screen.state.path),
            "facts": [shorten(printable(fact), 200) for fact in _facts(screen) if fact],
            "changing": screen.changing,
        }

    def __repr__(self) -> str:
        return "Bar()"


def _crumbs(root: str, path: str) -> list[list[str]]:
    steps = path.strip("/").split("/") if path != "/" else []
    first = max(len(steps) - _MOST_CRUMBS, 0)
    crumbs = [[label(root), "/"]]
    for end in range(max(first, 1), len(steps) + 1):
        name = "…" if end == first else label(steps[end - 1])
        crumbs.append([name, address("/" + "/".join(steps[:end]))])
    return crumbs


def _facts(screen: Screen) -> list[str]:
    if screen.showing is None:
        return []
    subject = screen.showing.subject
    if subject.info and subject.is_group:
        return [format_count(subject.info.child_count, "item")]
    if (array := subject.array) is None:
        return [str(subject.type or "")]
    extent = ", ".join(
        f"{axis_title(dim)}{':' * is_unnamed(dim)} {length:,}"
        for dim, length in array.sizes.items()
    )
    if all(map(is_unnamed, array.dims)):
        extent = format_shape(array.shape)
    size = subject.type.size if subject.type else array.dtype.itemsize * (array.dtype != object)
    count = math.prod(subject.info.shape or () if subject.info else array.shape)
    return [str(subject.type or array.dtype), extent, format_bytes(size * count) if size else ""]
