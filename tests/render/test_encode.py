import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from h5loupe.render.encode import jpeg, png


@pytest.mark.parametrize(
    "shape", [(1, 1), (5, 7, 1), (9, 2, 2), (3, 200_000, 3), (900, 700, 3), (600, 500, 4)]
)
def test_png_is_lossless_for_two_other_decoders(shape):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 3, shape).cumsum(0).cumsum(1).astype("u1")[::-1]
    pixels[1::3] = rng.integers(0, 256, pixels[1::3].shape)
    encoded = png(pixels)
    for decoded in (np.asarray(Image.open(io.BytesIO(encoded))), imagecodecs.png_decode(encoded)):
        np.testing.assert_array_equal(decoded.reshape(shape), pixels)


def test_enlarging_costs_few_bytes():
    small = np.random.default_rng(0).integers(0, 256, (64, 64, 3), "u1")
    assert len(png(small.repeat(8, 0).repeat(8, 1))) < 3 * len(png(small))


def test_jpeg_is_close():
    pixels = np.full((16, 32, 3), (200, 100, 20), "u1")[:, ::2]
    np.testing.assert_allclose(Image.open(io.BytesIO(jpeg(pixels))), pixels, atol=3)
