"""Every kind of stored type, through the public API."""

import h5py
import numpy as np
import pytest
from h5py import h5d, h5f, h5p, h5s

import h5loupe
from h5loupe.hdf5.types import admit_padded_numbers
from tests.hdf5.kinds import SAMPLES, as_lists, integer, write_samples


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("kinds") / "kinds.h5")


@pytest.mark.parametrize("name", SAMPLES)
def test_each_kind_reads_right_in_each_storage(samples, name):
    file, sample = h5loupe.open(samples), SAMPLES[name]
    for layout in ("contiguous", "chunked"):
        dataset = file[layout][name]
        values = dataset[...]
        assert as_lists(values) == sample.values
        assert values.dtype == dataset.dtype.base
        assert as_lists(dataset[::-2]) == sample.values[::-2]
        assert as_lists(dataset[[2, 0, 2]]) == [sample.values[i] for i in (2, 0, 2)]
        assert as_lists(dataset[0]) == sample.values[0]
        assert as_lists(dataset[1:1]) == []
    assert as_lists(file["scalar"][name][()]) == sample.values[0]
    assert as_lists(file["contiguous"].attrs[name]) == sample.values
    assert as_lists(file["scalar"].attrs[name]) == sample.values[0]


def test_each_kind_reads_right_through_an_open_handle(samples):
    with h5py.File(samples) as handle:
        group = h5loupe.open(handle)["chunked"]
        read = {name: as_lists(group[name][...]) for name in SAMPLES}
    assert read == {name: sample.values for name, sample in SAMPLES.items()}


@pytest.fixture
def written(tmp_path):
    """Writes datasets, and attributes for names that start with @, and opens the result."""

    def write(contents, **options):
        with h5py.File(tmp_path / "file.h5", "w") as file:
            for name, value in contents.items():
                if name[:1] == "@":
                    file.attrs[name[1:]] = value
                else:
                    file[name] = value
        return h5loupe.open(tmp_path / "file.h5", **options)

    return write


def test_64_bit_integers_keep_every_digit(written):
    file = written({"x": [2**53 + 1, -(2**63)], "@stamp": 1700000000123456789})
    assert file["x"][...].tolist() == [2**53 + 1, -(2**63)]
    assert int(file.attrs["stamp"]) == 1700000000123456789


def test_values_that_are_not_finite(written):
    values = [2.5, np.nan, np.inf, -np.inf]
    file = written({"x": values, "@limit": np.inf})
    np.testing.assert_array_equal(file["x"][...], values)
    assert file.attrs["limit"] == np.inf


def test_long_double_keeps_its_precision(written):
    values = np.array([1, -3.25], np.longdouble) / 3
    np.testing.assert_array_equal(written({"x": values})["x"][...], values, strict=True)


def test_null_and_empty_dataspaces(written):
    nothing = h5py.Empty("f4")
    file = written({"null": nothing, "@null": nothing, "rows": np.zeros((0, 3), "S2")})
    assert file["null"].shape is None
    assert file["null"][...] is None
    assert file.attrs["null"] is None
    assert file["rows"][...].shape == (0, 3)


@pytest.mark.parametrize(("encoding", "sign"), [("latin-1", "°"), ("utf-8", "\udcb0")])
def test_text_and_names_that_are_not_utf8(written, encoding, sign):
    text = np.bytes_(b"\xb0C")
    file = written({b"\xb0F": text, "@unit": text}, encoding=encoding)
    assert list(file) == [sign + "F"]
    assert file[sign + "F"][()] == file.attrs["unit"] == sign + "C"


def test_a_named_type_is_a_node_with_a_type(written):
    dtype = np.dtype([("n", "<i2"), ("x", ">f8")])
    node = written({"kinds/pair": dtype})["kinds/pair"]
    assert node.kind == "datatype"
    assert node.type == h5loupe.DataType.from_numpy(dtype)


def test_enums_are_integers_with_names_on_the_type(written):
    members = {"BUSY": 40, "IDLE": 2}
    dataset = written({"state": np.array([40, 2], h5py.enum_dtype(members, "i1"))})["state"]
    assert dataset[...].tolist() == [40, 2]
    assert dataset.type.members == members


def test_references_lead_back_to_their_targets(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as file:
        grid = file.create_dataset("a/grid", data=np.arange(20).reshape(4, 5))
        file["pointers"] = np.array([grid.ref, h5py.Reference()], h5py.ref_dtype)
        file.attrs["corner"] = grid.regionref[2:, 3:]
    file = h5loupe.open(tmp_path / "file.h5")
    assert file["pointers"][...].tolist() == ["/a/grid", None]
    region = file.attrs["corner"]
    assert file[region.path][region.keys[0]].tolist() == [[13, 14], [18, 19]]


def test_a_few_bits_in_a_wide_integer_are_not_taken_for_damage(tmp_path):
    sample = integer(4, True, "big", precision=3)
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_libver_bounds(h5f.LIBVER_EARLIEST, h5f.LIBVER_LATEST)
    admit_padded_numbers(access)  # libhdf5 would not write such a file either
    with h5py.File(h5f.create(bytes(tmp_path / "file.h5"), fapl=access)) as file:
        dataset = h5d.create(file.id, b"x", sample.type, h5s.create_simple((3,)))
        dataset.write(h5s.ALL, h5s.ALL, np.frombuffer(b"".join(sample.elements), "u1"), sample.type)
    assert h5loupe.open(tmp_path / "file.h5")["x"][...].tolist() == sample.values
