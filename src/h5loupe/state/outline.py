"""The groups and arrays that an explorer browses, whether they are in a file or in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from h5loupe.hdf5.records import NodeInfo
from h5loupe.labelled.conventions.registry import child_order, hidden_names
from h5loupe.locks import Lock
from h5loupe.reader.paths import join
from h5loupe.reader.store import Store
from h5loupe.render.text import natural_order

if TYPE_CHECKING:
    import xarray as xr

_LISTINGS_KEPT = 256
_QUICK_MATCHES = 200


@dataclass(frozen=True)
class Children:
    """The members of a group, in the order in which people expect them."""

    names: Sequence[str]
    hidden: Sequence[str] = ()
    """The writer's bookkeeping, which is listed only on request."""


class Outline(ABC):
    """Any method may read, and any thread may call it."""

    name: str
    store: Store | None = None

    @abstractmethod
    def describe(self, path: str) -> NodeInfo: ...

    @abstractmethod
    def describe_many(self, paths: Sequence[str]) -> list[NodeInfo]:
        """What cannot be described comes back as a broken node."""

    @abstractmethod
    def children(self, path: str) -> Children: ...

    @abstractmethod
    def attributes(self, path: str) -> Mapping[str, Any]:
        """Indexing an attribute that cannot be read raises its error."""

    @abstractmethod
    def search(self, text: str) -> Iterator[NodeInfo]:
        """The nodes that have `text` in their path or in an attribute's value, in any case."""

    @abstractmethod
    def array(self, path: str) -> xr.DataArray:
        """Lazy and decoded."""

    def type_name(self, info: NodeInfo) -> str:
        return str(info.type or "")

    def revision(self) -> int:
        """Goes up when what was read before may no longer hold."""
        return 0


class StoreOutline(Outline):
    store: Store

    def __init__(self, store: Store) -> None:
        self.name = store.name
        self.store = store
        self._lock = Lock()
        self._listed: tuple[int, dict[str, Children]] = (-1, {})

    def describe(self, path: str) -> NodeInfo:
        return self.store.describe(path)

    def describe_many(self, paths: Sequence[str]) -> list[NodeInfo]:
        return self.store.describe_many(paths)

    def children(self, path: str) -> Children:
        # The tree and the summary ask at the same moment, and a large group is listed only once.
        with self._lock:
            listings = self._current_listings()
            listings[path] = listings.pop(path) if path in listings else _arranged(self.store, path)
            if len(listings) > _LISTINGS_KEPT:
                del listings[next(iter(listings))]
            return listings[path]

    def attributes(self, path: str) -> Mapping[str, Any]:
        return self.store.attributes(path)

    def search(self, text: str) -> Iterator[NodeInfo]:
        """Names that are already listed come first, since finding those opens nothing."""
        wanted = text.casefold()
        with self._lock:
            listings = sorted(self._current_listings().items(), key=lambda item: item[0])
        paths = (join(group, name) for group, children in listings for name in children.names)
        known = list(islice((path for path in paths if wanted in path.casefold()), _QUICK_MATCHES))
        yield from self.describe_many(known)
        given = set(known)
        hidden = {name for name in hidden_names("/") if name.casefold() not in wanted}
        for node in self.store.search(text):
            if node.path not in given and node.path.split("/")[1] not in hidden:
                yield node

    def array(self, path: str) -> xr.DataArray:
        from h5loupe.labelled.arrays import to_dataarray

        return to_dataarray(self.store, path)

    def revision(self) -> int:
        return self.store.revision()

    def _current_listings(self) -> dict[str, Children]:
        if (revision := self.revision()) != self._listed[0]:
            self._listed = (revision, {})
        return self._listed[1]


def outline_of(origin: Store | xr.DataArray | xr.Dataset | xr.DataTree) -> Outline:
    if isinstance(origin, Store):
        return StoreOutline(origin)
    from h5loupe.state.xarray_outline import XarrayOutline

    return XarrayOutline(origin)


def _arranged(store: Store, group: str) -> Children:
    ordered = natural_order(store.names(group))
    if first := child_order(store, group):
        places = {name: place for place, name in enumerate(first)}
        ordered.sort(key=lambda name: places.get(name, len(first)))
    hidden = sorted(name for name in hidden_names(group) if name in ordered)
    for name in hidden:
        ordered.remove(name)
    return Children(ordered, hidden)
