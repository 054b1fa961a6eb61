"""`h5loupe.stats`."""

from typing import Any

from h5loupe.analysis.numbers import is_numeric
from h5loupe.analysis.stats import Stats, stats_of
from h5loupe.api.inputs import array_of, describe
from h5loupe.api.progress import progress_bar
from h5loupe.errors import ConversionError


def stats(x: Any, *, progress: bool | None = None) -> Stats:
    """The range, mean and standard deviation of the finite values, and counts of special ones.

    `x` is a Dataset, a DataArray, an h5py dataset, a dask array or anything `np.asarray` takes.
    It is read block by block. A dataset has the values of `to_xarray()`, so its fill values count
    as NaN; complex numbers count as their amplitudes. A progress bar appears if the work is slow,
    unless `progress` says otherwise.

    >>> import h5loupe
    >>> h5loupe.stats([[0, 4], [float("nan"), 2]])
    Stats(count=4, min=0.0, max=4.0, mean=2.0, std=1.63299..., nan=1, inf=0, zeros=1)
    """
    array = array_of(x)
    if not is_numeric(array.dtype):
        fields = array.dtype.names
        advice = f"Choose a field, such as ds[{fields[0]!r}]." if fields else "Choose other data."
        if array.dtype.kind in "Mm":
            advice = "For the stored numbers, pass ds.to_xarray(decode=False)."
        raise ConversionError(f"{describe(array)} does not hold numbers. {advice}")
    with progress_bar("stats", progress) as report:
        return stats_of(array, report)
