"""netCDF-4 files open exactly as they do with xarray's netCDF4 engine."""

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import h5loupe

pytestmark = pytest.mark.filterwarnings(
    "ignore:Duplicate dimension names", "ignore:numpy.ndarray size"
)


def weather(path):
    rng = np.random.default_rng(0)
    kelvin = rng.uniform(270, 300, (4, 3, 5))
    kelvin[1, 2, 3] = np.nan
    times = pd.date_range("2020-02-27", periods=4)
    dataset = xr.Dataset(
        {
            "t": (("time", "y", "x"), kelvin, {"units": "K", "valid_range": [0.0, 400.0]}),
            "time_bnds": (("time", "nv"), np.stack([times, times + pd.Timedelta("1D")], 1)),
            "wet": (("y", "x"), kelvin[0] > 285),
            "lag": ("time", pd.to_timedelta([1, 2, None, 4], "h")),
            "crs": ((), 0, {"names": ["a", "bc"], "blank": "", "none": np.array([], "i4")}),
        },
        {
            "time": ("time", times, {"bounds": "time_bnds"}),
            "y": [30.0, 20.0, 10.0],
            "lat": (("y", "x"), rng.random((3, 5))),
            "height": 2.0,
        },
        {"title": "météo", "version": 3},
    )
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -9999}
    encoding = {"t": {**packing, "zlib": True}, "time": {"units": "days since 2020-01-01"}}
    dataset.to_netcdf(path, engine="netcdf4", encoding=encoding, unlimited_dims=["time"])


def texts(path, format="NETCDF4"):
    dataset = xr.Dataset(
        {
            "raw": ("station", np.array([b"ab", b"", b"c d "])),
            "chars": ("station", ["é", "xyz", ""]),
            "free": ("station", np.array(["one", "двa", ""], object)),
            "word": "alone",
        },
        {"station": ["oslo", "rome", "lima"], "code": ("station", np.array([b"O", b"RM", b"L"]))},
    )
    dataset.to_netcdf(path, engine="netcdf4", format=format, encoding={"chars": {"dtype": "S1"}})


def classic(path):
    texts(path, "NETCDF4_CLASSIC")


def uneven_records(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("record", None)
        file.createDimension("step", None)
        file.createDimension("x", 2)
        file.createVariable("record", "f8", ("record",))[:2] = [1, 2]
        file.createVariable("long", "i4", ("record", "x"))[:5] = np.arange(10).reshape(5, 2)
        file.createVariable("short", "i2", ("record", "x"), fill_value=-1)[:1] = 7
        file.createVariable("steps", "u1", ("step",))[:3] = 1
        file.createVariable("unwritten", "f4", ("step",))
        file.createVariable("names", str, ("record",))[0] = "first"
        file.createVariable("letters", "S1", ("step", "x"))[0] = [b"a", b"b"]


def odd_names(path):
    with netCDF4.Dataset(path, "w") as file:
        for name, length in {"x": 2, "y": 3, "z": 4}.items():
            file.createDimension(name, length)
        file.createVariable("x", "i4", ("x", "y"))[:] = np.arange(6).reshape(2, 3)
        file.createVariable("y", "i4", ("z",))[:] = np.arange(4)
        file.createVariable("covariance", "f4", ("z", "z"))[:] = np.eye(4)
        file.createVariable("big", ">f8", ("y",), endian="big", least_significant_digit=1)[:] = 1.25
        unsigned = file.createVariable("unsigned", "i1", ("y",), fill_value=-1)
        unsigned[:] = [-2, -1, 3]
        unsigned._Unsigned = "true"


def user_types(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("n", 3)
        cloud = file.createEnumType("u1", "cloud_t", {"clear": 0, "stratus": 1, "missing": 255})
        file.createVariable("cloud", cloud, ("n",), fill_value=255)[:2] = [1, 0]
        pair = file.createCompoundType(np.dtype([("a", "i4"), ("b", "f4")]), "pair_t")
        file.createVariable("pair", pair, ("n",))[:] = np.array([(1, 2)] * 3, pair.dtype)
        days = file.createVariable("day", "i4", ("n",))
        days[:] = [0, 59, 360]
        days.setncatts({"units": "days since 2001-01-01", "calendar": "360_day"})


def groups(path):
    tree = xr.DataTree.from_dict(
        {
            "/": xr.Dataset({"a": ("x", [1, 2])}, {"x": [10, 20]}, {"level": 0}),
            "/one": xr.Dataset({"b": (("x", "y"), np.eye(2, 3))}, {"y": [1.5, 2.5, 3.5]}),
            "/one/deep": xr.Dataset({"c": ("y", [7, 8, 9])}),
            "/two": xr.Dataset({"b": ("y", [4.0])}, {"y": [0]}),
            "/empty": xr.Dataset(attrs={"why": "none"}),
        }
    )
    tree.to_netcdf(path, engine="netcdf4")


WRITERS = [weather, texts, classic, uneven_records, odd_names, user_types, groups]
OPTIONS = [
    {},
    {"decode_cf": False},
    {"mask_and_scale": False, "decode_coords": "all"},
    {"decode_times": False, "concat_characters": False, "drop_variables": ["lat", "raw"]},
]


@pytest.fixture(scope="module", params=WRITERS)
def written(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("netcdf") / "file.nc"
    request.param(path)
    return path


def assert_same_groups(path, **options):
    ours = xr.open_groups(path, engine="h5loupe", **options)
    theirs = xr.open_groups(path, engine="netcdf4", **options)
    assert list(ours) == list(theirs)
    for group, expected in theirs.items():
        with expected:
            xr.testing.assert_identical(ours[group], expected)
            assert list(ours[group].variables) == list(expected.variables)
            for name, variable in expected.variables.items():
                assert ours[group][name].dtype == variable.dtype.newbyteorder("="), name


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_engines_agree(written, options):
    assert_same_groups(written, **options)


@pytest.mark.parametrize("group", [None, "one", "/one/deep"])
def test_trees_and_groups_agree(path, group):
    groups(path)
    for opener in (xr.open_datatree, xr.open_dataset):
        with opener(path, engine="netcdf4", group=group) as expected:
            xr.testing.assert_identical(opener(path, engine="h5loupe", group=group), expected)
    assert_same_groups(path, group=group)


@pytest.mark.parametrize(
    ("write", "name"),
    [(weather, "t"), (weather, "time_bnds"), (classic, "chars"), (uneven_records, "short")],
)
def test_one_variable_is_as_in_the_dataset(path, write, name):
    write(path)
    array = h5loupe.open(path)[name].to_xarray()
    with xr.open_dataset(path, engine="netcdf4") as dataset:
        xr.testing.assert_identical(array, dataset[name])


def test_a_variable_finds_the_coordinate_of_an_outer_dimension(path):
    groups(path)
    assert h5loupe.open(path)["one/b"].to_xarray().x.values.tolist() == [10, 20]


def test_a_repeated_dimension_gets_a_second_name(path):
    odd_names(path)
    assert h5loupe.open(path)["covariance"].to_xarray().dims == ("z", "z_2")


def test_a_dataset_added_by_h5py_takes_no_values_from_a_placeholder(path):
    user_types(path)
    with h5py.File(path, "a") as f:
        f.create_dataset("added", data=np.ones((3, 2))).dims[0].attach_scale(f["n"])
    with pytest.warns(UserWarning, match="Not read as netCDF"):
        array = h5loupe.open(path)["added"].to_xarray()
    assert (array.dims, list(array.coords)) == (("n", "dim_1_2"), [])


def test_stored_values_stay_available(path):
    weather(path)
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        stored = file["t"][:]
    array = h5loupe.open(path)["t"].to_xarray(decode=False)
    assert (array.dims, array.dtype) == (("time", "y", "x"), np.int16)
    np.testing.assert_array_equal(array, stored)
    np.testing.assert_array_equal(xr.open_dataset(path, engine="h5loupe", decode=False).t, stored)


@pytest.mark.parametrize("write", [weather, texts, groups])
def test_what_is_read_can_be_written_again(path, write):
    write(path)
    tree = xr.open_datatree(path, engine="h5loupe")
    tree.to_netcdf(path.with_name("copy.nc"), engine="netcdf4")
    with xr.open_datatree(path.with_name("copy.nc"), engine="netcdf4") as copy:
        xr.testing.assert_equal(copy, tree)


def test_the_engines_agree_on_the_corpus(corpus):
    files = [*corpus.glob("*/*.nc"), corpus / "pyfive/h5netcdf_test.hdf5"]
    assert len(files) >= 6
    for file in files:
        assert_same_groups(file)


def test_a_placeholder_names_a_dimension_without_values(corpus):
    array = h5loupe.open(corpus / "pyfive/netcdf4_classic.nc")["var1"].to_xarray()
    assert array.dims == ("x",)
    assert not array.coords
