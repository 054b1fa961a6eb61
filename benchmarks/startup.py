"""What a new process pays before it does anything useful."""

import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5loupe
from benchmarks.race import Race

_STATE = "new process, worker cold"


def races(folder: Path) -> Iterator[Race]:
    yield Race(
        "import h5loupe",
        partial(_run, sys.executable, "-c", "import h5loupe"),
        {"import h5py": partial(_run, sys.executable, "-c", "import h5py")},
        "no more than import h5py",
        _STATE,
        limits={"Python alone": partial(_run, sys.executable, "-c", "")},
        rounds=9,
    )
    file = str(h5loupe.demo_file())
    yield Race(
        "h5loupe ls on a small file",
        partial(_script, "h5loupe", "ls", file),
        {"h5glance": partial(_script, "h5glance", file)},
        "within twice h5glance",
        _STATE,
        check=_check_listings,
        rounds=9,
    )


def _run(*command: str) -> str:
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def _script(name: str, *arguments: str) -> str:
    program = shutil.which(name, path=sysconfig.get_path("scripts"))
    if program is None:
        raise ModuleNotFoundError(name=name)
    return _run(program, *arguments)


def _check_listings(ours: str, theirs: str) -> None:
    for node in h5loupe.open(h5loupe.demo_file()).walk():
        assert node.name in ours and node.name in theirs
