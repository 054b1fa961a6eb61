"""The column beside the picture: the tree with its search box, and the details under it."""

import ipywidgets

from h5loupe.state.browser import Browser
from h5loupe.state.details import Details
from h5loupe.state.screen import Screen
from h5loupe.state.session import Session
from h5loupe.state.view_state import Change
from h5loupe.widgets.kit import Kit
from h5loupe.widgets.pane import Pane, static


class TreePane(Pane):
    _esm = static("shared.js", "scroller.js", "nodes.js", "tree.js")
    _css = static("tree.css")


class DetailsPane(Pane):
    _esm = static("shared.js", "nodes.js", "details.js")
    _css = static("details.css")


def sidebar(kit: Kit, session: Session) -> ipywidgets.Box:
    """Both panes follow the session's path, and set it."""

    def choose(path: str) -> None:
        session.submit(Change(path=path))

    browser = Browser(session.outline, session.scheduler, choose)
    details = Details(session.outline, session.scheduler, choose)
    followed = None

    def follow(screen: Screen) -> None:
        nonlocal followed
        path, is_group = screen.state.path, bool(screen.showing and screen.showing.subject.is_group)
        if followed != (followed := (path, is_group, screen.revision)):
            browser.follow(session.outline, path, is_group)
            details.follow(session.outline, path)

    session.subscribe(follow)
    follow(session.screen)
    panes = TreePane(browser.feed), DetailsPane(details.feed)
    return kit.make(ipywidgets.Box, "h5-browse", children=panes)
