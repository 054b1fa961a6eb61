"""Awkward layouts and access patterns, against the obvious h5py code."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

import h5loupe
from benchmarks.floors import request_floors
from benchmarks.race import Race
from benchmarks.reading import ours, picks_among, with_h5py
from benchmarks.workloads import written


def array(shape, dtype="f4", **options):
    def write(f, rng, share=1):
        part = (max(round(shape[0] * share), 1), *shape[1:])
        f.create_dataset("data", data=rng.integers(0, 50, part, "u1").astype(dtype), **options)

    return write


def virtual(f, rng, share=1):
    layout = h5py.VirtualLayout((round(200 * share), 256, 256), "u2")
    for frame in range(layout.shape[0]):
        values = rng.poisson(20, (256, 256)).astype("u2")
        f.create_dataset(f"frames/{frame}", data=values, chunks=(256, 256), compression="gzip")
        layout[frame] = h5py.VirtualSource(".", f"frames/{frame}", shape=(256, 256))
    f.create_virtual_dataset("data", layout)


def appended(f, rng):
    """In the newer file format, libhdf5 cannot list these chunks."""
    values = rng.poisson(20, (256, 256, 200)).astype("u2")
    f.create_dataset("data", data=values, chunks=(64, 64, 10), maxshape=(256, 256, None), **GZIP)


def many_attributes(f, rng, share=1):
    f.attrs.update({f"a{n}": n if n % 2 else str(n) for n in range(round(2000 * share))})


def many_small(f, rng, share=1):
    for number in range(round(3000 * share)):
        f.create_dataset(f"d{number}", data=rng.random(16)).attrs["n"] = number


def many_groups(f, rng, share=1):
    for number in range(round(3000 * share)):
        f[f"s{number}/image"], f[f"s{number}/label"] = rng.random((8, 8)), number


def many_texts(f, rng):
    for number in range(3000):
        f[f"t{number}"] = f"run {rng.integers(10**6)}"


def deep(f, rng, share=1):
    for _ in range(round(2000 * share)):
        f = f.create_group("g")


def all_attributes(open_file, path):
    return dict(open_file(path).attrs)


def each_child(open_file, path):
    file = open_file(path)
    return [file[name][...] + file[name].attrs["n"] for name in file]


def each_group(open_file, path):
    return [(group["image"][...], group["label"][()]) for group in open_file(path).values()]


def each_text(open_file, path):
    return [os.fsdecode(dataset[()]) for dataset in open_file(path).values()]


def each_file(open_file, paths):
    return [open_file(path)["data"][...] for path in paths]


def at_random(open_file, path):
    file = open_file(path)
    return [file[f"s{number}/image"][...] for number in picks_among(len(file))]


def walked(path):
    return [(node.path, node.kind == "group") for node in h5loupe.open(path).walk()]


def visited(path):
    found = []

    def note(name, node):
        found.append((f"/{name}", isinstance(node, h5py.Group)))

    h5py.File(path).visititems(note)
    return found


ROWS = np.sort(np.random.default_rng(0).choice(20_000, 2000, replace=False))
GZIP = {"compression": "gzip"}
READS = {
    "A tiny file, opened and read": ("tiny", array((10,)), ...),
    "250,000 tiny chunks": ("tiny_chunks", array((2000, 2000), chunks=(4, 4)), ...),
    "40,000 tiny gzip chunks": ("tiny_gzip", array((2000, 2000), chunks=(10, 10), **GZIP), ...),
    "One row of those": ("tiny_gzip", None, 777),
    "gzip chunks that grow along the last axis": ("appended", None, ...),
    "One gzip chunk of 128 MB": ("one_chunk", array((8000, 4000), chunks=(8000, 4000), **GZIP), 5),
    "A column across gzip chunks": (
        "rows",
        array((20_000, 1000), chunks=(20, 1000), **GZIP),
        np.s_[:, 7],
    ),
    "2,000 listed rows of gzip chunks": ("rows", None, ROWS),
    "A column of contiguous data": ("plain", array((20_000, 4000)), np.s_[:, 7]),
    "Every third row and column": ("plain", None, np.s_[::3, ::3]),
    "A crop": ("plain", None, np.s_[500:2500, 1000:1500]),
    "2,000 listed rows": ("plain", None, ROWS),
    "Big-endian float32": ("big_endian", array((4000, 4000), ">f4"), ...),
    "float16, gzip": ("half", array((4000, 4000), "f2", **GZIP), ...),
    "Unfiltered chunks": ("unfiltered", array((4000, 4000), chunks=True), ...),
    "bzip2": ("bzip2", array((2000, 2000), **hdf5plugin.BZip2()), ...),
    "Scale-offset, which only libhdf5 decodes": (
        "scaled",
        array((4000, 4000), "i4", scaleoffset=0),
        ...,
    ),
    "A virtual dataset of 200 sources": ("virtual", virtual, ...),
}
REQUESTS = {
    "A tiny file, opened and read": 2,
    "One row of those": 3,
    "1,000 of those at random": 1000,
}
"""Those that cannot be guessed: to open the file, to look up a name, and to find its chunks."""


def floors(path, job):
    return request_floors(path, REQUESTS[job]) if job in REQUESTS else {}


def races(folder: Path) -> Iterator[Race]:
    written(folder, appended, libver="latest")
    for job, (name, write, key) in READS.items():
        path = written(folder, write, name)
        peers, limits = {"h5py": partial(with_h5py, path, key)}, floors(path, job)
        yield Race(job, partial(ours, path, key), peers, "1×", limits=limits)
    for job, write, work in (
        ("2,000 attributes", many_attributes, all_attributes),
        ("A loop over 3,000 small datasets and an attribute of each", many_small, each_child),
        ("A loop over 3,000 groups of two datasets", many_groups, each_group),
        ("1,000 of those at random", many_groups, at_random),
        ("A loop over 3,000 datasets of one string", many_texts, each_text),
    ):
        path = written(folder, write)
        peers = {"h5py": partial(work, h5py.File, path)}
        options = {"check": np.testing.assert_equal, "limits": floors(path, job)}
        yield Race(job, partial(work, h5loupe.open, path), peers, "1×", **options)
    paths = [written(folder / "small", array((32, 32)), str(number)) for number in range(300)]
    peers = {"h5py": partial(each_file, h5py.File, paths)}
    yield Race("A loop over 300 small files", partial(each_file, h5loupe.open, paths), peers, "1×")
    for job, write in (
        ("2,000 nested groups", deep),
        ("3,000 groups of two datasets", many_groups),
    ):
        path = written(folder, write)
        yield Race(f"Walk {job}", partial(walked, path), {"h5py": partial(visited, path)}, "1×")
