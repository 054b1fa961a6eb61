"""An opened file: every question about it, answered from its present state."""

import bisect
import codecs
import copy
import operator
import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from h5loupe import limits
from h5loupe.dtypes.datatype import DataType
from h5loupe.errors import ArgumentError, ChangedError, Error, PathError, UnopenedError
from h5loupe.hdf5.handles import identities_being_written
from h5loupe.hdf5.records import NodeInfo, Placement, Storage, Target, chunk_grid
from h5loupe.hdf5.versions import Version, Versions, unchanged, version_of
from h5loupe.reader import cache, traversal
from h5loupe.reader.attributes import Attributes
from h5loupe.reader.loops.basis import Basis, basis_of
from h5loupe.reader.loops.plans import Plans
from h5loupe.reader.read_ahead import ReadAhead
from h5loupe.reader.selection import select
from h5loupe.reader.sources import HandleSource, source_for
from h5loupe.reader.suggestions import suggest
from h5loupe.reader.values import read_pointers, read_selection
from h5loupe.reader.visit import Visit, stamp_of

_ATTEMPTS = 4
_CHANGING_NS = 2_000_000_000
_NAMES_COMPARED = 2000
_SMALL_BYTES = 2**16


class Store:
    """Holds no handle, so it can be kept, shared between threads, and pickled."""

    def __init__(
        self,
        target: Any,
        *,
        allow: Iterable[str | os.PathLike[str]] = (),
        encoding: str = "utf-8",
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        try:
            b"a".decode(codecs.lookup(encoding).name)
        except LookupError, TypeError, UnicodeError:
            raise ArgumentError(f"{encoding!r} cannot be used. Try 'utf-8' or 'latin-1'.") from None
        self.source = source_for(target, storage_options)
        self.encoding = encoding
        folders = [allow] if isinstance(allow, str | os.PathLike) else allow
        try:
            self.allow = tuple(os.path.abspath(os.path.expanduser(os.fsdecode(f))) for f in folders)
        except TypeError:
            raise ArgumentError(f"allow= takes a list of folders, not {allow!r}.") from None
        self._forget()

    def _forget(self) -> None:
        self._reached: Versions = {}
        self._last_version: Version | None = None
        self._revision = 0
        self._plans = Plans()
        self.read_ahead = ReadAhead()

    def __getstate__(self) -> dict[str, Any]:
        return {"source": self.source, "encoding": self.encoding, "allow": self.allow}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    def __deepcopy__(self, memo: object) -> Store:
        return self

    @property
    def name(self) -> str:
        return os.path.basename(self.source.location)

    @property
    def location(self) -> str | None:
        """A path, or a URL without its secrets. None for a file that exists only in memory."""
        in_memory = isinstance(self.source, HandleSource) and not self.source.is_local
        return None if in_memory else self.source.location

    @property
    def is_local(self) -> bool:
        return self.source.is_local

    @property
    def has_secrets(self) -> bool:
        return self.source.has_secrets

    @property
    def start(self) -> str:
        """The path of the object that was opened: the root, unless it was an h5py node."""
        name = self.source.held.name if isinstance(self.source, HandleSource) else "/"
        if name is None:
            raise ArgumentError("That h5py object has no name in its file. Link it into a group.")
        raw = name if isinstance(name, bytes) else name.encode("utf-8", "surrogateescape")
        return raw.decode(self.encoding, "surrogateescape")

    def allowing(self, folder: str) -> Store:
        wider = copy.copy(self)
        wider.allow = (*self.allow, folder)
        return wider

    def describe(self, path: str, *, for_reading: bool = False, suggests: bool = True) -> NodeInfo:
        """`for_reading` fetches a local dataset's placement too, which saves its read a request.

        `suggests` has the error for an unknown path list near names, which are slow to find.
        """
        likely = [("placement", (path, True))] if for_reading and self.source.is_local else []
        try:
            return self.consistently(lambda visit: visit.ask("describe", path, likely=likely))
        except PathError:
            if not suggests:
                raise
            raise PathError(self._explain_unknown(path)) from None

    def describe_many(self, paths: Sequence[str]) -> list[NodeInfo]:
        """Whatever fails comes back as a broken node."""
        found = self.consistently(lambda visit: visit.ask_many("describe", [(p,) for p in paths]))
        return [
            NodeInfo(path, "broken", error=info) if isinstance(info, Error) else info
            for path, info in zip(paths, found, strict=True)
        ]

    def names(self, path: str, limit: int | None = None) -> tuple[str, ...]:
        """In h5py's order. With a limit, the few that are cheapest to reach."""
        return self._ask("names", path, limit)

    def attributes(self, path: str) -> Attributes:
        values = self.consistently(lambda visit: _attribute_values(visit, [path]))[0]
        if isinstance(values, Error):
            raise copy.copy(values)
        return Attributes(path, values)

    def attributes_many(self, paths: Sequence[str]) -> list[Attributes]:
        """An object whose attributes cannot even be listed has none here."""
        found = self.consistently(lambda visit: _attribute_values(visit, paths))
        return [
            Attributes(path, {} if isinstance(values, Error) else values)
            for path, values in zip(paths, found, strict=True)
        ]

    def attribute_type(self, path: str, name: str, following: Iterable[str] = ()) -> DataType:
        """If the worker must be asked, the types of the `following` are fetched for the cache."""

        def work(visit: Visit) -> DataType:
            likely = (("attribute_type", (path, other)) for other in following)
            return visit.ask("attribute_type", path, name, likely=likely)

        return self.consistently(work)

    def storage(self, path: str) -> Storage:
        return self._ask("storage", path)

    def storage_many(self, datasets: Sequence[NodeInfo]) -> dict[str, Storage | None]:
        """None for each that fails. A small one's placement costs no more, and serves its read."""
        small = [d.path for d in datasets if self.is_local and (d.byte_count or 0) <= _SMALL_BYTES]

        def work(visit: Visit) -> dict[str, Storage | None]:
            pairs = zip(small, visit.placements(small), strict=True)
            found = {path: place.storage for path, place in pairs if not isinstance(place, Error)}
            rest = [dataset.path for dataset in datasets if dataset.path not in found]
            pairs = zip(rest, visit.ask_many("storage", [(p,) for p in rest]), strict=True)
            return found | {path: None if isinstance(each, Error) else each for path, each in pairs}

        return self.consistently(work)

    def written_chunks(self, path: str, limit: int) -> np.ndarray | None:
        """The first index of each chunk that was written, one to a row; None if over `limit`."""

        def work(visit: Visit) -> np.ndarray | None:
            place = visit.placement(path)
            chunks = place.storage.chunks
            index = chunks and (place.index or visit.ask("chunk_index", path, place.shape, limit))
            if not chunks or not index or len(index.numbers) > limit:
                return None
            grid = [max(count, 1) for count in chunk_grid(place.shape or (), chunks)]
            return np.stack(np.unravel_index(index.numbers, grid), axis=-1) * chunks

        return self.consistently(work)

    def stored_bytes(self, path: str) -> int:
        return self._ask("stored_bytes", path)

    def walk(self, path: str = "/") -> Iterator[NodeInfo]:
        return traversal.walk(self, path)

    def search(self, text: str, path: str = "/") -> Iterator[NodeInfo]:
        return traversal.search(self, text, path)

    def read(self, path: str, key: Any = ..., expect: NodeInfo | None = None) -> np.ndarray | None:
        """An array, also for one element; None for a null dataspace."""
        plan = self._plans.get(path)
        may_use = plan and limits.read_bytes is None and (not expect or _fits(expect, plan.place))
        if plan and may_use and (values := plan.read(key)) is not None:
            return values
        return self._read_in_full(path, key, expect)

    def revision(self) -> int:
        """Goes up when the file has changed, or any file that was reached from it."""
        try:
            version = self.source.version()
        except Error:
            version = Version("gone", 0)
        reached = dict(self._reached)
        if version != (self._last_version or version) or not unchanged(reached):
            self._revision += 1
            # A read by plan would not note the files that it reaches.
            self._reached, self._plans = {}, Plans()
        self._last_version = version
        return self._revision

    @property
    def changing(self) -> bool:
        """Whether it was written to in the last two seconds, or a SWMR writer holds it."""
        try:
            versions = [self.source.version(), *filter(None, list(self._reached.values()))]
            recent = (abs(time.time_ns() - each.modified_ns) < _CHANGING_NS for each in versions)
            return any(recent) or self.has_swmr_writer
        except Error:
            return False

    @property
    def written_here(self) -> bool:
        """Whether this process has the file open for writing, which `revision` cannot see."""
        if isinstance(self.source, HandleSource):
            return bool(self.source.held) and self.source.held.file.mode != "r"
        version = version_of(self.source.location) if self.source.is_local else None
        return version is not None and version.identity in identities_being_written()

    @property
    def has_swmr_writer(self) -> bool:
        visit = self._visit()
        visit.ask("describe", "/")
        return visit.met_swmr_writer

    @property
    def reaches_other_files(self) -> bool:
        return bool(self._reached or self._revision)

    def stamp(self) -> Version | None:
        """Equal as long as this file's contents are. None when that cannot be told."""
        return stamp_of(self.source, self.source.version(), identities_being_written())

    def release(self) -> None:
        self._plans = Plans()
        cache.decoded_chunks.drop(self.source.location)
        cache.metadata.drop(self.source.location)

    def consistently[Result](
        self, work: Callable[[Visit], Result], reads_values: bool = False
    ) -> Result:
        """Run `work` until no file that it used has changed under it."""
        for attempt in range(_ATTEMPTS):
            visit = self._visit()
            visit.has_read = reads_values
            try:
                result = work(visit)
            except Error as error:
                # A file in the middle of a rewrite looks damaged.
                half_written = isinstance(error, UnopenedError) and not visit.version.settled
                if visit.is_current() and not (half_written and attempt + 1 < _ATTEMPTS):
                    raise
            else:
                if visit.is_current():
                    return result
            finally:
                self._last_version = self._last_version or visit.version
                for path, version in visit.seen.items():
                    self._reached.setdefault(path, version)
            time.sleep(0.01 * attempt)
        raise ChangedError(
            f"{self.name} kept changing while it was read, so nothing was returned. Try again "
            "when its writer pauses, read less at a time, or have the writer use SWMR mode."
        )

    def _read_in_full(self, path: str, key: Any, expect: NodeInfo | None) -> np.ndarray | None:
        def work(visit: Visit) -> np.ndarray | None:
            place = visit.placement(path)
            if expect is not None and not _fits(expect, place):
                raise _changed_since(visit, expect, place)
            values = _values(visit, path, key, place)
            if limits.read_bytes is None:
                read = read_pointers if place.is_heap_vector else _values
                # Weakly, or a cycle would keep the user's h5py handle open.
                unplanned = partial(Store._read_for_plan, weakref.proxy(self), read, path)
                self._plans.note(visit, path, place, unplanned)
            return values

        self.source.refresh()
        return self.consistently(work, reads_values=True)

    def _read_for_plan(
        self, read: Callable[[Visit, str, Any, Placement], Any], path: str, key: Any
    ) -> tuple[Any, Basis | None]:
        def work(visit: Visit) -> tuple[Any, Basis | None]:
            return read(visit, path, key, visit.placement(path)), basis_of(visit)

        return self.consistently(work, reads_values=True)

    def _visit(self) -> Visit:
        source = self.source
        target = Target(
            source.location,
            source.is_local,
            self.allow,
            self.encoding,
            limits.link_depth,
            limits.attribute_bytes,
            limits.read_bytes,
            limits.hang_seconds,
        )
        return Visit(source, target, self.read_ahead)

    def _ask(self, operation: str, path: str, *arguments: Any) -> Any:
        return self.consistently(lambda visit: visit.ask(operation, path, *arguments))

    def _explain_unknown(self, path: str) -> str:
        """Name the first part of `path` that is missing, and what is there in its place."""
        parts = path.split("/")[1:]

        def ancestor(depth: int) -> NodeInfo:
            return self.describe_many(["/" + "/".join(parts[:depth])])[0]

        # By bisection, because each look at a deep path goes all the way down from the root.
        depths = range(1, len(parts))
        depth = bisect.bisect(depths, False, key=lambda n: ancestor(n).kind == "broken")
        group = ancestor(depth)
        problem = f"{self.name} has no object {path!r}."
        if group.kind != "group":
            return f"{problem} {group.path} is a {group.kind}, not a group."
        known = self.names(group.path, _NAMES_COMPARED)
        return problem + suggest(parts[depth], known, group.path.rstrip("/") + "/")


def _attribute_values(visit: Visit, paths: Sequence[str]) -> list[Any]:
    found = visit.ask_many("attributes", [(path,) for path in paths])
    for position, path in enumerate(paths):
        if isinstance(found[position], Error):
            # libhdf5 may have hung on one of them: ask for each alone.
            (names,) = visit.ask_many("attribute_names", [(path,)])
            if not isinstance(names, Error):
                values = visit.ask_many("attribute", [(path, name) for name in names])
                found[position] = dict(zip(names, values, strict=True))
    return found


def _values(visit: Visit, path: str, key: Any, place: Placement) -> np.ndarray | None:
    selection = select(key, place.shape or ())
    return None if place.shape is None else read_selection(visit, path, place, selection)


def _fits(expect: NodeInfo, place: Placement) -> bool:
    old, new = expect.shape or (), place.shape or ()
    has_room = len(old) == len(new) and all(map(operator.le, old, new, strict=True))
    return has_room and place.type == expect.type


def _changed_since(visit: Visit, expect: NodeInfo, place: Placement) -> Error:
    return ChangedError(
        f"{visit.target.name(expect.path)} has changed from {expect.type} {expect.shape} to "
        f"{place.type} {place.shape} since this array was made. Open it again."
    )
