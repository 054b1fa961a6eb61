"""Rows of variable length, which are read from the heap without libhdf5."""

import struct
import tracemalloc

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import h5loupe
from h5loupe.hdf5.versions import Version
from h5loupe.reader import sources, values
from tests.reader.strategies import indexed_like_h5py, keys, random_array

ELEMENTS = ["u1", "<i2", "<f4", "<f8", "<c16", "?", [("a", "<i2"), ("b", "u1")]]
LAYOUTS = [{}, {"chunks": True}, {"compression": "gzip", "shuffle": True}]


@settings(max_examples=80)
@given(data=st.data())
def test_any_rows_equal_what_was_written(tmp_path_factory, data):
    shape = tuple(data.draw(st.lists(st.integers(1, 9), min_size=1, max_size=2)))
    element = np.dtype(data.draw(st.sampled_from(ELEMENTS)))
    longest = data.draw(st.sampled_from([1, 5, 900, 30_000]))
    rng, source = np.random.default_rng(longest), np.empty(shape, object)
    path = tmp_path_factory.mktemp("heap") / "file.h5"
    with h5py.File(path, "w", userblock_size=data.draw(st.sampled_from([0, 512]))) as f:
        layout = data.draw(st.sampled_from(LAYOUTS))
        rows = f.create_dataset("x", shape, h5py.vlen_dtype(element), **layout)
        # Out of order, some twice, and among other objects of the heap.
        for number in [*rng.permutation(source.size), *rng.integers(source.size, size=3)]:
            place = np.unravel_index(number, shape)
            row = np.roll(random_array((rng.integers(longest + 1),), element), number)
            source[place] = rows[place] = row
            f.attrs[f"note {number % 4}"] = "text" * int(number)

    dataset = h5loupe.open(path)["x"]
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(values, "_read_in_libhdf5")
        patch.setattr(sources.LocalSource, "batch_bytes", data.draw(st.sampled_from([9000, 2**22])))
        patch.setattr(Version, "settled", True)
        for key in (..., data.draw(keys(shape)), *range(shape[0]), *range(-shape[0], 0)):
            numbers = indexed_like_h5py(np.arange(source.size).reshape(shape), key)
            read = dataset[key]
            found = read.ravel() if np.ndim(numbers) else [read]
            for row, number in zip(found, np.ravel(numbers), strict=True):
                np.testing.assert_array_equal(row, source.flat[number], strict=True)
            for row in found:
                row[...] = np.zeros((), element)  # It must not be a view of the cache.


@pytest.fixture
def ragged(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        rows = f.create_dataset("x", (2,), h5py.vlen_dtype("i2"))
        rows[0], rows[1] = [1, 2, 3], [4]
        return tmp_path / "file.h5", rows.id.get_offset()


@pytest.mark.parametrize(
    ("part", "offset", "replacement"),
    [
        ("pointer", 0, struct.pack("<I", 2**31)),
        ("pointer", 0, struct.pack("<I", 2)),
        ("pointer", 4, struct.pack("<Q", 2**63 + 8)),
        ("pointer", 4, struct.pack("<Q", 8)),
        ("pointer", 12, struct.pack("<I", 9)),
        ("heap", 0, b"LOCG"),
        ("heap", 8, struct.pack("<Q", 2**40)),
        ("heap", 24, struct.pack("<Q", 2**40)),
    ],
)
def test_damage_is_an_error_that_names_the_dataset(ragged, part, offset, replacement):
    path, pointer = ragged
    stored = bytearray(path.read_bytes())
    start = offset + (pointer if part == "pointer" else stored.index(b"GCOL"))
    stored[start : start + len(replacement)] = replacement
    path.write_bytes(stored)
    with pytest.raises(h5loupe.Error, match=r"file\.h5:/x"):
        h5loupe.open(path)["x"][...]


@pytest.mark.parametrize(("offset", "value"), [(0, 2**31), (0, 2), (4, 8), (12, 9), (12, 2)])
def test_a_bad_pointer_among_long_rows_fails_alone(tmp_path, monkeypatch, offset, value):
    monkeypatch.setattr(Version, "settled", True)
    path, source = tmp_path / "file.h5", [np.arange(n, dtype="i2") for n in (3000, 3001, 3002)]
    with h5py.File(path, "w") as f:
        pointers = f.create_dataset(
            "x", data=np.array(source, object), dtype=h5py.vlen_dtype("i2")
        ).id.get_offset()
    stored = bytearray(path.read_bytes())
    struct.pack_into("<I", stored, pointers + offset, value)
    path.write_bytes(stored)
    dataset = h5loupe.open(path)["x"]
    for index in (1, 2, 1):
        np.testing.assert_array_equal(dataset[index], source[index], strict=True)
    with pytest.raises(h5loupe.Error, match=r"file\.h5:/x"):
        dataset[0]


def test_a_file_with_short_addresses_is_left_to_libhdf5(tmp_path):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_sizes(4, 4)
    with h5py.File(h5py.h5f.create(bytes(tmp_path / "file.h5"), fcpl=creation)) as f:
        rows = f.create_dataset("x", (2,), h5py.vlen_dtype("i2"))
        rows[0], rows[1] = [1, 2, 3], [4]
    read = h5loupe.open(tmp_path / "file.h5")["x"][...]
    assert [row.tolist() for row in read] == [[1, 2, 3], [4]]


def test_iterating_reads_few_rows_ahead(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("x", (5000,), h5py.vlen_dtype("u1"))[0] = np.ones(2**15, "u1")
    monkeypatch.setattr(h5loupe.limits, "read_bytes", 2**16)
    assert sum(map(len, h5loupe.open(tmp_path / "file.h5")["x"])) == 2**15


@pytest.mark.parametrize("kind", ["text", "bytes"])
def test_a_short_row_does_not_bring_its_long_neighbours(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(Version, "settled", True)
    texts = ["a", "b", "c", *["long" * 2**16] * 30]
    with h5py.File(tmp_path / "file.h5", "w") as f:
        rows = np.array([np.frombuffer(text.encode(), "u1") for text in texts], object)
        f.create_dataset("bytes", data=rows, dtype=h5py.vlen_dtype("u1"))
        f["text"] = texts
    dataset = h5loupe.open(tmp_path / "file.h5")[kind]
    assert len(dataset[0]) == len(dataset[1]) == 1
    tracemalloc.start()
    try:
        assert len(dataset[2]) == 1
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_a_damaged_string_spares_those_in_other_collections(tmp_path, monkeypatch):
    monkeypatch.setattr(Version, "settled", True)
    path, texts = tmp_path / "file.h5", [f"{number} {'é' * 300}" for number in range(200)]
    with h5py.File(path, "w") as f:
        rows = f.create_dataset("x", (200,), h5py.string_dtype())
        for row, text in enumerate(texts):
            rows[row] = text
    # libhdf5 never gets past a heap object whose size is zero.
    stored = bytearray(path.read_bytes())
    start = stored.rindex(b"GCOL") + 16
    stored[start : start + 64] = bytes(64)
    path.write_bytes(stored)
    dataset = h5loupe.open(path)["x"]
    assert [dataset[row] for row in (0, 1, 2, 3, 0)] == [*texts[:4], texts[0]]


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
@pytest.mark.parametrize("length", [3, 3000])
def test_single_strings_soon_need_no_worker(
    tmp_path, monkeypatch, worker_requests, options, length
):
    monkeypatch.setattr(Version, "settled", True)
    texts = [f"{number}é" * length * (number % 50 > 0) for number in range(700)]
    with h5py.File(tmp_path / "file.h5", "w", userblock_size=512) as f:
        f.create_dataset("x", data=texts, dtype=h5py.string_dtype(), **options)
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    order = np.random.default_rng(0).permutation(700).tolist()
    assert [dataset[row] for row in order] == [texts[row] for row in order]
    assert len(worker_requests) < 30
