"""The way from a path to an object, within one request."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from h5py import h5d, h5g, h5i, h5l, h5t

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode_text
from h5loupe.errors import BrokenLinkError, Error, LimitError, PathError, ReadError
from h5loupe.hdf5 import capi
from h5loupe.hdf5.containment import locate
from h5loupe.hdf5.extents import stored_shape
from h5loupe.hdf5.failures import explain
from h5loupe.hdf5.files import Files
from h5loupe.hdf5.progress import note_progress
from h5loupe.hdf5.records import Link, Target, Where
from h5loupe.hdf5.types import describe_type_of
from h5loupe.hdf5.versions import Versions, version_of

_WRAPPERS = {h5i.DATASET: h5d.DatasetID, h5i.GROUP: h5g.GroupID, h5i.DATATYPE: h5t.typewrap}


@dataclass
class Found:
    """An open object. Calls about one object tend to come together, and share what is slow."""

    id: Any
    file: str
    """Empty for the opened file."""
    address: int
    encoding: str

    @cached_property
    def creation(self) -> Any:
        return self.id.get_create_plist()

    @cached_property
    def stored_shape(self) -> tuple[int, ...] | None:
        return stored_shape(self.id)

    @cached_property
    def type(self) -> DataType:
        return describe_type_of(self.id, self.encoding)


class _Reached(NamedTuple):
    found: Found
    seen: Versions
    """The other files on the way here."""


class Session:
    """Links are followed here and never by libhdf5, which would look in the working directory,
    leave the file's folder, and wait for ever on a named pipe.
    """

    def __init__(self, target: Target, files: Files) -> None:
        self.target, self.files = target, files
        self.seen: Versions = {}
        self._roots: dict[object, Found] = {}
        self._reached: dict[str, _Reached] = {}
        """Every group, and the last of the other objects."""
        self._latest = ""

    def close(self) -> None:
        self._reached.clear()
        self._roots.clear()
        self.files.close()

    def explain(self, subject: str, cause: Exception) -> Error:
        """Also notes that libhdf5 may be left in a state that the next request should not meet."""
        self.files.met_damage |= not isinstance(cause, PathError)
        return explain(subject, cause)

    def decode(self, raw: bytes) -> str:
        return decode_text(raw, self.target.encoding)

    def encode(self, name: str) -> bytes:
        try:
            return name.encode(self.target.encoding, "surrogateescape")
        except UnicodeError:
            raise PathError(f"{name!r} cannot be a name in {self.target.encoding}.") from None

    def find(self, where: Where) -> Found:
        if isinstance(where, str):
            return self._find_path(where)
        if where.file == ".":
            return self._descend(self.root(where.holder), where.path, 0)
        return self._follow(where.holder, Link("external", where.path, where.file), None, 0)

    def last_link(self, path: str) -> tuple[Link | None, Callable[[], Found]]:
        """The link that ends `path`, unless it is a hard one, and a call that follows it."""
        parent_path, _, name = path.rpartition("/")
        parent = self._find_path(parent_path)
        if not name:
            return None, lambda: parent
        link, open_child = self._child(parent, name, 0)
        return link, lambda: self._remember(path, open_child())

    def root(self, file: str) -> Found:
        if file:
            self.seen.setdefault(file, version_of(file))
        key = os.path.realpath(file) if file else ""
        if key and key == os.path.realpath(self.target.location):
            return self.root("")
        if key not in self._roots:
            group = h5g.open(self.files.open(file), b"/")
            address = h5g.get_objinfo(group).objno[0]
            self._roots[key] = Found(group, file, address, self.target.encoding)
        return self._roots[key]

    def _find_path(self, path: str) -> Found:
        """Starts from the nearest object already open, so that a deep walk stays linear."""
        known = path
        while known and known not in self._reached:
            known = known.rpartition("/")[0]
        found, seen = self._reached.get(known) or (self.root(""), {})
        self.seen.update(seen)
        if known == path:
            return found
        # The parent is kept too, since its other children tend to come next.
        for goal in (path.rpartition("/")[0], path):
            if len(goal) > len(known):
                found = self._remember(goal, self._descend(found, goal[len(known) :], 0))
                known = goal
        return found

    def _remember(self, path: str, found: Found) -> Found:
        if not isinstance(found.id, h5g.GroupID):
            self._reached.pop(self._latest, None)
            self._latest = path
        self._reached[path] = _Reached(found, dict(self.seen))
        return found

    def _descend(self, start: Found, path: str, depth: int) -> Found:
        found = start
        for name in path.split("/"):
            if name not in ("", "."):
                note_progress()
                found = self._child(found, name, depth)[1]()
        return found

    def _child(
        self, group: Found, name: str, depth: int
    ) -> tuple[Link | None, Callable[[], Found]]:
        raw = self.encode(name)
        if not isinstance(group.id, h5g.GroupID) or b"\0" in raw:
            raise PathError(f"there is no {name!r}.")
        links = group.id.links
        try:
            info = links.get_info(raw)
        except Exception:
            # Damage raises the same exceptions as an absent name.
            if links.exists(raw):
                raise
            raise PathError(f"there is no {name!r}.") from None
        if info.type == h5l.TYPE_HARD:
            return None, lambda: Found(
                _open_object(group.id, raw), group.file, info.u, group.encoding
            )
        if info.type == h5l.TYPE_SOFT:
            link = Link("soft", self.decode(links.get_val(raw)))
        elif info.type == h5l.TYPE_EXTERNAL:
            file, path = links.get_val(raw)
            link = Link("external", self.decode(path), os.fsdecode(file))
        else:
            link = Link("user-defined")
        return link, lambda: self._follow(group.file, link, group, depth + 1)

    def _follow(self, holder: str, link: Link, group: Found | None, depth: int) -> Found:
        if link.kind == "user-defined":
            raise ReadError("it is a user-defined link, which only its writer's code can follow.")
        if depth > self.target.link_depth:
            raise LimitError(
                f"the links to {link} form a loop, or a chain of more than "
                f"{self.target.link_depth}. For a longer chain, raise h5loupe.limits.link_depth."
            )
        if link.kind == "external":
            start = self.root(locate(link.file, holder, self.target, self.seen))
        else:
            start = self.root(holder) if group is None or link.path.startswith("/") else group
        try:
            return self._descend(start, link.path, depth)
        except PathError:
            raise BrokenLinkError(f"it points to {link}, which does not exist.") from None


def _open_object(group: Any, name: bytes) -> Any:
    """`h5o.open`, in half the time."""
    opened = capi.H5Oopen(group.id, name, capi.DEFAULT)
    return _WRAPPERS[capi.H5Iget_type(opened)](opened)
