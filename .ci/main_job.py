"""The main job from an installed wheel, with no extras and no checkout in reach."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

import h5loupe

assert Path(h5loupe.__file__).is_relative_to(sys.prefix)
assert files("h5loupe").joinpath("py.typed").is_file()

path = h5loupe.demo_file()
explorer = h5loupe.explore(path)
explorer.wait()
assert (explorer.path, explorer.view, explorer.error) == ("/images", "grid", None)
explorer.path, explorer.selection = "/volume", "3, 10:20, ::2"
explorer.wait()
with h5py.File(path) as f:
    np.testing.assert_array_equal(explorer.data, f["volume"][3, 10:20, ::2])
explorer.close()
assert "elevation" in xr.open_datatree(path, engine="h5loupe")["terrain"]

command = Path(sys.executable).with_name("h5loupe")
assert "images" in subprocess.check_output([command, "ls", path], text=True)
refusal = subprocess.run([command, "view", "--no-browser"], capture_output=True, text=True)
assert refusal.returncode and 'pip install ".[app]"' in refusal.stderr, refusal.stderr
print("The wheel works.")
