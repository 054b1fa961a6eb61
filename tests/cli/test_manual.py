"""The sessions in docs/cli.md are what the commands print."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

import h5loupe

PAGE = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
SESSIONS = dict(
    re.findall(r"^\$ h5loupe (\w+ demo\.h5.*?)\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL)
)


@pytest.mark.parametrize("command", SESSIONS)
def test_a_session(cli, command):
    name, _, *arguments = shlex.split(command)
    out = cli(name, h5loupe.demo_file(), *arguments).out
    assert doctest.OutputChecker().check_output(SESSIONS[command], out, doctest.ELLIPSIS), out
