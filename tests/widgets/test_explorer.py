"""The explorer from Python, with no browser attached."""

import gc
import json
import math
import subprocess
import sys
import threading
import weakref

import h5py
import numpy as np
import pytest
import xarray as xr
from ipywidgets import Widget
from ipywidgets.widgets.widget import _instances
from numpy.testing import assert_array_equal

import h5loupe
from h5loupe import errors
from h5loupe.reader import cache
from h5loupe.state import progress
from tests.reader.range_server import RangeServer

STACK = np.random.default_rng(0).normal(size=(5, 260, 270)).astype("f4")
AWKWARD = "a'b\"c$x$<img src=x onerror=alert(1)>\\n\x1b[0m"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "it's.h5"
    with h5py.File(path, "w") as f:
        f.create_dataset("stack", data=STACK, chunks=(2, 64, 64), compression="gzip")
        f["group/signal"] = np.arange(100.0)
        f["text"] = "hello"
        f["dangling"] = h5py.SoftLink("/nowhere")
        f[AWKWARD] = np.arange(2 * 20 * 20.0).reshape(2, 20, 20)
        f[AWKWARD].dims[0].label = AWKWARD
        f[b"caf\xe9"] = np.arange(30)
    return path


@pytest.fixture(autouse=True)
def no_progress_bars(monkeypatch):
    """On a busy machine they would come and go among the widgets that are counted here."""
    monkeypatch.setattr(progress, "_SLOW_SECONDS", math.inf)


@pytest.fixture
def explore():
    opened = []

    def explore(*arguments, **options):
        opened.append(h5loupe.explore(*arguments, **options))
        return opened[-1]

    yield explore
    for explorer in opened:
        explorer.close()


def test_a_stack_opens_on_its_first_frame(explore, file):
    ex = explore(file)
    assert ex.wait()
    assert (ex.path, ex.selection, ex.view, ex.error) == ("/stack", "0", "image", None)
    assert_array_equal(ex.data, STACK[0])


@pytest.mark.parametrize(
    ("selection", "view"),
    [
        ("3, 10:200, ::2", "image"),
        ("-1, ::-1", "image"),
        (":, 7", "image"),
        ("2, 5", "line"),
        ("1, 2, 3", "table"),
        ("1, 0:0", "table"),
        ("1:3", "grid"),
    ],
)
def test_a_selection_is_shown_as_typed_by_a_view_that_can(explore, file, selection, view):
    ex = explore(file, "stack")
    ex.selection = selection
    ex.wait()
    assert (ex.selection, ex.view, ex.error) == (selection, view, None)
    assert_array_equal(ex.data, eval(f"STACK[{selection}]"))


def test_a_view_takes_the_nearest_selection_that_it_can_show(explore, file):
    ex = explore(file, "/stack", "3")
    ex.view = "line"
    assert ex.selection.startswith("3, ")
    ex.view = "table"
    assert ex.selection == "3"


@pytest.mark.parametrize(
    ("trait", "value", "message"),
    [
        ("selection", "9", "out of range"),
        ("selection", "__import__('os')", "not a slice"),
        ("selection", "'x'", "field"),
        ("path", "/stak", "stack"),
        ("view", "text", "image, line, table"),
    ],
)
def test_a_bad_value_changes_nothing_and_says_why(explore, file, trait, value, message):
    ex = explore(file, "/stack", "2")
    setattr(ex, trait, value)
    ex.wait()
    assert message in ex.error
    assert (ex.path, ex.selection, ex.view) == ("/stack", "2", "image")
    ex.selection = "1"
    assert ex.error is None


@pytest.mark.parametrize(
    ("arguments", "options", "error"),
    [
        (["/stak"], {}, errors.PathError),
        ([3], {}, errors.PathError),
        (["/stack", "9"], {}, errors.SelectionError),
        (["/stack", 1.5], {}, errors.SelectionError),
        ([], {"view": "pie"}, errors.ArgumentError),
        ([], {"height": "1px; color: red"}, errors.ArgumentError),
    ],
)
def test_bad_arguments_raise_and_leave_no_widget(file, arguments, options, error):
    before = set(_instances)
    with pytest.raises(error):
        h5loupe.explore(file, *arguments, **options)
    assert set(_instances) == before


@pytest.mark.parametrize("target", [None, {"a": 1}, [[1], [1, 2]]])
def test_what_is_no_file_and_no_array_is_refused(target):
    with pytest.raises(errors.ArgumentError, match="Give a path"):
        h5loupe.explore(target)


def test_a_broken_link_is_shown_as_its_error(explore, file):
    ex = explore(file)
    ex.path = "/dangling"
    assert ex.path == "/dangling"
    assert "/nowhere" in ex.error
    with pytest.raises(h5loupe.Error, match="/nowhere"):
        _ = ex.data
    ex.path = "text"
    assert (ex.view, ex.error, ex.data.item()) == ("text", None, "hello")


def test_choices_stay_with_their_dataset(explore, file):
    ex = explore(file, "/stack", "3, :100", view="table")
    ex.picked = np.array([4, 1])
    ex.path = "/group/signal"
    assert (ex.selection, ex.view, ex.picked) == (":", "line", [])
    ex.path = "/stack"
    assert (ex.selection, ex.view, ex.picked) == ("3, :100", "table", [4, 1])


def test_an_observer_sees_a_whole_state_and_may_steer(explore, file):
    ex = explore(file, "/text")
    seen = []

    def observer(change):
        seen.append((change.new, ex.view, ex.data.shape))
        ex.selection = "4"
        ex.wait()

    ex.observe(observer, "path")
    ex.path = "/stack"
    assert seen == [("/stack", "image", (260, 270))]
    assert ex.selection == "4"


def test_nodes_and_h5py_objects_open_on_themselves(explore, file):
    assert explore(h5loupe.open(file)["text"]).path == "/text"
    assert explore(h5loupe.open(file)["group"]).path == "/group/signal"
    with h5py.File(file) as f:
        ex = explore(f["stack"], selection="2")
        assert_array_equal(ex.data, STACK[2])
        ex.close()
        assert f["stack"].shape == STACK.shape


@pytest.mark.parametrize(
    "target",
    [
        STACK,
        xr.DataArray(STACK, dims=("t", "y", "x")).chunk(t=1),
        xr.Dataset({"small": ("n", [1, 2]), "big": (("t", "y", "x"), STACK)}),
        xr.DataTree.from_dict({"a/b": xr.Dataset({"big": (("t", "y", "x"), STACK)})}),
    ],
    ids=type,
)
def test_data_in_memory_is_a_placeholder_in_the_code(explore, target):
    ex = explore(target, selection="1, ::2")
    ex.wait()
    assert ex.error is None
    names = {"ARRAY": target}
    exec(ex.code, names)
    assert_array_equal(ex.data, STACK[1, ::2])
    assert_array_equal(names["data"], STACK[1, ::2])


def test_the_code_runs_in_a_fresh_process_whatever_the_names(explore, file, tmp_path):
    script = tmp_path / "script.py"
    parts = [explore(file, AWKWARD, "1, [3, 1], :2").code, explore(file, "caf\udce9", "7").code]
    script.write_text("".join(f"{part}print(data.values.tolist())\n" for part in parts), "utf-8")
    output = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert output.stdout.splitlines() == ["[[460.0, 461.0], [420.0, 421.0]]", "7"]


@pytest.mark.parametrize("path", [AWKWARD, "caf\udce9", "/", "/dangling"])
def test_names_reach_the_browser_as_valid_inert_text(explore, file, path):
    before = set(_instances)
    ex = explore(file, path)
    ex.wait()
    states = [_instances[key].get_state() for key in set(_instances) - before]
    text = json.dumps(states, ensure_ascii=False).encode()
    assert b"\\u001b" not in text
    assert not any("<img" in s["value"] for s in states if s["_model_name"] == "HTMLModel")
    assert repr(ex).isprintable()


def test_credentials_reach_neither_the_code_nor_a_widget(explore, file):
    before = set(_instances)
    with RangeServer(file.parent) as server:
        options = {"headers": {"Authorization": "SECRET-1"}}
        url = f"{server.url}/{file.name}?sig=SECRET-2"
        ex = explore(url, "/stack", "3", storage_options=options)
        ex.wait()
        names = {"SECRET_URL": url, "STORAGE_OPTIONS": options}
        exec(ex.code, names)
        assert_array_equal(names["data"], STACK[3])
        ex.path = "/absent"
        states = [_instances[key].get_state() for key in set(_instances) - before]
        assert "SECRET-" not in f"{states} {ex.code} {ex.error} {ex!r}"
        ex.close()


def test_a_snapshot_is_a_picture_or_html_and_no_widget(explore, file):
    picture = explore(file, "/stack").snapshot()._repr_mimebundle_()
    assert picture.keys() == {"text/plain", "image/png"}
    assert picture["image/png"].startswith(b"\x89PNG")
    assert "hello" in explore(file, "/text").snapshot()._repr_mimebundle_()["text/html"]


def test_a_step_makes_no_widget_and_sends_only_what_changed(explore, file, monkeypatch):
    ex = explore(file, "/stack")
    ex.wait()
    before, sent = set(_instances), []
    monkeypatch.setattr(Widget, "_send", lambda self, message, buffers=None: sent.append(message))
    ex.selection = "1"
    ex.wait()
    assert set(_instances) == before
    values = [message["state"].get("value") for message in sent]
    assert {"1", 1} <= set(values)
    assert {name for message in sent for name in message["state"]} <= {"value", "changing"}
    assert len(sent) <= 5


def test_close_frees_widgets_threads_and_cached_chunks(file):
    cache.decoded_chunks.drop()
    widgets, threads = set(_instances), set(threading.enumerate())
    ex = h5loupe.explore(file)
    for path in ("/", "/text", "/dangling", "/stack"):
        ex.path = path
        ex.wait()
    ex._toggle_saving()
    cached = cache.decoded_chunks.size
    ex.close()
    ex.close()
    assert set(_instances) == widgets
    for thread in set(threading.enumerate()) - threads:
        if thread.name.startswith("h5loupe-lane"):
            thread.join(30)
            assert not thread.is_alive()
    assert cached > 0 == cache.decoded_chunks.size
    with pytest.raises(errors.ArgumentError, match="closed"):
        ex.selection = "1"
    session = weakref.ref(ex._session)
    del ex
    gc.collect()
    assert session() is None


def test_stepping_keeps_nothing_once_the_caches_are_full(explore):
    ex = explore(np.random.default_rng(0).random((170, 32, 32)), view="image")

    def objects_after(frames):
        for frame in frames:
            ex.selection = str(frame)
            ex.wait()
        gc.collect()
        return len(gc.get_objects())

    filled = objects_after(range(70))
    assert objects_after(range(70, 170)) - filled < 200


@pytest.mark.parametrize("given", [np.arange(5) % 2 == 1, {1, 3}, {1: "blank", 3: "blank"}])
def test_samples_are_picked_by_a_mask_or_any_collection(file, given):
    with h5loupe.explore(file, "/stack") as ex:
        ex.picked = given
        assert ex.picked == [1, 3]


def test_waiting_inside_a_callback_of_h5py_is_refused(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f, h5loupe.explore([1, 2, 3]) as ex:
        f["x"] = 1
        with pytest.raises(h5loupe.Error, match="visititems"):
            f.visititems(lambda name, node: ex.wait())
