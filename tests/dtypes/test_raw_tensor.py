import pickle
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import h5loupe
from h5loupe import DataType, RawTensor

# What TensorFlow's TFLite converter writes for [["a", "bc"], ["", "é"]].
PACKED = bytes.fromhex("04000000 18000000 19000000 1b000000 1b000000 1d000000 61 6263 c3a9")


def words(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


LIST = words(34, 2, -1, 3, 2, 2, 5, 3, 0)
shapes = arrays.array_shapes(min_dims=0, min_side=0, max_side=3)
fixed = arrays.scalar_dtypes() | arrays.array_dtypes()


@given(arrays.arrays(fixed, shapes))
def test_arrays_round_trip(array):
    tensor = RawTensor.from_array(array)
    assert (tensor.shape, tensor.size) == (array.shape, array.size)
    again = RawTensor.from_bytes(array.tobytes(), tensor.type, array.shape)
    assert again == tensor == pickle.loads(pickle.dumps(tensor))
    assert again.to_numpy().astype(array.dtype).tobytes() == array.tobytes()


@given(arrays.arrays(object, shapes, elements=st.text(max_size=4)))
def test_text_round_trips(array):
    tensor = RawTensor.from_array(array)
    again = RawTensor.from_bytes(tensor.data, tensor.type, tensor.shape)
    np.testing.assert_array_equal(again.to_numpy(), array, strict=True)


def test_nothing_is_copied():
    source = np.arange(6, dtype="f4")
    for tensor in (RawTensor.from_array(source), RawTensor.from_bytes(source.data, "float32", 6)):
        assert isinstance(tensor.data, memoryview)
        assert np.shares_memory(tensor.to_numpy(), source)


def test_a_strided_array_gives_its_elements_in_order():
    source = np.arange(6).reshape(2, 3).T
    assert RawTensor.from_array(source).data == source.tobytes()


def test_packed_strings():
    tensor = RawTensor.from_bytes(b"2,2,2," + PACKED, "string", (35,))
    assert (tensor.shape, tensor.size, tensor.data) == ((2, 2), 4, PACKED)
    assert tensor.to_numpy().tolist() == [["a", "bc"], ["", "é"]]
    assert RawTensor.from_array([["a", "bc"], ["", "é"]]) == tensor


@pytest.mark.parametrize(
    ("data", "shape", "expected"),
    [
        (b"1,1,12,text", (1,), ["12,text"]),
        (b"1,1,", (1,), [""]),
        (b"1,1," + words(1, 12, 14) + b"hi", (1,), ["hi"]),
        (b"1,0,", (0,), []),
        (b"1,1,\xb0", None, ["\udcb0"]),
        (b"1,1,scalar", (), "1,1,scalar"),
    ],
)
def test_single_strings(data, shape, expected):
    assert RawTensor.from_bytes(data, "string", shape).to_numpy().tolist() == expected


def test_a_tensorlist_holds_shapes_only():
    tensor = RawTensor.from_bytes(LIST, "tensorlist", (9,))
    assert tensor.element_type == DataType.parse("int32")
    assert (tensor.element_shape, tensor.shapes) == ((None, 3), ((5, 3), ()))
    with pytest.raises(h5loupe.Error, match="no values"):
        tensor.to_numpy()
    assert RawTensor.from_bytes(words(41, 0, 0), "tensorlist").shapes == ()
    assert RawTensor.from_bytes(words(41, 0, -1), "tensorlist").shapes is None


@pytest.mark.parametrize(
    ("data", "type", "shape", "cause"),
    [
        (b"", "uint8", (2**32, 2**31), "elements overflows"),
        (b"", "float64", (2**60,), "bytes overflows"),
        (b"", "uint8", (0, 10**5000), "overflows"),
        (b"", "uint8", np.array([2**32, 2**32]), "overflows"),
        (b"ab", "uint8", (-1, -2), "negative"),
        (b"abc", "uint16", (2,), "takes 4 bytes, but the data has 3"),
        (b"abc", "uint16", None, "takes 4 bytes"),
        (b"ab", "uint8", (2.0,), "integers"),
        ("ab", "uint8", (2,), "buffer"),
        (np.array([None]), "uint64", (1,), "buffer"),
        (b"3,2,2,", "string", (1,), "cut"),
        (b"1,1", "string", (1,), "cut"),
        (b"2,,1,", "string", (1,), "malformed"),
        (b"1,-1,", "string", (1,), "malformed"),
        (b"0,a", "string", (1,), "rank 0"),
        (b"2,4294967296,4294967296,", "string", (1,), "overflows"),
        (b"1," + b"9" * 5000 + b",", "string", (1,), "overflows"),
        (b"1,3," + PACKED, "string", (3,), "has 3 strings.* counts 4"),
        (b"1,1," + PACKED, "string", (1,), "counts 4"),
        (b"1,2000000000," + words(2_000_000_000), "string", (1,), "payload has only 4"),
        (b"1,4," + PACKED[:-1], "string", (4,), "offset 4 is out of range"),
        (b"1,1," + words(1, 12, 99) + b"a", "string", (1,), "out of range"),
        (b"1,3," + words(3, 20, 22, 21, 22) + b"ab", "string", (3,), "offset 2"),
        (words(43, 0), "tensorlist", (), "cut"),
        (words(43, 2**31 - 1, 0), "tensorlist", (), "cut"),
        (words(43, 0, 2**31 - 1), "tensorlist", (), "cut"),
        (words(43, -1, 0), "tensorlist", (), "negative"),
        (words(43, 0, 1, 1, -2), "tensorlist", (), "negative"),
        (words(43, 0, 0, 0), "tensorlist", (), "ends after 12"),
        (words(0, 0, 0), "tensorlist", (), "type id, 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_without_allocating(data, type, shape, cause):
    tracemalloc.start()
    try:
        with pytest.raises(h5loupe.Error, match=cause):
            RawTensor.from_bytes(data, type, shape)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@st.composite
def damaged(draw):
    type, data = draw(st.sampled_from([("string", b"2,2,2," + PACKED), ("tensorlist", LIST)]))
    start = draw(st.integers(0, len(data)))
    patch = draw(st.binary(max_size=4) | st.sampled_from([b"0,", b"9" * 19, words(-1)]))
    return type, data[:start] + patch + data[start + draw(st.sampled_from([0, len(patch), 99])) :]


@settings(max_examples=500)
@given(
    damaged() | st.tuples(st.sampled_from(["uint8", "int24", "string"]), st.binary(max_size=3)),
    st.none() | st.lists(st.sampled_from([0, 1, 3, -1, 2**31, 2**62, 2**64]), max_size=3),
)
def test_damaged_input_raises_only_our_errors(case, shape):
    type, data = case
    try:
        tensor = RawTensor.from_bytes(data, type, shape)
        assert tensor.to_numpy().shape == tensor.shape
    except h5loupe.Error as error:
        assert str(error)
