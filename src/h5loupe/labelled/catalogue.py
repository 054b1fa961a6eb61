"""A file's metadata for the length of one job, so that nothing is asked for twice."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from h5loupe.errors import CancelledError, ChangedError, Error
from h5loupe.hdf5.records import NodeInfo, Storage
from h5loupe.labelled.attributes import simplified
from h5loupe.labelled.reading import Reading, stored_reading
from h5loupe.reader.paths import join, parent
from h5loupe.reader.store import Store

FATAL = (CancelledError, ChangedError)
"""Errors that say nothing about the object at hand, and so are never worked around."""


class Catalogue:
    """Many datasets share one scale or one parent. It is never kept, because it would go stale."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._infos: dict[str, NodeInfo] = {}
        self._listings: dict[str, list[NodeInfo]] = {}
        self._attributes: dict[str, tuple[dict[str, Any], dict[str, Error]]] = {}
        self._storage: dict[str, Storage | None] = {}
        self._derived: dict[Hashable, Any] = {}

    def describe(self, path: str) -> NodeInfo:
        """Raises for a broken object too."""
        if path not in self._infos:
            self._infos[path] = self.store.describe(path)
        info = self._infos[path]
        if info.error is not None:
            raise info.error
        return info

    def describe_many(self, paths: Sequence[str]) -> list[NodeInfo]:
        if unknown := [path for path in paths if path not in self._infos]:
            self._infos.update(zip(unknown, self.store.describe_many(unknown), strict=True))
        return [self._infos[path] for path in paths]

    def find(self, path: str) -> NodeInfo | None:
        """The object that an attribute names, if it exists and opens."""
        if path not in self._infos and parent(path) in self._listings:
            return None
        (info,) = self.describe_many([path])
        return None if info.kind == "broken" else info

    def members(self, group: str, limit: int | None = None) -> list[NodeInfo]:
        """In h5py's order; or of a group with more than `limit`, those cheapest to reach."""
        count = self.describe(group).child_count
        if limit is not None and count > limit:
            names = self.remember((group, limit), lambda: self.store.names(group, limit))
            return self.describe_many([join(group, name) for name in names])
        if group not in self._listings:
            names = self.store.names(group) if count else ()
            self._listings[group] = self.describe_many([join(group, name) for name in names])
        return self._listings[group]

    def load_tree(self, root: str) -> None:
        """Everything below `root` in a few requests, where group by group would take many."""
        members = defaultdict(list)
        for info in self.store.walk(root):
            self._infos[info.path] = info
            members[parent(info.path)].append(info)
        self._listings.update(members)
        # From the top down, so that the worker has the way to each one open already.
        infos = sorted(self._infos.values(), key=lambda info: info.path.count("/"))
        self.load_attributes(infos)
        self.load_storage(infos)

    def attributes(self, path: str) -> dict[str, Any]:
        """The readable ones; none of an object that does not exist. Not to be changed."""
        if path not in self._attributes:
            self.load_attributes([self.find(path) or NodeInfo(path, "broken")])
        return self._attributes[path][0]

    def attribute_errors(self, path: str) -> dict[str, Error]:
        self.attributes(path)
        return self._attributes[path][1]

    def load_attributes(self, infos: Sequence[NodeInfo]) -> None:
        """In one request."""
        unknown = [info for info in infos if info.path not in self._attributes]
        paths = [info.path for info in unknown if info.attribute_count]
        found = self.store.attributes_many(paths) if paths else []
        self._attributes.update((info.path, ({}, {})) for info in unknown)
        for path, attributes in zip(paths, found, strict=True):
            values = {
                name: self._empty(path, name) if value is None else simplified(value)
                for name, value in attributes.readable.items()
            }
            self._attributes[path] = values, attributes.errors

    def storage(self, path: str) -> Storage | None:
        if path not in self._storage:
            self.load_storage([self.describe(path)])
        return self._storage.get(path)

    def load_storage(self, infos: Sequence[NodeInfo]) -> None:
        """In one request or two."""
        if unknown := [info for info in infos if info.shape and info.path not in self._storage]:
            self._storage |= self.store.storage_many(unknown)

    def reading(self, path: str) -> Reading:
        """A dataset as it is stored, before any convention."""

        def make() -> Reading:
            info, storage = self.describe(path), self.storage(path)
            chunks = storage.chunks if storage else None
            return stored_reading(self.store, info, self.attributes(path), chunks)

        return self.remember(("reading", path), make)

    def remember[Value](self, key: Hashable, make: Callable[[], Value]) -> Value:
        """For what a convention works out once and needs for many datasets."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]

    def _empty(self, path: str, name: str) -> Any:
        """An attribute with a null dataspace, which is how netCDF writes an empty one."""
        stored = self.store.attribute_type(path, name)
        return "" if stored.kind == "string" else np.empty(0, stored.numpy)
