import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import h5loupe
from h5loupe.labelled.lazy import lazy_variable
from tests.pictures import decoded, photos

# Inputs, with the pixels and tags that TensorFlow 2.16.2 returned for them.
CASES = Path(__file__).with_name("image_summary_cases.h5")
with h5py.File(CASES) as cases:
    PORTABLE = [name for name, case in cases.items() if case.attrs["portable"]]


@pytest.mark.parametrize("name", PORTABLE)
def test_matches_tensorflow_bit_for_bit(name):
    with h5py.File(CASES) as file:
        attrs, images, expected = (
            dict(file[name].attrs),
            file[name]["input"][:],
            file[name]["expected"][:],
        )
    summary = h5loupe.image_summary(attrs["tag"], images, attrs["max_images"], attrs["bad_color"])
    assert summary.tags == list(attrs["tags"])
    for data, pixels in zip(summary.pngs, expected, strict=True):
        np.testing.assert_array_equal(decoded(data), pixels)
    if list(attrs["bad_color"]) == [255, 0, 0, 255]:
        normalized = h5loupe.normalize(images, "summary", layout="NHWC")
        np.testing.assert_array_equal(normalized[: len(expected)], expected)


@pytest.mark.parametrize(
    "changes",
    [
        *(
            {"images": np.zeros(shape)}
            for shape in [
                (2, 2, 3),
                (1, 1, 2, 2, 3),
                (1, 2, 2, 2),
                (1, 2, 2, 5),
                (2, 16, 16, 5),
                (1, 2, 2, 0),
                (1, 0, 2, 3),
                (1, 2, 0, 3),
                (0, 32768, 16384, 1),
            ]
        ),
        {"images": np.full((1, 2, 2, 3), "a")},
        {"max_images": 0},
        {"max_images": 2**31},
        {"tag": ["t"]},
        {"bad_color": (1, 2)},
        {"bad_color": (1, 2, 300)},
        {"bad_color": np.zeros(4, "i4")},
        {"bad_color": np.zeros((2, 2), "u1")},
    ],
)
def test_refuses_what_tensorflow_refuses(changes):
    with pytest.raises(h5loupe.errors.ArgumentError):
        h5loupe.image_summary(**{"tag": "t", "images": np.zeros((1, 2, 2, 3))} | changes)


def test_the_largest_size_is_accepted():
    assert h5loupe.image_summary("t", np.zeros((0, 2**29 - 1, 1, 1), "f4")).tags == []


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i4", "i8", "?", "c8"])
def test_other_types_are_converted(dtype):
    summary = h5loupe.image_summary("t", np.array([0, 1]).astype(dtype).reshape(1, 1, 2, 1))
    assert decoded(summary.pngs[0]).ravel().tolist() == [0, 255]


def test_reads_only_the_images_it_needs():
    images, keys = photos(2).transpose(0, 3, 1, 2), []
    variable = lazy_variable(
        "nchw", (10**9, 3, 24, 24), images.dtype, lambda key: keys.append(key[0]) or images[key]
    )
    summary = h5loupe.image_summary("t", xr.DataArray(variable), max_images=2)
    assert keys == [slice(0, 2, 1)]
    np.testing.assert_array_equal(decoded(summary.pngs[1]), photos(2)[1])


def test_tensorboard_loads_it(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.compat.proto.summary_pb2 import Summary

    summaries = [h5loupe.image_summary("in", photos(2, 6, 9, seed=step)) for step in range(3)]
    for step, summary in enumerate(summaries):
        summary.write(tmp_path / "run", step)
    events = EventAccumulator(str(tmp_path / "run")).Reload().Images("in/image/1")
    assert [(e.step, e.height, e.width, e.encoded_image_string) for e in events] == [
        (step, 6, 9, summary.pngs[1]) for step, summary in enumerate(summaries)
    ]
    values = Summary.FromString(summaries[0].to_bytes()).value
    assert [(v.tag, v.image.colorspace) for v in values] == [("in/image/0", 3), ("in/image/1", 3)]


def test_without_tensorboard_the_error_has_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    with pytest.raises(h5loupe.errors.MissingExtraError, match="pip install"):
        h5loupe.image_summary("t", photos(1)).to_bytes()
