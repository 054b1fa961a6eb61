"""`h5loupe ls`: the tree, as lines or as JSON."""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from h5loupe import limits
from h5loupe.cli.json_values import as_json
from h5loupe.cli.terminal import BLUE, CYAN, DIM, RED, error_text, styled
from h5loupe.errors import Error
from h5loupe.hdf5.records import NodeInfo, Reach, Survey
from h5loupe.reader.attributes import Attributes
from h5loupe.reader.paths import join
from h5loupe.reader.store import Store
from h5loupe.reader.traversal import survey
from h5loupe.render.text import format_bytes, format_extent, format_value, natural_order, printable

_GROUPS_AT_ONCE = 256
_DEEPEST_INDENT = 40
_WIDEST_ALIGNED = 40
_ASCII = str.maketrans({"├": "|", "└": "`", "│": "|", "─": "-", "×": "x", "…": "...", "→": "->"})


@dataclass
class _Entry:
    info: NodeInfo
    attributes: Attributes | None
    depth: int = 0
    is_last: bool = True
    widths: tuple[int, ...] = ()
    """Of each column, among the entry's siblings."""
    listed: int = 0
    """How many of a group's members follow it."""
    same_as: str | None = None
    """The path under which the group was listed already."""
    error: Error | None = None


@dataclass(frozen=True)
class _Cut:
    """Stands in for the rest of a large group."""

    count: int
    depth: int


def run(options: Namespace) -> int:
    store = Store(options.file, allow=options.allow, encoding=options.encoding)
    start = store.describe(join("/", options.path or "/"))
    if start.error:
        raise start.error
    entries = _entries(store, start, options.depth, options.limit or None, options.attrs)
    if options.json:
        _print_json(entries)
    else:
        _print_tree(store, entries)
    return 0


def print_members(store: Store, group: NodeInfo, limit: int) -> None:
    _print_tree(store, _entries(store, group, depth=1, limit=limit, with_attributes=False))


def _entries(
    store: Store, start: NodeInfo, depth: int | None, limit: int | None, with_attributes: bool
) -> Iterator[_Entry | _Cut]:
    """Depth first. Unlike a walk, it never looks at the members that it leaves out."""

    def siblings(infos: list[NodeInfo], level: int) -> list[_Entry]:
        paths = [info.path for info in infos if with_attributes and info.attribute_count]
        found = dict(zip(paths, store.attributes_many(paths) if paths else (), strict=True))
        lengths = (map(len, column) for column in zip(*map(_columns, infos), strict=True))
        widths = tuple(min(max(column), _WIDEST_ALIGNED) for column in lengths)
        return [
            _Entry(info, found.get(info.path), level, False, widths, error=info.error)
            for info in infos
        ]

    def names_in(group: NodeInfo) -> tuple[str, ...]:
        if group.path not in known and reach.covers(group):
            following = (
                e.info for e in reversed(pending[-_GROUPS_AT_ONCE:]) if isinstance(e, _Entry)
            )
            paths = [
                info.path for info in following if reach.covers(info) and info.path not in known
            ]
            known.update(survey(store, [group.path, *paths], reach))
        return known.pop(group.path, (group, None))[1] or store.names(group.path)

    def described(paths: list[str]) -> list[NodeInfo]:
        others = iter(store.describe_many([path for path in paths if path not in known]))
        infos = [known[path][0] if path in known else next(others) for path in paths]
        for leaf in (info for info in infos if not info.child_count):
            known.pop(leaf.path, None)
        return infos

    deepest = math.inf if depth is None else start.path.rstrip("/").count("/") + depth
    reach = Reach(min(limit or math.inf, Reach().children), deepest)
    known: Survey = {}
    pending: list[_Entry | _Cut] = [*siblings([start], 0)]
    entered: dict[object, str] = {}
    while pending:
        entry = pending.pop()
        if isinstance(entry, _Entry) and entry.info.child_count and entry.depth != depth:
            info = entry.info
            # The target of a soft link is listed under its own name.
            is_alias = entry.depth > 0 and info.link is not None and info.link.kind == "soft"
            entry.same_as = entered.get(info.identity)
            if not (entry.same_as or is_alias):
                entered[info.identity] = info.path
                try:
                    names = natural_order(names_in(info))
                except Error as error:
                    names, entry.error = [], error
                paths = [join(info.path, name) for name in names[:limit]]
                members = siblings(described(paths), entry.depth + 1)
                entry.listed = len(members)
                if len(names) > len(members):
                    pending.append(_Cut(len(names) - len(members), entry.depth + 1))
                elif members:
                    members[-1].is_last = True
                pending += reversed(members)
        yield entry


def _columns(info: NodeInfo) -> tuple[str, str, str, str]:
    name = printable(info.name if info.path == "/" else info.name + "/" * (info.kind == "group"))
    size = format_bytes(info.byte_count) if info.byte_count else ""
    return name, format_extent(info), str(info.type or ""), size


def _print_tree(store: Store, entries: Iterator[_Entry | _Cut]) -> None:
    is_unicode = (sys.stdout.encoding or "utf").lower().startswith("utf")

    def put(line: str) -> None:
        print(line if is_unicode else line.translate(_ASCII))

    rails: list[str] = []
    for entry in entries:
        del rails[max(entry.depth - 1, 0) :]
        indent = "".join(rails[:_DEEPEST_INDENT])
        if entry.depth > _DEEPEST_INDENT + 1:
            indent += f"(level {entry.depth:,}) "
        if isinstance(entry, _Cut):
            put(styled(f"{indent}└── … {entry.count:,} more not shown; --limit 0 lists all", DIM))
            continue
        columns = _columns(entry.info)
        if entry.depth:
            rails.append("    " if entry.is_last else "│   ")
            indent += "└── " if entry.is_last else "├── "
        else:
            path = entry.info.path
            columns = (printable(store.name if path == "/" else path), *columns[1:])
        put(styled(indent, DIM) + _description(entry, columns))
        below = "".join(rails[:_DEEPEST_INDENT]) + ("│   " if entry.listed else "    ")
        for name, value in _attribute_texts(entry.attributes or {}):
            put(f"{styled(below, DIM)}{styled('@' + printable(name), CYAN)} = {value}")


def _description(entry: _Entry, columns: tuple[str, ...]) -> str:
    styles = (BLUE if entry.info.kind == "group" else "", "", DIM, DIM)
    parts = [
        styled(text, style) + " " * (width - len(text))
        for text, style, width in zip(columns, styles, entry.widths, strict=True)
        if width
    ]
    remarks = [
        printable(f"→ {entry.info.link}") if entry.info.link else "",
        printable(f"same as {entry.same_as}") if entry.same_as and not entry.info.link else "",
        styled(error_text(entry.error), RED) if entry.error else "",
    ]
    return "  ".join(filter(None, ["  ".join(parts).rstrip(), *remarks]))


def _attribute_texts(attributes: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name in natural_order(list(attributes)):
        try:
            yield name, format_value(attributes[name], limit=120)
        except Error as error:
            yield name, styled(error_text(error), RED)


def _print_json(entries: Iterator[_Entry | _Cut]) -> None:
    """A flat list, a node to a line: it streams, and no depth is too great for a parser."""
    separator = "["
    for entry in entries:
        if isinstance(entry, _Entry):
            print(separator, json.dumps(as_json(_record(entry))), sep="\n", end="")
            separator = ","
    print("\n]")


def _record(entry: _Entry) -> dict[str, Any]:
    info = entry.info
    record: dict[str, Any] = {"path": info.path, "kind": info.kind}
    if info.kind == "group":
        record |= {"members": info.child_count, "omitted": info.child_count - entry.listed}
    if info.kind == "dataset":
        record |= {"shape": info.shape, "bytes": info.byte_count}
    optional = {
        "type": info.type,
        "link": info.link,
        "same_as": entry.same_as,
        "error": entry.error,
    }
    record |= {key: str(value) for key, value in optional.items() if value}
    if entry.attributes:
        values = entry.attributes.readable
        record["attrs"] = {name: _bounded(value) for name, value in values.items()}
        if errors := entry.attributes.errors:
            record["attr_errors"] = {name: str(error) for name, error in errors.items()}
    return record


def _bounded(value: Any) -> Any:
    length = len(value) if isinstance(value, str) else getattr(value, "size", 1)
    most = limits.attribute_characters
    return value if length <= most else format_value(value, limit=most)
