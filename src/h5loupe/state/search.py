"""A search that runs in the background, and can be read while it does."""

from collections.abc import Callable
from dataclasses import dataclass, field

from h5loupe import limits
from h5loupe.errors import CancelledError, Error
from h5loupe.hdf5.records import NodeInfo
from h5loupe.reader.cancellation import checkpoint
from h5loupe.render.text import ELLIPSIS, format_count, format_value, printable, shorten
from h5loupe.state.outline import Outline

_LEAD_IN = 12
_EXCERPT = 120


@dataclass(eq=False)
class Search:
    outline: Outline
    text: str
    found: list[NodeInfo] = field(default_factory=list)
    ending: str | None = None
    """None while it runs. Empty once it is complete, and otherwise why it is not."""

    def run(self, on_progress: Callable[[], None]) -> None:
        try:
            for info in self.outline.search(self.text):
                checkpoint()
                self.found.append(info)
                on_progress()
            self.ending = ""
        except CancelledError:
            self.stop()
        except Error as error:
            self.ending = printable(str(error))
        finally:
            on_progress()

    def stop(self) -> None:
        if self.ending is None:
            self.ending = "stopped"

    @property
    def status(self) -> str:
        count = format_count(len(self.found), "match", "matches")
        if self.ending is None:
            return f"Searching{ELLIPSIS} {count}"
        if self.ending:
            return f"{count}, {self.ending}"
        return count if self.found else "No matches"

    def reason(self, info: NodeInfo) -> str:
        """The part of an attribute that matched, for a node whose path does not."""
        wanted = self.text.casefold()
        if wanted in info.path.casefold():
            return ""
        attributes = self.outline.attributes(info.path)
        for name in attributes:
            try:
                value = format_value(attributes[name], limit=limits.attribute_characters)
            except Error:
                continue
            if (at := value.casefold().find(wanted)) >= 0 or wanted in name.casefold():
                excerpt = value if at <= _LEAD_IN else ELLIPSIS + value[at - _LEAD_IN :]
                return shorten(f"@{printable(name)} {excerpt}", _EXCERPT)
        return "in an attribute"
