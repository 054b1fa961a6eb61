import sys

import h5py
import numpy as np
import pytest
import xarray as xr
from matplotlib import colormaps

from h5loupe.state.frames import Viewport
from h5loupe.state.view_state import Change
from h5loupe.state.views import part
from tests.state.plotting import Plot

RED = (255, 0, 0, 255)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def noise(*shape, dtype="f4"):
    return np.random.default_rng(0).random(shape).astype(dtype)


def assert_colours(pixels, shares, colormap="viridis"):
    assert np.abs(pixels - colormaps[colormap](np.asarray(shares, float), bytes=True)).max() <= 5


def stretched(values):
    return (values - values.min()) / np.ptp(values)


def test_each_value_gets_its_colour_with_the_first_row_on_top():
    plot = Plot(values := noise(30, 50))
    assert_colours(plot.pixels, stretched(values))
    *_, width, height = plot.region()["box"]
    assert width / height == pytest.approx(50 / 30, rel=0.01)
    assert_colours(plot.use("image colormap", "magma").pixels, stretched(values), "magma")
    assert_colours(plot.use("flip", True).pixels[::-1], stretched(values), "magma")


def test_swapping_the_axes_transposes_the_picture():
    plot = Plot(values := noise(3, 900, 700), selection="1", view="image")
    plot.use("image reduction", "max").use("slice:role 1", "x")
    assert plot.pixels.shape[0] < plot.pixels.shape[1]
    assert plot.hover(800.5, 20.5).startswith(f"{values[1, 800, 20]!s}\n")


@pytest.mark.parametrize(("scale", "function"), [("log", np.log), ("sqrt", np.sqrt)])
def test_scales(scale, function):
    values = np.geomspace(1, 1e4, 600).reshape(20, 30)
    plot = Plot(values).use("image scale", scale).use("image contrast", "full range")
    assert_colours(plot.pixels, stretched(function(values)))


def test_log_of_negative_values_falls_back_and_says_so():
    plot = Plot(-np.geomspace(1, 1e4, 600).reshape(20, 30)).use("image scale", "log")
    assert "symlog" in plot.status
    assert len(np.unique(plot.pixels.reshape(-1, 4), axis=0)) > 200


@pytest.mark.parametrize(("scale", "function"), [("linear", np.array), ("log", np.log)])
@pytest.mark.parametrize(("sentinel", "rows"), [(np.uint32(2**32 - 1), 2), (np.int16(-9999), 25)])
def test_an_area_of_sentinels_does_not_flatten_the_picture(sentinel, rows, scale, function):
    values = (20 + 100 * noise(40, 50)).astype(sentinel.dtype)
    values[:rows] = sentinel
    plot = Plot(values).use("image scale", scale)
    assert_colours(plot.pixels[rows:], stretched(function(values[rows:])))


def test_a_few_photons_beside_a_detector_gap_are_not_classes():
    values = np.random.default_rng(0).poisson(0.02, (60, 60)).astype("u2")
    values[20:30] = 65535
    assert Plot(values).control("image colormap").value == "viridis"


def test_a_hot_pixel_does_not_flatten_the_picture_and_survives_the_maximum():
    values = noise(2000, 2000)
    values[1234, 777] = 1e6
    plot = Plot(values)
    assert "reduced: mean" in plot.status and "max 1e+06" in plot.status
    assert plot.pixels[..., 1].std() > 5
    pixels = plot.use("image reduction", "max").use("image high", 2).pixels
    hottest = np.argwhere((pixels == colormaps["viridis"](1.0, bytes=True)).all(axis=-1))
    np.testing.assert_allclose(hottest * 2000 / len(pixels), [[1234, 777]], atol=5)


@pytest.mark.parametrize("method", ["mean", "max", "min"])
def test_a_reduced_picture_keeps_every_nan(method):
    values = noise(1999, 2003)
    values[0, 0] = values[1998, 2002] = values[1000, 17] = np.nan
    plot = Plot(values).use("image reduction", method)
    assert (plot.pixels == RED).all(axis=-1).sum() == 3


def test_zoom_reaches_single_values_and_keeps_the_colours():
    plot = Plot(values := noise(2000, 2000))
    plot.tell("window", left=100, right=108, top=1500, bottom=1508)
    assert_colours(plot.pixels, values[1500:1508, 100:108])
    assert "reduced" not in plot.status and {"1502", "102"} <= set(plot.texts)
    assert "reduced" in plot.tell("double").status


@pytest.mark.parametrize("shape", [(3000, 3000), (2200, 2200, 3), (900, 9000)])
def test_no_frame_is_over_a_megabyte_on_a_huge_dense_display(shape):
    values = np.random.default_rng(0).integers(0, 256, shape, "u1")
    plot = Plot(values, view="image", viewport=Viewport(2500, 1400, 2.0))
    plot.tell("click", x=5, y=5)
    assert 200_000 < sum(map(len, plot.frame.buffers)) < 1e6


def test_locked_limits_hold_across_frames():
    stack = noise(3, 300, 300) * np.reshape([1, 4, 1], (3, 1, 1))
    plot = (
        Plot(stack[[0, 1, 2, 0, 0]], view="image").use("image lock", True).use("slice:index 0", 1)
    )
    assert_colours(plot.pixels, stack[1].clip(0, 1))
    assert_colours(plot.use("image lock", False).pixels, stack[1] / 4)


def test_dragging_a_handle_sets_and_locks_a_limit():
    plot = Plot(values := stretched(noise(30, 30)))
    plot.tell("drag", "high", x=0, y=0.5)
    assert_colours(plot.pixels, (2 * values).clip(0, 1))
    assert plot.control("image lock").value
    assert_colours(plot.tell("drag", "low", x=0, y=0.7).pixels, (2 * values).clip(0, 1))
    assert_colours(plot.tell("double", "high").pixels, values)


@pytest.mark.parametrize("limit", [5, float("nan")])
def test_impossible_limits_are_refused(limit):
    plot = Plot(noise(30, 30)).use("image high", 1)
    plot.session.use("image low", limit)
    plot.session.wait()
    assert "limit" in plot.session.error


@pytest.mark.parametrize("latitudes", [np.linspace(60, 41, 20), np.linspace(41, 60, 20)])
def test_north_is_up_in_either_order(latitudes):
    coords = {"lat": ("lat", latitudes, {"units": "°N"}), "lon": np.arange(30) / 4}
    values = np.repeat(latitudes[:, None], 30, axis=1)
    plot = Plot(xr.DataArray(values, coords, ("lat", "lon"), "t", {"units": "K"}))
    assert_colours(plot.pixels[:, 0], np.linspace(1, 0, 20))
    assert {"lat (°N)", "t (K)"} <= set(plot.texts)
    rows = {shape["text"]: shape["y"] for shape in plot.shapes("Text") if shape["align"] == "right"}
    _, top, _, height = plot.region()["box"]
    assert (rows["50"] - top) / height == pytest.approx(10.5 / 20)
    assert plot.hover(4.5, 0.5) == f"{latitudes[0]} K\nlat = {latitudes[0]} °N  [0]\nlon = 1.0  [4]"


def test_bin_edges_give_each_column_its_true_width(tmp_path):
    with h5py.File(tmp_path / "bins.h5", "w") as file:
        file.attrs.update(NX_class="NXdata", signal="counts", axes=[".", "energy"])
        file["counts"] = np.tile([0.0, np.nan, 1, 2], (4, 1))
        file["energy"] = [0, 10, 10.001, 20, 100]
    row = Plot(tmp_path / "bins.h5", "counts", view="image").pixels[0]
    colours, widths = np.unique(row, axis=0, return_counts=True)
    assert widths[colours.tolist().index(list(RED))] == 1
    np.testing.assert_allclose(sorted(widths / len(row)), [0, 0.1, 0.1, 0.8], atol=0.005)


def test_a_slice_keeps_the_indices_of_the_whole():
    plot = Plot(values := noise(500, 500), selection="400:100:-3, [7, 2, 300]", view="image")
    assert plot.hover(2.5, 1.5) == f"{values[397, 300]!s}\naxis 0 = 397\naxis 1 = 300"
    assert {"7", "2", "300"} <= set(plot.texts)


@pytest.mark.parametrize(
    ("component", "function"), [("amplitude", np.abs), ("real", np.real), ("imaginary", np.imag)]
)
def test_complex_parts(component, function):
    values = noise(20, 20) + 1j * noise(20, 20).T
    plot = Plot(values).use("component", component).use("image contrast", "full range")
    assert_colours(plot.pixels, stretched(function(values)))


def test_phases_are_averaged_round_the_circle():
    values = np.exp(3.1j * np.resize([1, -1], (1501, 1501))).astype("c8")
    pixels = Plot(values).use("component", "phase").use("image colormap", "gray").pixels
    assert ((pixels[..., 0] < 5) | (pixels[..., 0] > 250)).all()


def test_masks_and_enums_get_distinct_colours_and_counts_do_not(tmp_path):
    patches = np.kron([[0, 1], [2, 700]], np.ones((600, 600), int))
    with h5py.File(tmp_path / "classes.h5", "w") as file:
        file["patches"] = patches
        file["counts"] = np.random.default_rng(0).poisson(0.5, (50, 50))
        kinds = h5py.enum_dtype({"sea": 0, "land": 1, "$ice$": 2}, "u1")
        file.create_dataset("kinds", data=patches[::9, ::9].clip(0, 2), dtype=kinds)
    plot = Plot(tmp_path / "classes.h5", "patches")
    assert len(np.unique(plot.pixels.reshape(-1, 4), axis=0)) == 4
    assert "700" in plot.texts and plot.control("image colormap").reason
    assert Plot(tmp_path / "classes.h5", "counts").control("image colormap").value == "viridis"
    plot = Plot(tmp_path / "classes.h5", "kinds", view="image")
    assert plot.hover(100, 0).startswith("land (1)\n")
    assert [text.get_text() for text in plot.figure().get_legend().texts][2] == r"\$ice\$"


def test_hover_is_exact_for_large_integers_with_a_fill_value(tmp_path):
    with h5py.File(tmp_path / "ids.h5", "w") as file:
        file["ids"] = 2**60 + np.arange(400).reshape(20, 20)
        file["ids"][0, 0] = file["ids"].attrs["_FillValue"] = -1
    plot = Plot(tmp_path / "ids.h5", "ids", view="image")
    assert plot.hover(1.5, 0.5).startswith(f"{2**60 + 1}\n")
    assert plot.hover(0.5, 0.5).startswith("missing (fill value -1)")


@pytest.mark.parametrize(("depth", "order"), [(3, (0, 1, 2)), (4, (0, 1, 2)), (3, (2, 0, 1))])
def test_colour_pictures_are_shown_as_stored(depth, order):
    photo = np.random.default_rng(0).integers(0, 256, (40, 60, depth), "u1")
    plot = Plot(photo.transpose(order), view="image")
    np.testing.assert_array_equal(plot.pixels, photo)
    np.testing.assert_array_equal(plot.use("image bgr", True).pixels[..., :3], photo[..., 2::-1])
    np.testing.assert_array_equal(Plot(photo / 255, view="image").pixels, photo)
    assert_colours(plot.use("image colour", False).pixels, photo[..., 0] / 255)


def test_a_box_gives_statistics_and_becomes_the_selection():
    plot = Plot(values := noise(5, 300, 300), selection="2, 100:, ::2", view="image")
    plot.tell("box", left=10.2, right=19.7, top=5.5, bottom=24.5)
    inside = values[2, 105:125, 20:40:2]
    assert f"mean {inside.mean(dtype=float):.6g}  std {inside.std(dtype=float):.6g}" in plot.status
    np.testing.assert_array_equal(plot.use("image select").session.data, inside)


def test_a_click_gives_three_profiles_beside_the_image():
    plot = Plot(values := noise(9, 300, 280), selection="4", view="image").tell(
        "click", x=7.5, y=20.5
    )
    assert {"Row 20", "Column 7", "Through axis 0"} <= set(plot.texts)
    profiles = plot.figure().figure.axes[1:]
    for axes, expected in zip(
        profiles, (values[4, 20], values[4, :, 7], values[:, 20, 7]), strict=True
    ):
        np.testing.assert_array_equal(axes.lines[0].get_ydata(), expected)
    assert "Row 20" not in plot.tell("key", key="Escape").texts


def test_a_sparse_plane_of_a_trillion_values_is_shown_exactly(tmp_path):
    with h5py.File(tmp_path / "sparse.h5", "w") as file:
        data = file.create_dataset("data", (2, 10**6, 10**6), "f4", chunks=(1, 64, 64), fillvalue=1)
        data[0, 250_000, 750_000], data[0, 999_999, 3], data[1, 5, 5] = 9, np.nan, 77
    plot = Plot(tmp_path / "sparse.h5", "data", view="image")
    assert plot.status.startswith("min 1  max 9  NaN or ∞ 1 ·")
    odd = np.argwhere((plot.pixels != plot.pixels[0, 0]).any(axis=-1)) / len(plot.pixels)
    np.testing.assert_allclose(odd, [[0.25, 0.75], [1, 0]], atol=0.005)


def test_a_costly_plane_is_sampled_first_and_says_so(monkeypatch):
    for name, cost in {"SAMPLE_COST": 2**18, "DRAFT_COST": 2**19, "UNASKED_COST": 2**20}.items():
        monkeypatch.setattr(part, name, cost)
    values = noise(1500, 1500)
    values[701, 703] = np.nan
    plot = Plot(values)
    assert "only a sample" in plot.status and not plot.frame.draft
    assert plot.settle(draft=True).frame.draft
    assert (plot.use("read_all", True).pixels == RED).all(axis=-1).sum() == 1


AWKWARD = {
    "constant": np.full((9, 9), 3.0),
    "zeros": np.zeros((9, 9), "u1"),
    "nan": np.full((9, 9), np.nan),
    "infinite": np.resize([np.inf, -np.inf, 1], (9, 9)),
    "widest": np.resize([-sys.float_info.max, sys.float_info.max], (9, 9)),
    "tiny": np.resize([0, 5e-324], (9, 9)),
    "narrow": np.resize([1e300, np.nextafter(1e300, 0)], (9, 9)),
    "uint64": np.resize(np.array([0, 2**64 - 1], "u8"), (9, 9)),
    "int8": np.resize(np.array([-128, 127], "i1"), (9, 9)),
    "bool": np.eye(9, dtype=bool),
    "half": noise(9, 9, dtype=">f2"),
    "long double": noise(9, 9, dtype=np.longdouble),
    "one row": noise(1, 9),
    "complex channels": np.ones((2, 9, 9, 3), complex),
    "colour nan": np.full((9, 9, 3), np.nan),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("viewport", [Viewport(800, 480), Viewport(1, 1)])
def test_awkward_values_paint_on_every_scale(name, viewport):
    values = AWKWARD[name]
    plot = Plot(values, view="image", viewport=viewport).tell("click", x=0.5, y=0.5)
    for scale in ("linear", "log", "symlog", "sqrt"):
        red = (plot.use("image scale", scale).pixels[..., :3] == RED[:3]).all(axis=-1)
        assert red.any() == (not np.isfinite(values).all())


def test_the_figure_has_the_values_and_inert_text():
    values = noise(20, 30)
    axes = Plot(xr.DataArray(values, dims=(r"$\y$", "x"), name=r"$\broken{$")).figure()
    np.testing.assert_array_equal(axes.images[0].get_array(), values)
    assert axes.get_ylim() == (19.5, -0.5) and axes.get_ylabel() == r"\$\y\$"
    assert axes.figure.canvas.manager is None


def test_changing_view_finds_the_picture_and_a_useful_line():
    plot = Plot(
        photos := np.random.default_rng(0).integers(0, 256, (6, 40, 50, 3), "u1"),
        selection="2",
        view="table",
    )
    for view, expected in [
        ("image", photos[2]),
        ("line", photos[2, 0, :, 0]),
        ("image", photos[2]),
    ]:
        plot.session.apply(Change(view=view))
        np.testing.assert_array_equal(plot.settle().session.data, expected)


def test_a_projection_is_shown_and_probed():
    plot = Plot(values := noise(6, 300, 300), view="image").use("slice:projection", (0, "max"))
    plot.tell("click", x=7.5, y=20.5).tell("window", left=5, right=15, top=20, bottom=30)
    assert plot.hover(7.5, 20.5).startswith(f"{values[:, 20, 7].max()!s}\n")
    plot.use("image low", 0).use("image high", 1)
    assert_colours(plot.pixels, values.max(axis=0)[20:30, 5:15])


def test_declared_gaps_are_grey_and_spectra_open_as_lines(tmp_path):
    with h5py.File(tmp_path / "sea.h5", "w") as file:
        file["sea"] = file["spectra"] = np.arange(400).reshape(40, 10)
        file["sea"].attrs["_FillValue"] = 0
        file["spectra"].attrs["interpretation"] = "spectrum"
    plot = Plot(tmp_path / "sea.h5", "sea")
    assert np.ptp(plot.pixels[0, 0, :3]) < 10 and "missing 1" in plot.status
    np.testing.assert_array_equal(Plot(tmp_path / "sea.h5", "spectra").session.data, range(10))


@pytest.mark.parametrize("shape", [(86, 101), (300, 60)])
@pytest.mark.parametrize("probed", [False, True])
def test_no_label_of_a_figure_is_cut_off(shape, probed):
    plot = Plot(xr.DataArray(noise(*shape) * 1000, dims=("latitude", "longitude"), name="height"))
    figure = (plot.tell("click", x=5, y=5) if probed else plot).figure().figure
    inked = figure.get_tightbbox()
    pixel = 1 / figure.dpi
    assert min(inked.min) >= -pixel and (inked.max <= figure.get_size_inches() + pixel).all()
