"""One string or blob at a time: as it is, as laid-out JSON or as hex. Also what has no values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from h5loupe.dtypes.decode import decode_text
from h5loupe.reader.slice_text import Axes
from h5loupe.render.pages import PAGE_BYTES, hex_dump, json_spans, laid_out_json, page_edges
from h5loupe.render.sheet import text_figure
from h5loupe.render.text import (
    ELLIPSIS,
    format_count,
    format_value,
    printable,
    shorten,
    without_maths,
)
from h5loupe.state.controls import Choice, Control
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.paging import Page, page_change
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.view_state import Change
from h5loupe.state.views.base import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORM = "text form"
_FIGURE_LINES = 60
_FIGURE_COLUMNS = 120
_LONGEST_VALUE = 2**22
_ONLY_PAGE = Page(0, 1)


@dataclass(frozen=True)
class _Leaf:
    """One page. Its text is printable."""

    text: str
    form: str
    """One of "text", "json", "hex" and "note"."""
    status: str = ""
    page: Page = _ONLY_PAGE


class TextView(View):
    name = "text"
    pane = "table"

    def rank(self, subject: Subject) -> int:
        array = subject.array
        if array is None:
            return 0 if subject.is_group else 9
        if not array.size:
            return 0
        if _holds_bytes(subject):
            return 1
        if not _holds_blobs(subject):
            return 0
        is_sequence = subject.type is not None and subject.type.kind == "sequence"
        return 8 if array.size == 1 and not is_sequence else 1

    def accepts(self, showing: Showing) -> bool:
        return len(showing.kept) == _holds_bytes(showing.subject) and not showing.state.projection

    def open(self, showing: Showing) -> Axes:
        axes = [i if isinstance(i, int) else next(iter(i), 0) for i in showing.axes]
        if not _holds_bytes(showing.subject):
            return tuple(axes)
        last = showing.axes[-1]
        return (*axes[:-1], range(showing.shape[-1]) if isinstance(last, int) else last)

    def controls(self, showing: Showing) -> Sequence[Control]:
        if showing.array is None:
            return ()
        options = (("automatic", None), ("plain text", "text"), ("JSON", "json"), ("hex", "hex"))
        return [Choice(_FORM, "Show as", showing.setting(_FORM), options)]

    def frame(self, showing: Showing, viewport: Viewport, draft: bool) -> Frame:
        leaf = _leaf(showing)
        if leaf.form == "note":
            return Frame({"kind": "note", "text": leaf.text}, status=leaf.status)
        spans = list(json_spans(leaf.text)) if leaf.form == "json" else [("", leaf.text)]
        header = {"kind": "text", "form": leaf.form, "spans": spans, "page": leaf.page.as_json()}
        return Frame(header, status=leaf.status)

    def react(self, showing: Showing, gesture: Gesture, viewport: Viewport) -> Change | None:
        return page_change(gesture)

    def figure(self, showing: Showing) -> Figure:
        lines = [
            line[start : start + _FIGURE_COLUMNS]
            for line in _leaf(showing).text.split("\n")
            for start in range(0, len(line) or 1, _FIGURE_COLUMNS)
        ]
        lines[_FIGURE_LINES:] = [ELLIPSIS] * (len(lines) > _FIGURE_LINES)
        title = shorten(printable(showing.subject.path), _FIGURE_COLUMNS)
        return text_figure(title, "\n".join(lines))

    def html(self, showing: Showing) -> str:
        leaf = _leaf(showing)
        text = leaf.text + f"\n{ELLIPSIS}" * (leaf.page.number + 1 < leaf.page.count)
        return without_maths(f'<pre style="white-space:pre-wrap">{escape(text)}</pre>')


def _holds_bytes(subject: Subject) -> bool:
    """Whether each element is one byte of something longer."""
    array, type = subject.array, subject.type
    if array is None or not array.ndim or (type and type.kind == "enum"):
        return False
    return array.dtype.kind in "iuV" and array.dtype.itemsize == 1 and not array.dtype.names


def _holds_blobs(subject: Subject) -> bool:
    """Whether each element is a text or a run of bytes."""
    assert subject.array is not None
    dtype, type = subject.array.dtype, subject.array.encoding.get("h5loupe_type", subject.type)
    if dtype.kind == "O" and type and type.kind == "sequence" and type.base:
        return type.base.size == 1 and type.base.kind != "enum"
    if dtype.kind == "O":
        return not (type and type.kind in ("reference", "integer"))
    return dtype.kind in "SUT" or (np.issubdtype(dtype, np.void) and not dtype.names)


def _leaf(showing: Showing) -> _Leaf:
    subject, form = showing.subject, showing.setting(_FORM)
    if showing.array is None:
        return _Leaf(_why_no_values(subject), "note")
    if _holds_bytes(subject):
        index = showing.axes[showing.kept[0]]
        offset = index.start if isinstance(index, range) and index.step == 1 else 0
        return _byte_leaf(showing, showing.data.variable, form, offset)
    value = subject.bulk(("text", showing.key), lambda: _value(showing))
    if isinstance(value, str) and form != "hex":
        return _text_leaf(showing, value, form)
    if isinstance(value, str):
        value = value.encode(_encoding(subject), "surrogateescape" if subject.store else "replace")
    return _byte_leaf(showing, np.frombuffer(value, np.uint8), form)


def _value(showing: Showing) -> str | bytes:
    value: Any = np.asarray(showing.data.values)[()]
    if isinstance(value, str):
        return str(value)
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        value = "".join(value.flat) if all(isinstance(v, str) for v in value.flat) else value
    if isinstance(value, np.ndarray) and value.dtype.itemsize == 1:
        return value.tobytes()
    if isinstance(value, bytes):
        return decode_text(value, _encoding(showing.subject))
    if isinstance(value, np.void):
        return value.tobytes()
    return value if isinstance(value, str) else format_value(value, limit=_LONGEST_VALUE)


def _text_leaf(showing: Showing, text: str, form: str | None) -> _Leaf:
    def paged() -> tuple[str, list[int], bool]:
        laid_out = None if form == "text" else laid_out_json(text)
        return laid_out or text, page_edges(laid_out or text), bool(laid_out)

    if not text:
        return _Leaf("An empty string.", "note", "0 characters")
    whole, edges, is_json = showing.subject.bulk(("pages", showing.key, form), paged)
    page = Page.of(showing, len(edges) - 1)
    shown = printable(whole[edges[page.number] : edges[page.number + 1]], multiline=True)
    status = format_count(len(text), "character") + " of JSON, laid out" * is_json
    status += ", which cannot be laid out as JSON" * (form == "json" and not is_json)
    return _Leaf(shown, "json" if is_json else "text", status, page)


def _byte_leaf(showing: Showing, values: Any, form: str | None, offset: int = 0) -> _Leaf:
    """`values` is a vector of bytes. Of a long one, only the page is read."""
    if not len(values):
        return _Leaf("No bytes.", "note", "0 bytes")
    as_text, encoding = form in ("text", "json"), _encoding(showing.subject)
    if as_text and len(values) <= _LONGEST_VALUE:
        return _text_leaf(showing, decode_text(np.asarray(values).tobytes(), encoding), form)
    page = Page.of(showing, math.ceil(len(values) / PAGE_BYTES))
    span = page.span(PAGE_BYTES)
    data, status = np.asarray(values[span]).tobytes(), format_count(len(values), "byte")
    if as_text:
        return _Leaf(printable(decode_text(data, encoding), multiline=True), "text", status, page)
    return _Leaf(hex_dump(data, offset + span.start), "hex", status, page)


def _encoding(subject: Subject) -> str:
    return subject.store.encoding if subject.store else "utf-8"


def _why_no_values(subject: Subject) -> str:
    if subject.info and subject.info.kind == "datatype":
        return f"A named type: {printable(str(subject.type))}. It holds no values."
    return f"No values: this {printable(str(subject.type))} dataset has a null dataspace."
