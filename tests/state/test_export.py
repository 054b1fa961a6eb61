import csv
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import h5loupe
from h5loupe import errors

PLANE = np.arange(600.0).reshape(20, 30)
LARGE = np.array([2**63 - 1, -1, 2**53 + 1])


@pytest.fixture
def ex(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with h5py.File("source.npy", "w") as f:
        f["$plane$"] = PLANE
        f["ids"] = LARGE
        f["ids"].attrs["_FillValue"] = -1
        f["words"] = ["=1+1", "é"]
        f["records"] = np.array([(1, "one")], [("n", "i4"), ("name", h5py.string_dtype())])
        f.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[0] = [1, 2]
    with h5loupe.explore("source.npy", "$plane$", "2:, ::-3") as ex:
        yield ex


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_each_format_holds_what_is_on_screen(ex):
    assert_array_equal(np.load(ex.save("a.npy")), PLANE[2:, ::-3], strict=True)
    assert_array_equal(np.array(rows_of(ex.save("a.csv"))[-18:], float)[:, -10:], PLANE[2:, ::-3])
    with Image.open(ex.save("a.PNG")) as picture:
        assert len(picture.getcolors(2**24)) > 100
    assert ElementTree.parse(ex.save("a.svg")).getroot().tag.endswith("svg")


def test_integers_with_a_fill_value_stay_exact(ex):
    ex.path = "ids"
    assert_array_equal(np.load(ex.save("ids.npy")), LARGE, strict=True)
    cells = [row[-1] if row else "" for row in rows_of(ex.save("ids.csv"))[-3:]]
    assert cells == [str(2**63 - 1), "", str(2**53 + 1)]


def test_text_is_neither_a_pickle_nor_a_formula(ex):
    ex.path = "words"
    assert np.load(ex.save("words.npy")).tolist() == ["=1+1", "é"]
    assert [row[-1] for row in rows_of(ex.save("words.csv"))[-2:]] == ["'=1+1", "é"]
    ex.path = "records"
    assert np.load(ex.save("records.npy")).tolist() == [(1, "one")]


def test_a_file_is_overwritten_only_when_asked(ex, tmp_path):
    (tmp_path / "a.npy").write_text("mine")
    with pytest.raises(errors.ExistingFileError):
        ex.save("a.npy")
    assert (tmp_path / "a.npy").read_text() == "mine"
    assert np.load(ex.save("a.npy", overwrite=True)).shape == (18, 10)


@pytest.mark.parametrize(
    ("path", "name", "error"),
    [
        ("ids", "source.npy", errors.AccessError),
        ("ids", "a.txt", errors.ArgumentError),
        ("ids", "a\0.npy", errors.ArgumentError),
        ("ids", "absent/a.npy", errors.MissingFileError),
        ("ragged", "a.npy", errors.ConversionError),
        ("/", "a.csv", errors.ConversionError),
    ],
)
def test_a_save_that_fails_leaves_nothing_behind(ex, tmp_path, path, name, error):
    ex.path = path
    with pytest.raises(error):
        ex.save(name, overwrite=True)
    assert [file.name for file in tmp_path.iterdir()] == ["source.npy"]
    assert h5py.is_hdf5("source.npy")
