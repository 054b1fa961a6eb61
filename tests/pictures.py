"""Images for tests: smooth, as photographs are, and no two alike."""

import io

import h5py
import numpy as np
from PIL import Image


def photos(count, height=24, width=None, depth=3, seed=0):
    """uint8 (count, height, width, depth)."""
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : (width or height) * 1j]
    a, b, c = rng.uniform(1, 6, (3, count, 1, 1, depth))
    waves = np.sin(a * x[..., None] + b * y[..., None] + 6 * c)
    return np.clip(128 + 125 * waves + rng.normal(0, 2, waves.shape), 0, 255).astype("u1")


def encoded(pixels, format="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels.squeeze()).save(file, format)
    return file.getvalue()


def decoded(data):
    return np.atleast_3d(np.asarray(Image.open(io.BytesIO(data))))


def rows_of_bytes(blobs, dtype="u1"):
    rows = np.empty(len(blobs), h5py.vlen_dtype(dtype))
    rows[:] = [np.frombuffer(blob, dtype) for blob in blobs]
    return rows


def write(path, contents, **options):
    """A file from {"path": values, "path@attribute": value}."""
    with h5py.File(path, "w") as file:
        for name, value in contents.items():
            if "@" in name:
                owner, attribute = name.split("@")
                file[owner or "/"].attrs[attribute] = value
            else:
                file.create_dataset(name, data=value, **(options if np.ndim(value) > 2 else {}))
    return path
