"""The HDF5 files that the user has open in this process."""

import os
import sys
from array import array
from collections.abc import Iterator
from typing import Any

from h5loupe.locks import Lock

_KEEP_A_FILE_OPEN = 0b111
"""libhdf5's flags for files, datasets and groups: the last two can outlive their File object."""

_ALL_FILES = 0b11111


class _OpenFiles:
    """Asked at every read. h5py's own listing takes longer than a small read does."""

    def __init__(self) -> None:
        from h5loupe.hdf5.capi import H5Fget_obj_ids

        self._list_ids, self._lock = H5Fget_obj_ids, library_lock()
        self._note({})

    def being_written(self) -> frozenset[object]:
        with self._lock:
            if self._list_ids(*self._arguments) != len(self._known) or self._room != self._ids:
                known = self._known
                self._note(
                    {
                        held.id: known[held.id] if held.id in known else _writable_identity(held)
                        for held in _open_objects()
                    }
                )
            return self._identities

    def _note(self, known: dict[int, object]) -> None:
        """`known` is by libhdf5 id. Ids are never reused, so an answer stays right."""
        self._ids = array("q", [-1])  # Matches no listing, should an interrupt come.
        room = array("q", [*known, 0])
        arguments = _ALL_FILES, _KEEP_A_FILE_OPEN, len(room), room.buffer_info()[0]
        self._room, self._arguments = room, arguments
        self._known, self._identities = known, frozenset(filter(None, known.values()))
        self._ids = room[:]


_watcher: _OpenFiles | None = None


def identities_being_written() -> frozenset[object]:
    """The files open for writing here. Another process would miss their unflushed writes."""
    global _watcher
    if _watcher is None:
        if not hasattr(sys.modules.get("h5py"), "File"):
            return frozenset()
        _watcher = _OpenFiles()
    return _watcher.being_written()


def file_handle(identity: object) -> Any | None:
    """A handle of that file, if it is open here. Hold `library_lock` while using it."""
    return next((file for file in _open_files() if identity_of(file) == identity), None)


def library_lock() -> Lock:
    """h5py's own lock: while we hold it, no other thread can open or close a file."""
    return Lock(sys.modules["h5py"]._objects.phil)


def holds_library_lock() -> bool:
    """True in a callback of h5py's, as of `visititems`. No other thread can read until it ends."""
    return hasattr(sys.modules.get("h5py"), "File") and library_lock().built_in._is_owned()


def _open_objects() -> list[Any]:
    return sys.modules["h5py"].h5f.get_obj_ids(types=_KEEP_A_FILE_OPEN)


def _open_files() -> Iterator[Any]:
    return map(sys.modules["h5py"].h5i.get_file_id, _open_objects())


def _writable_identity(held: Any) -> object:
    h5py = sys.modules["h5py"]
    file = h5py.h5i.get_file_id(held)
    return identity_of(file) if file.get_intent() & h5py.h5f.ACC_RDWR else None


def identity_of(file: Any) -> object:
    """The device and inode behind a file id. None if it lives in memory or in several files."""
    h5fd, driver = sys.modules["h5py"].h5fd, file.get_access_plist().get_driver()
    if driver not in (h5fd.SEC2, h5fd.STDIO, h5fd.WINDOWS):
        return None
    try:
        # The descriptor stays right after a rename or a change of working directory.
        is_plain = driver == h5fd.SEC2
        status = os.fstat(file.get_vfd_handle()) if is_plain else os.stat(file.name)
    except OSError:
        return None
    return (status.st_dev, status.st_ino)


def read_only_descriptor(file: Any) -> int | None:
    """Of a file id that expects no writes, its own or a SWMR writer's, and reads one plain file."""
    h5py = sys.modules["h5py"]
    is_plain = file.get_access_plist().get_driver() == h5py.h5fd.SEC2
    return file.get_vfd_handle() if is_plain and file.get_intent() == h5py.h5f.ACC_RDONLY else None
