import gc
import pickle

import h5py
import numpy as np
import psutil
import pytest
from h5py import h5a, h5d, h5f, h5s, h5t

import h5loupe
from h5loupe import DataType
from h5loupe.hdf5.types import describe_type, describe_type_of
from h5loupe.hdf5.values import read_attribute, read_dataset, read_fill
from tests.hdf5.kinds import SAMPLES, as_lists, write_samples


def read(dataset):
    return np.asarray(read_dataset(dataset.id, dataset.id.get_space(), dataset.shape, "utf-8"))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    with h5py.File(write_samples(tmp_path_factory.mktemp("kinds") / "kinds.h5")) as file:
        yield file


@pytest.fixture
def file(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as file:
        yield file


@pytest.mark.parametrize("name", SAMPLES)
def test_each_kind_is_described_and_read(samples, name):
    sample, dataset = SAMPLES[name], samples["chunked"][name]
    type = describe_type_of(dataset.id, "utf-8")
    sent = read_dataset(dataset.id, dataset.id.get_space(), dataset.shape, "utf-8")
    values = pickle.loads(pickle.dumps(sent))
    assert as_lists(values) == sample.values
    assert values.dtype == type.numpy.base
    assert values.dtype.isnative
    assert sample.dtype is None or values.dtype == np.dtype(sample.dtype)
    assert sample.label in (None, str(type))
    assert {type: 1}[pickle.loads(pickle.dumps(type))] == 1
    assert (type.size == 0) == any(word in name for word in ("text", "seq", "nested", "of records"))


@pytest.mark.parametrize("code", ["?", "i1", ">u8", "<f2", ">f8", "g", ">c8", "u1,>f4", "(2,3)i2"])
def test_a_stored_type_equals_the_type_of_its_dtype(code):
    stored = h5t.py_create(np.dtype(code))
    assert describe_type(stored.id, "utf-8") == DataType.from_numpy(code)


def test_a_padded_record_keeps_the_dtype_that_h5py_gives_it(file):
    file["x"] = np.zeros(2, np.dtype("u1,f8,u2", align=True))
    assert read(file["x"]).dtype == file["x"].dtype


def test_enum_members_past_int64():
    members = {"TOP": 0x0102030405060708, "ZERO": 0}
    encoded = h5t.py_create(h5py.enum_dtype(members, ">u8"), logical=True).encode()
    # h5py cannot insert such a value.
    stored = h5t.decode(encoded.replace(bytes(range(1, 9)), b"\xff" * 7 + b"\xfe"))
    assert describe_type(stored.id, "utf-8").members == {"TOP": 2**64 - 2, "ZERO": 0}


def test_times_that_h5py_stores_as_opaque(file):
    days = np.array(["2020-02-29", "NaT"], "M8[D]")
    file["x"] = days.astype(h5py.opaque_dtype(days.dtype))
    np.testing.assert_array_equal(read(file["x"]), days, strict=True)


@pytest.mark.parametrize(
    ("dtype", "fill", "expected"),
    [
        (">i2", 258, 258),
        ("f4", None, 0),
        (h5py.string_dtype(), None, ""),
        (h5py.string_dtype(), "none", "none"),
        (h5py.vlen_dtype("i4"), None, []),
        (h5py.ref_dtype, None, None),
        (h5py.regionref_dtype, None, None),
    ],
)
def test_unwritten_elements_read_as_the_fill(file, dtype, fill, expected):
    dataset = file.create_dataset("x", (2,), dtype, chunks=(1,), fillvalue=fill)
    assert as_lists(read_fill(dataset.id, "utf-8")) == expected
    assert as_lists(read(dataset)) == [expected] * 2


def test_a_fill_that_is_never_written_reads_as_in_h5py(file):
    dataset = file.create_dataset("x", (2,), "i4", chunks=(1,), fillvalue=7, fill_time="never")
    assert read_fill(dataset.id, "utf-8") == dataset[0]


def test_references_in_records_and_sequences(file):
    targets = [file.create_group(f"g/{i}") for i in range(3)]
    file["soft"] = h5py.SoftLink("/g/0")
    file["records"] = np.array([(7, file.ref)], [("n", "u1"), ("to", h5py.ref_dtype)])
    rows = file.create_dataset("rows", (1,), h5py.vlen_dtype(h5py.ref_dtype))
    rows[0] = np.array([target.ref for target in targets], h5py.ref_dtype)
    assert as_lists(read(file["records"])) == [[7, "/"]]
    assert as_lists(read(rows)) == [["/g/0", "/g/1", "/g/2"]]


def test_a_reference_follows_a_move_and_admits_a_lost_name(file):
    target = file.create_group("before")
    file["x"] = np.array([target.ref], h5py.ref_dtype)
    assert read(file["x"])[0] == "/before"
    file.move("before", "after")
    file.create_group("before")
    assert read(file["x"])[0] == "/after"
    del file["after"]
    assert read(file["x"])[0].startswith("<no path")


def test_regions_of_blocks_steps_and_points(file):
    grid = file.create_dataset("grid", (4, 6), "u1")
    points = np.zeros((4, 6), bool)
    points[0, 1] = points[3, 2] = True
    keys = [np.s_[1:3, 2], np.s_[:, 1::2], np.s_[[0, 1, 3], :2], points, ...]
    file["x"] = np.array([grid.regionref[key] for key in keys], h5py.regionref_dtype)
    regions = pickle.loads(pickle.dumps(read(file["x"])))
    assert regions[1] == "/grid[0:4, 1:6:2]"
    for key, region in zip(keys, regions, strict=True):
        expected, found = np.zeros((2, 4, 6), bool)
        expected[key] = True
        for part in region.keys:
            found[part] = True
        assert region.path == "/grid"
        np.testing.assert_array_equal(found, expected)


def test_huge_elements_are_refused_before_allocation(file):
    text = h5t.C_S1.copy()
    text.set_size(2**30)
    h5d.create(file.id, b"x", text, h5s.create_simple((2**20,)))
    with pytest.raises(h5loupe.errors.LimitError, match="read_bytes"):
        read(file["x"])


def test_the_attribute_limit(file, monkeypatch):
    file.attrs["x"] = np.zeros(100)
    monkeypatch.setattr(h5loupe.limits, "attribute_bytes", 799)
    with pytest.raises(h5loupe.errors.LimitError, match=r"800 bytes.*attribute_bytes"):
        read_attribute(h5a.open(file.id, b"x"), "utf-8")


def test_variable_length_data_is_freed(file):
    dataset = file.create_dataset("x", (8,), h5py.vlen_dtype("u1"))
    for row in range(8):
        dataset[row] = np.ones(2**20 + row, "u1")

    def memory_after(reads):
        for _ in range(reads):
            read(dataset)
        return psutil.Process().memory_info().rss

    settled = memory_after(3)
    assert memory_after(20) - settled < 80 * 2**20  # a leak would be 160 MB


def test_a_read_leaves_nothing_open(file):
    file.attrs["x"] = np.array(
        [("text", file.ref)], [("a", h5py.string_dtype()), ("b", h5py.ref_dtype)]
    )
    gc.collect()
    gc.disable()
    try:
        assert as_lists(read_attribute(h5a.open(file.id, b"x"), "utf-8")) == [["text", "/"]]
        assert h5f.get_obj_count(file.id, h5f.OBJ_ALL) == 1
    finally:
        gc.enable()


@pytest.mark.parametrize("encoding", ["utf-8", "shift_jis", "gb18030"])
def test_a_cut_character_spares_the_next_string(file, encoding):
    texts = ["日本".encode(encoding)[:-1], b"next", b""]
    dataset = file.create_dataset("x", data=texts, dtype=h5py.string_dtype())
    values = np.asarray(read_dataset(dataset.id, dataset.id.get_space(), (3,), encoding))
    assert values.tolist() == [text.decode(encoding, "surrogateescape") for text in texts]


def test_sequences_that_are_all_empty(file):
    for number, sample in enumerate(SAMPLES.values()):
        space = h5s.create_simple((2,))
        dataset = h5d.create(file.id, b"%d" % number, h5t.vlen_create(sample.type), space)
        assert as_lists(read(h5py.Dataset(dataset))) == [[], []]
