"""The right-hand side of the explorer: the picture, with its controls above and below."""

import math
import time

import ipywidgets as widgets

from h5loupe.render.text import printable, shorten
from h5loupe.state.controls import Control
from h5loupe.state.screen import Screen
from h5loupe.state.session import Session
from h5loupe.state.view_state import Change
from h5loupe.widgets.canvas import Canvas
from h5loupe.widgets.controls import Row
from h5loupe.widgets.kit import Kit, span
from h5loupe.widgets.notices import Notices
from h5loupe.widgets.table import Table

_PANES = {"canvas": Canvas, "table": Table}
_DRAG_INTERVAL_SECONDS = 0.25


class Workspace:
    def __init__(self, kit: Kit, session: Session) -> None:
        self._kit = kit
        self._session = session
        self._panes: dict[str, widgets.Widget] = {}
        self._notices = Notices(kit, session)
        self._unfolded = False
        self._shown_at = -math.inf
        self._later = session.scheduler.lane("controls")
        self._more = kit.button("More", self._fold, "h5-more")
        self._tabs = kit.make(widgets.ToggleButtons, "h5-tabs", **_tabs(session.screen))
        self._slice = kit.labelled(
            widgets.Text,
            "Slice",
            "h5-slice",
            continuous_update=False,
            value=printable(session.screen.state.selection),
        )
        kit.on_input(self._tabs, lambda view: session.submit(Change(view=view)))
        kit.on_input(self._slice, lambda text: session.submit(Change(selection=text)))
        self._tools = Row(kit, session, "h5-row h5-tools")
        self.sliders = Row(kit, session, "h5-sliders")
        self._slicing = Row(kit, session, "h5-row h5-slicing")
        self._remarks = kit.make(widgets.HTML, "h5-remarks")
        self._stage = kit.make(widgets.Box, "h5-stage")
        self._status = kit.make(widgets.HTML, "h5-status")
        self.box = kit.make(widgets.Box, "h5-main", children=self._updated(session.screen))

    def show(self, screen: Screen) -> None:
        # In a drag, the browser's time goes to the picture, and the controls follow less often.
        early = self._shown_at + _DRAG_INTERVAL_SECONDS - time.monotonic()
        if early > 0 and self._session.motion.is_dragged and not self._session.scheduler.waiters:
            self._later.submit(self._session.publish, "show", delay=early)
            return
        self._shown_at = time.monotonic()
        self._kit.write(self.box, children=self._updated(screen))

    def _updated(self, screen: Screen) -> tuple[widgets.Widget, ...]:
        kit = self._kit
        tabs = _tabs(screen)
        if self._session.settled or tabs["options"] != self._tabs.options:
            kit.write(self._tabs, **tabs)
        if self._session.settled:
            kit.write(self._slice, value=printable(screen.state.selection))

        kit.write(self._more, description="Less" if self._unfolded else "More")
        kit.write(self._remarks, value=_remarks(screen))
        kit.write(self._status, value=span(printable(screen.status)))
        self._notices.show(self._stage, self._pane(screen))
        has_values = screen.showing is not None and screen.showing.array is not None
        slice_box = [self._slice] if has_values else []
        return (
            self._tools.show(self._tabs, *self._visible_tools(screen)),
            self._remarks,
            self._stage,
            self.sliders.show(*screen.sliders),
            self._slicing.show(*slice_box, *screen.slicing, self._status),
        )

    def _visible_tools(self, screen: Screen) -> list[Control | widgets.Widget]:
        """Rare ones come last, and only when they are unfolded or in use."""
        tools = sorted(screen.tools, key=lambda tool: tool.rare)
        usual = [tool for tool in tools if not tool.rare or tool.name in screen.state.settings]
        if len(usual) == len(tools):
            return [*tools]
        return [*(tools if self._unfolded else usual), self._more]

    def _pane(self, screen: Screen) -> widgets.Widget | None:
        if screen.view is None:
            return None
        if (name := screen.view.pane) not in self._panes:
            feed = self._session.stages[name].feed
            pane = _PANES[name](feed, _dom_classes=["h5-pane"])
            self._panes[name] = self._kit.adopt(pane)
        return self._panes[name]

    def _fold(self) -> None:
        self._unfolded = not self._unfolded
        self._session.publish()


def _tabs(screen: Screen) -> dict[str, object]:
    options = tuple((name.capitalize(), name) for name in screen.views)
    return {"options": options, "value": screen.state.view if options else None}


def _remarks(screen: Screen) -> str:
    """Why each guess was made, and how the values differ from the stored ones."""
    array = screen.showing.subject.array if screen.showing else None
    notes = () if array is None else array.encoding.get("h5loupe_notes", ())
    guessed = [control for control in (*screen.tools, *screen.sliders) if control.reason]
    remarks = [f"{control.label}: {control.reason}" for control in guessed]
    return "".join(span(shorten(printable(remark), 300)) for remark in (*remarks, *notes))
