"""Find a file that another file names, without leaving the permitted folders."""

import os
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from h5loupe.errors import MissingFileError, OutsideError, ReadError
from h5loupe.hdf5.records import Target
from h5loupe.hdf5.versions import Versions, version_of


def locate(name: str, holder: str, target: Target, seen: Versions) -> str:
    """The path of the file that `holder` calls `name`. Every path tried is noted in `seen`."""
    if not target.is_local:
        raise ReadError(
            f"it needs the file {name!r}, and a file that is not on a local disk cannot name "
            "others. Put both in one local folder and open that copy."
        )
    for candidate in _candidates(name, holder or target.location):
        seen[candidate] = version_of(candidate)
        if seen[candidate] is not None:
            _check_permitted(name, Path(candidate).resolve(), target)
            return candidate
    raise MissingFileError(
        f"it needs the file {name!r}, which is missing. "
        f"Put that file beside {os.path.basename(holder or target.location)}."
    )


def _folders_of(path: str) -> list[str]:
    """A file opened through a symbolic link has two folders: its own, and the link's."""
    own, link = os.path.dirname(os.path.realpath(path)), os.path.realpath(os.path.dirname(path))
    return [own] if own == link else [own, link]


def _candidates(name: str, holder: str) -> Iterator[str]:
    folders = _folders_of(holder)
    yield from (os.path.join(folder, name) for folder in folders)
    # Windows paths split at either separator, so this serves names from any system.
    written = PureWindowsPath(name)
    if not written.anchor:
        yield from (os.path.join(folder, *written.parts) for folder in folders)
        return
    # An absolute name in a folder that has moved: try its tails, the longest first.
    for start in range(1, len(written.parts)):
        for folder in folders:
            candidate = os.path.join(folder, *written.parts[start:])
            if os.path.realpath(candidate) != os.path.realpath(holder):
                yield candidate


def _check_permitted(name: str, real: Path, target: Target) -> None:
    permitted = [*_folders_of(target.location), *map(os.path.realpath, target.allow)]
    if not any(real.is_relative_to(folder) for folder in permitted):
        error = OutsideError(
            f"it needs the file {name!r}, which lies outside the opened file's folder. "
            f"If you trust it, open the file with allow=[{str(real.parent)!r}]."
        )
        error.folder = str(real.parent)
        raise error
    if not real.is_file():
        raise ReadError(f"it names {name!r}, which is not a regular file, so it is not followed.")
