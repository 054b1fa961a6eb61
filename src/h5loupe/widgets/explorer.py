"""The widget that `h5loupe.explore` returns."""

# Editors evaluate public signatures, which name types that are imported late.
from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import ipywidgets as widgets
import numpy as np
import traitlets
from IPython.core.getipython import get_ipython

from h5loupe.render.text import printable
from h5loupe.state import export
from h5loupe.state.screen import Screen
from h5loupe.state.session import Session
from h5loupe.state.snapshot import Snapshot, snapshot_of
from h5loupe.state.view_state import Change
from h5loupe.state.watcher import watch
from h5loupe.widgets.bar import Bar
from h5loupe.widgets.kit import Kit
from h5loupe.widgets.saving import SaveRow
from h5loupe.widgets.sidebar import sidebar
from h5loupe.widgets.workspace import Workspace

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class _Steering(traitlets.TraitType[Any, Any]):
    """A trait that always says what is on screen. Assigning to it asks the session for a change."""

    def __set__(self, explorer: Any, value: Any) -> None:
        parts: dict[str, Any] = {str(self.name): self._validate(explorer, value)}
        explorer._steer(Change(**parts))


class _Text(_Steering, traitlets.Unicode[str, str]):
    pass


class _Indices(_Steering, traitlets.List[int]):
    def validate(self, explorer: Any, value: Any) -> Any:
        """Takes any collection, such as an audit's `flagged`, or a boolean for each sample."""
        if np.iterable(value) and not isinstance(value, str):
            value = list(value)
            if all(np.asarray(item).dtype == bool for item in value):
                value = np.flatnonzero(value).tolist()
        return super().validate(explorer, value)


class Explorer(widgets.Box):
    """The widget that `explore` returns. It works with or without a browser.

    `path`, `selection`, `view` and `picked` can be set and observed. A value that cannot be shown
    changes nothing, and `error` says why.

    >>> import h5loupe
    >>> ex = h5loupe.explore(h5loupe.demo_file())
    >>> ex.path = "/volume"
    >>> ex.selection = "3, 10:20, ::2"
    >>> ex.data.shape, ex.error
    ((10, 48), None)
    >>> ex.selection = "three"
    >>> ex.selection, ex.error
    ('3, 10:20, ::2', "'three' is not a slice. ...")
    >>> ex.close()
    """

    children: tuple[widgets.Widget, ...]
    path = _Text(help="The object that is shown.")
    selection = _Text(help="The text of the Slice box.")
    view = _Text(help="grid, image, line, table or text, and summary for a group.")
    picked = _Indices(traitlets.CInt(), help="The indices of the marked samples.")
    error = traitlets.Unicode(None, allow_none=True, read_only=True, help="The message on screen.")

    def __init__(self, session: Session, height: int | Literal["fill"]) -> None:
        self._session = session
        self._kit = kit = Kit()
        self._saving: SaveRow | None = None
        self._bar = kit.adopt(Bar(session, self._toggle_saving, self._drag))
        self._workspace = Workspace(kit, session)
        side = sidebar(kit, session)
        self._body = kit.make(widgets.Box, "h5-body", children=(side, self._workspace.box))
        super().__init__(
            children=(self._bar, self._body),
            layout=kit.adopt(widgets.Layout(height=None if height == "fill" else f"{height}px")),
            _dom_classes=("h5loupe", "h5-fill") if height == "fill" else ("h5loupe",),
        )
        session.subscribe(self._show)
        session.publish()
        watch(session)
        if shell := get_ipython():
            shell.events.register("post_run_cell", self._after_cell)

    @property
    def data(self) -> xr.DataArray | None:
        """What is on screen, as a lazy `xarray.DataArray`. None for a group.

        >>> import h5loupe
        >>> ex = h5loupe.explore(h5loupe.demo_file(), "/volume", "0, :4")
        >>> ex.data.sizes
        Frozen({'y': 4, 'x': 96})
        >>> ex.close()
        """
        return self._session.data

    @property
    def code(self) -> str:
        """Python that leaves the values of `data` in a variable `data`.

        >>> import h5loupe
        >>> ex = h5loupe.explore(h5loupe.demo_file(), "/volume", "0, :4")
        >>> print(ex.code)
        import h5loupe
        <BLANKLINE>
        f = h5loupe.open('...')
        data = f['/volume'].to_xarray()[0, 0:4]
        >>> ex.close()
        """
        return self._session.code

    def wait(self, timeout: float | None = None) -> bool:
        """Pause playback, and block until all reads are done. False if `timeout` seconds pass.

        >>> import h5loupe
        >>> ex = h5loupe.explore(h5loupe.demo_file())
        >>> ex.wait(), ex.error
        (True, None)
        >>> ex.close()
        """
        return self._session.wait(timeout)

    def figure(self) -> Figure:
        """The view as a matplotlib figure. pyplot is not involved.

        >>> import h5loupe
        >>> ex = h5loupe.explore(h5loupe.demo_file(), "/terrain/elevation")
        >>> len(ex.figure().axes[0].images)
        1
        >>> ex.close()
        """
        return self._session.view.figure(self._session.showing)

    def snapshot(self) -> Snapshot:
        """A static output of the view, which a saved or converted notebook keeps.

        >>> import h5loupe
        >>> ex = h5loupe.explore(h5loupe.demo_file(), "/volume", "24")
        >>> ex.snapshot()
        <Snapshot of /volume [24], image view>
        >>> ex.close()
        """
        return snapshot_of(self._session.showing, self._session.view)

    def save(self, filename: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the picture (`.png`, `.svg`) or the values (`.npy`, `.csv`).

        >>> import h5loupe, tempfile
        >>> ex = h5loupe.explore([[1, 2], [3, 4]])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     ex.save(f"{folder}/small.npy").name
        'small.npy'
        >>> ex.close()
        """
        session = self._session
        return export.save(session.showing, session.view, filename, overwrite=overwrite)

    def close(self) -> None:
        """Remove the explorer, and free its widgets, threads and cached data.

        >>> import h5loupe
        >>> h5loupe.explore([1, 2, 3]).close()
        """
        if getattr(self, "comm", None) is not None:
            if shell := get_ipython():
                with suppress(ValueError):  # It was made before this shell.
                    shell.events.unregister("post_run_cell", self._after_cell)
            self._session.close()
            super().close()
            self._kit.close()

    def __enter__(self) -> Explorer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        place = f"{self._session.outline.name}:{self.path}"
        return printable(f"<Explorer {place} [{self.selection}], {self.view} view>")

    def _repr_mimebundle_(self, **options: Any) -> Any:
        self._session.stages["canvas"].expect_viewer()
        return super()._repr_mimebundle_(**options)

    def _after_cell(self, result: object) -> None:
        if (store := self._session.store) and store.written_here:
            self._session.check()

    def _steer(self, change: Change) -> None:
        self._session.require_open()
        self._session.apply(change)

    def _show(self, screen: Screen) -> None:
        self._bar.show(screen)
        self._workspace.show(screen)
        state = screen.state
        if self._saving and state.path != self.path:
            self._saving.suggest(state.path)
        # Observers run last, and see all traits at their new values.
        with self.hold_trait_notifications():
            for name in ("path", "selection", "view"):
                self.set_trait(name, getattr(state, name))
            self.set_trait("picked", list(state.picked))
            self.set_trait("error", screen.problem and screen.problem.text)

    def _drag(self, place: int, value: int) -> None:
        self._workspace.sliders.drag(place, value)

    def _toggle_saving(self) -> None:
        if self._saving is None:
            self._saving = SaveRow(self._kit, self._session)
        self._saving.suggest(self.path)
        row = () if self._saving.box in self.children else (self._saving.box,)
        self.children = (self._bar, *row, self._body)
