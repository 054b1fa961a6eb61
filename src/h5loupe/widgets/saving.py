"""The row that the Save button opens."""

import re
from functools import partial
from pathlib import Path

import ipywidgets as widgets

from h5loupe.errors import Error, ExistingFileError
from h5loupe.render.text import printable
from h5loupe.state.export import save
from h5loupe.state.session import Session
from h5loupe.widgets.kit import Kit, span

_FORMATS = ("PNG", "SVG", "NPY", "CSV")


class SaveRow:
    """A name, and a button for each format. The file is written by the kernel."""

    def __init__(self, kit: Kit, session: Session) -> None:
        self._kit = kit
        self._session = session
        self._lane = session.scheduler.lane("save")
        self._refused = Path()
        self._name = kit.labelled(widgets.Text, "Save as", "h5-name")
        self._outcome = kit.make(widgets.HTML, "h5-outcome")
        self._overwrite = kit.button("Overwrite", lambda: self._save(self._refused, True))
        buttons = [kit.button(name, partial(self._save_as, name)) for name in _FORMATS]
        self._usual = (self._name, *buttons, self._outcome)
        self.box = kit.make(widgets.Box, "h5-row h5-save", children=self._usual)

    def suggest(self, path: str) -> None:
        """Start afresh with a name after the dataset, in which nothing can lead elsewhere."""
        name = re.sub(r"[^\w-]+", "_", path.rpartition("/")[2]).strip("_-")[:80]
        self._kit.write(self._name, value=name or "data")
        self._say(f"in {Path.cwd()}")

    def _save_as(self, format: str) -> None:
        stem = re.sub(rf"(?i)\.({'|'.join(_FORMATS)})$", "", self._name.value.strip()) or "data"
        self._save(Path(f"{stem}.{format.lower()}"), False)

    def _save(self, path: Path, overwrite: bool) -> None:
        session = self._session

        def write() -> None:
            try:
                self._say(f"Saved {save(session.showing, session.view, path, overwrite=overwrite)}")
            except ExistingFileError:
                self._refused = path
                self._say(f"{path.name} exists.", "alert", self._overwrite)
            except Error as error:
                self._say(str(error), "alert")

        self._lane.submit(write, label="Saving")

    def _say(self, text: str, role: str = "status", *remedies: widgets.Widget) -> None:
        self._kit.write(self._outcome, value=span(printable(text), role=role))
        self._kit.write(self.box, children=(*self._usual, *remedies))
