"""The command as a process of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

COMMAND = [sys.executable, "-P", "-m", "h5loupe"]


@contextmanager
def viewing(folder, *arguments, **environment):
    """Yields `h5loupe view` and its URL. It runs in `folder`, with temporary files in `tmp`."""
    (temporary := folder / "tmp").mkdir()
    environment = {**os.environ, "TMPDIR": str(temporary), **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([*COMMAND, "view", *arguments], cwd=folder, env=environment, **pipes) as view:
        try:
            url = view.stdout.readline().strip()
            assert url, view.stderr.read()
            yield view, url
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*view.children(recursive=True), view]:
                    process.kill()
