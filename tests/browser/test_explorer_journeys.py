"""The screen around the panes, in JupyterLab, Notebook and Voila."""

import re

import h5py
import numpy as np
import pytest
from playwright.sync_api import expect

COLOURS = np.array([[230, 20, 20], [20, 200, 20], [20, 20, 230], [230, 220, 20]], "u1")
RED, GREEN, BLUE, YELLOW = COLOURS
VOLUME = np.arange(8 * 300 * 280, dtype="f4").reshape(8, 300, 280)
MARKUP = "<img src=x onerror=window.ran=1>$a^2$"


def write_movie(path, colours):
    with h5py.File(path, "w") as f:
        movie = np.broadcast_to(np.array(colours)[:, None, None], (len(colours), 30, 40, 3))
        f.create_dataset("movie", data=movie, maxshape=(None, 30, 40, 3))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("journeys") / "journeys.h5"
    write_movie(path, COLOURS)
    with h5py.File(path, "a") as f:
        f["scan/volume"] = VOLUME
        f["scan/z"] = np.arange(8) * 0.5
        f["scan/z"].attrs["units"] = "mm"
        for dim, label in zip(f["scan/volume"].dims, "zyx", strict=True):
            dim.label = label
        f["scan/volume"].dims[0].attach_scale(f["scan/z"])
        f[MARKUP] = VOLUME[:2]
        f[MARKUP].dims[0].label = MARKUP
    return str(path)


def shows(lab, colour, ui=None):
    """Whether a good part of the picture has this colour."""
    pixels = lab.pixels(lab.picture(ui))[..., :3].astype(int)
    return (np.abs(pixels - colour).max(axis=-1) < 12).mean() > 0.1


def type_slice(ui, text):
    ui.get_by_role("textbox", name="Slice").fill(text)
    ui.get_by_role("textbox", name="Slice").press("Enter")


def button(ui, name):
    return ui.get_by_role("button", name=name, exact=True)


def drag_through_the_movie(lab, ui):
    track = ui.locator(".h5-slider .slider").bounding_box()
    ui.get_by_role("slider").hover()
    lab.page.mouse.down()
    for frame in (3, 1, 0, 2):
        lab.page.mouse.move(track["x"] + track["width"] * frame / 3, track["y"], steps=3)
        lab.painted(f"/movie [{frame}]")
        assert shows(lab, COLOURS[frame])
    lab.page.mouse.up()


def test_keys_slider_slice_box_and_python_agree(lab, file):
    ui = lab.explore(f"{file!r}, '/movie', view='image'")
    box, slider = ui.get_by_role("textbox", name="Slice"), ui.get_by_role("slider")

    def settles_on(frame):
        lab.painted(f"/movie [{frame}]")
        assert shows(lab, COLOURS[frame])
        expect(box).to_have_value(str(frame))
        expect(slider).to_have_attribute("aria-valuenow", f"{frame}.0")
        assert lab.value("ex.selection") == str(frame)

    settles_on(0)
    for key in ("ArrowRight", "ArrowDown", "b", "a"):
        lab.picture().press(key)
    settles_on(1)
    expect(lab.page.locator(".jp-Cell")).to_have_count(1)
    slider.press("ArrowRight")
    settles_on(2)
    type_slice(ui, "3")
    settles_on(3)
    ui.get_by_role("spinbutton").fill("1")
    ui.get_by_role("spinbutton").press("Enter")
    settles_on(1)
    button(ui, "Previous").click()
    settles_on(0)
    lab.execute("ex.selection = '2'")
    settles_on(2)

    type_slice(ui, "17")
    expect(ui.get_by_role("alert")).to_contain_text("17 is out of range")
    settles_on(2)
    button(ui, "Dismiss").click()
    expect(ui.get_by_role("alert")).to_have_count(0)


def test_a_drag_paints_before_it_ends_and_play_goes_on_by_itself(lab, file):
    ui = lab.explore(f"{file!r}, '/movie', view='image'")
    lab.painted("/movie [0]")
    drag_through_the_movie(lab, ui)
    for frame in (2, 0, 2):
        lab.execute(f"ex.selection = '{frame}'")
        expect(ui.get_by_role("slider")).to_have_attribute("aria-valuenow", f"{frame}.0")

    lab.picture().evaluate(
        """canvas => new MutationObserver(() => labels.add(canvas.ariaLabel)).observe(
             canvas, {attributes: !!(window.labels = new Set())})"""
    )
    button(ui, "Play").click()
    lab.page.wait_for_function("labels.size === 4")
    button(ui, "Pause").click()
    expect(button(ui, "Play")).to_be_visible()


def test_axes_are_mapped_and_projected_and_the_code_follows(lab, file):
    ui = lab.explore(f"{file!r}, '/scan/volume', '3'")
    expect(ui.locator(".h5-slider")).to_contain_text("1.5 mm")
    button(ui.get_by_role("group", name="z (8)"), "y").click()
    lab.painted("/scan/volume [:, 0]")
    assert lab.value("ex.data.values") == VOLUME[:, 0].tolist()
    ui.get_by_label("Project").select_option("max over y")
    lab.painted("/scan/volume [:]")
    button(ui, "Copy code").click()
    expect(button(ui, "Copied")).to_be_visible()
    names = {}
    exec(lab.clipboard(), names)
    np.testing.assert_array_equal(names["data"], VOLUME.max(axis=1))

    button(ui.get_by_role("navigation"), "scan").click()
    expect(ui.get_by_role("textbox", name="Slice")).to_have_count(0)
    assert lab.value("ex.path") == "/scan"


def test_save_asks_before_it_overwrites(lab, file, tmp_path):
    (target := tmp_path / "plane.npy").write_text("mine")
    ui = lab.explore(f"{file!r}, '/scan/volume', '2, :50'")
    button(ui, "Save").click()
    ui.get_by_label("Save as").fill(str(tmp_path / "plane"))
    button(ui, "NPY").click()
    expect(ui.get_by_role("alert")).to_have_text("plane.npy exists.")
    assert target.read_text() == "mine"
    button(ui, "Overwrite").click()
    expect(ui.get_by_text(f"Saved {target}")).to_be_visible()
    np.testing.assert_array_equal(np.load(target), VOLUME[2, :50])


def test_a_slow_read_leaves_the_controls_free_and_can_be_cancelled(lab):
    lab.execute("from tests.state.slow import Slow; slow = Slow(3)")
    ui = lab.explore("slow.array, None, '2', view='image'")
    lab.painted("/x [2]")
    type_slice(ui, "3")
    expect(ui.get_by_role("progressbar")).to_be_visible()
    type_slice(ui, "5")
    lab.painted("/x [5]")
    expect(ui.get_by_role("progressbar")).to_have_count(0)
    type_slice(ui, "3")
    expect(ui.get_by_text("Reading…")).to_be_visible()
    button(ui, "Cancel").click()
    expect(ui.get_by_role("alert")).to_contain_text("Cancelled")
    assert ui.locator(".h5-alert").bounding_box() == ui.locator(".h5-stage").bounding_box()
    lab.execute("slow.held.clear()")
    button(ui, "Retry").click()
    lab.painted("/x [3]")


def test_a_link_is_allowed_with_one_click_and_its_file_is_followed(lab, tmp_path):
    write_movie(tmp_path / "live.h5", [RED, GREEN])
    (tmp_path / "inner").mkdir()
    with h5py.File(master := tmp_path / "inner/master.h5", "w") as f:
        f["movie"] = h5py.ExternalLink("../live.h5", "/movie")
    ui = lab.explore(f"{str(master)!r}, '/movie'")
    expect(ui.locator(".h5-stage").get_by_role("alert")).to_contain_text("live.h5")
    button(ui, f"Allow {tmp_path}").click()
    button(ui, "Image").click()
    ui.get_by_label("Follow the last").check()
    lab.painted("/movie [1]")
    assert shows(lab, GREEN)
    write_movie(tmp_path / "live.h5", [RED, GREEN, BLUE])
    lab.painted("/movie [2]")
    assert shows(lab, BLUE)


def test_a_file_is_marked_for_as_long_as_a_swmr_writer_holds_it(lab, tmp_path):
    with h5py.File(path := tmp_path / "swmr.h5", "w", libver="latest") as f:
        f.create_dataset("x", data=np.arange(20.0), maxshape=(None,))
        f.swmr_mode = True
        ui = lab.explore(repr(str(path)))
        expect(ui.get_by_text("File is changing")).to_be_visible()
        f["x"].resize(30, axis=0)
        f["x"].flush()
        expect(ui.locator(".h5-facts")).to_contain_text("30")
    expect(ui.get_by_text("File is changing")).to_be_hidden()


def test_a_cell_that_writes_through_an_open_handle_is_seen(lab, tmp_path):
    write_movie(path := tmp_path / "held.h5", [RED, GREEN])
    lab.execute(f"held = h5py.File({str(path)!r}, 'a')")
    lab.explore("held, selection='-1', view='image'")
    picture = lab.painted("/movie [-1]").element_handle()
    lab.execute(f"held['movie'][1] = {BLUE.tolist()}")
    centre = "c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data"
    lab.page.wait_for_function(f"c => {centre}[2] > 200", arg=picture)
    assert shows(lab, BLUE)
    lab.execute("ex.close(); held.close()")


def test_names_from_the_file_stay_text(lab, file):
    ui = lab.explore(f"{file!r}, {MARKUP!r}, view='image'")
    lab.painted(MARKUP)
    expect(ui.get_by_role("slider", name=MARKUP)).to_be_visible()
    expect(ui.get_by_role("navigation")).to_contain_text(MARKUP)
    type_slice(ui, MARKUP)
    expect(ui.get_by_role("alert")).to_contain_text(MARKUP)
    expect(ui.locator("img, mjx-container")).to_have_count(0)


def test_two_explorers_two_views_and_a_reload(lab, file):
    first = lab.explore(f"{file!r}, '/movie', view='image', height=300")
    second = lab.run("ex").locator(".h5loupe")
    other = lab.explore(f"{file!r}, '/movie', '3', view='image', height=300", name="other")
    for frame in (1, 2):
        lab.painted(f"/movie [{frame - 1}]", second).press("ArrowRight")
        for ui, shown in ((first, frame), (second, frame), (other, 3)):
            lab.painted(f"/movie [{shown}]", ui)
            assert shows(lab, COLOURS[shown], ui)
        if frame == 1:
            lab.reload()
    lab.execute("ex.close()")
    expect(lab.page.locator(".h5loupe")).to_have_count(1)


def test_it_fits_a_narrow_dark_window_and_the_full_screen(lab, file):
    lab.page.set_viewport_size({"width": 700, "height": 900})
    lab.theme("Dark")
    ui = lab.explore(f"{file!r}, '/scan/volume'")
    picture = lab.painted("/scan/volume [0]")
    whole, part = ui.bounding_box(), picture.bounding_box()
    assert part["width"] >= 0.65 * whole["width"]
    assert part["height"] >= 0.5 * whole["height"]
    for control in ui.locator("button:visible, select:visible, input:visible").all():
        box = control.bounding_box()
        assert box["x"] + box["width"] <= whole["x"] + whole["width"]
    assert (
        max(map(int, re.findall(r"\d+", ui.evaluate("e => getComputedStyle(e).backgroundColor"))))
        < 60
    )

    button(ui, "Full screen").click()
    expect(button(ui, "Exit full screen")).to_be_visible()
    lab.page.wait_for_function("c => c.clientHeight > 600", arg=picture.element_handle())


def test_notebook_7_on_a_dense_display(new_lab, file):
    lab = new_lab(device_scale_factor=2).open("notebook")
    lab.explore(f"{file!r}, '/movie', view='image'")
    lab.painted("/movie [0]").press("ArrowRight")
    picture = lab.painted("/movie [1]")
    assert shows(lab, GREEN)
    assert lab.pixels().shape[1] == pytest.approx(2 * picture.bounding_box()["width"], abs=2)


def test_voila(new_lab, file):
    lab = new_lab()
    code = f"import h5loupe\nh5loupe.explore({file!r}, '/movie', view='image', height='fill')"
    lab.page.goto(lab.server.url(f"voila/render/{lab.server.notebook(code)}"))
    lab.page.locator(".h5loupe").wait_for()
    lab.painted("/movie [0]").press("ArrowRight")
    lab.painted("/movie [1]")
    assert shows(lab, GREEN)
    drag_through_the_movie(lab, lab.page.locator(".h5loupe"))
    assert lab.page.locator(".h5loupe").bounding_box()["height"] == lab.page.viewport_size["height"]
