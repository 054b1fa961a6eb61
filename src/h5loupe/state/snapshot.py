"""A view as a static output, which needs neither a kernel nor a widget."""

import io
from dataclasses import dataclass
from typing import Any

from h5loupe.state.stage import label_of
from h5loupe.state.subject import Showing
from h5loupe.state.views.base import View


@dataclass(frozen=True, repr=False)
class Snapshot:
    """A picture has `png`, and a table or a text has `html`."""

    title: str
    png: bytes | None = None
    html: str | None = None

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        formats = {"text/plain": repr(self), "image/png": self.png, "text/html": self.html}
        return {name: content for name, content in formats.items() if content is not None}

    def __repr__(self) -> str:
        return f"<Snapshot of {self.title}>"


def snapshot_of(showing: Showing, view: View) -> Snapshot:
    title = f"{label_of(showing)}, {view.name} view"
    if (html := view.html(showing)) is not None:
        return Snapshot(title, html=html)
    file = io.BytesIO()
    view.figure(showing).savefig(file, format="png")
    return Snapshot(title, png=file.getvalue())
