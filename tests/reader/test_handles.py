"""A read-only h5py handle is read directly, and still stands for the file that it opened."""

import gc
import os

import h5py
import numpy as np
import pytest

import h5loupe
from h5loupe.hdf5 import requests
from h5loupe.reader import cache, values

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "preadv"), reason="there libhdf5 reads it all"),
    pytest.mark.usefixtures("always_cache"),
]

SOURCE = np.arange(60_000).reshape(60, 1000)


def written(path, source=SOURCE, **options):
    with h5py.File(path, "w", userblock_size=512) as f:
        f.create_dataset("x", data=source, **options)
    return path


@pytest.mark.parametrize("options", [{}, {"chunks": (7, 300), "compression": 1}], ids=str)
def test_it_outlives_its_path_but_not_its_handle(tmp_path, monkeypatch, worker_requests, options):
    with h5py.File(written(tmp_path / "a.h5", **options)) as f:
        dataset = h5loupe.open(f["x"])
        with monkeypatch.context() as patch:
            patch.delattr(values, "_read_in_libhdf5")
            for key in (..., 1, 2, 3):
                np.testing.assert_array_equal(dataset[key], SOURCE[key])
        written(tmp_path / "b.h5", -SOURCE, **options).replace(tmp_path / "a.h5")
        for key in (3, 50, ...):
            np.testing.assert_array_equal(dataset[key], SOURCE[key])
    assert not worker_requests
    with open(tmp_path / "a.h5", "rb"), pytest.raises(h5loupe.Error, match="was closed"):
        dataset[3]
    np.testing.assert_array_equal(h5loupe.open(tmp_path / "a.h5")["x"][3], -SOURCE[3])


def test_a_write_behind_its_back_ends_the_caching(tmp_path):
    path = written(tmp_path / "a.h5", chunks=(7, 300))
    with h5py.File(path, rdcc_nbytes=0) as f:
        dataset, offset = h5loupe.open(f["x"]), f["x"].id.get_chunk_info(0).byte_offset
        assert [dataset[0][0] for _ in range(3)] == [0, 0, 0]
        before = path.stat()
        with open(path, "r+b") as raw:
            raw.seek(offset)
            raw.write(b"\7")
        # As after `cp -p`, only the ctime tells.
        while (
            path.stat().st_ctime_ns == before.st_ctime_ns
            or path.stat().st_mtime_ns != before.st_mtime_ns
        ):
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert dataset[0][0] == f["x"][0, 0] == 7


def test_unflushed_writes_behind_its_links_are_seen(tmp_path):
    written(tmp_path / "data.h5", chunks=(7, 300), compression=1)
    with h5py.File(tmp_path / "master.h5", "w") as f:
        f["x"] = h5py.ExternalLink("data.h5", "/x")
    with h5py.File(tmp_path / "master.h5") as master:
        dataset = h5loupe.open(master)["x"]
        assert dataset[0, 1] == 1
        with h5py.File(tmp_path / "data.h5", "a") as data:
            open_dataset = data["x"]
            open_dataset[0, 1] = -1
            assert dataset[0, 1] == -1


def test_a_mounted_file_is_read_from_that_file(tmp_path):
    with h5py.File(written(tmp_path / "parent.h5"), "a") as f:
        f.create_group("point")
    with (
        h5py.File(tmp_path / "parent.h5") as parent,
        h5py.File(written(tmp_path / "child.h5", -SOURCE)) as child,
    ):
        h5py.h5f.mount(parent.id, b"point", child.id)
        dataset = h5loupe.open(parent)["point/x"]
        for key in (..., 1, 2, 3):
            np.testing.assert_array_equal(dataset[key], -SOURCE[key])
        h5py.h5f.unmount(parent.id, b"point")


def test_it_is_asked_only_for_what_the_user_wants(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "a.h5", "w") as f:
        for number in range(40):
            f.create_group(f"{number:02}").attrs["n"] = number
    asked, answer = set(), requests.answer

    def noting(request, opened):
        asked.update(arguments[0] for _, arguments in request.calls)
        return answer(request, opened)

    monkeypatch.setattr(requests, "answer", noting)
    with h5py.File(tmp_path / "a.h5") as f:
        file = h5loupe.open(f)
        assert [file[name].attrs["n"] for name in list(file)[:10]] == list(range(10))
    assert max(asked) == "/09"


def test_what_it_gave_counts_against_the_cache(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as f:
        f.attrs["large"] = SOURCE
    cache.metadata.drop()
    with h5py.File(tmp_path / "a.h5") as f:
        h5loupe.open(f).attrs["large"]
    assert cache.metadata.size > SOURCE.nbytes


def test_it_closes_with_the_last_node_and_needs_no_collector(tmp_path):
    path = written(tmp_path / "a.h5", chunks=(7, 300), compression=1)
    gc.disable()
    try:
        dataset = h5loupe.open(h5py.File(path))["x"]
        np.testing.assert_array_equal([dataset[row] for row in range(5)], SOURCE[:5])
        del dataset
        h5py.File(path, "a").close()
    finally:
        gc.enable()


def test_a_plan_ends_with_the_handle(tmp_path):
    with h5py.File(written(tmp_path / "a.h5")) as f:
        dataset = h5loupe.open(f["x"])
        np.testing.assert_array_equal([dataset[row] for row in range(4)], SOURCE[:4])
    with open(tmp_path / "a.h5", "rb"), pytest.raises(h5loupe.Error, match="was closed"):
        dataset[3]
