"""The columns of numbers that a line plot draws, and what they are drawn against."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.errors import ArgumentError
from h5loupe.labelled.arrays import to_dataarray
from h5loupe.labelled.images import words
from h5loupe.labelled.lazy import is_untouched
from h5loupe.reader.paths import join, parent
from h5loupe.reader.slice_text import as_key
from h5loupe.reader.store import Store
from h5loupe.render.colour import LINEAR, category_colours, css
from h5loupe.render.text import printable, shorten
from h5loupe.render.ticks import Ruler
from h5loupe.state.views.coordinates import (
    as_numbers,
    can_plot,
    coordinate_of,
    coordinate_text,
    coordinates_along,
    dimension_title,
    epoch_of,
    title_of,
    units_of,
)
from h5loupe.state.views.part import Part

if TYPE_CHECKING:
    import xarray as xr

type Source = tuple[str, str]
"""Where x comes from: "index", "coordinate", "field" or "dataset", and a name or a path."""

INDEX: Source = ("index", "")
MOST_CURVES = 24
_MOST_SIBLINGS = 100
_RGBA = ("#e5484d", "#2fa84f", "#2b83d3", "#8c96a3")


def plottable_fields(dtype: np.dtype[Any]) -> list[str]:
    return [name for name in dtype.names or () if can_plot(dtype[name])]


def x_sources(part: Part) -> list[Source]:
    """All that runs along the first dimension of `part`. It reads the siblings' descriptions."""
    array, axis, subject = part.array, part.axes[0], part.showing.subject
    along = [name for name in coordinates_along(array, axis) if can_plot(array.coords[name].dtype)]
    sources = [INDEX, *(("coordinate", str(name)) for name in along)]
    if (records := _records(array)) is not None and axis < records.ndim:
        sources += [("field", name) for name in plottable_fields(records.dtype)[:1000]]

    def siblings() -> list[Source]:
        if not (store := _store(part)):
            return []
        group = parent(subject.path)
        paths = [join(group, name) for name in store.names(group, _MOST_SIBLINGS)]
        return [
            ("dataset", info.path)
            for info in store.describe_many(paths)
            if info.shape == (array.shape[axis],) and info.type and can_plot(info.type.numpy)
            if info.path != subject.path and info.name not in along
        ]

    return sources + subject.memo(("x datasets", axis), siblings)


def default_x(part: Part) -> Source:
    array, axis = part.array, part.axes[0]
    coordinate = coordinate_of(array, axis)
    is_itself = array.ndim == 1 and coordinate is not None and coordinate.name == array.name
    if coordinate is not None and can_plot(coordinate.dtype) and not is_itself:
        return "coordinate", str(coordinate.name)
    records = _records(array)
    fields = plottable_fields(records.dtype) if records is not None and records.ndim == 1 else []
    for name in fields if len(fields) > 1 and axis == 0 else ():
        if name != array.name and words.words(name) & {"time", "timestamp", "date", "t"}:
            return "field", name
    return INDEX


@dataclass(frozen=True, eq=False)
class Series:
    """The first dimension of `part` runs along x. A second one, or the fields, are the curves."""

    part: Part
    source: Source = INDEX
    is_colour: bool = False

    def __len__(self) -> int:
        return self.part.shape[0]

    @cached_property
    def fields(self) -> list[str]:
        names = plottable_fields(self.part.dtype)
        others = [name for name in names if ("field", name) != self.source] or names
        # Times would share no axis with numbers.
        plain = [name for name in others if self.part.dtype[name].kind != "M"]
        return (plain or others[:1])[:MOST_CURVES]

    @cached_property
    def names(self) -> list[str]:
        array = self.part.array
        if self.fields or len(self.part.axes) == 1:
            return [printable(name) for name in self.fields] or [title_of(array)]
        axis, indices = self.part.axes[1], self.part.indices(1)
        title, coordinate = dimension_title(array, axis), coordinate_of(array, axis)
        if coordinate is None:
            return [f"{title} = {index}" for index in indices]
        values = coordinate.variable[list(indices)].values
        if values.dtype.kind in "OSU":
            return [coordinate_text(value) for value in values]
        name, units = printable(str(coordinate.name)), units_of(coordinate)
        return [f"{name} = {coordinate_text(value)} {units}".strip() for value in values]

    @property
    def colours(self) -> list[str]:
        count = len(self.names)
        return list(_RGBA[:count]) if self.is_colour else list(map(css, category_colours(count)))

    @cached_property
    def errors(self) -> Part | None:
        """The uncertainties that the file declares."""
        showing, array = self.part.showing, self.part.array
        path, store = array.encoding.get("h5loupe_errors"), showing.subject.store
        if not (path and store) or showing.state.projection or array.dtype.kind not in "iuf":
            return None
        errors = self._dataset(path)
        fits = errors.shape == array.shape and errors.dtype.kind in "iuf"
        return self.part.beside(errors) if fits and showing.setting("line errors", True) else None

    @property
    def columns(self) -> int:
        """Each curve, then with errors the lower and the upper edge of each."""
        return len(self.names) * (3 if self.errors else 1)

    @cached_property
    def x_ruler(self) -> Ruler:
        """Without its range."""
        kind, name = self.source
        if kind == "index":
            return _index_ruler(self.part.array, self.part.axes[0])
        first = self.stored_x(slice(0, 1))
        title = shorten(printable(name), 80) if kind == "field" else title_of(self._x_array)
        return Ruler(0, 1, title, LINEAR, first.dtype.kind in "iu", epoch_of(first))

    @cached_property
    def y_ruler(self) -> Ruler:
        dtypes = [self.part.dtype[name] for name in self.fields] or [self.part.dtype]
        epoch = epoch_of(self.stored_y(slice(0, 1))[0]) if dtypes[0].kind == "M" else None
        whole = (
            all(dtype.kind in "biu" for dtype in dtypes) and not self.part.showing.state.projection
        )
        array = self.part.array
        title = self.names[0] if len(self.fields) == 1 else title_of(array, self.part.component)
        return Ruler(0, 1, title, LINEAR, whole, epoch)

    def stored_x(self, span: slice) -> NDArray[Any]:
        kind, name = self.source
        indices: Any = self.part.indices(0)[span]
        if kind == "index":
            is_range = isinstance(indices, range)
            return (
                np.arange(indices.start, indices.stop, indices.step)
                if is_range
                else np.array(indices)
            )
        if kind != "field":
            return self._x_array.variable[as_key(indices)].values
        axes = self.part.selecting(span, *[0] * (len(self.part.axes) - 1))
        return self._x_array.variable[tuple(map(as_key, axes[: self._x_array.ndim]))].values[name]

    def stored_y(self, span: slice) -> list[NDArray[Any]]:
        """The values of each curve."""
        values = self.part.read((span,))
        return [values[name] for name in self.fields] or list(values.reshape(len(values), -1).T)

    def x(self, span: slice) -> NDArray[np.float64]:
        return _finite(as_numbers(self.stored_x(span), self.x_ruler.epoch).astype(np.float64))

    def y(self, span: slice) -> NDArray[Any]:
        """(points, `columns`), with NaN for all that is not finite."""
        columns = [self._numbers(values) for values in self.stored_y(span)]
        if self.errors:
            errors = np.abs(self.errors[span,].reshape(len(columns[0]), -1).T, dtype=np.float64)
            with np.errstate(all="ignore"):
                columns += [*(columns - errors), *(columns + errors)]
        return _finite(columns[0][:, None] if len(columns) == 1 else np.array(columns).T)

    def _numbers(self, values: NDArray[Any]) -> NDArray[Any]:
        is_time = values.dtype.kind in "mM"
        return as_numbers(values, self.y_ruler.epoch) if is_time else self.part.numbers(values)

    @cached_property
    def _x_array(self) -> xr.DataArray:
        kind, name = self.source
        array = self.part.array
        if kind == "coordinate":
            return next(array.coords[key] for key in array.coords if str(key) == name)
        found = _records(array) if kind == "field" else self._dataset(name)
        assert found is not None
        if kind == "dataset" and not (found.ndim == 1 and can_plot(found.dtype)):
            raise ArgumentError(f"{name} does not read as a row of numbers. Choose another x.")
        return found

    def _dataset(self, path: str) -> xr.DataArray:
        subject = self.part.showing.subject
        store = _store(self.part)
        assert store is not None
        return subject.memo(("dataset", path), lambda: to_dataarray(store, path))


def _index_ruler(array: xr.DataArray, axis: int) -> Ruler:
    """A coordinate that is no number, such as text or a date of another calendar, labels it."""
    ruler, names = Ruler(0, 1, dimension_title(array, axis), whole=True), coordinate_of(array, axis)
    if names is None or can_plot(names.dtype):
        return ruler

    def name_at(index: int) -> str:
        return coordinate_text(names.variable[index].values) if 0 <= index < names.size else ""

    return replace(ruler, name_at=name_at)


def _records(array: xr.DataArray) -> xr.DataArray | None:
    return array if array.dtype.names else array.encoding.get("h5loupe_records")


def _store(part: Part) -> Store | None:
    """The file that the values are from, also if they are one field of a dataset."""
    records = part.array.encoding.get("h5loupe_records")
    source = (
        records is not None and is_untouched(records) and records.encoding.get("h5loupe_source")
    )
    is_subject = source and source[1] == part.showing.subject.path
    return source[0] if source and is_subject else part.showing.subject.store


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
        return np.where(infinite, np.nan, values)
    return values
