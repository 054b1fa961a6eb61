"""Frames that are painted while the kernel cannot answer, which proves that they did not wait."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.test_explorer_journeys import BLUE, COLOURS, RED, YELLOW, shows, write_movie

_START = """(code) => {
  jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({ code });
}"""
_START_CELL = """(code) => {
  jupyterapp.shell.currentWidget.content.widgets.at(-1).model.sharedModel.setSource(code);
  jupyterapp.shell.currentWidget.content.activeCellIndex = Infinity;
  jupyterapp.commands.execute("notebook:run-cell");
}"""


def until(condition):
    return f"\nwhile not ({condition}): __import__('time').sleep(0.01)\n"


def until_made(path):
    return until(f"__import__('os').path.exists({str(path)!r})")


@contextmanager
def busy_kernel(lab, folder):
    lab.page.evaluate(_START, until_made(folder / "go"))
    try:
        yield
    finally:
        (folder / "go").touch()


@pytest.fixture
def movie(tmp_path):
    write_movie(tmp_path / "movie.h5", COLOURS)
    return tmp_path / "movie.h5"


@pytest.fixture
def stepped(lab, movie):
    """An explorer that has gone from frame 0 to 1, and has been offered frame 2."""
    ui = lab.explore(f"{str(movie)!r}, '/movie', view='image'")
    lab.painted("/movie [0]").press("ArrowRight")
    lab.painted("/movie [1]")
    lab.execute(until("ex._session.stage.feed.has_offer"))
    return ui


def test_the_next_step_is_painted_at_once_and_python_follows(lab, stepped, tmp_path):
    with busy_kernel(lab, tmp_path):
        lab.picture().press("ArrowRight")
        lab.painted("/movie [2]")
        assert shows(lab, BLUE)
    assert lab.value("ex.selection") == "2"
    expect(stepped.get_by_role("textbox", name="Slice")).to_have_value("2")


@pytest.mark.parametrize("keys", [["ArrowLeft"], ["ArrowLeft", "ArrowRight"]])
def test_no_other_move_takes_the_offer(lab, stepped, tmp_path, keys):
    with busy_kernel(lab, tmp_path):
        for key in keys:
            lab.picture().press(key)
        lab.page.evaluate("new Promise(requestIdleCallback)")
        assert lab.picture().get_attribute("aria-label") == "/movie [1]"
    lab.execute("ex.wait()")
    assert lab.value("ex.selection") == str(len(keys) - 1)


def test_a_rewrite_ends_the_offer(lab, stepped, movie):
    write_movie(movie, [YELLOW, YELLOW, RED, YELLOW])
    lab.execute(until("not ex._session.stage.feed.has_offer"))
    lab.picture().press("ArrowRight")
    lab.painted("/movie [2]")
    assert shows(lab, RED)


def test_a_picture_appears_and_follows_while_its_cell_still_runs(lab, movie, tmp_path):
    opening = f"{str(movie)!r}, '/movie', view='image'"
    lab.explore(opening, "earlier")  # From which the size of the pane is known.
    lab.painted("/movie [0]")
    lab.reset()
    first, second = tmp_path / "first", tmp_path / "second"
    code = f"ex = h5loupe.explore({opening}); display(ex){until_made(first)}"
    lab.page.evaluate(_START_CELL, f"{code}ex.selection = '2'{until_made(second)}")
    try:
        expect(lab.picture()).to_be_visible()
        first.touch()
        lab.painted("/movie [2]")
        assert shows(lab, BLUE)
    finally:
        first.touch()
        second.touch()
