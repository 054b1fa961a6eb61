"""What stands behind the tree pane: the tree, or the results of a search in its place."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from h5loupe.errors import CancelledError, Error
from h5loupe.hdf5.records import NodeInfo
from h5loupe.locks import Lock
from h5loupe.reader.paths import join, parent
from h5loupe.render.text import ELLIPSIS, printable
from h5loupe.state.feed import Feed
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.node_text import LONGEST_NAME, address, label, node_fields, path_at
from h5loupe.state.outline import Outline
from h5loupe.state.scheduler import Scheduler
from h5loupe.state.search import Search
from h5loupe.state.subject import Memo
from h5loupe.state.tree import Folding, Row, Tree

_USUAL_ROWS = 100
_MOST_ROWS = 500
_TYPING_SECONDS = 0.15
_REPAINT_SECONDS = 0.1


class Browser:
    """A viewer's place is {"first", "count", "visit"}: the rows it wants, and its last visit.

    A visit is a reason to scroll, such as a new path or a new search. A viewer that has not seen
    it is sent the rows around the selected one, whichever it asked for. A frame echoes the stamp of
    the last fold, so that a viewer knows when its rows are up to date.
    """

    def __init__(
        self, outline: Outline, scheduler: Scheduler, choose: Callable[[str], None]
    ) -> None:
        self.feed = Feed(self, scheduler)
        self._outline = outline
        self._choose = choose
        self._searches = scheduler.lane("search", awaited=False)
        self._repaints = scheduler.lane("search results", awaited=False)
        self._lock = Lock()
        self._trees = Memo(1)
        self._folding = Folding()
        self._path = "/"
        self._on_their_way: list[str] = []
        self._visit = 0
        self._stamp: object = None
        self._search: Search | None = None

    def follow(self, outline: Outline, path: str, is_group: bool) -> None:
        """Mark `path` as the selected one. The file may have changed, too."""
        with self._lock:
            if path in self._on_their_way:
                del self._on_their_way[: self._on_their_way.index(path) + 1]
            elif path != self._path:
                self._on_their_way.clear()
                self._folding = self._folding.revealing(path).with_group(path, is_group)
                self._visit += self._search is None
            self._outline, self._path = outline, path
        self.feed.refresh()

    def frame(self, viewport: Viewport, draft: bool) -> Frame:
        with self._lock:
            path, visit, search, folding = self._path, self._visit, self._search, self._folding
            header = {"visit": visit, "stamp": self._stamp, "selected": address(path)}
        header["query"] = search.text if search else ""
        place = viewport.place
        count = min(place.get("count", _USUAL_ROWS), _MOST_ROWS)
        first = place["first"] if place.get("visit") == visit else None
        try:
            if search:
                return Frame(header | self._results(search, first or 0, count))
            return Frame(header | self._branches(folding, path, first, count))
        except CancelledError:
            raise
        except Error as error:
            failure = {"total": 0, "first": 0, "rows": [], "status": printable(str(error))}
            return Frame(header | failure)

    def react(self, gesture: Gesture, viewport: Viewport) -> None:
        if gesture["type"] == "resize":
            return
        path = path_at(gesture.get("address", ""))
        with self._lock:
            match gesture["type"]:
                case "fold":
                    self._stamp = gesture.get("stamp")
                    self._folding = self._folding.with_group(path, gesture["open"])
                    if gesture["open"]:
                        self._make_room(path)
                case "choose" if not self._search and path != self._path:
                    # The user is already there, and may have moved on by the time it is open.
                    if self._folding.revealing(path).top == self._folding.top:
                        self._on_their_way.append(path)
                case "hidden":
                    self._folding = replace(self._folding, shows_hidden=gesture["shown"])
                case "search":
                    self._start_search(gesture["text"].strip())
                case "stop" if self._search:
                    self._search.stop()
                    self._searches.cancel()
        if gesture["type"] == "choose":
            self._choose(path)
        else:
            self.feed.refresh()

    def answer(self, question: Gesture, viewport: Viewport) -> Frame | None:
        """Letters typed in the tree lead to the next name that starts with them."""
        if self._search:
            return None
        tree = self._tree(self._folding, self._path)
        return Frame({"row": tree.row_starting(question["prefix"], question["start"])})

    def _make_room(self, group: str) -> None:
        """Move the top down if the members of `group` would lie too deep."""
        if (moved := self._folding.revealing(join(group, "member"))).top != self._folding.top:
            self._folding, self._visit = moved, self._visit + 1

    def _start_search(self, text: str) -> None:
        self._searches.cancel()
        self._visit += 1
        self._search = search = Search(self._outline, text) if text else None
        if search:
            self._searches.submit(lambda: search.run(self._repaint_soon), delay=_TYPING_SECONDS)

    def _repaint_soon(self) -> None:
        self._repaints.submit(self.feed.refresh, "repaint", delay=_REPAINT_SECONDS, yields=True)

    def _tree(self, folding: Folding, path: str) -> Tree:
        key = (self._outline, self._outline.revision(), folding, path)
        return self._trees(key, lambda: Tree(self._outline, folding, path))

    def _branches(
        self, folding: Folding, path: str, first: int | None, count: int
    ) -> dict[str, Any]:
        tree = self._tree(folding, path)
        selected = tree.row_of(path) if first is None else None
        if first is None:
            first = (selected or 0) - count // 2
        first = max(min(first, tree.count - count), 0)
        return {
            "total": tree.count,
            "first": first,
            "rows": [self._row(row) for row in tree.rows(first, first + count)],
            "reveal": selected,
            "status": "" if tree.count else "There is nothing in here.",
            "hidden": {"count": tree.hidden_count, "shown": folding.shows_hidden},
            "top": folding.top != "/"
            and {"address": address(folding.top), "path": _tail(folding.top)},
        }

    def _row(self, row: Row) -> dict[str, Any]:
        can_open = row.info.child_count > 0 and not row.info.error and not row.loops_to
        return node_fields(self._outline, row.info) | {
            "level": row.branch.depth + 1,
            "parent": row.branch.row,
            "position": row.position + 1,
            "siblings": len(row.branch.names),
            "open": row.is_open if can_open or (row.is_open and row.info.child_count) else None,
            "loop": row.loops_to and label(f"loops back to {row.loops_to}"),
        }

    def _results(self, search: Search, first: int, count: int) -> dict[str, Any]:
        running, status, total = search.ending is None, search.status, len(search.found)
        first = max(min(first, total - count), 0)
        found = enumerate(search.found[first : min(first + count, total)], first + 1)
        rows = [
            self._result(search, info) | {"position": at, "siblings": total} for at, info in found
        ]
        return {"total": total, "first": first, "rows": rows, "status": status, "running": running}

    def _result(self, search: Search, info: NodeInfo) -> dict[str, Any]:
        context = {"folder": _tail(parent(info.path)), "reason": search.reason(info)}
        return node_fields(self._outline, info) | context | {"level": 1, "parent": -1, "open": None}


def _tail(path: str) -> str:
    return printable(path if len(path) <= LONGEST_NAME else ELLIPSIS + path[-LONGEST_NAME:])
