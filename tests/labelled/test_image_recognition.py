import h5py
import numpy as np
import pytest
import xarray as xr

import h5loupe
from h5loupe.api.inputs import batch_of, images_of
from h5loupe.labelled.images.groups import find_members
from tests.pictures import encoded, photos, rows_of_bytes, write

CLASSES = np.arange(12) % 3


@pytest.fixture
def opened(tmp_path):
    return lambda contents: h5loupe.open(write(tmp_path / "set.h5", contents))


def guessed(images):
    guess = images_of(images).guess
    return guess and (str(guess.layout), guess.is_grid)


def blank(shape):
    return np.broadcast_to(np.float32(0), shape)


@pytest.mark.parametrize(
    ("shape", "layout", "is_grid"),
    [
        ((50, 64, 64, 3), "NHWC", True),
        ((50, 3, 48, 64), "NCHW", True),
        ((3, 3, 32, 32), "NCHW", True),
        ((4, 1, 28, 28), "NCHW", True),
        ((3, 32, 32, 4), "NHWC", True),
        ((2, 5, 7, 3), "NHWC", True),
        ((4, 4, 4, 3), "NHWC", True),
        ((2, 1, 10, 3), "NHWC", False),
        ((20, 64, 64, 13), "NHWC", True),
        ((20, 8, 64, 64), "NCHW", True),
        ((20, 2, 60, 80), "NCHW", True),
        ((6, 3, 8, 64, 64), "NCNHW", True),
        ((100, 28, 28), "NHW", True),
        ((4, 28, 28), "NHW", True),
        ((9, 256, 256), "NHW", True),
        ((9, 257, 256), "NHW", False),
        ((16, 2048, 2048, 1), "NHWC", False),
        ((1000, 5, 2), "NHW", False),
        ((48, 64, 3), "HWC", False),
        ((512, 512, 13), "HWC", False),
        ((3, 48, 64), "CHW", False),
        ((6, 5, 32, 32, 3), "NNHWC", True),
        ((6, 5, 3, 32, 32), "NNCHW", True),
        ((32, 32, 3, 500), "HWCN", True),
        ((7, 7, 3, 64), "HWCN", True),
        ((100, 784), "N(HW)", False),
        ((64, 64), "HW", False),
        ((480, 640), "HW", False),
    ],
)
def test_layout_from_the_shape(shape, layout, is_grid):
    assert guessed(blank(shape)) == (layout, is_grid)


@pytest.mark.parametrize(
    "values",
    [blank((10,)), blank((1000, 7)), blank((5, 0, 8, 3)), blank(()), np.array([["a", "b"]])],
)
def test_what_cannot_be_images_is_refused_with_its_shape(values):
    for verb in (h5loupe.grid, h5loupe.normalize, h5loupe.audit):
        with pytest.raises(h5loupe.Error, match="NHWC, NCHW") as caught:
            verb(values)
        assert str(values.shape) in str(caught.value)


@pytest.mark.parametrize(
    ("dims", "shape", "expected"),
    [
        ("sample channel y x", (5, 3, 3, 3), ("NCHW", True)),
        ("batch height width", (5, 30, 3), ("NHW", True)),
        ("sample y x", (5, 600, 600), ("NHW", True)),
        ("z y x", (40, 64, 64), ("NHW", False)),
        ("time level lat lon", (12, 3, 40, 80), ("NNHW", False)),
        ("x y band n", (8, 9, 3, 4), ("WHCN", True)),
    ],
)
def test_dimension_names_outrank_the_shape(dims, shape, expected):
    assert guessed(xr.DataArray(blank(shape), dims=dims.split())) == expected


@pytest.mark.parametrize("attrs", [{"layout": "NCHW"}, {"data_format": b"channels_first"}])
def test_attributes_outrank_the_shape(attrs):
    assert guessed(xr.DataArray(blank((5, 3, 4, 3)), attrs=attrs)) == ("NCHW", True)


@pytest.mark.parametrize(
    ("name", "shape", "layout"),
    [("conv1.weight", (64, 3, 3, 3), "NCHW"), ("kernel:0", (3, 3, 64, 128), "HWCN")],
)
def test_kernels_are_known_by_name(name, shape, layout):
    assert guessed(xr.DataArray(blank(shape), name=name)) == (layout, True)


@pytest.mark.parametrize("layout", ["NCHW", "nwhc", "HWCN", "CNHW"])
def test_a_named_layout_is_obeyed(layout):
    images = photos(3, 4, 5)
    stored = images.transpose(["NHWC".index(letter) for letter in layout.upper()])
    np.testing.assert_array_equal(h5loupe.normalize(stored, layout=layout), images)


@pytest.mark.parametrize("layout", ["NHWCC", "NCHW", "sideways", 3])
def test_a_layout_that_does_not_fit(layout):
    with pytest.raises(h5loupe.errors.ArgumentError, match="NHW"):
        h5loupe.grid(blank((5, 9, 9)), layout=layout)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2)])
@pytest.mark.parametrize("grey", [False, True])
def test_a_few_samples_tell_planar_rows_from_interleaved(opened, order, grey):
    images = photos(12, 32, depth=1).repeat(3, -1) if grey else photos(12, 32)
    f = opened({"x": images.transpose(order).reshape(12, -1), "y": CLASSES})
    assert guessed(f["x"])[1]
    np.testing.assert_array_equal(h5loupe.normalize(f["x"]), images)


def test_rows_are_a_grid_only_with_support(opened):
    noise = np.random.default_rng(0).normal(size=(12, 1024))
    digits = photos(12, 28, depth=1).reshape(12, -1)
    f = opened({"a/x": digits, "b/x": digits, "b/y": CLASSES, "c/x": noise, "c/y": CLASSES})
    assert [guessed(f[name]["x"])[1] for name in "abc"] == [False, True, False]
    assert guessed(photos(1, 300, 400, 1)[0, ..., 0]) == ("HW", False)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(12, 1024)).cumsum(axis=1),
        lambda rng: np.sin(np.arange(400) / 30 + rng.uniform(0, 6, (12, 1))),
        lambda rng: rng.poisson(3, (12, 100)).astype("u1"),
    ],
)
def test_labelled_series_and_counts_of_a_square_length_are_no_grid(opened, make):
    pictures = photos(12, 32, depth=1).reshape(12, -1) / 255
    f = opened({"x": make(np.random.default_rng(0)), "pictures": pictures, "y": CLASSES})
    assert [guessed(f[name])[1] for name in ("x", "pictures")] == [False, True]


@pytest.mark.parametrize(
    ("name", "dtype", "layout"),
    [
        ("x", "u1", "CHW"),
        ("x", "?", "NHW"),
        ("masks", "u1", "NHW"),
        ("x", h5py.enum_dtype({"sea": 0, "land": 1}, "u1"), "NHW"),
    ],
)
def test_three_planes_of_classes_are_not_colours(opened, name, dtype, layout):
    planes = (photos(3, depth=1)[..., 0] > 99).astype(dtype)
    assert guessed(opened({name: planes})[name])[0] == layout


def test_large_frames_are_a_grid_only_with_labels(opened):
    frames = np.zeros((12, 300, 300), "u1")
    times = {"a/timestamp": np.arange(12), "a/temperature": np.linspace(0, 1, 12)}
    f = opened({"a/data": frames, **times, "b/data": frames, "b/labels": CLASSES})
    assert [guessed(f[name]["data"])[1] for name in "ab"] == [False, True]


@pytest.mark.parametrize(
    "store",
    [
        rows_of_bytes,
        lambda blobs: rows_of_bytes(blobs, "i1"),
        np.array,
        lambda blobs: np.array(blobs).view(f"V{max(map(len, blobs))}"),
        lambda blobs: np.array(blobs).view("u1").reshape(len(blobs), -1),
    ],
)
def test_encoded_images_however_stored(opened, store):
    images = photos(4)
    f = opened({"x": store([encoded(image) for image in images])})
    assert guessed(f["x"]) == ("encoded", True)
    np.testing.assert_array_equal(h5loupe.normalize(f["x"]), images)


@pytest.mark.parametrize(
    ("member", "store"),
    [
        ("", lambda image: image),
        ("", lambda image: image.transpose(2, 0, 1)),
        ("", lambda image: np.void(encoded(image))),
        ("/image", lambda image: np.frombuffer(encoded(image), "u1")),
    ],
)
def test_a_group_of_images_in_natural_order(opened, member, store):
    images = photos(12)
    f = opened({f"g/s{i}{member}": store(image) for i, image in enumerate(images)} | {"g/n": 12})
    assert guessed(f["g"])[1]
    np.testing.assert_array_equal(h5loupe.normalize(f["g"]), images)


def test_subgroups_bring_their_labels_and_masks(opened):
    parts = {"a_mask": np.ones((24, 24), "u1"), "rgb": photos(1)[0]}
    contents = {f"s{i}/{name}": value for i in range(12) for name, value in parts.items()}
    batch = batch_of(
        opened(contents | {f"s{i}/label": i % 3 for i in range(12)}), None, None, None, True
    )
    assert batch.captions([4, 11]) == ["1", "2"]
    assert [part.read([3])[0].shape for part in (batch, batch.masks)] == [(24, 24, 3), (24, 24, 1)]


def test_other_groups_are_not_batches(opened):
    vectors = {f"v/s{i}": np.zeros(8) for i in range(9)}
    weights = {f"w/dense_{i}/kernel": np.zeros((32, 32)) for i in range(9)}
    maps = {f"m/{name}": np.zeros((40, 40)) for name in ("rain", "wind", "heat")}
    f = opened(vectors | weights | maps)
    found = [find_members(f.store, path) for path in ("/v", "/w", "/m", "/")]
    assert not any(members and members.is_clear for members in found)


@pytest.mark.parametrize(
    "labels",
    [
        CLASSES,
        CLASSES.astype("f4"),
        CLASSES[:, None],
        CLASSES[None].astype("f8"),
        np.eye(3)[CLASSES],
        np.eye(3, dtype=bool)[CLASSES].T,
        CLASSES + 1,
        np.array([b"ant", b"bee", b"cow"])[CLASSES],
        CLASSES.astype(h5py.enum_dtype({"cow": 2, "ant": 0, "bee": 1}, "i1")),
    ],
)
def test_labels_in_every_form(opened, labels):
    f = opened({"x": photos(12), "y": labels, "list_classes": [b"ant", b"bee", b"cow"]})
    batch = batch_of(f["x"], None, labels=None)
    assert batch.captions([5, 0, 1]) == ["cow", "ant", "bee"]
    assert batch.labels.counts == {"ant": 4, "bee": 4, "cow": 4}
    assert batch.labels.members("bee").tolist() == [1, 4, 7, 10]


@pytest.mark.parametrize(
    ("images", "right", "wrong"),
    [
        ("x_train", "y_train", "y_test"),
        ("Xtest", "Ytest", "Ytrain"),
        ("Xtr", "Ytr", "Yte"),
        ("trainimgs", "trainlbls", "testlbls"),
        ("ims", "cls", "age"),
        ("valImages", "validation_labels", "labels_train"),
        ("images/train", "labels/train", "labels/test"),
        ("data", "targets", "image_ids"),
        ("images_2", "labels_2", "labels_1"),
    ],
)
def test_labels_are_paired_by_name(opened, images, right, wrong):
    f = opened({images: photos(12), right: CLASSES, wrong: CLASSES[::-1]})
    assert batch_of(f[images], None, labels=None).labels.source == f"/{right}"


def test_a_bias_does_not_label_its_kernels(opened):
    f = opened({"conv/kernel": np.ones((3, 3, 4, 12)), "conv/bias": np.linspace(0, 1, 12)})
    assert batch_of(f["conv/kernel"], None, labels=None).labels is None


def test_no_labels_rather_than_wrong_ones(opened):
    f = opened({"x_train": photos(12), "y_test": CLASSES, "g/x": photos(12), "g/y": CLASSES})
    assert batch_of(f["x_train"], None, labels=None).labels is None
    array = f["g/x"].to_xarray()
    assert batch_of(array, None, labels=None).labels.source == "/g/y"
    assert batch_of(array[::-1], None, labels=None).labels is None


@pytest.mark.parametrize(
    ("name", "values", "is_mask"),
    [
        ("masks", photos(12, depth=1) > 99, True),
        ("y", (photos(12, depth=1)[..., 0] // 99).astype("f4"), True),
        ("y", photos(12), False),
        ("masks", np.zeros((12, 9, 9), "u1"), False),
    ],
)
def test_masks_are_told_from_target_pictures(opened, name, values, is_mask):
    batch = batch_of(opened({"x": photos(12), name: values})["x"], None, masks=True)
    assert (batch.masks is not None) == is_mask


def test_unreadable_labels_cost_only_the_captions(tmp_path):
    path = write(tmp_path / "set.h5", {"x": photos(12)})
    with h5py.File(path, "a") as file:
        labels = file.create_dataset("y", (12,), "u1", chunks=(12,), compression="gzip")
        labels.id.write_direct_chunk((0,), b"junk")
    np.testing.assert_array_equal(
        h5loupe.grid(h5loupe.open(path)["x"]).array, h5loupe.grid(photos(12)).array
    )


def test_a_damaged_first_chunk_leaves_the_other_rows_usable(tmp_path):
    rows = photos(12, 28, depth=1).reshape(12, -1)
    with h5py.File(tmp_path / "set.h5", "w") as file:
        stored = file.create_dataset("x", data=rows, chunks=(2, 784), compression="gzip")
        stored.id.write_direct_chunk((0, 0), b"junk")
    picture = h5loupe.grid(h5loupe.open(tmp_path / "set.h5")["x"], start=11, tile=28)
    np.testing.assert_array_equal(picture.array[:28, :28, 0].ravel(), rows[11])


def test_real_files(corpus):
    f = h5loupe.open(corpus / "catvnoncat/test_catvnoncat.h5")
    assert h5loupe.normalize(f["test_set_x"])[0, 0, 0].tolist() == [158, 104, 83]
    found = h5loupe.audit(f["test_set_x"])
    assert (found.flagged, found.class_counts) == ({}, {"non-cat": 17, "cat": 33})


def test_a_recurring_reading_does_not_make_frames_a_labelled_batch(opened):
    frames = np.zeros((12, 300, 300), "u2")
    assert not guessed(opened({"frames": frames, "temperature": CLASSES + 295})["frames"])[1]
    assert guessed(opened({"frames": frames, "diagnosis": CLASSES})["frames"])[1]


def test_class_names_in_a_group_of_metadata(opened):
    names = {"meta/class_names": ["ant", "bee", "cat"]}
    source = images_of(opened({"x": blank((12, 8, 8, 3)), "y": CLASSES, **names})["x"])
    assert source.labels(source.guess.layout)[0].names == {0: "ant", 1: "bee", 2: "cat"}


def test_the_file_can_state_the_channel_order(opened):
    pixels = np.random.default_rng(0).integers(256, size=(12, 8, 8, 3), dtype="u1")
    file = opened({"x": pixels, "own": pixels, "own@order": "RGB", "@channel_order": "BGR"})
    np.testing.assert_array_equal(h5loupe.normalize(file["x"]), pixels[..., ::-1])
    np.testing.assert_array_equal(h5loupe.normalize(file["own"]), pixels)
