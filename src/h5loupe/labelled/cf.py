"""xarray's own CF decoding, applied so that a bad attribute costs only its own effect."""

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.conventions import decode_cf_variables

from h5loupe.errors import CancelledError
from h5loupe.labelled.attributes import number, numbers, text
from h5loupe.labelled.lazy import lazy_variable
from h5loupe.labelled.times import with_gaps_kept

FILLS = ("_FillValue", "missing_value")
PACKING = ("scale_factor", "add_offset")
_EXACT_IN_FLOATS = 2**53
_TIME = ("units", "calendar")
_OTHERS = ("_Unsigned", "_Encoding", "dtype", "coordinates", "bounds")


def decode_cf(
    variables: Mapping[Hashable, xr.Variable[Any, Any]], attrs: dict[str, Any], **options: Any
) -> tuple[dict[Hashable, xr.Variable[Any, Any]], dict[str, Any], set[Hashable]]:
    """The decoded variables, the group's attributes, and the names of the coordinates.

    An attribute that cannot be applied stays in `.attrs`, and the reason is added to
    `.encoding["h5loupe_problems"]`. The variables that are passed in are used up.
    """
    if not any(map(_has_coding, variables.values())) and "coordinates" not in attrs:
        return dict(variables), attrs, set()
    # xarray reads the first element of an object array, to see whether it is a date.
    spared = {
        name: variable
        for name, variable in variables.items()
        if variable.dtype == object and not _is_netcdf_text(variable)
    }
    stand_ins = {name: _stand_in(variable) for name, variable in spared.items()}
    withheld = {name: _unusable(v) for name, v in variables.items() if name not in spared}
    if options.get("mask_and_scale", True) is True:
        variables = {name: _apart_from_fills(variable) for name, variable in variables.items()}
    try:
        decoded, left, coords = decode_cf_variables({**variables, **stand_ins}, attrs, **options)
    except Exception:  # xarray raises whatever the attribute happens to cause
        decode_cf_variables({"options": xr.Variable((), 0)}, {}, **options)  # the caller's fault
        for name in withheld:
            withheld[name] |= _failing(name, variables[name], options)
        for name in withheld:  # bounds would inherit the units that they have just failed on
            if "units" in withheld.get(text(variables[name].attrs.get("bounds")), ()):
                withheld[name] |= _withhold(variables[name], ["bounds"])
        decoded, left, coords = decode_cf_variables({**variables, **stand_ins}, attrs, **options)
    for name, unused in withheld.items():
        decoded[name].attrs.update(unused)
        if "h5loupe_source" not in decoded[name].encoding:  # lost when strings get their width
            decoded[name].encoding = variables[name].encoding | decoded[name].encoding
    for name, variable in spared.items():
        if "coordinates" in decoded[name].encoding:
            variable.encoding |= _withhold(variable, ("coordinates",))
    kept = {name: with_gaps_kept(name, variables[name], v, options) for name, v in decoded.items()}
    return {**kept, **spared}, dict(left), coords


def _has_coding(variable: xr.Variable[Any, Any]) -> bool:
    return bool(variable.attrs) or _is_netcdf_text(variable)


def _is_netcdf_text(variable: xr.Variable[Any, Any]) -> bool:
    return variable.dtype.kind == "S" or variable.encoding["dtype"] is str


def _stand_in(variable: xr.Variable[Any, Any]) -> xr.Variable[Any, Any]:
    """All that matters of an object array: its dimensions, and the coordinates that it names."""
    named = variable.attrs.get("coordinates")
    attrs = {"coordinates": named} if isinstance(named, str) else {}
    return xr.Variable(variable.dims, np.empty((0,) * variable.ndim), attrs)


def _withhold(variable: xr.Variable[Any, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: variable.attrs.pop(name) for name in names if name in variable.attrs}


def _report(variable: xr.Variable[Any, Any], problem: str) -> None:
    variable.encoding["h5loupe_problems"] = (*variable.encoding["h5loupe_problems"], problem)


def _unusable(variable: xr.Variable[Any, Any]) -> dict[str, Any]:
    """Take out what would fail, or mislead, only once values are read."""
    kind = variable.dtype.kind
    unfit = [] if kind == "S" else ["_Encoding"]
    if kind not in "iuf":
        unfit += _TIME
    if kind not in "iu" and (kind != "f" or text(variable.attrs.get("dtype")) == "bool"):
        unfit += ["dtype"]
    if kind in "iufc":
        unfit += _settle_fills(variable) + _settle_packing(variable)
    else:
        unfit += PACKING if _is_netcdf_text(variable) else PACKING + FILLS
    return _withhold(variable, unfit)


def _settle_fills(variable: xr.Variable[Any, Any]) -> list[str]:
    """Make fill values comparable with the data, and name those that cannot be."""
    attrs, unfit = variable.attrs, []
    for name in [name for name in FILLS if name in attrs]:
        fill = np.asarray(attrs[name])
        if fill.dtype.kind not in "iufc":
            if not numbers(fill):
                unfit.append(name)
                _report(variable, f"Nothing is masked by @{name}: it is not a number.")
                continue
            attrs[name] = np.array(numbers(fill)).squeeze()[()]
        if variable.dtype.kind == "f" and not variable.encoding["h5loupe_is_netcdf"]:
            # h5py stores a Python float as float64, which no float32 value would equal.
            with np.errstate(over="ignore"):
                attrs[name] = np.real(attrs[name]).astype(variable.dtype)
    return unfit


def _apart_from_fills(variable: xr.Variable[Any, Any]) -> xr.Variable[Any, Any]:
    """xarray compares floats, and past 2**53 would mask the neighbours of a fill value too."""
    if variable.dtype.kind not in "iu" or variable.dtype.itemsize < 8:
        return variable
    stated = [np.ravel(variable.attrs[name]) for name in FILLS if name in variable.attrs]
    exact = [fill for fills in stated if fills.dtype.kind in "iu" for fill in fills.tolist()]
    if not any(abs(fill) >= _EXACT_IN_FLOATS for fill in exact):
        return variable
    read = partial(_read_apart, variable.copy(deep=False), exact)
    apart = lazy_variable(variable.dims, variable.shape, variable.dtype, read)
    apart.attrs, apart.encoding = variable.attrs, variable.encoding
    return apart


def _read_apart(
    variable: xr.Variable[Any, Any], fills: list[int], key: tuple[Any, ...]
) -> np.ndarray:
    """A neighbour is rounded to the next float towards zero."""
    values = np.array(variable[key])
    for fill in fills:
        is_neighbour = values.astype(np.float64) == float(fill)
        for each in fills:
            is_neighbour &= values != each
        if is_neighbour.any():
            values[is_neighbour] = int(np.nextafter(float(fill), 0))
    return values


def _settle_packing(variable: xr.Variable[Any, Any]) -> list[str]:
    """Make the factors floats: xarray unpacks into their type, and would truncate or overflow."""
    attrs = variable.attrs
    factors = {name: number(attrs[name]) for name in PACKING if name in attrs}
    if None in factors.values():
        _report(variable, "Values are not unpacked: @scale_factor or @add_offset is not a number.")
        return list(PACKING)
    for name, factor in factors.items():
        if not isinstance(attrs[name], np.float32 | np.float64):
            attrs[name] = np.float64(factor)
    return []


def _failing(
    name: Hashable, variable: xr.Variable[Any, Any], options: dict[str, Any]
) -> dict[str, Any]:
    """Take out attributes, the likeliest culprits first, until the variable decodes."""
    withheld: dict[str, Any] = {}
    reason = None
    for suspects in (_TIME, _OTHERS, FILLS + PACKING, tuple(variable.attrs), ()):
        try:
            decode_cf_variables({name: variable}, {}, **options)
            break
        except CancelledError:
            raise
        except Exception as error:
            reason = reason or str(error)
            withheld |= _withhold(variable, suspects)
            if variable.encoding["dtype"] is str:
                variable.encoding["dtype"] = variable.dtype
    if reason:
        _report(variable, f"Not decoded by its CF attributes: {reason}")
    return withheld
