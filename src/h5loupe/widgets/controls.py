"""Stock ipywidgets for the controls that the state declares."""

import math
from typing import Any, ClassVar

import ipywidgets as widgets

from h5loupe.errors import ArgumentError
from h5loupe.render.text import printable, shorten
from h5loupe.state import controls
from h5loupe.state.session import Session
from h5loupe.widgets.kit import Kit, span

_LONGEST_LABEL = 60


class Row:
    """Keeps a box's widgets in step with a list of controls. A widget lasts as long as its name."""

    def __init__(self, kit: Kit, session: Session, css: str) -> None:
        self._kit = kit
        self._session = session
        self._css = css
        self._bound: dict[tuple[type, str, str], _Bound] = {}
        self.box: widgets.Box | None = None

    def show(self, *items: controls.Control | widgets.Widget) -> widgets.Box:
        before, self._bound = self._bound, {}
        children = []
        for control in items:
            if not isinstance(control, controls.Control):
                children.append(control)
                continue
            key = type(control), control.name, control.label
            if key in before:
                self._bound[key] = before.pop(key)
                self._bound[key].update(control)
            else:
                self._bound[key] = _KINDS[type(control)](self._kit, self._session, control)
            children.append(self._bound[key].widget)
        if self.box is None:
            self.box = self._kit.make(widgets.Box, self._css, children=children)
        self._kit.write(self.box, children=tuple(children))
        for gone in before.values():
            self._kit.discard(gone.widget)
        return self.box

    def drag(self, place: int, value: int) -> None:
        """The handle of the slider at `place` has got to `value`."""
        sliders = [bound for bound in list(self._bound.values()) if isinstance(bound, _Slider)]
        if 0 <= place < len(sliders):
            sliders[place].drag(value)


class _Bound:
    """One control and its widget. Subclasses say how a control's fields become traits."""

    kind: type[widgets.DOMWidget]
    css = ""
    fixed: ClassVar[dict[str, Any]] = {}

    def __init__(self, kit: Kit, session: Session, control: Any) -> None:
        self.kit, self.session, self.control = kit, session, control
        self.widget = self.input = self.make()

    def make(self) -> widgets.Widget:
        traits = {**self.fixed, **self.limits(), "value": self.value()}
        made = self.kit.labelled(self.kind, _text(self.control.label), self.css, **traits)
        self.kit.on_input(made, self.use)
        return made

    def use(self, value: Any) -> None:
        self.session.use(self.control.name, value)

    def value(self) -> Any:
        return self.control.value

    def limits(self) -> dict[str, Any]:
        """The traits that decide which values are possible."""
        return {}

    def update(self, control: Any) -> None:
        before, self.control = self.control, control
        same_options = getattr(before, "options", None) == getattr(control, "options", None)
        if not (same_options and isinstance(control, controls.Choice)):
            self.kit.write(self.input, **self.limits())
        # While the user's changes are queued, our value is old and would drag theirs back.
        if self.session.settled or not same_options:
            self.show_value()

    def show_value(self) -> None:
        self.kit.write(self.input, value=self.value())


class _Choice(_Bound):
    kind = widgets.Dropdown

    def use(self, value: Any) -> None:
        if value is not None:
            super().use(self.control.options[value][1])

    def value(self) -> int | None:
        options = enumerate(self.control.options)
        return next((place for place, (_, value) in options if value == self.control.value), None)

    def limits(self) -> dict[str, Any]:
        options = enumerate(self.control.options)
        return {"options": tuple((_text(label), place) for place, (label, _) in options)}


class _Switch(_Choice):
    kind = widgets.ToggleButtons
    css = "h5-switch"


class _Toggle(_Bound):
    kind = widgets.Checkbox
    fixed: ClassVar = {"indent": False}


class _Entry(_Bound):
    kind = widgets.Text
    fixed: ClassVar = {"continuous_update": False}

    def value(self) -> str:
        return printable(self.control.value)

    def limits(self) -> dict[str, Any]:
        return {"placeholder": _text(self.control.placeholder)}


class _Number(_Entry):
    css = "h5-number"

    def value(self) -> str:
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
    fixed: ClassVar = {"readout": False}

    def limits(self) -> dict[str, Any]:
        return {"min": self.control.low, "max": self.control.high, "step": self.control.step}


class _Action(_Bound):
    def make(self) -> widgets.Widget:
        return self.kit.button(_text(self.control.label), lambda: self.use(None))

    def update(self, control: controls.Action) -> None:
        pass


class _Slider(_Bound):
    kind = widgets.IntSlider
    fixed: ClassVar = {"continuous_update": False}
    """The moves of a drag come by way of `bar.js`."""

    def __init__(self, kit: Kit, session: Session, control: controls.Slider) -> None:
        super().__init__(kit, session, control)
        self._dragged_to: int | None = None
        name = control.name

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

    def limits(self) -> dict[str, Any]:
        return {"max": max(self.control.count - 1, 0)}

    def use(self, value: int) -> None:
        self._dragged_to = None
        super().use(value)

    def drag(self, value: int) -> None:
        self._dragged_to = value
        super().use(value)

    def show_value(self) -> None:
        # The handle is there already, or has moved on and would be pulled back.
        if self.value() != self._dragged_to:
            self._dragged_to = None
            super().show_value()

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


def _number(text: str) -> int | float | None:
    if not text.strip():
        return None
    number = float(text)
    if not math.isfinite(number):
        raise ValueError
    return int(text) if text.strip().lstrip("+-").isdigit() and abs(number) < 2**63 else number
