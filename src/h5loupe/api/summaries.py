"""The HTML that a node shows as a cell's last line. Its size and cost do not grow with the file."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from itertools import islice

from h5loupe.errors import Error
from h5loupe.hdf5.records import NodeInfo
from h5loupe.reader.paths import join
from h5loupe.reader.store import Store
from h5loupe.render.text import (
    ELLIPSIS,
    format_bytes,
    format_extent,
    format_shape,
    format_value,
    natural_order,
    without_maths,
)

_ROWS = 20
_SORTED_MEMBERS = 5000
_SHOWN_VALUES = 16
_CHEAP_BYTES = 2**20
_CHARACTERS = 100

# Inline, and with no colour of their own: that suits every theme, and untrusted notebooks too.
_MUTED = "opacity:.7"
_CELL = "text-align:left;padding:1px 1.5em 1px .4em;overflow-wrap:anywhere"
_TABLE = "margin:.1em 0 0;border:0;border-collapse:collapse;table-layout:auto"

type Row = Sequence[str]


def node_html(store: Store, path: str) -> str:
    title = f"<b>{_text(store.name if path == '/' else path)}</b>"
    try:
        info = store.describe(path)
        summary = _summary(store, info) + ("" if path == "/" else f", in {store.name}")
        body = f' <span style="{_MUTED}">{_text(summary, 300)}</span>'
        body += "".join(_sections(store, info))
    except Error as error:
        body = f"<div>{_text(str(error), 1000)}</div>"
    return without_maths(f'<div class="h5loupe-summary">{title}{body}</div>')


def _summary(store: Store, info: NodeInfo) -> str:
    if info.error:
        raise info.error
    if info.kind == "group":
        return f"{'file' if info.path == '/' else 'group'} of {format_extent(info)}"
    size = f", {format_bytes(info.byte_count)}" if info.byte_count else ""
    return f"{'shape ' if info.shape else ''}{format_extent(info)}, {info.type}{size}"


def _sections(store: Store, info: NodeInfo) -> Iterator[str]:
    if info.kind == "group":
        yield _table("", _members(store, info), info.child_count)
    if info.kind == "dataset":
        yield _table("", _storage(store, info))
    if info.type:
        fields, members = info.type.fields, info.type.members
        yield _table("Fields", ((name, str(type)) for name, type in fields.items()), len(fields))
        if info.type.kind == "enum":
            yield _table("Members", ((k, str(v)) for k, v in members.items()), len(members))
    if info.attribute_count:
        yield _table("Attributes", _attributes(store, info), info.attribute_count)


def _members(store: Store, group: NodeInfo) -> Iterator[Row]:
    names = store.names(group.path, None if group.child_count <= _SORTED_MEMBERS else _ROWS)
    paths = [join(group.path, name) for name in natural_order(names)[:_ROWS]]
    for info in store.describe_many(paths):
        name = info.name + "/" * (info.kind == "group")
        link = f"→ {info.link}" if info.link else ""
        yield name, format_extent(info), str(info.type or ""), link


def _storage(store: Store, info: NodeInfo) -> Iterator[Row]:
    storage = store.storage(info.path)
    yield ("Chunks", format_shape(storage.chunks)) if storage.chunks else ("Layout", storage.layout)
    if storage.filters:
        yield "Filters", ", ".join(filter.name for filter in storage.filters)
    # Reading one value costs a whole chunk, and a variable-length one has no bound at all.
    if not (info.byte_count and info.type) or math.prod(info.shape or ()) > _SHOWN_VALUES:
        return
    if math.prod(storage.chunks or info.shape or ()) * info.type.size <= _CHEAP_BYTES:
        try:
            yield "Values", format_value(store.read(info.path), info.type, _CHARACTERS)
        except Error as error:
            yield "Values", str(error)


def _attributes(store: Store, info: NodeInfo) -> Iterator[Row]:
    attributes = store.attributes(info.path)
    for name in natural_order(list(attributes)):
        try:
            yield name, format_value(attributes[name], store.attribute_type(info.path, name))
        except Error as error:
            yield name, str(error)


def _table(heading: str, rows: Iterator[Row], count: int = 0) -> str:
    shown = list(islice(rows, _ROWS))
    if not shown:
        return ""
    lines = ("".join(f'<td style="{_CELL}">{_text(cell)}</td>' for cell in row) for row in shown)
    body = "".join(f'<tr style="background:none">{line}</tr>' for line in lines)
    more = f"{ELLIPSIS} and {count - len(shown):,} more" if count > len(shown) else ""
    above = f'<div style="{_MUTED};margin-top:.4em">{heading}</div>' if heading else ""
    below = f'<div style="{_MUTED};margin-left:.4em">{more}</div>' if more else ""
    return f'{above}<table style="{_TABLE}">{body}</table>{below}'


def _text(text: str, limit: int = _CHARACTERS) -> str:
    return escape(format_value(text, limit=limit))
