"""The controls that decide which values are shown. Each result is also checked through its code."""

from functools import partial

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from h5loupe.analysis import blocks
from h5loupe.state.frames import Viewport
from h5loupe.state.view_state import Change

VOLUME = np.random.default_rng(0).integers(0, 250, (6, 10, 11, 12)).astype("u1")
HOLES = np.where(VOLUME[0] % 7, VOLUME[0], np.nan).astype("f4")
HOLES[:, 0, 0] = np.nan
FLOATS = np.arange(24, dtype="<f4")
RECORDS = np.array(
    [(n, n / 2, np.arange(6).reshape(2, 3) * n) for n in range(20)],
    [("n", "i8"), ("it's", "f4"), ("block", "i2", (2, 3))],
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("slicing") / "slicing.h5"
    with h5py.File(path, "w") as f:
        volume = f.create_dataset("volume", data=VOLUME, chunks=(2, 4, 4, 4))
        for dim, label in zip(volume.dims, "tzyx", strict=True):
            dim.label = label
        f["t"] = 10 - np.arange(6) / 4
        f["t"].attrs["units"] = "s"
        volume.dims[0].attach_scale(f["t"])
        f.create_dataset("holes", data=HOLES, chunks=(3, 4, 4))
        f["large"] = np.full((3, 9, 9), 2**62)
        f["records"] = RECORDS
        f["vector"] = FLOATS.view("u1")
        f["opaque"] = np.void(FLOATS.tobytes())
        ragged = f.create_dataset("ragged", (2,), h5py.vlen_dtype("u1"))
        ragged[0], ragged[1] = FLOATS[:2].view("u1"), FLOATS.view("u1")
    return path


@pytest.fixture
def opened(session_on, file):
    return partial(session_on, file)


def control(session, label):
    screen = session.screen
    return next(c for c in (*screen.sliders, *screen.slicing) if c.label == label)


def use(session, label, value):
    found = control(session, label)
    session.use(found.name, dict(getattr(found, "options", ())).get(value, value))
    session.wait()


def assert_shows(session, expected):
    names = {}
    exec(session.code, names)
    assert session.error is None
    for data in (session.data, names["data"]):
        assert data.shape == expected.shape
        assert_allclose(data, expected, rtol=1e-12)


def test_sliders_show_coordinates_and_write_the_selection(opened):
    session = opened("/volume", "0, 0", "image")
    use(session, "z", 7)
    use(session, "t", 3)
    assert (control(session, "t").text, control(session, "z").count) == ("9.25 s", 10)
    assert session.screen.state.selection == "3, 7"
    assert_shows(session, VOLUME[3, 7])


def test_arrows_move_the_slider_used_last_and_stop_at_its_ends(opened):
    session = opened("/volume", "0, 0", "image")

    def step(count):
        session.react({"type": "step", "count": count}, Viewport())
        session.wait()
        return session.screen.state.selection

    assert [step(-1), step(1)] == ["0, 0", "1, 0"]
    use(session, "z", 8)
    assert [step(1), step(1), step(-1)] == ["1, 9", "1, 9", "1, 8"]


@pytest.mark.parametrize(
    ("axis", "role", "expected"),
    [
        ("z (10)", "y", VOLUME[1, :, 0, :]),
        ("z (10)", "x", VOLUME[1, :, :, 0].T),
        ("y (11)", "x", VOLUME[1, 2].T),
        ("y (11)", "slider", VOLUME[1, :, 0, :]),
        ("x (12)", "slider", VOLUME[1, :, :, 0].T),
        ("x (12)", "x", VOLUME[1, 2]),
    ],
)
def test_one_click_maps_an_axis(opened, axis, role, expected):
    session = opened("/volume", "1, 2", "image")
    use(session, axis, role)
    assert control(session, axis).value == role
    assert_shows(session, expected)


@pytest.mark.parametrize("reduction", ["max", "mean", "sum"])
def test_an_axis_is_projected_block_by_block(opened, reduction, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100)
    reduce = getattr(np, reduction)
    session = opened("/volume", "1, 2", "image")
    use(session, "Project", f"{reduction} over z")
    assert_shows(session, reduce(VOLUME[1], 0))
    session.apply(Change(selection="1, 2:5, ::-1"))
    assert_shows(session, reduce(VOLUME[1, 2:5, ::-1], 0))
    use(session, "Project", f"{reduction} over t")
    assert_shows(session, reduce(VOLUME[:, 2, ::-1], 0))
    use(session, "Project", "none")
    assert_shows(session, VOLUME[0, 2, ::-1])


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Mean of empty")
@pytest.mark.parametrize("reduction", ["max", "mean", "sum"])
def test_a_projection_skips_nan(opened, reduction, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100)
    session = opened("/holes", "0", "image")
    use(session, "Project", f"{reduction} over axis 0")
    assert_shows(session, getattr(np, f"nan{reduction}")(HOLES.astype("f8"), 0))


def test_a_projection_gives_way_to_a_view_that_needs_its_axis(session_on):
    session = session_on(VOLUME[0, 0], None, "2", "line")
    use(session, "Project", "max over axis 0")
    assert_array_equal(session.data, VOLUME[0, 0].max(0))
    session.apply(Change(view="image"))
    assert_array_equal(session.data, VOLUME[0, 0])


def test_a_sum_does_not_wrap(opened):
    session = opened("/large", "0", "table")
    use(session, "Project", "sum over axis 0")
    assert_shows(session, np.full((9, 9), 3 * 2.0**62))


def test_a_field_gets_the_views_of_its_type(opened):
    session = opened("/records", "2:")
    use(session, "Field", "it's")
    assert session.screen.state.view == "line"
    assert_shows(session, RECORDS["it's"][2:])
    session.apply(Change(selection="'block', 4, :, ::-1"))
    assert_shows(session, RECORDS["block"][4, :, ::-1])
    session.apply(Change(selection="""3, "it's", 'n'"""))
    assert session.data.item() == (1.5, 3)
    session.apply(Change(selection=":"))
    assert_array_equal(session.data, RECORDS)


@pytest.mark.parametrize(
    ("path", "selection"), [("/vector", ":"), ("/opaque", ""), ("/ragged", "1")]
)
def test_bytes_are_read_as_a_type_and_a_shape(opened, path, selection):
    session = opened(path, selection)
    use(session, "Read bytes as", "float32")
    assert_shows(session, FLOATS)
    use(session, "Shape", "2, -1, 4")
    assert {"image", "line", "table"} <= set(session.screen.views)
    session.apply(Change(selection="1"))
    assert_shows(session, FLOATS.reshape(2, 3, 4)[1])
    use(session, "Shape", "5, 5")
    assert "100 bytes" in session.error
    use(session, "Read bytes as", "uint16 big-endian")
    assert_shows(session, FLOATS.view(">u2"))
    use(session, "Read bytes as", "as stored")
    assert session.showing.subject.info.path == path


def test_another_element_can_be_read_as_the_same_type(opened):
    session = opened("/ragged")
    use(session, "Read bytes as", "float32")
    assert_shows(session, FLOATS[:2])
    use(session, "Element", 1)
    assert_shows(session, FLOATS)
    use(session, "Element", 2)
    assert "0 to 1" in session.error
