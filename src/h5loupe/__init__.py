"""See what is in an HDF5 file, in Jupyter or without it.

>>> import h5loupe
>>> f = h5loupe.open(h5loupe.demo_file())
>>> f.kind
'group'
"""

from importlib import import_module
from typing import TYPE_CHECKING

from h5loupe import errors, limits
from h5loupe.errors import Error

if TYPE_CHECKING:
    from h5loupe.api.demo import demo_file
    from h5loupe.api.images import audit, grid, image_summary, normalize, samples
    from h5loupe.api.nodes import Dataset, File, Group, Node
    from h5loupe.api.opening import open
    from h5loupe.api.statistics import stats
    from h5loupe.dtypes.datatype import DataType
    from h5loupe.dtypes.raw_tensor import RawTensor
    from h5loupe.render.picture import Picture
    from h5loupe.widgets.explorer import Explorer
    from h5loupe.widgets.launch import explore

__version__ = "0.1.0"

__all__ = [
    "DataType",
    "Dataset",
    "Error",
    "Explorer",
    "File",
    "Group",
    "Node",
    "Picture",
    "RawTensor",
    "audit",
    "demo_file",
    "errors",
    "explore",
    "grid",
    "image_summary",
    "limits",
    "normalize",
    "open",
    "samples",
    "stats",
]

# Loaded on first use: a script that reads one array should not pay for xarray or ipywidgets.
_NAMES_BY_MODULE = {
    "api.demo": ["demo_file"],
    "api.images": ["audit", "grid", "image_summary", "normalize", "samples"],
    "api.nodes": ["Dataset", "File", "Group", "Node"],
    "api.opening": ["open"],
    "api.statistics": ["stats"],
    "dtypes.datatype": ["DataType"],
    "dtypes.raw_tensor": ["RawTensor"],
    "render.picture": ["Picture"],
    "widgets.explorer": ["Explorer"],
    "widgets.launch": ["explore"],
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(import_module(f"h5loupe.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'h5loupe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
