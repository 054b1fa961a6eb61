import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from h5loupe import DataType, RawTensor
from h5loupe.dtypes.table import FloatLayout


def values_of(data, type):
    return RawTensor.from_bytes(data, type).to_numpy()


@given(st.data(), st.integers(1, 20), st.sampled_from(["little", "big"]), st.booleans())
def test_integers_of_any_width_precision_and_offset(draws, size, order, signed):
    start = draws.draw(st.integers(0, 8 * size - 1))
    stop = draws.draw(st.integers(start + 1, 8 * size))
    data = draws.draw(st.binary(min_size=size, max_size=size))
    digits = f"{int.from_bytes(data, order):0{8 * size}b}"[::-1][start:stop][::-1]
    expected = int(digits, 2) - (2 ** len(digits) if signed and digits[0] == "1" else 0)
    type = DataType("integer", size, order, signed, range(start, stop))
    assert values_of(data, type).tolist() == [expected]


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("dtype", ["<f2", "<f4", "<f8"])
def test_floats_at_a_bit_offset_equal_numpys(dtype, order):
    info, size, shift = np.finfo(dtype), np.dtype(dtype).itemsize, 3
    edges = np.array([0, -0.0, np.inf, -np.inf, info.max, info.smallest_subnormal], dtype)
    expected = np.append(np.frombuffer(np.random.default_rng(0).bytes(size * 3000), dtype), edges)
    words = expected.view(f"<u{size}").tolist()
    data = b"".join((word << shift | 5).to_bytes(size + 1, order) for word in words)
    layout = FloatLayout(
        info.bits - 1 + shift, info.nmant + shift, info.nexp, shift, info.nmant, info.maxexp - 1
    )
    values = values_of(data, DataType("float", size + 1, order, layout=layout))
    np.testing.assert_array_equal(values, expected)
    np.testing.assert_array_equal(np.signbit(values), np.signbit(expected))


def test_ten_byte_extended_floats():
    layout = FloatLayout(79, 64, 15, 0, 64, 16383, implied_one=False)
    data = bytes.fromhex("400eac44000000000000 bfff8000000000000000 7fff8000000000000000")
    type = DataType("float", 10, "big", layout=layout)
    assert values_of(data, type).tolist() == [44100, -1, np.inf]


def test_vax_floats_have_no_infinity():
    type = DataType("float", 4, "vax", layout=FloatLayout(31, 23, 8, 0, 23, 129))
    data = bytes.fromhex("80400000 20c10000 01000100 807f0000")
    assert values_of(data, type).tolist() == [1, -2.5, 0, 2.0**126]
