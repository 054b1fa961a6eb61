"""The image view: one plane, or one colour picture, on real axes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from h5loupe.analysis.numbers import is_numeric
from h5loupe.labelled.attributes import text
from h5loupe.labelled.images.recognition import guess_layout
from h5loupe.reader.slice_text import Axes
from h5loupe.render.colour import Gradient
from h5loupe.state.controls import Action, Control, Toggle
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.view_state import Change, Task
from h5loupe.state.views.base import View
from h5loupe.state.views.coordinates import element_text, figures_text, place_text
from h5loupe.state.views.image_colours import Colours
from h5loupe.state.views.image_figure import image_figure
from h5loupe.state.views.image_plane import COLOUR_DEPTHS, Plane, Span, channel_axis
from h5loupe.state.views.image_profiles import profile_parts
from h5loupe.state.views.image_scene import has_square_pixels, image_frame
from h5loupe.state.views.part import Part, showing_only
from h5loupe.state.views.typed_limits import with_limit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NO_MARKS = {"image box": None, "image probe": None}
_NO_LIMITS = {"image limits": None}


class ImageView(View):
    name = "image"
    pane = "canvas"
    roles = ("y", "x")

    def rank(self, subject: Subject) -> int:
        array = subject.array
        if array is None or array.ndim < 2 or not array.size or not is_numeric(array.dtype):
            return 0
        short, long = sorted(array.shape)[-2:]
        return 1 if short == 1 or long <= 8 else 5

    def accepts(self, showing: Showing) -> bool:
        fits = len(showing.kept) == 2 or channel_axis(showing) is not None
        return fits and 0 not in Part(showing, showing.kept).shape

    def open(self, showing: Showing) -> Axes:
        letters = _layout(showing) if len(showing.shape) > 2 else ""
        # A plane that was chosen elsewhere stays, unless it is a row across the colours.
        is_chosen = len(showing.kept) == 2 and all(letters[a : a + 1] != "C" for a in showing.kept)
        if is_chosen or not letters or showing.state.projection:
            opened = super().open(showing)
            return showing_only(
                showing, [a for a, i in enumerate(opened) if not isinstance(i, int)]
            )
        shown = "HWC" if "C" in letters and _is_colour(showing, letters) else "HW"
        return showing_only(showing, [a for a, letter in enumerate(letters) if letter in shown])

    def axis_roles(self, showing: Showing) -> Mapping[int, str]:
        plane = Plane(showing)
        return {} if plane.is_colour else dict(zip(plane.part.axes, self.roles, strict=True))

    def controls(self, showing: Showing) -> Sequence[Control]:
        plane = Plane(showing)
        controls = plane.part.controls()
        if not controls and any(part.is_too_costly for _, part, _ in profile_parts(plane)):
            controls.append(Toggle("read_all", "Read all", showing.setting("read_all", False)))
        if plane.is_colour or _colour_candidate(showing) is not None:
            controls.append(Toggle("image colour", "RGB", plane.is_colour))
        square = has_square_pixels(plane)
        controls += [
            *Colours(plane).controls(),
            Toggle("image square", "Square pixels", square, rare=square),
            Toggle("flip", "Flip y", showing.setting("flip", False), rare=True),
            Action("image reset", "Reset view"),
        ]
        if plane.box:
            controls.append(Action("image select", "Select box"))
        if plane.box or plane.probe:
            controls.append(Action("image clear", "Clear marks", rare=True))
        return controls

    def change(self, showing: Showing, name: str, value: Any) -> Change | Task:
        plane = Plane(showing)
        match name:
            case "image reset":
                return Change(settings={"image zoom": None, **_NO_MARKS})
            case "image clear":
                return Change(settings=_NO_MARKS)
            case "image select":
                return _select_box(plane)
            case "image colour":
                return _colour_change(plane, value)
            case "image lock" if value:
                return Task("Finding the limits", lambda: _locked(_gradient(plane)))
            case "image lock":
                return Change(settings=_NO_LIMITS)
            case "image low" | "image high":
                limits = with_limit(Colours(plane).limits, name.split()[1], value)
                return Change(settings={"image limits": limits})
            case "image contrast" | "component":
                return Change(settings={name: value, **_NO_LIMITS})
        return Change(settings={name: value})

    def frame(self, showing: Showing, viewport: Viewport, draft: bool) -> Frame:
        return image_frame(Plane(showing), viewport, draft)

    def react(self, showing: Showing, gesture: Gesture, viewport: Viewport) -> Change | None:
        plane = Plane(showing)
        match gesture:
            case {"type": "window", "left": left, "right": right, "top": top, "bottom": bottom}:
                rows, columns = plane.part.shape[:2]
                zoom = _within(top, bottom, rows), _within(left, right, columns)
                return Change(settings=plane.part.keep("image zoom", 2, zoom), moving=True)
            case {"type": "box", "left": left, "right": right, "top": top, "bottom": bottom}:
                spans = plane.y.span(top, bottom), plane.x.span(left, right)
                box = tuple((span.start, span.stop) for span in spans)
                return Change(settings=plane.part.keep("image box", 2, box))
            case {"type": "click", "region": "plot", "x": x, "y": y}:
                probe = plane.y.index(y), plane.x.index(x)
                return Change(settings=plane.part.keep("image probe", 2, probe))
            case {"type": "drag", "region": "low" | "high" as end, "y": scaled}:
                return _drag_limit(plane, end, scaled)
            case {"type": "double", "region": "low" | "high"}:
                return Change(settings=_NO_LIMITS)
            case {"type": "double"} | {"type": "key", "key": "0"}:
                return Change(settings={"image zoom": None})
            case {"type": "key", "key": "Escape"}:
                return Change(settings=_NO_MARKS)
            case {"type": "key", "key": "Enter"}:
                return _select_box(plane)
        return None

    def answer(self, showing: Showing, question: Gesture, viewport: Viewport) -> Frame | None:
        plane = Plane(showing)
        match question:
            case {"type": "hover", "region": "plot", "x": x, "y": y}:
                key = plane.y.index(y), plane.x.index(x)
                return Frame(
                    {"text": f"{element_text(plane.part, key)}\n{place_text(plane.part, key)}"}
                )
            case {"type": "hover", "region": "low" | "high" as end}:
                gradient = _gradient(plane)
                limits = figures_text(low=gradient.low, high=gradient.high)
                return Frame(
                    {"text": f"{limits}\nDrag to set the {end} limit, double-click to reset"}
                )
        return None

    def figure(self, showing: Showing) -> Figure:
        return image_figure(Plane(showing))


def _layout(showing: Showing) -> str:
    """A letter for each axis, as in NHWC."""
    array = showing.array
    assert array is not None
    if text(array.attrs.get("interpretation")) == "image":
        return "HW".rjust(array.ndim, "N")
    guess = showing.subject.memo("image layout", lambda: guess_layout(array))
    return guess.layout.axes if guess and "H" in guess.layout.axes else ""


def _is_colour(showing: Showing, letters: str) -> bool:
    """Three planes first, with nothing to say that they are colours, are as likely a stack."""
    assert showing.array is not None
    is_vouched = showing.array.dtype == "uint8" or "channel" in showing.array.dims
    axis = letters.index("C")
    index, is_between = showing.axes[axis], re.search("[HW].*C.*[HW]", letters)
    depth = showing.shape[axis] if isinstance(index, int) else len(index)
    could_be = depth in COLOUR_DEPTHS and not is_between and showing.array.dtype.kind != "c"
    return could_be and (letters != "CHW" or is_vouched or max(showing.shape) <= 512)


def _colour_candidate(showing: Showing) -> int | None:
    """An axis with a slider that could be the colours of the plane."""
    for axis in reversed(range(len(showing.shape))):
        if isinstance(showing.axes[axis], int) and showing.shape[axis] in COLOUR_DEPTHS:
            axes = showing.with_index(axis, range(showing.shape[axis]))
            if channel_axis(replace(showing, state=replace(showing.state, axes=axes))) == axis:
                return axis
    return None


def _colour_change(plane: Plane, wanted: bool) -> Change:
    showing = plane.showing
    if plane.is_colour and not wanted:
        return Change(axes=plane.part.selecting(slice(None), slice(None), 0), settings=_NO_LIMITS)
    if wanted and (axis := _colour_candidate(showing)) is not None:
        axes = showing.with_index(axis, range(showing.shape[axis]))
        return Change(axes=axes, transposed=False, settings=_NO_LIMITS)
    return Change()


def _select_box(plane: Plane) -> Change:
    return (
        Change(axes=plane.part.selecting(*plane.box), settings=_NO_MARKS) if plane.box else Change()
    )


def _within(one: float, other: float, length: int) -> Span:
    low, high = sorted(min(max(float(end), 0.0), float(length)) for end in (one, other))
    return (low, high) if 0 < high - low < length * (1 - 1e-9) else (0.0, float(length))


def _gradient(plane: Plane) -> Gradient:
    """As it is on screen: the frame has left what it found in the cache."""
    colours = Colours(plane)
    return colours.gradient(plane.spread((512, 512), colours.method, True))


def _locked(gradient: Gradient) -> Change:
    return Change(settings={"image limits": (gradient.low, gradient.high)})


def _drag_limit(plane: Plane, end: str, scaled: float) -> Change | None:
    gradient = _gradient(plane)
    value = float(gradient.scale.inverse(scaled))
    low, high = (value, gradient.high) if end == "low" else (gradient.low, value)
    return Change(settings={"image limits": (low, high)}, moving=True) if low < high else None
