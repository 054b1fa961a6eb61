"""What stands behind the details pane: how the selected node is stored, and its attributes."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from h5loupe import limits
from h5loupe.dtypes.datatype import DataType
from h5loupe.errors import CancelledError, Error
from h5loupe.hdf5.records import Filter, NodeInfo
from h5loupe.reader.paths import join, parent
from h5loupe.reader.store import Store
from h5loupe.render.pages import laid_out_json
from h5loupe.render.text import (
    ELLIPSIS,
    element_type,
    field_type,
    format_bytes,
    format_count,
    format_shape,
    format_value,
    natural_order,
    printable,
    shorten,
)
from h5loupe.state.feed import Feed
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.node_text import address, label, path_at, referenced
from h5loupe.state.outline import Outline
from h5loupe.state.scheduler import Scheduler

type Entry = dict[str, Any]
"""A name, and its value as spans of text, each of which may have an address to go to."""

_PAGE = 100
_FOLDED = 72
_TYPES_AT_ONCE = 128
_MOST_LINKS = 50
_CHUNKS_COUNTED = 20_000


class Details:
    """A viewer's place is {"address", "pages", "unfolded"}, and holds only for that address."""

    def __init__(
        self, outline: Outline, scheduler: Scheduler, choose: Callable[[str], None]
    ) -> None:
        self.feed = Feed(self, scheduler)
        self._choose = choose
        self._followed = (outline, "/")
        self._measured: str | None = None

    def follow(self, outline: Outline, path: str) -> None:
        self._followed = (outline, path)
        self.feed.refresh()

    def frame(self, viewport: Viewport, draft: bool) -> Frame:
        """Adding up a million chunks takes a while, so a draft leaves that for the final frame."""
        outline, path = self._followed
        draft = draft and self._measured != path
        place = viewport.place if viewport.place.get("address") == address(path) else {}
        shown = place.get("pages", 1) * _PAGE
        unfolded = place.get("unfolded", ())
        facts = _listed(facts_of(outline, path, draft))
        attributes = _listed(islice(attributes_of(outline, path), shown + 1))
        header = {
            "address": address(path),
            "title": label(path.rpartition("/")[2] or outline.name),
            "facts": [_folded(entry, f"fact {entry['name']}", unfolded) for entry in facts],
            "attributes": [_folded(entry, entry["name"], unfolded) for entry in attributes[:shown]],
            "more": len(attributes) > shown,
        }
        if not draft:
            self._measured = path
        return Frame(header, draft=draft)

    def react(self, gesture: Gesture, viewport: Viewport) -> None:
        if gesture["type"] == "choose":
            self._choose(path_at(gesture["address"]))

    def answer(self, question: Gesture, viewport: Viewport) -> None:
        return None


def _entry(name: str, text: str, **more: Any) -> Entry:
    return {"name": label(name), "spans": [{"text": text}], **more}


def _failure(name: str, error: Error) -> Entry:
    return _entry(name, printable(str(error)), failed=True)


def _listed(entries: Iterator[Entry]) -> list[Entry]:
    """As many as can be had, and then the reason why there are no more."""
    listed: list[Entry] = []
    try:
        listed.extend(entries)
    except CancelledError:
        raise
    except Error as error:
        listed.append(_failure("Error", error))
    return listed


def _folded(entry: Entry, key: str, unfolded: list[str]) -> Entry:
    """A long value is sent only when it is unfolded."""
    text = "".join(span["text"] for span in entry["spans"])
    if entry.get("failed") or (len(text) <= _FOLDED and "\n" not in text):
        return entry
    if len(entry["spans"]) == 1 and "address" in entry["spans"][0]:
        return entry
    if key in unfolded:
        return entry | {"fold": key, "open": True}
    brief = entry.get("brief") or shorten(" ".join(text[: 20 * _FOLDED].split()), _FOLDED)
    return entry | {"fold": key, "open": False, "spans": [{"text": brief}]}


def facts_of(outline: Outline, path: str, draft: bool) -> Iterator[Entry]:
    info = outline.describe(path)
    if info.link:
        span = {"text": label(str(info.link))}
        if info.link.kind == "soft" and not info.error:
            span["address"] = address(join(parent(path), info.link.path))
        yield {"name": f"{info.link.kind.capitalize()} link", "spans": [span]}
    if info.error:
        yield _failure("Broken", info.error)
    elif info.kind == "group":
        yield _entry("Group", format_count(info.child_count, "item"))
    else:
        yield from _type_facts(outline.type_name(info), info.type)
    if info.kind == "dataset":
        yield _entry("Shape", format_shape(info.shape))
        if outline.store:
            yield from _storage_facts(outline.store, info, draft)
        else:
            array = outline.array(path)
            yield _entry("Axes", label(", ".join(map(str, array.dims))) or "none")
            yield _entry("Size", format_bytes(array.nbytes))


def _type_facts(name: str, type: DataType | None) -> Iterator[Entry]:
    element = element_type(type)
    remark = element and (element.padding or (element.kind == "opaque" and element.tag))
    yield _entry("Type", label(f"{name}, {remark}" if remark else name))
    if element and element.kind == "enum":
        members = sorted(element.members.items(), key=lambda member: member[1])
        lines = [f"{name} = {value}" for name, value in members]
        yield _lines("Members", lines, lines)
    if element and element.fields:
        yield _lines("Fields", list(_field_lines(element)), list(element.fields))


def _field_lines(record: DataType, prefix: str = "") -> Iterator[str]:
    for name, type in record.fields.items():
        yield f"{prefix}{name}: {type}"
        if (inner := element_type(field_type(record, name))) and inner.fields:
            yield from _field_lines(inner, f"{prefix}{name}.")


def _lines(name: str, lines: list[str], brief: list[str]) -> Entry:
    text = shorten("\n".join(map(printable, lines)), limits.attribute_characters)
    return _entry(name, text, brief=shorten(printable(", ".join(brief[:_FOLDED])), _FOLDED))


def _storage_facts(store: Store, info: NodeInfo, draft: bool) -> Iterator[Entry]:
    if info.shape is None or info.type is None:
        return
    storage = store.storage(info.path)
    if storage.max_shape not in (None, info.shape):
        lengths = ("∞" if length is None else str(length) for length in storage.max_shape or ())
        yield _entry("Grows to", "×".join(lengths))
    if storage.chunks:
        yield _entry("Chunks", format_shape(storage.chunks))
    else:
        yield _entry("Layout", storage.layout)
    if storage.filters:
        yield _entry("Filters", label(", ".join(map(_filter_text, storage.filters))))
    # Values of variable length are kept apart, and HDF5 counts only the pointers to them.
    size = math.prod(info.shape) * info.type.size
    if info.type.size:
        yield _entry("Size", format_bytes(size))
    if storage.layout in ("virtual", "external"):
        return
    if draft:
        yield _entry("Stored", ELLIPSIS)
        return
    stored = store.stored_bytes(info.path)
    remarks = [format_bytes(stored) if stored else "nothing written"]
    if stored and storage.chunks:
        total = math.prod(
            -(-n // chunk) for n, chunk in zip(info.shape, storage.chunks, strict=True)
        )
        written = store.written_chunks(info.path, _CHUNKS_COUNTED)
        if written is not None and len(written) < total:
            # What was never written has not been compressed.
            size = len(written) * math.prod(storage.chunks) * info.type.size
            remarks[0] += f" in {len(written):,} of {total:,} chunks"
    if stored and not info.type.size:
        remarks.append("without the values of variable length")
    elif stored and storage.filters:
        remarks.append(f"compression ratio {size / stored:,.1f}")
    yield _entry("Stored", ", ".join(remarks))


def _filter_text(filter: Filter) -> str:
    if not filter.available:
        return f"{filter.name} (id {filter.id}, not installed)"
    is_gzip = filter.id == 1 and filter.options
    return f"{filter.name} {filter.options[0]}" if is_gzip else filter.name


def attributes_of(outline: Outline, path: str) -> Iterator[Entry]:
    if not outline.describe(path).attribute_count:
        return
    attributes = outline.attributes(path)
    names, store = natural_order(list(attributes)), outline.store
    for position, name in enumerate(names):
        try:
            value = attributes[name]
            following = names[position : position + _TYPES_AT_ONCE]
            type = store.attribute_type(path, name, following) if store else None
        except CancelledError:
            raise
        except Error as error:
            yield _failure(name, error)
        else:
            yield _attribute(name, value, type)


def _attribute(name: str, value: Any, type: DataType | None) -> Entry:
    limit = limits.attribute_characters
    hint = f"{type or ''} {format_shape(value.shape) if isinstance(value, np.ndarray) else ''}"
    if isinstance(value, np.ndarray) and value.size == 1 and isinstance(value.flat[0], str):
        value = value.flat[0]
    if links := list(islice(_references(value, type), _MOST_LINKS + 1)):
        spans = [span for link in links[:_MOST_LINKS] for span in ({"text": ", "}, link)][1:]
        if not _holds_only_references(type) or len(links) > _MOST_LINKS:
            spans.append({"text": f" in {format_value(value, type, limit)}"})
        return {"name": label(name), "spans": spans, "hint": hint.strip()}
    if isinstance(value, str):
        text = (len(value) > _FOLDED and laid_out_json(value[: limit + 1])) or value[: limit + 1]
        text = shorten(printable(text, multiline=True), limit) or '""'
    else:
        text = format_value(value, type, limit)
    return _entry(name, text, hint=hint.strip())


def _holds_only_references(type: DataType | None) -> bool:
    element = element_type(type)
    return element is not None and element.kind == "reference"


def _references(value: Any, type: DataType | None) -> Iterator[dict[str, str]]:
    """A span for each reference in a value, however deep it lies."""
    element = element_type(type)
    if element is None or element.kind not in ("reference", "compound"):
        return
    if target := referenced(value, type):
        yield {"text": label(value), "address": target}
    elif isinstance(value, np.ndarray):
        for item in islice(value.flat, limits.attribute_characters):
            yield from _references(item, type)
    elif isinstance(value, np.void):
        for name in value.dtype.names or ():
            yield from _references(value[name], field_type(type, name))
