"""The parts of a read that cannot be left out, each timed with nothing around it."""

import os
from functools import cache, partial

import h5py
import imagecodecs
import numpy as np

from h5loupe import limits
from h5loupe.dtypes.shuffle import unshuffle
from h5loupe.hdf5 import client
from h5loupe.hdf5.handles import identities_being_written
from h5loupe.hdf5.messages import Request
from h5loupe.reader.buffers import Scratch, allocate
from h5loupe.reader.contiguous import as_bytes
from h5loupe.reader.store import Store
from h5loupe.reader.threads import map_in_threads, usable_cores


def gzip_floors(path, wanted=slice(None)):
    """libdeflate on the `wanted` chunks, on all cores; and a bare loop that gives their values."""
    with h5py.File(path) as f:
        data, listed = f["data"], []
        data.id.chunk_iter(listed.append)
        shape, chunk_shape, dtype = data.shape, data.chunks, data.dtype
        size, is_shuffled = int(np.prod(chunk_shape)) * dtype.itemsize, data.shuffle
    chunks = listed[wanted]
    cores = min(usable_cores(), len(chunks))

    def fetch(file, chunk):
        file.seek(chunk.byte_offset)
        return file.read(chunk.size)

    @cache
    def stored():
        with open(path, "rb") as file:
            return [fetch(file, chunk) for chunk in chunks]

    def on_all_cores(share):
        map_in_threads(share, np.array_split(np.arange(len(chunks)), cores))

    def inflate(numbers):
        with Scratch(size) as out:
            for number in numbers:
                imagecodecs.deflate_decode(stored()[number], out=out)

    def fetch_inflate_and_place(result, numbers):
        values, shuffled = np.empty(chunk_shape, dtype), np.empty(size, np.uint8)
        with open(path, "rb", buffering=0) as file:
            for chunk in (chunks[number] for number in numbers):
                spans = zip(chunk.chunk_offset, chunk_shape, strict=True)
                place = result[tuple(slice(start, start + n) for start, n in spans)]
                ordered = place if place.flags.c_contiguous else values
                inflated = shuffled if is_shuffled else as_bytes(ordered)
                imagecodecs.deflate_decode(fetch(file, chunk), out=inflated)
                if is_shuffled:
                    unshuffle(inflated, dtype.itemsize, as_bytes(ordered))
                place[...] = ordered

    def bare_loop():
        on_all_cores(partial(fetch_inflate_and_place, allocate(shape, dtype)))

    stored()
    floors = {"inflating alone": lambda: on_all_cores(inflate)}
    return floors | ({"a bare loop": bare_loop} if len(chunks) > 1 else {})


def request_floors(path, count):
    """Round trips to the worker that ask nothing of it, and libhdf5's opening of the file."""
    request = Request(Store(path)._visit().target, [], limits.hang_seconds)

    def ask():
        for _ in range(count):
            client.usual.ask(request, print, print)
        h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY).close()

    return {f"opening and {count:,} empty requests": ask}


def sample_floors(path, picks):
    """To read unfiltered samples from a file that is not held open, and know them to be current."""
    with h5py.File(path) as f:
        data = f["data"]
        size = data.nbytes // len(data)
        if data.chunks:
            offsets = [data.id.get_chunk_info(pick).byte_offset for pick in picks]
        else:
            offsets = [data.id.get_offset() + pick * size for pick in picks]
    name = os.fsencode(path)

    def read():
        for offset in offsets:
            descriptor = os.open(name, os.O_RDONLY)
            os.preadv(descriptor, [np.empty(size, np.uint8)], offset)
            os.fstat(descriptor)
            os.close(descriptor)
            identities_being_written()

    return {"the calls that keep it safe": read} if hasattr(os, "preadv") else {}


def check_floors(path, count):
    """To learn, `count` times, that neither another process nor this one has written to a file."""

    def check():
        for _ in range(count):
            os.stat(name)
            identities_being_written()

    name = os.fspath(path)
    return {"the checks alone": check}
