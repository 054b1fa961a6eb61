import json
import threading
import tracemalloc

import dask.array
import numpy as np
import pytest
import xarray as xr

import h5loupe
from h5loupe.analysis import blocks
from h5loupe.analysis.audit import find_flaws, kind_of
from h5loupe.api.inputs import batch_of
from h5loupe.reader.cancellation import cancelled_by
from tests.pictures import encoded, photos, rows_of_bytes, write

IMAGES = photos(60)
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
RNG = np.random.default_rng(0)


def kinds(found):
    return {index: [*map(kind_of, reasons)] for index, reasons in found.flagged.items()}


def dimmed(factors):
    return (IMAGES * np.reshape(factors, (-1, 1, 1, 1))).astype("u1")


def with_hot_pixel(images):
    images[3, 2, 2] = 60_000
    return images


EIGHT_BIT = {
    "photographs": IMAGES,
    "one at night": dimmed([0.02] + [1] * 59),
    "one by day": dimmed([1] + [0.03] * 59),
    "dusk to dawn": dimmed(np.geomspace(0.015, 1, 60)),
    "one bright": np.concatenate([IMAGES[1:], 250 + IMAGES[:1] // 50]),
    "digits": np.where(IMAGES[..., :1] > 215, IMAGES[..., :1], IMAGES[..., 1:2] > 250),
}
SCALINGS = [
    lambda x: x,
    lambda x: x.astype("f4"),
    lambda x: x / 255,
    lambda x: x / 127.5 - 1,
    lambda x: (x / 255 - MEAN) / STD,
    lambda x: x - MEAN * 255,
    lambda x: x.astype("u2") * 257,
]


@pytest.mark.parametrize("scaled", SCALINGS[:-1])
@pytest.mark.parametrize("name", EIGHT_BIT)
def test_clean_pictures_get_no_flag(name, scaled):
    assert h5loupe.audit(scaled(EIGHT_BIT[name])).flagged == {}


@pytest.mark.parametrize(
    "images",
    [
        with_hot_pixel(RNG.poisson(20, (40, 16, 16)).astype("u2")),
        RNG.normal(size=(500, 8, 8)) * RNG.lognormal(0, 1.5, (500, 1, 1)),
        RNG.normal(0.5, 0.13, (500, 16, 16)),
        np.minimum(RNG.integers(0, 30, (40, 16, 16)), RNG.integers(1, 30, (40, 1, 1))),
        RNG.random((40, 16, 16)) > 0.9,
        RNG.random((2, 8, 8, 3)),
        SCALINGS[-1](EIGHT_BIT["one at night"]),
        np.zeros((0, 8, 8, 3)),
    ],
)
def test_other_clean_sets_get_no_flag(images):
    assert h5loupe.audit(images).flagged == {}


@pytest.mark.parametrize(
    ("usual", "odd"),
    [(2, 1), (1, 2), (3, 1), (4, 1), (2, 3), (2, 4), (1, 6), (6, 1), (1, 4), (5, 2)],
)
@pytest.mark.parametrize("places", [[7], range(0, 60, 5)])
def test_samples_on_another_scale(usual, odd, places):
    images = SCALINGS[usual](IMAGES).astype("f4")
    images[places] = SCALINGS[odd](IMAGES[places])
    assert kinds(h5loupe.audit(images)) == {place: ["other scale"] for place in places}


@pytest.fixture
def flawed():
    images = ((IMAGES / 255 - MEAN) / STD).astype("f4")
    images[3, 5, 5, 1], images[4, 0, 0, 0], images[5] = np.nan, np.inf, np.nan
    images[10], images[11], images[12] = 0, 0, -MEAN / STD
    images[20] = images[59] = images[2]
    images[21] = np.nextafter(images[2], 9, where=np.arange(24)[:, None] == 23, out=images[2] + 0)
    images[30] = IMAGES[30]
    expected = {"non-finite": [3, 4, 5], "blank": [10, 11, 12], "duplicate": [20, 59]}
    expected["other scale"] = [30]
    return images, {index: [kind] for kind, indices in expected.items() for index in indices}


@pytest.mark.parametrize("chunks", [None, (7, 2, 5, 24)])
def test_each_flaw_is_found_across_blocks(tmp_path, monkeypatch, flawed, chunks):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 50_000)
    images, expected = flawed
    contents = {"x": images.transpose(0, 3, 1, 2), "y": np.arange(60) // 40}
    found = h5loupe.audit(h5loupe.open(write(tmp_path / "a.h5", contents, chunks=chunks))["x"])
    assert kinds(found) == expected
    assert found.flagged[59] == ("duplicate: same as 2",)
    assert found.class_counts == {"0": 40, "1": 20}


def test_indices_follow_the_sample_axes(flawed):
    images, expected = flawed
    assert kinds(h5loupe.audit(images.transpose(1, 2, 3, 0), layout="HWCN")) == expected
    clips = h5loupe.audit(images.reshape(6, 10, 24, 24, 3))
    assert kinds(clips) == {divmod(index, 10): kind for index, kind in expected.items()}


def test_encoded_samples(tmp_path):
    blobs = [encoded(image[: 12 + place], "JPEG") for place, image in enumerate(IMAGES[:8])]
    blobs[1], blobs[2], blobs[6] = blobs[1][:-150], b"", blobs[4]
    f = h5loupe.open(write(tmp_path / "a.h5", {"x": rows_of_bytes(blobs)}))
    assert kinds(h5loupe.audit(f["x"])) == {
        1: ["undecodable"],
        2: ["undecodable"],
        6: ["duplicate"],
    }


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x,
        lambda x: x.transpose(0, 3, 1, 2).astype(">f4"),
        lambda x: [encoded(image) for image in x],
    ],
)
def test_leaks_between_splits(stored):
    test = stored(IMAGES[[50, 8, 51, 52, 1]])
    assert h5loupe.audit(IMAGES[:50], against=test).flagged == {
        1: ("leak: same as 4 of the other set",),
        8: ("leak: same as 1 of the other set",),
    }


def test_the_result_displays_itself_and_text_stays_text(flawed):
    found = h5loupe.audit(flawed[0], labels=["<script>\x1b"] * 60)
    html = found._repr_html_()
    assert "9 of 60 samples flagged" in html and "image/png" in html and "<script>" not in html
    assert "duplicate: same as 2" in repr(found) and "\x1b" not in repr(found)
    assert json.loads(json.dumps(found.to_dict()))["flagged"]["20"] == ["duplicate: same as 2"]


def test_memory_follows_the_block_and_not_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**20)
    images = RNG.integers(0, 256, (400, 256, 256), "u1")
    dataset = h5loupe.open(write(tmp_path / "a.h5", {"x": images}))["x"].to_xarray()
    tracemalloc.start()
    try:
        assert h5loupe.audit(dataset).flagged == {}
        assert tracemalloc.get_traced_memory()[1] < images.nbytes / 4
    finally:
        tracemalloc.stop()


def test_progress_and_cancelling(monkeypatch, capsys):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", IMAGES.nbytes // 4)
    h5loupe.stats(IMAGES, progress=True)
    assert "stats:  25%" in capsys.readouterr().err
    stop, seen = threading.Event(), []
    with cancelled_by(stop), pytest.raises(h5loupe.errors.CancelledError):
        find_flaws(batch_of(IMAGES, None), progress=lambda done: (seen.append(done), stop.set()))
    assert seen == [0.25]


def test_stats_has_the_decoded_values_and_refuses_text(tmp_path):
    packed = {"x": np.int16([2, 4, -9]), "x@scale_factor": 0.5, "x@_FillValue": np.int16(-9)}
    f = h5loupe.open(write(tmp_path / "a.h5", packed | {"text": ["a"]}))
    found = h5loupe.stats(f["x"])
    assert (found.min, found.max, found.nan) == (1, 2, 1)
    with pytest.raises(h5loupe.errors.ConversionError, match="/text"):
        h5loupe.stats(f["text"])


def test_dask_arrays_are_computed_on_the_cluster(tmp_path, flawed):
    from dask.distributed import Client, LocalCluster, get_task_stream

    images, expected = flawed
    path = write(tmp_path / "a.h5", {"x": images}, chunks=(7, 12, 24, 3))
    array = xr.open_dataset(path, engine="h5loupe")["x"]
    array = array.chunk(dict(zip(array.dims, (14, 12), strict=False)))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        with get_task_stream() as tasks:
            found, audited = h5loupe.stats(array), h5loupe.audit(array)
        assert h5loupe.stats(dask.array.arange(9, chunks=4)).mean == 4
    names = " ".join(str(task["key"]) for task in tasks.data)
    assert "sum_block" in names and "measure_block" in names
    finite = images[np.isfinite(images)].astype("f8")
    np.testing.assert_allclose([found.mean, found.std], [finite.mean(), finite.std()], rtol=1e-12)
    assert kinds(audited) == expected


def test_a_named_layout_is_not_forced_on_a_set_that_is_stored_otherwise():
    planar = IMAGES[5:7].transpose(0, 3, 1, 2)
    assert kinds(h5loupe.audit(planar, against=IMAGES, layout="NCHW")) == {0: ["leak"], 1: ["leak"]}
