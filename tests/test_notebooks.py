"""How the tutorials are stored. Running them is nbval's job: `pytest notebooks`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

ROOT = Path(__file__).parents[1]
TUTORIALS = sorted((ROOT / "notebooks").glob("*.ipynb"))

each_tutorial = pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)


@each_tutorial
def test_a_tutorial_is_under_a_megabyte(path):
    assert path.stat().st_size < 1_000_000


@each_tutorial
def test_a_tutorial_reads_without_a_kernel(path):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    formats = {name for cell in cells for output in cell.outputs for name in output.get("data", ())}
    # nbval does not compare the outputs of a cell that has no count.
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert "image/png" in formats
    assert formats <= {"text/plain", "text/html", "image/png"}, "Run notebooks/refresh.py."
    assert "widgets" not in notebook.metadata
    assert not any("execution" in cell.metadata for cell in cells)


def test_a_changed_value_fails_the_run_and_a_log_line_does_not(tmp_path):
    def cell(source, stored):
        output = new_output("stream", name="stdout", text=stored)
        return new_code_cell(source, execution_count=1, outputs=[output])

    (tmp_path / "notebooks").mkdir()
    for name in ("pyproject.toml", "notebooks/conftest.py", "notebooks/sanitize.cfg"):
        shutil.copy(ROOT / name, tmp_path / name)
    noisy = "import sys; print(0.125); print('a log line', file=sys.stderr)"
    cells = [cell(noisy, "0.125\n"), cell("print(0.126)", "0.125\n")]
    nbformat.write(new_notebook(cells=cells), tmp_path / "notebooks/changed.ipynb")

    command = [sys.executable, "-m", "pytest", "notebooks", "--verbose", "--color=no"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert re.findall(r"Cell \d (PASSED|FAILED)", run.stdout) == ["PASSED", "FAILED"]
    assert "Cell outputs differ" in run.stdout
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
