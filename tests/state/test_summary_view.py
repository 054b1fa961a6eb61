import io

import h5py
import numpy as np
import xarray as xr
from PIL import Image

from tests.state.browsing import final_frame, gesture, sent, shown


def by_name(header):
    return {card["name"]: card for card in header["cards"]}


def test_each_member_gets_the_preview_that_suits_it(session_on):
    photo = np.zeros((16, 24, 3), "u1")
    photo[:8] = (200, 30, 10)

    def fill(file):
        file["photos"] = np.stack([photo, 255 - photo] * 4)
        file["labels"] = [0] * 5 + [1] * 2 + [3]
        file["signal"] = [np.nan, np.inf, *np.linspace(-1, 2, 100)]
        file["id"] = np.int64(2**62 + 1)
        file["id"].attrs["_FillValue"] = -1
        file["inner/a"] = file["inner/b"] = "text"
        file["gone"] = h5py.SoftLink("/nowhere")

    frame = final_frame(session_on(fill, "/", view="summary"))
    cards = by_name(sent(frame))
    thumbnail = Image.open(io.BytesIO(frame.buffers[cards["photos"]["picture"]]))
    np.testing.assert_array_equal(thumbnail, photo)
    assert cards["labels"]["bars"] == [5, 2, 0, 1]
    assert (cards["signal"]["range"], cards["signal"]["faults"]) == ("-1 to 2", "1 NaN, 1 inf")
    assert (cards["id"]["text"], cards["inner"]["text"]) == (str(2**62 + 1), "a, b")
    assert "/nowhere" in cards["gone"]["error"]


def test_vast_members_cost_a_bounded_read_and_say_so(session_on):
    def fill(file):
        file.create_dataset("line", (10**12,), "f4", chunks=(4096,), fillvalue=3)
        file.create_dataset("plane", (10**6, 10**6), "u1", chunks=(512, 512))

    cards = by_name(shown(session_on(fill, "/", view="summary")))
    assert (cards["line"]["range"], cards["line"]["partial"]) == ("3", True)
    assert cards["plane"]["picture"] == 0


def test_members_come_in_pages_and_can_be_chosen(session_on):
    session = session_on(lambda file: file.update({f"s{n}": n for n in range(30)}), "/")
    gesture(session, type="page", page=1)
    header = shown(session)
    assert header["page"] == [1, 2]
    assert [card["text"] for card in header["cards"]] == [str(n) for n in range(24, 30)]
    gesture(session, type="choose", address=header["cards"][0]["address"])
    assert session.screen.state.path == "/s24"


def test_a_model_lists_its_tensors_and_counts_its_parameters(session_on):
    kernel = np.random.default_rng(0).normal(size=(1100, 1000)).astype("f4")
    kernel[-1, -3:] = np.nan, np.nan, 9

    def fill(file):
        file.attrs["layer_names"] = ["stem", "head"]
        file["stem/kernel:0"], file["stem/bias:0"] = kernel, np.zeros(1000, "f4")
        file["head/kernel:0"] = file["stem/kernel:0"]
        file["head/bias:0"] = np.ones(10, "f4")
        file["optimizer_weights/iterations:0"] = 7

    session = session_on(fill, "/", view="summary")
    frame = final_frame(session)
    cards = by_name(sent(frame))
    names = ["stem/bias:0", "stem/kernel:0", "head/bias:0", "optimizer_weights/iterations:0"]
    assert list(cards) == names
    card = cards["stem/kernel:0"]
    assert (card["extent"], card["faults"]) == ("1100×1000", "2 NaN")
    assert card["range"] == f"{np.nanmin(kernel):.4g} to 9"
    assert frame.header["total"] == "1,101,010 parameters in 3 tensors, 4.4 MB"
    assert "1 value of training state" in frame.status
    assert "2 NaN" in session.view.html(session.showing)


def test_angles_are_no_model(session_on):
    session = session_on(lambda file: file.update(alpha=[1.0], beta=[2.0], gamma=[1.0]), "/")
    assert shown(session)["kind"] == "cards"


def test_an_xarray_dataset_and_an_empty_group(session_on):
    origin = xr.Dataset({"<b>": ("x", np.arange(100))})
    session = session_on(origin, "/")
    assert by_name(shown(session))["<b>"]["range"] == "0 to 99"
    assert "<b>" not in session.view.html(session.showing)
    assert shown(session_on(lambda file: None, "/"))["text"] == "This group has no members."


def test_colour_thumbnails_show_booleans_and_nan(session_on):
    def fill(file):
        file["flags"] = np.ones((16, 16, 3), bool)
        file["holed"] = np.zeros((16, 16, 3))
        file["holed"][2, 5] = np.nan

    frame = final_frame(session_on(fill, "/", view="summary"))
    flags, holed = (
        np.asarray(Image.open(io.BytesIO(frame.buffers[card["picture"]])))
        for card in sent(frame)["cards"]
    )
    assert (flags == 255).all()
    assert np.argwhere(holed.any(axis=-1)).tolist() == [[2, 5]]
