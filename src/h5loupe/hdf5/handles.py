"""The HDF5 files that the user has open in this process."""

import os
import sys
from array import array
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

_KEEP_A_FILE_OPEN = 0b111
"""libhdf5's flags for files, datasets and groups: the last two can outlive their File object."""

_ALL_FILES = 0b11111
_ROOM_FOR_ONE = array("q", [0])

_identity_if_writable: dict[int, object] = {}
"""By libhdf5 id. Ids are never reused, so an answer stays right."""
_last_seen: tuple["array[int]", frozenset[object]] = (array("q"), frozenset())


def identities_being_written() -> frozenset[object]:
    """The files open for writing here. Another process would miss their unflushed writes."""
    global _identity_if_writable, _last_seen
    h5py: Any = sys.modules.get("h5py")
    if not hasattr(h5py, "File"):
        return frozenset()
    # Asked at every read, and h5py's own listing takes longer than a small read does.
    last_ids, identities = _last_seen
    ids, list_ids = last_ids + _ROOM_FOR_ONE, _list_ids()
    with library_lock():
        count = list_ids(_ALL_FILES, _KEEP_A_FILE_OPEN, len(ids), ids.buffer_info()[0])
        if ids[:count] == last_ids:
            return identities
        known = _identity_if_writable
        _identity_if_writable = {
            held.id: known[held.id] if held.id in known else _writable_identity(held)
            for held in _open_objects()
        }
        identities = frozenset(filter(None, _identity_if_writable.values()))
        _last_seen = array("q", _identity_if_writable), identities
        return identities


@cache
def _list_ids() -> Callable[..., int]:
    from h5loupe.hdf5.capi import H5Fget_obj_ids

    return H5Fget_obj_ids


def file_handle(identity: object) -> Any | None:
    """A handle of that file, if it is open here. Hold `library_lock` while using it."""
    return next((file for file in _open_files() if identity_of(file) == identity), None)


def library_lock() -> Any:
    """h5py's own lock: while we hold it, no other thread can open or close a file."""
    return sys.modules["h5py"]._objects.phil


def holds_library_lock() -> bool:
    """True in a callback of h5py's, as of `visititems`. No other thread can read until it ends."""
    return hasattr(sys.modules.get("h5py"), "File") and library_lock()._is_owned()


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
