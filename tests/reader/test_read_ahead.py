"""Loops over many small objects give h5py's values, in few requests."""

import os

import h5py
import numpy as np
import pytest

import h5loupe

COUNT = 900
LOOPS = {
    "by name": lambda f: [f[name]["image"][...] + f[name].attrs["n"] for name in f],
    "by path": lambda f: [f[f"{name}/more/label"][()] for name in f],
    "nested": lambda f: [[ds[()] for ds in g["more"].values()] for g in f.values()],
    "optional member": lambda f: [g["mask"][()] if "mask" in g else -1 for g in f.values()],
    "text": lambda f: [os.fsdecode(g["title"][()]) for g in f.values()],
    "every third": lambda f: [f[name]["image"][1] for name in list(f)[::3]],
}


def write(path, shift=0):
    with h5py.File(path, "w") as f:
        for number in range(COUNT):
            group = f.create_group(f"{number:03}")
            group.attrs["n"], group["image"] = number, np.arange(4) + number + shift
            group["more/label"], group["more/weight"] = number % 7, number / 3
            group["title"] = f"run {number + shift}"
            if number % 100 == 0:
                group["mask"] = number


def settled(path):
    file = h5loupe.open(path)
    while file.store.stamp() is None:
        pass
    return file


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("loops") / "file.h5"
    write(path)
    return path


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_a_loop_asks_for_many_objects_at_once(path, worker_requests, loop):
    with h5py.File(path) as f, settled(path) as file:
        np.testing.assert_equal(loop(file), loop(f))
    assert len(worker_requests) < COUNT / 8


def test_a_rewrite_in_mid_loop_is_seen_at_once(tmp_path):
    write(tmp_path / "old.h5")
    write(tmp_path / "new.h5", shift=5000)
    file, found = settled(tmp_path / "old.h5"), []
    for name in file:
        if name == "400":
            (tmp_path / "new.h5").replace(tmp_path / "old.h5")
        found.append(file[name]["image"][0])
        assert file[name]["title"][()] == f"run {found[-1]}"
    assert found == [number + 5000 * (number >= 400) for number in range(COUNT)]


def test_a_guess_never_has_libhdf5_read_from_another_file(tmp_path):
    (tmp_path / "raw.bin").write_bytes(bytes(range(4)))
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["inside"] = np.arange(4, dtype="u1")
        f.create_dataset("raw", (4,), "u1", external=[(tmp_path / "raw.bin", 0, 4)])
        layout = h5py.VirtualLayout((4,), "u1")
        layout[:] = h5py.VirtualSource(f["inside"])
        f.create_virtual_dataset("virtual", layout)
    store, paths = settled(tmp_path / "file.h5").store, [("/inside",), ("/raw",), ("/virtual",)]
    inside, *others = store.consistently(lambda visit: visit.ask_many("read_if_tiny", paths))
    assert (inside.tolist(), others) == ([0, 1, 2, 3], [None, None])


def test_changing_a_tiny_result_does_not_change_the_next(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["x"] = [["a", "b"]]
    dataset = settled(tmp_path / "file.h5")["x"]
    dataset[...].fill("changed")
    assert dataset[...].tolist() == [["a", "b"]]
