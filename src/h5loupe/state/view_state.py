"""What an explorer shows, and the changes that lead from one state to the next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from h5loupe.reader.slice_text import Axes

type Reduction = Literal["max", "mean", "sum"]


@dataclass(frozen=True)
class Reinterpretation:
    """The bytes at `axes`, read as a tensor of another type."""

    axes: Axes
    type: str
    shape: str = ""
    """As it was typed."""


@dataclass(frozen=True)
class ViewState:
    """Everything that the user has chosen. It belongs to one path and does not reach the next."""

    path: str = "/"
    view: str = ""
    selection: str = ""
    """The text of the Slice box. `axes` and `fields` are its meaning."""
    axes: Axes = ()
    """For each axis: an int (a slider), or the range or tuple of indices that is kept."""
    fields: tuple[str, ...] = ()
    transposed: bool = False
    """Whether the first two kept axes change places on screen."""
    projection: tuple[int, Reduction] | None = None
    """A kept axis that is reduced away."""
    reinterpretation: Reinterpretation | None = None
    picked: tuple[int, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Whatever the views keep, in one namespace. Values must compare with `==`: no arrays."""


@dataclass(frozen=True)
class Change:
    """A step to the next state. What is None stays as it is, and False undoes."""

    path: str | None = None
    view: str | None = None
    selection: str | None = None
    axes: Axes | None = None
    transposed: bool | None = None
    projection: tuple[int, Reduction] | Literal[False] | None = None
    reinterpretation: Reinterpretation | Literal[False] | None = None
    picked: tuple[int, ...] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Merged into the state's. None as a value takes a setting back to its default."""
    moving: bool = False
    """More is likely to follow, as in a drag: a draft frame will do until the user rests."""


@dataclass(frozen=True)
class Task:
    """Long work that ends in a change. It runs beside the frames, with progress and cancel."""

    label: str
    run: Callable[[], Change | None]
