"""Groups as xarray Datasets. What xarray cannot hold is left out, with a warning."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from h5loupe.errors import ArgumentError, Error
from h5loupe.hdf5.records import NodeInfo
from h5loupe.labelled.arrays import as_variable, unused_name, warn_of_problems
from h5loupe.labelled.catalogue import FATAL, Catalogue
from h5loupe.labelled.cf import decode_cf
from h5loupe.labelled.chunking import merged_block
from h5loupe.labelled.conventions.registry import (
    child_order,
    group_attributes,
    hidden_names,
)
from h5loupe.labelled.dimensions import Dimension, Layout, is_index, lay_out
from h5loupe.labelled.freshness import Guard, Watch
from h5loupe.labelled.reading import Reading
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.paths import join
from h5loupe.reader.store import Store

_BLOCK_BYTES = 2**25
_LONGEST_INDEX = 2**26
_DEEPEST_TREE = 150
"""DataTree is recursive."""
_VISITS = 8
"""How often one group appears under different names. Links can multiply paths without end."""


@dataclass(frozen=True)
class _Place:
    """A group that is waiting to be opened, and what it gets from those above it."""

    info: NodeInfo
    key: str = "/"
    ancestors: frozenset[Hashable] = frozenset()
    dimensions: Mapping[str, Dimension] = field(default_factory=dict)


class Opener:
    """One call of the engine."""

    def __init__(
        self, store: Store, *, decode: bool, dropped: Iterable[str], cf_options: dict[str, Any]
    ) -> None:
        self._store, self._decode, self._cf_options = store, decode, cf_options
        self._dropped = frozenset(dropped)
        self._watch = Watch(store, decode, _LONGEST_INDEX)
        self._file = Catalogue(store)
        self._interpreted: dict[str, Reading] = {}

    def dataset(self, group: str) -> xr.Dataset:
        dataset = self._open(_Place(self._group(group)))[0]
        self._expect_loading()
        return dataset

    def groups(self, group: str, *, as_tree: bool) -> dict[str, xr.Dataset]:
        """By path from `group`. In a tree, children fit the dimensions of their ancestors."""
        datasets = {}
        visits: Counter[Hashable] = Counter()
        waiting = [_Place(self._group(group))]
        hidden = self._file.describe_many([join(group, name) for name in hidden_names(group)])
        if all(info.kind == "broken" for info in hidden):
            self._file.load_tree(group)
        while waiting:
            place = waiting.pop()
            info = place.info
            visits[info.identity] += 1
            if info.identity in place.ancestors:
                _leave_out(info.path, "it leads back to a group that holds it.")
            elif visits[info.identity] > _VISITS:
                _leave_out(info.path, f"it is already there under {_VISITS} other names.")
            elif as_tree and len(place.ancestors) > _DEEPEST_TREE:
                _leave_out(info.path, "it is too deep for a DataTree. Use xarray.open_groups.")
            else:
                try:
                    datasets[place.key], dimensions, subgroups = self._open(place)
                except Error as error:
                    if place.key == "/" or isinstance(error, FATAL):
                        raise
                    _leave_out(info.path, error)
                    continue
                passed_on = dimensions if as_tree else {}
                waiting += reversed(_children(place, subgroups, datasets[place.key], passed_on))
        self._expect_loading()
        return datasets

    def _expect_loading(self) -> None:
        """`load()` reads the variables in order, so the store can look them up in batches."""
        self._store.read_ahead.expect(list(self._interpreted))

    def _group(self, path: str) -> NodeInfo:
        info = self._file.describe(path)
        _report_unreadable_attributes(self._file, path)
        if info.kind != "group":
            raise ArgumentError(
                f"{path} is a {info.kind}, not a group. Pass the group that holds it, "
                "or call to_xarray() on the dataset."
            )
        return info

    def _open(self, place: _Place) -> tuple[xr.Dataset, dict[str, Dimension], list[NodeInfo]]:
        store, group = self._store, place.info.path
        infos = self._members(place.info)
        readings = {
            r.path: r for info in infos if info.kind == "dataset" and (r := self._read(info))
        }
        layout = lay_out(list(readings.values()), place.dimensions, self._watch)
        self._interpreted.update(readings)
        variables, coords = self._variables(layout, place.dimensions)
        attrs = group_attributes(self._file, group)
        if self._decode:
            variables, attrs, named = decode_cf(variables, attrs, **self._cf_options)
            coords |= named
        for variable in variables.values():
            warn_of_problems(variable.encoding["h5loupe_source"].path, variable)
            _merge_chunks(variable)
        coords |= {name for name, variable in variables.items() if variable.dims == (name,)}
        dataset = xr.Dataset(
            {name: variable for name, variable in variables.items() if name not in coords},
            xr.Coordinates({n: v for n, v in variables.items() if n in coords}, indexes={}),
            attrs,
        )
        unlimited = {
            member.dims[axis]
            for member in layout.members
            for axis in member.encoding.get("h5loupe_unlimited", ())
        }
        dataset.encoding = {"source": store.location or store.name, "unlimited_dims": unlimited}
        return dataset, layout.dimensions, [info for info in infos if info.kind == "group"]

    def _members(self, group: NodeInfo) -> list[NodeInfo]:
        """Described in a few large requests, which answer the later ones about each member."""
        file, hidden = self._file, hidden_names(group.path)
        order = {name: n for n, name in enumerate(child_order(file, group.path) or ())}
        infos = [
            info
            for info in sorted(
                file.members(group.path), key=lambda i: order.get(i.name, len(order))
            )
            if info.name not in hidden and (info.kind == "group" or info.name not in self._dropped)
        ]
        file.load_attributes(infos)
        file.load_storage(infos)
        for info in infos:
            if info.error is not None:
                _leave_out(info.path, info.error)
            _report_unreadable_attributes(file, info.path)
        return infos

    def _read(self, info: NodeInfo) -> Reading | None:
        checkpoint()
        try:
            reading = self._watch.interpret(self._file, info.path)
            if reading.is_placeholder or reading.name in self._dropped:
                return None
            if is_index(reading):  # xarray is about to load it, and must not fail on it
                self._watch.digest(reading, reading.shape[0])
            return reading
        except FATAL:
            raise
        except Error as error:
            _leave_out(info.path, error)
            return None

    def _variables(
        self, layout: Layout, inherited: Mapping[str, Dimension]
    ) -> tuple[dict[Hashable, xr.Variable[Any, Any]], set[Hashable]]:
        """The members, then the coordinates that are not members, and the names of coordinates."""
        variables: dict[Hashable, xr.Variable[Any, Any]] = {}
        names: dict[tuple[str, tuple[str, ...]], str] = {}
        guards = {member.path: self._guard(member, layout) for member in layout.members}
        taken = {*layout.dimensions, *(member.name for member in layout.members)}

        def add(name: str, reading: Reading, dims: tuple[str, ...], guard: Guard) -> None:
            if dims == (name,):
                clashes = not reading.is_sortable or reading.shape[0] > _LONGEST_INDEX
            else:
                above = None if reading.is_netcdf and dims[:1] == (name,) else inherited.get(name)
                clashes = bool(above and (above.index or not (reading.is_netcdf and dims)))
            if clashes or name in variables:
                name = unused_name(f"{name}_values", taken)
            taken.add(name)
            names[reading.path, dims] = name
            variables[name] = as_variable(self._store, reading, dims, guard)

        for member in layout.members:
            add(member.name, member, member.dims, guards[member.path])
        coords: set[Hashable] = set()
        for member in layout.members:
            # netCDF leaves the coordinate of an outer dimension in the outer group.
            for coord in () if member.is_netcdf else member.coords:
                dims = tuple(member.dims[axis] for axis in coord.axes)
                key = (coord.reading.path, dims)
                if coord.name in self._dropped or coord.reading.name in self._dropped:
                    continue
                if dims == (coord.name,) and coord.reading.is_sortable:
                    if key in names:
                        coords.add(names[key])
                    if coord.name not in variables and coord.reading.shape[0] <= _LONGEST_INDEX:
                        add(coord.name, coord.reading, dims, guards[member.path])
                    continue
                if key not in names:
                    add(unused_name(coord.name, taken), coord.reading, dims, guards[member.path])
                coords.add(names[key])
        return variables, coords

    def _guard(self, member: Reading, layout: Layout) -> Guard:
        """Over the member, and over those that lend it an index which it does not name itself."""
        own = self._interpreted[member.path]
        lenders = (
            layout.dimensions[dim] for n, dim in enumerate(member.dims) if n not in own.indexes
        )
        paths = dict.fromkeys([member.path, *(lent.owner for lent in lenders if lent.index)])
        readings = [self._interpreted[path] for path in paths]
        return Guard(self._watch, readings)


def _children(
    place: _Place, groups: list[NodeInfo], dataset: xr.Dataset, dimensions: Mapping[str, Dimension]
) -> list[_Place]:
    ancestors = place.ancestors | {place.info.identity}
    # A DataTree finds variables, inherited coordinates and children by the same names.
    reserved = {"..", *(dataset.variables if dimensions else ()), *dimensions}
    reserved -= {name for name, dim in dimensions.items() if not dim.index} - {*dataset.variables}
    taken = reserved | {info.name for info in groups}
    places = []
    for info in groups:
        name = info.name
        if name in reserved:
            name = unused_name(f"{name}_group", taken)
            warnings.warn(f"{info.path!r} is called {name!r}: xarray needs its name.", stacklevel=2)
        places.append(_Place(info, join(place.key, name), ancestors, dimensions))
    return places


def _merge_chunks(variable: xr.Variable[Any, Any]) -> None:
    """Set the blocks that `chunks={}` gives."""
    encoding = variable.encoding
    stored = encoding.pop("preferred_chunks", {})
    chunks = [stored.get(dim, 1) for dim in variable.dims]
    block = merged_block(variable.shape, chunks, variable.dtype.itemsize, _BLOCK_BYTES)
    # xarray warns when a user's chunks split these, so it is not told of axes that are whole.
    axes = zip(variable.dims, block, variable.shape, strict=True)
    encoding["preferred_chunks"] = {dim: size for dim, size, length in axes if size < length}


def _report_unreadable_attributes(file: Catalogue, path: str) -> None:
    for name, error in file.attribute_errors(path).items():
        _leave_out(f"{path}@{name}", error)


def _leave_out(path: str, reason: object) -> None:
    warnings.warn(f"{path!r} is left out: {reason}", stacklevel=2)
