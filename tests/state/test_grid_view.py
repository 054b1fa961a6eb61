import h5py
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from h5loupe.state.code import code_for
from h5loupe.state.frames import Viewport
from h5loupe.state.session import Session
from h5loupe.state.view_state import Change
from tests.pictures import decoded, encoded, photos, rows_of_bytes, write

IMAGES = photos(100, 40)
LABELS = np.arange(100) % 3
VIEWPORT = Viewport(900, 500)
SET = {"x": IMAGES, "y": LABELS, "classes": ["ant", "bee", "cow"]}


class Grid:
    """An explorer, used as a person would use it."""

    def __init__(self, session):
        self.session = session
        session.wait()

    def __getattr__(self, name):
        return getattr(self.session.screen.state, name)

    def control(self, label):
        screen = self.session.screen
        return next(one for one in (*screen.tools, *screen.sliders) if one.label == label)

    def use(self, label, value=None):
        control = self.control(label)
        self.session.use(control.name, dict(getattr(control, "options", ())).get(value, value))
        self.settle()

    def do(self, type, **details):
        self.session.react({"type": type, **details}, VIEWPORT)
        self.settle()

    def select(self, text):
        self.session.apply(Change(selection=text))
        self.settle()

    def settle(self):
        self.session.wait()
        assert self.session.error is None

    def frame(self, draft=False, viewport=VIEWPORT):
        return self.session.view.frame(self.session.showing, viewport, draft)

    def tiles(self):
        frame = self.frame()
        bitmaps = [shape for shape in frame.header["shapes"] if shape["type"] == "Bitmap"]
        return [decoded(frame.buffers[bitmap["data"]["buffer"]]) for bitmap in bitmaps]

    def texts(self):
        return [shape["text"] for shape in self.frame().header["shapes"] if shape["type"] == "Text"]

    def data_from_code(self):
        session = self.session
        code = code_for(session.origin, session.panel.stored, session.showing, session.view)
        exec(code, scope := {})
        return scope["data"].values


@pytest.fixture
def explore(tmp_path):
    sessions = []

    def explore(contents, *arguments):
        path = write(tmp_path / "set.h5", contents) if isinstance(contents, dict) else contents
        sessions.append(Session(path, *arguments))
        return Grid(sessions[-1])

    yield explore
    for session in sessions:
        session.close()


def test_opens_on_true_colours_with_captions_and_reasons(explore):
    grid = explore(SET | {"x": IMAGES.transpose(0, 3, 1, 2) / 255})
    assert (grid.path, grid.view, grid.selection) == ("/x", "grid", "0:32")
    assert_array_equal(grid.tiles(), IMAGES[:32])
    assert grid.texts()[:4] == ["0", "ant", "1", "bee"]
    assert (grid.control("Read as").value, grid.control("Read as").reason) == (
        "NCHW",
        "from the shape",
    )
    assert grid.control("Range").reason == "values in 0 to 1"
    assert f"mean {IMAGES[:32].mean() / 255:.4g}" in grid.frame().status


def test_guesses_change_with_one_click(explore):
    grid = explore(SET | {"x": IMAGES.reshape(100, -1), "weight": LABELS + 7})
    grid.use("Order", "BGR")
    assert_array_equal(grid.tiles()[3], IMAGES[3, ..., ::-1])
    grid.use("Read as", "N(CHW)")
    assert_array_equal(grid.tiles()[3], IMAGES[3].reshape(3, 40, 40)[::-1].transpose(1, 2, 0))
    grid.use("Labels", "weight")
    assert grid.texts()[:4] == ["0:", "7", "1:", "8"]
    grid.use("Labels", "none")
    assert grid.texts()[:3] == ["0", "1", "2"]


def test_paging_jumping_and_keys(explore):
    grid = explore(SET)
    grid.use("sample", 90)
    assert grid.selection == "90:100"
    assert_array_equal(grid.tiles(), IMAGES[90:])
    for gesture, selection in [
        ({"type": "key", "key": "PageUp"}, "58:90"),
        ({"type": "step", "count": 1}, "59:91"),
        ({"type": "key", "key": "Home"}, "0:32"),
        ({"type": "key", "key": "ArrowDown"}, "8:40"),
        ({"type": "key", "key": "End"}, "68:100"),
    ]:
        grid.do(**gesture)
        assert grid.selection == selection
    grid.select("10:14")
    grid.do("key", key="PageDown")
    assert grid.selection == "14:18"


def test_a_shuffled_class_is_what_python_gets(explore):
    grid = explore(SET)
    grid.use("Show", "bee (33)")
    grid.use("Shuffle", True)
    first = grid.axes[0]
    assert list(first) != sorted(first)
    for shown in (grid.tiles(), grid.session.data, grid.data_from_code()):
        assert_array_equal(shown, IMAGES[list(first)])
    grid.do("key", key="PageDown")
    assert sorted(first + grid.axes[0]) == list(range(1, 100, 3))
    grid.use("Go to", 5)
    assert (grid.selection, grid.control("Show").value) == ("5:37", None)


def test_open_step_mark_and_go_back(explore):
    grid = explore(SET)
    grid.use("Show", "cow (33)")
    page = grid.selection
    grid.do("click", region="mark 14")
    grid.do("click", region="open 5")
    grid.do("step", count=1)
    assert_array_equal(grid.tiles(), IMAGES[8:9])
    grid.do("key", key=" ")
    grid.do("key", key="Escape")
    assert (grid.selection, grid.picked) == (page, (8, 14))
    grid.use("Show", "marked (2)")
    grid.do("click", region="open 8", shift=True)
    assert (grid.selection, grid.picked) == ("[8, 14]", (14,))


def test_hover_gives_the_exact_pixel(explore):
    grid = explore(SET)
    question = {"type": "hover", "region": "open 4", "x": 7.9, "y": 2.1}
    text = grid.session.view.answer(grid.session.showing, question, VIEWPORT).header["text"]
    assert text.startswith("4  bee") and str(IMAGES[4, 2, 7].tolist()) in text


def test_masks_follow_their_opacity_and_a_crop(explore):
    masks = np.zeros((100, 1, 40, 40), "u1")
    masks[:, :, 10:30, 20:] = 2
    grid = explore(SET | {"masks": masks}, "/x", "0:4, 5:20, 15:")
    assert_array_equal(
        (grid.tiles()[1] != IMAGES[1, 5:20, 15:]).any(-1), masks[1, 0, 5:20, 15:] > 0
    )
    grid.use("Masks", 0.0)
    assert_array_equal(grid.tiles(), IMAGES[:4, 5:20, 15:])


def test_the_audit_shows_only_the_flagged_until_the_file_changes(explore, tmp_path):
    images = IMAGES.copy()
    images[70], images[95] = 0, images[2]
    grid = explore(SET | {"x": images})
    grid.select("64:96")
    assert grid.texts().count("blank") == 1
    grid.use("Audit")
    assert grid.selection == "[70, 95]"
    assert {"blank", "copy of 2"} <= set(grid.texts())
    assert "2 of 100 samples flagged" in grid.frame().status
    with h5py.File(tmp_path / "set.h5", "a") as file:
        file["x"][...] = IMAGES
    grid.settle()
    assert "blank" not in grid.texts()
    grid.use("Audit")
    assert "Nothing flagged" in grid.session.screen.status


def test_further_axes_and_channels(explore):
    clips = photos(60, depth=6).reshape(12, 5, 24, 24, 6)
    grid = explore({"x": clips, "y": LABELS[:12]})
    grid.use("axis 1", 3)
    grid.use("Channels", "channel 4")
    assert grid.selection == ":, 3" and grid.texts()[:4] == ["0:", "0", "1:", "1"]
    assert_array_equal(grid.tiles(), clips[:, 3, ..., [4, 4, 4]].transpose(1, 2, 3, 0))


def test_encoded_images_with_one_bad_tile(explore):
    images = [image[: 20 + place] for place, image in enumerate(IMAGES[:5])]
    grid = explore({"x": rows_of_bytes([b"junk", *map(encoded, images)])})
    assert grid.view == "grid" and "undecodable" in grid.texts()
    for tile, image in zip(grid.tiles(), images, strict=True):
        assert_array_equal(tile, image)


def test_a_group_of_images(explore):
    grid = explore({f"g/photo{i}": IMAGES[i] for i in range(40)}, "/g", "9:12")
    assert grid.view == "grid" and "photo10" in grid.texts()
    assert_array_equal(grid.tiles(), IMAGES[9:12])
    assert_array_equal(np.stack(grid.data_from_code()), IMAGES[9:12])


@pytest.mark.parametrize(
    ("contents", "path"),
    [
        ({"jpeg": rows_of_bytes([*map(encoded, IMAGES[:9])]), "boxes": np.ones((9, 40))}, "/jpeg"),
        ({f"all/s{i}/rgb": IMAGES[i] for i in range(9)}, "/all"),
        ({f"photo{i}": IMAGES[i] for i in range(9)}, "/"),
    ],
)
def test_a_file_opens_on_its_images_however_they_are_stored(explore, contents, path):
    grid = explore(contents)
    assert (grid.path, grid.view) == (path, "grid")


def test_labels_in_an_xarray_dataset(explore):
    variables = {"images": (("n", "y", "x", "c"), IMAGES), "label": ("n", LABELS + 7)}
    grid = explore(xr.Dataset(variables).isel(n=slice(None, None, -1)))
    assert grid.texts()[:4] == ["0:", "7", "1:", "9"]


def test_a_step_is_small_and_the_picture_at_rest_lossless(explore):
    noise = np.random.default_rng(0).integers(0, 256, (24, 400, 400, 3), "u1")
    grid, large = explore(noise), Viewport(1900, 1000, ratio=2)
    draft, final = grid.frame(True, large), grid.frame(False, large)
    assert draft.draft and sum(map(len, draft.buffers)) < 900_000
    assert not final.draft
    assert_array_equal(decoded(final.buffers[0]), noise[0])


def test_the_figure_has_the_page(explore):
    grid = explore(SET, "/x", "7")
    pixels = grid.session.view.figure(grid.session.showing).axes[0].images[0].get_array()
    assert_array_equal(pixels[:160:4, ::4], IMAGES[7])
