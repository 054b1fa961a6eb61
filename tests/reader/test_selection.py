import h5py
import numpy as np
import pytest

import h5loupe

GRID = np.arange(60).reshape(6, 10)
TABLE = np.array([(1, 2.5, (1, 2)), (3, 4.5, (3, 4))], [("a", "i4"), ("b", "f8"), ("c", "u1", 2)])


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("selection") / "file.h5"
    with h5py.File(path, "w") as f:
        f["grid"], f["table"], f["scalar"], f["null"] = GRID, TABLE, 4.5, h5py.Empty("f4")
        f["no_rows"] = np.zeros((0, 3))
    return h5loupe.open(path)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (6, "Index 6 is out of range on axis 0, whose length is 6"),
        (np.s_[0, [1, -11]], "Index -11 is out of range on axis 1"),
        (np.s_[0, 0, 0], "Too many indices"),
        (np.s_[..., ...], "only one"),
        (np.s_[::0], "step cannot be zero"),
        (np.s_[1.5], "cannot be indexed by 1.5"),
        (np.s_[1.5:], "slice on axis 0"),
        (None, "cannot be indexed by None"),
        (True, "cannot be indexed by True"),
        ([[1], [2, 3]], "cannot be indexed"),
        ([10**30], "cannot be indexed"),
        ([True, False], "mask on axis 0 has length 2"),
        (len, "cannot be indexed"),
        ("a", "no field 'a'"),
    ],
)
def test_a_bad_selection_says_what_is_wrong(file, key, message):
    with pytest.raises(h5loupe.Error, match=message) as caught:
        file["grid"][key]
    assert isinstance(caught.value, IndexError)


def test_a_mask_of_the_whole_shape_gives_the_marked_values(file):
    for mask in (GRID % 7 == 3, GRID < 0):
        np.testing.assert_array_equal(file["grid"][mask], GRID[mask])


def test_fields(file):
    table = file["table"]
    assert table["b"].tolist() == [2.5, 4.5]
    assert table[::-1, "c"].tolist() == [[3, 4], [1, 2]]
    assert table["b", "a"].tolist() == table[["b", "a"]].tolist() == [(2.5, 1), (4.5, 3)]
    assert table[1, "a"] == 3
    with pytest.raises(KeyError, match="Its fields are 'a', 'b', 'c'"):
        table["d"]


def test_scalar_null_and_empty(file):
    assert file["scalar"][()] == file["scalar"][...] == file["scalar"].read((), ()) == 4.5
    assert file["null"].shape is None
    assert file["null"][...] is None
    assert file["no_rows"][...].shape == (0, 3)
    assert list(file["no_rows"].batches(2)) == []


def test_a_block_is_read_exactly_or_refused(file):
    grid = file["grid"]
    np.testing.assert_array_equal(grid.read(start=(3, 0), shape=(2, 8)), GRID[3:5, :8])
    np.testing.assert_array_equal(grid.read(), GRID)
    with pytest.raises(h5loupe.Error, match="rank 1, but the dataset has rank 2"):
        grid.read((0,), (1,))
    with pytest.raises(h5loupe.Error, match=r"axis 1: start 4 and length 7 .* extent 10"):
        grid.read((0, 4), (1, 7))
    with pytest.raises(h5loupe.Error, match="start -1"):
        grid.read((-1, 0), (1, 1))


def test_batches_cover_axis_zero(file):
    assert [batch.tolist() for batch in file["grid"].batches(4)] == [
        GRID[:4].tolist(),
        GRID[4:].tolist(),
    ]
    assert [row.tolist() for row in file["grid"]] == GRID.tolist()
    with pytest.raises(h5loupe.Error, match="positive"):
        file["grid"].batches(0)
    with pytest.raises(h5loupe.Error, match="no axes"):
        file["scalar"].batches(1)
