"""A picture as a list of shapes, which the canvas paints in order.

Lengths are CSS pixels from the top left corner. A colour is either a CSS colour or one of the
names that follow the page's theme: text, muted, border, panel, background, accent, warning, error.
"""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

FONT_SIZE = 11.0


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height


class Window(NamedTuple):
    """What lies at each edge of a region, in units of the view's choosing."""

    left: float
    right: float
    top: float
    bottom: float


@dataclass(frozen=True)
class Bitmap:
    """A PNG or JPEG file, stretched over a box. Pixels stay sharp unless `smooth` is set."""

    box: Box
    data: bytes
    smooth: bool = False


@dataclass(frozen=True)
class IndexedBitmap:
    """(height, width) indices into a (256, 4) RGBA palette: lossless, with nothing to encode."""

    box: Box
    indices: NDArray[np.uint8]
    palette: NDArray[np.uint8]


@dataclass(frozen=True)
class Rectangle:
    box: Box
    fill: str | None = None
    stroke: str | None = None
    width: float = 1.0
    opacity: float = 1.0
    dashed: bool = False


@dataclass(frozen=True)
class Polyline:
    """(n, 2) points. A NaN lifts the pen. With `fill`, each run is a polygon."""

    points: NDArray[np.floating]
    stroke: str | None = None
    fill: str | None = None
    width: float = 1.0
    opacity: float = 1.0
    dashed: bool = False


@dataclass(frozen=True)
class Dots:
    """Discs at (n, 2) points."""

    points: NDArray[np.floating]
    fill: str
    radius: float = 2.0


@dataclass(frozen=True)
class Text:
    """One line, vertically centred on y. Past `max_width` it ends in an ellipsis."""

    x: float
    y: float
    text: str
    colour: str = "text"
    align: Literal["left", "center", "right"] = "left"
    size: float = FONT_SIZE
    bold: bool = False
    upright: bool = True
    """If not, it reads from the bottom up."""
    max_width: float | None = None


@dataclass(frozen=True)
class Clipped:
    """Shapes cut off at a box. They follow the zoom and pan of the `region` named, at once."""

    box: Box
    shapes: tuple[Shape, ...]
    region: str | None = None


type Shape = Bitmap | IndexedBitmap | Rectangle | Polyline | Dots | Text | Clipped


@dataclass(frozen=True)
class Region:
    """A box that reports gestures. Where regions overlap, the last one wins.

    Positions are reported in the units of `window`, or else in CSS pixels of the scene. Every
    region reports these, as a "type" with its name as "region" and the Shift key as "shift":

        hover   x, y           the reply's "text" is shown beside the pointer, and its "mark" ringed
        click   x, y
        double  x, y

    With `zoom`, the wheel, the keys +, - and Shift+arrow, and a drag with `drag="pan"` report

        window  left, right, top, bottom

    With Shift held, or with nowhere to pan to, that drag reports on release

        box     left, right, top, bottom

    and one with `drag="point"` reports, as the pointer moves,

        drag    x, y, start_x, start_y
    """

    name: str
    box: Box
    window: Window | None = None
    zoom: Literal["x", "y", "xy"] | None = None
    drag: Literal["pan", "point"] | None = None
    cursor: str = "default"
    bounds: Window | None = None
    least: tuple[float, float] = (0.0, 0.0)
    """With `zoom`: the widest window, and the narrowest width and height."""


@dataclass(frozen=True)
class Scene:
    """It fills the viewport."""

    shapes: tuple[Shape, ...]
    regions: tuple[Region, ...] = ()


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """An estimate for layout, on the generous side for digits in common interface fonts."""
    return 0.62 * size * len(text)


def serialise(scene: Scene) -> tuple[dict[str, Any], list[bytes]]:
    """The scene as JSON, in which each array or file is replaced by its place among the buffers."""
    buffers: list[bytes] = []

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            members = {field.name: plain(getattr(value, field.name)) for field in fields(value)}
            return {"type": type(value).__name__, **members}
        if isinstance(value, tuple | list):
            return [plain(item) for item in value]
        if isinstance(value, bytes):
            buffers.append(value)
            return {"buffer": len(buffers) - 1}
        if isinstance(value, np.ndarray):
            array = value if value.dtype == np.uint8 else value.astype("<f4")
            return {**plain(array.tobytes()), "shape": list(array.shape)}
        return value.item() if isinstance(value, np.generic) else value

    return plain(scene), buffers
