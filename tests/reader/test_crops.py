"""Pixels and patches in a loop, which are planned once."""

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
FILTERS = [{}, {"compression": 1, "shuffle": True}, {"fletcher32": True}, dict(hdf5plugin.LZ4())]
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
        wanted = data.draw(st.lists(crops(shape) | keys(shape), min_size=4, max_size=12))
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


def test_chunks_that_a_crop_uses_up_are_not_kept(tmp_path):
    dataset = planned(tmp_path / "file.h5", **STORAGE["gzip"])
    before = decoded_chunks.size
    np.testing.assert_array_equal(dataset[16:48, 16:32], PICTURE[16:48, 16:32])
    assert decoded_chunks.size == before
