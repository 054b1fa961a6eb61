import h5py
import numpy as np
import pytest

import h5loupe

INDICES = np.uint8([[0, 1, 2], [2, 2, 0]])
PALETTE = np.uint8([[255, 0, 0], [0, 255, 0], [1, 2, 3]])


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("subclass", [{}, {"IMAGE_SUBCLASS": "IMAGE_INDEXED"}])
def test_a_palette_colours_the_pixels(path, writing, several, subclass):
    with writing() as f:
        f["image"], f["palette"], f["other"] = INDICES, PALETTE, PALETTE[::-1]
        both = np.array([f["palette"].ref, f["other"].ref], h5py.ref_dtype)
        f["image"].attrs.update(CLASS="IMAGE", PALETTE=both if several else both[0], **subclass)
    image = h5loupe.open(path)["image"]
    assert image.to_xarray().dims == ("y", "x", "channel")
    np.testing.assert_array_equal(image.to_xarray(), PALETTE[INDICES])
    np.testing.assert_array_equal(image.to_xarray()[1, :, 2], PALETTE[INDICES][1, :, 2])
    np.testing.assert_array_equal(image.to_xarray(decode=False), INDICES)


@pytest.mark.parametrize("palette", [PALETTE[:2], PALETTE[:, :2]])
def test_a_palette_that_does_not_fit_is_not_used(path, writing, palette):
    with writing() as f:
        f["image"], f["palette"] = INDICES, palette
        f["image"].attrs.update(CLASS="IMAGE", PALETTE=f["palette"].ref)
    with pytest.warns(UserWarning, match="palette"):
        np.testing.assert_array_equal(h5loupe.open(path)["image"].to_xarray(), INDICES)


@pytest.mark.parametrize(("mode", "order"), [("PIXEL", (0, 1, 2)), ("PLANE", (2, 0, 1))])
def test_both_interlaces_give_the_same_picture(path, writing, mode, order):
    picture = np.arange(36, dtype="u1").reshape(4, 3, 3)
    with writing() as f:
        f["image"] = picture.transpose(order)
        f["image"].attrs.update(CLASS=np.array([b"IMAGE"]), INTERLACE_MODE=f"INTERLACE_{mode}")
    array = h5loupe.open(path)["image"].to_xarray()
    assert array.dims == ("y", "x", "channel")
    np.testing.assert_array_equal(array, picture)


def test_the_corpus(corpus):
    image = h5loupe.open(corpus / "hdf5-json/ex_image2.h5")["image8bit"]
    assert (image[0, 0], image.to_xarray()[0, 0].values.tolist()) == (1, [1, 0, 254])
    images = h5loupe.open(corpus / "hdfview/hdf5_test.h5")["images"]
    pixels, planes = (images[f"{mode} interlace"].to_xarray() for mode in ("pixel", "plane"))
    assert pixels.shape == planes.shape == (149, 227, 3)
    np.testing.assert_array_equal(planes, images["plane interlace"][...].transpose(1, 2, 0))
