import dataclasses
import struct
import sys

import cv2
import h5py
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import h5loupe
from h5loupe import DataType, RawTensor
from h5loupe.dtypes.table import TABLE

numbers = st.one_of(
    arrays.boolean_dtypes(),
    arrays.integer_dtypes(),
    arrays.unsigned_integer_dtypes(),
    arrays.floating_dtypes(),
    arrays.complex_number_dtypes(),
)


@pytest.mark.parametrize("name", [row.name for row in TABLE] + ["int24", "uint128"])
def test_a_name_parses_to_a_frozen_type_of_that_name(name):
    type = DataType.parse(name)
    assert type.name == str(type) == name
    assert len({type, DataType.parse(name)}) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        type.kind = "bool"


@given(numbers)
def test_numpy_and_formats_round_trip(dtype):
    type = DataType.from_numpy(dtype)
    assert (type.name, type.size) == (dtype.name, dtype.itemsize)
    assert (type.stored_numpy, type.numpy) == (dtype, dtype.newbyteorder("="))
    assert DataType.parse(str(type)) == type
    assert DataType.from_format(type.format) == type
    assert DataType.from_format(dtype.str) == type
    assert DataType.from_format(memoryview(np.zeros(1, dtype)).format) == type


def records(inner):
    fields = st.lists(st.tuples(inner, st.sampled_from([(), (2,), (1, 3)])), min_size=1, max_size=3)
    named = fields.map(lambda found: [(f"f{i}", *field) for i, field in enumerate(found)])
    return st.builds(np.dtype, named, align=st.booleans())


@given(st.recursive(numbers, records, max_leaves=5))
def test_records_round_trip(dtype):
    type = DataType.from_numpy(dtype)
    assert (type.stored_numpy, type.numpy) == (dtype, dtype.newbyteorder("="))
    assert tuple(type.fields) == (dtype.names or ())


@pytest.mark.parametrize("prefix", ["", *"@=<>!"])
@given(letter=st.sampled_from("?bBhHiIlLqQefd"), data=st.binary(min_size=8, max_size=8))
def test_formats_mean_what_struct_says(prefix, letter, data):
    type = DataType.from_format(prefix + letter)
    assert type.size == struct.calcsize(prefix + letter) == struct.calcsize(type.format)
    [expected] = struct.unpack_from(prefix + letter, data)
    np.testing.assert_equal(struct.unpack_from(type.format, data)[0], expected)
    value = RawTensor.from_bytes(data[: type.size], type, ()).to_numpy()
    np.testing.assert_equal(value.item(), expected)


@pytest.mark.parametrize("text", ["=b", "=Q", "=e", "=?", "=Zf", "=Zd", "=c", "=5s", ">i", ">Zf"])
def test_formats_come_back_as_given(text):
    assert DataType.from_format(text).format == text


@pytest.mark.parametrize("text", ["", "<u3", "=n", "Zi", "Zs", "ii", "0s", "O", "|O8", "f\n", 4])
def test_a_bad_format_lists_the_good_ones(text):
    with pytest.raises(h5loupe.Error, match="float32"):
        DataType.from_format(text)


@given(st.text("@=<>!|ZT{}0123489bBiufcsSUVwgnl?O, ", max_size=12) | st.text(max_size=4))
def test_parsers_raise_only_our_errors(text):
    for parser in (DataType.from_format, DataType.parse):
        try:
            assert parser(text).name
        except h5loupe.Error as error:
            assert "float32" in str(error)


@pytest.mark.parametrize("dtype", ["S7", "U3", str, bytes, "T", h5py.string_dtype()])
def test_text_is_string(dtype):
    type = DataType.from_numpy(dtype)
    assert (type, type.size, type.numpy) == (DataType.parse("string"), 0, object)


@pytest.mark.parametrize("name", [row.name for row in TABLE if row.layout and not row.in_numpy])
def test_narrow_floats_match_ml_dtypes(name):
    type, info = DataType.from_numpy(getattr(ml_dtypes, name)), ml_dtypes.finfo(name)
    assert (type.name, type.numpy) == (name, np.float32)
    assert (type.layout.exponent_bits, type.layout.mantissa_bits) == (info.nexp, info.nmant)
    assert type.layout.bias == 1 - info.minexp


def test_an_enum_says_how_to_get_a_format():
    type = DataType.from_numpy(h5py.enum_dtype({"A": 1}, "u2"))
    with pytest.raises(TypeError, match=r"Cast .*astype\('uint16'\)"):
        _ = type.format
    assert (type.members, type.base.format) == ({"A": 1}, "=H")


@pytest.mark.parametrize(
    "conversion",
    [
        lambda: DataType.parse("double"),
        lambda: DataType.parse("Float32"),
        lambda: DataType.parse("unknown"),
        lambda: DataType.from_numpy(object),
        lambda: DataType.parse("string").format,
        lambda: DataType.parse("bfloat16").format,
        lambda: DataType.parse("int24").format,
        lambda: DataType.parse("uint32").opencv(version=4),
        lambda: DataType.parse("complex64").opencv(version=5),
        lambda: DataType.parse("int16 big-endian").opencv(version=5),
        lambda: DataType.from_opencv(31, version=5),
        lambda: DataType.from_opencv(-1, version=4),
        lambda: DataType.from_opencv(4096, version=4),
    ],
)
def test_a_missing_conversion_lists_the_types_that_have_one(conversion):
    with pytest.raises(h5loupe.errors.ConversionError, match="int16, uint16"):
        conversion()


DEPTHS = {
    **{f"int{n}": f"{n}S" for n in (8, 16, 32, 64)},
    **{f"uint{n}": f"{n}U" for n in (8, 16, 32, 64)},
    **{f"float{n}": f"{n}F" for n in (16, 32, 64)},
    "bfloat16": "16BF",
    "bool": "Bool",
}


@pytest.mark.parametrize("name", [name for name in DEPTHS if hasattr(cv2, f"CV_{DEPTHS[name]}")])
def test_opencv_codes_match_cv2(name):
    type, depth = DataType.parse(name), getattr(cv2, f"CV_{DEPTHS[name]}")
    for channels in (1, 3, 128):
        assert type.opencv(channels) == cv2.CV_MAKETYPE(depth, channels)
        assert DataType.from_opencv(cv2.CV_MAKETYPE(depth, channels)) == type


def test_opencv_versions_differ():
    floats = DataType.parse("float32")
    assert (floats.opencv(3, version=4), floats.opencv(3, version="5.1.0")) == (21, 69)
    assert floats.opencv(512, version=4) == 4093
    assert DataType.from_opencv(DataType.parse("bool").opencv(version=4), 4).name == "uint8"
    for channels, version in ((0, 4), (513, 4), (129, 5), (1.5, 5), (1, 3)):
        with pytest.raises(h5loupe.Error):
            floats.opencv(channels, version)


def test_without_cv2_only_what_both_versions_agree_on(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert DataType.parse("float32").opencv() == 5
    assert DataType.from_opencv(5).name == "float32"
    for conversion in (
        lambda: DataType.parse("uint8").opencv(3),
        lambda: DataType.parse("int64").opencv(),
        lambda: DataType.from_opencv(8),
    ):
        with pytest.raises(h5loupe.Error, match="version=4 or version=5"):
            conversion()
