"""How one dataset is to be read: the record that each convention refines. It needs no xarray."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from h5loupe.dtypes.datatype import DataType
from h5loupe.errors import ConversionError
from h5loupe.hdf5.records import NodeInfo
from h5loupe.reader.store import Store

type Key = tuple[slice | np.ndarray, ...]
type Read = Callable[[Key], np.ndarray]


@dataclass(frozen=True)
class Coordinate:
    """Values along some axes of a dataset. One that is named after its axis is the index."""

    name: str
    reading: Reading
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Reading:
    path: str
    name: str
    type: DataType
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    read: Read
    """A dataclass: it is pickled, and its repr tells whether a rewritten file still reads alike."""
    labels: tuple[str | None, ...]
    """The name of each axis that has one."""
    attrs: Mapping[str, Any]
    chunks: tuple[int, ...] | None = None
    coords: tuple[Coordinate, ...] = ()
    notes: tuple[str, ...] = ()
    """How the values or axes differ from what is stored."""
    problems: tuple[str, ...] = ()
    """What the file declares that had to be ignored, and why."""
    encoding: Mapping[str, Any] = field(default_factory=dict)
    is_netcdf: bool = False
    """netCDF has its own rules for sharing dimensions, which are left as they are."""
    is_placeholder: bool = False
    """The dataset only declares a dimension."""

    @property
    def dims(self) -> tuple[str, ...]:
        """An unnamed axis is called after its position and length, so that none can clash."""
        axes = enumerate(zip(self.labels, self.shape, strict=True))
        return tuple(label or f"dim_{axis}_{length}" for axis, (label, length) in axes)

    @property
    def indexes(self) -> dict[int, Coordinate]:
        """The index of each axis that has one."""
        vectors = (coord for coord in self.coords if len(coord.axes) == 1)
        return {c.axes[0]: c for c in vectors if c.name == self.labels[c.axes[0]]}

    @property
    def is_sortable(self) -> bool:
        """Whether pandas can make an index of such values."""
        return self.type.kind == "string" or self.dtype.char in "?bBhHiIlLqQfdMm"

    @property
    def stored_axes(self) -> tuple[int, ...] | None:
        """The stored axis behind each one, if the values are the stored ones up to that order."""
        read, order = self.read, tuple(range(len(self.shape)))
        if isinstance(read, _Transposed):
            order, read = read.order, read.read
        return order if isinstance(read, _Stored) and not self.type.shape else None

    def whole(self) -> np.ndarray:
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        return self.read(tuple(slice(0, length, 1) for length in self.shape))

    def named(self, labels: Sequence[str | None]) -> Reading:
        """With names for the axes that have none yet."""
        pairs = zip(self.labels, labels, strict=True)
        return replace(self, labels=tuple(old or new for old, new in pairs))

    def noting(self, note: str) -> Reading:
        return replace(self, notes=(*self.notes, note))

    def reporting(self, problem: str) -> Reading:
        return replace(self, problems=(*self.problems, problem))

    def without(self, *names: str) -> Reading:
        """Less the attributes that a convention has used up."""
        if not any(name in self.attrs for name in names):
            return self
        return replace(self, attrs={k: v for k, v in self.attrs.items() if k not in names})

    def transposed(self, order: tuple[int, ...]) -> Reading:
        if order == tuple(sorted(order)):
            return self
        return replace(
            self,
            read=_Transposed(self.read, order),
            shape=tuple(self.shape[axis] for axis in order),
            labels=tuple(self.labels[axis] for axis in order),
            chunks=self.chunks and tuple(self.chunks[axis] for axis in order),
            coords=tuple(replace(c, axes=tuple(map(order.index, c.axes))) for c in self.coords),
        )


def stored_reading(
    store: Store, info: NodeInfo, attrs: Mapping[str, Any], chunks: tuple[int, ...] | None
) -> Reading:
    path = info.path
    if info.kind != "dataset" or info.type is None:
        raise ConversionError(f"{path} is a {info.kind}, not a dataset. Choose a dataset.")
    if info.shape is None:
        raise ConversionError(f"{path} has a null dataspace: it has attributes but no values.")
    element = info.type.numpy
    shape = info.shape + element.shape
    return Reading(
        path=path,
        name=info.name,
        type=info.type,
        dtype=element.base,
        shape=shape,
        read=_Stored(path, store, info),
        labels=(None,) * len(shape),
        attrs=attrs,
        chunks=chunks and chunks + element.shape,
    )


def is_unnamed(dim: Hashable) -> bool:
    """Whether h5loupe or xarray made this name up."""
    return re.fullmatch(r"(phony_)?dim_\d+(_\d+)*", str(dim)) is not None


def axis_title(dim: Hashable) -> str:
    """The name of a dimension for the screen: "axis 1" rather than "dim_1_2048"."""
    made_up = re.fullmatch(r"dim_(\d+)(_\d+)*", str(dim))
    return f"axis {made_up[1]}" if made_up else str(dim)


def positions(index: slice | np.ndarray) -> np.ndarray:
    """One entry of a key, as an array."""
    return np.arange(index.start, index.stop, index.step) if isinstance(index, slice) else index


def take(values: np.ndarray, key: Key, first_axis: int = 0) -> np.ndarray:
    """Index each axis on its own."""
    for axis, index in enumerate(key, first_axis):
        values = values[(slice(None),) * axis + (index,)]
    return values


@dataclass(frozen=True)
class _Stored:
    path: str
    store: Store = field(repr=False)
    info: NodeInfo = field(repr=False)

    def __call__(self, key: Key) -> np.ndarray:
        rank = len(self.info.shape or ())
        values = self.store.read(self.path, key[:rank], expect=self.info)
        assert values is not None
        return take(values, key[rank:], rank)  # the axes of an array type


@dataclass(frozen=True)
class _Transposed:
    read: Read
    order: tuple[int, ...]

    def __call__(self, key: Key) -> np.ndarray:
        stored_key = tuple(key[self.order.index(axis)] for axis in range(len(key)))
        return self.read(stored_key).transpose(self.order)
