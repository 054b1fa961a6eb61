"""Small reads in a loop, which are planned once."""

import h5py
import hdf5plugin
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import h5loupe
from h5loupe.hdf5.versions import Version
from h5loupe.reader import codecs
from h5loupe.reader.cache import decoded_chunks
from tests.reader.strategies import indexed_like_h5py, keys, random_array

pytestmark = pytest.mark.usefixtures("always_cache")

TYPES = ["u1", ">i2", "<f2", ">f8", "?", [("a", ">i2"), ("b", "u1", (3,))], (">i2", (2,))]
BY_LIBHDF5 = dict(hdf5plugin.Bitshuffle(cname="zstd"))
FILTERS = [{}, {"compression": 1, "shuffle": True}, {"fletcher32": True}, BY_LIBHDF5]
STORAGE = {
    "contiguous": {},
    "unfiltered": {"chunks": (16, 16)},
    "gzip": {"chunks": (16, 16), "compression": 1},
    "libhdf5": {"chunks": (16, 16), "scaleoffset": 0},
}
each_storage = pytest.mark.parametrize("options", STORAGE.values(), ids=STORAGE)
PICTURE = np.arange(50 * 70, dtype="i4").reshape(50, 70)


def planned(path, values=PICTURE, **options):
    with h5py.File(path, "w") as f:
        f.create_dataset("x", data=values, **options)
    dataset = h5loupe.open(path)["x"]
    assert dataset[0, 0] == dataset[0, 0] == values[0, 0]
    return dataset


def linked(folder, kind, options):
    """The picture's rows lie in two other files, or in one that a third file links to."""
    for name, values in (("top", PICTURE[:25]), ("bottom", PICTURE[25:]), ("all", PICTURE)):
        planned(folder / f"{name}.h5", values, **options)
    with h5py.File(folder / "between.h5", "w") as f:
        f["x"] = h5py.ExternalLink("all.h5", "x")
    with h5py.File(folder / "file.h5", "w") as f:
        if kind == "link":
            f["x"] = h5py.ExternalLink("between.h5", "x")
        else:
            layout = h5py.VirtualLayout(PICTURE.shape, PICTURE.dtype)
            layout[:25] = h5py.VirtualSource("top.h5", "x", (25, 70))
            layout[25:] = h5py.VirtualSource("bottom.h5", "x", (25, 70))
            f.create_virtual_dataset("x", layout)
    dataset = h5loupe.open(folder / "file.h5")["x"]
    np.testing.assert_array_equal([dataset[row] for row in range(3)], PICTURE[:3])
    return dataset


@st.composite
def crops(draw, shape):
    parts = []
    for size in shape:
        index, end = st.integers(-size, size - 1), st.none() | st.integers(-size - 2, size + 2)
        parts.append(draw(index | index.map(np.int16) | st.builds(slice, end, end)))
    start = draw(st.integers(0, len(shape)))
    stop = draw(st.integers(start, len(shape)))
    return tuple(parts) if draw(st.booleans()) else (*parts[:start], ..., *parts[stop:])


@settings(max_examples=150)
@given(data=st.data())
def test_any_crops_of_any_layout(tmp_path_factory, data):
    shape = tuple(data.draw(st.lists(st.integers(1, 24), min_size=2, max_size=3)))
    dtype, options = np.dtype(data.draw(st.sampled_from(TYPES))), {}
    if data.draw(st.integers(0, 3)):
        chunks = tuple(data.draw(st.integers(-(-size // 4), size)) for size in shape)
        options = {"chunks": chunks, **data.draw(st.sampled_from(FILTERS))}
    written = data.draw(st.sampled_from([shape[0], shape[0], -(-shape[0] // 2)]))
    path = tmp_path_factory.mktemp("crops") / "file.h5"
    with h5py.File(path, "w") as f:
        x = f.create_dataset("x", shape, dtype, **options)
        x[:written] = random_array(shape + dtype.shape, dtype.base)[:written]
        whole = x[...]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Version, "settled", True)
        patch.setattr(h5loupe.limits, "cache_bytes", data.draw(st.sampled_from([2**28, 2**12])))
        store = h5loupe.open(path).store
        samples = crops(shape[:1]).filter(lambda key: ... not in key)
        any_key = crops(shape) | samples | keys(shape)
        wanted = data.draw(st.lists(any_key, min_size=4, max_size=12))
        for key in [(0, 0), (0, 0), *wanted, ...]:
            found, expected = store.read("/x", key), indexed_like_h5py(whole, key, len(shape))
            assert (found.dtype, found.shape) == (whole.dtype.newbyteorder("="), expected.shape)
            np.testing.assert_array_equal(found, expected)
            found[...] = np.zeros((), found.dtype)  # It must not be a view of the cache.


@each_storage
def test_crops_are_not_planned_for_again(tmp_path, monkeypatch, options):
    dataset = planned(tmp_path / "file.h5", **options)
    np.testing.assert_array_equal(dataset[1:, 1:], PICTURE[1:, 1:])
    monkeypatch.delattr(type(dataset.store), "consistently")
    for key in (np.s_[49, -1], np.s_[10:40, 15:33], np.s_[..., 69], np.s_[3, 60:99]):
        np.testing.assert_array_equal(dataset[key], PICTURE[key], strict=True)


@each_storage
def test_crops_are_never_stale(tmp_path, options):
    path, key = tmp_path / "file.h5", np.s_[10:20, 10:20]
    dataset = planned(path, **options)
    np.testing.assert_array_equal(dataset[key], PICTURE[key])
    with h5py.File(path, "a") as f:
        f["x"][key] = 7
        assert (dataset[key] == 7).all()
    assert all((dataset[key] == 7).all() for _ in range(3))
    planned(tmp_path / "new.h5", PICTURE[:15] + 1, **options | {"maxshape": (99, 70)})
    (tmp_path / "new.h5").replace(path)
    np.testing.assert_array_equal(dataset[key], PICTURE[:15][key] + 1)


@each_storage
def test_a_bad_key_is_still_explained(tmp_path, options):
    dataset = planned(tmp_path / "file.h5", **options)
    for key in ((50, 0), (0, -71), (0, True), (0, 1.0), (0, 0, 0), (..., 0, ...), (0, "a")):
        with pytest.raises(h5loupe.Error):
            dataset[key]


def test_a_damaged_chunk_is_named_and_its_neighbours_still_read(tmp_path):
    path = tmp_path / "file.h5"
    with h5py.File(path, "w") as f:
        x = f.create_dataset("x", data=PICTURE, **STORAGE["gzip"])
        x.id.write_direct_chunk((16, 32), b"not a gzip stream")
    dataset = h5loupe.open(path)["x"]
    assert [dataset[16, column] for column in (0, 1, 2, 48)] == list(PICTURE[16, [0, 1, 2, 48]])
    with pytest.raises(h5loupe.Error, match=r"chunk at \(16, 32\) is bad"):
        dataset[10:20, 30:40]


def test_crops_and_large_reads_decode_a_chunk_only_once(tmp_path, monkeypatch):
    values = np.arange(512 * 512).reshape(512, 512)
    dataset = planned(tmp_path / "file.h5", values, chunks=(256, 256), compression=1)
    np.testing.assert_array_equal(dataset[300:310, 250:260], values[300:310, 250:260])
    np.testing.assert_array_equal(dataset[:9:2, 300], values[:9:2, 300])
    monkeypatch.delattr(codecs, "decode")
    assert dataset[7, 400] == values[7, 400]
    np.testing.assert_array_equal(dataset[...], values)


def test_chunks_that_a_crop_uses_up_are_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(h5loupe.limits, "cache_bytes", 2 * PICTURE.nbytes)
    decoded_chunks.drop()
    dataset = planned(tmp_path / "file.h5", **STORAGE["gzip"])
    before = decoded_chunks.size
    np.testing.assert_array_equal(dataset[16:48, 16:32], PICTURE[16:48, 16:32])
    assert decoded_chunks.size == before


@pytest.mark.parametrize(
    "options",
    [
        {"chunks": (1, 35), "compression": 1},
        {"chunks": (1, 70), "compression": 1},
        {"chunks": (1, 70), "scaleoffset": 0},
        {"chunks": (1, 70), **hdf5plugin.LZ4()},
    ],
    ids=["split", "gzip", "libhdf5", "lz4"],
)
def test_samples_are_not_planned_for_again(tmp_path, monkeypatch, options):
    dataset = planned(tmp_path / "file.h5", **options)
    array = dataset.to_xarray()
    np.testing.assert_array_equal(dataset[2], PICTURE[2])
    monkeypatch.delattr(type(dataset.store), "consistently")
    for key in (49, np.s_[10:18], np.s_[7, :]):
        np.testing.assert_array_equal(dataset[key], PICTURE[key], strict=True)
        np.testing.assert_array_equal(array.variable[key].values, PICTURE[key], strict=True)
    np.testing.assert_array_equal(dataset.read((3, 0), (2, 70)), PICTURE[3:5], strict=True)


@pytest.mark.parametrize("compression", [None, 1])
def test_a_dataset_that_is_not_full_yet_is_planned_for_too(tmp_path, monkeypatch, compression):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        options = {"chunks": (1, 70), "fillvalue": -1, "compression": compression}
        f.create_dataset("x", (60, 70), "i4", **options)[5:55] = PICTURE
        expected = f["x"][...]
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    for key in (5, 6, 0, 59, [6, 59, 20], np.s_[3:7], np.s_[53:57, 4]):
        np.testing.assert_array_equal(dataset[key], expected[key], strict=True)
    monkeypatch.delattr(type(dataset.store), "consistently")
    np.testing.assert_array_equal(dataset[30], expected[30], strict=True)


@pytest.mark.parametrize("compression", [None, 1])
def test_references_and_tables_of_text_are_not_planned_for_again(
    tmp_path, monkeypatch, compression
):
    paths = np.array([[f"/{number}", f"/{number}/é"] for number in range(100)], object)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        references = [[f.create_group(path).ref for path in row] for row in paths]
        f.create_dataset("texts", data=paths, dtype=h5py.string_dtype(), compression=compression)
        f.create_dataset("cells", data=references, dtype=h5py.ref_dtype, compression=compression)
    for name in ("texts", "cells"):
        dataset = h5loupe.open(tmp_path / "file.h5")[name]
        assert [dataset[row, 0] for row in (0, 1, 2, 99)] == ["/0", "/1", "/2", "/99"]
        with monkeypatch.context() as patch:
            patch.delattr(type(dataset.store), "consistently")
            for key in (70, np.s_[60:68], np.s_[5:9, 1]):
                np.testing.assert_array_equal(dataset[key], paths[key], strict=True)


@pytest.mark.parametrize("name", ["x", "link"])
def test_writes_that_have_not_touched_the_disk_are_seen(tmp_path, name):
    path = tmp_path / "paged.h5"
    with h5py.File(path, "w", fs_strategy="page", fs_page_size=4096) as f:
        f.create_dataset("x", data=PICTURE, **STORAGE["gzip"])
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["link"] = h5py.ExternalLink("paged.h5", "x")
    dataset = h5loupe.open(path if name == "x" else tmp_path / "file.h5")[name]
    assert [dataset[0, column] for column in range(3)] == [0, 1, 2]
    with h5py.File(path, "r+", page_buf_size=2**16) as f:
        unflushed = f["x"]
        unflushed[0, 0] = 7
        assert dataset[0, 0] == 7


def test_a_sample_is_read_though_its_neighbour_is_damaged(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        x = f.create_dataset("x", data=PICTURE, chunks=(1, 70), scaleoffset=0, compression=1)
        x.id.write_direct_chunk((49, 0), b"not a gzip stream")
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    np.testing.assert_array_equal([dataset[row] for row in range(5)], PICTURE[:5])
    with pytest.raises(h5loupe.Error, match=r"chunk at \(49, 0\) is bad"):
        dataset[49]


@each_storage
@pytest.mark.parametrize("key", [40, np.s_[30:34, 5:9]], ids=str)
@pytest.mark.parametrize(("kind", "holder"), [("link", "all.h5"), ("virtual", "bottom.h5")])
def test_values_in_other_files_are_planned_for_and_never_stale(
    tmp_path, monkeypatch, options, key, kind, holder
):
    dataset = linked(tmp_path, kind, options)
    np.testing.assert_array_equal(dataset[key], PICTURE[key])
    with monkeypatch.context() as patch:
        patch.delattr(type(dataset.store), "consistently")
        np.testing.assert_array_equal(dataset[key], PICTURE[key])
    with h5py.File(tmp_path / holder, "a") as f:
        unflushed, shape = f["x"], f["x"].shape
        unflushed[...] = 7
        assert (dataset[key] == 7).all()
    assert all((dataset[key] == 7).all() for _ in range(3))
    planned(tmp_path / "new.h5", np.full(shape, 8), **options)
    (tmp_path / "new.h5").replace(tmp_path / holder)
    assert all((dataset[key] == 8).all() for _ in range(3))
    (tmp_path / holder).unlink()
    with pytest.raises(h5loupe.Error):
        dataset[key]


@each_storage
@pytest.mark.parametrize("changed", ["file.h5", "between.h5"])
def test_a_link_that_was_redirected_is_followed_anew(tmp_path, options, changed):
    dataset = linked(tmp_path, "link", options)
    with h5py.File(tmp_path / "new.h5", "w") as f:
        f["x"] = h5py.ExternalLink("bottom.h5", "x")
    (tmp_path / "new.h5").replace(tmp_path / changed)
    np.testing.assert_array_equal(dataset[2], PICTURE[27])


def test_a_change_behind_a_link_is_noticed_after_an_unrelated_one(tmp_path):
    linked(tmp_path, "link", {})
    with h5py.File(tmp_path / "file.h5", "a") as f:
        f["other"] = h5py.ExternalLink("top.h5", "x")
    file = h5loupe.open(tmp_path / "file.h5")
    dataset = file["x"]
    assert [dataset[0, 1], dataset[0, 2], file["other"][0, 3]] == [1, 2, 3]
    (tmp_path / "top.h5").unlink()
    revision = file.store.revision()
    assert dataset[0, 4] == 4
    (tmp_path / "bottom.h5").replace(tmp_path / "all.h5")
    assert file.store.revision() > revision


def test_a_link_redirected_within_one_file_does_not_meet_the_old_chunks(tmp_path):
    values = np.arange(200 * 200).reshape(200, 200)
    with h5py.File(tmp_path / "holder.h5", "w") as f:
        for name, sign in (("a", 1), ("b", -1)):
            f.create_dataset(name, data=sign * values, chunks=(100, 100), compression=1)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["x"] = h5py.ExternalLink("between.h5", "x")
    for name, sign in (("a", 1), ("b", -1)):
        with h5py.File(tmp_path / "new.h5", "w") as f:
            f["x"] = h5py.ExternalLink("holder.h5", name)
        (tmp_path / "new.h5").replace(tmp_path / "between.h5")
        assert h5loupe.open(tmp_path / "file.h5")["x"][0, 5] == 5 * sign


def test_a_raw_file_behind_a_virtual_dataset_is_never_stale(tmp_path):
    PICTURE.tofile(tmp_path / "raw.bin")
    with h5py.File(tmp_path / "file.h5", "w") as f:
        raw = f.create_dataset("raw", (50, 70), "i4", external=[("raw.bin", 0, PICTURE.nbytes)])
        layout = h5py.VirtualLayout(raw.shape, raw.dtype)
        layout[:] = h5py.VirtualSource(".", "raw", raw.shape)
        f.create_virtual_dataset("x", layout)
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    np.testing.assert_array_equal([dataset[row] for row in range(4)], PICTURE[:4])
    (-PICTURE).tofile(tmp_path / "new.bin")
    (tmp_path / "new.bin").replace(tmp_path / "raw.bin")
    np.testing.assert_array_equal(dataset[4], -PICTURE[4])
