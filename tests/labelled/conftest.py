import contextlib

import h5py
import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.h5"


@pytest.fixture
def writing(path):
    """`with writing() as f:` writes the test's file."""

    @contextlib.contextmanager
    def open_for_writing(mode="w", **options):
        with h5py.File(path, mode, **options) as file:
            yield file

    return open_for_writing
