"""The HDF5 files that the user has open in this process."""

import os
import sys
from collections.abc import Iterator
from typing import Any

_KEEP_A_FILE_OPEN = 0b111
"""libhdf5's flags for files, datasets and groups: the last two can outlive their File object."""

_identity_if_writable: dict[int, object] = {}
"""By libhdf5 id. Ids are never reused, so an answer stays right."""


def identities_being_written() -> set[object]:
    """The files open for writing here. Another process would miss their unflushed writes."""
    global _identity_if_writable
    h5py: Any = sys.modules.get("h5py")
    if not hasattr(h5py, "File") or not h5py.h5f.get_obj_count(types=_KEEP_A_FILE_OPEN):
        return set()
    with library_lock():
        known = _identity_if_writable
        _identity_if_writable = {
            held.id: known[held.id] if held.id in known else _writable_identity(held)
            for held in _open_objects()
        }
        return {identity for identity in _identity_if_writable.values() if identity}


def file_handle(identity: object) -> Any | None:
    """A handle of that file, if it is open here. Hold `library_lock` while using it."""
    return next((file for file in _open_files() if identity_of(file) == identity), None)


def library_lock() -> Any:
    """h5py's own lock: while we hold it, no other thread can open or close a file."""
    return sys.modules["h5py"]._objects.phil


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
