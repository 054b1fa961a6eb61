"""What a group holds, a page at a time: its members as cards, or a model's tensors as a list."""

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from h5loupe.hdf5.records import NodeInfo
from h5loupe.reader.paths import join
from h5loupe.render.encode import png
from h5loupe.render.sheet import Sheet
from h5loupe.render.text import format_bytes, format_count, printable, shorten
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.node_text import label, node_fields
from h5loupe.state.outline import Outline
from h5loupe.state.paging import Page, page_change
from h5loupe.state.previews import Preview, preview_of
from h5loupe.state.scheduler import report_progress
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.view_state import Change
from h5loupe.state.views.base import View
from h5loupe.state.weights import Weights, element_count, weights_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CARDS = 24
_TENSORS = 100
_SECONDS_PER_FRAME = 0.25


@dataclass(frozen=True)
class _Listing:
    """One page. Its previews are filled in over several frames."""

    outline: Outline
    group: str
    nodes: list[NodeInfo]
    page: Page
    total: str
    status: str
    of_weights: bool
    previews: dict[str, Preview] = field(default_factory=dict)

    def fill(self, seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        for node in self.nodes:
            if node.path not in self.previews and time.monotonic() <= deadline:
                report_progress(len(self.previews), len(self.nodes))
                self.previews[node.path] = preview_of(self.outline, node, is_weight=self.of_weights)

    def name(self, node: NodeInfo) -> str:
        return label(node.path.removeprefix(self.group).lstrip("/"))


class SummaryView(View):
    name = "summary"
    pane = "table"

    def rank(self, subject: Subject) -> int:
        return 5 if subject.is_group else 0

    def frame(self, showing: Showing, viewport: Viewport, draft: bool) -> Frame:
        listing = _listing(showing)
        if not listing.nodes:
            return Frame({"kind": "note", "text": "This group has no members."})
        if not draft:
            listing.fill(_SECONDS_PER_FRAME)
        pictures: list[bytes] = []
        cards = [_card(listing, node, pictures) for node in listing.nodes]
        header = {
            "kind": "weights" if listing.of_weights else "cards",
            "cards": cards,
            "total": listing.total,
            "page": listing.page.as_json(),
        }
        return Frame(
            header, pictures, listing.status, draft=not all(card["ready"] for card in cards)
        )

    def react(self, showing: Showing, gesture: Gesture, viewport: Viewport) -> Change | None:
        return page_change(gesture)

    def figure(self, showing: Showing) -> Figure:
        return _sheet(_listing(showing)).as_figure()

    def html(self, showing: Showing) -> str:
        return _sheet(_listing(showing)).as_html()


def _listing(showing: Showing) -> _Listing:
    subject, outline, group = showing.subject, showing.subject.outline, showing.subject.info
    assert outline is not None and group is not None
    weights = subject.memo("weights", lambda: weights_in(outline, group))
    names = () if weights else outline.children(group.path).names
    pages = len(weights.tensors) / _TENSORS if weights else len(names) / _CARDS
    page = Page.of(showing, math.ceil(pages))

    def listed() -> _Listing:
        if weights:
            tensors = weights.tensors[page.span(_TENSORS)]
            return _Listing(
                outline, group.path, tensors, page, _total(weights), _state_total(weights), True
            )
        nodes = outline.describe_many([join(group.path, name) for name in names[page.span(_CARDS)]])
        total = format_count(len(names), "item")
        return _Listing(outline, group.path, nodes, page, total, total, False)

    return subject.bulk(("summary", page), listed)


def _total(weights: Weights) -> str:
    parameters = weights.parameters
    size = sum(element_count([tensor]) * tensor.type.size for tensor in parameters if tensor.type)
    return (
        f"{'' if weights.is_complete else 'At least '}"
        f"{format_count(element_count(parameters), 'parameter')} "
        f"in {format_count(len(parameters), 'tensor')}, {format_bytes(size)}"
    )


def _state_total(weights: Weights) -> str:
    count = element_count(weights.training_state)
    return f"Not counted: {format_count(count, 'value')} of training state." if count else ""


def _card(listing: _Listing, node: NodeInfo, pictures: list[bytes]) -> dict[str, Any]:
    card = node_fields(listing.outline, node) | {"name": listing.name(node), "ready": False}
    if listing.of_weights:
        card["count"] = f"{element_count([node]):,}"
    if (preview := listing.previews.get(node.path)) is None:
        return card
    if preview.pixels is not None:
        card["picture"] = len(pictures)
        pictures.append(png(preview.pixels))
    return card | {
        "ready": True,
        "bars": preview.bars,
        "text": preview.text,
        "range": preview.range,
        "faults": preview.faults,
        "partial": preview.is_partial,
        "error": preview.error,
    }


def _sheet(listing: _Listing) -> Sheet:
    listing.fill()
    lines = [["name", "shape", "type", "values"]]
    for node in listing.nodes:
        fields, preview = node_fields(listing.outline, node), listing.previews[node.path]
        span = preview.range + " at first" * preview.is_partial
        values = ", ".join(filter(None, (span, preview.faults, preview.text, preview.error)))
        line = [listing.name(node), fields["extent"], fields["type"], values]
        lines.append([shorten(text, 60) for text in line])
    number, count = listing.page.as_json()
    caption = f"{printable(listing.group)}  {listing.total}"
    return Sheet(lines, [False] * 4, caption + f", page {number + 1:,} of {count:,}" * (count > 1))
