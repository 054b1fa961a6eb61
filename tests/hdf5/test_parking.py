"""The worker remembers the last file between requests, without holding it."""

import os
import sys

import h5py
import psutil
import pytest

import h5loupe
from h5loupe.hdf5 import client
from h5loupe.hdf5.files import Files
from h5loupe.hdf5.parking import Parking
from h5loupe.hdf5.versions import Version

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="nothing is parked there")


@pytest.fixture
def parking(monkeypatch):
    monkeypatch.setattr(Version, "settled", True)
    place = Parking()
    yield place
    place.take("", None)


def written(path, text):
    with h5py.File(path, "w") as f:
        f["x"] = f["y"] = text
    return str(path)


def request(parking, path, name="x", met_damage=False):
    """The value, and libhdf5's number for this opening of the file."""
    files = Files(path, None, parking)
    try:
        opened = files.open("")
        files.met_damage = met_damage
        return h5py.Dataset(h5py.h5d.open(opened, name.encode()))[()], opened.fileno
    finally:
        files.close()


def open_paths(process):
    return {each.path for each in process.open_files()}


def test_an_unchanged_file_is_opened_once_and_not_held(tmp_path, parking):
    path = written(tmp_path / "a.h5", "old")
    first = request(parking, path)
    assert path not in open_paths(psutil.Process())
    assert request(parking, path, "y") == first
    assert first[0] == b"old"


def test_a_replaced_file_is_opened_anew(tmp_path, parking):
    path = written(tmp_path / "a.h5", "old")
    request(parking, path)
    os.replace(written(tmp_path / "b.h5", "new"), path)
    assert request(parking, path)[0] == b"new"


@pytest.mark.parametrize("cause", ["damage", "fresh writes"])
def test_a_doubtful_file_is_opened_anew(tmp_path, parking, monkeypatch, cause):
    path = written(tmp_path / "a.h5", "old")
    monkeypatch.setattr(Version, "settled", cause != "fresh writes")
    first = request(parking, path, met_damage=cause == "damage")
    assert request(parking, path)[1] != first[1]


def test_the_worker_holds_nothing_and_serves_a_link_to_the_last_file(tmp_path):
    path = written(tmp_path / "a.h5", "text")
    with h5py.File(tmp_path / "master.h5", "w") as f:
        f["link"] = h5py.ExternalLink("a.h5", "/y")
    master, file = h5loupe.open(tmp_path / "master.h5"), h5loupe.open(path)
    while file.store.stamp() is None:
        pass
    for _ in range(2):
        assert file["x"][()] == "text"
        assert path not in open_paths(psutil.Process(client.usual._worker.process.pid))
        assert master["link"][()] == "text"
    for text in ("new", "newer"):
        assert h5loupe.open(written(path, text))["x"][()] == text
