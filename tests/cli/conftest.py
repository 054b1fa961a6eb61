import signal
from typing import NamedTuple

import h5py
import numpy as np
import pytest

from h5loupe.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    handler = signal.getsignal(signal.SIGTERM)

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
        return Outcome(status, *capsys.readouterr())

    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "sample.h5"
    images = np.random.default_rng(0).random((12, 8, 8, 3), "f4")
    with h5py.File(path, "w") as file:
        file["clean/images"] = images[:6]
        images[3, 0, 0] = np.nan
        file["images"] = images
        file["block"] = np.arange(720, dtype=">i2").reshape(2, 3, 4, 5, 6)
        file["block"].attrs.update(units="m", stamp=2**63 - 1, limits=[0.5, np.inf, np.nan])
        file["table"] = np.array([(1, "=cmd"), (2, "b")], [("id", "u1"), ("name", "S4")])
        file["odd/\x1b[31mred"] = "\x1b]0;title\x07"
        file["odd"].attrs["\x1b[2J"] = np.bytes_(b"\xb0\x1b[2J")
        file["odd/loose"] = h5py.SoftLink("/nowhere")
        file["odd/root"] = file
        file["odd/null"] = h5py.Empty("f4")
        file["odd/empty"] = np.zeros((0, 3, 2))
        file["odd/type"] = np.dtype("u1,f4")
        file.update({f"many/s{i}": i for i in range(150)})
    return path
