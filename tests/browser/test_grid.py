import numpy as np
from playwright.sync_api import expect

from tests.pictures import write

GROUND = (20, 40, 200)


def colour_of(index):
    return (250 - 3 * index, 100 + index, 10)


def where(lab, colour):
    """The rows and columns at which the canvas has exactly this colour."""
    return np.nonzero((lab.pixels()[..., :3] == colour).all(-1))


def click(lab, colour, **options):
    rows, columns = where(lab, colour)
    lab.picture().click(position={"x": columns.mean(), "y": rows.mean()}, **options)


def test_a_training_set_from_first_picture_to_picked_samples(lab, tmp_path):
    images = np.full((80, 48, 48, 3), GROUND, "u1")
    for index in range(80):
        images[index, :24] = colour_of(index)
    images[70], images[75] = 0, images[3]
    stored = images.transpose(0, 3, 1, 2).astype("f4") / 255
    path = write(tmp_path / "set.h5", {"x": stored, "y": np.arange(80) % 2})

    ui = lab.explore(repr(str(path)))
    lab.painted("/x [0:32]")
    first, second = where(lab, colour_of(0)), where(lab, colour_of(1))
    assert first[0].min() < where(lab, GROUND)[0].min(), "upright"
    assert first[1].max() < second[1].min() and len(first[0]) == len(second[0]) > 1000

    lab.picture().press("PageDown")
    lab.painted("/x [32:64]")
    click(lab, colour_of(40), modifiers=["Shift"])
    expect(ui.get_by_role("button", name="Unmark 1")).to_be_visible()
    click(lab, colour_of(41))
    lab.painted("/x [41]")
    assert len(where(lab, colour_of(41))[0]) > 10 * len(first[0])
    lab.picture().press("ArrowRight")
    lab.painted("/x [42]")
    lab.picture().press(" ")
    lab.picture().press("Escape")
    lab.painted("/x [32:64]")
    assert lab.value("ex.picked") == [40, 42]

    ui.get_by_role("button", name="BGR").click()
    ui.get_by_role("button", name="Audit").click()
    lab.painted("/x [[70, 75]]")
    expect(ui).to_contain_text("2 of 80 samples flagged: 1 blank, 1 duplicate")
    assert len(where(lab, colour_of(3)[::-1])[0]) > 1000
    assert lab.value("ex.data.shape") == [2, 3, 48, 48]
