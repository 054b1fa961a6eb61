"""The xarray engine beside h5netcdf and netCDF4."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from benchmarks.race import Race

_PEERS = {"h5netcdf": {"phony_dims": "access"}, "netcdf4": {}}


def races(folder: Path) -> Iterator[Race]:
    volume = folder / "volume.h5"
    target = "3 times the best"
    yield _race("volume through xarray", partial(_load, volume), target=target)
    yield _race("volume through dask", partial(_load, volume, chunks={}), target=target)
    with tempfile.TemporaryDirectory() as scratch:
        for job, groups, variables in (
            ("Open and load a tiny netCDF file", 1, 2),
            ("Open and load 500 netCDF variables", 1, 500),
            ("Open and load 40 nested netCDF groups", 40, 2),
        ):
            path = Path(scratch, f"{groups}-{variables}.nc")
            _write_netcdf(path, groups, variables)
            yield _race(job, partial(_load_tree, path), check=xr.testing.assert_identical)


def _race(job: str, work: Callable[..., Any], **options: Any) -> Race:
    def peer(engine: str) -> Any:
        __import__("netCDF4" if engine == "netcdf4" else engine)
        with warnings.catch_warnings(action="ignore"):
            return work(engine=engine, **_PEERS[engine])

    peers = {engine: partial(peer, engine) for engine in _PEERS}
    return Race(job, partial(work, engine="h5loupe"), peers, **options)


def _load(path: Path, **options: Any) -> np.ndarray:
    with xr.open_dataset(path, **options) as dataset:
        return dataset["data"].values


def _load_tree(path: Path, **options: Any) -> xr.DataTree:
    with xr.open_datatree(path, **options) as tree:
        return tree.load()


def _write_netcdf(path: Path, groups: int, variables: int) -> None:
    values = np.random.default_rng(0).random((variables, 6, 8))
    arrays = {f"v{n}": (("y", "x"), plane, {"units": "K"}) for n, plane in enumerate(values)}
    dataset = xr.Dataset(arrays, {"y": np.arange(6.0), "x": np.arange(8.0)})
    xr.DataTree.from_dict({"/g" * depth or "/": dataset for depth in range(groups)}).to_netcdf(path)
