from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from h5loupe.render.reduce import Reduction, even_edges, reduce_image


@given(
    shape=st.tuples(st.integers(1, 90), st.integers(1, 90)),
    bins=st.tuples(st.integers(1, 12), st.integers(1, 12)),
    block=st.tuples(st.integers(9, 90), st.integers(9, 90)),
    channels=st.sampled_from([(), (3,)]),
    dtype=st.sampled_from(["u1", "i8", "f2", "f4", "?"]),
    method=st.sampled_from(["mean", "max", "min"]),
)
def test_blocks_reduce_as_numpy_does(shape, bins, block, channels, dtype, method):
    values = np.random.default_rng(0).integers(0, 250, shape + channels).astype(dtype)
    if values.dtype.kind == "f":
        values[shape[0] // 2, shape[1] // 3] = np.nan
    rows, columns = (even_edges(0, *pair) for pair in zip(shape, bins, strict=True))
    reduction = Reduction([rows, columns], method)
    for y, x in product(range(0, shape[0], block[0]), range(0, shape[1], block[1])):
        reduction.add((y, x), values[y : y + block[0], x : x + block[1]])
    exact = values.astype("f8")
    expected = [
        [getattr(np, method)(exact[a:b, c:d], axis=(0, 1)) for c, d in pairwise(columns)]
        for a, b in pairwise(rows)
    ]
    np.testing.assert_allclose(reduction.result(), expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_mean_of_the_largest_floats_is_finite(dtype):
    large = np.finfo(dtype).max / 2
    np.testing.assert_allclose(reduce_image(np.full((80, 80), large), 4, 4, "mean"), large, 1e-5)


def test_edges_of_a_trillion_elements_are_exact():
    edges = even_edges(5, 10**18 + 6, 1000)
    assert (edges[0], edges[-1]) == (5, 10**18 + 6)
    assert np.ptp(np.diff(edges)) == 1
