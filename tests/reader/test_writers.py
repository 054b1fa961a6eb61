"""Writers never notice us, and nothing that we give is stale."""

import os
import pickle
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import h5py
import numpy as np
import pytest

import h5loupe
from h5loupe.hdf5 import client
from h5loupe.hdf5.versions import Version


def write(path, value, shape=(4, 5000), **options):
    with h5py.File(path, "w") as f:
        f.create_dataset("x", data=np.full(shape, value), **options).attrs["value"] = value
    return path


@contextmanager
def reading_all_along(path):
    """Yields the list of faults: results that mix two writes, and errors that are not ours."""
    dataset, stop, faults = h5loupe.open(path)["x"], threading.Event(), []

    def read():
        while not stop.is_set():
            try:
                dataset.attrs["value"]
                if len(np.unique(dataset[...])) != 1:
                    faults.append("mixed")
            except h5loupe.Error:
                pass
            except Exception as error:
                faults.append(error)

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield faults
    finally:
        stop.set()
        thread.join()


WRITER = """
import os, sys, h5py, numpy as np
path = sys.argv[1]
for turn in range(100):
    with h5py.File(path, "w") as f:
        f.create_dataset("x", data=np.full((4, 5000), turn)).attrs["value"] = turn
    h5py.File(path, "r").close()
    h5py.File(path, "a").close()
    os.rename(path, path + "~")
    os.remove(path + "~")
"""


def test_another_process_can_open_rename_and_delete(tmp_path):
    path = write(tmp_path / "file.h5", 1)
    locking = {**os.environ, "HDF5_USE_FILE_LOCKING": "TRUE"}
    with reading_all_along(path) as faults:
        subprocess.run([sys.executable, "-c", WRITER, path], env=locking, check=True)
    assert faults == []
    assert list(tmp_path.iterdir()) == []


def test_this_process_can_open_rename_and_delete(tmp_path, monkeypatch):
    path = write(tmp_path / "file.h5", 1)
    monkeypatch.setattr(sys, "argv", ["", str(path)])
    with reading_all_along(path) as faults:
        exec(WRITER, {})
    assert faults == []


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_each_of_many_quick_rewrites_is_seen(tmp_path, libver):
    dataset = h5loupe.open(write(tmp_path / "file.h5", 0))["x"]
    for turn in range(1, 60):
        with h5py.File(tmp_path / "file.h5", "w", libver=libver) as f:
            source = np.full((4, 4 + turn % 3), turn)
            f.create_dataset("x", data=source, chunks=(2, 2), maxshape=(4, None))
        assert dataset.shape == source.shape
        np.testing.assert_array_equal(dataset[...], source)


@pytest.mark.usefixtures("always_cache")
def test_cached_chunks_and_descriptions_follow_the_file(tmp_path):
    options = {"chunks": (4, 5000), "compression": "gzip"}
    path = write(tmp_path / "file.h5", 1, **options)
    dataset = h5loupe.open(path)["x"]
    revision = dataset.store.revision()
    assert (dataset[0, 0], dataset.attrs["value"], dataset.shape) == (1, 1, (4, 5000))
    assert dataset.store.revision() == revision
    write(tmp_path / "new.h5", 2, (8, 5000), **options).replace(path)
    assert (dataset[0, 0], dataset.attrs["value"], dataset.shape) == (2, 2, (8, 5000))
    assert dataset.store.revision() > revision
    os.truncate(path, 1000)
    with pytest.raises(h5loupe.Error, match="truncated"):
        dataset[0, 0]
    path.unlink()
    with pytest.raises(FileNotFoundError):
        dataset[0, 0]


def test_a_copy_that_keeps_size_and_modification_time(tmp_path):
    path, other = write(tmp_path / "file.h5", 1), write(tmp_path / "other.h5", 2)
    shutil.copystat(path, other)
    dataset = h5loupe.open(path)["x"]
    assert dataset.attrs["value"] == 1
    shutil.copy2(other, path)
    assert dataset.attrs["value"] == 2


@pytest.mark.usefixtures("always_cache")
def test_the_file_behind_a_link_is_watched_too(tmp_path):
    options = {"chunks": (4, 5000), "compression": "gzip"}
    write(tmp_path / "data.h5", 1, **options)
    with h5py.File(tmp_path / "master.h5", "w") as f:
        f["x"] = h5py.ExternalLink("data.h5", "/x")
    (dataset,) = h5loupe.open(tmp_path / "master.h5").walk()
    assert dataset[0, 0] == 1
    write(tmp_path / "new.h5", 2, (8, 5000), **options).replace(tmp_path / "data.h5")
    assert (dataset[0, 0], dataset.shape) == (2, (8, 5000))
    with h5py.File(tmp_path / "data.h5", "a") as f:
        f["x"][0, 0] = 3
        assert dataset[0, 0] == 3


def test_kept_attributes_and_the_repr_follow_the_file(tmp_path):
    dataset = h5loupe.open(write(tmp_path / "file.h5", 1))["x"]
    attributes = dataset.attrs
    assert attributes["value"] == 1
    write(tmp_path / "file.h5", 2, shape=(7,))
    assert dict(attributes) == {"value": 2}
    assert "(7,)" in repr(dataset)
    (tmp_path / "file.h5").unlink()
    assert "does not exist" in repr(dataset)
    with pytest.raises(FileNotFoundError):
        attributes["value"]


def test_a_broken_link_raises_its_error_until_it_is_mended(tmp_path, always_cache):
    with h5py.File(tmp_path / "master.h5", "w") as f:
        f["x"] = h5py.ExternalLink("data.h5", "x")
    file = h5loupe.open(tmp_path / "master.h5")
    node = file["x"]
    assert not hasattr(node, "shape")
    for use in (len, list, np.asarray, lambda n: n.dtype, lambda n: n.to_xarray()):
        with pytest.raises(h5loupe.Error, match=r"data\.h5"):
            use(node)
    write(tmp_path / "data.h5", 1, shape=(2,))
    assert (node.shape, node[0]) == ((2,), 1)
    pickled = pickle.dumps(next(file.walk()))
    write(tmp_path / "data.h5", 1, shape=(3,))
    assert pickle.loads(pickled).shape == (3,)


def test_a_truncated_file_does_not_claim_to_hold_a_name(tmp_path):
    file = h5loupe.open(write(tmp_path / "file.h5", 1))
    os.truncate(tmp_path / "file.h5", 900)
    with pytest.raises(h5loupe.Error, match="truncated"):
        assert "anything" in file


def test_assigning_to_a_lazy_array_changes_only_its_copy(tmp_path):
    dataset = h5loupe.open(write(tmp_path / "file.h5", 1, shape=(3,)))["x"]
    array = dataset.to_xarray()
    array[0] = 5
    assert (array.values.tolist(), dataset[...].tolist()) == ([5, 1, 1], [1, 1, 1])


def test_batches_never_mix_two_versions(tmp_path):
    batches = h5loupe.open(write(tmp_path / "file.h5", 1))["x"].batches(1)
    assert next(batches)[0, 0] == 1
    write(tmp_path / "new.h5", 2).replace(tmp_path / "file.h5")
    with pytest.raises(h5loupe.Error, match="changed"):
        next(batches)


@pytest.mark.parametrize("length", [2, 8])
def test_batches_begun_after_a_rewrite_cover_the_new_length(tmp_path, length):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["x"] = np.zeros(4)
    batches = h5loupe.open(tmp_path / "file.h5")["x"].batches(2)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["x"] = np.arange(length)
    assert [batch.tolist() for batch in batches] == np.arange(length).reshape(-1, 2).tolist()


def test_unflushed_writes_are_seen_and_the_handle_stays_open(tmp_path):
    path = write(tmp_path / "file.h5", 1, chunks=(1, 100))
    by_path = h5loupe.open(path)
    assert by_path["x"][0, 0] == 1
    with h5py.File(path, "a") as f:
        f["x"][0, 0], f["new"] = 7, [8]
        with h5loupe.open(f) as by_handle:
            assert by_handle["x"][0, 0] == by_path["x"][0, 0] == h5loupe.open(f["x"])[0, 0] == 7
        assert list(by_path) == ["new", "x"]
        f["x"][0, 0] = 9
    assert by_path["x"][0, 0] == 9
    with pytest.raises(h5loupe.Error, match="closed"):
        by_handle["x"]


def test_a_dataset_that_outlives_its_file_object_still_counts_as_open(tmp_path):
    path = write(tmp_path / "file.h5", 1, chunks=(1, 100))
    held = h5py.File(path, "a")["x"]
    held[0, 0] = 7
    assert h5loupe.open(path)["x"][0, 0] == 7
    del held
    write(path, 2)


HOLDER = """
import sys, h5py
f = h5py.File(sys.argv[1], "w", libver="latest")
x = f.create_dataset("x", (0, 3000), "i4", maxshape=(None, 3000), chunks=(3, 3000), compression=1)
f.flush()
if sys.argv[2] == "swmr":
    f.swmr_mode = True
print(flush=True)
for row in range(int(sys.stdin.readline())):
    x.resize(row + 1, 0)
    x[row] = row + 1
    x.flush()
print(flush=True)
sys.stdin.read()
"""


@contextmanager
def writer_holding(path, mode, script=HOLDER):
    command = [sys.executable, "-c", script, path, mode]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as writer:
        writer.stdout.readline()
        yield writer
        writer.kill()


def test_a_swmr_writer_is_followed(tmp_path):
    with writer_holding(tmp_path / "file.h5", "swmr") as writer:
        dataset = h5loupe.open(tmp_path / "file.h5")["x"]
        assert dataset.store.changing
        writer.stdin.write(b"400\n")
        while len(column := dataset[:, 7]) < 400 and writer.poll() is None:
            # The last row may be announced before it is written.
            assert column[:-1].tolist() == list(range(1, len(column)))
        writer.stdout.readline()
        assert dataset[-1, 0] == 400


WIDENER = """
import sys, h5py, numpy as np
f = h5py.File(sys.argv[1], "w", libver="latest")
values = np.arange(4000).reshape(40, 100)
x = f.create_dataset("x", data=values[:, :80], maxshape=(None, None), chunks=(2, 4), compression=1)
f.swmr_mode = True
print(flush=True)
sys.stdin.readline()
x.resize(100, 1)
x[:, 80:] = values[:, 80:]
x.flush()
print(flush=True)
sys.stdin.read()
"""


def test_a_swmr_writer_may_widen_a_dataset_in_mid_read(tmp_path, monkeypatch):
    ask, is_first = client.Post.ask, iter([True])

    def widening_first(post, request, *more):
        if request.calls[0][0] == "chunk_index" and next(is_first, False):
            writer.stdin.write(b"\n")
            writer.stdout.readline()
        ask(post, request, *more)

    monkeypatch.setattr(client.Post, "ask", widening_first)
    with writer_holding(tmp_path / "file.h5", "swmr", WIDENER) as writer:
        found = h5loupe.open(tmp_path / "file.h5")["x"][...]
    np.testing.assert_array_equal(found, np.arange(4000).reshape(40, 100)[:, :80])
    assert not list(is_first)


def test_a_writer_without_swmr_is_refused_with_the_reason(tmp_path):
    with (
        writer_holding(tmp_path / "file.h5", "plain"),
        pytest.raises(h5loupe.Error, match="open for writing, without SWMR"),
    ):
        h5loupe.open(tmp_path / "file.h5")


@pytest.mark.usefixtures("always_cache")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"chunks": (1, 5000)},
        {"chunks": (1, 5000), "compression": 1},
        {"chunks": (3, 900), "compression": 1},
    ],
)
def test_repeated_single_samples_are_right_and_never_stale(tmp_path, options):
    rows = np.arange(20_000).reshape(4, 5000)
    path = write(tmp_path / "file.h5", rows[:, :1], **options)
    dataset = h5loupe.open(path)["x"]
    for index in (0, 3, -2, np.int64(1)):
        np.testing.assert_array_equal(dataset[index], np.full(5000, rows[index, 0]), strict=True)
    with pytest.raises(h5loupe.Error, match="out of range"):
        dataset[4]
    with h5py.File(path, "a") as f:
        f["x"][1, 0] = -1
        assert dataset[1][0] == -1
    assert dataset[1][0] == -1
    write(tmp_path / "new.h5", 2, **options).replace(path)
    assert dataset[1][0] == 2


@pytest.mark.parametrize("options", [{}, {"chunks": (1, 5000)}])
@pytest.mark.parametrize("key", [[3, 0], np.s_[::2], np.s_[1, 5:9]], ids=str)
def test_repeated_lists_and_crops_are_never_stale(tmp_path, monkeypatch, options, key):
    monkeypatch.setattr(Version, "settled", True)
    path = write(tmp_path / "file.h5", 1, **options)
    dataset = h5loupe.open(path)["x"]
    assert all((dataset[key] == 1).all() for _ in range(3))
    write(tmp_path / "new.h5", 2, **options).replace(path)
    assert (dataset[key] == 2).all()


def test_a_file_in_memory_is_not_taken_for_its_namesake_on_disk(tmp_path):
    path = write(tmp_path / "file.h5", 1)
    with h5py.File(path, "w", driver="core", backing_store=False) as f:
        f["x"] = [[2]]
        in_memory = h5loupe.open(f)
        assert (in_memory["x"][0, 0], h5loupe.open(path)["x"][0, 0]) == (2, 1)
        assert in_memory.store.location is None
        assert in_memory.store.written_here
