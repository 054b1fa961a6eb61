import numpy as np
import pytest
from matplotlib import colormaps, colors

from h5loupe.errors import ArgumentError
from h5loupe.render.colour import SCALES, Categories, Gradient, Scale, colormap_palette


def painted(colouring, values):
    return colouring.palette[colouring.indices(np.asarray(values))].astype(int)


@pytest.mark.parametrize(("scale", "norm"), [("linear", colors.Normalize), ("log", colors.LogNorm)])
def test_colours_are_matplotlibs(scale, norm):
    values = np.geomspace(0.1, 5000, 300)
    expected = colormaps["viridis"](norm(1, 1000)(values), bytes=True)
    assert np.abs(painted(Gradient(1, 1000, "viridis", Scale(scale)), values) - expected).max() <= 4


def test_no_colormap_holds_its_colour_for_nan():
    for name in colormaps:
        palette = colormap_palette(name).astype(int)
        assert np.linalg.norm(palette[:-1] - palette[-1], axis=1).min() > 30, name


@pytest.mark.parametrize("scale", SCALES)
def test_only_non_finite_values_are_marked(scale):
    values = np.array([np.nan, np.inf, -np.inf, 0, -1e308, 1e308])
    assert Gradient(1, 9, scale=Scale(scale)).indices(values).tolist() == [255] * 3 + [0, 0, 254]


def test_a_range_wider_than_the_largest_float_is_spread():
    assert Gradient(-1e308, 1e308).indices(np.array([-1e308, 0, 1e308])).tolist() == [0, 127, 254]


@pytest.mark.parametrize("labels", [range(255), (-7, 0, 255, 510, 2**62, 2**62 + 1)])
def test_categories_have_distinct_colours(labels):
    shown = painted(Categories(tuple(labels), ()), list(labels))
    assert len(np.unique(shown, axis=0)) == len(labels)


def test_an_unknown_colormap_is_named():
    with pytest.raises(ArgumentError, match="virdis"):
        colormap_palette("virdis")
