"""After a rewrite a lazy array gives the new values or an error, never a mix of old and new."""

import pickle

import numpy as np
import pytest
import xarray as xr

import h5loupe

OPENERS = {
    "to_xarray": lambda path: h5loupe.open(path)["v"].to_xarray(),
    "engine": lambda path: xr.open_dataset(path, engine="h5loupe").v,
    "dask": lambda path: xr.open_dataset(path, engine="h5loupe", chunks={}).v,
    "pickled": lambda path: pickle.loads(pickle.dumps(h5loupe.open(path)["v"].to_xarray())),
}


@pytest.fixture(params=OPENERS.values(), ids=OPENERS)
def open_lazily(request):
    return request.param


@pytest.fixture
def write(writing):
    def write(values=(1, 2), x=(10, 20), x_units="m", **attrs):
        with writing() as f:
            f["v"], f["x"] = values, x
            f["v"].attrs.update({"scale_factor": 2.0, **attrs})
            f["x"].make_scale()
            f["x"].attrs["units"] = x_units
            f["v"].dims[0].attach_scale(f["x"])

    return write


@pytest.mark.parametrize("change", [{}, {"values": (5, 6, 7), "x": (10, 20, 30)}])
def test_new_values_under_the_same_labels_are_given(path, write, open_lazily, change):
    write()
    array = open_lazily(path)
    assert array[0] == 2
    write(**{"values": (5, 6)} | change)
    assert array.values.tolist() == [10, 12]


@pytest.mark.parametrize(
    "change",
    [
        {"scale_factor": 3.0},
        {"_FillValue": 1},
        {"x": (10, 21)},
        {"x_units": "km"},
        {"values": (1.0, 2.0)},
        {"values": (1,), "x": (10,)},
    ],
    ids=str,
)
def test_other_labels_are_an_error(path, write, open_lazily, change):
    write()
    array = open_lazily(path)
    write(**change)
    with pytest.raises(h5loupe.errors.ChangedError):
        array.load()


def test_a_shared_coordinate_is_watched_for_all_who_share_it(path, write, writing):
    write()
    with writing("a") as f:
        f.move("x", "scale")
        f["w"] = [3, 4]
        f["v"].dims[0].label = f["w"].dims[0].label = "t"
    borrower = xr.open_dataset(path, engine="h5loupe").w
    assert borrower.t.values.tolist() == [10, 20]
    with writing("a") as f:
        f["scale"][0] = 0
    with pytest.raises(h5loupe.errors.ChangedError):
        borrower.load()


def test_a_new_palette_is_not_mixed_with_old_pixels(path, writing):
    with writing() as f:
        f["v"], f["palette"] = np.uint8([[0]]), np.zeros((256, 3), "u1")
        f["v"].attrs.update(CLASS="IMAGE", PALETTE=f["palette"].ref)
    array = h5loupe.open(path)["v"].to_xarray()
    with writing("a") as f:
        f["palette"][0] = 9
    with pytest.raises(h5loupe.errors.ChangedError):
        array.load()


def test_an_open_handle_is_watched_too(write, writing):
    write()
    with writing("a") as f:
        array = h5loupe.open(f)["v"].to_xarray()
        f["v"][0] = 4
        assert array[0] == 8
        f["v"].attrs["scale_factor"] = 3.0
        with pytest.raises(h5loupe.errors.ChangedError):
            array.load()
