import time
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from playwright.sync_api import expect

from tests.browser.lab import TIMEOUT_MS
from tests.pictures import write

RED = (255, 0, 0)
TOP = colormaps["viridis"](1.0, bytes=True)[:3]
BLUE = (43, 131, 211)


class Patch(NamedTuple):
    x: float
    y: float
    width: int
    height: int


def patch(lab, colour, wanted=lambda patch: True):
    """Wait for the leftmost patch of a colour to be as wanted. Its middle is in page pixels."""
    deadline, found = time.monotonic() + TIMEOUT_MS / 3000, None
    while time.monotonic() < deadline:
        pixels, box = lab.pixels(), lab.picture().bounding_box()
        matches = (np.abs(pixels[..., :3] - np.array(colour, int)) <= 2).all(-1) & (
            pixels[..., 3] > 200
        )
        if (columns := np.flatnonzero(matches.any(0))).size:
            columns = np.split(columns, np.flatnonzero(np.diff(columns) > 3) + 1)[0]
            rows, ratio = np.flatnonzero(matches[:, columns].any(1)), pixels.shape[1] / box["width"]
            x, y = ((along[0] + along[-1] + 1) / 2 / ratio for along in (columns, rows))
            if wanted(found := Patch(box["x"] + x, box["y"] + y, len(columns), np.ptp(rows) + 1)):
                return found
    raise AssertionError(f"the patch of {colour} stayed {found}")


def drag(lab, start, end):
    mouse = lab.page.mouse
    mouse.move(*start)
    mouse.down()
    mouse.move(*end, steps=3)
    mouse.up()


def test_zooming_into_a_reduced_image_down_to_one_value(lab, tmp_path):
    values = np.random.default_rng(0).random((1500, 1500), "f4")
    values[700, 900] = np.nan
    ui = lab.explore(repr(str(write(tmp_path / "image.h5", {"image": values}))))
    lab.painted("/image")
    expect(ui).to_contain_text("reduced: mean")
    nan = patch(lab, RED)
    assert nan.width == nan.height == 1

    for size in (4, 25):
        lab.page.mouse.move(nan.x, nan.y)
        lab.page.mouse.wheel(0, -1000 if size == 4 else -650)
        nan = patch(lab, RED, lambda found, size=size: size <= found.width < 3 * size - 1)
    expect(ui).not_to_contain_text("reduced")
    drag(lab, nan[:2], (nan.x - 60, nan.y + 40))
    nan = patch(lab, RED, lambda found, x=nan.x: abs(found.x - (x - 60)) <= 1)
    assert abs(nan.width - nan.height) <= 1
    lab.page.mouse.move(nan.x + nan.width, nan.y)
    expect(ui.get_by_role("tooltip")).to_have_text(
        f"{values[700, 901]!s} axis 0 = 700 axis 1 = 901"
    )

    lab.page.mouse.dblclick(nan.x, nan.y)
    patch(lab, RED, lambda found: found.width == 1)
    assert lab.value("[ex.wait(), len(ex.figure().axes)][1]") == 1, (
        "a double click opens no profiles"
    )


def test_box_profiles_and_contrast(lab, tmp_path):
    stack = np.tile(np.linspace(0, 1, 300, dtype="f4")[:, None], (5, 1, 300))
    stack[:, 100:200, 100:200] = np.nan
    stack[1] *= 2
    ui = lab.explore(repr(str(write(tmp_path / "stack.h5", {"stack": stack}))))
    lab.painted("/stack [0]")
    hole = patch(lab, RED)

    # The picture is three holes wide, and the colour bar's handles come just after it.
    handle_x, top = hole.x + 1.5 * hole.width + 25, hole.y - 1.5 * hole.height
    drag(lab, (handle_x, top + 2), (handle_x, top + 0.75 * hole.height))
    saturated = patch(lab, TOP, lambda found: abs(found.height - 0.75 * hole.height) < 5)
    expect(ui.get_by_role("checkbox", name="Lock")).to_be_checked()
    lab.picture().press("ArrowRight")
    lab.painted("/stack [1]")
    patch(lab, TOP, lambda found: abs(found.height - 2.5 * saturated.height) < 10)

    drag(lab, (hole.x - hole.width, hole.y - hole.height), (hole.x, hole.y - 0.75 * hole.height))
    expect(ui).to_contain_text("box [1, ")
    status = ui.locator(".h5-status").inner_text()
    ui.get_by_role("button", name="Select box").click()
    lab.painted(f"/stack {status[4 : status.index(']') + 1]}")
    selected = np.array(lab.value("ex.data.values"))
    np.testing.assert_allclose(selected.shape, (25, 100), atol=3)
    assert f"mean {selected.mean():.6g}" in status

    lab.execute("ex.selection = '1'")
    lab.painted("/stack [1]")
    hole = patch(lab, RED)
    lab.page.mouse.click(hole.x - hole.width, hole.y - hole.height)
    assert patch(lab, BLUE).x > patch(lab, RED, lambda found: found.x < hole.x - 20).x + hole.width


def test_a_spike_among_ten_million_points(lab, tmp_path):
    values = np.zeros((10_000_000, 2), "i1")
    values[6_543_210, 0], values[:, 1] = 100, -50
    ui = lab.explore(repr(str(write(tmp_path / "line.h5", {"signal": values}))))
    canvas = lab.painted("/signal").bounding_box()
    expect(ui).to_contain_text("min -50 max 100")
    pixels = lab.pixels()[60 : int(canvas["height"] / 2)]
    is_blue = (np.abs(pixels[..., :3] - np.array(BLUE)) < 20).all(-1)
    (spike,) = np.flatnonzero(is_blue.all(0))[:1]
    lab.page.mouse.move(canvas["x"] + spike + 1, canvas["y"] + 70)
    expect(ui.get_by_role("tooltip")).to_have_text("100 axis 1 = 0 axis 0 = 6543210")

    drag(lab, (canvas["x"] + 100, canvas["y"] + 99), (canvas["x"] + 200, canvas["y"] + 150))
    expect(ui).to_contain_text("in view: min -50 max 0")
    ui.get_by_role("button", name="Reset view").click()
    expect(ui).to_contain_text("min -50 max 100")


def test_a_dense_display_gets_its_own_pixels_and_text_follows_the_theme(new_lab, tmp_path):
    values = np.zeros((700, 700), "f4")
    values[300, 301] = values[300, 303] = np.nan
    lab = new_lab(device_scale_factor=2).open()
    ui = lab.explore(repr(str(write(tmp_path / "fine.h5", {"fine": values}))))
    box = lab.painted("/fine").bounding_box()
    assert lab.pixels().shape[1] == 2 * box["width"]
    expect(ui).not_to_contain_text("reduced")
    assert patch(lab, RED).height <= 2
    lab.theme("Dark")
    patch(lab, (255, 255, 255))
    lab.theme("Light")
