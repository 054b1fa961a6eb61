import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import h5loupe
from tests.reader.strategies import indexed_like_h5py, keys

UNLIMITED = h5py.h5s.UNLIMITED


def write(path, data, **options):
    with h5py.File(path, "w") as f:
        f.create_dataset("data", data=data, **options)
    return h5py.VirtualSource(path.name, "data", shape=data.shape, dtype=data.dtype)


def write_virtual(path, layout):
    with h5py.File(path, "w") as f:
        f.create_virtual_dataset("all", layout, fillvalue=-1)
    return path


@pytest.fixture(scope="module")
def patchwork(tmp_path_factory):
    """Strided, listed, reshaped, overlapping and converted mappings, with gaps between them."""
    folder = tmp_path_factory.mktemp("virtual")
    plane = write(folder / "plane.h5", np.arange(48).reshape(6, 8), compression="gzip")
    line = write(folder / "100%.h5", np.arange(100, 140, dtype=">i4"))
    line.path = "100%%.h5"
    wide = write(folder / "wide.h5", np.array([1e9, -1e9, 2.75, 0]))
    layout = h5py.VirtualLayout((5, 6, 8), "i2")
    layout[0] = plane
    layout[1, ::2, 1::2] = plane[3:, :4]
    layout[2:4, :5, :4] = line
    layout[4, [0, 1, 4], 2:6] = plane[::2, 4:]
    layout[0, 2, :4] = wide
    return write_virtual(folder / "master.h5", layout)


@settings(max_examples=80)
@given(key=keys((5, 6, 8)) | st.just(...))
def test_any_selection_equals_h5py(patchwork, key):
    with h5py.File(patchwork) as f:
        expected = indexed_like_h5py(f["all"][...], key)
    np.testing.assert_array_equal(h5loupe.open(patchwork)["all"][key], expected, strict=True)


@pytest.mark.parametrize(
    ("step", "rows"), [(2, 2), (3, 2), (2, 3)], ids=["full", "gaps", "overlaps"]
)
def test_many_sources_equal_h5py(tmp_path, step, rows):
    layout = h5py.VirtualLayout((39 * step + rows, 5), "i8")
    for number in np.random.default_rng(0).permutation(40):
        values = np.arange(rows * 5).reshape(rows, 5) + 100 * number
        source = write(tmp_path / f"{number}.h5", values, compression="gzip")
        layout[number * step : number * step + rows] = source
    path = write_virtual(tmp_path / "master.h5", layout)
    with h5py.File(path) as f:
        np.testing.assert_array_equal(h5loupe.open(path)["all"][...], f["all"][...], strict=True)


def test_a_missing_source_fails_only_its_region(tmp_path):
    layout = h5py.VirtualLayout((2, 2), "i8")
    layout[0] = write(tmp_path / "here.h5", np.array([11, 12]))
    layout[1] = h5py.VirtualSource("renamed.h5", "data", shape=(2,))
    dataset = h5loupe.open(write_virtual(tmp_path / "master.h5", layout))["all"]
    assert dataset[0].tolist() == [11, 12]
    with pytest.raises(h5loupe.Error, match=r"master\.h5:/all.*'renamed\.h5', which is missing"):
        dataset[...]
    write(tmp_path / "renamed.h5", np.array([1]))
    with pytest.raises(h5loupe.Error, match=r"renamed\.h5.* has the shape \(1,\)"):
        dataset[1]
    write(tmp_path / "renamed.h5", np.array([21, 22]))
    assert dataset[...].tolist() == [[11, 12], [21, 22]]


def test_a_source_reached_through_the_masters_own_link(tmp_path):
    write(tmp_path / "data_1.h5", np.arange(3))
    layout = h5py.VirtualLayout((3,), "i8")
    layout[:] = h5py.VirtualSource(".", "link", shape=(3,))
    with h5py.File(write_virtual(tmp_path / "master.h5", layout), "a") as f:
        f["link"] = h5py.ExternalLink("data_1.h5", "/data")
    dataset = h5loupe.open(tmp_path / "master.h5")["all"]
    assert dataset[...].tolist() == [0, 1, 2]
    (tmp_path / "data_1.h5").unlink()
    with pytest.raises(h5loupe.Error, match=r"data_1\.h5"):
        dataset[...]


def write_growing(path, source_name, source_space, block):
    space = h5py.h5s.create_simple((0, 3), (UNLIMITED, 3))
    space.select_hyperslab((0, 0), (UNLIMITED, 1), (block, 1), (block, 3))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, source_name, b"data", source_space)
    with h5py.File(path, "w") as f:
        h5py.h5d.create(f.id, b"all", h5py.h5t.NATIVE_INT64, space, creation)
    return h5loupe.open(path)["all"]


def test_a_numbered_series_grows_with_its_files(tmp_path):
    rows = np.arange(18).reshape(6, 3)
    write(tmp_path / "part-0.h5", rows[:2])
    dataset = write_growing(
        tmp_path / "master.h5", b"part-%b.h5", h5py.h5s.create_simple((2, 3)), 2
    )
    for count in (1, 2):
        write(tmp_path / f"part-{count}.h5", rows[2 * count : 2 * count + 2])
        assert dataset.shape == (2 * count + 2, 3)
        np.testing.assert_array_equal(dataset[...], rows[: 2 * count + 2])


def test_an_unlimited_mapping_grows_with_its_source(tmp_path):
    source_space = h5py.h5s.create_simple((0, 3), (UNLIMITED, 3))
    source_space.select_hyperslab((0, 0), (UNLIMITED, 1), (1, 1), (1, 3))
    write(tmp_path / "source.h5", np.ones((1, 3), "i8"))
    dataset = write_growing(tmp_path / "master.h5", b"source.h5", source_space, 1)
    rows = np.arange(12).reshape(4, 3)
    write(tmp_path / "source.h5", rows)
    np.testing.assert_array_equal(dataset[...], rows)
    (tmp_path / "source.h5").unlink()
    with pytest.raises(h5loupe.Error, match=r"source\.h5"):
        dataset[...]


def test_a_source_of_another_kind_is_not_passed_off_as_text(tmp_path):
    rows = np.array([np.arange(1), np.arange(2)], h5py.vlen_dtype("i8"))
    layout = h5py.VirtualLayout((2,), h5py.string_dtype())
    layout[:] = write(tmp_path / "rows.h5", rows)
    with h5py.File(tmp_path / "master.h5", "w") as f:
        f.create_virtual_dataset("all", layout)
    with pytest.raises(h5loupe.Error, match=r"rows\.h5:/?data holds"):
        h5loupe.open(tmp_path / "master.h5")["all"][...]


def test_a_dataset_that_is_its_own_source(tmp_path):
    layout = h5py.VirtualLayout((3,), "i8")
    layout[:] = h5py.VirtualSource(".", "all", shape=(3,))
    with pytest.raises(h5loupe.Error, match="loop"):
        h5loupe.open(write_virtual(tmp_path / "master.h5", layout))["all"][...]


def test_every_virtual_dataset_of_the_corpus(corpus):
    for path in sorted((corpus / "hdf5-vds").glob("*vds*.h5")):
        with h5py.File(path) as f:
            for name in f:
                np.testing.assert_array_equal(h5loupe.open(path)[name][...], f[name][...])
