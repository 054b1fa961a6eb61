import json

import numpy as np
import pytest
import xarray as xr

import h5loupe
from h5loupe.labelled.default import default_path

CONVOLUTION = ("height", "width", "in_channel", "out_channel")
TRANSPOSED = ("height", "width", "out_channel", "in_channel")


@pytest.mark.parametrize("root", ["/", "/model_weights"])
def test_keras_2(path, writing, root):
    layers = {"stem": (3, 3, 1, 8), "grow": (2, 2, 4, 8), "dense": (8, 2)}
    config = [{"class_name": "Conv2DTranspose", "config": {"name": "grow"}}]
    with writing() as f:
        f.attrs["model_config"] = json.dumps({"config": {"layers": config}})
        group = f.require_group(root)
        group.attrs["layer_names"] = np.array(list(layers), "S")
        for name, shape in layers.items():
            group[f"{name}/{name}/kernel:0"] = np.zeros(shape)
            group[name].attrs["weight_names"] = [f"{name}/kernel:0"]
    tree = xr.open_datatree(path, engine="h5loupe", group=root)
    assert list(tree.children) == list(layers)
    dims = [tree[f"{name}/{name}/kernel:0"].dims for name in layers]
    assert dims == [CONVOLUTION, TRANSPOSED, ("input", "output")]
    assert default_path(h5loupe.open(path).store) == root


def test_keras_3(path, writing):
    layers = {"embedding": (9, 4), "conv2d": (3, 3, 1, 8), "conv2d_transpose": (2, 2, 4, 8)}
    with writing() as f:
        for name, shape in layers.items():
            f[f"layers/{name}/vars/0"], f[f"layers/{name}/vars/1"] = np.zeros(shape), np.zeros(8)
    tree = xr.open_datatree(path, engine="h5loupe", group="layers")
    assert list(tree.children) == list(layers)
    dims = [tree[f"{name}/vars/0"].dims for name in layers]
    assert dims == [("token", "output"), CONVOLUTION, TRANSPOSED]
    assert default_path(h5loupe.open(path).store) == "/layers"


def test_the_corpus(corpus):
    tree = xr.open_datatree(corpus / "keras3/model.weights.h5", engine="h5loupe")
    kernel = tree["layers/dense/vars/0"]
    assert dict(kernel.sizes) == {"input": 784, "output": 128}
    assert kernel.values[0, 0] == pytest.approx(-0.0072447, abs=1e-7)
    assert list(tree["layers"].children) == ["flatten", "dense", "dense_1", "dense_2"]
