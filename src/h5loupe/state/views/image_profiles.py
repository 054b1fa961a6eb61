"""The row, the column and the stack through a clicked pixel, as small plots beside the image."""

from dataclasses import dataclass, replace

import numpy as np

from h5loupe.render.axes import BOTTOM_MARGIN, left_margin, segments, x_pixels
from h5loupe.render.curves import Chart, draw_chart
from h5loupe.render.scene import Box, Clipped, Shape, Text
from h5loupe.state.views.coordinates import dimension_title
from h5loupe.state.views.image_plane import Plane
from h5loupe.state.views.line_chart import Framing, trace_of
from h5loupe.state.views.line_series import Series, default_x
from h5loupe.state.views.part import Part

_HEADING = 18
_COLUMNS = 600


@dataclass(frozen=True)
class Profile:
    title: str
    chart: Chart
    here: float
    """The x of the clicked pixel."""
    sampled: bool


def profile_parts(plane: Plane) -> list[tuple[str, Part, int]]:
    """The title and the values of each profile, and the clicked pixel's place among them."""
    if not (probe := plane.probe):
        return []
    part, showing, (row, column) = plane.part, plane.showing, probe
    profiles = [
        (f"Row {part.indices(0)[row]}", part.narrowed(row), column),
        (f"Column {part.indices(1)[column]}", part.narrowed(slice(None), column), row),
    ]
    pixel = part.selecting(row, column)
    sliders = [axis for axis, index in enumerate(showing.axes) if isinstance(index, int)]
    stacks = sorted(
        (axis for axis in sliders if showing.shape[axis] > 1), key=showing.shape.__getitem__
    )
    for axis in stacks[-1:]:
        axes = (*pixel[:axis], range(showing.shape[axis]), *pixel[axis + 1 :])
        title = f"Through {dimension_title(part.array, axis)}"
        place = showing.axes[axis]
        assert isinstance(place, int)
        profiles.append((title, part.moved(axes, (axis, *part.axes[2:])), place))
    return profiles


def profiles_of(plane: Plane, draft: bool) -> list[Profile]:
    scale = plane.showing.setting("image scale", "linear")
    framing = Framing(y_scale="linear" if scale == "sqrt" else scale)
    profiles = []
    for title, part, place in profile_parts(plane):
        series = Series(part, default_x(part), plane.is_colour)
        trace = trace_of(series, framing, _COLUMNS, draft)
        chart = replace(trace.chart, y=replace(trace.chart.y, title=""))
        sampled = trace.survey.sampled
        here = float(series.x(slice(place, place + 1))[0])
        profiles.append(Profile(title + " (a sample)" * sampled, chart, here, sampled))
    return profiles


def draw_profiles(area: Box, profiles: list[Profile], *, stacked: bool) -> list[Shape]:
    """One above the other, or else side by side."""
    count = len(profiles)
    width, height = (
        (area.width, area.height / count) if stacked else (area.width / count, area.height)
    )
    inner = max(int(height) - _HEADING - BOTTOM_MARGIN, 10)
    margin = max(left_margin(profile.chart.y, inner) for profile in profiles) - 16
    shapes: list[Shape] = []
    for place, profile in enumerate(profiles):
        x, y = (area.x, area.y + place * height) if stacked else (area.x + place * width, area.y)
        box = Box(round(x + margin), round(y + _HEADING), max(int(width) - margin - 14, 10), inner)
        column = np.nan_to_num(x_pixels(box, profile.chart.x, [profile.here]))
        shapes += [
            Text(box.x, box.y - 9, profile.title, bold=True, max_width=box.width),
            *draw_chart(box, profile.chart),
            Clipped(box, (segments(column, box.y, column, box.bottom, "text", 0.6),)),
        ]
    return shapes
