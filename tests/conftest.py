import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from h5loupe.hdf5 import client
from h5loupe.hdf5.versions import Version

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The folder of public HDF5 files, which are not part of this project."""
    folder = os.environ.get("H5LOUPE_CORPUS")
    if not folder:
        pytest.skip("H5LOUPE_CORPUS does not name a folder of sample files")
    return Path(folder)


@pytest.fixture
def always_cache(monkeypatch):
    """A file written an instant ago is not cached, which would hide a stale cache from a test."""
    monkeypatch.setattr(Version, "settled", True)


@pytest.fixture
def worker_requests(monkeypatch):
    """Each request that goes to a worker. A round trip costs as much as ten small objects."""
    sent, ask = [], client.Post.ask

    def noting(post, request, *more):
        sent.append(request)
        ask(post, request, *more)

    monkeypatch.setattr(client.Post, "ask", noting)
    return sent


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell starts a background job with SIGINT ignored, and our children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
