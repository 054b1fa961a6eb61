import copy
import pickle
import warnings

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import h5loupe
from h5loupe.labelled.lazy import is_untouched
from h5loupe.reader.store import Store


@pytest.fixture
def reads(monkeypatch):
    """The path and the size of each read."""
    seen, read = [], Store.read

    def spy(store, path, *args, **options):
        values = read(store, path, *args, **options)
        seen.append((path, values.size))
        return values

    monkeypatch.setattr(Store, "read", spy)
    return seen


def test_it_is_registered_and_never_guessed(path, writing):
    with writing() as f:
        f["data"] = [1]
    assert not xr.backends.list_engines()["h5loupe"].guess_can_open(path)


def test_opening_reads_nothing_and_indexing_only_what_it_needs(path, writing, reads):
    values = np.arange(3000).reshape(1000, 3)
    with writing() as f:
        f.create_dataset("data", data=values, chunks=(10, 3)).attrs["scale_factor"] = 2.0
        f.create_dataset("words", data=["a", "b"]).attrs["note"] = "text"
    dataset = xr.open_dataset(path, engine="h5loupe")
    assert "data" in repr(dataset.copy(deep=True)) + dataset._repr_html_()
    assert reads == []
    np.testing.assert_array_equal(dataset["data"][[900, 3, 3], 1], values[[900, 3, 3], 1] * 2)
    assert reads in ([("/data", 2)], [("/data", 3)])


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    path, values = tmp_path_factory.mktemp("cube") / "cube.h5", np.arange(120).reshape(4, 5, 6)
    with h5py.File(path, "w") as f:
        f.create_dataset("chunked", data=values, chunks=(3, 2, 4), compression="gzip")
        f.create_dataset("array_type", (4,), ("i8", (5, 6)))[...] = values
    return h5loupe.open(path), values


def indices(length):
    position = st.integers(-length, length - 1)
    return position | st.slices(length) | st.lists(position, max_size=4).map(lambda n: np.int64(n))


@settings(max_examples=60)
@given(key=st.tuples(indices(4), indices(5), indices(6)))
def test_lazy_indexing_equals_indexing_in_memory(cube, key):
    file, values = cube
    for dataset in file.values():
        np.testing.assert_array_equal(dataset.to_xarray()[key], xr.DataArray(values)[key])


def test_what_xarray_cannot_hold_is_left_out_with_one_warning(path, writing):
    with writing() as f:
        f["g/good"], f["g/null"] = [1, 2], h5py.Empty("f4")
        f["g/dangling"], f["g/loop"], f["g/type"] = h5py.SoftLink("/gone"), f["g"], np.dtype("i2")
    with pytest.warns(UserWarning, match="left out") as caught:
        tree = xr.open_datatree(path, engine="h5loupe")
    named = sorted(str(warning.message).split("'")[1] for warning in caught)
    assert named == ["/g/dangling", "/g/loop", "/g/null"]
    assert tree["g/good"].values.tolist() == [1, 2]
    with warnings.catch_warnings(action="error"):
        xr.open_dataset(path, engine="h5loupe", group="g", drop_variables=["null", "dangling"])


@pytest.mark.filterwarnings("ignore:.*xarray needs its name")
@settings(max_examples=40)
@given(
    st.dictionaries(
        st.tuples(st.sampled_from(["/", "/a/", "/a/b/", "/a/y/"]), st.sampled_from("xzvw")),
        st.tuples(
            st.lists(
                st.tuples(st.sampled_from(["x", "y", "z", ""]), st.integers(1, 2)), max_size=2
            ),
            st.integers(0, 1),
            st.booleans(),
        ),
        max_size=7,
    )
)
def test_any_mix_of_names_opens_and_keeps_values_and_coordinates(tmp_path_factory, layout):
    path = tmp_path_factory.mktemp("names") / "file.h5"
    expected = {}
    with h5py.File(path, "w") as f:
        for count, ((group, name), (axes, start, has_scale)) in enumerate(layout.items()):
            values = np.full([length for _, length in axes], 100 + count)
            dataset = f.create_dataset(group + name, data=values)
            for dim, (label, _) in zip(dataset.dims, axes, strict=True):
                dim.label = label
            scale = np.arange(axes[0][1]) + start if axes and has_scale else None
            if scale is not None:
                f.create_dataset(f"scales/{count}/x", data=scale).make_scale()
                dataset.dims[0].attach_scale(f[f"scales/{count}/x"])
            expected[dataset.name] = values, scale
    found = {}
    for node in xr.open_datatree(path, engine="h5loupe").subtree:
        for name, variable in node.variables.items():
            found.setdefault(variable.encoding["h5loupe_source"][1], node[name])
    for name, (values, scale) in expected.items():
        np.testing.assert_array_equal(found[name], values)
        if scale is not None:
            np.testing.assert_array_equal(found[name][found[name].dims[0]], scale)


def test_unnamed_dimensions_do_not_depend_on_their_neighbours(path, writing):
    with writing() as f:
        f["a"], f["b"], f["g/c"] = np.zeros((2, 2)), np.zeros(3), np.zeros((5, 2))
    tree = xr.open_datatree(path, engine="h5loupe")
    for name in ("a", "b", "g/c"):
        xr.testing.assert_identical(tree[name], h5loupe.open(path)[name].to_xarray())
    assert tree["g/c"].dims == ("dim_0_5", "dim_1_2")


def test_a_very_deep_tree_is_cut_with_a_warning(path, writing):
    with writing() as f:
        f["/".join(["g"] * 400) + "/x"] = 1
    with pytest.warns(UserWarning, match="too deep"):
        assert xr.open_datatree(path, engine="h5loupe").depth > 50


def test_links_that_multiply_paths_are_bounded(path, writing):
    with writing() as f:
        group = f
        for _ in range(20):
            group["b"] = group.create_group("a")
            group = group["a"]
    with pytest.warns(UserWarning, match="other names"):
        assert len(xr.open_groups(path, engine="h5loupe")) <= 20 * 8


def test_a_float16_scale_factor_does_not_overflow(path, writing):
    with writing() as f:
        f["x"] = np.int32([100_001, 3])
        f["x"].attrs["scale_factor"] = np.float16(2)
    assert xr.open_dataset(path, engine="h5loupe").x.values.tolist() == [200_002, 6]


def test_many_files_open_as_one(tmp_path):
    for day in range(3):
        with h5py.File(tmp_path / f"{day}.h5", "w") as f:
            f["run/day"], f["run/v"] = [day], [[day, -day]]
            f["run/day"].make_scale()
            f["run/v"].dims[0].attach_scale(f["run/day"])
    dataset = xr.open_mfdataset(str(tmp_path / "*.h5"), engine="h5loupe", group="run")
    assert dataset.v.values.tolist() == [[0, 0], [1, -1], [2, -2]]


def test_an_open_handle_is_read_in_place(path, writing):
    with writing() as f:
        f["g/data"] = [1, 2]
        assert xr.open_dataset(f, engine="h5loupe", group="g")["data"].values.tolist() == [1, 2]
        dataset = copy.deepcopy(xr.open_dataset(f["g"], engine="h5loupe"))
        assert pickle.loads(pickle.dumps(dataset.load()))["data"].values.tolist() == [1, 2]
    assert list(xr.open_dataset(h5loupe.open(path)["g"], engine="h5loupe")) == ["data"]


def test_an_array_knows_whether_it_was_rearranged(path, writing):
    with writing() as f:
        f.create_dataset("data", data=np.eye(3)).attrs["scale_factor"] = 2.0
    for array in (
        h5loupe.open(path)["data"].to_xarray(),
        xr.open_dataset(path, engine="h5loupe")["data"],
    ):
        assert is_untouched(array)
        assert is_untouched(array[:, :3])
        assert not any(map(is_untouched, (array[::-1], array[[0, 2, 1]], array.T, array + 1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "dta"}, "data"),
        ({"group": "data"}, "not a group"),
        ({"group": 3}, "must be a path"),
        ({"phony_dims": "sort"}, "no option phony_dims"),
    ],
)
def test_bad_arguments_are_named(path, writing, options, message):
    with writing() as f:
        f["data"] = [1]
    with pytest.raises(h5loupe.Error, match=message):
        xr.open_dataset(path, engine="h5loupe", **options)


@pytest.mark.filterwarnings("ignore")
def test_every_corpus_file_that_libhdf5_opens_is_a_tree(corpus):
    opened = 0
    for file in sorted(corpus.glob("*/*")):
        try:
            h5py.File(file).close()
        except OSError:
            continue
        assert repr(xr.open_datatree(file, engine="h5loupe")).startswith("<xarray.DataTree"), file
        opened += 1
    assert opened > 200
