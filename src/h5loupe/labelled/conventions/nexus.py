"""NeXus, old and new: the default plot, and a signal's axes, bin edges and errors."""

import re
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from h5loupe.labelled.attributes import number, numbers, text, texts
from h5loupe.labelled.catalogue import Catalogue
from h5loupe.labelled.conventions.base import (
    LISTED_MEMBERS,
    Convention,
    MalformedError,
)
from h5loupe.labelled.reading import Coordinate, Key, Read, Reading, positions
from h5loupe.reader.paths import join, parent

type Axes = tuple[int, ...]

_SEARCHED_GROUPS = 24
_CONTAINERS = ("NXentry", "NXsubentry", "NXprocess")


class Nexus(Convention):
    name = "NeXus"

    def label(self, file: Catalogue, reading: Reading) -> Reading:
        if not reading.shape or reading.is_netcdf:
            return reading
        group = parent(reading.path)
        signal = file.remember((_signal, group), lambda: _signal(file, group))
        if _is_signal(reading.attrs):
            signal = reading.path
        if signal is None:
            return reading
        return file.remember((_Plot, signal), lambda: _Plot(file, signal)).label(reading)

    def default_path(self, file: Catalogue, group: str) -> str | None:
        """Follow @default, and where the chain ends look for the nearest NXdata group."""
        seen: set[str] = set()
        while group not in seen and len(seen) < _SEARCHED_GROUPS:
            seen.add(group)
            name = text(file.attributes(group).get("default"))
            target = file.find(join(group, name)) if name else None
            if target is None:
                break
            if target.kind == "dataset":
                return target.path
            group = target.path
        return _nearest_signal(file, group)


def _is_signal(attrs: Mapping[str, Any]) -> bool:
    return number(attrs.get("signal")) == 1


def _members(file: Catalogue, group: str) -> dict[str, Mapping[str, Any]]:
    """The attributes of the first members that have any, by path."""
    members = sorted(file.members(group, LISTED_MEMBERS), key=lambda info: info.path)
    file.load_attributes(members)
    return {info.path: file.attributes(info.path) for info in members if info.attribute_count}


def _signal(file: Catalogue, group: str) -> str | None:
    attrs = file.attributes(group)
    if name := text(attrs.get("signal")):
        candidates = [join(group, name)]
    elif text(attrs.get("NX_class")) in ("NXdata", "NXmonitor"):
        candidates = [path for path, other in _members(file, group).items() if _is_signal(other)]
        candidates.append(join(group, "data"))
    else:
        return None
    return next((path for path in candidates if (i := file.find(path)) and i.shape), None)


def _nearest_signal(file: Catalogue, group: str) -> str | None:
    waiting = deque([group])
    for _ in range(_SEARCHED_GROUPS):
        if not waiting:
            break
        group = waiting.popleft()
        if signal := _signal(file, group):
            return signal
        classes = {p: text(a.get("NX_class")) for p, a in _members(file, group).items()}
        waiting.extendleft(reversed([path for path in classes if classes[path] == "NXdata"]))
        waiting.extend(path for path in classes if classes[path] in _CONTAINERS)
    return None


class _Plot:
    """A signal with its axes. An axis that does not fit is left out, and the others stay."""

    def __init__(self, file: Catalogue, signal: str) -> None:
        self.file, self.signal, self.group = file, file.reading(signal), parent(signal)
        self.attrs = attrs = file.attributes(self.group)
        self.labels: list[str | None] = [None] * len(self.signal.shape)
        self.coords: list[Coordinate] = []
        self.edges: dict[str, str] = {}
        self.problems: list[str] = []
        declared = self._declared_axes()
        others = [key.removesuffix("_indices") for key in attrs if key.endswith("_indices")]
        for name in dict.fromkeys([*declared, *others]):
            if name not in ("", "."):
                try:
                    self._add(name, declared)
                except MalformedError as error:
                    self.problems.append(f"The NeXus axis {name!r} is ignored: {error}")

    def label(self, reading: Reading) -> Reading:
        """The signal and the fields of its shape get every axis; an axis gets its own names."""
        if reading.path in self.edges.values():
            name = f"{reading.name}_edges"
            return replace(reading.named([name]), name=name)
        for coord in self.coords:
            if coord.reading.path == reading.path:
                return self._along(reading, coord.axes)
        if reading.shape != self.signal.shape:
            return reading
        reading = self._along(reading, tuple(range(len(reading.shape))))
        encoding = dict(reading.encoding)
        if errors := self._errors(reading):
            encoding["h5loupe_errors"] = errors
        if self.edges:
            encoding["h5loupe_edges"] = self.edges
            reading = reading.noting(f"Coordinates of {', '.join(self.edges)} are bin centres.")
        problems = self.problems if reading.path == self.signal.path else []
        return replace(reading, encoding=encoding, problems=(*reading.problems, *problems))

    def _along(self, reading: Reading, axes: Axes) -> Reading:
        free = {axis for axis, label in zip(axes, reading.labels, strict=True) if not label}
        coords = [
            replace(coord, axes=tuple(map(axes.index, coord.axes)))
            for coord in self.coords
            if free.issuperset(coord.axes)
        ]
        reading = reading.named([self.labels[axis] for axis in axes])
        return replace(reading, coords=(*reading.coords, *coords))

    def _errors(self, reading: Reading) -> str | None:
        names = [f"{reading.name}_errors", text(reading.attrs.get("uncertainties"))]
        if reading.path == self.signal.path:
            names.append("errors")
        found = (self.file.find(join(self.group, name)) for name in names if name)
        fitting = (i.path for i in found if i and i.shape == reading.shape)
        return next((path for path in fitting if path != reading.path), None)

    def _declared_axes(self) -> list[str]:
        declared = texts(self.attrs.get("axes")) or texts(self.signal.attrs.get("axes"))
        if len(declared) == 1 and not self.file.find(join(self.group, declared[0] or ".")):
            declared = tuple(re.split(r"[:,]", declared[0].strip("[]")))
        return [name.strip() for name in declared] or self._numbered_axes()

    def _numbered_axes(self) -> list[str]:
        """The oldest form: fields with @axis. Writers count from either end, so lengths decide."""
        names = ["."] * len(self.signal.shape)
        if "signal" in self.attrs:
            return names
        fields = [item for item in _members(self.file, self.group).items() if "axis" in item[1]]
        for path, _ in sorted(fields, key=lambda field: number(field[1].get("primary")) != 1):
            info = self.file.describe(path)
            match self._best_fits(info.shape or (), [(axis,) for axis in range(len(names))]):
                case [(axis,)] if names[axis] == ".":
                    names[axis] = info.name
        return names

    def _add(self, name: str, declared: list[str]) -> None:
        info = self.file.find(join(self.group, name))
        if info is None or info.shape is None:
            raise MalformedError("there is no such field.")
        if not info.shape:
            return
        field = self.file.reading(info.path)
        axes = self._axes_of(name, field.shape, declared)
        is_index = name in declared and len(axes) == 1 and self.labels[axes[0]] is None
        if field.shape != tuple(self.signal.shape[axis] for axis in axes):
            if len(axes) > 1 or field.dtype.kind not in "iuf":
                raise MalformedError("only a vector of numbers can be read as bin edges.")
            if "_Unsigned" in field.attrs:
                raise MalformedError("bin edges with @_Unsigned are not supported.")
            self.edges[field.name] = field.path
            field = _centres(field)
        if is_index:
            self.labels[axes[0]] = field.name
        self.coords.append(Coordinate(field.name, field, axes))

    def _axes_of(self, name: str, shape: tuple[int, ...], declared: list[str]) -> Axes:
        """Where @axes and @name_indices disagree, the one that fits the lengths is right."""
        indices = tuple(n for n in numbers(self.attrs.get(f"{name}_indices")) if n % 1 == 0)
        candidates = {tuple(map(int, indices))} if indices else set()
        if name in declared and (len(declared) == len(self.signal.shape) or not indices):
            candidates.add(tuple(axis for axis, other in enumerate(declared) if other == name))
            if len(declared) != len(self.signal.shape):  # the position says nothing
                candidates = {(axis,) for axis in range(len(self.signal.shape))}
        if len(shape) > 1 and not indices:
            candidates.add(tuple(range(len(self.signal.shape))))
        fitting = self._best_fits(shape, candidates)
        if not fitting:
            raise MalformedError(f"its shape {shape} does not fit {self.signal.shape}.")
        if len(fitting) > 1:
            raise MalformedError("@axes and @_indices do not settle which axis it belongs to.")
        return fitting[0]

    def _best_fits(self, shape: tuple[int, ...], candidates: Iterable[Axes]) -> list[Axes]:
        """Those whose lengths are equal, or else those of which these could be the bin edges."""
        extent = self.signal.shape
        excess = {
            axes: {length - extent[axis] for length, axis in zip(shape, axes, strict=True)}
            for axes in candidates
            if len(shape) == len(axes) == len({*axes} & {*range(len(extent))})
        }
        exact = [axes for axes in excess if excess[axes] == {0}]
        return exact or [axes for axes in excess if excess[axes] <= {0, 1}]


def _centres(edges: Reading) -> Reading:
    fills = numbers(edges.attrs.get("_FillValue")) + numbers(edges.attrs.get("missing_value"))
    return replace(
        edges.without("_FillValue", "missing_value"),
        read=_Centres(edges.read, fills),
        shape=(edges.shape[0] - 1,),
        dtype=np.dtype(float),
    )


@dataclass(frozen=True)
class _Centres:
    read: Read
    fills: tuple[float, ...]

    def __call__(self, key: Key) -> np.ndarray:
        bins = positions(key[0])
        edges = self.read((slice(int(bins[0]), int(bins[-1]) + 2, 1),))
        # In the precision of the edges: no float32 equals the float64 that h5py stores for -9999.9.
        with np.errstate(over="ignore"):
            fills = np.array(self.fills, edges.dtype if edges.dtype.kind == "f" else None)
        edges = np.where(np.isin(edges, fills), np.nan, edges.astype(float))
        return ((edges[:-1] + edges[1:]) / 2)[bins - bins[0]]
