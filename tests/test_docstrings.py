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


@pytest.mark.parametrize("name", [n for n in h5loupe.__all__ if callable(getattr(h5loupe, n))])
def test_an_editor_can_show_every_public_signature(name):
    public = getattr(h5loupe, name)
    members = [
        member for key, member in inspect.getmembers_static(public) if not key.startswith("_")
    ]
    for member in [public, *members]:
        function = getattr(member, "fget", member)
        if inspect.isfunction(function) and function.__module__.startswith("h5loupe"):
            assert inspect.signature(function).return_annotation is not inspect.Signature.empty
