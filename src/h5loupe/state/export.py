"""Saving what is on screen, as a picture or as values."""

import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from h5loupe.analysis.blocks import map_blocks
from h5loupe.errors import (
    AccessError,
    ArgumentError,
    ConversionError,
    Error,
    ExistingFileError,
    FolderError,
    MissingFileError,
)
from h5loupe.render.csv import write_csv
from h5loupe.state.scheduler import report_progress
from h5loupe.state.subject import Showing
from h5loupe.state.views.base import View

_DOTS_PER_INCH = 150


def save(
    showing: Showing, view: View, filename: str | os.PathLike[str], *, overwrite: bool = False
) -> Path:
    """Write the format that the suffix names. The file appears whole or not at all."""
    path = Path(filename).expanduser().absolute()
    write = _WRITERS.get(path.suffix.lower())
    if write is None or "\0" in str(path):
        endings = ", ".join(_WRITERS)
        raise ArgumentError(f"Cannot save {path.name!r}: give a name that ends in {endings}.")
    partial = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        _check_free(path, showing, overwrite)
        try:
            write(showing, view, partial)
            _check_free(path, showing, overwrite)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except Error:
        raise
    except FileNotFoundError, NotADirectoryError:
        raise MissingFileError(f"Cannot save {path}: its folder does not exist.") from None
    except OSError as error:
        raise AccessError(f"Cannot save {path}: {error.strerror}.") from None
    return path


def _check_free(path: Path, showing: Showing, overwrite: bool) -> None:
    if path.is_dir():
        raise FolderError(f"Cannot save {path}: it is a folder.")
    store = showing.subject.store
    if store and store.location and os.path.realpath(store.location) == os.path.realpath(path):
        raise AccessError(f"{path} is the file that is being explored. Choose another name.")
    if os.path.lexists(path) and not overwrite:
        raise ExistingFileError(f"{path} exists. Choose another name, or ask to overwrite it.")


def _values(showing: Showing) -> tuple[xr.DataArray, tuple[xr.DataArray, Any] | None]:
    if showing.array is None:
        raise ConversionError(f"{showing.state.path} has no values to save. Choose a dataset.")
    exact = showing.subject.exact
    if exact and showing.array is showing.subject.array and not showing.state.projection:
        return showing.select(showing.array), (showing.select(exact[0]), exact[1])
    return showing.select(showing.array), None


def _write_figure(showing: Showing, view: View, path: Path) -> None:
    view.figure(showing).savefig(path, dpi=_DOTS_PER_INCH)


def _write_csv(showing: Showing, view: View, path: Path) -> None:
    data, exact = _values(showing)
    is_plain = showing.array is showing.subject.array and not showing.state.projection
    stored = showing.subject.type if is_plain else None
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(data, file, exact, type=stored, progress=report_progress)


def _write_npy(showing: Showing, view: View, path: Path) -> None:
    """Integers with a fill value stay integers, with that value in place: NPY has no mask."""
    data, exact = _values(showing)
    data = exact[0] if exact else data
    if data.dtype.hasobject or not data.size or not data.ndim:
        with path.open("wb") as file:
            np.save(file, _without_objects(data.values), allow_pickle=False)
        return
    saved = np.lib.format.open_memmap(path, "w+", data.dtype, data.shape)
    for key, block in map_blocks(np.asarray, data, progress=report_progress):
        saved[key] = block
    saved.flush()


def _without_objects(values: np.ndarray) -> np.ndarray:
    """Text at a fixed width, because objects would have to be pickled."""
    if not values.dtype.hasobject:
        return values
    if names := values.dtype.names:
        columns = {name: _without_objects(values[name]) for name in names}
        layout = [(name, c.dtype, c.shape[values.ndim :]) for name, c in columns.items()]
        records = np.empty(values.shape, layout)
        for name, column in columns.items():
            records[name] = column
        return records
    if not all(isinstance(value, str) for value in values.flat):
        raise ConversionError(
            "NPY holds ragged or mixed values only as a pickle. Save them as CSV."
        )
    return values.astype(str)


_WRITERS: dict[str, Callable[[Showing, View, Path], None]] = {
    ".png": _write_figure,
    ".svg": _write_figure,
    ".npy": _write_npy,
    ".csv": _write_csv,
}
