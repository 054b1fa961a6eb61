"""Files that change or reach outside, slow work, and frames that are made ahead."""

import threading

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import h5loupe
from h5loupe.state.frames import Viewport
from h5loupe.state.stage import Stage
from h5loupe.state.view_state import Change
from h5loupe.state.watcher import watch
from tests.state.slow import Slow

PATIENCE = 60


def frames(count, offset=0):
    return np.arange(count * 12 * 14.0).reshape(count, 12, 14) + offset


def write(path, values):
    with h5py.File(path, "w") as f:
        f.create_dataset("x", data=values, maxshape=(None, *values.shape[1:]))


def until(session, condition):
    """Wait for a screen that meets `condition`."""
    met = threading.Event()
    session.subscribe(lambda screen: condition(screen) and met.set())
    session.publish()
    assert met.wait(PATIENCE)


def attach(session):
    """Stand in for a browser. Returns the labels of the frames that it is sent."""
    feed, labels = session.stage.feed, []

    def paint(message, buffers):
        if message["kind"] == "frame":
            labels.append(message["header"]["label"])
            feed.receive({"kind": "painted", "viewer": "a"})

    feed.send = paint
    viewport = {"width": 400, "height": 300, "ratio": 1, "dark": False, "place": {}}
    pull = {"kind": "pull", "viewer": "a", "request": 1, "first": True, "moving": False}
    feed.receive(pull | {"viewport": viewport})
    return labels


@pytest.fixture
def file(tmp_path):
    write(tmp_path / "live.h5", frames(5))
    return tmp_path / "live.h5"


def test_a_rewrite_is_seen_at_once_and_the_place_is_kept(session_on, file):
    session = session_on(file, "/x", "3, 2:", "image")
    session.apply(Change(settings={"flip": True}))
    session.wait()
    write(file, frames(6, 1000))
    assert_array_equal(session.data, frames(6, 1000)[3, 2:])
    write(file, frames(2))
    assert_array_equal(session.data, frames(2)[1, 2:])
    assert (session.screen.state.view, session.screen.state.settings) == ("image", {"flip": True})
    write(file, np.arange(50))
    assert_array_equal(session.data, np.arange(50))


def test_a_dataset_that_was_empty_opens_afresh_with_its_first_values(session_on, file):
    write(file, frames(0))
    session = session_on(file, "/x")
    write(file, np.ones((2, 300, 300)))
    assert (session.view.name, session.data.shape) == ("image", (300, 300))


def test_a_refusal_outlasts_a_refresh(session_on, file):
    session = session_on(file, "/x")
    session.apply(Change(selection="99"))
    write(file, frames(6))
    session.wait()
    assert "99" in session.error


@pytest.mark.parametrize("meets_it", ["a frame", "a refresh"])
def test_a_refusal_outlasts_a_file_that_is_half_written(session_on, file, meets_it):
    session = session_on(file, "/x", "1", "image")
    session.apply(Change(selection="99"))
    session.wait()
    h5py.File(file, "w").close()
    if meets_it == "a frame":
        session.failed(session.screen.showing, h5loupe.Error("There is no 'x'."))
    else:
        session.wait()
    assert session.screen.problem.blocking
    write(file, frames(6))
    session.wait()
    assert "99" in session.error
    assert not session.screen.problem.blocking


def test_a_refusal_stays_on_screen_throughout_a_refresh(session_on, file):
    session = session_on(file, "/x", "1", "image")
    session.use("follow", True)
    session.wait()
    session.apply(Change(selection="99"))
    problems = {session.screen.problem}
    session.subscribe(lambda screen: problems.add(screen.problem))
    write(file, frames(6))
    session.wait()
    assert session.screen.state.selection == "5"
    assert len(problems) == 1


def test_the_place_outlasts_a_file_that_is_gone_for_a_while(session_on, file):
    session = session_on(file, "/x", "3", "image")
    file.unlink()
    session.wait()
    assert "live.h5" in session.error
    with pytest.raises(h5loupe.Error):
        _ = session.data
    write(file, frames(5, 7))
    session.wait()
    assert session.error is None
    assert_array_equal(session.data, frames(5, 7)[3])


def test_a_watched_file_refreshes_by_itself_and_is_followed(session_on, file):
    session = session_on(file, "/x", "1", "image")
    watch(session)
    session.use("follow", True)
    until(session, lambda screen: screen.state.selection == "4")
    with h5py.File(file, "a") as f:
        f["x"].resize(8, axis=0)
    until(session, lambda screen: screen.state.selection == "7")
    session.apply(Change(selection="2"))
    write(file, frames(9))
    session.wait()
    assert session.screen.state.selection == "2"


def test_unflushed_writes_through_a_handle_reach_the_screen(session_on, file):
    with h5py.File(file, "a") as f:
        for target, value in ((f, 12345), (file, 23456)):
            session = session_on(target, "/x", "1", "image")
            session.wait()
            f["x"][1, 0, 0] = value
            session.wait()
            assert str(value) in session.screen.status.replace(",", "")


def test_one_click_allows_the_folder_that_a_link_needs(session_on, file, tmp_path):
    (tmp_path / "inner").mkdir()
    with h5py.File(master := tmp_path / "inner/master.h5", "w") as f:
        f["link"] = h5py.ExternalLink("../live.h5", "/x")
    session = session_on(master, "/link")
    assert session.screen.problem.folder == str(tmp_path)
    session.retry(session.screen.problem.folder)
    session.wait()
    session.apply(Change(selection="2"))
    names = {}
    exec(session.code, names)
    assert session.error is None
    assert_array_equal(names["data"], frames(5)[2])


def test_a_slow_frame_shows_progress_and_can_be_cancelled_and_retried(session_on):
    slow = Slow(3)
    session = session_on(slow.array, None, "3", "image")
    until(session, lambda screen: screen.progress and screen.progress.label == "Reading")
    session.cancel()
    assert session.wait(PATIENCE)
    assert session.screen.problem.blocking
    slow.held.clear()
    session.retry()
    assert session.wait(PATIENCE)
    assert (session.error, slow.read[-1]) == (None, 3)
    until(session, lambda screen: screen.progress is None)


def test_a_slow_frame_gives_way_to_the_next(session_on):
    slow = Slow(3)
    session = session_on(slow.array, None, "0", "image")
    labels = attach(session)
    session.apply(Change(selection="3"))
    assert slow.started[3].wait(PATIENCE)
    session.apply(Change(selection="5"))
    assert session.wait(PATIENCE)
    assert labels[-1] == "/x [5]"
    assert "/x [3]" not in labels


def test_the_next_frame_is_read_ahead_but_delays_no_other(session_on):
    slow = Slow(2)
    session = session_on(slow.array, None, "4", "image")
    labels = attach(session)
    session.wait()
    session.react({"type": "step", "count": -1}, Viewport())
    assert slow.started[2].wait(PATIENCE)
    session.apply(Change(selection="8"))
    assert session.wait(PATIENCE)
    assert labels[-1] == "/x [8]"


def test_a_frame_is_read_once_if_it_was_foreseen(session_on, monkeypatch):
    monkeypatch.setattr(Stage, "_latest_viewport", Viewport(400, 300))
    slow = Slow()
    session = session_on(slow.array, None, "4", "image")
    session.wait()
    slow.read.clear()
    labels = attach(session)
    session.wait()
    assert (labels[0], slow.read) == ("/x [4]", [])


def test_a_new_state_is_announced_by_the_thread_that_made_it(session_on, file, monkeypatch):
    session = session_on(file, "/x", "0", "image")
    session.wait()
    announcers = {}

    def interfere(moving):
        other = threading.Thread(target=session.publish)
        other.start()
        other.join(PATIENCE)

    monkeypatch.setattr(session.stage, "refresh", interfere)
    session.subscribe(lambda s: announcers.setdefault(s.state.selection, threading.get_ident()))
    session.apply(Change(selection="1"))
    assert announcers["1"] == threading.get_ident()


def test_play_paints_every_frame_and_goes_round(session_on, file):
    session = session_on(file, "/x", "3", "image")
    labels = attach(session)
    session.wait()
    session.motion.play(session.screen.sliders[0].name)
    until(session, lambda screen: screen.state.selection == "2")
    assert session.wait(PATIENCE)
    assert session.screen.playing is None
    assert list(dict.fromkeys(labels))[:4] == ["/x [3]", "/x [4]", "/x [0]", "/x [1]"]
