"""The explorer without its widgets."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import xarray as xr

from h5loupe.errors import ArgumentError, CancelledError, Error, PathError
from h5loupe.hdf5.handles import holds_library_lock
from h5loupe.locks import Lock
from h5loupe.reader.paths import join
from h5loupe.reader.store import Store
from h5loupe.state.code import code_for
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.motion import Motion
from h5loupe.state.outline import Outline
from h5loupe.state.panel import FOLLOW, Panel
from h5loupe.state.progress import ProgressMeter
from h5loupe.state.publisher import Publisher
from h5loupe.state.scheduler import Scheduler
from h5loupe.state.screen import Problem, Screen
from h5loupe.state.stage import Stage
from h5loupe.state.subject import Showing
from h5loupe.state.subjects import Origin, Subjects, origin_of
from h5loupe.state.transitions import advance, restored, view_named
from h5loupe.state.view_state import Change, Task, ViewState
from h5loupe.state.views.base import View
from h5loupe.state.views.registry import VIEWS

_HEAD_START_SECONDS = 0.02
_CATCH_UP_SECONDS = 0.25
_REMEMBERED_PATHS = 100

type Intent = Callable[[], Change | Task | None]


class Session(Publisher):
    """Takes changes from any thread, and publishes the screens that they lead to.

    `apply` makes a change on the caller's thread. The methods that serve the browser only queue
    one, since the kernel's message thread must never wait for a file.
    """

    def __init__(
        self,
        target: Any,
        path: str | None = None,
        selection: str | None = None,
        view: str | None = None,
        *,
        allow: Sequence[Any] = (),
        encoding: str = "utf-8",
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        origin, base = origin_of(target, allow, encoding=encoding, storage_options=storage_options)
        self._subjects = Subjects(origin)
        self.scheduler = Scheduler(self.report)
        ProgressMeter(self.scheduler, lambda progress: self.publish(progress=progress))
        self.motion = Motion(self)
        self.stages = {pane: Stage(self, pane) for pane in {view.pane for view in VIEWS}}
        self._changes = self.scheduler.lane("changes")
        self._tasks = self.scheduler.lane("tasks")
        self._changing = Lock()
        """Held throughout a change."""
        self._visited: dict[str, ViewState] = {}
        self._failure: Exception | None = None
        try:
            start = self._subjects.default_path(base) if path is None else _joined(base, path)
            self._commit(Change(path=start, selection=selection, view=view))
        except BaseException:
            self.scheduler.close()
            raise

    @property
    def origin(self) -> Origin:
        return self._subjects.origin

    @property
    def store(self) -> Store | None:
        return self._subjects.store

    @property
    def outline(self) -> Outline:
        return self._subjects.outline

    @property
    def stage(self) -> Stage | None:
        return self.stages[view.pane] if (view := self.screen.view) else None

    @property
    def panel(self) -> Panel | None:
        screen = self.screen
        if not (screen.showing and screen.view):
            return None
        return Panel(self._subjects.stored(screen.state.path), screen.showing, screen.view)

    @property
    def settled(self) -> bool:
        """Whether no change from the browser is waiting its turn."""
        return all(key == "controls" for key in self._changes.waiting)

    @property
    def is_stale(self) -> bool:
        """Whether the file has changed since it was read. The next change catches up."""
        return self._subjects.are_stale()

    @property
    def code(self) -> str:
        with self._changing:
            showing, stored = self.showing, self._subjects.stored(self.screen.state.path)
            return code_for(self.origin, stored, showing, self.view)

    @property
    def showing(self) -> Showing:
        """What is on screen, from the file as it is now. Raises why, if there is nothing."""
        self.require_open()
        with self._changing:
            self._catch_up()
            if self.screen.showing is None:
                assert self._failure is not None
                raise self._failure.with_traceback(None)
            return self.screen.showing

    @property
    def view(self) -> View:
        return view_named(self.showing.state.view)

    @property
    def data(self) -> xr.DataArray | None:
        """A new lazy array each time, so that loading it pins no memory here."""
        showing = self.showing
        return None if showing.array is None else showing.select(showing.array)

    def require_open(self) -> None:
        if self.scheduler.closed:
            raise ArgumentError("This explorer is closed. Call h5loupe.explore for a new one.")

    def apply(self, change: Change) -> None:
        """Make a change now. If it cannot be made, the screen says why."""
        self.motion.halt()
        self._carry_out(lambda: change)

    def submit(self, change: Change) -> None:
        """Make a change in the background."""
        if change.path is not None:
            self._changes.interrupt()
        self._changes.submit(lambda: self.apply(change), change.path and "path", label="Opening")

    def use(self, name: str, value: Any) -> None:
        """The control of that name was given a value."""

        def intent() -> Change | Task | None:
            if any(slider.name == name for slider in self.screen.sliders):
                return self.motion.slide(name, value)
            self.motion.halt()
            return panel.change(name, value) if (panel := self.panel) else None

        self.intend(intent, ("control", name))

    def react(self, gesture: Gesture, viewport: Viewport) -> None:
        def intent() -> Change | Task | None:
            if gesture["type"] == "step":
                return self.motion.step(gesture["count"])
            self.motion.halt()
            view, showing = self.screen.view, self.screen.showing
            return view.react(showing, gesture, viewport) if view and showing else None

        self.intend(intent)
        if gesture.get("painted"):
            # A cell that runs next must find the state that is on screen.
            self._changes.flush(_CATCH_UP_SECONDS)

    def intend(self, intent: Intent, key: Any = None) -> None:
        """Queue a change that depends on the state that it will find."""
        self._changes.submit(lambda: self._carry_out(intent), key, label="Opening")

    def start(self, task: Task) -> None:
        """Run long work. Its change is dropped if the subject is another by then."""
        subject = self.screen.showing and self.screen.showing.subject

        def run() -> None:
            change = task.run()
            self.intend(lambda: change if self._shows(subject) else None)

        self._tasks.submit(run, task.label, label=task.label)

    def preview(self, change: Change | Task | None) -> Showing | None:
        """What `change` would show, if that is the same subject in the same view."""
        showing = self.screen.showing
        if showing and isinstance(change, Change) and not (change.path or change.view):
            return advance(self._subjects, showing, change)
        return None

    def painted(self, showing: Showing, frame: Frame) -> None:
        """A view has made a frame."""
        self.motion.painted = showing.state
        with self._publishing:
            if not self._shows(showing.subject) or showing.state.view != self.screen.state.view:
                return
            screen = self.screen
            problem = screen.refusal if showing is screen.showing else screen.problem
            self._change_quietly(status=frame.status, problem=problem)
        self._changes.submit(self.publish if frame.draft else self._renew_controls, "controls")

    def failed(self, showing: Showing, error: Exception) -> None:
        """A view could not make its frame."""
        with self._publishing:
            if showing is self.screen.showing:
                problem = Problem.of(error, blocking=True, covers=self.screen.refusal)
                self.publish(problem=problem, status="")

    def cancel(self) -> None:
        """Stop whatever is slow."""
        painting = (stage := self.stage) is not None and stage.painting
        self.motion.play(None)
        self.scheduler.cancel_labelled()
        if painting:
            self.publish(problem=Problem("Cancelled before the picture was complete.", True))

    def retry(self, allowing: str = "") -> None:
        """Read everything afresh, perhaps with one more folder allowed."""

        def reload() -> None:
            if store := self.store:
                store.release()
            self._reload(store.allowing(allowing) if store and allowing else self.origin)

        self.intend(reload)

    def check(self) -> None:
        """Catch up with the file. Writes through a handle in this process leave no sign."""

        def reread() -> None:
            if self.store and self.store.written_here and not self._tasks.busy:
                self._reload(self.origin)

        self.intend(reread, "check")

    def wait(self, timeout: float | None = None) -> bool:
        """Pause playback, and block until the screen has caught up with all changes."""
        if self.scheduler.closed or self._is_inside_listener:
            return True  # A listener would wait for itself.
        if holds_library_lock():
            raise ArgumentError(
                "An explorer cannot read while a callback of h5py's, as of visititems, is running. "
                "Wait for it afterwards, or use h5loupe's walk()."
            )
        self.motion.play(None)
        self.check()
        try:
            return self.scheduler.wait(timeout)
        except KeyboardInterrupt:
            self.cancel()
            raise

    def close(self) -> None:
        self._listeners.clear()
        self.scheduler.close()
        for stage in self.stages.values():
            stage.cancel()
        self._subjects.release()
        self._failure = None
        self.screen = Screen(self.screen.state)

    def _shows(self, subject: object) -> bool:
        return (showing := self.screen.showing) is not None and showing.subject is subject

    def _carry_out(self, intent: Intent) -> None:
        with self._changing:
            if self.scheduler.closed:
                return
            before = self.screen
            try:
                self._catch_up()
                outcome = intent()
                if isinstance(outcome, Task):
                    self.start(outcome)
                elif outcome:
                    self._commit(outcome)
            except CancelledError:
                raise
            except Error as error:
                self.report(error)
            if self.screen is before:
                self.publish()  # A control that was used in vain goes back.

    def _commit(self, change: Change) -> None:
        state, showing = self.screen.state, self.screen.showing
        if change.path is not None:
            path = _joined("/", change.path)
            if path != state.path or showing is None:
                self._visit(path, change)
                return
        if showing is None:
            raise ArgumentError(f"{state.path} cannot be shown: {self._failure}")
        self._show(advance(self._subjects, showing, change), moving=change.moving)
        if self.screen.state.settings.get(FOLLOW):
            if FOLLOW in change.settings:
                self._go_to_last()
            elif any(s.value < s.count - s.page for s in self.screen.sliders[:1]):
                self._commit(Change(settings={FOLLOW: None}))

    def _visit(self, path: str, change: Change) -> None:
        state = self._visited.get(path, ViewState(path))
        try:
            showing = restored(self._subjects, state)
        except Error as error:
            if isinstance(error, CancelledError) or not self._subjects.exists(path):
                raise
            self._show_failure(state, error)
        else:
            self._show(advance(self._subjects, showing, change))

    def _show(self, showing: Showing, refusal: Problem | None = None, moving: bool = False) -> None:
        before, view = self.screen, view_named(showing.state.view)
        panel = Panel(self._subjects.stored(showing.state.path), showing, view)
        parts = {"state": showing.state, "showing": showing, "view": view, "problem": refusal}
        parts |= panel.parts(changing=before.changing)
        if showing.state.path != before.state.path or view is not before.view:
            parts |= {"status": "", "playing": None}
        if not self._shows(showing.subject) or view is not before.view:
            for stage in self.stages.values():
                stage.cancel()
        if showing.state.path != before.state.path:
            self._leave(before.state)
        stage = self.stages[view.pane]

        def start_painting() -> None:
            stage.refresh(moving=moving)
            if moving:
                # The browser takes messages in order, and the user is waiting for the picture.
                stage.feed.wait_until_sent(_HEAD_START_SECONDS)

        # Listeners must hear of a new state from this thread: it holds the lock that they may need.
        self._publish_after(start_painting, **parts)

    def _show_failure(
        self, state: ViewState, error: Exception, refusal: Problem | None = None
    ) -> None:
        if state.path != self.screen.state.path:
            self._leave(self.screen.state)
        self._failure = error
        blank = Screen(state, problem=Problem.of(error, blocking=True, covers=refusal))
        kept = {"revision": self.screen.revision, "changing": self.screen.changing}
        self.publish(**vars(blank) | kept)

    def _leave(self, state: ViewState) -> None:
        self._tasks.cancel()
        self._visited.pop(state.path, None)
        self._visited[state.path] = state
        if len(self._visited) > _REMEMBERED_PATHS:
            del self._visited[next(iter(self._visited))]

    def _renew_controls(self) -> None:
        with self._changing:
            if panel := self.panel:
                self._change_quietly(**panel.parts(changing=self.screen.changing))
            self.publish()

    def _go_to_last(self) -> None:
        if (panel := self.panel) and self.screen.sliders:
            slider = self.screen.sliders[0]
            last = panel.change(slider.name, max(slider.count - slider.page, 0))
            if showing := self.preview(last):
                self._show(showing, self.screen.refusal)

    def _catch_up(self) -> None:
        if self.is_stale:
            self._reload(self.origin)

    def _reload(self, origin: Origin) -> None:
        state, refusal = self.screen.state, self.screen.refusal
        self._subjects = Subjects(origin)
        try:
            self._show(restored(self._subjects, state), refusal)
            if state.settings.get(FOLLOW):
                self._go_to_last()
        except Exception as error:
            self._show_failure(state, error, refusal)
        self.publish(revision=self.screen.revision + 1)


def _joined(base: str, path: object) -> str:
    if not isinstance(path, str):
        raise PathError(f"A path is text, such as '/images', not {type(path).__name__}.")
    return join(base, path)
