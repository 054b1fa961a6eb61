"""The File, Group and Dataset that users hold: a file and a path, and nothing that can go stale."""

# Editors evaluate public signatures, which name types that are imported late.
from __future__ import annotations

import copy
import math
from collections.abc import ItemsView, Iterator, Mapping, Sequence, ValuesView
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from h5loupe.dtypes.datatype import DataType
from h5loupe.errors import (
    ArgumentError,
    ChangedError,
    Error,
    PathError,
    SelectionError,
    UnopenedError,
)
from h5loupe.hdf5.records import Filter, Kind, Link, NodeInfo
from h5loupe.hdf5.versions import Version
from h5loupe.reader.attributes import Attributes
from h5loupe.reader.paths import join
from h5loupe.reader.selection import Block
from h5loupe.reader.store import Store

if TYPE_CHECKING:
    import xarray as xr

_CHILDREN_AT_ONCE = 2048
_READ_AHEAD_BYTES = 2**22
_GUESSED_ELEMENT_BYTES = 2**13
"""An element of variable length may be a word or a photograph."""


class _BrokenNodeError(Error, AttributeError):
    """An AttributeError too, so that `hasattr(node, "shape")` stays a safe question."""


class _LiveAttributes(Attributes):
    """Reads them again once the file has changed, since users keep `node.attrs` in a variable."""

    def __init__(self, store: Store, path: str) -> None:
        self._store, self._owner, self._revision = store, path, store.revision()
        self._known = store.attributes(path)._values

    @property
    def _values(self) -> Mapping[str, Any]:  # type: ignore[override]
        revision = self._store.revision()
        if revision != self._revision:
            self._known, self._revision = self._store.attributes(self._owner)._values, revision
        return self._known

    def __reduce__(self) -> Any:
        return Attributes, (self._owner, self._values)


class Node:
    """Any object in a file. Named types and broken links are plain nodes.

    >>> import h5loupe
    >>> node = h5loupe.open(h5loupe.demo_file())
    >>> node.path, node.name, node.kind, node.error
    ('/', '/', 'group', None)
    """

    __slots__ = ("_info", "_stamp", "path", "store")

    def __init__(self, store: Store, info: NodeInfo, stamp: Version | None = None) -> None:
        """`stamp` is the store's from before `info` was read, and saves reading it again."""
        self.store, self.path, self._info, self._stamp = store, info.path, info, stamp

    @property
    def info(self) -> NodeInfo:
        """The description of the object as it is now."""
        stamp = self.store.stamp()
        if stamp is None or stamp != self._stamp or self.store.reaches_other_files:
            self._info, self._stamp = self.store.describe(self.path), stamp
        return self._info

    @property
    def name(self) -> str:
        return self._info.name

    @property
    def kind(self) -> Kind:
        """One of "group", "dataset", "datatype" and "broken"."""
        return self._info.kind

    @property
    def link(self) -> Link | None:
        """The soft or external link by which the node was reached."""
        return self._info.link

    @property
    def error(self) -> Error | None:
        """Why the node is broken."""
        return self._info.error

    @property
    def type(self) -> DataType | None:
        """The stored type of a dataset or a named type."""
        return self.info.type

    @property
    def attrs(self) -> Attributes:
        """A read-only mapping. An attribute that cannot be read fails alone."""
        return Attributes(self.path, {}) if self.error else _LiveAttributes(self.store, self.path)

    def __getitem__(self, key: Any) -> Any:
        raise SelectionError(f"{self.path} is a named type and holds no values. See its .type.")

    def __reduce__(self) -> Any:
        # Without the stamp: the copy of the store knows nothing of the files behind links.
        return type(self), (self.store, self._info)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, str]:
        return self.store.location or id(self.store), self.path

    def __repr__(self) -> str:
        try:
            info = self._info if self.error else self.info
        except Error as error:
            info = NodeInfo(self.path, "broken", error=error)
        if info.kind == "group":
            detail = f"{info.child_count:,} {'child' if info.child_count == 1 else 'children'}"
        elif info.kind == "dataset":
            detail = f"{info.type} {info.shape}"
        else:
            detail = repr(str(info.error or info.type))
        return f"<h5loupe {info.kind} {self.path!r} in {self.store.name!r}: {detail}>"

    def _repr_html_(self) -> str:
        from h5loupe.api.summaries import node_html

        return node_html(self.store, self.path)


class Group(Node, Mapping[str, Any]):
    """A mapping from names, or longer paths, to nodes.

    >>> import h5loupe
    >>> f = h5loupe.open(h5loupe.demo_file())
    >>> len(f) == len(list(f)), "no/such/path" in f
    (True, False)
    """

    __slots__ = ()

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise PathError(f"{self.path} is a group. Index it with a name, not with {name!r}.")
        return node_at(self.store, join(self.path, name))

    def get(self, key: str, default: Any = None) -> Any:
        """The node of that name, or `default`."""
        if not isinstance(key, str):
            return default
        try:
            return node_at(self.store, join(self.path, key), suggests=False)
        except PathError:
            return default

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        (info,) = self.store.describe_many([join(self.path, name)])
        if isinstance(info.error, UnopenedError):
            raise copy.copy(info.error)
        return not isinstance(info.error, PathError)

    def __iter__(self) -> Iterator[str]:
        for paths in self._child_paths():
            yield from (path.rpartition("/")[2] for path in paths)

    def __len__(self) -> int:
        return self.info.child_count

    def __bool__(self) -> bool:
        return True

    def values(self) -> ValuesView[Any]:
        return _Children(self)

    def items(self) -> ItemsView[str, Any]:
        return _NamedChildren(self)

    def walk(self) -> Iterator[Any]:
        """Every node below this group, depth first. A group with two names is entered once."""
        stamp = self.store.stamp()
        return (_node(self.store, info, stamp) for info in self.store.walk(self.path))

    def search(self, text: str) -> Iterator[Any]:
        """The nodes below this group whose path or attributes contain `text`, in any case."""
        if not isinstance(text, str):
            raise ArgumentError(f"Search for text, not for {text!r}.")
        return (_node(self.store, info) for info in self.store.search(text, self.path))

    def _child_paths(self) -> Iterator[list[str]]:
        names = self.store.names(self.path)
        for start in range(0, len(names), _CHILDREN_AT_ONCE):
            paths = [join(self.path, name) for name in names[start : start + _CHILDREN_AT_ONCE]]
            self.store.read_ahead.expect(paths)
            yield paths

    def _children(self) -> Iterator[Node]:
        for paths in self._child_paths():
            yield from (_node(self.store, info) for info in self.store.describe_many(paths))


class _Children(ValuesView[Node]):
    _mapping: Group

    def __iter__(self) -> Iterator[Node]:
        return self._mapping._children()


class _NamedChildren(ItemsView[str, Node]):
    _mapping: Group

    def __iter__(self) -> Iterator[tuple[str, Node]]:
        return ((node.name, node) for node in self._mapping._children())


class File(Group):
    """The root group. It holds no handle, so `with` is optional.

    >>> import h5loupe
    >>> with h5loupe.open(h5loupe.demo_file()) as f:
    ...     f.path
    '/'
    """

    __slots__ = ()

    def close(self) -> None:
        """Free what is cached for this file. Its nodes stay usable."""
        self.store.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Dataset(Node):
    """An array in a file. Indexing gives the stored values; `to_xarray` gives their meaning.

    >>> import h5loupe
    >>> f = h5loupe.open(h5loupe.demo_file())
    >>> ds = next(node for node in f.walk() if node.kind == "dataset" and node.ndim == 4)
    >>> ds[[5, 1, 1], 0, :8:2, -1].shape
    (3, 4)
    """

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...] | None:
        """None for a null dataspace."""
        return self._dataset_info().shape

    @property
    def ndim(self) -> int:
        return len(self.shape or ())

    @property
    def size(self) -> int:
        shape = self.shape
        return 0 if shape is None else math.prod(shape)

    @property
    def type(self) -> DataType:
        """As stored."""
        stored = self._dataset_info().type
        assert stored is not None
        return stored

    @property
    def dtype(self) -> np.dtype:
        """As read."""
        return self.type.numpy

    @property
    def chunks(self) -> tuple[int, ...] | None:
        return self.store.storage(self.path).chunks

    @property
    def filters(self) -> tuple[Filter, ...]:
        """In the order applied when writing; each has a `name` and an `id`."""
        return self.store.storage(self.path).filters

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, np.ndarray) and key.dtype == bool and key.ndim > 1:
            return self._masked(key)
        values = self.store.read(self.path, key)
        return values if values is None or values.ndim else values[()]

    def read(self, start: Sequence[int] | None = None, shape: Sequence[int] | None = None) -> Any:
        """A block that must lie inside the dataset. By default it runs from corner to corner."""
        return self[Block(start, shape)]

    def batches(self, size: int) -> Iterator[np.ndarray]:
        """Arrays of `size` rows along axis 0; the last may be shorter. All are of one version."""
        if not isinstance(size, int | np.integer) or size < 1:
            raise ArgumentError(f"The batch size must be a positive integer, not {size!r}.")
        len(self)  # Fails now, not at the first batch, if there is no axis.
        return self._batches(int(size))

    def to_xarray(self, decode: bool = True) -> xr.DataArray:
        """A lazy array with the names, coordinates and values that the file's convention gives."""
        from h5loupe.labelled.arrays import to_dataarray
        from h5loupe.labelled.lazy import copied_on_write

        return copied_on_write(to_dataarray(self.store, self.path, decode=decode, warn=True))

    def __len__(self) -> int:
        shape = self.shape
        if not shape:
            raise ArgumentError(f"{self.path} has no axes. Read it with ds[()].")
        return shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return (row for batch in self.batches(self._rows_ahead()) for row in batch)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.store.read(self.path), dtype)

    def _masked(self, mask: np.ndarray) -> np.ndarray:
        """Reads only the rows, columns and so on that hold a marked element."""
        if mask.shape != (self.shape or ())[: mask.ndim]:
            raise SelectionError(f"A mask of shape {mask.shape} does not fit {self.shape}.")
        axes = set(range(mask.ndim))
        key = tuple(mask.any(axis=tuple(axes - {axis})) for axis in sorted(axes))
        return self[key][mask[np.ix_(*key)]]

    def _batches(self, size: int) -> Iterator[np.ndarray]:
        revision, length = self.store.revision(), len(self)
        for start in range(0, length, size):
            batch = self[start : min(start + size, length)]
            if self.store.revision() != revision and not self.store.has_swmr_writer:
                raise ChangedError(
                    f"{self.store.name} changed while {self.path} was read in batches, which "
                    "would mix old and new values. Start again."
                )
            yield batch

    def _rows_ahead(self) -> int:
        element = self.type.size or _GUESSED_ELEMENT_BYTES
        return max(_READ_AHEAD_BYTES * len(self) // max(self.size * element, 1), 1)

    def _dataset_info(self) -> NodeInfo:
        info = self.info
        if info.kind != "dataset":
            raise copy.copy(info.error) or ChangedError(
                f"{self.path} is now a {info.kind}, not a dataset. Look it up again."
            )
        return info


class _Broken(Node):
    """Raises its error for whatever is asked of a group or a dataset, until the file is mended."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(Dataset, name) or hasattr(Group, name)):
            raise AttributeError(name)
        try:
            return getattr(self._mended(), name)
        except Error as error:
            raise _BrokenNodeError(*error.args) from error

    def __getitem__(self, key: Any) -> Any:
        return self._mended()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._mended())

    def __len__(self) -> int:
        return len(self._mended())

    def __bool__(self) -> bool:
        return True

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._mended(), dtype)

    def _mended(self) -> Any:
        node = node_at(self.store, self.path)
        if node.error is not None:
            raise copy.copy(node.error)
        return node


_CLASSES = {"dataset": Dataset, "datatype": Node, "broken": _Broken}


def node_at(store: Store, path: str, suggests: bool = True) -> Any:
    return _node(store, store.describe(path, for_reading=path != "/", suggests=suggests))


def _node(store: Store, info: NodeInfo, stamp: Version | None = None) -> Node:
    if info.kind == "group":
        return (File if info.path == "/" else Group)(store, info, stamp)
    return _CLASSES[info.kind](store, info, stamp)
