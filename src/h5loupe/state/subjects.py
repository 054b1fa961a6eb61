"""From what `explore` was given to the subject at each path."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from h5loupe.api import opening
from h5loupe.api.nodes import Node
from h5loupe.errors import ArgumentError, Error, PathError
from h5loupe.labelled.arrays import exact_integers
from h5loupe.labelled.default import default_path
from h5loupe.reader.store import Store
from h5loupe.state.derived import reinterpreted, with_fields
from h5loupe.state.outline import outline_of
from h5loupe.state.subject import Memo, Subject
from h5loupe.state.view_state import ViewState
from h5loupe.state.xarray_outline import XarrayOutline

type Origin = Store | xr.DataArray | xr.Dataset | xr.DataTree


def origin_of(target: Any, allow: Sequence[Any], **options: Any) -> tuple[Origin, str]:
    """Where the data of `target` is, and the path in it that `target` stands for."""
    if isinstance(target, xr.DataArray | xr.Dataset | xr.DataTree):
        return target, "/"
    if isinstance(target, Node):
        store = target.store
        for folder in [allow] if isinstance(allow, str | os.PathLike) else allow:
            store = store.allowing(os.path.abspath(os.path.expanduser(folder)))
        return store, target.path
    h5py = sys.modules.get("h5py")
    if isinstance(target, str | bytes | os.PathLike) or (
        h5py and isinstance(target, h5py.HLObject)
    ):
        node = opening.open(target, allow=allow, **options)
        return node.store, node.path
    return _as_dataarray(target), "/"


def _as_dataarray(target: Any) -> xr.DataArray:
    try:
        values = target if hasattr(target, "dask") else np.asanyarray(target)
        if values.dtype != object or isinstance(target, np.ndarray):
            return xr.DataArray(values)
    except ValueError, TypeError:
        pass
    raise ArgumentError(
        f"Cannot explore this {type(target).__name__}. "
        "Give a path, a URL, an h5loupe, h5py or xarray object, or an array."
    )


class Subjects:
    """The subjects of one version of an origin. The last few are kept, with their caches."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.store = origin if isinstance(origin, Store) else None
        self.outline = outline_of(origin)
        self._revision = self.outline.revision()
        self._memo = Memo(3)

    def are_stale(self) -> bool:
        return self.outline.revision() != self._revision

    def exists(self, path: str) -> bool:
        """Whether there is something of that name, though it may be unreadable."""
        try:
            self.outline.describe(path)
        except PathError:
            return False
        except Error:
            return path != "/"
        return True

    def release(self) -> None:
        self._memo = Memo(0)
        self.outline = outline_of(self.origin)
        if self.store:
            self.store.release()

    def default_path(self, under: str) -> str:
        if not self.store:
            assert isinstance(self.outline, XarrayOutline)
            return self.outline.first_array()
        is_group = self.store.describe(under).kind == "group"
        return default_path(self.store, under) if is_group else under

    def stored(self, path: str) -> Subject:
        return self._memo(path, lambda: self._load(path))

    def of(self, state: ViewState) -> Subject:
        """The subject at the state's path, with its bytes reinterpreted or its fields taken."""
        subject = self.stored(state.path)
        if how := state.reinterpretation:
            subject = self._memo((state.path, how), lambda: reinterpreted(subject, how))
        if fields := state.fields:
            subject = self._memo((state.path, how, fields), lambda: with_fields(subject, fields))
        return subject

    def _load(self, path: str) -> Subject:
        info = self.outline.describe(path)
        if info.error:
            raise info.error
        array = exact = None
        if info.kind == "dataset" and info.shape is not None:
            array = self.outline.array(path)
            if self.store and array.dtype.kind == "f" and info.attribute_count:
                exact = exact_integers(self.store, path)
        return Subject(path, array, info.type, self.store, info, self.outline, exact)
