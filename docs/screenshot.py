"""Take the README's picture in real JupyterLab: `python -m docs.screenshot`."""

import tempfile
from pathlib import Path

from tests.browser.lab import open_lab

with tempfile.TemporaryDirectory() as folder, open_lab(folder, device_scale_factor=1.5) as lab:
    explorer = lab.explore("h5loupe.demo_file(), height=560")
    lab.painted("/images")
    lab.execute("ex.wait()")
    explorer.screenshot(path=Path(__file__).with_name("explorer.png"))
