import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from h5loupe.render.colour import Scale
from h5loupe.render.ticks import Ruler


def number(text):
    return float(text.replace("−", "-").replace(" ", "") or 0)


@given(
    middle=st.floats(-10, 10),
    power=st.integers(-200, 200),
    narrowness=st.integers(-2, 14),
    count=st.integers(3, 12),
    scale=st.sampled_from(["linear", "log", "symlog", "sqrt"]),
)
def test_labels_are_distinct_and_true(middle, power, narrowness, count, scale):
    low = (abs(middle) + 1e-3 if scale == "log" else middle) * 10.0**power
    high = low + 10.0 ** (power - narrowness)
    ticks = Ruler(low, high, scale=Scale(scale)).ticks(count)
    assert len(set(ticks.labels)) == len(ticks.labels) >= 2
    read = [number(label) + number(ticks.note) for label in ticks.labels]
    np.testing.assert_allclose(read, ticks.values, rtol=3e-16, atol=(high - low) / 500)


def test_a_narrow_range_keeps_its_digits():
    assert Ruler(1000, 1001).ticks(5).labels[:3] == ("1000.0", "1000.2", "1000.4")


def test_indices_get_whole_ticks():
    assert Ruler(-0.5, 2.5, whole=True).ticks(10).labels == ("0", "1", "2")
    assert Ruler(6.9, 7.2, whole=True).ticks(10).labels == ("7",)


@pytest.mark.parametrize("seconds", [1e-8, 1e-3, 0.06, 3, 100, 1e4, 1e6, 1e8, 1e10, 1e13])
def test_times_are_distinct_at_any_zoom(seconds):
    ticks = Ruler(0, seconds, epoch=np.datetime64("2020-02-03T04:05:06")).ticks(8)
    assert len(set(ticks.labels)) == len(ticks.labels) >= 2


@pytest.mark.parametrize(("low", "width"), [(1e9, 1e-4), (-1e9, 1e-5), (1, 1e-13), (1.7e18, 1e5)])
def test_labels_stay_short_in_the_last_digits_of_a_float(low, width):
    labels = Ruler(low, low + width).ticks(6).labels
    assert len(labels) > 3 and max(map(len, labels)) < 12
