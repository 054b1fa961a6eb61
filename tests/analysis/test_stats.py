import math
import statistics

import ml_dtypes
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis.extra import numpy as hnp

from h5loupe.analysis import blocks
from h5loupe.analysis.contrast import robust_limits
from h5loupe.analysis.histogram import histogram_of
from h5loupe.analysis.stats import stats_of

NUMBERS = hnp.integer_dtypes() | hnp.unsigned_integer_dtypes() | hnp.floating_dtypes()


@given(hnp.arrays(NUMBERS, hnp.array_shapes(min_dims=0, min_side=0)))
def test_stats_match_exact_arithmetic(array):
    values = array.ravel().tolist()
    finite = [value for value in values if math.isfinite(value)]
    found = stats_of(array)
    assert (found.count, found.finite, found.zeros) == (len(values), len(finite), finite.count(0))
    assert found.nan == sum(map(math.isnan, values))
    if not finite:
        assert math.isnan(found.mean) and math.isnan(found.min)
        return
    assert (found.min, found.max) == (min(finite), max(finite))
    slack = max(map(abs, finite)) * 1e-15 if array.dtype.kind == "f" else 0
    assert found.mean == pytest.approx(statistics.mean(finite), rel=1e-15, abs=slack)
    assert found.std == pytest.approx(statistics.pstdev(finite), rel=1e-12, abs=5e-324)


@pytest.mark.parametrize(
    ("offset", "dtype"), [(10**15, "f8"), (10**7, "f4"), (2**62, "i8"), (2**64 - 99, "u8")]
)
def test_a_large_offset_costs_no_accuracy(offset, dtype, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**22)
    small = np.random.default_rng(0).integers(0, 10, (3, 700, 500))
    found = stats_of((small.astype(dtype) + np.array(offset, dtype)).transpose(1, 2, 0)[::-1])
    assert (found.min, found.max) == (offset, offset + 9)
    assert found.std == pytest.approx(small.std(), rel=1e-12)


@pytest.mark.parametrize("dtype", [bool, ml_dtypes.bfloat16, "c8", np.longdouble])
def test_other_numbers(dtype):
    found = stats_of(np.array([0, 1, 1, 0]).astype(dtype))
    assert (found.min, found.max, found.mean, found.std, found.zeros) == (0, 1, 0.5, 0.5, 2)


def test_blocks_cover_the_array_once_along_its_chunks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    seen = xr.DataArray(np.zeros((20, 30, 7), "u1"), dims=("t", "y", "x"))
    seen.encoding["preferred_chunks"] = {"t": 8, "y": 4, "x": 2}
    for key in blocks.block_keys(seen):
        seen[key] += 1
        assert seen[key].size <= 500
        assert (key[0].start % 8, key[1].start % 4, key[2].start % 2) == (0, 0, 0)
    assert (seen == 1).all()


@pytest.mark.parametrize("side", [5, 64, 600])
def test_limits_ignore_a_hot_pixel_and_clip_nothing_else(side):
    ramp = np.linspace(10, 20, side * side).reshape(side, side)
    np.testing.assert_allclose(robust_limits(ramp), (10, 20), rtol=1e-3)
    ramp[2, 2], ramp[1, 1] = 1e9, np.nan
    np.testing.assert_allclose(robust_limits(ramp), (10, 20), rtol=1e-3)


def test_limits_of_sparse_and_empty_pictures():
    sparse = np.zeros((1000, 1000), "u2")
    assert robust_limits(sparse) == (0, 0)
    sparse[0, 1] = 7
    assert robust_limits(sparse) == (0, 7)
    assert robust_limits(np.full(3, np.nan)) is None


def test_histograms_match_numpy():
    rng = np.random.default_rng(0)
    for values in (rng.normal(size=999), rng.integers(-5, 300, 999), np.full(9, 1e30)):
        found = histogram_of(values, 20)
        np.testing.assert_array_equal(found.counts, np.histogram(values, found.edges)[0])
        assert found.counts.sum() == values.size
