import h5py
import numpy as np
import platformdirs
import pytest

import h5loupe
from h5loupe.labelled.default import default_path


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache"


def test_it_is_written_once_and_the_same_each_time(cache):
    path = h5loupe.demo_file()
    written, contents = path.stat().st_mtime_ns, path.read_bytes()
    assert h5loupe.demo_file().stat().st_mtime_ns == written
    assert list(path.parent.iterdir()) == [path]
    path.unlink()
    assert h5loupe.demo_file().read_bytes() == contents


def test_an_unusable_cache_folder_is_named(cache):
    cache.write_text("a file is in the way")
    with pytest.raises(h5loupe.Error, match="cannot be written"):
        h5loupe.demo_file()


def test_it_opens_on_images_with_planted_faults():
    path = h5loupe.demo_file()
    assert default_path(h5loupe.open(path).store) == "/images"
    with h5py.File(path) as f:
        images = f["images"][:]
        np.testing.assert_array_equal(f["test/images"][7], images[33])
    assert np.flatnonzero(np.isnan(images).any((1, 2, 3))).tolist() == [5, 171]
    assert np.flatnonzero(np.ptp(images, (2, 3)).max(1) == 0).tolist() == [14]
    assert np.flatnonzero(images.max((1, 2, 3)) > 10).tolist() == [100]
    np.testing.assert_array_equal(images[27], images[2])
