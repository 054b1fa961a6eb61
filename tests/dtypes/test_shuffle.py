"""Unshuffling, by Blosc and by NumPy, against chunks that libhdf5 shuffled."""

import sys

import h5py
import numpy as np
import pytest

from h5loupe.dtypes import shuffle


@pytest.mark.skipif(sys.platform != "linux", reason="other builds may hide Blosc's names")
def test_the_fast_routine_is_found():
    assert shuffle.blosc_routine() is not None


@pytest.mark.parametrize("has_blosc", [True, False])
@pytest.mark.parametrize("width", [2, 3, 4, 8, 12, 16, 17, 255, 256, 300])
def test_it_undoes_what_libhdf5_did(tmp_path, monkeypatch, has_blosc, width):
    if not has_blosc:
        monkeypatch.setattr(shuffle, "blosc_routine", lambda: None)
    rng = np.random.default_rng(width)
    with h5py.File(tmp_path / "file.h5", "w") as f:
        for count in (1, 2, 31, 64, 1001):
            original = rng.bytes(count * width)
            values = np.frombuffer(original, f"V{width}")
            dataset = f.create_dataset(str(count), data=values, chunks=(count,), shuffle=True)
            stored = dataset.id.read_direct_chunk((0,))[1]
            for rest in (b"", b"\7"):
                out = np.zeros(len(stored + rest), np.uint8)
                shuffle.unshuffle(np.frombuffer(stored + rest, np.uint8), width, out)
                assert out.tobytes() == original + rest
