"""A gap among times stays a gap, and leaves its neighbours alone."""

import pickle

import cftime
import numpy as np
import pytest
import xarray as xr

import h5loupe

UNITS = "days since 2000-01-01"
pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")


@pytest.fixture
def write(writing):
    def write_times(values, **attrs):
        with writing() as f:
            f["t"] = values
            f["t"].attrs.update({"units": UNITS, **attrs})

    return write_times


@pytest.fixture(params=["to_xarray", "engine", "dask", "pickled"])
def times(request, path):
    return {
        "to_xarray": lambda: h5loupe.open(path)["t"].to_xarray(),
        "engine": lambda: xr.open_dataset(path, engine="h5loupe").t,
        "dask": lambda: xr.open_dataset(path, engine="h5loupe", chunks=1).t,
        "pickled": lambda: pickle.loads(pickle.dumps(xr.open_dataset(path, engine="h5loupe").t)),
    }[request.param]


@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf, -99.0, -99])
@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_a_gap_is_no_date(write, times, gap, calendar):
    write([1, gap, 70], calendar=calendar, _FillValue=-99)
    read = times().compute()
    assert read.isnull().values.tolist() == [False, True, False]
    expected = cftime.num2date([1, 70], UNITS, calendar)
    assert [str(day)[:10] for day in read.values[::2]] == [str(day)[:10] for day in expected]
    assert times()[1].isnull()


def test_a_gap_does_not_hide_a_far_date(write, path):
    write([1, np.nan, 200_000])
    read = h5loupe.open(path)["t"].to_xarray().values
    assert list(read[::2]) == list(cftime.num2date([1, 200_000], UNITS))


def test_nanoseconds_stay_exact_beside_a_fill_value(write, times):
    stamp = 1_700_000_000_123_456_789
    write([stamp, -1, stamp + 1], units="nanoseconds since 1970-01-01", _FillValue=-1)
    expected = np.array([stamp, "NaT", stamp + 1], "M8[ns]")
    np.testing.assert_array_equal(times().values, expected)


def test_a_number_that_is_no_time_is_named(write, times):
    write([0, 1e30, 3])
    with pytest.raises(h5loupe.errors.ConversionError, match=r"/t holds .* decode=False"):
        times().load()


def test_the_explorer_names_a_number_that_is_no_time(write, path):
    write([0, 1e30, 3])
    with pytest.raises(h5loupe.errors.ConversionError, match=r"/t holds .* decode=False"):
        h5loupe.open(path)["t"].to_xarray().load()
    with h5loupe.explore(path, "/t") as explorer:
        explorer.wait()
        assert "out of range as a time" in explorer.error
