"""The page that a paged view is on."""

from dataclasses import dataclass

from h5loupe.state.frames import Gesture
from h5loupe.state.node_text import path_at
from h5loupe.state.subject import Showing
from h5loupe.state.view_state import Change

_SETTING = "page number"


@dataclass(frozen=True)
class Page:
    number: int
    count: int

    @classmethod
    def of(cls, showing: Showing, count: int) -> Page:
        """The page that was turned to, or the last if there are not so many."""
        count = max(count, 1)
        return cls(min(showing.setting(_SETTING, 0), count - 1), count)

    def span(self, size: int) -> slice:
        return slice(self.number * size, (self.number + 1) * size)

    def as_json(self) -> list[int]:
        return [self.number, self.count]


def page_change(gesture: Gesture) -> Change | None:
    """What turning a page, or following a link on it, does."""
    if gesture["type"] == "choose":
        return Change(path=path_at(gesture["address"]))
    if gesture["type"] == "page":
        return Change(settings={_SETTING: max(int(gesture["page"]), 0) or None})
    return None
