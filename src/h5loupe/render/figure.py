"""matplotlib figures that leave pyplot's state alone and show a file's text as it is."""

from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from h5loupe.render.text import printable, shorten
from h5loupe.render.ticks import Ruler

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_figure(width: float = 7.0, height: float = 5.0) -> Figure:
    """A figure of that size in inches, which a notebook displays even if pyplot was never used."""
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="compressed")

    def as_png() -> bytes:
        file = BytesIO()
        figure.savefig(file, format="png")
        return file.getvalue()

    figure._repr_png_ = as_png  # type: ignore[attr-defined]
    return figure


def inert(text: str) -> str:
    """Text that matplotlib draws letter for letter, and never parses as mathematics."""
    return printable(text).replace("$", r"\$")


def axis_values(ruler: Ruler, values: ArrayLike) -> NDArray[Any]:
    """Values along a ruler as matplotlib takes them: on a time axis, as times."""
    values = np.asarray(values, np.float64)
    if ruler.epoch is None:
        return values
    return ruler.epoch + np.round(values * 1e6).astype("m8[us]")


def apply_rulers(axes: Axes, x: Ruler, y: Ruler) -> None:
    """Give matplotlib's axes the scales, limits and titles of the screen's."""
    from matplotlib import dates, ticker

    sides: list[tuple[Any, Any, Any]] = [
        (axes.xaxis, axes.set_xscale, axes.set_xlim),
        (axes.yaxis, axes.set_yscale, axes.set_ylim),
    ]
    for ruler, (axis, set_scale, set_limits) in zip((x, y), sides, strict=True):
        axis.set_label_text(inert(ruler.title))
        if ruler.scale.name == "log":
            set_scale("log")
        elif ruler.scale.name == "symlog":
            set_scale("symlog", linthresh=ruler.scale.linear_width)
        elif ruler.epoch is not None:
            axis.set_major_locator(locator := dates.AutoDateLocator())
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif ruler.name_at:
            ticks = ruler.ticks(6)
            axis.set_ticks(ticks.values, [inert(shorten(label, 20)) for label in ticks.labels])
        elif ruler.whole:
            axis.set_major_locator(
                ticker.MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1)
            )
        set_limits(*axis_values(ruler, [ruler.start, ruler.stop]))
