"""The tree, the details, and the table, text and summary views, in JupyterLab."""

import json
import re

import h5py
import numpy as np
import pytest
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)> $a$"
CHILDREN = 20_000


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("browsing") / "assorted.h5"
    with h5py.File(path, "w") as file:
        vast = file.create_dataset("vast", (10**9, 1001), "i8", chunks=(16, 16), compression=1)
        vast[100_000_000, :2], vast[-1, -1] = (2**62 + 1, 5), 42
        vast.id.write_direct_chunk((4992, 0), b"not gzip")
        state = h5py.enum_dtype({"OFF": 0, "ON": 1}, "u1")
        dtype = [("id", "u8"), ("state", state), ("note", h5py.string_dtype())]
        file["records"] = np.array([(2**64 - 1, 1, MARKUP), (7, 0, "=1+1")], dtype)
        file["records"].attrs.update({"source": vast.ref, "story": "once " * 99 + "Pilatus"})
        file["config"] = json.dumps({"rate": 0.5, "steps": [f"step {n}" for n in range(3000)]})
        file["model/dense/kernel"] = np.array([[-1.5, np.nan], [0, 2]], "f4")
        file["model/dense/bias"] = np.zeros(2, "f4")
        file[f"odd/{MARKUP}"] = MARKUP
        file[f"odd/{MARKUP}"].attrs[MARKUP] = MARKUP
        file["odd/gone"] = h5py.SoftLink("/nowhere")
        file["odd/photo"] = np.full((20, 20, 3), (200, 30, 10), "u1")
        wide = file.create_group("wide")
        for number in range(CHILDREN):
            wide.id.links.create_hard(b"s%d" % number, file.id, b"model/dense/bias")
    return repr(str(path))


def row(ui, name):
    return ui.get_by_role("treeitem", name=re.compile(f"^{re.escape(name)} "))


def expect_selected(ui, name):
    expect(row(ui, name)).to_have_attribute("aria-selected", "true")


def cell(ui, row, column):
    return ui.locator(f"[aria-rowindex='{row + 2}'] [aria-colindex='{column + 2}']")


def test_the_tree_by_keyboard_and_from_python(lab, file):
    ui = lab.explore(f"{file}, '/config'")
    expect_selected(ui, "config")
    expect(row(ui, "vast")).to_contain_text("1000000000×1001 int64")
    tree = ui.get_by_role("tree")
    for key in ["ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowDown", "Enter"]:
        tree.press(key)
    expect_selected(ui, "bias")
    lab.execute("ex.wait()")
    assert lab.value("ex.path") == "/model/dense/bias"
    for key in ["ArrowLeft", "ArrowLeft"]:
        tree.press(key)
    expect(row(ui, "dense")).to_have_attribute("aria-expanded", "false")
    tree.press("r")
    expect(row(ui, "records")).to_have_class(re.compile("cursor"))
    assert lab.page.locator(".jp-Cell").count() == 1

    lab.execute("ex.path = '/wide/s9999'")
    expect_selected(ui, "s9999")
    expect(row(ui, "s10000")).to_be_in_viewport()
    tree.evaluate("tree => tree.scrollTop = tree.scrollHeight")
    expect(row(ui, f"s{CHILDREN - 1}")).to_be_in_viewport()
    assert ui.get_by_role("treeitem").count() < 200
    for key in ["Home", "Enter"]:
        tree.press(key)
    expect_selected(ui, "config")


def test_search_then_details(lab, file):
    ui = lab.explore(f"{file}, '/config'")
    ui.get_by_role("searchbox").fill("pilatus")
    expect(row(ui, "records")).to_contain_text("once Pilatus")
    row(ui, "records").click()
    details = ui.get_by_role("region", name="Details")
    expect(details).to_contain_text("id, state, note")
    expect(details).not_to_contain_text("Pilatus")
    details.get_by_role("button", name="Show all of story").click()
    expect(details).to_contain_text("once Pilatus")

    ui.get_by_role("searchbox").press("Escape")
    details.get_by_role("link", name="/vast").click()
    expect_selected(ui, "vast")
    expect(details).to_contain_text(re.compile("16×16.*gzip 1.*compression ratio"))


def test_a_table_of_a_billion_rows(lab, file):
    ui = lab.explore(f"{file}, '/vast', view='table'")
    ui.get_by_label("Go to row").fill("100,000,000")
    ui.get_by_label("Go to row").press("Enter")
    expect(cell(ui, 100_000_000, 0)).to_have_text(str(2**62 + 1))
    expect(cell(ui, 100_000_000, 0)).to_be_in_viewport(ratio=1)
    grid = ui.get_by_role("grid")
    for key in ["Shift+ArrowRight", "Shift+ArrowDown", "Control+c"]:
        grid.press(key)
    expect(ui).to_contain_text("Copied 4 cells")
    assert lab.clipboard() == f"{2**62 + 1}\t5\n0\t0"

    # The scroll bar is scaled, and the wheel must still move by rows rather than by thousands.
    grid.hover()
    lab.page.mouse.wheel(0, 22 * 100)
    expect(cell(ui, 100_000_100, 0)).to_be_in_viewport()
    grid.evaluate("grid => grid.scrollTo(grid.scrollWidth, grid.scrollHeight)")
    expect(cell(ui, 10**9 - 1, 1000)).to_have_text("42")
    expect(cell(ui, 10**9 - 1, 1000)).to_be_in_viewport()
    assert ui.get_by_role("gridcell").count() < 5000
    grid.press("Control+Home")
    expect(cell(ui, 0, 0)).to_be_in_viewport()

    ui.get_by_label("Go to row").fill("5000")
    ui.get_by_label("Go to row").press("Enter")
    expect(grid.get_by_role("alert")).to_contain_text("chunk")
    grid.press("Control+Home")
    expect(cell(ui, 0, 0)).to_have_text("0")


def test_records_text_and_weights(lab, file):
    ui = lab.explore(f"{file}, '/records'")
    expect(ui.get_by_role("columnheader")).to_have_text(["", "id", "state", "note"])
    expect(ui.get_by_role("gridcell")).to_have_text(
        [str(2**64 - 1), "ON", MARKUP, "7", "OFF", "=1+1"]
    )

    row(ui, "config").click()
    expect(ui.locator("pre")).to_contain_text('"rate": 0.5')
    assert (
        ui.locator("pre").inner_text().startswith('{\n  "rate": 0.5,\n  "steps": [\n    "step 0"')
    )
    ui.get_by_role("button", name="Next page").click()
    expect(ui.locator("pre")).to_contain_text('"step 2000"')
    expect(ui.get_by_label("Page", exact=True)).to_have_value("2")

    row(ui, "model").click()
    expect(ui.get_by_role("table")).to_contain_text("6 parameters in 2 tensors")
    kernel = ui.get_by_role("row", name="kernel")
    expect(kernel.get_by_role("cell")).to_have_text(
        ["dense/kernel", "2×2", "4", "-1.5 to 2", "1 NaN", ""]
    )
    kernel.get_by_role("link").click()
    expect_selected(ui, "kernel")


def test_a_summary_has_thumbnails_and_all_text_stays_text(lab, file):
    ui = lab.explore(f"{file}, '/odd', view='summary'")
    thumbnail = ui.get_by_role("link", name="photo").locator("canvas")
    assert (lab.pixels(thumbnail) == (200, 30, 10, 255)).all()
    expect(ui.get_by_role("link", name="gone")).to_contain_text("/nowhere")
    expect(row(ui, "gone").get_by_title("soft link to /nowhere")).to_be_visible()
    ui.get_by_role("link", name=MARKUP).click()
    expect(ui.locator("pre")).to_have_text(MARKUP)
    expect(ui.get_by_role("definition").last).to_have_text(MARKUP)
    expect_selected(ui, MARKUP)
    assert ui.locator("img, mjx-container").count() == 0
