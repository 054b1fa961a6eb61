"""All the controls of one state, and what using each of them means."""

from dataclasses import dataclass
from typing import Any

from h5loupe.state.controls import Control, Slider, Toggle
from h5loupe.state.derived import Blobs
from h5loupe.state.slicing import Slicing
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.transitions import views_for
from h5loupe.state.view_state import Change, Task
from h5loupe.state.views.base import View
from h5loupe.state.views.registry import VIEWS

FOLLOW = "follow"


@dataclass(frozen=True)
class Panel:
    stored: Subject
    """The subject before a field was taken or its bytes were reinterpreted."""
    showing: Showing
    view: View

    def parts(self, *, changing: bool) -> dict[str, Any]:
        """The parts of a `Screen` that hold controls."""
        slicing = Slicing(self.stored, self.showing, self.view)
        own = self.view.controls(self.showing)
        sliders = (*(c for c in own if isinstance(c, Slider)), *slicing.sliders())
        applying = views_for(self.showing.subject)
        return {
            "views": tuple(view.name for view in VIEWS if view in applying),
            "tools": tuple(control for control in own if not isinstance(control, Slider)),
            "sliders": sliders,
            "slicing": (
                *slicing.controls(),
                *Blobs(self.stored, self.showing).controls(),
                *(self._follow(changing) if sliders else ()),
            ),
        }

    def change(self, name: str, value: Any) -> Change | Task | None:
        if name == FOLLOW:
            return Change(settings={FOLLOW: value or None})
        if name.startswith("slice:"):
            return Slicing(self.stored, self.showing, self.view).change(name, value)
        if name.startswith("bytes:"):
            return Blobs(self.stored, self.showing).change(name, value)
        return self.view.change(self.showing, name, value)

    def _follow(self, changing: bool) -> list[Control]:
        following = self.showing.setting(FOLLOW, False)
        if following or changing or self.stored.memo("can grow", self._can_grow):
            return [Toggle(FOLLOW, "Follow the last", following)]
        return []

    def _can_grow(self) -> bool:
        store, info = self.stored.store, self.stored.info
        if not (store and info and info.shape):
            return False
        return store.storage(info.path).max_shape != info.shape
