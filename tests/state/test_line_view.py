import sys

import h5py
import numpy as np
import pytest
import xarray as xr

from h5loupe.state.frames import Viewport
from tests.state.plotting import Plot

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def noise(*shape):
    return np.random.default_rng(0).random(shape, "f4")


def assert_line(points, x, y):
    np.testing.assert_allclose(points[:, 0], x, atol=np.ptp(x) * 1e-5)
    np.testing.assert_allclose(points[:, 1], y, atol=(np.nanmax(y) - np.nanmin(y)) * 1e-5)


def test_every_point_is_drawn_with_gaps_at_nan():
    values = noise(300)
    values[[40, 42]] = np.nan, np.inf
    plot = Plot(values)
    assert_line(plot.lines[0], np.arange(300), np.where(np.isfinite(values), values, np.nan))
    (dots,) = plot.shapes("Dots", "plot")
    np.testing.assert_allclose(plot.points(dots), [[41, values[41]]], atol=1e-4)
    assert plot.hover(7.3, 0) == f"{values[7]!s}\naxis 0 = 7"


def test_no_spike_is_lost_and_zoom_reaches_it():
    values = noise(5_000_003)
    values[[1_234_567, -1, 3_000_000]] = 9, -7, np.nan
    plot = Plot(values)
    (outline,) = plot.lines
    peaks = outline[[np.nanargmax(outline[:, 1]), np.nanargmin(outline[:, 1])]]
    np.testing.assert_allclose(peaks, [[1_234_567, 9], [5e6, -7]], rtol=0.006)
    (marks,) = (shape for shape in plot.shapes("Polyline", "plot") if shape["stroke"] == "error")
    assert plot.points(marks)[0, 0] == pytest.approx(3e6, rel=0.006)
    assert plot.hover(1_240_000, 8) == "9.0\naxis 0 = 1234567"
    plot.tell("window", left=1_234_560, right=1_234_570)
    points = plot.lines[0]
    assert_line(points, at := np.round(points[:, 0]).astype(int), values[at])
    assert set(range(1_234_560, 1_234_571)) <= set(at)


def test_a_sparse_trillion_is_exact_down_to_one_point(tmp_path):
    with h5py.File(tmp_path / "sparse.h5", "w") as file:
        file.create_dataset("data", (10**12,), "f4", chunks=(4096,))[123_456_789_012] = 7
    plot = Plot(tmp_path / "sparse.h5", "data")
    assert "max 7" in plot.status and "sample" not in plot.status
    plot.tell("window", left=123_456_789_000, right=123_456_789_020)
    assert plot.hover(123_456_789_012, 0) == "7.0\naxis 0 = 123456789012"
    assert any(text.endswith("+ 123456789000") for text in plot.texts)


def test_a_dense_trillion_is_sampled_until_zoomed():
    plot = Plot(xr.DataArray(np.broadcast_to(np.float32(2), (10**12,))))
    assert "only a sample" in plot.status
    assert "sample" not in plot.tell("window", left=7e11, right=7e11 + 50).status


@pytest.mark.parametrize("transposed", [False, True])
def test_a_few_long_columns_are_curves_with_a_legend(transposed):
    values = noise(200, 3)
    array = xr.DataArray(values, {"axis": ["x", "_y", "$z$"]}, ("step", "axis"))
    plot = Plot(array.T if transposed else array)
    for line, column in zip(plot.lines, values.T, strict=True):
        assert_line(line, np.arange(200), column)
    assert {"x", "_y", "$z$"} <= set(plot.texts)
    assert [t.get_text().strip() for t in plot.figure().get_legend().texts] == ["x", "_y", r"\$z\$"]
    assert len(plot.use("line curves", False).lines) == 1


def test_many_long_curves_stay_under_a_megabyte():
    plot = Plot(noise(24, 30_000), selection=":", view="line", viewport=Viewport(2500, 1400, 2))
    assert len(plot.use("line curves", True).lines) == 24


def test_errors_are_a_band(tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.attrs.update(NX_class="NXdata", signal="counts", axes="angle")
        file["counts"], file["angle"] = np.arange(10.0), np.linspace(90, 0, 10)
        file["errors"] = np.full(10, 0.5)
    plot = Plot(tmp_path / "scan.h5", "counts")
    (band,) = (shape for shape in plot.shapes("Polyline", "plot") if not shape["stroke"])
    x, y = plot.points(band)[:-1].T
    np.testing.assert_allclose(np.abs(y - (9 - x / 10)), 0.5, atol=1e-4)
    assert plot.hover(20, 0).startswith("7.0 ± 0.5\nangle = 20.0")


def test_times_get_calendar_ticks():
    times = np.datetime64("2031-02-27", "ns") + np.arange(96) * np.timedelta64(1, "h")
    plot = Plot(xr.DataArray(noise(96), {"time": times}))
    assert {"Feb 28", "Mar 01"} <= set(plot.texts)
    assert "time = 2031-02-27T05:00" in plot.hover(5 * 3600, 0)
    np.testing.assert_array_equal(plot.figure().lines[0].get_xdata(), times)


def test_x_can_be_a_field_or_another_dataset(tmp_path):
    rows = np.zeros(50, [("name", "S3"), ("height", "f8"), ("mass", "i4")])
    rows["height"], rows["mass"] = np.sort(noise(50)), np.arange(50) ** 2
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file["rows"], file["depth"], file["short"] = rows, np.arange(50) * 3.0, np.arange(7)
    for selection in (None, "'mass'"):
        plot = Plot(tmp_path / "rows.h5", "rows", selection, "line")
        assert_line(plot.use("line x", ("field", "height")).lines[0], rows["height"], rows["mass"])
        assert [label for label, _ in plot.control("line x").options] == [
            "index",
            "height",
            "mass",
            "depth",
        ]
        assert_line(
            plot.use("line x", ("dataset", "/depth")).lines[-1], np.arange(50) * 3, rows["mass"]
        )


@pytest.mark.parametrize("count", [500, 400_000])
def test_unordered_x_is_a_scatter(count):
    angles = noise(count) * 2 * np.pi
    plot = Plot(xr.DataArray(np.sin(angles), {"across": ("point", np.cos(angles))}, "point"))
    line = plot.figure().lines[0]
    assert line.get_linestyle() == "None" and len(line.get_xdata()) >= 500
    np.testing.assert_allclose(np.hypot(*line.get_data()), 1, atol=0.01)


def test_log_scales():
    x = np.geomspace(1e-3, 1e3, 40)
    plot = Plot(xr.DataArray(x**2, {"q": x})).use("line x scale", "log").use("line y scale", "log")
    assert_line(plot.lines[0], np.log10(x), 2 * np.log10(x))
    assert {"0.01", "100", "1e6"} <= set(plot.texts)
    assert plot.figure().get_yscale() == "log"


def test_a_log_x_axis_resolves_the_start_of_a_long_series():
    values = np.zeros(3_000_000, "f4")
    values[3] = 1
    (outline,) = Plot(values).use("line x scale", "log").lines
    assert 10 ** outline[np.nanargmax(outline[:, 1]), 0] == pytest.approx(3, rel=0.01)


AWKWARD = {
    "constant": np.full(9, -3.0),
    "nan": np.full(9, np.nan),
    "widest": np.resize([-sys.float_info.max, sys.float_info.max], 9),
    "tiny": np.resize([0, 5e-324], 9),
    "uint64": np.resize(np.array([2**64 - 2, 2**64 - 1], "u8"), 9),
    "bool": np.resize([True, False], 9),
    "complex": np.arange(9) * 1j,
    "times": np.array(["2001", "NaT", *["2200"] * 7], "M8[ns]"),
    "far times": np.resize(np.array(["-5000", "40000"], "M8[D]"), 9),
    "durations": np.arange(9).astype("m8[ms]"),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("as_x", [False, True])
def test_awkward_values_paint_on_every_scale(name, as_x):
    values = AWKWARD[name]
    array = xr.DataArray(np.arange(9), {"at": ("i", values)}, "i") if as_x else values
    plot = Plot(array, view="line")
    for scale in ("linear", "log", "symlog"):
        plot.use("line x scale", scale).use("line y scale", scale)
        left, right, top, bottom = plot.region()["window"]
        assert left < right and bottom < top
        assert isinstance(plot.hover(left, top), str)


def test_text_coordinates_label_the_ticks():
    names = [f"run {letter}" for letter in "abcdefghij"]
    assert set(names) <= set(Plot(xr.DataArray(noise(10), {"run": names})).texts)
