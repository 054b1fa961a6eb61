"""One JupyterLab, one page and one kernel serve all browser tests. See `lab.Lab`."""

import os

import pytest

from tests.browser.lab import Lab, find_chromium, launch_chromium, serve


def pytest_collection_modifyitems(items):
    for item in items:
        if "chromium" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.browser)


# Playwright keeps an event loop running on this thread, which would break the tests that follow.
@pytest.fixture(scope="package")
def chromium():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(chromium, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture(scope="package")
def shared_lab(chromium, server):
    return Lab(chromium, server).open()


@pytest.fixture
def lab(shared_lab):
    """An empty notebook. The test fails if one of our scripts logs an error."""
    yield shared_lab
    errors = list(shared_lab.errors)
    shared_lab.reset()
    assert not errors


@pytest.fixture
def new_lab(chromium, server):
    """Makes further pages, not yet opened: `new_lab(device_scale_factor=2).open()`."""
    made = []

    def make(**page_options):
        made.append(Lab(chromium, server, **page_options))
        return made[-1]

    yield make
    for lab in made:
        lab.page.context.close()
    assert not [error for lab in made for error in lab.errors]
