"""Selections for property tests, and NumPy as their oracle."""

import numpy as np
from hypothesis import strategies as st


def random_array(shape, dtype):
    dtype = np.dtype(dtype)
    numbers = np.random.default_rng(0).uniform(0, 120, shape)
    return (numbers > 60 if dtype.kind == "b" else numbers).astype(dtype)


@st.composite
def keys(draw, shape):
    parts = []
    for size in shape:
        index = st.integers(-size, size - 1)
        mask = st.integers(0, 99).map(
            lambda n, size=size: np.random.default_rng(n).random(size) < 0.4
        )
        parts.append(draw(index | st.slices(size) | st.lists(index, max_size=6) | mask))
    cut = draw(st.integers(0, len(shape)))
    return draw(st.sampled_from([tuple(parts), tuple(parts[:cut]), (..., *parts[cut:])]))


def indexed_like_h5py(array, key, rank=None):
    """Each axis on its own, the last first so that the others keep their numbers."""
    parts = list(key) if isinstance(key, tuple) else [key]
    for at in [at for at, part in enumerate(parts) if part is Ellipsis]:
        parts[at : at + 1] = [slice(None)] * ((rank or array.ndim) - len(parts) + 1)
    for axis, part in reversed(list(enumerate(parts))):
        array = array[(*[slice(None)] * axis, part, ...)]
    return array
