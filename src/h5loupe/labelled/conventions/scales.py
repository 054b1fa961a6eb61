"""HDF5's dimension scales and dimension labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from h5loupe.labelled.attributes import dimension_name, items, text, texts
from h5loupe.labelled.catalogue import Catalogue
from h5loupe.labelled.conventions.base import Convention, MalformedError
from h5loupe.labelled.reading import Coordinate, Reading
from h5loupe.reader.paths import join, parent

_PLACEHOLDER = "This is a netCDF dimension but not a netCDF variable"
_BOOKKEEPING = ("DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST")


class DimensionScales(Convention):
    name = "dimension scales"

    def label(self, file: Catalogue, reading: Reading) -> Reading:
        attrs = reading.attrs
        if reading.is_netcdf or not (is_scale(attrs) or attrs.keys() & _BOOKKEEPING):
            return reading
        rank = len(reading.shape)
        labels = [dimension_name(label) for label in items(attrs.get("DIMENSION_LABELS"))]
        if len(labels) > rank:
            raise MalformedError(f"it has {len(labels)} dimension labels for {rank} axes.")
        labels += [None] * (rank - len(labels))
        scales = attached_scales(reading)
        if is_scale(attrs) and rank == 1:
            scales[0] = [reading.path]
        reading = _tidied(reading)
        for axis, (label, paths) in enumerate(zip(labels, scales, strict=True)):
            if label and not paths:
                paths = _namesake(file, reading, label, axis)
            reading = _label_axis(file, reading, axis, label, paths)
        return reading


def is_scale(attrs: Mapping[str, Any]) -> bool:
    return text(attrs.get("CLASS")) == "DIMENSION_SCALE"


def is_placeholder(attrs: Mapping[str, Any]) -> bool:
    """Whether this scale is how netCDF declares a dimension that has no coordinate."""
    return (text(attrs.get("NAME")) or "").startswith(_PLACEHOLDER)


def attached_scales(reading: Reading) -> list[list[Any]]:
    """For each axis, the paths of its scales. A reference that leads nowhere is not text."""
    rank = len(reading.shape)
    attached = reading.attrs.get("DIMENSION_LIST")
    if attached is None:
        return [[] for _ in range(rank)]
    # A one-element attribute has already been unwrapped.
    scales = [items(entry) for entry in ([attached] if rank == 1 else items(attached))]
    if len(scales) > rank:
        raise MalformedError(f"its DIMENSION_LIST has {len(scales)} entries for {rank} axes.")
    return scales + [[] for _ in range(rank - len(scales))]


def _label_axis(
    file: Catalogue, reading: Reading, axis: int, label: str | None, paths: list[Any]
) -> Reading:
    """The first scale that fits becomes the index, under the label if there is one."""
    length = reading.shape[axis]
    coords: list[Coordinate] = []
    for path in paths:
        info = file.find(path) if isinstance(path, str) else None
        if info is None or info.shape is None:
            reading = reading.reporting(f"A dimension scale of axis {axis} no longer exists.")
        elif is_placeholder(file.attributes(path)):
            label = label or info.name
        elif (scale := file.reading(path)).shape != (length,):
            reading = reading.reporting(
                f"The scale {path} has shape {scale.shape}, but axis {axis} has length {length}."
            )
        else:
            label = label or scale.name
            coords.append(Coordinate(scale.name if coords else label, _tidied(scale), (axis,)))
    reading = reading.named([label if n == axis else None for n in range(len(reading.shape))])
    return replace(reading, coords=(*reading.coords, *coords))


def _namesake(file: Catalogue, reading: Reading, label: str, axis: int) -> list[str]:
    """A vector beside the dataset that has the name and the length of a labelled axis."""
    info = file.find(join(parent(reading.path), label))
    return [info.path] if info and info.shape == (reading.shape[axis],) else []


def _tidied(reading: Reading) -> Reading:
    if is_scale(reading.attrs):
        title = "".join(texts(reading.attrs.get("NAME")))
        if title not in ("", reading.name):
            reading = replace(reading, attrs={"long_name": title, **reading.attrs})
        reading = reading.without("CLASS", "NAME")
    return reading.without(*_BOOKKEEPING)
