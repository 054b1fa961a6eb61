"""Strings, compound rows and variable-length rows, beside h5py giving the same result."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

import h5loupe
from benchmarks.race import Race
from benchmarks.workloads import written

_TARGET = "within 1.25 times of h5py"
_ROWS = 1_000_000


def races(folder: Path) -> Iterator[Race]:
    path = written(folder, values)
    yield _race("A million strings, variable length", path, "text")
    yield _race("A million strings, fixed length", path, "fixed")
    yield _race("A million compound rows", path, "records")
    yield _race("A million compound rows with a text field", path, "named")
    yield _race("10,000 variable-length rows", path, "ragged")


def _race(job: str, path: Path, name: str) -> Race:
    def ours() -> np.ndarray:
        with h5loupe.open(path) as file:
            return file[name][...]

    def with_h5py() -> np.ndarray:
        with h5py.File(path) as file:
            dataset = file[name]
            if h5py.check_string_dtype(dataset.dtype):
                return dataset.asstr("utf-8")[...]
            read = dataset[...]
        if name == "named":
            read["name"] = [text.decode() for text in read["name"]]
        return read

    return Race(job, ours, {"h5py": with_h5py}, _TARGET, check=_check)


def _check(ours: np.ndarray, theirs: np.ndarray) -> None:
    if isinstance(theirs[0], np.ndarray):
        assert list(map(len, ours)) == list(map(len, theirs))
        ours, theirs = np.concatenate(ours), np.concatenate(theirs)
    assert ours.tolist() == theirs.tolist()


def values(file: h5py.File, rng: np.random.Generator) -> None:
    names = [f"sample_{number}" for number in rng.integers(10**9, size=_ROWS)]
    rows = [rng.random(length, "f4") for length in rng.integers(1, 400, 10_000)]
    file.create_dataset("text", data=names, dtype=h5py.string_dtype())
    file["fixed"] = np.array(names, "S")
    file["records"] = np.rec.fromarrays(
        [np.arange(_ROWS), *rng.random((3, _ROWS))], names="id,x,y,z"
    )
    file["named"] = np.array(list(enumerate(names)), [("id", "i8"), ("name", h5py.string_dtype())])
    file.create_dataset("ragged", data=np.array(rows, object), dtype=h5py.vlen_dtype("f4"))
