"""The base of the widgets that paint frames from a feed."""

from importlib.resources import files
from typing import Any

import anywidget
import traitlets

from h5loupe.state.feed import Feed


def static(*names: str) -> str:
    """Files of `static/`, joined: a module that is loaded from a blob cannot import another."""
    folder = files("h5loupe.widgets") / "static"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


class Scripted(anywidget.AnyWidget):
    """Like the kit's widgets, it leaves its layout to the style sheets."""

    layout = traitlets.Any()


class Pane(Scripted):
    """A subclass sets `_esm = static("shared.js", "mine.js")` and `_css = static("mine.css")`."""

    def __init__(self, feed: Feed, **traits: Any) -> None:
        super().__init__(**traits)
        feed.send = lambda message, buffers: self.send(message, list(buffers))
        self.on_msg(lambda _, message, buffers: feed.receive(message))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
