"""Read seeded damaged copies of a fixture in full. Anything but an h5loupe.Error is a fault.

    python -m tests.reader.damage [COUNT] [FILE ...]

With files, it reads those as they are. Linux enforces the 2 GB memory cap; other systems do not.
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

import h5loupe


def write_fixture(path, libver):
    numbers = np.arange(6000, dtype="i4").reshape(20, 300)
    with h5py.File(path, "w", libver=libver) as f:
        f.attrs.update(title="a title", names=["one", "two"], scale=2.5)
        group = f.create_group("group/inner")
        group["contiguous"], group["text"] = numbers[:2, :40], ["some", "words"]
        group["table"] = np.ones(5, [("a", ">i2"), ("b", "f8"), ("c", "S3")])
        group.create_dataset("ragged", (2,), h5py.vlen_dtype("i2"))[0] = [1, 2, 3]
        group["references"] = np.array([group.ref], h5py.ref_dtype)
        for name, options in {
            "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
            "lzf": {"compression": "lzf"},
            "scaled": {"scaleoffset": 0},
            "zstd": hdf5plugin.Zstd(),
            "blosc": hdf5plugin.Blosc(),
            "bitshuffle": hdf5plugin.Bitshuffle(),
        }.items():
            f.create_dataset(name, data=numbers % 7, chunks=(8, 300), **options).attrs["u"] = name
        layout = h5py.VirtualLayout((2, 300), "i4")
        layout[:] = h5py.VirtualSource(".", "gzip", shape=numbers.shape)[4:6]
        f.create_virtual_dataset("virtual", layout)
        f["soft"] = h5py.SoftLink("/group")
    return path.read_bytes()


def damaged(original, seed):
    rng, data = np.random.default_rng(seed), np.frombuffer(original, np.uint8).copy()
    start = rng.integers(len(data))
    match seed % 5:
        case 0:
            data[start:] = 0  # A copy that was preallocated and then interrupted.
        case 1:
            data[start : start + rng.choice([16, 512])] = rng.choice([0, 255])
        case _:
            count = rng.choice([1, 8, 40])
            data[rng.choice(np.flatnonzero(data), count)] = rng.integers(256, size=count)
    return data.tobytes()


def read_everything(path):
    """The number of datasets and attributes that gave values."""
    good = 0
    with contextlib.suppress(h5loupe.Error):
        file = h5loupe.open(path)
        for node in (file, *file.walk()):
            with contextlib.suppress(h5loupe.Error):
                good += len(node.attrs.readable)
            with contextlib.suppress(h5loupe.Error):
                if node.kind == "dataset":
                    _ = node.chunks, node.filters, node[...]
                    good += 1
    return good


def main(count=1000, *files):
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
    with tempfile.TemporaryDirectory() as name:
        clean = Path(name, "clean.h5")
        originals = [write_fixture(clean, libver) for libver in ("latest", "earliest")]
        expected, slowest = read_everything(clean), (0, "")
        paths = [Path(name, f"{seed}.h5") for seed in range(int(count))]
        for seed, path in enumerate(paths):
            path.write_bytes(damaged(originals[seed % 4 > 0], seed))
        for path in [*map(Path, files), *paths]:
            started = time.monotonic()
            try:
                read_everything(path)
            finally:
                slowest = max(slowest, (time.monotonic() - started, path.name))
                print(f"\r{path.name}", end=" ", file=sys.stderr)
        assert read_everything(clean) == expected
        print(f"{expected} values from the clean file; slowest: {slowest[1]}, {slowest[0]:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
