"""The state of the files that a plan, or a cached slab, rests on."""

from collections.abc import Callable
from typing import Any, NamedTuple

from h5loupe.errors import ChangedError
from h5loupe.hdf5.handles import identities_being_written
from h5loupe.hdf5.versions import Version, Versions, unchanged
from h5loupe.reader.sources import LocalSource
from h5loupe.reader.visit import Visit

LARGEST_READ = 2**21
"""Above this, threads gain more than planning costs."""
_MOST_LINKS = 16
"""Each is checked at every read."""


class Basis(NamedTuple):
    source: LocalSource
    version: Version
    links: Versions
    """The other files on the way to the values."""

    def is_unchanged(self) -> bool:
        return self.source.version() == self.version and (not self.links or unchanged(self.links))

    def check(self) -> None:
        if not self.is_unchanged():
            raise ChangedError("The plan is out of date.")

    def holds(self) -> bool:
        return self.is_unchanged() and not self.is_written_here()

    def agrees_with(self, other: Basis) -> bool:
        """On every file that both know."""
        links = other.links.items()
        return self.version == other.version and all(self.links.get(p, v) == v for p, v in links)

    def is_written_here(self) -> bool:
        """A writer with a page buffer leaves no trace on the disk until it flushes."""
        written = identities_being_written()
        return bool(written) and any(
            version.identity in written
            for version in (self.version, *self.links.values())
            if version
        )


type ReadUnplanned = Callable[[Any], tuple[Any, Basis | None]]
"""Takes a key. Gives its values, or None, and what they rest on if they may be kept."""


def basis_of(visit: Visit) -> Basis | None:
    """None for files that are remote, or in flux."""
    source, links = visit.source, dict(visit.seen)
    is_steady = visit.may_cache and all(each.settled for each in links.values() if each)
    is_few = len(links) <= _MOST_LINKS
    if isinstance(source, LocalSource) and is_steady and is_few:
        return Basis(source, visit.version, links)
    return None
