"""The interface of a convention, and the look-ups that several of them need."""

from typing import Any

from h5loupe.errors import ConversionError, Error
from h5loupe.hdf5.records import NodeInfo
from h5loupe.labelled.reading import Reading, attributes_of
from h5loupe.reader.store import Store

LISTED_MEMBERS = 200
"""How many members of a group a convention looks at, so that no click pays for a huge group."""


class MalformedError(ConversionError):
    """A dataset claims a convention and breaks it. The message is the reason."""


class Convention:
    """Every method is asked about every object, and leaves alone what it does not recognise."""

    name: str

    def label(self, store: Store, reading: Reading) -> Reading:
        """Add names and coordinates. The values stay as they are stored."""
        return reading

    def decode(self, store: Store, reading: Reading) -> Reading:
        """Give the values and the axis order that the writer meant."""
        return reading

    def group_attributes(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """A group's attributes, less the writer's bookkeeping."""
        return attrs

    def default_path(self, store: Store, group: str) -> str | None:
        """What the file says should be shown first, in or under this group."""
        return None

    def child_order(self, store: Store, group: str) -> tuple[str, ...] | None:
        """The names of a group's members, where their order means something."""
        return None

    def hidden_names(self, group: str) -> tuple[str, ...]:
        """The members that would be the writer's bookkeeping, told from the path alone."""
        return ()


def find(store: Store, path: str) -> NodeInfo | None:
    """The object that an attribute names, if it exists and opens."""
    try:
        info = store.describe(path)
    except Error:
        return None
    return None if info.kind == "broken" else info


def attributes_at(store: Store, path: str) -> dict[str, Any]:
    """A neighbour's attributes. Damage there does not fail the dataset that is being read."""
    try:
        return attributes_of(store, store.describe(path))
    except Error:
        return {}
