"""Dimension scales, labels, axistags and CF attributes in files that are not netCDF."""

import json

import h5py
import numpy as np
import pytest
import xarray as xr

import h5loupe
from h5loupe.labelled.arrays import exact_integers

FORMS = {
    "text": str,
    "bytes": lambda value: np.bytes_(str(value)),
    "array of bytes": lambda value: np.array([str(value).encode()]),
    "array": lambda value: np.array([value], h5py.string_dtype() if value == str(value) else None),
}


def attach(dataset, axis, name, values):
    scale = dataset.file.create_dataset(name, data=values)
    scale.make_scale()
    dataset.dims[axis].attach_scale(scale)


def test_a_label_names_an_axis_ahead_of_its_scale(path, writing):
    with writing() as f:
        data = f.create_dataset("data", data=np.zeros((2, 3, 4)))
        attach(data, 0, "axes/seconds", [0.5, 1.5])
        attach(data, 1, "metres", [3, 2, 1])
        attach(data, 1, "feet", [9, 6, 3])
        data.dims[1].label = "depth"
    for array in (
        h5loupe.open(path)["data"].to_xarray(),
        xr.open_dataset(path, engine="h5loupe")["data"],
        xr.open_datatree(path, engine="h5loupe")["data"],
    ):
        assert array.dims == ("seconds", "depth", "dim_2_4")
        assert array.sel(seconds=1.5).depth.values.tolist() == [3, 2, 1]
        assert array.feet.values.tolist() == [9, 6, 3]
        assert not array.attrs


def test_a_vector_named_as_a_label_is_its_coordinate(path, writing):
    with writing() as f:
        f["data"], f["x"], f["y"] = np.zeros((2, 3)), [5, 6], [1, 2, 3, 4]
        f["data"].dims[0].label, f["data"].dims[1].label = "x", "y"
    assert list(h5loupe.open(path)["data"].to_xarray().coords) == ["x"]
    dataset = xr.open_dataset(path, engine="h5loupe")
    assert list(dataset["data"].coords) == ["x"]
    assert dataset.x.values.tolist() == [5, 6]
    assert dataset.y.values.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("fault", ["length", "deleted"])
def test_a_scale_that_does_not_fit_is_not_used(path, writing, fault):
    with writing() as f:
        attach(f.create_dataset("data", data=[1, 2, 3]), 0, "x", [1, 2])
        if fault == "deleted":
            del f["x"]
    with pytest.warns(UserWarning, match="scale"):
        array = h5loupe.open(path)["data"].to_xarray()
    assert array.values.tolist() == [1, 2, 3]
    assert not array.coords


def test_an_unreadable_scale_costs_only_itself(path, writing):
    with writing() as f:
        scale = f.create_dataset("x", (3,), "f8", compression=32999, allow_unknown_filter=True)
        scale.id.write_direct_chunk((0,), b"?" * 24)
        scale.make_scale()
        f.create_dataset("data", data=[1, 2, 3]).dims[0].attach_scale(scale)
    with pytest.warns(UserWarning, match="32999"):
        assert h5loupe.open(path)["data"].to_xarray().values.tolist() == [1, 2, 3]
    with pytest.warns(UserWarning, match="32999"):
        assert list(xr.open_dataset(path, engine="h5loupe").load().variables) == ["data"]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_attributes_count_however_they_are_stored(path, writing, form):
    with writing() as f:
        f["t"] = np.array([2024, -9, 0], "i2")
        for name, value in {"scale_factor": 0.01, "add_offset": 275, "_FillValue": -9}.items():
            f["t"].attrs[name] = form(value)
        f["t"].attrs["axistags"] = form(json.dumps({"axes": [{"key": "x"}]}))
        f["day"] = [1]
        f["day"].attrs["units"] = form("days since 2000-01-01")
    file = h5loupe.open(path)
    for array in (file["t"].to_xarray(), xr.open_dataset(path, engine="h5loupe").t):
        assert array.dims == ("x",)
        np.testing.assert_allclose(array, [295.24, np.nan, 275], rtol=1e-6)
    assert file["day"].to_xarray().values == np.datetime64("2000-01-02")
    assert file["t"][...].tolist() == file["t"].to_xarray(decode=False).values.tolist()


@pytest.mark.parametrize(
    "attrs",
    [
        {"scale_factor": "high", "add_offset": 5},
        {"scale_factor": [1, 2]},
        {"_FillValue": "n/a"},
        {"units": "fortnights since breakfast"},
        {"coordinates": 7},
        {"axistags": "{"},
        {"axistags": '{"axes": [{"key": "y"}, {"key": "x"}]}'},
        {"DIMENSION_LABELS": ["y", "x"]},
    ],
    ids=str,
)
def test_a_malformed_attribute_leaves_the_plain_array_and_says_why(path, writing, attrs):
    with writing() as f:
        f.create_dataset("data", data=[1, 2, 3]).attrs.update(attrs)
        f.create_dataset("good", data=[1, 2, 3]).attrs["scale_factor"] = 2.0
    with pytest.warns(UserWarning, match="/data"):
        array = h5loupe.open(path)["data"].to_xarray()
    with pytest.warns(UserWarning, match="/data"):
        dataset = xr.open_dataset(path, engine="h5loupe")
    xr.testing.assert_identical(array, dataset["data"])
    assert (array.values.tolist(), array.dims) == ([1, 2, 3], ("dim_0_3",))
    assert array.attrs.keys() == attrs.keys()
    assert array.encoding["h5loupe_notes"]
    assert dataset.good.values.tolist() == [2, 4, 6]


@pytest.mark.parametrize("fill", [-999.9, "-999.9"])
def test_a_fill_value_is_matched_in_the_precision_of_the_data(path, writing, fill):
    with writing() as f:
        f.create_dataset("v", data=np.float32([1, -999.9])).attrs["missing_value"] = fill
    np.testing.assert_array_equal(h5loupe.open(path)["v"].to_xarray(), [1, np.nan])


def test_an_integer_scale_factor_does_not_truncate(path, writing):
    with writing() as f:
        f.create_dataset("v", data=[0.25, 9]).attrs.update(scale_factor=2, _FillValue=9)
    np.testing.assert_array_equal(h5loupe.open(path)["v"].to_xarray(), [0.5, np.nan])


def test_masked_integers_are_also_available_exactly(path, writing):
    values = [2**63 - 1, -1, 2**53 + 1]
    with writing() as f:
        f.create_dataset("ids", data=values).attrs["_FillValue"] = -1
        f.create_dataset("packed", data=[1]).attrs.update(_FillValue=-1, scale_factor=2.0)
        unsigned = f.create_dataset("unsigned", data=np.int8([-2, -1]))
        unsigned.attrs.update(_FillValue=np.int8(-1), _Unsigned="true")
    store = h5loupe.open(path).store
    for name, expected in {"/ids": (values, (-1,)), "/unsigned": ([254, 255], (255,))}.items():
        array, fills = exact_integers(store, name)
        assert (array.values.tolist(), fills) == expected
    assert exact_integers(store, "/packed") is None


def test_labels_and_scales_in_the_corpus(corpus):
    array = h5loupe.open(corpus / "pyfive/dim_scales.hdf5")["dset1"].to_xarray()
    assert array.dims == ("z", "y", "x")
    with h5py.File(corpus / "pyfive/dim_scales.hdf5") as f:
        for name, scale in {"z": "z1", "y": "y1", "x": "x1", "x2": "x2"}.items():
            np.testing.assert_array_equal(array[name], f[scale])


@pytest.mark.parametrize(
    ("dtype", "fill"), [("i8", -(2**63) + 2), ("u8", 2**64 - 2), ("i8", 2**60)]
)
def test_the_neighbours_of_a_large_fill_value_are_not_masked(path, dtype, fill):
    values = np.array([fill - 1, fill, fill + 1, 7], dtype)
    with h5py.File(path, "w") as f:
        f.create_dataset("x", data=values).attrs["_FillValue"] = values[1]
    expected = np.where(values == values[1], np.nan, values)
    for array in (h5loupe.open(path)["x"].to_xarray(), xr.open_dataarray(path, engine="h5loupe")):
        np.testing.assert_allclose(array, expected, rtol=1e-15)
        np.testing.assert_allclose(array[[2, 1]], expected[[2, 1]], rtol=1e-15)
