"""What the colours of an image mean: a bar with a histogram and two handles, or a legend."""

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.histogram import histogram_of
from h5loupe.render.axes import vertical_axis, widest_label, y_pixels
from h5loupe.render.colour import BAD_INDEX, LINEAR, Categories, Gradient, css
from h5loupe.render.scene import (
    Box,
    Clipped,
    IndexedBitmap,
    Polyline,
    Rectangle,
    Region,
    Shape,
    Text,
    Window,
)
from h5loupe.render.ticks import Ruler

WIDTH = 124
_GAP = 10
_HISTOGRAM = 30
_BAR = 12
_ROW = 17


def draw_colourbar(
    box: Box, gradient: Gradient, ruler: Ruler, sample: NDArray[np.generic]
) -> tuple[list[Shape], list[Region]]:
    """`ruler` spans at least the gradient. The regions "low" and "high" drag its limits."""
    chart = Box(box.x + _GAP, box.y, _HISTOGRAM, box.height)
    bar = Box(chart.right, box.y, _BAR, box.height)
    middles = (np.arange(rows := max(int(box.height), 1), 0, -1) - 0.5) / rows
    values = ruler.scale.between(middles, ruler.start, ruler.stop)
    widest = widest_label(ruler, box.height)
    shapes: list[Shape] = [
        Clipped(chart, (_histogram(chart, ruler, sample),)),
        IndexedBitmap(bar, gradient.indices(values[:, None]), gradient.palette),
        *vertical_axis(bar, ruler, min(bar.right + widest + 18, box.right - 7), right=True),
    ]
    low, high = y_pixels(box, ruler, [gradient.low, gradient.high]).tolist()
    for row in (low, high):
        arrow = [(chart.x - 3, row - 4.5), (chart.x + 4, row), (chart.x - 3, row + 4.5)]
        shapes.append(Rectangle(Box(chart.x, row - 0.5, _HISTOGRAM + _BAR, 1), fill="accent"))
        shapes.append(Polyline(np.array(arrow), fill="accent"))
    return shapes, _handles(Box(box.x + 4, box.y, bar.right - box.x, box.height), ruler, low, high)


def draw_legend(box: Box, categories: Categories) -> list[Shape]:
    room = max(int(box.height // _ROW), 2)
    count = len(categories.values)
    shown = count if count <= room else room - 1
    colours = categories.palette[categories.indices(np.array(categories.values[:shown]))]
    shapes: list[Shape] = []
    for row, (colour, name) in enumerate(zip(colours, categories.names, strict=False)):
        shapes += _swatch(box._replace(y=box.y + row * _ROW), css(colour), name)
    if shown < count:
        shapes.append(
            Text(box.x + _GAP, box.y + shown * _ROW + 6, f"{count - shown} more", "muted")
        )
    return shapes


def draw_bad_swatch(box: Box, palette: NDArray[np.uint8], name: str) -> list[Shape]:
    """Below the bar or the legend."""
    return _swatch(box._replace(y=box.bottom + 14), css(palette[BAD_INDEX]), name)


def _swatch(box: Box, colour: str, name: str) -> list[Shape]:
    return [
        Rectangle(
            Box(box.x + _GAP + 0.5, round(box.y) + 0.5, 11, 11), fill=colour, stroke="border"
        ),
        Text(box.x + _GAP + 17, box.y + 6.5, name, max_width=box.width - _GAP - 17),
    ]


def _histogram(box: Box, ruler: Ruler, sample: NDArray[np.generic]) -> Polyline:
    """Lengths go as the root of the counts, so that a tail shows beside a background."""
    is_linear = ruler.scale.name == "linear"
    start, stop = ruler.scale.forward([ruler.start, ruler.stop]).tolist()
    scaled = sample if is_linear else ruler.scale.forward(sample)
    with np.errstate(over="ignore"):
        histogram = histogram_of(scaled, max(int(box.height / 5), 1), (start, stop))
    lengths = np.sqrt(histogram.counts / histogram.counts.max(initial=1)) * (box.width - 4)
    rows = y_pixels(box, ruler, ruler.scale.inverse(histogram.edges)).clip(box.y, box.bottom)
    columns = box.right - np.pad(lengths.repeat(2), 1)
    return Polyline(np.column_stack([columns, rows.repeat(2)]), fill="muted", opacity=0.45)


def _handles(box: Box, ruler: Ruler, low: float, high: float) -> list[Region]:
    """Each half of the bar takes hold of the nearer limit. Positions are scaled values."""
    start, stop = ruler.scale.forward([ruler.start, ruler.stop])
    beyond = 6
    split = (low + high) / 2
    regions = []
    for name, top, bottom in (("high", box.y - beyond, split), ("low", split, box.bottom + beyond)):
        shares = (box.bottom - np.array([top, bottom])) / box.height
        ends = np.nan_to_num(LINEAR.between(shares, start, stop)).tolist()
        area = Box(box.x, top, box.width, bottom - top)
        regions.append(Region(name, area, Window(0, 1, *ends), drag="point", cursor="ns-resize"))
    return regions
