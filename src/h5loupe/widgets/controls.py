"""Stock ipywidgets for the controls that the state declares."""

import math
from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets

from h5loupe.errors import ArgumentError
from h5loupe.render.text import printable, shorten
from h5loupe.state import controls
from h5loupe.state.session import Session
from h5loupe.widgets.kit import Kit, span

_LONGEST_LABEL = 60


class Row:
    """Keeps a box's widgets in step with a list of controls. A widget lasts as long as its name."""

    def __init__(self, kit: Kit, session: Session, css: str, *first: widgets.Widget) -> None:
        self._kit = kit
        self._session = session
        self._css = css
        self._first = first
        self._bound: dict[tuple[type, str], _Bound] = {}
        self.box: widgets.Box | None = None

    def show(self, declared: Sequence[controls.Control], *last: widgets.Widget) -> widgets.Box:
        before, self._bound = self._bound, {}
        for control in declared:
            key = type(control), control.name
            if key in before:
                self._bound[key] = before.pop(key)
                self._bound[key].update(control)
            else:
                self._bound[key] = _KINDS[type(control)](self._kit, self._session, control)
        children = (*self._first, *(bound.widget for bound in self._bound.values()), *last)
        if self.box is None:
            self.box = self._kit.make(widgets.Box, self._css, children=children)
        self._kit.write(self.box, children=children)
        for gone in before.values():
            self._kit.discard(gone.widget)
        return self.box


class _Bound:
    """One control and its widget. Subclasses say how a control's fields become traits."""

    kind: type[widgets.DOMWidget]
    css = ""
    fixed: dict[str, Any] = {}  # noqa: RUF012

    def __init__(self, kit: Kit, session: Session, control: Any) -> None:
        self.kit, self.session, self.control = kit, session, control
        self.widget = self.input = kit.make(self.kind, self.css, **self.fixed, **self.traits())
        self.connect()

    def connect(self) -> None:
        self.kit.on_input(self.input, self.use)

    def use(self, value: Any) -> None:
        self.session.use(self.control.name, value)

    def traits(self) -> dict[str, Any]:
        return {**self.labels(), "value": self.control.value}

    def labels(self) -> dict[str, Any]:
        return {"description": _label(self.control.label)}

    def update(self, control: Any) -> None:
        before, self.control = self.control, control
        traits = self.traits()
        # While the user's changes are queued, ours is an old value and would drag the control back.
        if not self.session.settled and getattr(before, "options", ()) == getattr(
            control, "options", ()
        ):
            traits.pop("value", None)
        self.kit.write(self.input, **traits)


class _Choice(_Bound):
    kind = widgets.Dropdown

    def use(self, value: Any) -> None:
        if value is not None:
            super().use(self.control.options[value][1])

    def traits(self) -> dict[str, Any]:
        labels, values = zip(*self.control.options, strict=True)
        options = tuple((_text(label), place) for place, label in enumerate(labels))
        chosen = values.index(self.control.value) if self.control.value in values else None
        return {**self.labels(), "options": options, "value": chosen}


class _Switch(_Choice):
    kind = widgets.ToggleButtons
    css = "h5-switch"


class _Toggle(_Bound):
    kind = widgets.Checkbox
    fixed = {"indent": False}  # noqa: RUF012


class _Entry(_Bound):
    kind = widgets.Text
    fixed = {"continuous_update": False}  # noqa: RUF012

    def traits(self) -> dict[str, Any]:
        placeholder = _text(self.control.placeholder)
        return {**self.labels(), "placeholder": placeholder, "value": printable(self.text())}

    def text(self) -> str:
        return self.control.value


class _Number(_Entry):
    css = "h5-number"

    def text(self) -> str:
        value = self.control.value
        return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)

    def use(self, value: str) -> None:
        try:
            super().use(_number(value))
        except ValueError:
            label = self.control.label
            self.session.report(ArgumentError(f"{label} takes a number, not {_text(value)!r}."))


class _Range(_Bound):
    kind = widgets.FloatSlider
    css = "h5-range"
    fixed = {"readout": False}  # noqa: RUF012

    def traits(self) -> dict[str, Any]:
        control = self.control
        return {"min": control.low, "max": control.high, "step": control.step, **super().traits()}


class _Action(_Bound):
    kind = widgets.Button

    def connect(self) -> None:
        self.input.on_click(lambda _: self.use(None))

    def traits(self) -> dict[str, Any]:
        return {"description": _text(self.control.label)}


class _Slider(_Bound):
    kind = widgets.IntSlider

    def connect(self) -> None:
        super().connect()
        kit, session, name = self.kit, self.session, self.control.name

        def turner(text: str, tooltip: str, pages: int) -> widgets.Button:
            def turn() -> None:
                session.intend(lambda: session.motion.turn(name, pages))

            return kit.button(text, turn, "h5-turn", tooltip=tooltip)

        def toggle() -> None:
            session.motion.play(None if session.screen.playing == name else name)

        self.position = kit.make(widgets.HTML, "h5-position", value=self.position_html())
        self.play = kit.button("Play", toggle, "h5-play")
        back, forward = turner("‹", "Previous", -1), turner("›", "Next", 1)
        children = (self.input, self.position, back, forward, self.play)
        self.widget = kit.make(widgets.Box, "h5-slider", children=children)

    def position_html(self) -> str:
        return span(printable(self.control.text))

    def traits(self) -> dict[str, Any]:
        return {"max": max(self.control.count - 1, 0), **super().traits()}

    def update(self, control: Any) -> None:
        super().update(control)
        playing = self.session.screen.playing == control.name
        self.kit.write(self.position, value=self.position_html())
        self.kit.write(self.play, description="Pause" if playing else "Play")


_KINDS: dict[type, type[_Bound]] = {
    controls.Action: _Action,
    controls.Choice: _Choice,
    controls.Entry: _Entry,
    controls.Number: _Number,
    controls.Range: _Range,
    controls.Slider: _Slider,
    controls.Switch: _Switch,
    controls.Toggle: _Toggle,
}


def _text(text: str) -> str:
    return shorten(printable(text), _LONGEST_LABEL)


def _label(text: str) -> str:
    """ipywidgets hands descriptions to MathJax, so its delimiters are replaced by look-alikes."""
    return _text(text).replace("$", "\N{FULLWIDTH DOLLAR SIGN}").replace("\\", "\N{SET MINUS}")


def _number(text: str) -> int | float | None:
    if not text.strip():
        return None
    number = int(text) if text.strip().lstrip("+-").isdigit() else float(text)
    if isinstance(number, float) and not math.isfinite(number):
        raise ValueError
    return number
