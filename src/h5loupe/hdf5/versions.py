"""Tell one state of a file from the next."""

import os
import time
from typing import NamedTuple

_CLOCK_TICK_NS = 20_000_000
_SECOND_NS = 1_000_000_000


class Version(NamedTuple):
    """Equal only while a file is unchanged. `cp -p` keeps the mtime, but not the ctime."""

    identity: object
    size: int
    modified_ns: int = 0
    changed_ns: int = 0

    @property
    def settled(self) -> bool:
        """False while a further write could still get the same timestamps."""
        stamp = max(self.modified_ns, self.changed_ns)
        # Whole seconds betray a coarse file system; FAT counts in twos.
        tick = _CLOCK_TICK_NS if stamp % _SECOND_NS else 2 * _SECOND_NS
        return abs(time.time_ns() - stamp) > tick


type Versions = dict[str, Version | None]
"""The files that an answer depends on. None stands for one that was looked for and is absent."""


def fields_of(status: os.stat_result) -> tuple[object, int, int, int]:
    """Equal to the `Version`, and quicker to make."""
    return (status.st_dev, status.st_ino), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def version_from(status: os.stat_result) -> Version:
    return tuple.__new__(Version, fields_of(status))


def version_of(path: str) -> Version | None:
    try:
        return version_from(os.stat(path))
    except OSError, ValueError:
        return None


def unchanged(versions: Versions) -> bool:
    return all(version_of(path) == version for path, version in versions.items())
