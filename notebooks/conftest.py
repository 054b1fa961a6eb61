import os
import tempfile
from unittest import mock

import pytest


def pytest_collectstart(collector):
    # What libraries log (a font cache being built, a deprecation) depends on the machine.
    if collector.path.suffix == ".ipynb":
        collector.skip_compare += ("stderr",)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """nbval kills its kernels, so give each a temporary folder that pytest removes."""
    if item.parent.kernel is not None:
        return (yield)
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    item.config.add_cleanup(folder.cleanup)
    with mock.patch.dict(os.environ, TMPDIR=folder.name):
        return (yield)
