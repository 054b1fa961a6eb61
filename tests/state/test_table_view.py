import io

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from h5loupe.render.csv import write_csv
from h5loupe.state.view_state import Change
from tests.state.browsing import answer, final_frame, gesture, shown


@pytest.fixture
def table_on(session_on):
    def start(values, selection=None, **attributes):
        def fill(file):
            file["x"] = values
            file["x"].attrs.update(attributes)

        return session_on(values if callable(values) else fill, "/x", selection, "table")

    return start


def cells(session, **window):
    key = shown(session)["key"]
    return [[text.rstrip() for text in row] for row in shown(session, key=key, **window)["cells"]]


def vast(file):
    dataset = file.create_dataset("x", (10**9, 10**6), "i8", chunks=(16, 16), fillvalue=-1)
    dataset[100_000_000, 999_999] = 2**62 + 1


def test_a_window_far_into_a_vast_dataset(table_on):
    session = table_on(vast)
    assert shown(session)["size"] == [10**9, 10**6]
    window = cells(session, rows=[99_999_999, 100_000_001], columns=[999_998, 10**6])
    assert window == [["-1", "-1"], ["-1", str(2**62 + 1)]]
    greedy = cells(session, rows=[0, 10**9], columns=[0, 10**6])
    assert len(greedy) * len(greedy[0]) < 50_000
    session.apply(Change(transposed=True))
    assert cells(session, rows=[999_999, 10**6], columns=[10**8, 10**8 + 1]) == [[str(2**62 + 1)]]


@pytest.mark.parametrize(
    ("text", "position"), [("100,000,000", 5 * 10**7), ("1e8", 5 * 10**7), ("-1", 5 * 10**8 - 1)]
)
def test_a_row_is_found_by_the_index_that_it_shows(table_on, text, position):
    assert answer(table_on(vast, "::2"), type="locate", axis=0, text=text) == {"position": position}


@pytest.mark.parametrize("text", ["3", "2e9", "", "1.5", "9" * 5000], ids=lambda text: text[:5])
def test_a_row_that_is_not_there_gets_a_message(table_on, text):
    assert "999,999,998" in answer(table_on(vast, "::2"), type="locate", axis=0, text=text)["error"]


def test_a_slice_is_numbered_as_the_whole_is(table_on):
    values = np.random.default_rng(0).normal(size=(4, 30, 20)).astype("f4")
    session = table_on(values, "2, 20:5:-3, [7, 1]")
    frame = shown(session)
    assert frame["indices"] == ["20", "17", "14", "11", "8"]
    assert frame["columns"] == [["7", ""], ["1", ""]]
    np.testing.assert_array_equal(np.array(cells(session), "f4"), values[2, 20:5:-3][:, [7, 1]])


def test_nested_fields_are_columns_and_enums_have_names(table_on):
    state = h5py.enum_dtype({"OFF": 0, "ON": 1}, "u1")
    dtype = [("id", "u8"), ("in", [("state", state), ("at", "f4", 2)]), ("name", "S4")]
    session = table_on(np.array([(2**64 - 1, (1, (0.1, np.nan)), b"a\xe9")], dtype))
    names = [name for _, name in shown(session)["columns"]]
    assert names == ["id", "in.state", "in.at[0]", "in.at[1]", "name"]
    assert cells(session) == [[str(2**64 - 1), "ON", "0.1", "NaN", r"a\xe9"]]
    session.apply(Change(selection="'in'", view="table"))
    assert cells(session) == [["ON", "0.1", "NaN"]]


def test_a_matrix_of_records_repeats_its_fields(table_on):
    records = np.arange(12, dtype="i2").view([("a", "i2"), ("b", "i2")]).reshape(2, 3)
    assert cells(table_on(records), columns=[3, 5]) == [["3", "4"], ["9", "10"]]


def test_integers_with_a_fill_value_are_exact(table_on):
    session = table_on(np.array([2**63 - 1, -9, 2**53 + 1]), _FillValue=-9)
    assert cells(session) == [[str(2**63 - 1)], [""], [str(2**53 + 1)]]
    assert "fill value" in final_frame(session).status


def test_a_sum_of_enums_is_a_number(table_on):
    session = table_on(np.ones((2, 1, 1), h5py.enum_dtype({"A": 1, "B": 2}, "u1")), ":, :, :")
    session.apply(Change(projection=(0, "sum"), axes=(range(2), range(1), range(1))))
    assert float(cells(session)[0][0]) == 2


def test_coordinates_head_the_rows_and_columns(session_on):
    times = np.array(["2020-01-01", "2020-01-02"], "M8[s]")
    coords = {"time": times, "x": ("x", [1e9 + 0.25, 1e9 + 0.5, 1e9 + 2 / 3], {"units": "m"})}
    frame = shown(session_on(xr.DataArray(np.zeros((2, 3)), coords), view="table"))
    assert frame["titles"] == ["time", "x (m)"]
    assert frame["coordinates"] == ["2020-01-01T00:00:00", "2020-01-02T00:00:00"]
    assert [name for _, name in frame["columns"]] == [
        "1000000000.25",
        "1000000000.5",
        "1000000000.67",
    ]


def test_ragged_rows(table_on):
    def fill(file):
        rows = file.create_dataset("x", (3,), h5py.vlen_dtype("i4"))
        rows[0], rows[2] = [5], np.arange(1000)

    session = table_on(fill)
    assert shown(session)["size"] == [3, 1001]
    assert cells(session, columns=[0, 3]) == [["1", "5", ""], ["0", "", ""], ["1000", "0", "1"]]
    assert cells(session, columns=[1000, 1001]) == [[""], [""], ["999"]]
    write_csv(session.data, file := io.StringIO())
    assert file.getvalue() == "5\n\n" + ",".join(map(str, range(1000))) + "\n"


def test_references_lead_to_their_targets(table_on):
    def fill(file):
        file["x"] = np.array([file.create_group("a b").ref, h5py.Reference()], h5py.ref_dtype)

    session = table_on(fill)
    assert cells(session) == [["/a b"], ["null"]]
    (target,), (nothing,) = shown(session)["links"]
    gesture(session, type="choose", address=target)
    assert (session.screen.state.path, nothing) == ("/a b", None)


def test_scalars_and_empty_datasets_open_as_tables(session_on):
    assert cells(session_on(lambda file: file.update(x=2.5), "/x")) == [["2.5"]]
    empty = session_on(lambda file: file.update(x=np.empty((3, 0, 2))), "/x")
    assert shown(empty)["text"] == "No values: axis 1 has length 0."


def test_copying_gives_whole_cells_and_no_formulas(table_on):
    session = table_on(np.array([["=1", "x" * 500], ["a\tb", ""]], h5py.string_dtype()))
    assert len(cells(session)[0][1]) < 200
    copied = answer(session, type="copy", rows=[0, 2], columns=[0, 2])
    assert copied["text"] == f'\'=1\t{"x" * 500}\n"a\tb"\t'
    assert answer(session, type="cell", rows=[0, 1], columns=[1, 2])["text"] == "x" * 500
    assert "Save" in answer(table_on(vast), type="copy", rows=[0, 10**9], columns=[0, 9])["error"]


def test_a_bad_chunk_fails_only_the_window_that_needs_it(table_on):
    def fill(file):
        dataset = file.create_dataset("x", data=np.arange(3000), chunks=(1000,), compression=1)
        dataset.id.write_direct_chunk((1000,), b"not gzip")

    session = table_on(fill)
    assert "chunk" in shown(session, key=shown(session)["key"], rows=[1500, 1510])["error"]
    assert cells(session, rows=[2999, 3000]) == [["2999"]]


def test_pandas_types_keep_their_digits(session_on):
    values = pd.array([2**62 + 1, None], "Int64")
    assert cells(session_on(xr.Dataset({"x": ("n", values)}))) == [[str(2**62 + 1)], ["<NA>"]]


def test_snapshots_are_bounded_and_inert(table_on):
    session = table_on(np.array(["<b>$\\frac{$"] * 1000, h5py.string_dtype()))
    html = session.view.html(session.showing)
    assert html.count("&lt;b&gt;$\\frac{$") == 20 and "<b>" not in html and "1,000 rows" in html
    figure = session.view.figure(session.showing)
    figure.savefig(io.BytesIO(), format="png")
    assert sum("frac" in text.get_text() for text in figure.texts) == 20
