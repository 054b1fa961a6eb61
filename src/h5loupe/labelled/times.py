"""CF times, decoded by xarray with their gaps kept out of the way.

Where xarray turns to cftime, a gap becomes the reference date, and can make its neighbours NaT.
"""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.conventions import decode_cf_variables

from h5loupe.errors import ConversionError
from h5loupe.labelled.lazy import lazy_variable

_AS_NUMBERS = {"decode_times": False, "decode_timedelta": False, "use_cftime": None}


def with_gaps_kept(
    name: Hashable,
    stored: xr.Variable[Any, Any],
    decoded: xr.Variable[Any, Any],
    options: Mapping[str, Any],
) -> xr.Variable[Any, Any]:
    """`decoded` itself, unless xarray has made times of `stored`."""
    if stored.dtype.kind not in "iuf" or decoded.dtype.kind not in "MmO":
        return decoded
    path = stored.encoding["h5loupe_source"].path  # Now, because pickling drops the source.
    alone = {**options, "decode_coords": False}
    read = partial(_read_times, name, path, stored, decoded.dtype, alone)
    times = lazy_variable(decoded.dims, decoded.shape, decoded.dtype, read)
    times.attrs, times.encoding = decoded.attrs, decoded.encoding
    return times


def _read_times(
    name: Hashable,
    path: str,
    stored: xr.Variable[Any, Any],
    dtype: np.dtype[Any],
    options: dict[str, Any],
    key: tuple[Any, ...],
) -> np.ndarray:
    def decode(numbers: np.ndarray, **changes: Any) -> np.ndarray:
        variable = xr.Variable("element", numbers.ravel(), stored.attrs)
        return decode_cf_variables({name: variable}, {}, **options | changes)[0][name].values

    numbers = stored[key].values
    is_known = np.isfinite(decode(numbers, **_AS_NUMBERS)).reshape(numbers.shape)
    try:
        if is_known.all():
            return decode(numbers).reshape(numbers.shape)
        known = decode(numbers[is_known]) if is_known.any() else np.empty(0, dtype)
    except (OverflowError, ValueError) as cause:
        raise ConversionError(
            f"{path} holds a number that is out of range as a time in "
            f"{stored.attrs.get('units')!r}. To get the numbers, pass decode=False."
        ) from cause
    times = np.full(numbers.shape, np.nan if known.dtype == object else "NaT", known.dtype)
    times[is_known] = known
    return times
