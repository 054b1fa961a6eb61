"""Whatever a convention's attributes hold, the file opens and nothing raises a foreign error."""

import contextlib
import random

import h5py
import numpy as np
import pytest
import xarray as xr

import h5loupe
from h5loupe.labelled.default import default_path

NAMES = ("a", "b", "x", "kernel:0")
MEANINGFUL = {
    "CLASS": ["IMAGE", "DIMENSION_SCALE"],
    "NAME": ["This is a netCDF dimension but not a netCDF variable"],
    "INTERLACE_MODE": ["INTERLACE_PLANE"],
    "MATLAB_class": ["char", "logical", "cell", "struct", "double"],
    "NX_class": ["NXdata"],
    "units": ["days since 2000-01-01"],
    "dtype": ["bool", "timedelta64[s]"],
    "_Unsigned": ["true"],
    "axistags": ['{"axes": [{"key": "x"}]}'],
    "DIMENSION_LABELS": [["x", "m/s"], ["x", "x"]],
}
OTHERS = [
    "DIMENSION_LIST",
    "REFERENCE_LIST",
    "PALETTE",
    "MATLAB_empty",
    "MATLAB_fields",
    "_Netcdf4Dimid",
    "_Netcdf4Coordinates",
    "_NCProperties",
    "signal",
    "axes",
    "axis",
    "x_indices",
    "default",
    "layer_names",
    "model_config",
    "_FillValue",
    "missing_value",
    "scale_factor",
    "add_offset",
    "_Encoding",
    "coordinates",
    "bounds",
    "calendar",
]
SHAPES = [(), (0,), (2,), (2,), (3,), (2, 2), (2, 3), (3, 2, 3)]
TYPES = ["u1", "i2", "f2", "f8", "c8", "?", "S1", "S3", "i1,f4", ("f4", 2), h5py.ref_dtype]


def write_nonsense(path, seed):
    rng = random.Random(seed)
    with h5py.File(path, "w") as f:
        nodes = [f, f.create_group("g")]
        for group in list(nodes):
            for name in rng.sample(NAMES, 3):
                shape = rng.choice(SHAPES)
                growth = {"maxshape": (None,) * len(shape)} if shape and rng.random() < 0.3 else {}
                nodes.append(group.create_dataset(name, shape, rng.choice(TYPES), **growth))
        for node in nodes:
            lists = np.empty(rng.randint(1, 2), h5py.vlen_dtype(h5py.ref_dtype))
            for axis in range(len(lists)):
                lists[axis] = np.array([rng.choice(nodes).ref], h5py.ref_dtype)
            junk = [*NAMES, "", ".", "a:x", ["a", "x"], 0, 1, -1, 1e300, np.nan, 1j, [0, 1]]
            junk += [np.eye(2), h5py.Empty("f4"), np.zeros(2, "i1,f4"), rng.choice(nodes).ref]
            for name in rng.sample([*MEANINGFUL, *OTHERS], rng.randint(0, 9)):
                fitting = [lists] if name == "DIMENSION_LIST" else MEANINGFUL.get(name, junk)
                node.attrs[name] = rng.choice(fitting if rng.random() < 0.8 else junk)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(15))
def test_nonsense_never_fails_the_file(path, seed):
    write_nonsense(path, seed)
    file = h5loupe.open(path)
    assert default_path(file.store) in file
    tree = xr.open_datatree(path, engine="h5loupe")
    arrays = [variable for node in tree.subtree for variable in node.variables.values()]
    arrays += [node.to_xarray() for node in file.walk() if node.kind == "dataset"]
    for array in arrays:
        with contextlib.suppress(h5loupe.Error):
            assert array.values.shape == array.shape
