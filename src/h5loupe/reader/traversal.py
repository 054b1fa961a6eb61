"""Walk and search the tree, without recursion and many nodes to a request."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from h5loupe.errors import Error
from h5loupe.hdf5.messages import Answer
from h5loupe.hdf5.records import NodeInfo, Reach, Survey
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.paths import join
from h5loupe.reader.threads import started
from h5loupe.reader.visit import Visit

if TYPE_CHECKING:
    from h5loupe.reader.store import Store

_FIRST_BATCH = 64
_OVERLAPPED_BATCH = 256
_LARGEST_BATCH = 2048
_SHARED_NODES = 2000
_MOST_AHEAD = 20_000
_SEARCH_BATCH = 128
_SEARCHED_ELEMENTS = 10_000


def walk(store: Store, path: str) -> Iterator[NodeInfo]:
    """Every name below `path`, depth first. Each group is entered once, by its own name if any."""
    start = store.describe(path)
    waiting = [join(path, name) for name in reversed(store.names(path))]
    entered = {start.identity}
    aliases: list[NodeInfo] = []
    known: Survey = {}
    batch, count = _FIRST_BATCH, 0
    ahead: Callable[[], Survey] | None = None

    def unknown(among: int) -> list[str]:
        return [path for path in reversed(waiting[-among:]) if path not in known]

    while waiting or aliases:
        checkpoint()
        if not waiting:
            # A group that was only ever reached through a link.
            alias = aliases.pop()
            if alias.identity not in entered:
                entered.add(alias.identity)
                waiting = [join(alias.path, n) for n in reversed(_listed(store, alias)[1])]
            continue
        if waiting[-1] not in known:
            found, ahead = ahead() if ahead else {}, None
            known |= found
            # A large batch reaches far ahead, and what it finds there has to be kept.
            batch = _FIRST_BATCH if len(known) > _MOST_AHEAD else batch
            if waiting[-1] not in known:
                known |= (found := survey(store, unknown(batch), Reach()))
            store.read_ahead.expect(list(found))
            batch = min(batch * 2, _LARGEST_BATCH)
            if batch >= _OVERLAPPED_BATCH and store.stamp() and (paths := unknown(2 * batch)):
                # The worker describes these while the caller goes through the others.
                ahead = started(partial(survey, store, paths[:batch], Reach(), count))
        info, names = known.pop(waiting.pop())
        if info.kind == "group" and info.identity not in entered:
            if _is_alias(info, start):
                aliases.append(info)
            else:
                entered.add(info.identity)
                if names is None:
                    info, names = _listed(store, info)
                waiting.extend(join(info.path, name) for name in reversed(names))
        count += 1
        yield info


def search(store: Store, text: str, path: str) -> Iterator[NodeInfo]:
    """The nodes whose path, or the name or value of an attribute, contains `text` in any case."""
    needle = text.casefold()
    for batch in itertools.batched(walk(store, path), _SEARCH_BATCH, strict=False):
        by_path = {node.path for node in batch if needle in node.path.casefold()}
        others = [node.path for node in batch if node.attribute_count and node.path not in by_path]
        found = dict(zip(others, store.attributes_many(others) if others else (), strict=True))
        for node in batch:
            pairs = found[node.path].readable.items() if node.path in found else ()
            if node.path in by_path or any(_mentions(pair, needle) for pair in pairs):
                yield node


def _mentions(value: Any, needle: str) -> bool:
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf" and needle.strip("0123456789.-+e"):
            return False
        return any(_mentions(item, needle) for item in value.flat[:_SEARCHED_ELEMENTS])
    if isinstance(value, tuple):
        return any(_mentions(item, needle) for item in value)
    return value is not None and needle in str(value).casefold()


def _is_alias(info: NodeInfo, start: NodeInfo) -> bool:
    """Whether the walk may still come upon this group under its own name."""
    if info.link is None or info.identity is None or start.identity is None:
        return False
    return info.link.kind == "soft" or info.identity[0] == start.identity[0]


def _listed(store: Store, info: NodeInfo) -> tuple[NodeInfo, tuple[str, ...]]:
    try:
        return info, store.names(info.path)
    except OSError as error:
        if not isinstance(error, Error):
            raise
        return dataclasses.replace(info, kind="broken", error=error), ()


def survey(store: Store, paths: list[str], reach: Reach, so_far: int = 0) -> Survey:
    """The first of `paths`, and as many of the others and of their descendants as come cheaply.

    A job that has met `so_far` nodes already may be long enough for a second worker.
    """
    half = len(paths) // 2
    is_shared = half >= _FIRST_BATCH and so_far + len(paths) >= _SHARED_NODES
    shares = [paths[:half], paths[half:]] if is_shared else [paths]

    def work(visit: Visit) -> Survey:
        parts: list[Survey] = [{}, {}]

        def keep(number: int, answer: Answer, size: int) -> None:
            if not isinstance(answer.value, Error):
                parts[number] = answer.value

        visit.run_shared([("survey", (tuple(share), reach)) for share in shares], keep)
        return parts[0] | parts[1]

    found = store.consistently(work)
    failed = [share for share in shares if share[0] not in found]
    if left := [path for share in failed for path in share if path not in found]:
        found |= {info.path: (info, None) for info in store.describe_many(left)}
    return found
