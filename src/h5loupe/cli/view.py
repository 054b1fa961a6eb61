"""`h5loupe view`: the explorer in a browser, served by Voila."""

import json
import os
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import h5loupe
from h5loupe.cli.terminal import error_text
from h5loupe.errors import MissingExtraError

_REQUEST = "H5LOUPE_VIEW"
"""Carries the arguments to the kernel, as data: the notebook's one cell never changes."""

_CELL = "from h5loupe.cli.view import page\npage()"


def run(options: Namespace) -> int:
    target = options.file or str(h5loupe.demo_file())
    opening = {"allow": options.allow, "encoding": options.encoding}
    # What is wrong with the arguments is better said here than in a browser.
    file = h5loupe.open(target, **opening)
    file.store.describe(file[options.path or "/"].path)
    try:
        from h5loupe.cli.server import serve
    except ModuleNotFoundError as error:
        raise MissingExtraError.for_extra("app", "h5loupe view") from error

    arguments = {"target": target, "path": options.path, **opening}
    os.environ[_REQUEST] = json.dumps({"folder": os.getcwd(), "arguments": arguments})
    with tempfile.TemporaryDirectory(prefix="h5loupe-", ignore_cleanup_errors=True) as folder:
        serve(_CELL, file.store.name, Path(folder), options.port, options.theme, options.browser)
    return 0


def page() -> Any:
    """What the kernel displays."""
    request = json.loads(os.environ[_REQUEST])
    # Relative paths are the user's, but a folder of downloads is no place to import from.
    sys.path[:] = filter(None, sys.path)
    os.chdir(request["folder"])
    arguments = request["arguments"]
    try:
        return h5loupe.explore(arguments.pop("target"), **arguments, height="fill")
    except h5loupe.Error as error:
        print(error_text(error))
        return None
