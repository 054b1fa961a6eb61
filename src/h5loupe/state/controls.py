"""Controls as records. A view declares them; `widgets` makes and updates the ipywidgets."""

from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Control:
    """Using a control calls `View.change` with its name and the new value."""

    name: str
    label: str
    _: KW_ONLY
    reason: str = ""
    """Where a guess came from. It is shown on screen."""
    rare: bool = False
    """Folded under "More", unless the state has a setting of this name."""


@dataclass(frozen=True)
class Choice(Control):
    value: Any
    options: tuple[tuple[str, Any], ...]
    """Pairs of a label and a value."""


@dataclass(frozen=True)
class Switch(Choice):
    """A choice of a few, side by side, which takes one click."""


@dataclass(frozen=True)
class Toggle(Control):
    value: bool


@dataclass(frozen=True)
class Number(Control):
    """A box for a number. Empty stands for None."""

    value: int | float | None
    placeholder: str = ""


@dataclass(frozen=True)
class Entry(Control):
    """A box for text, taken on Enter."""

    value: str
    placeholder: str = ""


@dataclass(frozen=True)
class Range(Control):
    """A small slider, such as an opacity."""

    value: float
    low: float = 0.0
    high: float = 1.0
    step: float = 0.05


@dataclass(frozen=True)
class Action(Control):
    """A button. Its value is None."""


@dataclass(frozen=True)
class Slider(Control):
    """A long slider under the picture, over `range(count)`, with a typed index and Play."""

    value: int
    count: int
    page: int = 1
    """How far its buttons and Play move."""
    text: str = ""
    """What the position means, such as a coordinate with its unit."""
