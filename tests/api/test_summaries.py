from html.parser import HTMLParser

import h5py
import numpy as np
import pytest

import h5loupe

MARKUP = "<img src=x onerror='alert(1)'>"


class Page(HTMLParser):
    def __init__(self, node):
        super().__init__()
        self.tags, self.texts, self.html = set(), [], node._repr_html_()
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text.strip())


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("summaries") / "file.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("huge", (10**6, 10**6), "f4", chunks=(8, 8), compression="gzip")
        file["huge"].attrs.update({f"a{i}": "long " * 1000 for i in range(100)})
        file["few"] = [2**63 - 1, 2]
        file["few"].attrs.create("state", 4, dtype=h5py.enum_dtype({"BUSY": 4}))
        file.update({f"many/s{i}": h5py.SoftLink("/few") for i in range(300)})
        file[f"odd/{MARKUP}"] = np.array([(MARKUP,)], [(MARKUP, "S40")])
        file[f"odd/{MARKUP}"].attrs[MARKUP] = np.bytes_(b"\xb0" + MARKUP.encode())
        file["odd/loose"] = h5py.SoftLink(MARKUP + "?")
        file["odd/type"] = h5py.enum_dtype({MARKUP: 1})
        file["odd/null"] = h5py.Empty("f4")
    return h5loupe.open(path)


def test_a_file_lists_its_members(file):
    texts = Page(file).texts
    assert texts[:2] == ["file.h5", ""]
    assert {"file of 4 items", "few", "int64", "1000000×1000000", "many/"} <= set(texts)


def test_a_small_dataset_shows_exact_values_and_enum_names(file):
    assert {"[9223372036854775807, 2]", "BUSY"} <= set(Page(file["few"]).texts)


def test_a_summary_stays_short(file):
    group, dataset = Page(file["many"]), Page(file["huge"])
    assert group.texts.index("s2") < group.texts.index("s10")
    assert "… and 280 more" in group.texts
    assert {"8×8", "gzip", "… and 80 more"} <= set(dataset.texts)
    assert max(len(group.html), len(dataset.html)) < 12_000


def test_text_from_the_file_stays_text(file):
    for node in [file["odd"], *file["odd"].values()]:
        page = Page(node)
        assert page.tags <= {"div", "b", "span", "table", "tr", "td"}
        assert b"mathjax_ignore" in page.html.encode("utf-8")
    assert rf"\xb0{MARKUP}" in Page(file["odd"][MARKUP]).texts


def test_a_file_that_has_gone_shows_why(tmp_path):
    h5py.File(tmp_path / "gone.h5", "w").close()
    file = h5loupe.open(tmp_path / "gone.h5")
    (tmp_path / "gone.h5").unlink()
    assert "gone.h5 does not exist" in file._repr_html_()
