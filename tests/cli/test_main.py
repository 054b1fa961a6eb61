import os
import subprocess
import sys

import pytest

import h5loupe
from tests.cli.processes import COMMAND


def test_version_and_help(cli):
    assert cli("--version") == (0, f"h5loupe {h5loupe.__version__}\n", "")
    for command in ("view", "ls", "show", "audit"):
        assert command in cli("--help").out
        assert "FILE" in cli(command, "--help").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "COMMAND"),
        ("list", "invalid choice"),
        ("ls", "FILE"),
        ("ls absent.h5", "absent.h5"),
        ("ls .", "folder"),
        ("ls FILE imges", "Did you mean '/images'"),
        ("ls FILE odd/loose", "/nowhere"),
        ("ls FILE --depth -1", "whole number"),
        ("ls FILE --encoding nonsense", "nonsense"),
        ("show FILE block 9", "9"),
        ("show FILE block exit()", "exit"),
        ("show FILE odd 0", "no values"),
        ("show FILE -o out.jpg", ".png"),
        ("show FILE -o no/out.npy", "folder"),
        ("show FILE --view line", "-o"),
        ("audit FILE table", "images"),
        ("view absent.h5", "absent.h5"),
        ("view FILE imges", "imges"),
        ("view --port 70000", "65535"),
    ],
)
def test_an_error_is_one_line_with_its_cause(cli, sample, arguments, cause):
    status, out, err = cli(*(sample if word == "FILE" else word for word in arguments.split()))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal_unless_declined(cli, sample, monkeypatch, no_color, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    assert ("\x1b[" in cli("ls", sample).out) == coloured


@pytest.mark.parametrize("arguments", [["ls", "--limit", "0"], ["ls", "--help"]])
def test_a_closed_pipe_is_quiet(sample, arguments):
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run([*COMMAND, *arguments, sample], stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert done.stderr == b""
    assert done.returncode in (0, 141)


def test_ls_imports_little_and_suits_an_ascii_terminal(sample):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "ls", sample]
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"h5py", "xarray", "matplotlib", "ipywidgets"}
    assert "|-- images  12x8x8x3" in done.stdout
