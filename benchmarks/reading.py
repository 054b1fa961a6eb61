"""Bulk reads, single frames, random samples and a walk, against h5py and hidefix."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from operator import itemgetter
from pathlib import Path

import h5py
import imagecodecs
import numpy as np

import h5loupe
from benchmarks.race import Race
from benchmarks.workloads import written
from h5loupe.reader.threads import usable_cores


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


def inflating_alone(path):
    """Every chunk through libdeflate on all cores, already in memory and never put in place."""

    @cache
    def load():
        with h5py.File(path) as f:
            data, chunks = f["data"], []
            data.id.chunk_iter(chunks.append)
            stored = [data.id.read_direct_chunk(chunk.chunk_offset)[1] for chunk in chunks]
            return stored, int(np.prod(data.chunks)) * data.dtype.itemsize

    def share(first):
        stored, size = load()
        out = np.empty(size, np.uint8)
        for chunk in stored[first :: usable_cores()]:
            imagecodecs.deflate_decode(chunk, out=out)

    def inflate():
        load()
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(share, range(usable_cores())))

    return inflate


def same_values(a, b):
    np.testing.assert_array_equal(np.ravel(a), np.ravel(b))


def stepping(open_file, path):
    data = open_file(path)["data"]
    return [data[frame] for frame in range(32)]


def picking(data):
    picks = np.random.default_rng(0).integers(len(data), size=1000).tolist()
    return [data[pick].flat[-1] for pick in picks]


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


def already_open(job, path, work, target):
    # h5py gets no chunk cache either, or it would only repeat its last answer.
    mine, theirs = h5loupe.open(path)["data"], h5py.File(path, rdcc_nbytes=0)["data"]
    peers = {"h5py": partial(work, theirs)}
    state = "file open, chunk cache empty"
    return Race(job, partial(work, mine), peers, target, state, keeps_metadata=True, rounds=15)


def races(folder: Path) -> Iterator[Race]:
    def reading(job, name, target, is_gzip=False):
        path = folder / f"{name}.h5"
        peers = {"h5py": partial(with_h5py, path)}
        if is_gzip:
            peers["hidefix"] = partial(with_hidefix, path)
        floor = inflating_alone(path) if is_gzip else None
        return Race(job, partial(ours, path), peers, target, check=same_values, limit=floor)

    for name in ("detector_gzip", "volume", "photos"):
        goal = "4× h5py, 1× hidefix, within 1.25× of inflating alone"
        yield reading(f"Read all of `{name}`", name, goal, is_gzip=True)
    path = folder / "detector_gzip.h5"
    yield already_open("One frame of `detector_gzip`", path, itemgetter(5), "3×")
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
        yield already_open(f"1,000 random images, {layout}", path, picking, "1×")
    path = folder / "wide.h5"
    yield Race(
        "Walk all of `wide` with shapes and types",
        partial(walk, path),
        {"h5py visititems": partial(visit, path)},
        "2×",
        check=np.testing.assert_equal,
        rounds=3,
    )
