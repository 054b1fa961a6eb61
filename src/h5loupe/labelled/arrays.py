"""One dataset as a lazy, named and decoded DataArray.

Besides xarray's usual keys, `.encoding` carries what views need:

    preferred_chunks   dimension -> stored chunk length; absent unless the dataset is chunked
    chunksizes         the same as a tuple; the engine merges only preferred_chunks
    h5loupe_type       the DataType of the elements before CF decoding
    h5loupe_source     (store, path); None after pickling
    h5loupe_stored_axes  the stored axis of each dimension, if only their order differs
    h5loupe_notes      sentences: how the array differs from what is stored, then the problems
    h5loupe_problems   sentences: what the file declares that had to be ignored
    h5loupe_errors     the path of a dataset of uncertainties of the same shape, if there is one
    h5loupe_edges      coordinate -> path of its bin edges; the coordinate holds the centres
"""

import warnings
from collections.abc import Container, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from h5loupe.labelled.attributes import numbers, text
from h5loupe.labelled.catalogue import Catalogue
from h5loupe.labelled.cf import FILLS, PACKING, decode_cf
from h5loupe.labelled.conventions.registry import interpret
from h5loupe.labelled.freshness import Guard, Guarded, Watch
from h5loupe.labelled.lazy import lazy_variable
from h5loupe.labelled.reading import Coordinate, Reading
from h5loupe.reader.paths import join, parent
from h5loupe.reader.store import Store

_LONGEST_INDEX = 2**20
"""A longer coordinate stays lazy, and has no index."""

_ITSELF = ("itself",)
"""The array's key among its coordinates, when one of them has its name."""


class Origin(NamedTuple):
    store: Store
    path: str

    def __reduce_ex__(self, protocol: object) -> Any:
        # Loaded values should not carry credentials or an h5py handle into a pickle.
        return type(None), ()

    def __deepcopy__(self, memo: object) -> Origin:
        return self


def to_dataarray(
    store: Store, path: str, *, decode: bool = True, warn: bool = False
) -> xr.DataArray:
    """With `decode=False` the values and axes are the stored ones, but still named."""
    array = _build(Catalogue(store), path, Watch(store, decode, _LONGEST_INDEX))
    if warn:
        warn_of_problems(path, array.variable)
    return array


def exact_integers(store: Store, path: str) -> tuple[xr.DataArray, tuple[int, ...]] | None:
    """Integers that `to_dataarray` turns into floats only to mask them, and their fill values."""
    file, watch = Catalogue(store), Watch(store, True, _LONGEST_INDEX)
    reading = interpret(file, path)
    fills = [fill for name in FILLS for fill in numbers(reading.attrs.get(name))]
    if reading.dtype.kind not in "iu" or not fills or reading.attrs.keys() & PACKING:
        return None
    array = _build(file, path, watch, ignoring=FILLS)
    if array.dtype.kind not in "iu":  # times
        return None
    whole = [int(fill) for fill in fills if fill % 1 == 0]
    if array.dtype.kind != reading.dtype.kind:  # @_Unsigned reinterprets the fill values too
        bits = np.iinfo(array.dtype)
        whole = [(fill - bits.min) % 2**bits.bits + bits.min for fill in whole]
    return array, tuple(whole)


def as_variable(
    store: Store, reading: Reading, dims: Sequence[str], guard: Guard
) -> xr.Variable[Any, Any]:
    """A reading as a lazy variable, before CF decoding."""
    variable = lazy_variable(dims, reading.shape, reading.dtype, Guarded(reading.read, guard))
    variable.attrs = dict(reading.attrs)
    variable.encoding = {
        "dtype": reading.dtype,
        "original_shape": reading.shape,
        "h5loupe_type": reading.type,
        "h5loupe_source": Origin(store, reading.path),
        "h5loupe_notes": reading.notes,
        "h5loupe_problems": reading.problems,
        "h5loupe_is_netcdf": reading.is_netcdf,
        **reading.encoding,
    }
    if (stored_axes := reading.stored_axes) is not None:
        variable.encoding["h5loupe_stored_axes"] = stored_axes
    if reading.chunks:
        variable.encoding["chunksizes"] = reading.chunks
        variable.encoding["preferred_chunks"] = dict(zip(dims, reading.chunks, strict=True))
    return variable


def unused_name(name: str, taken: Container[Hashable]) -> str:
    """The name itself if it is free, and otherwise the first free one of name_2, name_3..."""
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate


def warn_of_problems(path: str, variable: xr.Variable[Any, Any]) -> None:
    for problem in variable.encoding["h5loupe_problems"]:
        warnings.warn(f"{path!r}: {problem}", stacklevel=4)


def _build(
    file: Catalogue, path: str, watch: Watch, ignoring: tuple[str, ...] = ()
) -> xr.DataArray:
    store, decode = file.store, watch.decode
    reading = watch.interpret(file, path)
    auxiliary = _auxiliary(file, reading, watch) if decode else []
    guard = Guard(watch, [reading, *(coord.reading for coord in auxiliary)])

    dims: list[str] = []
    for dim in reading.dims:
        dims.append(unused_name(dim, dims))
    coords: dict[Hashable, xr.Variable[Any, Any]] = {}
    for coord in (*reading.coords, *auxiliary):
        along = [dims[axis] for axis in coord.axes]
        along += coord.reading.dims[len(along) :]  # the letters of a character array
        is_index = [coord.name] == [reading.dims[axis] for axis in coord.axes]
        name = along[0] if is_index else unused_name(coord.name, {*dims, *coords})
        coords.setdefault(name, as_variable(store, coord.reading, along, guard))
    itself = as_variable(store, reading.without(*ignoring), dims, guard)
    key = _ITSELF if reading.name in coords else reading.name  # CF's @bounds goes by name
    decoded: dict[Hashable, xr.Variable[Any, Any]] = {key: itself, **coords}
    if decode:
        timedeltas = xr.coders.CFTimedeltaCoder(decode_via_units=False)
        decoded = decode_cf(decoded, {}, decode_timedelta=timedeltas)[0]

    variable = decoded.pop(key)
    fitting = {name: v for name, v in decoded.items() if set(v.dims) <= set(variable.dims)}
    indexes = [
        dims[axis]
        for axis, coord in reading.indexes.items()
        if coord.reading.is_sortable and reading.shape[axis] <= _LONGEST_INDEX
    ]
    array = xr.DataArray(variable, coords=_indexed(fitting, indexes), name=reading.name)
    problems = variable.encoding["h5loupe_problems"]
    notes = (*reading.notes, *_cf_notes(variable), *problems)
    array.encoding = {**variable.encoding, "h5loupe_notes": notes}
    return array


def _auxiliary(file: Catalogue, reading: Reading, watch: Watch) -> list[Coordinate]:
    """The variables that CF's @coordinates names, such as a latitude for every pixel."""
    coords = []
    names = dict.fromkeys((text(reading.attrs.get("coordinates")) or "").split())
    for name in [name for name in names if name not in reading.dims]:
        info = file.find(join(parent(reading.path), name))
        if info is None or info.shape is None or info.path == reading.path:
            continue
        other = watch.interpret(file, info.path)
        count = len(other.dims) - (other.dtype == "S1" and other.dims[-1:] != reading.dims[-1:])
        sizes = list(zip(reading.labels, reading.shape, strict=True))
        own = list(zip(other.labels, other.shape, strict=True))[: max(count, 0)]
        if all(label and (label, length) in sizes for label, length in own):
            coords.append(Coordinate(other.name, other, tuple(map(sizes.index, own))))
    return coords


def _indexed(coords: dict[Hashable, xr.Variable[Any, Any]], names: list[str]) -> xr.Coordinates:
    indexed = xr.Coordinates({name: coords[name] for name in names if name in coords})
    return xr.Coordinates({**coords, **indexed.variables}, indexes=dict(indexed.xindexes))


def _cf_notes(variable: xr.Variable[Any, Any]) -> list[str]:
    encoding, notes = variable.encoding, []
    if encoding.keys() & PACKING:
        scale, offset = encoding.get("scale_factor", 1), encoding.get("add_offset", 0)
        notes.append(f"Values are unpacked: stored × {scale!s} + {offset!s}.")
    if fills := {str(n) for key in FILLS for n in np.ravel(encoding.get(key, ())) if n == n}:
        notes.append(f"The fill value {', '.join(sorted(fills))} is masked.")
    if "units" in encoding:
        notes.append(f"Times are decoded from {encoding['units']}.")
    return notes
