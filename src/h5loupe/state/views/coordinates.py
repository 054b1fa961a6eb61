"""What the axes and the elements of a plot are called: titles, coordinates and hover text."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.numbers import is_numeric, real_numbers
from h5loupe.labelled.arrays import to_dataarray
from h5loupe.labelled.attributes import text
from h5loupe.labelled.lazy import is_untouched
from h5loupe.labelled.reading import axis_title
from h5loupe.reader.slice_text import Axes, as_key, format_slice
from h5loupe.render.placement import Placement, edges_around, is_monotonic
from h5loupe.render.text import format_value, printable, shorten
from h5loupe.render.ticks import Ruler
from h5loupe.state.subject import Showing
from h5loupe.state.views.part import Part

if TYPE_CHECKING:
    import xarray as xr

_LONGEST_COORDINATE = 2**22
_MOST_HOVER_COORDINATES = 8


@dataclass(frozen=True)
class ImageAxis:
    placement: Placement
    upwards: bool = False
    """Whether the first element belongs at the bottom, were this the vertical axis."""


def can_plot(dtype: np.dtype[Any]) -> bool:
    return is_numeric(dtype) or dtype.kind in "mM"


def epoch_of(values: NDArray[Any]) -> np.datetime64 | None:
    """For times: a whole second near them, from which floats keep their precision."""
    if values.dtype.kind != "M":
        return None
    known = values[~np.isnat(values)]
    return known[0].astype("M8[s]") if known.size else np.datetime64(0, "s")


def as_numbers(values: NDArray[Any], epoch: np.datetime64 | None) -> NDArray[Any]:
    """Times and durations become seconds."""
    if values.dtype.kind not in "mM":
        return real_numbers(values)
    durations = values if epoch is None else values - epoch
    return durations / np.timedelta64(1, "s")


def units_of(array: xr.DataArray) -> str:
    units = text(array.attrs.get("units")) or text(array.attrs.get("unit")) or ""
    return "" if units == "1" else _tidy(units)


def title_of(array: xr.DataArray, component: str = "") -> str:
    name = _tidy(text(array.attrs.get("long_name")) or str(array.name or ""))
    units = "s" if array.dtype.kind == "m" else "rad" if component == "phase" else units_of(array)
    name = f"{name}, {component}" if component and name else name or component
    already_said = f"({units})" in name or f"[{units}]" in name
    return f"{name} ({units})".strip() if units and not already_said else name


def dimension_title(array: xr.DataArray, axis: int) -> str:
    return _tidy(axis_title(array.dims[axis]))


def coordinate_of(array: xr.DataArray, axis: int) -> xr.DataArray | None:
    """The dimension's own coordinate, or else the only one that runs along it."""
    along = coordinates_along(array, axis)
    name = array.dims[axis] if array.dims[axis] in along else along[0] if len(along) == 1 else None
    return None if name is None else array.coords[name]


def coordinates_along(array: xr.DataArray, axis: int) -> list[Hashable]:
    variables = array.coords.variables
    return [name for name, variable in variables.items() if variable.dims == (array.dims[axis],)]


def selection_text(showing: Showing, axes: Axes) -> str:
    return shorten(printable(format_slice(axes, showing.shape, showing.state.fields)), 60)


def selection_title(showing: Showing) -> str:
    """Such as "/images [3, 10:20]"."""
    path, selection = printable(showing.subject.path), selection_text(showing, showing.axes)
    return path if selection == ":" else f"{path} [{selection}]"


def image_axis(part: Part, dimension: int) -> ImageAxis:
    axis, indices = part.axes[dimension], part.indices(dimension)
    key = ("image axis", axis, indices)
    return part.showing.subject.memo(key, lambda: _image_axis(part.array, axis, indices))


def element_text(part: Part, key: Sequence[int]) -> str:
    """The exact value at an index of the leading dimensions, with its unit."""
    subject, array = part.showing.subject, part.array
    where = tuple(slice(index, index + 1) for index in key)
    is_own = array is subject.array and not part.showing.state.projection
    if is_own and subject.exact:
        value = part.beside(subject.exact[0]).read(where)[(0,) * len(key)]
        if np.isin(value, subject.exact[1]).all():
            return f"missing (fill value {format_value(value)})"
    else:
        value = part.read(where)[(0,) * len(key)]
    shown = format_value(value)
    if is_own and (name := format_value(value, subject.type)) != shown:
        shown = f"{name} ({shown})"
    shown = f"{shown} {units_of(array)}".strip()
    if part.component and np.ndim(value) == 0:
        shown += f"\n{part.component} {format_value(part.numbers(np.asarray(value)))}"
    return shown


def place_text(part: Part, key: Sequence[int]) -> str:
    """A line for each index of the leading dimensions, and for each coordinate there."""
    array, axes = part.array, part.selecting(*key)
    fixed = {
        dim: index for dim, index in zip(array.dims, axes, strict=True) if isinstance(index, int)
    }
    dims = [array.dims[axis] for axis in part.axes[: len(key)]]
    lines = {dim: f"{_tidy(axis_title(dim))} = {fixed[dim]}" for dim in dims}
    for name, variable in list(array.coords.variables.items())[:_MOST_HOVER_COORDINATES]:
        if set(variable.dims) <= fixed.keys() and set(variable.dims) & set(dims):
            value = variable[tuple(fixed[dim] for dim in variable.dims)].values
            line = f"{_tidy(str(name))} = {coordinate_text(value)} {units_of(array.coords[name])}"
            lines[name] = line.strip() + (f"  [{fixed[name]}]" if name in dims else "")
    return "\n".join(lines.values())


def coordinate_text(value: Any) -> str:
    value = np.asarray(value)
    if value.dtype.kind == "M":
        return str(np.datetime_as_string(value, unit="auto"))
    if value.dtype.kind == "m":
        return f"{as_numbers(value, None):.12g} s"
    return format_value(value, limit=60)


def figures_text(**figures: float) -> str:
    """Such as "min 1  max 2.5", with enough digits to tell the first two apart."""
    pair = list(figures.values())[:2]
    digits = 6
    while digits < 17 and len({f"{value:.{digits - 2}g}" for value in pair}) < len(set(pair)):
        digits += 1
    return "  ".join(
        f"{name} {value if isinstance(value, int | np.integer) else format(value, f'.{digits}g')}"
        for name, value in figures.items()
    )


def _tidy(name: str) -> str:
    return shorten(printable(name[:200].strip()), 80)


def _image_axis(array: xr.DataArray, axis: int, indices: Sequence[int]) -> ImageAxis:
    coordinate = coordinate_of(array, axis)
    count = len(indices)
    if coordinate is None or count > _LONGEST_COORDINATE:
        if not isinstance(indices, range):
            return _named_axis(dimension_title(array, axis), np.array(indices))
        first, step = indices.start - indices.step / 2, indices.step
        ruler = Ruler(first, first + count * step, dimension_title(array, axis), whole=True)
        return ImageAxis(Placement(count, ruler))
    assert isinstance(indices, range | tuple)
    values = coordinate.variable[as_key(indices)].values
    epoch = epoch_of(values)
    if not can_plot(values.dtype) or not is_monotonic(
        centres := as_numbers(values, epoch) * np.float64(1)
    ):
        return _named_axis(title_of(coordinate), values)
    edges = _stored_edges(array, coordinate.name, indices)
    ruler = Ruler(0, 1, title_of(coordinate), whole=values.dtype.kind in "iu", epoch=epoch)
    placement = Placement.from_edges(edges_around(centres) if edges is None else edges, ruler)
    # Pixel numbers run down a picture as indices do, and so do depths.
    counts_rows = (
        values.dtype.kind in "iu"
        and not units_of(coordinate)
        and (any(np.array_equal(values, np.add(indices, base)) for base in (0, 1)))
    )
    downwards = counts_rows or (text(coordinate.attrs.get("positive")) or "").lower() == "down"
    return ImageAxis(placement, upwards=(placement.whole.stop > placement.whole.start) != downwards)


def _named_axis(title: str, names: NDArray[Any]) -> ImageAxis:
    """Elements of equal width, each labelled on its own."""
    ruler = Ruler(-0.5, len(names) - 0.5, title, whole=True)
    named = replace(ruler, name_at=lambda index: coordinate_text(names[index]))
    return ImageAxis(Placement(len(names), named))


def _stored_edges(array: xr.DataArray, name: Hashable, indices: Sequence[int]) -> Any:
    """The bin edges that the file gives, if the selection takes adjacent bins."""
    path = array.encoding.get("h5loupe_edges", {}).get(name)
    if (
        not (path and is_untouched(array))
        or not isinstance(indices, range)
        or abs(indices.step) != 1
    ):
        return None
    low, high = sorted((indices[0], indices[-1]))
    stored = to_dataarray(array.encoding["h5loupe_source"][0], path).variable[low : high + 2].values
    if not is_numeric(stored.dtype):
        return None
    edges = real_numbers(stored).astype(np.float64)[:: indices.step]
    return edges if len(edges) == len(indices) + 1 and is_monotonic(edges) else None
