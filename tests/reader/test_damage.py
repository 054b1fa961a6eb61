"""Damage costs one message, and limits come before allocation."""

import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest

import h5loupe
from h5loupe.hdf5.versions import Version
from h5loupe.reader import codecs
from h5loupe.reader.cache import decoded_chunks

# If netCDF4 was imported first, h5py has its filters, and cannot write with them.
hdf5plugin.register(force=True)

ROWS = np.arange(12_000, dtype="i4").reshape(3, 4000)


def test_a_sample_of_damaged_copies_gives_only_our_errors(monkeypatch):
    # Importing netCDF4 sets it, to filters with which h5py cannot write.
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)
    command = [sys.executable, "-m", "tests.reader.damage", "40"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("21 values")


@pytest.fixture
def hanging(tmp_path, monkeypatch):
    """A file whose attribute "text" hangs libhdf5."""
    path = tmp_path / "file.h5"
    with h5py.File(path, "w", libver="earliest") as f:
        f.attrs.update(number=4, text="a string")
        f["x"] = [1, 2]
    # libhdf5 never gets past a heap object whose size is zero.
    data = bytearray(path.read_bytes())
    start = data.index(b"GCOL") + 16
    data[start : start + 64] = bytes(64)
    path.write_bytes(data)
    monkeypatch.setattr(h5loupe.limits, "hang_seconds", 3.0)
    return h5loupe.open(path)


def test_a_hang_among_many_calls_is_blamed_on_the_right_one(hanging):
    calls = [("/", name) for name in ("number", "number", "text", "number")]
    found = hanging.store.consistently(lambda visit: visit.ask_many("attribute", calls))
    assert "@text cannot be read: libhdf5 hung on it and was cut off after 3 s" in str(found.pop(2))
    assert found == [4, 4, 4]


def test_an_attribute_that_hangs_libhdf5_fails_alone(hanging):
    file = hanging
    with pytest.raises(h5loupe.Error, match="@text"):
        file.attrs["text"]
    assert file.attrs.readable == {"number": 4}
    assert file["x"][...].tolist() == [1, 2]


@pytest.mark.parametrize(
    "options", [{}, {"compression": "gzip"}, hdf5plugin.LZ4(), hdf5plugin.Blosc2()], ids=str
)
def test_a_checksum_failure_names_the_chunk(tmp_path, options):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        x = f.create_dataset("x", data=ROWS, chunks=(1, 4000), fletcher32=True, **options)
        stored = bytearray(x.id.read_direct_chunk((1, 0))[1])
        stored[50] ^= 1
        x.id.write_direct_chunk((1, 0), stored)
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    with pytest.raises(h5loupe.Error, match=r"file\.h5:/x .* chunk at \(1, 0\)"):
        dataset[...]
    np.testing.assert_array_equal(dataset[::2], ROWS[::2])


@pytest.mark.parametrize("length", [100, 4000])
@pytest.mark.parametrize("change", [-40, 40])
def test_a_chunk_of_the_wrong_length_is_named(tmp_path, length, change):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        x = f.create_dataset("x", data=ROWS[:, :length], chunks=(1, length), compression="gzip")
        x.id.write_direct_chunk((2, 0), zlib.compress(bytes(4 * length + change)))
    with pytest.raises(h5loupe.Error, match=r"chunk at \(2, 0\)"):
        h5loupe.open(tmp_path / "file.h5")["x"][...]


CODECS = {
    "none": {},
    "shuffle": {"shuffle": True},
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf"},
    "szip": {"compression": "szip"},
    "scaleoffset": {"scaleoffset": 0, "compression": "gzip"},
    "scaleoffset, shuffled": {"scaleoffset": 0, "shuffle": True, "compression": "gzip"},
    "scaleoffset in lz4": {"scaleoffset": 0, **hdf5plugin.LZ4()},
    "scaleoffset in blosc": {"scaleoffset": 0, **hdf5plugin.Blosc()},
    "lz4": hdf5plugin.LZ4(),
    "zstd": hdf5plugin.Zstd(),
    "blosc": hdf5plugin.Blosc(),
    "blosc2": hdf5plugin.Blosc2(),
    "bitshuffle": hdf5plugin.Bitshuffle(cname="zstd"),
}


@pytest.fixture(params=["our codecs where they serve", "libhdf5's alone"])
def either_decoder(request, monkeypatch):
    if request.param == "libhdf5's alone":
        monkeypatch.setattr(codecs, "is_supported", lambda filters: False)


@pytest.mark.usefixtures("either_decoder")
@pytest.mark.parametrize("codec", [*CODECS, "strings"])
def test_a_short_chunk_is_named_when_libhdf5_finds_it(tmp_path, codec):
    values, options = np.arange(1024, dtype="i4") % 7, CODECS.get(codec, {"compression": "gzip"})
    if codec == "strings":
        values = values.astype(str).astype(h5py.string_dtype())
    with h5py.File(tmp_path / "file.h5", "w") as f:
        half = f.create_dataset("half", data=values[:512], chunks=(512,), **options)
        # So many chunks that one read is not worth listing them.
        x = f.create_dataset("x", (10**8,), values.dtype, chunks=(1024,), **options)
        x[:1024] = values
        skipped, stored = half.id.read_direct_chunk((0,))
        x.id.write_direct_chunk((1024,), stored, skipped)
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    with pytest.raises(h5loupe.Error, match=r"chunk at \(1024,\)"):
        dataset[1000:2048]
    assert dataset[:1024].tolist() == values.tolist()


def _cut_second_chunk(dataset, by):
    dataset.file.flush()
    skipped, stored = dataset.id.read_direct_chunk((0,))
    dataset.id.write_direct_chunk(dataset.chunks, stored[:-by], skipped)


def _assert_only_the_second_chunk_fails(path):
    dataset = h5loupe.open(path)["x"]
    with pytest.raises(h5loupe.Error, match=r"chunk at \(64,\)"):
        dataset[:128]
    return dataset[:64]


@pytest.mark.usefixtures("either_decoder")
def test_a_zstd_stream_that_is_cut_is_named_when_libhdf5_finds_it(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        x = f.create_dataset("x", (10**8,), "i4", chunks=(64,), **hdf5plugin.Zstd())
        x[:64] = range(64)
        _cut_second_chunk(x, by=9)
    assert _assert_only_the_second_chunk_fails(tmp_path / "file.h5").tolist() == list(range(64))


@pytest.mark.parametrize(
    ("kind", "address_bytes"),
    [("text", 4), ("text", 8), ("object", 8), ("region", 8), ("record", 4), ("record", 8)],
)
def test_a_short_chunk_of_pointers_is_named(tmp_path, kind, address_bytes):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_sizes(address_bytes, 8)
    with h5py.File(h5py.h5f.create(bytes(tmp_path / "file.h5"), fcpl=creation)) as f:
        f["y"], text = [1, 2], h5py.string_dtype()
        record = [("n", "u1"), ("words", text, 2), ("to", h5py.ref_dtype)]
        dtype, value = {
            "text": (text, "a"),
            "object": (h5py.ref_dtype, f["y"].ref),
            "region": (h5py.regionref_dtype, f["y"].regionref[:1]),
            "record": (record, (1, ["a", "b"], f["y"].ref)),
        }[kind]
        x = f.create_dataset("x", (128,), dtype, chunks=(64,))
        x[:64] = np.array([value] * 64, dtype)
        _cut_second_chunk(x, by=1)
    assert len(_assert_only_the_second_chunk_fails(tmp_path / "file.h5")) == 64


@pytest.mark.parametrize("kind", ["number", "record", "full precision"])
def test_a_short_nbit_chunk_is_named(tmp_path, kind):
    stored, dtype = h5py.h5t.STD_U16LE.copy(), np.dtype("u2")
    stored.set_precision(16 if kind == "full precision" else 11)
    if kind == "record":
        number, stored = stored, h5py.h5t.create(h5py.h5t.COMPOUND, 11)
        stored.insert(b"a", 0, number)
        stored.insert(b"b", 2, h5py.h5t.array_create(number, (3,)))
        stored.insert(b"c", 8, h5py.h5t.py_create("S3"))
        dtype = np.dtype([("a", "u2"), ("b", "u2", 3), ("c", "S3")])
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk((64,))
    creation.set_filter(h5py.h5z.FILTER_NBIT)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        x = h5py.Dataset(
            h5py.h5d.create(f.id, b"x", stored, h5py.h5s.create_simple((128,)), creation)
        )
        x[:64] = np.arange(64).astype(dtype)
        _cut_second_chunk(x, by=2)
    first = _assert_only_the_second_chunk_fails(tmp_path / "file.h5")
    assert (first["a"] if kind == "record" else first).tolist() == list(range(64))


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_sparse_dataset_of_a_trillion_elements(tmp_path, libver):
    with h5py.File(tmp_path / "file.h5", "w", libver=libver) as f:
        x = f.create_dataset("x", (10**6, 10**6), "i1", chunks=(200, 200), fillvalue=1)
        x[5000, 5000] = 3
    row = h5loupe.open(tmp_path / "file.h5")["x"][5000]
    assert (row[5000], row.sum()) == (3, 10**6 + 2)


def test_the_hang_limit_can_be_lifted(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["x"] = 4
    monkeypatch.setattr(h5loupe.limits, "hang_seconds", float("inf"))
    assert h5loupe.open(tmp_path / "file.h5")["x"][()] == 4


def test_limits_refuse_and_can_be_raised(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("vast", (10**6, 10**6), "f8", chunks=(100, 100))
        f.create_dataset("x", data=ROWS, chunks=ROWS.shape, compression="gzip")
        f.attrs["long"] = ROWS[0]
        f["link0"] = f["x"]
        for number in range(20):
            f[f"link{number + 1}"] = h5py.SoftLink(f"link{number}")
    file = h5loupe.open(tmp_path / "file.h5")
    with pytest.raises(MemoryError, match=r"8,000,000,000,000 bytes.*batches.*dask"):
        file["vast"][...]
    for limit, read in {
        "read_bytes": lambda: file["x"][...],
        "chunk_bytes": lambda: file["x"][0],
        "attribute_bytes": lambda: file.attrs["long"],
        "link_depth": lambda: file["link20"][...],
    }.items():
        monkeypatch.setattr(h5loupe.limits, limit, 10)
        with pytest.raises(h5loupe.Error, match=f"h5loupe.limits.{limit}"):
            read()
        monkeypatch.setattr(h5loupe.limits, limit, 10**6)
        assert read().flat[5] == 5


def test_the_chunk_cache_keeps_to_its_budget(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("x", data=np.ones((200, 20_000)), chunks=(2, 20_000), compression="gzip")
    decoded_chunks.drop()
    monkeypatch.setattr(Version, "settled", True)
    monkeypatch.setattr(h5loupe.limits, "cache_bytes", 10_000_000)
    with h5loupe.open(tmp_path / "file.h5") as file:
        assert file["x"][::2].sum() == 2_000_000
        assert 5_000_000 < decoded_chunks.size <= 10_000_000
    assert decoded_chunks.size == 0


@pytest.mark.parametrize("options", [hdf5plugin.BZip2(), hdf5plugin.Zstd(), {"compression": 4}])
def test_a_chunk_that_decodes_too_long_is_named(tmp_path, options):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        long = f.create_dataset("long", data=np.arange(64), chunks=(64,), **options)
        x = f.create_dataset("x", (32,), long.dtype, chunks=(32,), **options)
        x.id.write_direct_chunk((0,), long.id.read_direct_chunk((0,))[1])
    with pytest.raises(h5loupe.Error, match=r"chunk at \(0,\)"):
        h5loupe.open(tmp_path / "file.h5")["x"][...]
