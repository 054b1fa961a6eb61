"""The interface of a view."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from h5loupe.errors import ArgumentError
from h5loupe.reader.slice_text import Axes
from h5loupe.state.controls import Control
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.view_state import Change, Task

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class View(ABC):
    """One way to show a subject.

    A view has no state of its own: choices are in `showing.state.settings`, results worth keeping
    in `showing.subject.memo`. Its methods run on background threads, several at once, and what
    they raise is shown in place. Only `frame`, `answer`, `figure` and a `Task` may be slow.
    """

    name: ClassVar[str]
    pane: ClassVar[str]
    """Which pane paints its frames: "canvas" or "table"."""
    roles: ClassVar[tuple[str, ...]] = ()
    """What it calls the axes that it opens with, such as ("y", "x"). Users map axes to these."""

    @abstractmethod
    def rank(self, subject: Subject) -> int:
        """0 where the view does not apply. The highest opens: 1 possible, 5 good, 9 certain."""

    def array(self, subject: Subject) -> xr.DataArray | None:
        """What the selection indexes. A view of a group may bring an array of its own."""
        return subject.array

    def accepts(self, showing: Showing) -> bool:
        """Whether this selection can be shown as it is. If not, another view gets its turn."""
        return len(showing.kept) == min(len(self.roles), len(showing.shape))

    def open(self, showing: Showing) -> Axes:
        """The nearest axes that the view would open with. A new subject comes with all kept."""
        pairs = zip(showing.axes, showing.shape, strict=True)
        axes = [i if isinstance(i, int) or i else range(length) for i, length in pairs]
        kept = sorted(showing.kept)
        surplus = len(kept) - len(self.roles)
        # Axes of length 1 give way first, then the leading ones.
        for axis in sorted(kept, key=lambda axis: showing.shape[axis] != 1)[: max(surplus, 0)]:
            if not isinstance(index := axes[axis], int) and index:
                axes[axis] = index[0]
        indexed = [axis for axis, index in enumerate(axes) if isinstance(index, int)]
        for axis in indexed[::-1][: max(-surplus, 0)]:
            axes[axis] = range(showing.shape[axis])
        return tuple(axes)

    def axis_roles(self, showing: Showing) -> Mapping[int, str]:
        """The kept axes that users may map anew, each with its role. Empty offers no mapping."""
        return dict(zip(showing.kept, self.roles, strict=False))

    def controls(self, showing: Showing) -> Sequence[Control]:
        """Asked after each change, and again after the frame at rest. Indexed axes get sliders."""
        return ()

    def change(self, showing: Showing, name: str, value: Any) -> Change | Task | None:
        """One of the view's controls was used."""
        return Change(settings={name: value})

    def step(self, showing: Showing, count: int) -> Change | None:
        """An arrow key was pressed. None leaves it to the slider that was used last."""
        return None

    @abstractmethod
    def frame(self, showing: Showing, viewport: Viewport, draft: bool) -> Frame:
        """What the pane paints. `draft` permits a lossy frame. Also called ahead, to prefetch."""

    def react(self, showing: Showing, gesture: Gesture, viewport: Viewport) -> Change | Task | None:
        """The pane called `link.tell`. A pane of a new size tells {"type": "resize"} by itself."""
        return None

    def answer(self, showing: Showing, question: Gesture, viewport: Viewport) -> Frame | None:
        """The pane called `link.ask`, as on hover."""
        return None

    def figure(self, showing: Showing) -> Figure:
        """The view as a matplotlib figure, made without pyplot."""
        raise ArgumentError(f"The {self.name} view has no figure. Save it as CSV or NPY.")

    def html(self, showing: Showing) -> str | None:
        """A static, bounded snapshot, for a view that is better as text than as its figure."""
        return None

    def code(self, showing: Showing) -> str | None:
        """For a view with its own `array`: an expression for it, given the group as `node`."""
        return None
