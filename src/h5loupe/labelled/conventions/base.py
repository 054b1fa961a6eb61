"""The interface of a convention, and the look-ups that several of them need."""

from typing import Any

from h5loupe.errors import ConversionError
from h5loupe.labelled.catalogue import Catalogue
from h5loupe.labelled.reading import Reading

LISTED_MEMBERS = 200
"""How many members of a group a convention looks at, so that no click pays for a huge group."""


class MalformedError(ConversionError):
    """A dataset claims a convention and breaks it. The message is the reason."""


class Convention:
    """Every method is asked about every object, and leaves alone what it does not recognise."""

    name: str

    def label(self, file: Catalogue, reading: Reading) -> Reading:
        """Add names and coordinates. The values stay as they are stored."""
        return reading

    def decode(self, file: Catalogue, reading: Reading) -> Reading:
        """Give the values and the axis order that the writer meant."""
        return reading

    def group_attributes(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """A group's attributes, less the writer's bookkeeping."""
        return attrs

    def default_path(self, file: Catalogue, group: str) -> str | None:
        """What the file says should be shown first, in or under this group."""
        return None

    def child_order(self, file: Catalogue, group: str) -> tuple[str, ...] | None:
        """The names of a group's members, where their order means something."""
        return None

    def hidden_names(self, group: str) -> tuple[str, ...]:
        """The members that would be the writer's bookkeeping, told from the path alone."""
        return ()
