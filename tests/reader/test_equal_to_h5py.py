"""Both read paths against h5py, over shapes, chunkings, types, fills and selections."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import h5py
import hdf5plugin
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imagecodecs import bitshuffle_decode

import h5loupe
from h5loupe.hdf5 import capi
from h5loupe.hdf5.versions import Version
from h5loupe.reader import sources, values
from tests.reader.strategies import indexed_like_h5py, keys, random_array

DTYPES = [
    *("u1", "<i2", ">i2", ">u4", "<i8", "<f2", ">f4", "<f8", ">c8", "?"),
    [("a", ">i2"), ("b", "<f8"), ("c", "u1", (3,))],
]
DIRECT = [
    {},
    {"compression": "gzip"},
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
    {"shuffle": True},
    {"fletcher32": True},
    {"compression": "lzf", "shuffle": True},
    dict(hdf5plugin.Zstd()),
    dict(hdf5plugin.Blosc()),
    dict(hdf5plugin.BZip2()),
    dict(hdf5plugin.LZ4()),
    dict(hdf5plugin.Bitshuffle()),
]
THROUGH_WORKER = [
    dict(hdf5plugin.Bitshuffle(cname="zstd")),
    {**hdf5plugin.Bitshuffle(cname="zstd"), "fletcher32": True},
]


@st.composite
def layouts(draw, longest):
    shape = tuple(draw(st.lists(st.integers(1, longest), min_size=1, max_size=3)))
    options = {}
    if draw(st.integers(0, 3)):
        options = dict(draw(st.sampled_from(DIRECT + THROUGH_WORKER)))
        options["chunks"] = tuple(draw(st.integers(max(n // 9, 1), n)) for n in shape)
        options["maxshape"] = tuple(draw(st.sampled_from([n, n + 7, None])) for n in shape)
    return shape, options


@pytest.mark.parametrize("longest", [9, 90])
@settings(max_examples=120)
@given(data=st.data())
def test_any_selection_of_any_layout(tmp_path_factory, longest, data):
    shape, options = data.draw(layouts(longest))
    dtype = np.dtype(data.draw(st.sampled_from(DTYPES)))
    source = random_array(shape, dtype)
    if data.draw(st.booleans()):
        options["fillvalue"] = source.ravel()[0]
    written = data.draw(
        st.sampled_from([np.s_[...], np.s_[...], np.s_[: shape[0] // 2], np.s_[:0]])
    )
    libver = data.draw(st.sampled_from(["earliest", "v110", "latest"]))
    path = tmp_path_factory.mktemp("layouts") / "file.h5"
    with h5py.File(
        path, "w", libver=libver, userblock_size=data.draw(st.sampled_from([0, 512]))
    ) as f:
        f.create_dataset("x", shape, dtype, **options)[written] = source[written]
    with h5py.File(path) as f:
        whole = f["x"][...]

    dataset = h5loupe.open(path)["x"]
    for key in (..., data.draw(keys(shape)), data.draw(keys(shape))):
        result, expected = dataset[key], indexed_like_h5py(whole, key)
        assert result.dtype == dtype.newbyteorder("=")
        assert result.shape == expected.shape
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("options", [None, *DIRECT], ids=str)
def test_common_storage_never_sends_values_through_the_worker(tmp_path, monkeypatch, options):
    source = random_array((40, 300, 300), ">f4").round(1)
    chunking = {} if options is None else {"chunks": (7, 128, 128), **options}
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("x", data=source, **chunking)
    monkeypatch.delattr(values, "_read_in_libhdf5")
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    for key in (..., np.s_[3], np.s_[4], np.s_[:, 5, 7], np.s_[::-3, 100:, [9, 2, 299]]):
        np.testing.assert_array_equal(dataset[key], indexed_like_h5py(source, key))


@settings(max_examples=60)
@given(data=st.data())
def test_text_and_user_handles_take_any_selection(tmp_path_factory, data):
    shape = tuple(data.draw(st.lists(st.integers(1, 12), min_size=1, max_size=3)))
    numbers = np.arange(np.prod(shape)).reshape(shape)
    chunks = data.draw(st.sampled_from([None, tuple(-(-n // 3) for n in shape)]))
    key = data.draw(keys(shape))
    expected = indexed_like_h5py(numbers, key)
    path = tmp_path_factory.mktemp("text") / "file.h5"
    with h5py.File(path, "w") as f:
        f.create_dataset("numbers", data=numbers, chunks=chunks)
        f.create_dataset("fixed", data=numbers.astype("S6"), chunks=chunks)
        f.create_dataset("variable", data=numbers.astype("S6").astype(object), chunks=chunks)
        np.testing.assert_array_equal(h5loupe.open(f)["numbers"][key], expected)
    for name in ("fixed", "variable"):
        result = np.asarray(h5loupe.open(path)[name][key], object)
        assert result.tolist() == expected.astype(str).tolist()


@pytest.mark.parametrize("compression", [None, 1])
@pytest.mark.parametrize(("depth", "each"), [(2, 1), (3, 1), (3, 2), (4, 2)])
def test_colours_in_chunks_of_their_own(tmp_path, monkeypatch, compression, depth, each):
    monkeypatch.setattr(Version, "settled", True)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        source = random_array((70, 40, 50, depth), ">i2")
        options = {"chunks": (32, 16, 16, each), "compression": compression, "fillvalue": -1}
        x = f.create_dataset("x", source.shape, source.dtype, **options)
        x[:32], x[32:, ..., :1] = source[:32], source[32:, ..., :1]
        expected = x[...]
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    for key in (..., np.s_[3, ..., 0], np.s_[:, ::3], np.s_[[1, 5, 69], :, 7:, ::-1], ...):
        np.testing.assert_array_equal(dataset[key], expected[key])


def test_a_chunk_that_skipped_its_filters(tmp_path):
    rows = np.arange(8000, dtype="i4").reshape(2, 4000)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        x = f.create_dataset("x", data=rows, chunks=(1, 4000), compression="gzip", shuffle=True)
        x.id.write_direct_chunk((1, 0), (-rows[1]).tobytes(), filter_mask=0b11)
    np.testing.assert_array_equal(h5loupe.open(tmp_path / "file.h5")["x"][...], [rows[0], -rows[1]])


def test_a_sparse_dataset_of_a_trillion_elements(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        x = f.create_dataset("x", (10**4,) * 3, "f4", chunks=(10, 10, 10), fillvalue=-1)
        x[2000, 3000, 4000] = 5
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    expected = np.full((10, 10, 10), -1)
    expected[2, 3, 4] = 5
    np.testing.assert_array_equal(dataset[::1000, ::1000, ::1000], expected)
    assert dataset.store.written_chunks("/x", 10).tolist() == [[2000, 3000, 4000]]


def test_more_chunks_than_are_listed_up_front(tmp_path):
    source = np.arange(60_000, dtype="u2").reshape(200, 300)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("x", data=source, chunks=(2, 3))
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    assert dataset[77, 5] == source[77, 5]
    np.testing.assert_array_equal(dataset[...], source)
    np.testing.assert_array_equal(dataset[::7, 4], source[::7, 4])


def test_results_are_not_views_of_the_cache(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("x", data=np.ones((4, 5000)), chunks=(4, 5000), compression="gzip")
        f.attrs["a"] = [1, 2]
    file = h5loupe.open(tmp_path / "file.h5")
    for _ in range(3):
        row, attribute = file["x"][1], file.attrs["a"]
        assert row.sum() == 5000
        assert attribute.tolist() == [1, 2]
        row[:], attribute[:] = 0, 0


def test_a_dataset_that_grows_along_its_last_axis(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w", libver="latest") as f:
        x = f.create_dataset("x", (4, 4), "i4", chunks=(2, 2), maxshape=(4, None))
        x[:, :2] = np.arange(1, 9).reshape(4, 2)
        expected = x[...]
    np.testing.assert_array_equal(h5loupe.open(tmp_path / "file.h5")["x"][...], expected)


@pytest.mark.parametrize("options", DIRECT[1:], ids=str)
@pytest.mark.parametrize("chunks", [(3, 5, 7), (16, 64, 40)])
def test_chunks_that_cannot_be_listed_are_still_decoded_here(
    tmp_path, monkeypatch, options, chunks
):
    source = random_array((20, 70, 90), ">f4").round(1)
    with h5py.File(tmp_path / "file.h5", "w", libver="latest") as f:
        f.create_dataset("x", data=source, chunks=chunks, maxshape=(20, 70, None), **options)
    monkeypatch.delattr(values, "_read_in_libhdf5")
    monkeypatch.delattr(values, "IndexedChunks")
    monkeypatch.setattr(Version, "settled", True)
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    for key in (np.s_[3], np.s_[4], np.s_[:, 5, 7], np.s_[::-3, 60:, [9, 2, 89]], ...):
        np.testing.assert_array_equal(dataset[key], indexed_like_h5py(source, key))


def test_edge_chunks_stored_unfiltered(tmp_path):
    source = np.arange(10, dtype="i4")
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk((4,))
    creation.set_shuffle()
    capi._unwrapped("H5Pset_chunk_opts", ctypes.c_int, ctypes.c_int64, ctypes.c_uint)(
        creation.id, 2
    )
    with h5py.File(tmp_path / "file.h5", "w", libver="latest") as f:
        space = h5py.h5s.create_simple((10,))
        h5py.Dataset(h5py.h5d.create(f.id, b"x", h5py.h5t.NATIVE_INT32, space, creation))[:] = (
            source
        )
    np.testing.assert_array_equal(h5loupe.open(tmp_path / "file.h5")["x"][...], source)


def test_reads_need_no_preadv(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_read_at", sources._seek_and_read)
    values = np.arange(400_000).reshape(100, 4000)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["x"] = values
    np.testing.assert_array_equal(h5loupe.open(tmp_path / "file.h5")["x"][3:, 7], values[3:, 7])


@pytest.mark.parametrize("chunks", [(1, 700, 900), (4, 100, 300)])
def test_large_chunks_from_many_threads_and_again_from_the_cache(tmp_path, monkeypatch, chunks):
    monkeypatch.setattr(Version, "settled", True)
    expected = np.random.default_rng(0).integers(999, size=(6, 700, 900)).astype(">i4")
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("x", data=expected, chunks=chunks, compression="lzf", shuffle=True)
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    wanted = [*range(6), ..., np.s_[:, 5], np.s_[1:, ::3, 7:]] * 3
    with ThreadPoolExecutor(4) as pool:
        for key, read in zip(wanted, pool.map(dataset.__getitem__, wanted), strict=True):
            np.testing.assert_array_equal(read, expected[key])


@pytest.mark.parametrize("options", [{}, {"chunks": (1, 4, 5), "compression": "gzip"}])
def test_each_spelling_of_one_sample(tmp_path, monkeypatch, options):
    monkeypatch.setattr(Version, "settled", True)
    expected = np.arange(60).reshape(3, 4, 5)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("x", data=expected, **options)
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    for key in (0, np.int8(-1), (1,), np.s_[2, ...], np.s_[1, :, :], np.s_[1, :, 2], np.s_[1, ::2]):
        np.testing.assert_array_equal(dataset[key], expected[key], strict=True)
    for key in (3, True, np.s_[1, :, :, :], (9, ...)):
        with pytest.raises(h5loupe.Error):
            dataset[key]


SAMPLE_TYPES = [*DTYPES, "S5", h5py.string_dtype(), ("<i2", (2,))]


@settings(max_examples=150)
@given(data=st.data())
def test_many_small_reads_of_one_dataset(tmp_path_factory, data):
    shape = (data.draw(st.integers(1, 300)), *data.draw(st.lists(st.integers(1, 4), max_size=2)))
    dtype = np.dtype(data.draw(st.sampled_from(SAMPLE_TYPES)))
    expected = random_array(shape + dtype.shape, "i2" if dtype.kind in "SO" else dtype.base)
    options = {}
    if data.draw(st.integers(0, 3)):
        rows = data.draw(st.just(1) | st.integers(1, shape[0]))
        rest = shape[1:] if data.draw(st.booleans()) else (1,) * len(shape[1:])
        options = {"chunks": (rows, *rest), "compression": data.draw(st.sampled_from([None, 1]))}
    path = tmp_path_factory.mktemp("samples") / "file.h5"
    with h5py.File(path, "w") as f:
        stored = expected.astype("S5").astype(dtype) if dtype.kind in "SO" else expected
        f.create_dataset("x", shape, dtype, **options)[...] = stored
    if dtype.kind in "SO":
        expected = expected.astype(str).astype(object)
    index = st.integers(-shape[0], shape[0] - 1)
    run = st.builds(lambda start, count: slice(start, start + count), index, st.integers(0, 40))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Version, "settled", True)
        dataset = h5loupe.open(path)["x"]
        for key in [0, 0, *data.draw(st.lists(index | run | keys(shape), max_size=12))]:
            found, wanted = (
                dataset.store.read("/x", key),
                indexed_like_h5py(expected, key, len(shape)),
            )
            assert found.dtype == expected.dtype.newbyteorder("=")
            assert found.shape == wanted.shape
            np.testing.assert_array_equal(found, wanted)
            found[...] = np.zeros((), found.dtype)  # It must not be a view of the cache.


@pytest.mark.parametrize(
    "options",
    [{"dtype": ">f4"}, {"chunks": (50, 8)}, {"chunks": (50, 2), "compression": 1}, {"dtype": "S4"}],
    ids=str,
)
def test_a_data_loader_is_not_planned_for_again(tmp_path, monkeypatch, options):
    monkeypatch.setattr(Version, "settled", True)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        source = np.arange(800).reshape(100, 8).astype(options.get("dtype", "i4"))
        f.create_dataset("x", data=source, **options)
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    expected = [dataset[index] for index in (0, 1, 2, 99)]
    monkeypatch.delattr(type(dataset.store), "consistently")
    np.testing.assert_array_equal([*dataset[:3], dataset[-1]], expected)


@pytest.mark.parametrize("dtype", ["<f4", ">i2", "S3"])
@pytest.mark.parametrize("chunks", [None, (1, 16, 16), (700, 16, 16)], ids=str)
def test_listed_samples_and_crops_are_not_planned_for_again(tmp_path, monkeypatch, dtype, chunks):
    monkeypatch.setattr(Version, "settled", True)
    expected = np.random.default_rng(0).integers(999, size=(1000, 16, 16)).astype(dtype)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("x", data=expected, chunks=chunks)
    expected = expected.astype(str) if dtype == "S3" else expected
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    for _ in range(2):
        dataset[[0, 999]]
    monkeypatch.delattr(type(dataset.store), "consistently")
    wanted = [[999, 3, 3, -300, 699], np.array([0, 500], "u2"), np.array(7), np.s_[5, 2:9, ::-3]]
    if chunks != (1, 16, 16):
        wanted += [np.s_[10:50:3], np.s_[30:9:-4, 1], np.s_[[12, 9, 9], :, 4]]
    for key in wanted:
        np.testing.assert_array_equal(dataset[key], indexed_like_h5py(expected, key))


def test_listed_strings_come_from_the_cache_in_the_end_but_never_stale(tmp_path, monkeypatch):
    monkeypatch.setattr(Version, "settled", True)
    names = np.array([f"é{number}" for number in range(2000)], object)
    for file, texts in (("file.h5", names), ("new.h5", names[::-1])):
        with h5py.File(tmp_path / file, "w") as f:
            f.create_dataset("x", data=texts, dtype=h5py.string_dtype())
    dataset, key = h5loupe.open(tmp_path / "file.h5")["x"], [1999, 3, 700, 3, -900]
    for _ in range(8):
        np.testing.assert_array_equal(dataset[key], names[key], strict=True)
    with monkeypatch.context() as patch:
        patch.delattr(type(dataset.store), "consistently")
        np.testing.assert_array_equal(dataset[[701, 0]], names[[701, 0]], strict=True)
    (tmp_path / "new.h5").replace(tmp_path / "file.h5")
    np.testing.assert_array_equal(dataset[key], names[::-1][key], strict=True)


def test_a_bitshuffle_block_may_be_as_long_as_its_contents(tmp_path):
    """Blosc, which decodes them, takes that length to mean something else."""
    rng = np.random.default_rng(0)
    # From noise to zeros, so that the compressed lengths pass through the block's own.
    planes = rng.integers(0, 256, (64, 8192), "u1") * (np.arange(8192) >= np.arange(64)[:, None])
    source = np.stack([np.frombuffer(bitshuffle_decode(row.tobytes()), "u1") for row in planes])
    with h5py.File(tmp_path / "file.h5", "w") as f:
        x = f.create_dataset("x", data=source, chunks=(1, 8192), **hdf5plugin.Bitshuffle())
        assert 12 + 4 + 8192 in [x.id.get_chunk_info(row).size for row in range(64)]
    np.testing.assert_array_equal(h5loupe.open(tmp_path / "file.h5")["x"][...], source)
