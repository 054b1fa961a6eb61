import difflib
import pickle
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest

import h5loupe


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    with h5py.File(folder / "other.h5", "w") as f:
        f["inner/single"] = [8]
        f["inner/back"] = h5py.ExternalLink("file.h5", "/")
    with h5py.File(folder / "file.h5", "w") as f:
        images = f.create_dataset(
            "train/images", data=np.ones((4, 6)), chunks=(2, 3), compression=4
        )
        images.attrs.update(units="Kelvin", limits=[1.5, 77])
        f["train/root"] = f["/"]
        f["train/twin"] = images
        f["alias"] = h5py.SoftLink("/train")
        f["train/near"] = h5py.SoftLink("images")
        f["loose"] = h5py.SoftLink("/nowhere")
        f["loop"] = h5py.SoftLink("/loop")
        f["gone"] = h5py.ExternalLink("absent.h5", "/x")
        f["other"] = h5py.ExternalLink("other.h5", "/inner")
        f["pair"] = np.dtype("i2")
    return folder / "file.h5"


def test_a_group_is_a_mapping(path):
    file = h5loupe.open(path)
    with h5py.File(path) as oracle:
        assert list(file) == list(oracle)
        assert len(file) == len(oracle)
    assert [name for name, _ in file.items()] == [node.name for node in file.values()] == list(file)
    assert file["train"]["images"] == file["/train/./images/"] == file["other"]["/train/images"]
    assert "train/images" in file
    assert "loose" in file
    assert "train/images/deeper" not in file


def test_get_spends_no_time_on_near_names(path, monkeypatch):
    monkeypatch.delattr(difflib, "get_close_matches")
    file = h5loupe.open(path)
    assert file.get("absent") is file.get("train/images/deeper") is file.get(3) is None
    assert file.get("absent", 5) == 5
    assert file.get("train/images") == file["train/images"]
    assert file.get("loose").kind == "broken"


def test_a_dataset_describes_itself(path):
    images = h5loupe.open(path)["train/images"]
    assert (images.path, images.name, images.kind) == ("/train/images", "images", "dataset")
    assert (images.shape, images.dtype, images.chunks) == ((4, 6), np.float64, (2, 3))
    assert [(each.name, each.id) for each in images.filters] == [("gzip", 1)]
    assert images.attrs["units"] == "Kelvin"
    with pytest.raises(KeyError, match="Did you mean 'units'"):
        images.attrs["unit"]
    assert np.asarray(pickle.loads(pickle.dumps(images))).sum() == 24


def test_walk_gives_every_name_and_enters_each_group_once(path):
    assert {node.path: node.kind for node in h5loupe.open(path).walk()} == {
        "/alias": "group",
        "/gone": "broken",
        "/loop": "broken",
        "/loose": "broken",
        "/other": "group",
        "/other/back": "group",
        "/other/single": "dataset",
        "/pair": "datatype",
        "/train": "group",
        "/train/images": "dataset",
        "/train/near": "dataset",
        "/train/root": "group",
        "/train/twin": "dataset",
    }


@pytest.mark.parametrize(
    ("name", "target"), [("gone", "absent.h5"), ("loose", "/nowhere"), ("loop", "loop")]
)
def test_a_broken_link_names_its_target(path, name, target):
    node = h5loupe.open(path)[name]
    assert target in str(node.error)
    with pytest.raises(h5loupe.Error, match=target):
        node[...]


def test_search_covers_paths_and_attributes(path):
    file = h5loupe.open(path)
    assert [node.path for node in file.search("SINGLE")] == ["/other/single"]
    for text in ("kelvin", "77"):
        assert [node.name for node in file.search(text)] == ["images", "near", "twin"]


def test_creation_order_is_kept_where_the_writer_tracked_it(tmp_path):
    names = [f"n{number}" for number in np.random.default_rng(0).permutation(40)]
    with h5py.File(tmp_path / "file.h5", "w", track_order=True) as f:
        for name in names:
            f[name] = f.attrs[name] = 1
    file = h5loupe.open(tmp_path / "file.h5")
    assert list(file) == list(file.attrs) == names


def test_wide_and_deep_trees(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        wide = f.create_group("wide")
        for number in range(5000):
            wide[str(number)] = wide
        group = f
        for _ in range(3000):
            group = group.create_group("g")
    paths = [node.path for node in h5loupe.open(tmp_path / "file.h5").walk()]
    assert len(paths) == 8001
    assert paths[2999] == "/g" * 3000


def test_an_unknown_path_suggests_near_names(path):
    file = h5loupe.open(path)
    with pytest.raises(KeyError, match="Did you mean '/train/images'") as caught:
        file["train/imgs"]
    assert isinstance(caught.value, h5loupe.Error)
    with pytest.raises(KeyError, match="Did you mean '/train'"):
        file["Trian/images"]
    with pytest.raises(KeyError, match="is a dataset, not a group"):
        file["train/images/x"]


def test_a_long_unknown_path_is_explained_in_few_looks(path, monkeypatch):
    file, looks = h5loupe.open(path), []
    describe_many = file.store.describe_many
    monkeypatch.setattr(file.store, "describe_many", lambda p: looks.append(p) or describe_many(p))
    with pytest.raises(KeyError, match="Did you mean '/train/images'"):
        file["train/imgs" + "/more" * 1000]
    assert len(looks) < 15


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.h5 does not exist"):
        h5loupe.open(tmp_path / "absent.h5")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        h5loupe.open(tmp_path)
    with pytest.raises(h5loupe.Error, match="Pass a path"):
        h5loupe.open(3)
    with pytest.raises(h5loupe.Error, match="not a path"):
        h5loupe.open("\ud800")
    with pytest.raises(h5loupe.Error, match="list of folders"):
        h5loupe.open(tmp_path, allow=True)


@pytest.mark.parametrize(
    ("head", "kind"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><html>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x0e\x03\x13\x01\x00", "HDF4"),
        (b"CDF\x01\x00\x00", "netCDF-3"),
        (b"MATLAB 5.0 MAT-file", "older MATLAB"),
        (b"x,y\n1,2\n", "not an HDF5 file"),
    ],
)
def test_other_formats_are_named(tmp_path, head, kind):
    (tmp_path / "my file.h5").write_bytes(head)
    with pytest.raises(h5loupe.Error, match=f"^my file.h5 .*{kind}"):
        h5loupe.open(tmp_path / "my file.h5")


def test_a_keras_archive_and_a_truncated_file_are_named(tmp_path, path):
    with zipfile.ZipFile(tmp_path / "model.h5", "w") as archive:
        archive.writestr("metadata.json", "{}")
    with pytest.raises(h5loupe.Error, match=r"zipped \.keras"):
        h5loupe.open(tmp_path / "model.h5")
    (tmp_path / "half.h5").write_bytes(path.read_bytes()[:3000])
    with pytest.raises(
        h5loupe.Error, match=f"truncated: it has 3,000 of its {path.stat().st_size:,}"
    ):
        h5loupe.open(tmp_path / "half.h5")


def test_a_missing_filter_is_named(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        x = f.create_dataset(
            "x", (4,), "u1", chunks=(4,), compression=499, allow_unknown_filter=True
        )
        x.id.write_direct_chunk((0,), b"abcd")
    with pytest.raises(h5loupe.Error, match=r"filter .*\(id 499\), which is not installed"):
        h5loupe.open(tmp_path / "file.h5")["x"][...]


def test_reading_loads_no_heavy_library(path):
    code = (
        "import sys, h5loupe; h5loupe.open(sys.argv[1])['train/images'][...];"
        "print(sorted({'h5py', 'xarray', 'matplotlib', 'ipywidgets'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "[]"


def test_a_walk_long_enough_to_read_ahead_keeps_its_order(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        for number in range(7000):
            f.create_group(f"{number}/a/b" if number % 500 == 0 else str(number))
        expected = []
        f.visit(lambda name: expected.append(f"/{name}"))
    file = h5loupe.open(tmp_path / "file.h5")
    for _ in range(2):
        assert [node.path for node in file.walk()] == expected


def test_a_walk_asks_for_many_small_groups_at_once(tmp_path, worker_requests):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        for number in range(2500):
            f[f"samples/{number}/image"], f[f"samples/{number}/more/label"] = [1, 2], number
        expected = []
        f.visit(lambda name: expected.append(f"/{name}"))
    assert [node.path for node in h5loupe.open(tmp_path / "file.h5").walk()] == expected
    assert len(worker_requests) < 30


def test_links_moved_out_of_a_tracked_group_are_listed_by_name(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w", libver="latest") as f:
        tracked, plain = f.create_group("tracked", track_order=True), f.create_group("plain")
        for name in "dcba":
            tracked[name] = 1
        for name in "dcba":
            f.move(f"tracked/{name}", f"plain/{name}")
        expected = list(plain)
    assert list(h5loupe.open(tmp_path / "file.h5")["plain"]) == expected


def test_a_pickled_source_is_only_its_path(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["x"] = [1, 2, 3]
    dataset = h5loupe.open(tmp_path / "file.h5")["x"]
    assert dataset[...].tolist() == [1, 2, 3]
    copied = pickle.loads(pickle.dumps(dataset))
    assert vars(copied.store.source) == {"location": str(tmp_path / "file.h5")}
    assert copied[...].tolist() == [1, 2, 3]
