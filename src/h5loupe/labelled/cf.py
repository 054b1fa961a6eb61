"""xarray's own CF decoding, applied so that a bad attribute costs only its own effect."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from xarray.conventions import decode_cf_variables

from h5loupe.errors import CancelledError
from h5loupe.labelled.attributes import number, numbers, texts

FILLS = ("_FillValue", "missing_value")
PACKING = ("scale_factor", "add_offset")
_TIME = ("units", "calendar")
_OTHERS = ("_Unsigned", "_Encoding", "dtype", "coordinates", "bounds")


def decode_cf(
    variables: Mapping[Hashable, xr.Variable], attrs: dict[str, Any], **options: Any
) -> tuple[dict[Hashable, xr.Variable], dict[str, Any], set[Hashable]]:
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
    try:
        decoded, attrs, coords = decode_cf_variables({**variables, **stand_ins}, attrs, **options)
    except Exception:  # xarray raises whatever the attribute happens to cause
        decode_cf_variables({"options": xr.Variable((), 0)}, {}, **options)  # the caller's fault
        for name in withheld:
            withheld[name] |= _failing(name, variables[name], options)
        decoded, attrs, coords = decode_cf_variables({**variables, **stand_ins}, attrs, **options)
    for name, unused in withheld.items():
        decoded[name].attrs.update(unused)
        if "h5loupe_source" not in decoded[name].encoding:  # lost when strings get their width
            decoded[name].encoding = variables[name].encoding | decoded[name].encoding
    for name, variable in spared.items():
        if "coordinates" in decoded[name].encoding:
            variable.encoding |= _withhold(variable, ("coordinates",))
    return {**decoded, **spared}, dict(attrs), coords


def _has_coding(variable: xr.Variable) -> bool:
    return bool(variable.attrs) or _is_netcdf_text(variable)


def _is_netcdf_text(variable: xr.Variable) -> bool:
    return variable.dtype.kind == "S" or variable.encoding["dtype"] is str


def _stand_in(variable: xr.Variable) -> xr.Variable:
    """All that matters of an object array: its dimensions, and the coordinates that it names."""
    named = variable.attrs.get("coordinates")
    attrs = {"coordinates": named} if isinstance(named, str) else {}
    return xr.Variable(variable.dims, np.empty((0,) * variable.ndim), attrs)


def _withhold(variable: xr.Variable, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: variable.attrs.pop(name) for name in names if name in variable.attrs}


def _report(variable: xr.Variable, problem: str) -> None:
    variable.encoding["h5loupe_problems"] = (*variable.encoding["h5loupe_problems"], problem)


def _unusable(variable: xr.Variable) -> dict[str, Any]:
    """Take out what would fail, or mislead, only once values are read. Numbers in text count."""
    attrs, kind = variable.attrs, variable.dtype.kind
    withheld = {} if kind == "S" else _withhold(variable, ("_Encoding",))
    if kind not in "iufc":
        fills = () if _is_netcdf_text(variable) else FILLS
        return withheld | _withhold(variable, PACKING + fills)
    for name in FILLS:
        if name in attrs and np.asarray(attrs[name]).dtype.kind not in "iufc":
            if values := numbers(attrs[name]):
                attrs[name] = np.array(values, variable.dtype if kind == "f" else None).squeeze()[
                    ()
                ]
            else:
                withheld |= _withhold(variable, (name,))
                _report(variable, f"Nothing is masked by @{name}: it is not a number.")
    for name in PACKING:
        if name in attrs and number(attrs[name]) is None:
            withheld |= _withhold(variable, PACKING)
            _report(variable, f"Values are not unpacked: @{name} is not one number.")
        elif texts(attrs.get(name)):
            attrs[name] = np.float64(number(attrs[name]))
    return withheld


def _failing(name: Hashable, variable: xr.Variable, options: dict[str, Any]) -> dict[str, Any]:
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
