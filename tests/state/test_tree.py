import threading

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from h5loupe.errors import PathError
from h5loupe.reader.cancellation import checkpoint
from h5loupe.state.browser import Browser
from h5loupe.state.frames import Viewport
from h5loupe.state.node_text import address
from h5loupe.state.outline import outline_of
from h5loupe.state.tree import Folding, Tree
from tests.state.browsing import sent


class Driver:
    def __init__(self, session):
        self.session = session
        self.chosen = []
        self.browser = Browser(session.outline, session.scheduler, self.chosen.append)
        self.follow(session.screen.state.path)

    def follow(self, path):
        outline = self.session.outline
        self.browser.follow(outline, path, outline.describe(path).kind == "group")

    def tell(self, **gesture):
        self.browser.react(gesture, Viewport())

    def frame(self, **place):
        return sent(self.browser.frame(Viewport(place=place), False))

    def rows(self):
        return {row["name"]: row for row in self.frame()["rows"]}

    def until(self, condition):
        with self.session.scheduler.changed:
            assert self.session.scheduler.changed.wait_for(lambda: condition(self.frame()), 60)
        return self.frame()

    def search(self, text):
        self.tell(type="search", text=text)
        return self.until(lambda frame: not frame["running"])


def assorted(file):
    for name in ("s10", "s2", "S1"):
        file[name] = np.zeros((2, 3), "f4")
    file["s2"].attrs["detector"] = "A long preamble about the Pilatus 2M"
    group = file.create_group("group")
    group["back"] = group
    group[b"caf\xe9\x1b"] = 1
    file["soft"] = h5py.SoftLink("/s2")
    file["dangling"] = h5py.SoftLink("/nowhere")


def test_rows_are_in_natural_order_with_shape_type_and_marks(session_on):
    rows = Driver(session_on(assorted, "/")).rows()
    assert list(rows) == ["dangling", "group", "S1", "s2", "s10", "soft"]
    assert (rows["s2"]["extent"], rows["s2"]["type"], rows["s2"]["link"]) == (
        "2×3",
        "float32",
        None,
    )
    assert rows["soft"]["link"] == "soft link to /s2"
    assert rows["dangling"]["kind"] == "broken" and "/nowhere" in rows["dangling"]["error"]
    assert (rows["group"]["open"], rows["s2"]["open"]) == (False, None)


def test_a_cycle_is_marked_and_an_undecodable_name_can_be_chosen(session_on):
    tree = Driver(session_on(assorted, "/"))
    tree.tell(type="fold", address="/group", open=True)
    rows = tree.rows()
    assert (rows["back"]["loop"], rows["back"]["open"]) == ("loops back to /group", None)
    tree.tell(type="choose", address=rows[r"caf\xe9\x1b"]["address"])
    assert tree.chosen == ["/group/caf\udce9\x1b"]


GROUPS = ["/a", "/a/a", "/a/a/b", "/a/c", "/b", "/c", "/c/b"]


@given(st.sets(st.sampled_from(GROUPS)), st.integers(0, 20), st.integers(0, 20))
def test_any_window_of_any_folding_matches_a_plain_walk(opened, start, count):
    def walk(node):
        for name in sorted(node):
            yield (path := f"{node.path.rstrip('/')}/{name}")
            if path in opened:
                yield from walk(node[name])

    origin = xr.DataTree.from_dict({path: xr.Dataset({"ab": 1}) for path in GROUPS})
    expected = list(walk(origin))
    tree = Tree(outline_of(origin), Folding(opened=frozenset(opened)))
    assert [row.info.path for row in tree.rows(start, start + count)] == expected[start:][:count]
    assert [tree.row_of(path) for path in expected] == list(range(tree.count))


def test_only_the_rows_around_the_selected_one_are_described(session_on, monkeypatch):
    def wide(file):
        file["one"] = 1
        for number in range(5000):
            file.id.links.create_hard(b"s%d" % number, file.id, b"one")

    tree = Driver(session_on(wide, "/s4000"))
    described = []
    describe = tree.session.outline.describe_many
    monkeypatch.setattr(
        tree.session.outline,
        "describe_many",
        lambda paths: described.extend(paths) or describe(paths),
    )
    frame = tree.frame()
    assert (frame["total"], frame["reveal"]) == (5001, 4001)
    assert frame["rows"][4001 - frame["first"]]["name"] == "s4000"
    assert len(described) <= 100
    end = tree.frame(first=10**9, count=3, visit=frame["visit"])
    assert [row["name"] for row in end["rows"]] == ["s4997", "s4998", "s4999"]
    found = tree.browser.answer({"prefix": "S12", "start": 4000}, Viewport())
    assert found.header == {"row": 13}
    monkeypatch.setattr(tree.session.store, "search", None)
    assert next(tree.session.outline.search("S4999")).path == "/s4999"


def test_a_deep_path_shows_its_last_levels_and_a_way_up(session_on):
    def deep(file):
        group = file.id
        for _ in range(120):
            group = h5py.h5g.create(group, b"g")

    tree = Driver(session_on(deep, "/g" * 120))
    frame = tree.frame()
    assert [row["level"] for row in frame["rows"]] == list(range(1, 9))
    assert frame["top"]["address"] == "/g" * 112
    for depth in range(112, -1, -8):
        tree.follow("/g" * depth or "/")
    frame = tree.frame()
    assert not frame["top"] and frame["total"] == 17 and frame["rows"][-1]["open"] is False


def test_a_row_chosen_in_the_tree_is_not_scrolled_to(session_on):
    tree = Driver(session_on(assorted, "/"))
    before = tree.frame()["visit"]
    tree.tell(type="choose", address="/s2")
    tree.follow("/s2")
    assert (tree.frame()["visit"], tree.frame()["selected"]) == (before, "/s2")
    tree.follow("/s10")
    assert tree.frame()["visit"] > before


def test_bookkeeping_is_hidden_until_it_is_asked_for(session_on):
    tree = Driver(session_on(lambda file: file.update({"#refs#/a": 1, "x": 2}), "/"))
    assert list(tree.rows()) == ["x"] and tree.frame()["hidden"]["count"] == 1
    assert [tree.search(text)["total"] for text in ("a", "#refs#/a")] == [0, 1]
    tree.tell(type="search", text="")
    tree.follow("/#refs#/a")
    assert list(tree.rows()) == ["x", "#refs#", "a"]
    tree.follow("/x")
    assert list(tree.rows()) == ["x"]
    tree.tell(type="hidden", shown=True)
    assert "#refs#" in tree.rows()


def test_layers_are_in_the_order_of_the_model(session_on):
    def model(file):
        file.attrs["layer_names"] = ["input", "conv", "dense"]
        for name in ("conv", "dense", "input", "extra"):
            file.create_group(name)

    assert list(Driver(session_on(model, "/")).rows()) == ["input", "conv", "dense", "extra"]


def test_the_rows_follow_a_rewritten_file(session_on):
    tree = Driver(session_on(assorted, "/group"))
    assert "back" in tree.rows()
    with h5py.File(tree.session.store.location, "w") as file:
        file["group"] = [1, 2]
    assert [(row["name"], row["open"]) for row in tree.frame()["rows"]] == [("group", None)]


def test_search_covers_paths_and_attribute_values(session_on):
    tree = Driver(session_on(assorted, "/"))
    assert [row["address"] for row in tree.search("GROUP/b")["rows"]] == ["/group/back"]
    frame = tree.search("pilatus")
    assert frame["status"] == "2 matches"
    assert {row["reason"] for row in frame["rows"]} == {"@detector …e about the Pilatus 2M"}
    assert tree.search("no such thing")["status"] == "No matches"
    tree.tell(type="search", text=" ")
    assert tree.frame()["total"] == 6


def test_search_streams_and_can_be_stopped(session_on, monkeypatch):
    tree = Driver(session_on(assorted, "/"))
    go_on, ended = threading.Event(), threading.Event()

    def slow_search(text):
        try:
            yield tree.session.outline.describe("/s2")
            go_on.wait(60)
            checkpoint()
            yield tree.session.outline.describe("/s10")
        finally:
            ended.set()

    monkeypatch.setattr(tree.session.outline, "search", slow_search)
    tree.tell(type="search", text="s")
    assert tree.until(lambda frame: frame["total"] == 1)["status"] == "Searching… 1 match"
    tree.tell(type="stop")
    go_on.set()
    assert ended.wait(60)
    assert tree.frame()["status"] == "1 match, stopped"


def test_xarray_objects_are_browsed_like_files(session_on):
    inner = xr.Dataset({"t": ("x", [1.5, 2.5], {"units": "kelvin"})})
    origin = xr.DataTree.from_dict({"/": xr.Dataset(coords={"x": [10, 20]}), "/run": inner})
    tree = Driver(session_on(origin))
    rows = tree.rows()
    assert [(name, row["extent"], row["type"]) for name, row in rows.items()] == [
        ("run", "1 item", ""),
        ("t", "2", "float64"),
        ("x", "2", "int64"),
    ]
    assert tree.frame()["selected"] == address("/run/t")
    assert [row["name"] for row in tree.search("KELV")["rows"]] == ["t"]
    assert tree.session.outline.array("/run/t").x.values.tolist() == [10, 20]
    with pytest.raises(PathError, match="Did you mean /run/t"):
        tree.session.outline.describe("/run/tt")


def test_every_variable_of_a_dataset_has_a_path_of_its_own():
    names = ["a/b", "a%2Fb", ".", "", 7, "7"]
    outline = outline_of(xr.Dataset({name: at for at, name in enumerate(names)}))
    values = [int(outline.array(f"/{name}")) for name in outline.children("/").names]
    assert sorted(values) == list(range(len(names)))
