import h5py
import numpy as np
import pytest
from matplotlib import colormaps
from numpy.testing import assert_allclose, assert_array_equal

import h5loupe
from tests.pictures import decoded, encoded, photos, write

GAP = 2


def tile(picture, row, column, height, width=None):
    width = width or height
    return picture.array[row * (height + GAP) :, column * (width + GAP) :][:height, :width]


def test_tiles_are_in_order_and_enlarged_without_blur():
    images = photos(7, 6, 10)
    picture = h5loupe.grid(images.transpose(0, 3, 1, 2) / 255, columns=3, tile=30, layout="NCHW")
    for place, image in enumerate(images):
        assert_array_equal(
            tile(picture, *divmod(place, 3), 18, 30), image.repeat(3, 0).repeat(3, 1)
        )


@pytest.mark.parametrize("side", [64, 1280])
def test_large_images_are_averaged_and_keep_a_lone_nan(side):
    stripes = np.tile(np.float32([0, 1]), (1, side, side // 2))
    assert_allclose(h5loupe.grid(stripes, tile=16).array, 127.5, atol=1)
    stripes[0, 5, 5] = np.nan
    assert np.count_nonzero(np.ptp(h5loupe.grid(stripes, tile=16).array, axis=-1)) == 1


@pytest.mark.parametrize(("depth", "colormap"), [(1, None), (1, "hot"), (1, "hsv"), (3, None)])
def test_non_finite_pixels_have_a_colour_of_their_own(depth, colormap):
    image = photos(1, 32, depth=depth) / 255
    image[0, 0, :8] = np.indices((2, 2, 2)).reshape(3, 8).T[:, :depth]
    image[0, 5, 5:7, 0] = np.nan, np.inf
    pixels = h5loupe.grid(image, tile=32, colormap=colormap).array
    assert np.argwhere((pixels == pixels[5, 5]).all(-1)).tolist() == [[5, 5], [5, 6]]


def test_colormap_masks_and_transparency():
    ramp = np.linspace(0, 1, 64).reshape(1, 8, 8)
    expected = colormaps["viridis"](ramp[0], bytes=True)[..., :3]
    assert_allclose(h5loupe.grid(ramp, tile=8, colormap="viridis").array, expected, atol=4)
    masks = ramp > 0.5
    changed = h5loupe.grid(ramp, tile=8, masks=masks).array != h5loupe.grid(ramp, tile=8).array
    assert_array_equal(changed.any(-1), masks[0])
    assert h5loupe.grid(np.zeros((1, 8, 8, 4), "u1"), tile=8).array.min() > 200


def test_kernels_are_shown_about_zero(tmp_path):
    weights = np.zeros((3, 3, 8, 4), "f4")
    weights[0, :2, 0, 0] = 0.02, -0.02
    picture = h5loupe.grid(
        h5loupe.open(write(tmp_path / "a.h5", {"kernel": weights}))["kernel"], tile=3
    )
    assert_allclose(
        picture.array[0, :3], colormaps["RdBu_r"]([1, 0, 0.5], bytes=True)[:, :3], atol=4
    )


def test_a_million_samples_give_one_page_that_says_so(tmp_path):
    with h5py.File(tmp_path / "many.h5", "w") as file:
        images = file.create_dataset("x", (10**6, 224, 224, 3), "u1", chunks=(1, 224, 224, 3))
        images[-1] = 200
        picture = h5loupe.grid(images)
        assert picture.note == "Samples 0 to 63 of 1,000,000" and picture.note in repr(picture)
        assert max(picture.array.shape) <= 1000 and picture.array[-12:].min() < 100
        assert (tile(h5loupe.grid(images, start=-1, tile=8), 0, 0, 8) == 200).all()


def test_captions_come_from_the_file_unless_given(tmp_path):
    images, names = photos(4), ["$cat$", "<b>dog"]
    f = h5loupe.open(write(tmp_path / "a.h5", {"x": images, "y": [0, 1, 1, 0], "classes": names}))
    found = h5loupe.grid(f["x"]).array
    assert_array_equal(found, h5loupe.grid(images, [0, 1, 1, 0], class_names=names).array)
    assert_array_equal(found, h5loupe.grid(images, f["y"]).array)
    assert (found != h5loupe.grid(images, [1, 1, 1, 0], class_names=names).array).any()
    assert_array_equal(h5loupe.grid(f["x"], captions=False).array, h5loupe.grid(images).array)


def test_a_bad_or_oversized_file_is_one_marked_tile(monkeypatch):
    monkeypatch.setattr(h5loupe.limits, "image_pixels", 4000)
    images = photos(2, 20)
    blobs = [encoded(images[0])[:90], encoded(photos(1, 70)[0]), *map(encoded, images)]
    picture = h5loupe.grid(blobs, tile=20, captions=False, columns=1)
    rows = [picture.array[row * 38 :][:20, :20] for row in range(4)]
    assert_array_equal(rows[2:], images)
    assert_array_equal(rows[0], rows[1])
    assert rows[0].std() > 0


def test_a_picture_displays_and_saves_itself(tmp_path):
    picture = h5loupe.grid([photos(1, 9)[0], photos(1, 20, 30, 1)[0]])
    assert_array_equal(decoded(picture._repr_png_()), picture.array)
    assert picture.save(tmp_path / "page.png").read_bytes() == picture.png
    for name in ("data.h5", "missing/page.png"):
        with pytest.raises(h5loupe.Error, match="Cannot"):
            picture.save(tmp_path / name)


@pytest.mark.parametrize(
    "options",
    [
        {"tile": 0},
        {"tile": 10**6},
        {"columns": 1.5},
        {"start": 4},
        {"labels": [1, 2]},
        {"masks": np.zeros((4, 3, 3))},
        {"captions": "abcd"},
        {"captions": 4},
        {"colormap": "plaid"},
        {"opacity": 2},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(h5loupe.Error, match=next(iter(options))):
        h5loupe.grid(photos(4), **options)


def test_bytes_and_records_are_captioned_as_their_text():
    def drawn(**options):
        return h5loupe.grid(photos(2), **options).array

    assert_array_equal(drawn(captions=np.array([b"ant", b"bee"])), drawn(captions=["ant", "bee"]))
    records = np.array([(1, b"ant"), (2, b"bee")], "i4, S3")
    assert_array_equal(drawn(labels=records), drawn(labels=["1, ant", "2, bee"]))
