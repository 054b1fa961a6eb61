"""matplotlib figures that leave pyplot's state alone and show a file's text as it is."""

from typing import TYPE_CHECKING

from h5loupe.render.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float = 7.0, height: float = 5.0) -> "Figure":
    """A figure of that size in inches, which a notebook displays even if pyplot was never used."""
    from io import BytesIO

    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")

    def as_png() -> bytes:
        file = BytesIO()
        figure.savefig(file, format="png")
        return file.getvalue()

    figure._repr_png_ = as_png  # type: ignore[attr-defined]
    return figure


def inert(text: str) -> str:
    """Text that matplotlib draws letter for letter, and never parses as mathematics."""
    return printable(text).replace("$", r"\$")
