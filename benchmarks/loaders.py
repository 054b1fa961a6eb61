"""What a training loop does: small reads at random from one dataset, beside h5py."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

import h5loupe
from benchmarks.floors import check_floors
from benchmarks.race import Race
from benchmarks.workloads import written

_ROWS = 5000
_PICKS = np.random.default_rng(0).integers(_ROWS, size=2000).tolist()
_BATCHES = [np.unique(_PICKS[start : start + 32]) for start in range(200)]
_CROPS = [np.s_[y : y + 64, x : x + 64] for y, x in np.reshape(_PICKS, (-1, 2)) % 1984]
_JOBS = {
    "Labels, one at a time": ("labels", _PICKS),
    "Runs of 32 rows": ("features", [slice(pick, pick + 32) for pick in _PICKS]),
    "Images from gzip chunks of 100": ("digits", _PICKS),
    "200 images from the gzip chunks that h5py chooses": ("colour", _PICKS[:200]),
    "200 lists of 32 rows": ("features", _BATCHES),
    "200 lists of 32 labels": ("labels", _BATCHES),
    "200 lists of 32 strings": ("names", _BATCHES),
    "1,000 crops of 64² from gzip chunks of 256²": ("slide", _CROPS),
    "1,000 pixels of those gzip chunks": ("slide", [(y.start, x.start) for y, x in _CROPS]),
    "Strings": ("names", _PICKS),
    "Records": ("records", _PICKS),
    "Encoded images of 20 kB": ("encoded", _PICKS),
}
_RARER_JOBS = {
    "1,000 crops of 64² from unfiltered chunks of 256²": ("slide", _CROPS),
    "Rows behind an external link": ("link", _PICKS),
    "Rows of a virtual dataset": ("virtual", _PICKS),
    "Rows from a scale-offset chunk each": ("scaled", _PICKS),
    "References": ("references", _PICKS),
}


def training_set(f, rng):
    f["labels"], f["features"] = rng.integers(10, size=_ROWS), rng.random((_ROWS, 64), "f4")
    digits, colour = (rng.integers(0, 9, (_ROWS, *s), "u1") for s in ((28, 28), (32, 32, 3)))
    f.create_dataset("digits", data=digits, chunks=(100, 28, 28), compression="gzip")
    f.create_dataset("colour", data=colour, compression="gzip")
    slide = rng.integers(0, 9, (2048, 2048), "u2")
    f.create_dataset("slide", data=slide, chunks=(256, 256), compression="gzip")
    names = [f"sample {number}" for number in range(_ROWS)]
    f.create_dataset("names", data=names, dtype=h5py.string_dtype(), compression="gzip")
    f["records"] = np.rec.fromarrays([np.arange(_ROWS), rng.random(_ROWS)], names="id,weight")
    encoded = f.create_dataset("encoded", (_ROWS,), h5py.vlen_dtype("u1"))
    for row in range(_ROWS):
        encoded[row] = rng.integers(0, 256, rng.integers(15_000, 25_000), "u1")


def rarer_set(f, rng):
    f.create_dataset("slide", data=rng.integers(0, 9, (2048, 2048), "u2"), chunks=(256, 256))
    f["link"] = h5py.ExternalLink("training_set.h5", "features")
    layout = h5py.VirtualLayout((_ROWS, 64), "f4")
    layout[:] = h5py.VirtualSource("training_set.h5", "features", layout.shape)
    f.create_virtual_dataset("virtual", layout)
    f.create_dataset("scaled", data=rng.integers(0, 9, (_ROWS, 64)), chunks=(1, 64), scaleoffset=0)
    targets = [f[name].ref for name in rng.choice(["slide", "scaled"], _ROWS)]
    f.create_dataset("references", data=targets, dtype=h5py.ref_dtype)


def races(folder: Path) -> Iterator[Race]:
    for write, jobs in ((training_set, _JOBS), (rarer_set, _RARER_JOBS)):
        path = written(folder, write)
        for job, (name, keys) in jobs.items():
            yield Race(
                job,
                partial(_ours, path, name, keys),
                {"h5py": partial(_with_h5py, path, name, keys)},
                "1×",
                check=np.testing.assert_equal,
                limits=check_floors(path, len(keys)),
            )
    path = written(folder, training_set)
    for job, mode in (("a read-only", "r"), ("a writable", "r+")):
        work = partial(_through_handle, path, mode)
        peers = {"h5py": partial(work, lambda dataset: dataset)}
        yield Race(f"Rows through {job} h5py handle", partial(work, h5loupe.open), peers, "1×")


def _ours(path, name, keys):
    dataset = h5loupe.open(path)[name]
    return [dataset[key] for key in keys]


def _with_h5py(path, name, keys):
    with h5py.File(path) as f:
        dataset = f[name].asstr() if name == "names" else f[name]
        if name == "references":  # h5loupe gives the path.
            return [h5py.h5r.get_name(dataset[key], f.id).decode() for key in keys]
        return [dataset[key] for key in keys]


def _through_handle(path, mode, wrap):
    with h5py.File(path, mode) as f:
        dataset = wrap(f["features"])
        return [dataset[pick] for pick in _PICKS]
