import numpy as np
import pytest

import h5loupe
from h5loupe.labelled.default import default_path
from h5loupe.reader.store import Store


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ({"data": (256, 8, 8, 3), "labels": (256,)}, "/data"),
        ({"x_test": (90, 28, 28), "x_train": (90, 28, 28), "y_train": (90,)}, "/x_train"),
        ({"masks": (20, 64, 64), "photos": (20, 64, 64)}, "/photos"),
        ({"log": (5000,), "deep/er/picture": (64, 64)}, "/deep/er/picture"),
        ({"nothing": (0, 99), "one": ()}, "/one"),
        ({f"faces/img{n}": (16, 16, 3) for n in range(20)} | {"ids": (20,)}, "/faces"),
        ({"t/_i_table/sorted": (131072,), "t/values": (9,)}, "/t/values"),
        ({"X": (50, 100), "layers/dense_X": (50, 100)}, "/X"),
        ({}, "/"),
    ],
)
def test_it_picks_what_a_person_came_for(path, writing, shapes, expected):
    with writing() as f:
        for name, shape in shapes.items():
            f.create_dataset(name, shape, "u1")
    assert default_path(Store(path)) == expected


def test_a_huge_group_is_shown_whole_and_never_listed(path, writing, monkeypatch):
    with writing() as f:
        for n in range(1000):
            f[f"samples/s{n}"] = np.zeros(8)
    listed, names = [], Store.names
    monkeypatch.setattr(Store, "names", lambda *a: listed.append(names(*a)) or listed[-1])
    assert default_path(Store(path)) == "/samples"
    assert h5loupe.open(path)["samples/s7"].to_xarray().shape == (8,)
    assert 0 < max(map(len, listed)) <= 200


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("catvnoncat/test_catvnoncat.h5", "/test_set_x"),
        ("caffe/sample_data.h5", "/data"),
        ("netcdf4-python/20171025_2056.Cloud_Top_Height.nc", "/HT"),
        ("punx/example_01_1D_I_Q.h5", "/sasentry/sasdata/I"),
    ],
)
def test_the_corpus(corpus, file, expected):
    assert default_path(Store(corpus / file)) == expected
