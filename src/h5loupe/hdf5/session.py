"""The files that are open for one request, and the way from a path to an object."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from h5py import h5d, h5f, h5fd, h5g, h5i, h5l, h5p, h5t

from h5loupe.dtypes.decode import decode_text
from h5loupe.errors import BrokenLinkError, LimitError, PathError, ReadError
from h5loupe.hdf5 import capi, handles
from h5loupe.hdf5.containment import locate
from h5loupe.hdf5.failures import explain_unopened
from h5loupe.hdf5.progress import note_progress
from h5loupe.hdf5.records import Link, Target, Where
from h5loupe.hdf5.types import admit_padded_numbers
from h5loupe.hdf5.versions import Versions, version_of

_WRAPPERS = {h5i.DATASET: h5d.DatasetID, h5i.GROUP: h5g.GroupID, h5i.DATATYPE: h5t.typewrap}


class Found(NamedTuple):
    """An open object."""

    id: Any
    file: str
    """Empty for the opened file."""
    address: int
    seen: Versions
    """The other files on the way here."""


class Session:
    """Opens files unlocked and closes them all at the end.

    Links are followed here and never by libhdf5, which would look in the working directory, leave
    the file's folder, and wait for ever on a named pipe.
    """

    def __init__(self, target: Target, opened: Any) -> None:
        """`opened` is the user's file id, a Python file object, or None to open by path."""
        self.target = target
        self.seen: Versions = {}
        self.met_swmr_writer = False
        self.visits_once = False
        """Set before a file opens, it has libhdf5 forget each object at once, which is faster."""
        self._opened = opened
        self._roots: dict[object, Found] = {}
        self._groups: dict[str, Found] = {}
        self._latest: tuple[str, Found, Versions] | None = None
        self._own_files: list[Any] = []

    def close(self) -> None:
        self._latest = None
        self._groups.clear()
        self._roots.clear()
        while self._own_files:
            # Left open by one stray id, the file would answer the next request from its old cache.
            file = self._own_files.pop()
            while file.valid:
                h5i.dec_ref(file)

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
            group = h5g.open(self._open_file(file), b"/")
            self._roots[key] = Found(group, file, h5g.get_objinfo(group).objno[0], {})
        return self._roots[key]

    def _find_path(self, path: str) -> Found:
        """Starts from the nearest group already open, so that a deep walk stays linear."""
        if self._latest and self._latest[0] == path:
            self.seen.update(self._latest[2])
            return self._latest[1]
        known = path
        while known and known not in self._groups:
            known = known.rpartition("/")[0]
        found = self._groups.get(known) or self.root("")
        self.seen.update(found.seen)
        # The parent is kept too, since its other children tend to come next.
        for goal in (path.rpartition("/")[0], path):
            if len(goal) > len(known):
                found = self._remember(goal, self._descend(found, goal[len(known) :], 0))
                known = goal
        return found

    def _remember(self, path: str, found: Found) -> Found:
        if isinstance(found.id, h5g.GroupID):
            self._groups[path] = found._replace(seen=dict(self.seen))
        else:
            self._latest = path, found, dict(self.seen)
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
            return None, lambda: Found(_open_object(group.id, raw), group.file, info.u, {})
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

    def _open_file(self, file: str) -> Any:
        if not file and isinstance(self._opened, h5f.FileID):
            return self._opened
        path = file or self.target.location
        access = h5p.create(h5p.FILE_ACCESS)
        if not file and self._opened is not None:
            access.set_fileobj_driver(h5fd.fileobj_driver, self._opened)
        elif (version := version_of(path)) and (held := handles.file_handle(version.identity)):
            return held
        admit_padded_numbers(access)
        if self.visits_once:
            with suppress(ReadError):  # A parallel build of libhdf5 refuses.
                capi.H5Pset_evict_on_close(access.id, True)
        access.set_file_locking(False, True)
        access.set_fclose_degree(h5f.CLOSE_STRONG)
        try:
            self._own_files.append(self._open_beside_writers(os.fsencode(path), access))
        except Exception as cause:
            error = explain_unopened(path, cause, None if file else self._opened)
            # Trouble with a linked file is the link's, not that of the file that was opened.
            raise (ReadError(*error.args) if file else error) from None
        return self._own_files[-1]

    def _open_beside_writers(self, path: bytes, access: Any) -> Any:
        try:
            return h5f.open(path, h5f.ACC_RDONLY, access)
        except OSError as refusal:
            # A SWMR reader would also accept a truncated file.
            if "already open for write" not in str(refusal):
                raise
            try:
                file = h5f.open(path, h5f.ACC_RDONLY | h5f.ACC_SWMR_READ, access)
            except OSError:
                raise refusal from None
            self.met_swmr_writer = True
            return file


def _open_object(group: Any, name: bytes) -> Any:
    """`h5o.open`, in half the time."""
    opened = capi.H5Oopen(group.id, name, capi.DEFAULT)
    return _WRAPPERS[capi.H5Iget_type(opened)](opened)
