import csv
import io

import numpy as np
import pytest
import xarray as xr

from h5loupe.render.csv import write_csv


def written(data, **options):
    file = io.StringIO(newline="")
    write_csv(data, file, **options)
    return list(csv.reader(io.StringIO(file.getvalue(), newline="")))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "i1"])
def test_a_matrix_reads_back_exactly(dtype):
    values = (np.random.default_rng(0).normal(size=(300, 250)) * 40).astype(dtype)
    np.testing.assert_array_equal(np.array(written(xr.DataArray(values))).astype(dtype), values)


def test_coordinates_are_headings_with_all_their_digits():
    coords = {"y": ("y", [1 / 3, 2 / 3], {"units": "m"}), "x": [-1 / 7, 2.0]}
    lines = written(xr.DataArray([[1, 2], [3, -4]], coords, ("y", "x")))
    assert lines == [
        ["y (m)", repr(-1 / 7), "2.0"],
        [repr(1 / 3), "1", "2"],
        [repr(2 / 3), "3", "-4"],
    ]


def test_further_axes_become_columns_of_indices():
    values = np.arange(12).reshape(2, 3, 2)
    head, *lines = written(xr.DataArray(values, dims=("t", "y", "x")))
    assert head == ["t", "y", "0", "1"]
    assert [list(map(int, line)) for line in lines] == [
        [t, y, *values[t, y]] for t, y in np.ndindex(2, 3)
    ]


def test_fields_are_columns_and_no_text_is_a_formula():
    dtype = [("=name", "O"), ("at", [("x", "f4"), ("size", "i8", 2)])]
    texts = ["=1+1", "+a", "-a", "@a", " =a", "\t=a", 'two\n"lines", \udce9']
    records = np.array([(text, (-0.1, (-1, 2**62 + 1))) for text in texts], dtype)
    head, *lines = written(xr.DataArray(records))
    assert head == ["'=name", "at.x", "at.size[0]", "at.size[1]"]
    assert [line[0] for line in lines] == [*(f"'{t}" for t in texts[:-1]), 'two\n"lines", \\xe9']
    assert lines[0][1:] == ["-0.1", "-1", str(2**62 + 1)]


def test_integers_with_a_fill_value_stay_exact():
    stored = xr.DataArray(np.array([2**64 - 2, 2**64 - 1, 0], "u8"), name="id")
    lines = written(stored.astype(float), exact=(stored, (2**64 - 1, -1)))
    assert lines == [["id"], [str(2**64 - 2)], [""], ["0"]]


def test_a_scalar_and_an_empty_array():
    assert written(xr.DataArray(2.5, name="gain")) == [["gain"], ["2.5"]]
    assert written(xr.DataArray(np.empty(0), name="none")) == [["none"]]
