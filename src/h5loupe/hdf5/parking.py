"""Keep what libhdf5 knows of the last file from one request to the next, but not the file.

Opening it again costs more than most requests do. While it is parked, its descriptor leads to the
null device, so the system sees no handle. It is taken back only if it has not changed.
"""

import os
import sys
from typing import Any, NamedTuple

from h5py import h5fd, h5i

from h5loupe.hdf5.versions import Version, version_from


class _Parked(NamedTuple):
    file: Any
    version: Version
    position: int
    """Some builds of libhdf5 remember where they last read."""


class Parking:
    """One place. libhdf5 would share a parked file with any new opener, so `take` comes first."""

    def __init__(self) -> None:
        self._nowhere = os.open(os.devnull, os.O_RDONLY)
        self._parked: _Parked | None = None

    def take(self, path: str, version: Version | None) -> Any | None:
        """The parked file, if it is that one. Any other is closed."""
        parked, self._parked = self._parked, None
        if parked and parked.version == version and _reconnect(parked, path):
            return parked.file
        if parked:
            close_file(parked.file)
        return None

    def leave(self, file: Any, version: Version) -> None:
        """`version` had settled before the file was opened."""
        descriptor = file.get_vfd_handle()
        if version_from(os.fstat(descriptor)) != version:
            close_file(file)
            return
        self._parked = _Parked(file, version, os.lseek(descriptor, 0, os.SEEK_CUR))
        os.dup2(self._nowhere, descriptor)


def can_park(access: Any) -> bool:
    """Whether files opened that way are read through nothing but a descriptor."""
    return sys.platform != "win32" and access.get_driver() == h5fd.SEC2


def close_file(file: Any) -> None:
    """Left open by one stray id, the file would answer the next request from its old cache."""
    while file.valid:
        h5i.dec_ref(file)


def _reconnect(parked: _Parked, path: str) -> bool:
    try:
        # Should a named pipe have taken the file's place, opening it must not wait.
        fresh = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        if is_same := version_from(os.fstat(fresh)) == parked.version:
            os.lseek(fresh, parked.position, os.SEEK_SET)
            os.dup2(fresh, parked.file.get_vfd_handle())
        return is_same
    finally:
        os.close(fresh)
