import csv
import json
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image


def stored(path, name):
    with h5py.File(path) as file:
        return file[name][...]


def facts(text):
    return dict(re.findall(r"^  (\w+) +(.+)$", text, re.MULTILINE))


def test_details_statistics_and_values(cli, sample):
    status, out, _ = cli("show", sample, "block", "1, -2:")
    part, shown = stored(sample, "block")[1, -2:], facts(out)
    assert status == 0
    assert (shown["Type"], shown["Shape"], shown["units"]) == ("int16 big-endian", "2×3×4×5×6", "m")
    for name in ("min", "max", "mean", "std"):
        assert float(shown[name]) == pytest.approx(getattr(part, name)())
    assert out.splitlines()[-1].split()[1:] == list(map(str, part[0, 0, -1]))


def test_with_no_path_it_takes_the_explorers_guess(cli, sample):
    out = cli("show", sample).out
    assert out.startswith("sample.h5:/images")
    assert facts(out)["NaN"] == "3"


@pytest.mark.parametrize("name", ["", "\x1b[31mred", "null", "empty", "type"])
def test_every_kind_of_node_is_shown_without_escapes(cli, sample, name):
    status, out, err = cli("show", sample, f"odd/{name}")
    assert (status, err) == (0, "")
    assert "/odd" in out and "\x1b" not in out


def test_terabytes_are_not_read_unasked(cli):
    with h5py.File("sparse.h5", "w") as file:
        file.create_dataset("x", (10**6, 10**6), "f4", chunks=(8, 8))
    assert "would read 4.0 TB" in cli("show", "sparse.h5").out
    assert facts(cli("show", "sparse.h5", "x", ":3, :3").out)["zeros"] == "9"


@pytest.mark.parametrize(("text", "key"), [([], ...), (["-1:,::2"], np.s_[-1:, ::2])])
def test_data_is_saved_as_selected_whatever_fits_a_screen(cli, sample, text, key):
    assert cli("show", sample, "-o", "out.npy", "block", *text).status == 0
    np.testing.assert_array_equal(np.load("out.npy"), stored(sample, "block")[key])


def test_csv_is_inert(cli, sample):
    cli("show", sample, "table", "-o", "out.csv")
    rows = list(csv.reader(Path("out.csv").read_text().splitlines()))
    assert [row[-2:] for row in rows] == [["id", "name"], ["1", "'=cmd"], ["2", "b"]]


def test_pictures_are_saved_and_never_overwritten_unasked(cli, sample):
    Path("out.png").write_text("mine")
    status, _, err = cli("show", sample, "-o", "out.png")
    assert (status, Path("out.png").read_text()) == (2, "mine")
    assert "--force" in err
    assert cli("show", sample, "-o", "out.png", "--force").status == 0
    with Image.open("out.png") as picture:
        assert len(picture.getcolors(10**6)) > 500
    assert cli("show", sample, "block", "0,0,0,0", "--view", "line", "-o", "out.svg").status == 0
    assert "<svg" in Path("out.svg").read_text()


def test_the_audit_gates_a_pipeline(cli, sample):
    assert cli("audit", sample, "clean").status == 0
    status, out, _ = cli("audit", sample)
    assert status == 1 and "3  non-finite" in out
    status, out, _ = cli("audit", sample, "clean", "--against", "images", "--json")
    report = json.loads(out)
    assert (status, report["path"]) == (1, "/clean/images")
    assert list(report["flagged"]) == ["0", "1", "2", "4", "5"]
