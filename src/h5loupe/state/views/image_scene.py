"""The image view's frame: its layout, its bitmap and its status line."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from h5loupe.analysis.stats import Stats, stats_of
from h5loupe.render import colourbar
from h5loupe.render.axes import BOTTOM_MARGIN, draw_axes, left_margin, segments
from h5loupe.render.colour import Categories, Gradient
from h5loupe.render.encode import png
from h5loupe.render.scene import (
    Bitmap,
    Box,
    Clipped,
    IndexedBitmap,
    Rectangle,
    Region,
    Scene,
    Shape,
    serialise,
)
from h5loupe.render.text import format_count
from h5loupe.state.frames import Frame, Viewport
from h5loupe.state.scheduler import report_progress
from h5loupe.state.views.coordinates import coordinate_of, figures_text, selection_text, units_of
from h5loupe.state.views.image_colours import Colours
from h5loupe.state.views.image_plane import Binned, Plane, Spread
from h5loupe.state.views.image_profiles import draw_profiles, profiles_of
from h5loupe.state.views.part import sampling_note

_FRAME_BYTES = 950_000
"""No frame is larger than a megabyte. On a very large canvas, that limits the resolution."""
_TOP = 10
_WIDE_ENOUGH = 640
_LONGEST_SQUARE = 8
_LONGEST_UNLIKE = 3
_METHOD_NAMES = {"mean": "mean", "max": "maximum", "min": "minimum"}


@dataclass(frozen=True, eq=False)
class Picture:
    """The values in view, with their colours."""

    colours: Colours
    binned: Binned
    spread: Spread
    colouring: Gradient | Categories


@dataclass(frozen=True)
class _BoxStats:
    stats: Stats
    sampled: bool


def picture_of(plane: Plane, pixels: tuple[int, int], draft: bool) -> Picture:
    colours = Colours(plane)
    colours.look_for_classes()
    spread = plane.spread(pixels, colours.method, draft)
    binned = plane.binned(plane.visible, pixels, colours.method, draft)
    return Picture(colours, binned, spread, colours.colouring(spread, binned))


def has_square_pixels(plane: Plane) -> bool:
    short, long = sorted(plane.part.shape[:2])
    coordinates = [coordinate_of(plane.part.array, axis) for axis in plane.part.axes[:2]]
    units = {"" if coordinate is None else units_of(coordinate) for coordinate in coordinates}
    # An angle against a time has no true shape that would be worth a thin strip.
    longest = _LONGEST_SQUARE if len(units) == 1 else _LONGEST_UNLIKE
    return plane.showing.setting("image square", long <= longest * short)


def image_frame(plane: Plane, viewport: Viewport, draft: bool) -> Frame:
    area = Box(0, 0, viewport.width, viewport.height)
    beside: list[Shape] = []
    if profiles := profiles_of(plane, draft):
        if stacked := area.width >= _WIDE_ENOUGH:
            area = area._replace(width=round(area.width * 0.68))
            rest = Box(area.right, 0, viewport.width - area.width, area.height)
        else:
            area = area._replace(height=round(area.height * 0.72))
            rest = Box(0, area.bottom, area.width, viewport.height - area.height)
        beside = draw_profiles(rest, profiles, stacked=stacked)
    box = _plot_box(plane, area)
    budget = _FRAME_BYTES - sum(map(len, serialise(Scene(tuple(beside)))[1]))
    picture, bitmap = _fitting_bitmap(plane, box, viewport.ratio, budget, draft)
    key, handles = _draw_key(picture, box, area)
    shapes = [
        Clipped(box, (bitmap, *_draw_marks(plane, box)), "plot"),
        *draw_axes(box, *plane.rulers()),
        *key,
        *beside,
    ]
    scene = Scene(tuple(shapes), (_region(plane, box), *handles))
    boxed = _box_stats(plane, draft)
    parts: list[Any] = [picture.binned, picture.spread, *profiles, *([boxed] if boxed else [])]
    is_draft = draft and any(part.sampled for part in parts)
    return Frame(*serialise(scene), _status(plane, picture, boxed, draft), is_draft)


def _plot_box(plane: Plane, area: Box) -> Box:
    """The image with its axes and its colour bar, in the middle of `area`."""
    height: float = max(area.height - _TOP - BOTTOM_MARGIN, 16)
    left = left_margin(plane.rulers()[1], height)
    width: float = max(area.width - left - colourbar.WIDTH, 16)
    spare_width = spare_height = 0.0
    if has_square_pixels(plane):
        rows, columns = plane.part.shape[:2]
        side = min(height / rows, width / columns)
        spare_width, spare_height = width - side * columns, height - side * rows
    size = max(round(width - spare_width), 1), max(round(height - spare_height), 1)
    return Box(left + round(spare_width / 2), _TOP + round(spare_height / 2), *size)


def _fitting_bitmap(
    plane: Plane, box: Box, ratio: float, budget: int, draft: bool
) -> tuple[Picture, Shape]:
    """A pixel for each of the display's, if that fits the budget. It is lossless either way."""
    room = budget
    while True:
        sizes = [box.height * ratio, box.width * ratio]
        needed = [
            size if placement.boundaries is not None else min(size, high - low + 2)
            for size, placement, (low, high) in zip(
                sizes, (plane.y, plane.x), plane.visible, strict=True
            )
        ]
        if (excess := math.prod(needed) / room) > 1:
            sizes = [length / math.sqrt(excess) for length in needed]
        pixels = max(int(sizes[0]), 1), max(int(sizes[1]), 1)
        picture = picture_of(plane, pixels, draft)
        bitmap = _bitmap(plane, picture, box, pixels)
        if not isinstance(bitmap, Bitmap) or len(bitmap.data) <= budget:
            return picture, bitmap
        room = int(min(room, math.prod(needed)) * 0.85 * budget / len(bitmap.data))


def _bitmap(plane: Plane, picture: Picture, box: Box, pixels: tuple[int, int]) -> Shape:
    colouring, values = picture.colouring, picture.binned.values
    if plane.is_colour and isinstance(colouring, Gradient):
        painted = picture.colours.photograph(values, colouring, picture.spread)
    else:
        painted = colouring.indices(values)
    ends = []
    for axis, placement in enumerate((plane.y, plane.x)):
        edges = picture.binned.edges[axis]
        shown, *span = placement.spread(edges, *plane.visible[axis], pixels[axis])
        painted = painted if shown is None else painted.take(shown, axis)
        ends.append(span)
    painted = painted[::-1] if plane.upwards else painted
    place = _on_screen(plane, box, *ends)
    return (
        Bitmap(place, png(painted))
        if plane.is_colour
        else IndexedBitmap(place, painted, colouring.palette)
    )


def _on_screen(plane: Plane, box: Box, rows: ArrayLike, columns: ArrayLike) -> Box:
    """The box between two positions down and two across."""
    window = plane.window(plane.visible)
    across: NDArray[Any] = (np.asarray(columns) - window.left) / (window.right - window.left)
    down: NDArray[Any] = (np.asarray(rows) - window.top) / (window.bottom - window.top)
    corner = box.x + across.min() * box.width, box.y + down.min() * box.height
    return Box(*corner, np.ptp(across) * box.width, np.ptp(down) * box.height)


def _draw_marks(plane: Plane, box: Box) -> list[Shape]:
    """Light on dark, so that they show on any colours."""
    shapes: list[Shape] = []
    if spans := plane.box:
        rows, columns = ([span.start, span.stop] for span in spans)
        outline = _on_screen(plane, box, plane.y.positions(rows), plane.x.positions(columns))
        shapes += [
            Rectangle(outline, stroke="black", width=3, opacity=0.5),
            Rectangle(outline, stroke="white"),
        ]
    if probe := plane.probe:
        middle = plane.y.positions(probe[0] + 0.5), plane.x.positions(probe[1] + 0.5)
        x, y, _, _ = _on_screen(plane, box, *middle)
        for shift, colour in ((1, "black"), (0, "white")):
            cross = [
                [box.x, x + shift],
                [y + shift, box.y],
                [box.right, x + shift],
                [y + shift, box.bottom],
            ]
            shapes.append(segments(cross[0], cross[1], cross[2], cross[3], colour, 0.8 - shift / 2))
    return shapes


def _draw_key(picture: Picture, box: Box, area: Box) -> tuple[list[Shape], list[Region]]:
    height = max(box.height, min(220, area.height - _TOP - BOTTOM_MARGIN))
    side = Box(box.right, round(box.y - (height - box.height) / 2), colourbar.WIDTH, height)
    colouring, spread = picture.colouring, picture.spread
    regions: list[Region] = []
    if isinstance(colouring, Categories):
        shapes = colourbar.draw_legend(side, colouring)
    else:
        ruler = picture.colours.ruler(colouring, spread)
        shapes, regions = colourbar.draw_colourbar(side, colouring, ruler, spread.sample)
    if spread.bad or picture.binned.spread.bad:
        shapes += colourbar.draw_bad_swatch(side, colouring.palette, _bad_name(picture))
    return shapes, regions


def _region(plane: Plane, box: Box) -> Region:
    window, bounds = plane.window(plane.visible), plane.window(plane.whole)
    rows, columns = plane.part.shape[:2]
    least = _least_span(plane.x.boundaries), _least_span(plane.y.boundaries)
    # Both sides zoom together, so it is the side with more to resolve that sets the limit.
    share = min(least[0] / columns, least[1] / rows)
    return Region(
        "plot", box, window, "xy", "pan", "crosshair", bounds, (share * columns, share * rows)
    )


def _least_span(boundaries: NDArray[np.float64] | None) -> float:
    return 4.0 if boundaries is None else 4 * float(np.diff(boundaries).min())


def _box_stats(plane: Plane, draft: bool) -> _BoxStats | None:
    if not plane.box:
        return None
    part = plane.part.narrowed(*plane.box)

    def compute() -> _BoxStats:
        scan = part.scan((1024, 1024), draft, sparse=False)
        values = part[next(iter(scan.keys))] if scan.sampled else part
        return _BoxStats(stats_of(values, report_progress), scan.sampled)

    return part.remembered(("box statistics",), draft, compute)


def _status(plane: Plane, picture: Picture, boxed: _BoxStats | None, draft: bool) -> str:
    binned, spread, facts = picture.binned, picture.spread, []
    if boxed and plane.box:
        stats, where = boxed.stats, selection_text(plane.showing, plane.part.selecting(*plane.box))
        figures = figures_text(min=stats.min, max=stats.max, mean=stats.mean, std=stats.std)
        count = ("a sample of " if boxed.sampled else "") + format_count(stats.count, "value")
        facts.append(
            f"box [{where}]: {count}  {figures}{_bad_text(picture, stats.nan + stats.inf)}"
        )
    elif math.isnan(spread.low):
        facts.append("no finite values" + " in the sample" * spread.sampled)
    else:
        figures = figures_text(min=spread.low, max=spread.high)
        facts.append("in the sample: " * spread.sampled + figures + _bad_text(picture, spread.bad))
    rows, columns = binned.factors
    if binned.sampled:
        facts.append(sampling_note(draft))
    elif rows * columns > 1:
        method = _METHOD_NAMES[picture.colours.method]
        facts.append(f"reduced: {method} of up to {rows:,}×{columns:,}")
    if isinstance(picture.colouring, Gradient):
        scale = picture.colouring.scale.name
        if scale == "log" and spread.low <= 0:
            facts.append("values ≤ 0 take the lowest colour")
        elif scale != plane.showing.setting("image scale", "linear"):
            facts.append("no value is above 0, so the scale is symlog")
    return " · ".join(facts)


def _bad_name(picture: Picture) -> str:
    return "missing" if picture.colours.has_fill else "NaN or ∞"


def _bad_text(picture: Picture, count: int) -> str:
    return f"  {_bad_name(picture)} {count:,}" if count else ""
