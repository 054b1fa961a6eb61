import ml_dtypes
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import h5loupe
from tests.pictures import photos, write

IMAGES = photos(8)
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def normalized(images, *arguments, **options):
    return h5loupe.normalize(images, *arguments, **options).astype(int)


@pytest.mark.parametrize("images", [IMAGES, IMAGES // 6, IMAGES[..., :1]])
@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x,
        lambda x: x / 255,
        lambda x: (x / 255).astype(">f4"),
        lambda x: (x / 255).astype("f2"),
        lambda x: x.astype("f4"),
        lambda x: x.astype("i8"),
        lambda x: x / 127.5 - 1,
        lambda x: (x / 255).transpose(0, 3, 1, 2).copy(),
    ],
)
def test_known_ranges_keep_their_true_colours(images, stored):
    result = h5loupe.normalize(stored(images))
    assert result.dtype == np.uint8 and not np.shares_memory(result, images)
    assert_array_equal(result, images)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2)])
@pytest.mark.parametrize("full", [1, 255])
@pytest.mark.parametrize("scope", ["batch", "image"])
def test_standardised_data_is_undone(order, full, scope):
    stored = ((IMAGES / 255 - MEAN) / STD).astype("f4").transpose(order).copy()
    array = xr.DataArray(stored, attrs={"mean": MEAN * full, "std": STD * full})
    assert_array_equal(normalized(array, scope=scope), IMAGES)


@pytest.mark.parametrize("name", ["g/x@image_{}", "g/x@norm{}", "g@{}", "@channel_{}s"])
def test_mean_and_std_under_other_names_and_on_the_group(tmp_path, name):
    moments = {name.format("Mean"): MEAN, name.format("Std"): STD, "g/x@label_mean": 9}
    path = write(tmp_path / "x.h5", {"g/x": (IMAGES / 255 - MEAN) / STD, **moments})
    assert_array_equal(normalized(h5loupe.open(path)["g/x"]), IMAGES)


def test_channels_may_be_an_array():
    assert_array_equal(normalized(IMAGES, channels=np.array([2, 0, 1])), IMAGES[..., [2, 0, 1]])


@pytest.mark.parametrize("full", [1, 255])
def test_a_mean_that_was_never_applied_is_not_undone(full):
    array = xr.DataArray(IMAGES / 255 * full, attrs={"mean": MEAN * full, "std": STD * full})
    assert_array_equal(normalized(array), IMAGES)


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x.astype("u2") * 16,
        lambda x: x.astype("u2") * 4 + 30_000,
        lambda x: (x / 255 - 0.45) / 0.225,
        lambda x: x * 1e-9,
        lambda x: x * 1e305,
        lambda x: x + 1e12,
        lambda x: (x * 16.0).astype(ml_dtypes.bfloat16),
    ],
)
def test_other_ranges_get_contrast(stored):
    assert_allclose(normalized(stored(IMAGES)), IMAGES, atol=3)


@pytest.mark.parametrize("scale", [1 / 255, 16.0])
@pytest.mark.parametrize("count", [2, 8])
def test_outliers_do_not_flatten_the_rest(scale, count):
    stored = IMAGES[:count] * scale
    stored[0, 0, 0] = 1e9
    stored[-1] *= 255
    assert_allclose(normalized(stored)[:-1, 1:], IMAGES[: count - 1, 1:], atol=4)


@pytest.mark.parametrize("mode", ["auto", "minmax", "percentile", "symmetric"])
def test_alpha_is_not_scaled_with_colour(mode):
    stored = np.concatenate([IMAGES * 10.0, np.full((8, 24, 24, 1), 1.0)], -1)
    stored[:, :4, :, 3] = 0.2
    result = normalized(stored, mode)
    assert_array_equal(result[..., :3], normalized(stored[..., :3], mode))
    assert_array_equal(result[..., 3], stored[..., 3] * 255)


@pytest.mark.parametrize(("scope", "axis"), [("batch", None), ("image", (1, 2, 3))])
@pytest.mark.parametrize("mode", ["minmax", "percentile", "symmetric"])
def test_stated_modes_match_numpy(mode, scope, axis):
    stored = (IMAGES - 60.0) * np.arange(1, 9).reshape(-1, 1, 1, 1)
    ends = {"minmax": (0, 100), "percentile": (1, 99), "symmetric": (100, 100)}[mode]
    values = np.abs(stored) if mode == "symmetric" else stored
    low, high = np.percentile(values, ends, axis, keepdims=True)
    low = -high if mode == "symmetric" else low
    expected = np.clip((stored - low) / (high - low), 0, 1) * 255
    assert_allclose(normalized(stored, mode, scope=scope), expected, atol=0.51)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scope", ["batch", "image"])
@pytest.mark.parametrize("mode", ["auto", "minmax", "percentile", "symmetric", "summary"])
def test_non_finite_constant_and_empty_batches(mode, scope):
    stored = IMAGES / 255
    stored[0], stored[1], stored[2, 3, 4, 1] = np.nan, 0.5, -np.inf
    result = normalized(stored, mode, scope=scope)
    assert_array_equal((result == (255, 0, 0)).all(-1), ~np.isfinite(stored).all(-1))
    assert normalized(stored[:0], mode, scope=scope).shape == (0, 24, 24, 3)


def test_channels():
    bands = photos(3, depth=6)
    assert_array_equal(normalized(bands, channels=4), bands[..., 4:5])
    assert_array_equal(normalized(bands, channels=(5, 0, 2)), bands[..., [5, 0, 2]])
    assert_array_equal(normalized(IMAGES, bgr=True), IMAGES[..., ::-1])
    assert_array_equal(normalized(xr.DataArray(IMAGES, attrs={"order": "BGR"})), IMAGES[..., ::-1])
    lit = np.eye(6, dtype="u1").reshape(6, 1, 1, 6) * 255
    assert len(np.unique(normalized(lit, layout="NHWC"), axis=0)) == 6


@pytest.mark.parametrize(
    "options", [{"mode": "log"}, {"scope": "all"}, {"channels": 3}, {"percentiles": (9, 1)}]
)
def test_bad_options_are_named(options):
    with pytest.raises(h5loupe.errors.ArgumentError, match=next(iter(options))):
        h5loupe.normalize(IMAGES, **options)
