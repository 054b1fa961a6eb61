"""Makes the stock widgets of one explorer, and closes them again."""

import html
import threading
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets


class Kit:
    def __init__(self) -> None:
        self._open: set[widgets.Widget] = set()
        self._writing = threading.local()

    def make[Made: widgets.DOMWidget](self, kind: type[Made], css: str = "", **traits: Any) -> Made:
        return self.adopt(kind(keys=_synced(kind), _dom_classes=css.split(), **traits))

    def labelled[Made: widgets.DOMWidget](
        self, kind: type[Made], label: str, css: str = "", **traits: Any
    ) -> Made:
        """A control with a label in front, which `bar.js` takes from the tooltip."""
        return self.make(kind, f"h5-labelled {css}", tooltip=label, **traits)

    def button(self, text: str, action: Callable[[], object], css: str = "", **traits: Any) -> Any:
        button = self.make(widgets.Button, css, description=text, **traits)
        button.on_click(lambda _: action())
        return button

    def adopt[Made: widgets.DOMWidget](self, widget: Made) -> Made:
        self._open.add(widget)
        return widget

    def write(self, widget: widgets.Widget, **traits: Any) -> None:
        """Set those traits that differ, in a way that `on_input` does not take for the user."""
        self._writing.active = True
        try:
            for name, value in traits.items():
                if getattr(widget, name) != value:
                    setattr(widget, name, value)
        finally:
            self._writing.active = False

    def on_input(self, widget: widgets.Widget, action: Callable[[Any], object]) -> None:
        def changed(change: Any) -> None:
            if not getattr(self._writing, "active", False):
                action(change.new)

        widget.observe(changed, "value")

    def discard(self, widget: widgets.Widget) -> None:
        """Close a widget and what it holds: a box leaves its children open."""
        self._open.discard(widget)
        for child in getattr(widget, "children", ()):
            self.discard(child)
        widget.close()

    def close(self) -> None:
        while self._open:
            self.discard(self._open.pop())


def _synced(kind: type[widgets.DOMWidget]) -> list[str]:
    """A layout and a style are widgets too, and slow ones. Unless they are synced, none is made."""
    return [name for name in kind.class_trait_names(sync=True) if name not in ("layout", "style")]


def span(text: str, css: str = "", role: str = "") -> str:
    """`text` as HTML that shows it and does nothing else."""
    attributes = (f' class="{css}"' if css else "") + (f' role="{role}"' if role else "")
    return f"<span{attributes}>{html.escape(text)}</span>" if text else ""
