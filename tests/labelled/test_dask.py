import pickle

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import h5loupe


@pytest.mark.parametrize("chunks", [(3, 70, 90), (1, 2048, 2048), (600, 1, 1), None])
def test_blocks_are_whole_chunks_of_a_sensible_size(path, writing, chunks):
    with writing() as f:
        f.create_dataset("data", (600, 2048, 2048), "u2", chunks=chunks)
    blocks = xr.open_dataset(path, engine="h5loupe", chunks={})["data"].data
    for lengths, stored in zip(blocks.chunks, chunks or (1, 1, 1), strict=True):
        assert all(length % stored == 0 for length in lengths[:-1])
    assert 2**23 <= blocks.blocks[0, 0, 0].nbytes <= 2**26


@pytest.mark.filterwarnings("error")
def test_a_small_variable_can_be_chunked_at_will(path, writing):
    with writing() as f:
        f.create_dataset("data", data=np.eye(4), chunks=(1, 4))
    assert xr.open_dataset(path, engine="h5loupe", chunks=1)["data"].sum().compute() == 4


def test_pickles_stay_small_after_reading(path, writing):
    values = np.random.default_rng(0).random((300, 300))
    with writing() as f:
        f.create_dataset("data", data=values, chunks=(10, 10), compression="gzip")
    for array in (
        h5loupe.open(path)["data"].to_xarray(),
        xr.open_dataset(path, engine="h5loupe")["data"],
    ):
        assert array[5, 5] == values[5, 5]
        assert len(pickle.dumps(array)) < 4000
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(array)), values)


def test_a_cluster_of_two_processes(path, writing):
    values = np.arange(4000).reshape(40, 100)

    def write(values):
        with writing() as f:
            f.create_dataset("data", data=values, chunks=(5, 100), compression="gzip")
            f["data"].attrs["scale_factor"] = 0.5
            f["names"] = ["a", "b"]

    write(values)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        dataset = xr.open_dataset(path, engine="h5loupe", chunks={"dim_0_40": 10})
        np.testing.assert_array_equal(dataset["data"].mean("dim_0_40"), values.mean(0) / 2)
        assert dataset.names.values.tolist() == ["a", "b"]
        assert h5loupe.stats(dataset["data"]).mean == pytest.approx(values.mean() / 2)
        stored = h5loupe.open(path)["data"]
        assert client.submit(lambda ds: ds[3, 7], stored).result() == values[3, 7]

        # A result that the cluster still holds must not stand in for the rewritten file.
        before = stored.to_xarray().chunk().persist()
        assert before.sum().compute() == values.sum() / 2
        write(-values)
        assert stored.to_xarray().chunk().sum().compute() == -values.sum() / 2
