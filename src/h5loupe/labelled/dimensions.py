"""Dimension names for the datasets of one group, such that xarray can hold them together.

Each dataset names its axes by itself. Two of them share a dimension only where the name, the length
and the coordinate agree; otherwise the later one gets a numbered name.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace

from h5loupe.labelled.freshness import Watch
from h5loupe.labelled.reading import Reading


@dataclass(frozen=True)
class Dimension:
    length: int
    index: Reading | None
    owner: str
    """The path of the dataset whose convention gave the index."""


@dataclass(frozen=True)
class Layout:
    members: list[Reading]
    """With every axis named, and the names final."""
    dimensions: dict[str, Dimension]
    """Also the inherited ones."""


def lay_out(members: list[Reading], inherited: Mapping[str, Dimension], watch: Watch) -> Layout:
    members = _adopt_coordinates([_yielding_name(member) for member in members])
    namer = _Namer(members, inherited, watch)
    # Indexes first: a dimension keeps its name for the coordinate that is called so.
    placed = {m.path: namer.place(m) for m in sorted(members, key=lambda m: not is_index(m))}
    return Layout([placed[member.path] for member in members], namer.dimensions)


def is_index(member: Reading) -> bool:
    return member.labels == (member.name,)


def _yielding_name(member: Reading) -> Reading:
    """A vector that is called after its own axis would otherwise pass for that axis's index."""
    if is_index(member) and (index := member.indexes.get(0)) and index.reading.path != member.path:
        return replace(member, name=f"{member.name}_values")
    return member


def _adopt_coordinates(members: list[Reading]) -> list[Reading]:
    """A member that only serves as another's coordinate takes the names of the axes it lies on."""
    by_path = {member.path: member for member in members}
    in_use = {label for member in members if not is_index(member) for label in member.labels}
    adopted: dict[str, Reading] = {}
    for owner in members:
        for coord in owner.coords:
            member = by_path.get(coord.reading.path)
            if member is None or member is owner or member.shape != coord.reading.shape:
                continue
            labels = tuple(owner.labels[axis] for axis in coord.axes)
            is_free = not any(member.labels) or (is_index(member) and member.name not in in_use)
            if is_free and all(labels) and len(labels) == len(member.shape):
                indexes = tuple(
                    replace(index, axes=(coord.axes.index(axis),))
                    for axis, index in owner.indexes.items()
                    if axis in coord.axes
                )
                adopted.setdefault(member.path, replace(member, labels=labels, coords=indexes))
    return [adopted.get(member.path, member) for member in members]


class _Namer:
    def __init__(
        self, members: list[Reading], inherited: Mapping[str, Dimension], watch: Watch
    ) -> None:
        self.dimensions = dict(inherited)
        self._by_name = {member.name: member for member in members}
        self._watch = watch

    def place(self, member: Reading) -> Reading:
        indexes = {axis: coord.reading for axis, coord in member.indexes.items()}
        if is_index(member):
            indexes.setdefault(0, member)
        dims: list[str] = []
        for axis, (wanted, length) in enumerate(zip(member.dims, member.shape, strict=True)):
            new = Dimension(length, indexes.get(axis), member.path)
            names = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
            repeated = () if member.is_netcdf else dims
            name = next(n for n in names if n not in repeated and self._fits(n, new, member))
            known = self.dimensions.get(name)
            if known is None or (known.index is None and new.index is not None):
                self.dimensions[name] = new
            dims.append(name)
        renamed = {id(coord): dims[axis] for axis, coord in member.indexes.items()}
        return replace(
            member,
            name=dims[0] if is_index(member) else member.name,
            labels=tuple(dims),
            coords=tuple(replace(c, name=renamed.get(id(c), c.name)) for c in member.coords),
        )

    def _fits(self, name: str, new: Dimension, member: Reading) -> bool:
        # xarray takes any variable that has the name of a dimension for its coordinate.
        namesake = self._by_name.get(name)
        if namesake and not is_index(namesake) and not (member.is_netcdf and namesake.shape):
            return False
        known = self.dimensions.get(name)
        if known is None:
            return namesake is None or namesake is member or not is_index(namesake)
        if known.length != new.length:
            return False
        return known.index is None or new.index is None or self._agree(known.index, new.index)

    def _agree(self, one: Reading, other: Reading) -> bool:
        if one.path == other.path:
            return True
        meaning = ("units", "calendar", "scale_factor", "add_offset", "_FillValue", "missing_value")
        length = one.shape[0]
        return (
            length <= self._watch.longest
            and one.dtype == other.dtype
            and all(str(one.attrs.get(key)) == str(other.attrs.get(key)) for key in meaning)
            and self._watch.digest(one, length) == self._watch.digest(other, length)
        )
