"""Bulk reads, single frames, random samples and a walk, against h5py and hidefix."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path

import h5py
import numpy as np

import h5loupe
from benchmarks.floors import gzip_floors, sample_floors
from benchmarks.race import Race
from benchmarks.workloads import written


def ours(path, key=...):
    return h5loupe.open(path)["data"][key]


def with_h5py(path, key=...):
    with h5py.File(path) as f:
        values = f["data"][key]
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def with_hidefix(path):
    import hidefix

    dataset = hidefix.Index(str(path)).dataset("data")
    return dataset[tuple(slice(0, int(length)) for length in dataset.shape())]


def same_values(a, b):
    np.testing.assert_array_equal(np.ravel(a), np.ravel(b))


def stepping(open_file, path):
    data = open_file(path)["data"]
    return [data[frame] for frame in range(32)]


def picks_among(count):
    return np.random.default_rng(0).integers(count, size=1000).tolist()


def picking(data):
    return [data[pick].flat[-1] for pick in picks_among(len(data))]


def per_sample_chunks(f, rng):
    data = rng.integers(0, 32, (2048, 128, 128, 3), "u1")
    f.create_dataset("data", data=data, chunks=(1, 128, 128, 3))


def per_sample_gzip(f, rng):
    data = rng.integers(0, 32, (2048, 128, 128, 3), "u1")
    f.create_dataset("data", data=data, chunks=(1, 128, 128, 3), compression="gzip")


def walk(path):
    nodes = h5loupe.open(path).walk()
    return [(node.path, node.shape, node.dtype) for node in nodes if node.kind == "dataset"]


def visit(path):
    found = []

    def note(name, node):
        if isinstance(node, h5py.Dataset):
            found.append((f"/{name}", node.shape, node.dtype))

    with h5py.File(path) as f:
        f.visititems(note)
    return found


def already_open(job, path, work, target, **more):
    # h5py gets no chunk cache either, or it would only repeat its last answer.
    mine, theirs = h5loupe.open(path)["data"], h5py.File(path, rdcc_nbytes=0)["data"]
    peers = {"h5py": partial(work, theirs)}
    state = "file open, chunk cache empty"
    return Race(
        job, partial(work, mine), peers, target, state, keeps_metadata=True, rounds=15, **more
    )


def races(folder: Path) -> Iterator[Race]:
    def reading(job, name, target, is_gzip=False):
        path = folder / f"{name}.h5"
        peers = {"h5py": partial(with_h5py, path)}
        if is_gzip:
            peers["hidefix"] = partial(with_hidefix, path)
        floors = gzip_floors(path) if is_gzip else {}
        return Race(job, partial(ours, path), peers, target, check=same_values, limits=floors)

    for name in ("detector_gzip", "volume", "photos"):
        goal = "4× h5py, 1× hidefix, within 1.25× of inflating alone"
        yield reading(f"Read all of `{name}`", name, goal, is_gzip=True)
    path = folder / "detector_gzip.h5"
    floors = gzip_floors(path, slice(5, 6))
    yield already_open("One frame of `detector_gzip`", path, itemgetter(5), "3×", limits=floors)
    path = folder / "volume.h5"
    yield Race(
        "32 successive frames of `volume`",
        partial(stepping, h5loupe.open, path),
        {
            "h5py": partial(stepping, h5py.File, path),
            "h5py, 512 MB cache": partial(stepping, partial(h5py.File, rdcc_nbytes=2**29), path),
        },
        "40× and 3×",
    )
    for codec in ("bitshuffle", "zstd", "blosc", "lzf"):
        yield reading(f"Read all of `detector_{codec}`", f"detector_{codec}", "1.5×")
    yield reading("Read all of `frames` (contiguous)", "frames", "1×")
    yield already_open("One frame of `frames`", folder / "frames.h5", itemgetter(2), "1×")
    for layout, path in {
        "contiguous, 602 kB each": folder / "batch.h5",
        "per-sample chunks, 49 kB each": written(folder, per_sample_chunks),
        "per-sample gzip chunks": written(folder, per_sample_gzip),
    }.items():
        data = h5loupe.open(path)["data"]
        floors = {} if data.filters else sample_floors(path, picks_among(len(data)))
        yield already_open(f"1,000 random images, {layout}", path, picking, "1×", limits=floors)
    path = folder / "wide.h5"
    yield Race(
        "Walk all of `wide` with shapes and types",
        partial(walk, path),
        {"h5py visititems": partial(visit, path)},
        "2×",
        check=np.testing.assert_equal,
        rounds=3,
    )
