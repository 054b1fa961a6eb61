"""`h5loupe.explore`."""

# Editors evaluate public signatures, which name types that are imported late.
from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from h5loupe.errors import ArgumentError, Error
from h5loupe.hdf5.client import start_worker

if TYPE_CHECKING:
    from h5loupe.widgets.explorer import Explorer


def explore(
    target: Any,
    path: str | None = None,
    selection: str | None = None,
    *,
    view: str | None = None,
    allow: Sequence[str | os.PathLike[str]] = (),
    encoding: str = "utf-8",
    storage_options: Mapping[str, Any] | None = None,
    height: int | Literal["fill"] = 640,
) -> Explorer:
    """Show a file, opened on the dataset that it declares or on the likeliest one.

    `target` is a path, a URL, an h5loupe node, an h5py or xarray object, or an array. `selection`
    is the text of the Slice box, and `view` one of grid, image, line, table and text. `allow`,
    `encoding` and `storage_options` are those of `h5loupe.open`. `height` is in pixels, or "fill"
    for the whole window.

    >>> import h5loupe
    >>> ex = h5loupe.explore(h5loupe.demo_file(), "/volume", "24")
    >>> ex.view, ex.data.shape
    ('image', (96, 96))
    >>> ex.close()
    """
    if height != "fill" and not (isinstance(height, int) and height >= 240):
        raise ArgumentError(f"height must be at least 240 pixels, or 'fill', not {height!r}.")
    if isinstance(target, str | bytes | os.PathLike):
        start_worker()
    # Imported here, so that xarray and ipywidgets load while the worker comes up.
    from h5loupe.state.session import Session
    from h5loupe.widgets.explorer import Explorer

    options: dict[str, Any] = {
        "allow": allow,
        "encoding": encoding,
        "storage_options": storage_options,
    }
    try:
        session = Session(target, path, selection, view, **options)
    except Error as error:
        # A dozen of our frames would push the message off the screen.
        raise error.with_traceback(None) from error.__cause__
    return Explorer(session, height)
