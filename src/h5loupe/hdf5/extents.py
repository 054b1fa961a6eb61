"""The shape that a dataset or an attribute declares."""

import ctypes

from h5py import h5a, h5d, h5s

from h5loupe.hdf5 import capi

_Lengths = ctypes.c_uint64 * 32  # H5S_MAX_RANK


def stored_shape(owner: h5d.DatasetID | h5a.AttrID) -> tuple[int, ...] | None:
    """`owner.shape`, which in h5py takes as long as opening the object."""
    open_space = capi.H5Aget_space if isinstance(owner, h5a.AttrID) else capi.H5Dget_space
    space, lengths = open_space(owner.id), _Lengths()
    try:
        rank = capi.H5Sget_simple_extent_dims(space, lengths, None)
        is_null = not rank and capi.H5Sget_simple_extent_type(space) == h5s.NULL
    finally:
        capi.H5Sclose(space)
    return None if is_null else tuple(lengths[:rank])
