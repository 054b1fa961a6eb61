"""The few libhdf5 functions that h5py calls but does not offer as they are.

h5py converts what it reads, and for some types that fails or gives wrong values. Some of its
wrappers also cost more than the call itself. Its `defs` module exports the C functions to other
extensions, wrapped so that a failure raises h5py's exception. Taking them from there finds the
library that h5py itself uses, on every platform.

libhdf5 is not thread-safe: outside the worker, call these with `handles.library_lock` held.
"""

import sys
from collections.abc import Callable
from ctypes import (
    PYFUNCTYPE,
    PyDLL,
    c_bool,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_ssize_t,
    c_uint,
    c_uint64,
    c_void_p,
    py_object,
    pythonapi,
)
from functools import cache
from typing import Any

from h5py import defs

from h5loupe.errors import ReadError

DEFAULT = 0
"""H5P_DEFAULT"""

_hid = c_int64
_capsule_name = PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", pythonapi))
_capsule_pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))


def _function(name: str, result: type, *parameters: type) -> Callable[..., int]:
    capsule = defs.__pyx_capi__[name]
    return PYFUNCTYPE(result, *parameters)(_capsule_pointer(capsule, _capsule_name(capsule)))


H5Aget_space = _function("H5Aget_space", _hid, _hid)
H5Aget_type = _function("H5Aget_type", _hid, _hid)
H5Aread = _function("H5Aread", c_int, _hid, _hid, c_void_p)
H5Dget_space = _function("H5Dget_space", _hid, _hid)
H5Dget_type = _function("H5Dget_type", _hid, _hid)
H5Dread = _function("H5Dread", c_int, _hid, _hid, _hid, _hid, _hid, c_void_p)
H5Dvlen_reclaim = _function("H5Dvlen_reclaim", c_int, _hid, _hid, _hid, c_void_p)
H5Fget_obj_ids = _function("H5Fget_obj_ids", c_ssize_t, _hid, c_uint, c_size_t, c_void_p)
H5Iget_type = _function("H5Iget_type", c_int, _hid)
H5Oopen = _function("H5Oopen", _hid, _hid, c_char_p, _hid)
H5Pget_fill_value = _function("H5Pget_fill_value", c_int, _hid, _hid, c_void_p)
H5Rdereference = _function("H5Rdereference", _hid, _hid, _hid, c_int, c_void_p)
H5Rget_region = _function("H5Rget_region", _hid, _hid, c_int, c_void_p)
H5Sclose = _function("H5Sclose", c_int, _hid)
H5Sget_simple_extent_dims = _function("H5Sget_simple_extent_dims", c_int, _hid, c_void_p, c_void_p)
H5Sget_simple_extent_type = _function("H5Sget_simple_extent_type", c_int, _hid)
H5Tclose = _function("H5Tclose", c_int, _hid)
H5Tcopy = _function("H5Tcopy", _hid, _hid)
H5Tencode = _function("H5Tencode", c_int, _hid, c_void_p, c_void_p)
H5Tget_offset = _function("H5Tget_offset", c_int, _hid)
H5Tget_order = _function("H5Tget_order", c_int, _hid)
H5Tget_precision = _function("H5Tget_precision", c_uint64, _hid)


def _unwrapped(name: str, result: type, *parameters: type) -> Callable[..., int]:
    """A function that h5py never calls. It is looked up on first use, and may fail alone."""

    @cache
    def find() -> Callable[..., int]:
        try:
            # Elsewhere than on Windows, a module's handle also reaches the libraries that it links.
            library = PyDLL("hdf5.dll" if sys.platform == "win32" else defs.__file__)
            return PYFUNCTYPE(result, *parameters)((name, library))
        except AttributeError, OSError:
            raise ReadError(f"it needs {name}, which h5py's libhdf5 does not export") from None

    def call(*arguments: Any) -> int:
        outcome = find()(*arguments)
        if outcome < 0:
            raise ReadError(f"libhdf5's {name} failed on it")
        return outcome

    return call


H5Pset_relax_file_integrity_checks = _unwrapped(
    "H5Pset_relax_file_integrity_checks", c_int, _hid, c_uint64
)
H5Dget_chunk_index_type = _unwrapped("H5Dget_chunk_index_type", c_int, _hid, c_void_p)
H5Dread_chunk2 = _unwrapped(
    "H5Dread_chunk2", c_int, _hid, _hid, c_void_p, c_void_p, c_void_p, c_void_p
)
H5Pget_chunk_opts = _unwrapped("H5Pget_chunk_opts", c_int, _hid, c_void_p)
H5Pset_evict_on_close = _unwrapped("H5Pset_evict_on_close", c_int, _hid, c_bool)
H5Rget_attr_name = _unwrapped("H5Rget_attr_name", c_ssize_t, c_void_p, c_void_p, c_size_t)
H5Rget_file_name = _unwrapped("H5Rget_file_name", c_ssize_t, c_void_p, c_void_p, c_size_t)
H5Rget_type = _unwrapped("H5Rget_type", c_int, c_void_p)
H5Ropen_object = _unwrapped("H5Ropen_object", _hid, c_void_p, _hid, _hid)
H5Ropen_region = _unwrapped("H5Ropen_region", _hid, c_void_p, _hid, _hid)
