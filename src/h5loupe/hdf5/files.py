"""Open files without a lock and beside their writers, for the length of one request."""

import os
from contextlib import suppress
from typing import Any

from h5py import h5f, h5fd, h5p

from h5loupe.errors import ReadError
from h5loupe.hdf5 import capi, handles
from h5loupe.hdf5.failures import explain_unopened
from h5loupe.hdf5.parking import Parking, can_park, close_file
from h5loupe.hdf5.types import admit_padded_numbers
from h5loupe.hdf5.versions import Version, version_of


class Files:
    def __init__(self, location: str, opened: Any, parking: Parking | None) -> None:
        """`opened` is the user's file id, a Python file object, or None to open by path."""
        self.met_swmr_writer = False
        self.met_damage = False
        self.visits_once = False
        """Set before a file opens, it has libhdf5 forget each object at once, which is faster."""
        self._location, self._opened, self._parking = location, opened, parking
        self.are_the_users = isinstance(opened, h5f.FileID)
        self._own: list[Any] = []
        self._parks_as: Version | None = None

    def open(self, file: str) -> Any:
        """An empty name stands for the file that the user opened."""
        if not file and self.are_the_users:
            return self._opened
        path, stream = file or self._location, None if file else self._opened
        version = version_of(path) if stream is None else None
        may_park = version and version.settled and not (file or self._own or self.visits_once)
        self._parks_as = version if may_park else None
        if self._parking and (parked := self._parking.take(path, self._parks_as)):
            self._own.append(parked)
            return parked
        if version and (held := handles.file_handle(version.identity)):
            return held
        access = self._access(stream)
        if not can_park(access):
            self._parks_as = None
        try:
            self._own.append(self._open_beside_writers(os.fsencode(path), access))
        except Exception as cause:
            error = explain_unopened(path, cause, stream)
            # Trouble with a linked file is the link's, not that of the file that was opened.
            raise (ReadError(*error.args) if file else error) from None
        return self._own[-1]

    def close(self) -> None:
        is_sound = len(self._own) == 1 and not (self.met_damage or self.met_swmr_writer)
        if self._parking and self._parks_as and is_sound:
            self._parking.leave(self._own.pop(), self._parks_as)
        while self._own:
            close_file(self._own.pop())

    def _access(self, stream: Any) -> Any:
        access = h5p.create(h5p.FILE_ACCESS)
        if stream is not None:
            access.set_fileobj_driver(h5fd.fileobj_driver, stream)
        admit_padded_numbers(access)
        if self.visits_once:
            with suppress(ReadError):  # A parallel build of libhdf5 refuses.
                capi.H5Pset_evict_on_close(access.id, True)
        access.set_file_locking(False, True)
        access.set_fclose_degree(h5f.CLOSE_STRONG)
        return access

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
