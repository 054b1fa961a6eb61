"""All that stands around the picture, as one record."""

from dataclasses import dataclass, field

from h5loupe.errors import Error, OutsideError
from h5loupe.render.text import printable, shorten
from h5loupe.state.controls import Control, Slider
from h5loupe.state.progress import Progress
from h5loupe.state.subject import Showing
from h5loupe.state.view_state import ViewState
from h5loupe.state.views.base import View


@dataclass(frozen=True)
class Problem:
    """A message on screen."""

    text: str
    blocking: bool = False
    """There is no true picture to show, and a retry may help. Otherwise a request was refused."""
    folder: str = ""
    """Allowing this folder would solve it."""
    covers: Problem | None = None
    """The refusal that was on screen. A file can fail for a moment, while it is rewritten."""

    @classmethod
    def of(
        cls, error: Exception, *, blocking: bool = False, covers: Problem | None = None
    ) -> Problem:
        text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        folder = error.folder if isinstance(error, OutsideError) else ""
        return cls(shorten(printable(text, multiline=True), 2000), blocking, folder, covers)


@dataclass(frozen=True)
class Screen:
    state: ViewState = field(default_factory=ViewState)
    showing: Showing | None = None
    view: View | None = None
    """These two are None while the path cannot be read."""
    views: tuple[str, ...] = ()
    """The names of those that apply."""
    tools: tuple[Control, ...] = ()
    """The view's controls, above the picture."""
    sliders: tuple[Slider, ...] = ()
    slicing: tuple[Control, ...] = ()
    """The controls that decide which values are shown, beside the Slice box."""
    status: str = ""
    problem: Problem | None = None
    progress: Progress | None = None
    playing: str | None = None
    """The name of a slider."""
    revision: int = 0
    """Goes up whenever what was read before may no longer hold."""
    changing: bool = False

    @property
    def blocked(self) -> bool:
        return self.problem is not None and self.problem.blocking

    @property
    def refusal(self) -> Problem | None:
        """What remains to be said once there is a true picture."""
        return self.problem.covers if self.problem and self.blocked else self.problem
