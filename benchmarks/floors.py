"""The parts of a read that cannot be left out, each timed with nothing around it."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import h5py
import imagecodecs
import numpy as np

from h5loupe.reader.buffers import allocate
from h5loupe.reader.threads import usable_cores


def gzip_floors(path, wanted=slice(None)):
    """libdeflate on the `wanted` chunks, on all cores. Nothing is unshuffled or put in order."""
    with h5py.File(path) as f:
        data, listed = f["data"], []
        data.id.chunk_iter(listed.append)
        size = int(np.prod(data.chunks)) * data.dtype.itemsize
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
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(share, np.array_split(np.arange(len(chunks)), cores)))

    def inflate(numbers):
        out = np.empty(size, np.uint8)
        for number in numbers:
            imagecodecs.deflate_decode(stored()[number], out=out)

    def fetch_and_inflate(numbers):
        result = allocate((len(numbers), size), np.dtype(np.uint8))
        with open(path, "rb", buffering=0) as file:
            for number, out in zip(numbers, result, strict=True):
                imagecodecs.deflate_decode(fetch(file, chunks[number]), out=out)

    stored()
    return {
        "inflating alone": lambda: on_all_cores(inflate),
        "from the file into new memory": lambda: on_all_cores(fetch_and_inflate),
    }


def sample_floors(path, picks):
    """What the system needs to read unfiltered samples from a file that is not held open."""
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

    return {"the system calls alone": read} if hasattr(os, "preadv") else {}
