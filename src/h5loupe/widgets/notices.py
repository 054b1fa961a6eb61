"""What floats over the picture: an error with its remedies, and progress with Cancel."""

import ipywidgets as widgets

from h5loupe.render.text import printable
from h5loupe.state.progress import Progress
from h5loupe.state.screen import Problem
from h5loupe.state.session import Session
from h5loupe.widgets.kit import Kit, span


class Notices:
    """Their widgets exist only while they are on screen."""

    def __init__(self, kit: Kit, session: Session) -> None:
        self._kit = kit
        self._session = session
        self._problem: Problem | None = None
        self._alert: widgets.Box | None = None
        self._meter: widgets.Box | None = None

    def show(self, box: widgets.Box, pane: widgets.Widget | None) -> None:
        """Fill `box` with the pane and the notices."""
        screen = self._session.screen
        before = {self._alert, self._meter}
        if screen.problem != self._problem:
            self._problem = screen.problem
            self._alert = screen.problem and self._new_alert(screen.problem)
        self._meter = screen.progress and self._updated_meter(screen.progress)
        children = tuple(w for w in (pane, self._alert, self._meter) if w is not None)
        self._kit.write(box, children=children)
        for gone in before - {self._alert, self._meter, None}:
            self._kit.discard(gone)

    def _new_alert(self, problem: Problem) -> widgets.Box:
        kit, session = self._kit, self._session
        parts = [kit.make(widgets.HTML, value=span(problem.text, role="alert"))]
        if folder := problem.folder:
            parts.append(kit.button(f"Allow {printable(folder)}", lambda: session.retry(folder)))
        if problem.blocking:
            parts.append(kit.button("Retry", session.retry))
        else:
            parts.append(kit.button("Dismiss", lambda: session.publish(problem=None)))
        css = "h5-alert h5-blocking" if problem.blocking else "h5-alert"
        return kit.make(widgets.Box, css, children=parts)

    def _updated_meter(self, progress: Progress) -> widgets.Box:
        value = "" if progress.fraction is None else f' value="{progress.fraction:.2f}"'
        bar = f"<label>{span(printable(progress.label) + '…')}<progress{value}></progress></label>"
        if self._meter:
            self._kit.write(self._meter.children[0], value=bar)
            return self._meter
        cancel = self._kit.button("Cancel", self._session.cancel)
        parts = self._kit.make(widgets.HTML, value=bar), cancel
        return self._kit.make(widgets.Box, "h5-progress", children=parts)
