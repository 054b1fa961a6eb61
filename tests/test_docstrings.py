"""Examples in docstrings run against the installed package, wherever that is."""

import doctest
import importlib
import inspect
import pkgutil

import pytest

import h5loupe

NAMES = [
    "h5loupe",
    *(module.name for module in pkgutil.walk_packages(h5loupe.__path__, "h5loupe.")),
]
MODULES = [importlib.import_module(name) for name in NAMES if not name.endswith("__main__")]
WITH_EXAMPLES = [m for m in MODULES if m.__doc__ and ">>>" in inspect.getsource(m)]


@pytest.mark.parametrize("module", WITH_EXAMPLES, ids=lambda module: module.__name__)
def test_examples(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(module, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted
    assert not outcome.failed
