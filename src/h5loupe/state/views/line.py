"""The line view: one or several curves, of any length."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from h5loupe.labelled.attributes import text
from h5loupe.reader.slice_text import Axes
from h5loupe.render.axes import BOTTOM_MARGIN, left_margin
from h5loupe.render.curves import draw_chart, draw_legend, plot_chart
from h5loupe.render.figure import inert, new_figure
from h5loupe.render.scene import Box, Region, Scene, Window, serialise
from h5loupe.render.text import format_count, printable, shorten
from h5loupe.state.controls import Action, Choice, Control, Number, Toggle
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.view_state import Change
from h5loupe.state.views.base import View
from h5loupe.state.views.coordinates import can_plot, figures_text, selection_title
from h5loupe.state.views.line_chart import Framing, Trace, trace_of
from h5loupe.state.views.line_hover import describe_nearest
from h5loupe.state.views.line_series import (
    INDEX,
    MOST_CURVES,
    Series,
    default_x,
    plottable_fields,
    x_sources,
)
from h5loupe.state.views.part import Part, sampling_note, showing_only
from h5loupe.state.views.typed_limits import with_limit

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

_FEW_CURVES = 8
_SCALES = tuple((name, name) for name in ("linear", "log", "symlog"))
_STYLES = (("auto", None), ("line", True), ("points", False))
_FIGURE_COLUMNS = 2000


class LineView(View):
    name = "line"
    pane = "canvas"
    roles = ("x",)

    def rank(self, subject: Subject) -> int:
        if (array := subject.array) is None or array.size < 2:
            return 0
        if not can_plot(array.dtype):
            return 1 if plottable_fields(array.dtype) else 0
        if _is_spectrum(array):
            return 8
        lengths = sorted(length for length in array.shape if length > 1)
        is_named = subject.type is not None and subject.type.kind in ("enum", "bool", "bitfield")
        if is_named or lengths[-1] < 5:
            return 1
        return 6 if len(lengths) == 1 or _is_bundle(lengths) else 2

    def accepts(self, showing: Showing) -> bool:
        lengths = _lengths(showing)
        if len(lengths) == 2 and showing.array is not None and not showing.array.dtype.names:
            return 0 < min(lengths) <= MOST_CURVES
        return len(lengths) == 1 and lengths[0] > 0

    def open(self, showing: Showing) -> Axes:
        lengths = dict(zip(showing.kept, _lengths(showing), strict=True))
        long = {axis: length for axis, length in lengths.items() if length > 1}
        if _is_bundle(list(long.values())) and _is_plain(showing):
            return showing_only(showing, long)
        projected = showing.state.projection and showing.state.projection[0]
        long = long or {a: length for a, length in enumerate(showing.shape) if a != projected}
        if _is_spectrum(showing.array):
            return showing_only(showing, [max(long)])
        # The last axis, unless it is as short as the channels of a picture.
        return showing_only(showing, [max(reversed(long), key=lambda a: min(long[a], MOST_CURVES))])

    def axis_roles(self, showing: Showing) -> Mapping[int, str]:
        has_sliders = any(isinstance(index, int) for index in showing.axes)
        return {_part(showing).axes[0]: "x"} if has_sliders or len(showing.kept) == 1 else {}

    def controls(self, showing: Showing) -> Sequence[Control]:
        series = _series(showing)
        part, framing = series.part, _framing(series)
        controls = part.controls()
        if len(sources := x_sources(part)) > 1:
            options = tuple((_source_name(source), source) for source in sources)
            guessed = series.source[0] == "field" and not showing.setting("line x")
            reason = "from the name" if guessed else ""
            controls.append(Choice("line x", "X", series.source, options, reason=reason))
        if len(part.axes) == 2 or _curve_axis(showing) is not None:
            controls.append(Toggle("line curves", "Overlay curves", len(part.axes) == 2))
        if "h5loupe_errors" in part.array.encoding:
            controls.append(Toggle("line errors", "Errors", showing.setting("line errors", True)))
        low, high = framing.y_range
        return [
            *controls,
            Choice("line x scale", "X scale", framing.x_scale, _SCALES),
            Choice("line y scale", "Y scale", framing.y_scale, _SCALES),
            Action("line reset", "Reset view"),
            Choice("line style", "Style", framing.joined, _STYLES, rare=True),
            Number("line low", "Y from", low, "auto", rare=True),
            Number("line high", "Y to", high, "auto", rare=True),
        ]

    def change(self, showing: Showing, name: str, value: Any) -> Change:
        part = _part(showing)
        if name == "line reset":
            return _reset()
        if name == "line x":
            return Change(settings={name: (part.axes[0], value), "line zoom": None})
        if name == "line curves":
            if len(part.axes) == 2:
                return Change(axes=showing.axes if value else part.selecting(slice(None), 0))
            if (axis := _curve_axis(showing)) is None or not value:
                return Change()
            return Change(
                axes=showing.with_index(axis, range(min(showing.shape[axis], MOST_CURVES)))
            )
        if name in ("line low", "line high"):
            limits = with_limit(
                showing.setting("line limits", (None, None)), name.split()[1], value
            )
            return Change(settings={"line limits": limits})
        return Change(
            settings={name: value, **({"line zoom": None} if name == "line x scale" else {})}
        )

    def frame(self, showing: Showing, viewport: Viewport, draft: bool) -> Frame:
        trace = _trace(showing, viewport, draft)
        chart = trace.chart
        left = left_margin(chart.y, viewport.height)
        legend, top = draw_legend(chart.curves, left, viewport.width - 8)
        height = max(viewport.height - top - 8 - BOTTOM_MARGIN, 20)
        left = max(left, left_margin(chart.y, height))
        box = Box(left, top + 8, max(viewport.width - left - 20, 20), height)
        x, y = chart.x, chart.y
        down = y.scale.forward([y.stop, y.start]).tolist()
        window = Window(*x.scale.forward([x.start, x.stop]).tolist(), *down)
        bounds = Window(*x.scale.forward([trace.whole.start, trace.whole.stop]).tolist(), *down)
        least = max(abs(bounds.left), abs(bounds.right)) * 1e-13
        least = max(least, 2.0 if x.whole and x.scale.name == "linear" else 0)
        region = Region("plot", box, window, "x", "pan", "crosshair", bounds, (least, 0))
        scene = Scene((*legend, *draw_chart(box, chart, "plot")), (region,))
        is_draft = draft and trace.survey.sampled
        return Frame(*serialise(scene), _status(_series(showing), trace, draft), is_draft)

    def react(self, showing: Showing, gesture: Gesture, viewport: Viewport) -> Change | None:
        kind = gesture["type"]
        if kind == "double" or (kind == "key" and gesture["key"] in ("0", "Escape")):
            return _reset()
        if kind not in ("window", "box") or not gesture["left"] < gesture["right"]:
            return None
        # Kept as scaled positions, so that the canvas gets back exactly what it sent.
        zoom = (float(gesture["left"]), float(gesture["right"]))
        return Change(settings=_part(showing).keep("line zoom", 1, zoom), moving=kind == "window")

    def answer(self, showing: Showing, question: Gesture, viewport: Viewport) -> Frame | None:
        if question["type"] != "hover":
            return None
        trace = _trace(showing, viewport, True)
        return Frame(
            describe_nearest(_series(showing), trace, question["x"], question["y"], viewport)
        )

    def figure(self, showing: Showing) -> Figure:
        series = _series(showing)
        trace = trace_of(series, _framing(series), _FIGURE_COLUMNS, False)
        figure = new_figure(8, 4.5)
        axes = figure.add_subplot()
        plot_chart(axes, trace.chart)
        note = "\nonly a sample of the points" if trace.survey.sampled else ""
        axes.set_title(inert(selection_title(showing)) + note, fontsize="medium")
        return figure


def _lengths(showing: Showing) -> list[int]:
    return list(Part(showing, showing.kept).shape)


def _is_plain(showing: Showing) -> bool:
    return showing.array is not None and not showing.array.dtype.names


def _is_spectrum(array: xr.DataArray | None) -> bool:
    """NeXus's way to say that the last axis is to be plotted."""
    return array is not None and text(array.attrs.get("interpretation")) == "spectrum"


def _is_bundle(lengths: Sequence[int]) -> bool:
    """Whether two axes look like a few long curves."""
    return len(lengths) == 2 and min(lengths) <= _FEW_CURVES and max(lengths) > 8 * min(lengths)


def _part(showing: Showing) -> Part:
    """The longer axis is x."""
    lengths = dict(zip(showing.kept, _lengths(showing), strict=True))
    return Part(showing, tuple(sorted(lengths, key=lambda axis: (-lengths[axis], axis))))


def _curve_axis(showing: Showing) -> int | None:
    """The shortest axis that has a slider."""
    lengths = {
        axis: showing.shape[axis]
        for axis, index in enumerate(showing.axes)
        if isinstance(index, int) and showing.shape[axis] > 1 and _is_plain(showing)
    }
    return min(lengths, key=lengths.__getitem__, default=None)


def _series(showing: Showing) -> Series:
    part = _part(showing)
    axis, source = showing.setting("line x", (None, INDEX))
    return Series(part, tuple(source) if axis == part.axes[0] else default_x(part))


def _framing(series: Series) -> Framing:
    setting = series.part.showing.setting
    return Framing(
        setting("line x scale", "linear"),
        setting("line y scale", "linear"),
        series.part.recall("line zoom", 1),
        setting("line limits", (None, None)),
        setting("line style"),
    )


def _trace(showing: Showing, viewport: Viewport, draft: bool) -> Trace:
    series = _series(showing)
    return trace_of(series, _framing(series), int(viewport.width * viewport.ratio), draft)


def _reset() -> Change:
    return Change(settings={"line zoom": None, "line limits": None})


def _source_name(source: tuple[str, str]) -> str:
    kind, name = source
    return shorten(printable(name.rpartition("/")[2] if kind == "dataset" else name), 40) or kind


def _status(series: Series, trace: Trace, draft: bool) -> str:
    survey, chart, count = trace.survey, trace.chart, len(series.names)
    facts = [format_count(len(series), "point")]
    inside = (survey.right >= chart.x.start) & (survey.left <= chart.x.stop)
    low = np.fmin.reduce(survey.low[inside, :count], axis=None, initial=np.nan)
    high = np.fmax.reduce(survey.high[inside, :count], axis=None, initial=np.nan)
    if survey.sampled:
        facts.append(sampling_note(draft))
    elif not np.isnan(low) and chart.y.epoch is None:
        # Floats have lost the last digits of larger integers.
        kind = int if chart.y.whole and max(-low, high) < 2**53 else float
        scope = "" if chart.x == trace.whole else "in view: "
        facts.append(scope + figures_text(min=kind(low), max=kind(high)))
    if trace.points_per_column > 1 and not survey.sampled:
        facts.append(f"reduced: min and max of about {trace.points_per_column:,} per pixel")
    if survey.broken.any():
        facts.append("red marks: NaN, ∞ or fill")
    if chart.y.scale.name == "log" and low <= 0:
        facts.append("values ≤ 0 lie below the log axis")
    if len(plottable_fields(series.part.dtype)) > MOST_CURVES + 1:
        facts.append(f"the first {MOST_CURVES} fields")
    return " · ".join(facts)
