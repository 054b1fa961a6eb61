"""Where a file's bytes come from: a local path, a URL, or a handle that the user holds."""

import io
import os
import re
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from operator import call
from pathlib import Path
from typing import Any, Protocol

from h5loupe.errors import (
    AccessError,
    ArgumentError,
    Error,
    FolderError,
    MissingFileError,
    ReadError,
    UnopenedError,
)
from h5loupe.hdf5.handles import identity_of, read_only_descriptor
from h5loupe.hdf5.versions import Version, fields_of, version_from, version_of


def _seek_and_read(descriptor: int, buffers: list[memoryview], offset: int) -> int:
    """`os.preadv`, for Windows."""
    file = io.FileIO(descriptor, closefd=False)
    file.seek(offset)
    return file.readinto(buffers[0])


_read_at: Any = getattr(os, "preadv", _seek_and_read)
# Should a named pipe have taken the file's place, opening it must not wait.
_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class Source(Protocol):
    """Picklable, thread-safe, and holding nothing open."""

    location: str
    """An absolute path, or a URL without its secrets. Safe to show."""
    has_secrets: bool
    is_local: bool
    batch_bytes: int
    """How much to ask for in one `read_into`."""
    gap_bytes: int
    """Unwanted bytes that cost about as much as one more range."""

    def version(self) -> Version:
        """The file's state now. Asked before and after each read."""

    def refresh(self) -> None:
        """Called before values are read: the next `version` must not come from memory."""

    def read_into(
        self, version: Version, offsets: Sequence[int], sizes: Sequence[int], out: memoryview
    ) -> None:
        """Fill `out` with the ranges, back to back."""

    def read_metadata(self, version: Version, offset: int, size: int) -> bytes:
        """Serve one of libhdf5's many small reads. Only remote sources are asked."""


class LocalSource:
    """Ordinary reads, not a memory map, which would crash the process if the file shrank."""

    has_secrets = False
    is_local = True
    batch_bytes = 2**22
    gap_bytes = 2**13

    def __init__(self, path: str) -> None:
        self.location = path

    def __getstate__(self) -> dict[str, Any]:
        """The flags for opening differ between systems."""
        return {"location": self.location}

    @cached_property
    def _opener(self) -> list[Callable[[], int]]:
        return [partial(os.open, self.location, _READ_ONLY)]

    def version(self) -> Version:
        try:
            status = os.stat(self.location)
        except OSError as cause:
            raise self._explain(cause) from None
        if stat.S_ISREG(status.st_mode):
            return version_from(status)
        if stat.S_ISDIR(status.st_mode):
            raise FolderError(f"{self.location} is a folder. Name an HDF5 file inside it.")
        raise UnopenedError(f"{self.location} is not a regular file. Copy its data into one.")

    def refresh(self) -> None:
        pass

    def read_into(
        self, version: Version, offsets: Sequence[int], sizes: Sequence[int], out: memoryview
    ) -> None:
        opened: list[int] = []
        try:
            try:
                # In one C call, so that no interrupt comes between opening it and noting it.
                opened.extend(map(call, self._opener))
                descriptor, start = opened[0], 0
                for offset, size in zip(offsets, sizes, strict=True):
                    end = start + size
                    while start < end:
                        count = _read_at(descriptor, [out[start:end]], offset)
                        if not count:
                            raise EOFError
                        start, offset = start + count, offset + count
            finally:
                if opened:
                    os.close(opened[0])
        except EOFError:
            raise ReadError(f"{self.location} ends before its data does. Fetch it again.") from None
        except OSError as cause:
            raise self._explain(cause) from None

    def read_if_current(self, version: Version, offset: int, out: Any) -> bool:
        """`read_into` for one range and then `version`, in fewer calls. False at any surprise."""
        opened: list[int] = []
        try:
            opened.extend(map(call, self._opener))
            is_whole = _read_at(opened[0], [out], offset) == out.nbytes
            return is_whole and self._is_at(version, opened[0])
        except OSError:
            return False
        finally:
            if opened:
                os.close(opened[0])

    def read_metadata(self, version: Version, offset: int, size: int) -> bytes:
        raise NotImplementedError("libhdf5 opens local files itself")

    def _is_at(self, version: Version, descriptor: int) -> bool:
        return fields_of(os.fstat(descriptor)) == version

    def _explain(self, cause: OSError) -> Error:
        if isinstance(cause, FileNotFoundError | NotADirectoryError):
            return MissingFileError(
                f"There is no such file: {self.location} does not exist. Check the path."
            )
        if isinstance(cause, PermissionError):
            return AccessError(f"{self.location} may not be read. Check its permissions.")
        return ReadError(f"{self.location} cannot be read: {cause.strerror}.")


class HandleSource(LocalSource):
    """An h5py object of the user's. libhdf5 reads through it, in this process.

    If it is read-only, its file is read and cached like any other until that changes.
    """

    def __init__(self, held: Any) -> None:
        if not held:
            raise ArgumentError("That h5py object is closed. Pass an open one, or the file's path.")
        file = held.file
        self.held = held
        on_disk = version_of(file.filename)
        self.is_local = on_disk is not None and on_disk.identity == identity_of(file.id)
        self.location = str(Path(file.filename).absolute()) if self.is_local else "memory"
        self._token = object()
        self._descriptor = read_only_descriptor(file.id) if _read_at is not _seek_and_read else None
        self.steady_version: Version | None = None
        if self._descriptor is not None:
            self._opener = [partial(os.dup, self._descriptor)]
            self.steady_version = self._version_at(self._descriptor)

    def version(self) -> Version:
        if not self.held:
            raise ReadError(f"The h5py handle of {self.location} was closed. Open the file again.")
        if self._descriptor is not None:
            with suppress(OSError):  # Another thread has just closed it.
                if (version := self._version_at(self._descriptor)) == self.steady_version:
                    return version
        return Version(self._token, 0)

    def read_if_current(self, version: Version, offset: int, out: Any) -> bool:
        # Once the handle is closed, its descriptor's number may be another file's.
        return bool(self.held) and super().read_if_current(version, offset, out)

    def _is_at(self, version: Version, descriptor: int) -> bool:
        return self.version() == version

    def _version_at(self, descriptor: int) -> Version:
        """Not the path's identity: what libhdf5 says through an old handle is no use to others."""
        return Version(self._token, *fields_of(os.fstat(descriptor))[1:])

    def __reduce__(self) -> Any:
        raise ArgumentError(
            "A file opened through an h5py handle cannot go to another process. Open it by path."
        )


def source_for(target: Any, storage_options: Mapping[str, Any] | None) -> Source:
    if type(target).__module__.startswith("h5py.") and hasattr(target, "id"):
        return HandleSource(target)
    if not isinstance(target, str | bytes | os.PathLike):
        raise ArgumentError(
            f"A {type(target).__name__} cannot be opened. Pass a path, a URL or an h5py object; "
            "wrap a Python file object in h5py.File first."
        )
    text = os.fsdecode(target)
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", text):
        raise ArgumentError(f"{text!r} is not a path: it has a character that no path can have.")
    if re.match(r"[A-Za-z][\w+.:-]+://", text):
        from h5loupe.reader.remote import remote_source

        return remote_source(text, storage_options or {})
    return LocalSource(str(Path(os.path.expanduser(text)).absolute()))
