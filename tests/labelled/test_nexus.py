import h5py
import numpy as np
import pytest
import xarray as xr

import h5loupe
from h5loupe.labelled.default import default_path

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def plot(path, writing):
    """Writes an NXdata group, and gives its signal from `to_xarray` and from the engine."""

    def write(fields, attrs, field_attrs=()):
        with writing() as f:
            f.create_group("entry").attrs["NX_class"] = "NXentry"
            f["entry/bigger"] = np.zeros((50, 50))
            group = f.create_group("entry/plot")
            group.attrs.update({"NX_class": "NXdata", **attrs})
            group.update(fields)
            for name, values in dict(field_attrs).items():
                group[name].attrs.update(values)
        file = h5loupe.open(path)
        assert default_path(file.store) == "/entry/plot/counts"
        array = file["entry/plot/counts"].to_xarray()
        dataset = xr.open_dataset(path, engine="h5loupe", group="entry/plot")
        xr.testing.assert_identical(dataset.counts, array)
        return array, dataset

    return write


FIELDS = {"counts": np.arange(6).reshape(2, 3), "y": [0.1, 0.2], "x": [5, 6, 7]}


@pytest.mark.parametrize(
    ("attrs", "field_attrs"),
    [
        ({"signal": "counts", "axes": ["y", "x"]}, {}),
        ({"signal": np.array([b"counts"]), "axes": np.array([b"y", b"x"]), "x_indices": "1"}, {}),
        ({"signal": "counts", "axes": ["y", "x"], "y_indices": 1, "x_indices": 0}, {}),
        ({}, {"counts": {"signal": 1, "axes": "y:x"}}),
        ({}, {"counts": {"signal": np.bytes_("1"), "axes": np.bytes_("[y,x]")}}),
        ({}, {"counts": {"signal": 1}, "x": {"axis": 1}, "y": {"axis": "2"}}),
    ],
)
def test_old_and_new_forms_give_the_same_axes(plot, attrs, field_attrs):
    array, _ = plot(FIELDS, attrs, field_attrs)
    assert array.dims == ("y", "x")
    assert array.sel(y=0.2, x=6) == 4


def test_units_errors_and_further_coordinates(plot):
    more = {"counts_errors": np.ones((2, 3)), "angle": np.eye(2, 3), "monitor": np.zeros((2, 3))}
    attrs = {"signal": "counts", "axes": [".", "x"], "angle_indices": [0, 1], "y_indices": 0}
    array, dataset = plot(FIELDS | more, attrs, {"x": {"units": np.array([b"mm"])}})
    assert array.x.units == "mm"
    assert array.angle.dims == dataset.counts_errors.dims == dataset.monitor.dims == array.dims
    assert array.y.dims == ("dim_0_2",)
    assert array.encoding["h5loupe_errors"] == "/entry/plot/counts_errors"


def test_bin_edges_give_centres_and_stay_available(plot):
    array, dataset = plot(FIELDS | {"x": [0, 1, 3, 7]}, {"signal": "counts", "axes": ["y", "x"]})
    assert array.x.values.tolist() == [0.5, 2, 5]
    assert dataset.x_edges.values.tolist() == [0, 1, 3, 7]


@pytest.mark.parametrize(
    ("fields", "attrs"),
    [
        ({"x": np.arange(9)}, {"axes": ["y", "x"]}),
        ({}, {"axes": ["y", "absent"]}),
        ({"x": [1, 2]}, {"axes": ["y", "x"], "x_indices": 5}),
        ({"counts": np.eye(2), "x": [1, 2]}, {"axes": ["y", "x"], "x_indices": 0}),
    ],
)
def test_an_axis_in_doubt_is_left_out(plot, fields, attrs):
    with pytest.warns(UserWarning, match="NeXus axis"):
        array, _ = plot(FIELDS | fields, {"signal": "counts", **attrs})
    assert list(array.coords) == ["y"]
    assert array.y.dims == array.dims[:1]


def histogram(path, writing, edges, **attrs):
    with writing() as f:
        f.attrs.update(NX_class="NXdata", signal="counts", axes="x")
        f["counts"], f["x"] = [5, 6], edges
        f["x"].attrs.update(attrs)
    return h5loupe.open(path)["counts"].to_xarray()


def test_a_missing_bin_edge_is_found_in_its_own_precision(path, writing):
    counts = histogram(path, writing, np.float32([0, 1, -9999.9]), _FillValue=-9999.9)
    np.testing.assert_array_equal(counts.x, [0.5, np.nan])


def test_bin_edges_whose_sign_is_to_be_ignored_give_no_centres(path, writing):
    with pytest.warns(UserWarning, match="_Unsigned"):
        assert not histogram(path, writing, np.int8([100, -100, -50]), _Unsigned="true").coords


def test_the_default_chain_is_followed_and_a_loop_ends(path, writing):
    with writing() as f:
        for name in "ab":
            f[f"{name}/plot/v"] = [1]
            f[name].attrs.update(NX_class="NXentry", default="plot")
            f[f"{name}/plot"].attrs.update(NX_class="NXdata", signal="v")
        f.attrs["default"] = np.array([b"b"])
    assert default_path(h5loupe.open(path).store) == "/b/plot/v"
    with writing("a") as f:
        f["loop"] = h5py.SoftLink("/")
        f.attrs["default"] = "loop"
    assert default_path(h5loupe.open(path).store).endswith("/plot/v")


def default_plot(file):
    file = h5loupe.open(file)
    return file[default_path(file.store)].to_xarray()


def test_a_simple_plot_in_the_corpus(corpus):
    counts = default_plot(corpus / "punx/verysimple.nx5")
    assert (counts.dims, counts.shape) == (("two_theta",), (15,))
    assert counts[:2].values.tolist() == [1193, 4474]
    assert counts.two_theta.values[0] == pytest.approx(18.9094)


def test_bin_edges_in_the_corpus(corpus):
    data = default_plot(corpus / "punx/chopper.nxs")
    assert dict(data.sizes) == {"polar_angle": 148, "time_of_flight": 750}
    with h5py.File(corpus / "punx/chopper.nxs") as f:
        edges = f["entry/data/time_of_flight"][:]
    np.testing.assert_allclose(data.time_of_flight, (edges[1:] + edges[:-1]) / 2)


def test_contradicting_indices_in_the_corpus(corpus):
    data = default_plot(corpus / "punx/example_mapping.nxs")
    assert data.dims == ("x_stage_set", "y_stage_set", "t_stage_set", "energy")
    with h5py.File(corpus / "punx/example_mapping.nxs") as f:
        for name in (*data.dims, "x_stage"):
            np.testing.assert_array_equal(data[name], f["entry1/data"][name])
