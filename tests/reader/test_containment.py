"""A file cannot reach outside its folder, by any of the three ways to name another file."""

import os

import h5py
import numpy as np
import pytest

import h5loupe
from h5loupe.errors import OutsideError

VALUES = np.array([3, 1, 4], "<i4")


@pytest.fixture(params=["link", "virtual", "raw"])
def make(request, tmp_path):
    """Writes `target`, and a master file whose /x calls it `name`."""

    def write(name, target):
        master = tmp_path / "run" / "master.h5"
        master.parent.mkdir(exist_ok=True)
        if target is not None:
            target.parent.mkdir(exist_ok=True)
            if request.param == "raw":
                target.write_bytes(VALUES.tobytes())
            else:
                with h5py.File(target, "w") as f:
                    f["data"] = VALUES
        with h5py.File(master, "w") as f:
            if request.param == "link":
                f["x"] = h5py.ExternalLink(str(name), "/data")
            elif request.param == "raw":
                f.create_dataset("x", (3,), "<i4", external=[(str(name), 0, 12)])
            else:
                layout = h5py.VirtualLayout((3,), "<i4")
                layout[:] = h5py.VirtualSource(str(name), "data", shape=(3,))
                f.create_virtual_dataset("x", layout)
        return master

    return write


def read(path, **options):
    return h5loupe.open(path, **options)["x"][...].tolist()


def test_files_beside_and_below(make, tmp_path):
    assert read(make("data.bin", tmp_path / "run/data.bin")) == [3, 1, 4]
    assert read(make("parts/data.bin", tmp_path / "run/parts/data.bin")) == [3, 1, 4]


def test_a_moved_folder_with_absolute_names(make, tmp_path):
    make(tmp_path / "run/parts/data.bin", tmp_path / "run/parts/data.bin")
    (tmp_path / "run").rename(tmp_path / "moved")
    assert read(tmp_path / "moved/master.h5") == [3, 1, 4]


def test_a_master_opened_through_a_symbolic_link(make, tmp_path):
    (tmp_path / "desk").mkdir()
    (tmp_path / "desk/latest.h5").symlink_to(make("data.bin", tmp_path / "run/data.bin"))
    assert read(tmp_path / "desk/latest.h5") == [3, 1, 4]


@pytest.mark.parametrize("way", ["relative", "absolute", "symbolic link"])
def test_outside_is_refused_until_allowed(make, tmp_path, way):
    target = tmp_path / "run2/data.bin"
    names = {"relative": "../run2/data.bin", "absolute": target, "symbolic link": "data.bin"}
    master = make(names[way], target)
    if way == "symbolic link":
        (tmp_path / "run/data.bin").symlink_to(target)
    with pytest.raises(OutsideError, match=r"data\.bin.*allow=\[.*run2'\]") as caught:
        read(master)
    assert read(master, allow=[caught.value.folder]) == [3, 1, 4]
    with pytest.raises(OutsideError), h5py.File(master) as held:
        read(held)


def test_the_working_directory_is_never_searched(make, tmp_path, monkeypatch):
    master = make("data.bin", tmp_path / "cwd/data.bin")
    monkeypatch.chdir(tmp_path / "cwd")
    with pytest.raises(FileNotFoundError, match=r"data\.bin"), h5py.File(master) as held:
        read(held)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_named_pipe_is_not_opened(make, tmp_path):
    master = make("pipe", None)
    os.mkfifo(tmp_path / "run/pipe")
    with pytest.raises(h5loupe.Error, match="not a regular file"):
        read(master)


def test_raw_storage_that_is_short_or_missing(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"junk" + VALUES.tobytes())
    (tmp_path / "b.bin").write_bytes(VALUES[:2].tobytes())
    with h5py.File(tmp_path / "master.h5", "w") as f:
        parts = [("a.bin", 4, 12), ("b.bin", 0, 12), ("c.bin", 0, 12)]
        f.create_dataset("x", (3, 3), "<i4", external=parts)
    dataset = h5loupe.open(tmp_path / "master.h5")["x"]
    assert dataset[:2, :2].tolist() == [[3, 1], [3, 1]]
    with pytest.raises(h5loupe.Error, match=r"'b\.bin' is too short"):
        dataset[1]
    with pytest.raises(h5loupe.Error, match=r"'c\.bin', which is missing"):
        dataset[2]
