"""The first screen of a group with 50,000 children."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.race import Race
from h5loupe.reader.store import Store
from h5loupe.state.browser import Browser
from h5loupe.state.frames import Viewport
from h5loupe.state.outline import outline_of
from h5loupe.state.scheduler import Scheduler

_GROUP = "/samples"


def races(folder: Path) -> Iterator[Race]:
    path = folder / "wide.h5"

    def ours() -> list[tuple[str, str]]:
        """All the names put in order, and the first rows described, as the tree gets them."""
        store = Store(path)
        store.release()
        outline = outline_of(store)
        browser = Browser(outline, Scheduler(print), print)
        browser.follow(outline, _GROUP, is_group=True)
        header = browser.frame(Viewport(), draft=False).header
        json.dumps(header)
        return [(row["name"], row["extent"]) for row in header["rows"][1:]]

    def h5grove() -> list[tuple[str, str]]:
        from h5grove.content import get_content_from_file
        from h5grove.encoders import encode

        with get_content_from_file(path, _GROUP, lambda _, message: OSError(message)) as content:
            listing = content.metadata()
            encode(listing)
        return [
            (child["name"], "×".join(map(str, child["shape"]))) for child in listing["children"]
        ]

    def check(first_rows: list[tuple[str, str]], listing: list[tuple[str, str]]) -> None:
        assert first_rows and first_rows == listing[: len(first_rows)]

    yield Race(
        "First screen of wide", ours, {"h5grove": h5grove}, "100× h5grove", check=check, rounds=3
    )
