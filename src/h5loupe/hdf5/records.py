"""What libhdf5 says about an object, as records that need no open file."""

import math
import os
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from h5loupe.dtypes.datatype import DataType
from h5loupe.errors import Error

type Kind = Literal["group", "dataset", "datatype", "broken"]
type Layout = Literal["contiguous", "compact", "chunked", "virtual", "external"]

type Axis = range | np.ndarray
"""Indices along one axis."""

type Box = tuple[Axis, ...]
"""Every combination of one index from each axis. Each axis ascends, with no repeats."""


class Target(NamedTuple):
    """A file, and all else that decides what is read from it."""

    location: str
    is_local: bool
    allow: tuple[str, ...]
    encoding: str
    link_depth: int
    attribute_bytes: int
    read_bytes: int | None
    hang_seconds: float

    def name(self, where: object) -> str:
        """How messages refer to an object of this file."""
        file = os.path.basename(self.location)
        return f"{file}:{where}" if isinstance(where, str) else str(where)


class Elsewhere(NamedTuple):
    """An object as a virtual dataset names it. An empty `holder` is the opened file."""

    holder: str
    file: str
    path: str

    def __str__(self) -> str:
        return self.path if self.file == "." else f"{self.file}:{self.path}"


type Where = str | Elsewhere


class _Record:
    __slots__: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        # A walk sends one for each object, and the default takes several times as long.
        return type(self), _fields_getter(self.__slots__)(self)


@cache
def _fields_getter(names: tuple[str, ...]) -> attrgetter[tuple[Any, ...]]:
    return attrgetter(*names)


@dataclass(frozen=True, slots=True)
class Link(_Record):
    """A link other than a hard one."""

    kind: Literal["soft", "external", "user-defined"]
    path: str = ""
    file: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.path}" if self.file else self.path or "a user-defined target"


@dataclass(frozen=True, slots=True)
class NodeInfo(_Record):
    """What a row of the tree shows. `path` is the way it was reached, also behind links."""

    path: str
    kind: Kind
    shape: tuple[int, ...] | None = None
    """None for a null dataspace, and for anything but a dataset."""
    type: DataType | None = None
    child_count: int = 0
    attribute_count: int = 0
    identity: tuple[str, int] | None = None
    """The file and the address: equal for two names of one object."""
    link: Link | None = None
    error: Error | None = None
    """Why a node is broken."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2] or "/"

    @property
    def byte_count(self) -> int | None:
        """The size of a dataset's values before compression, if its type has a fixed one."""
        if self.shape is None or self.type is None or not self.type.size:
            return None
        return math.prod(self.shape) * self.type.size


type Survey = dict[str, tuple[NodeInfo, tuple[str, ...] | None]]
"""Nodes by path, with the names in each group that was listed."""


class Reach(NamedTuple):
    """The groups whose children a survey lists too."""

    children: float = 4000
    depth: float = math.inf
    """Counted from the root, which has 0."""

    def covers(self, info: NodeInfo) -> bool:
        # The target of a soft link is listed under its own name.
        is_own = info.kind == "group" and not (info.link and info.link.kind == "soft")
        depth = info.path.rstrip("/").count("/")
        return is_own and info.child_count <= self.children and depth < self.depth


@dataclass(frozen=True, slots=True)
class Filter(_Record):
    id: int
    name: str
    options: tuple[int, ...] = ()
    available: bool = True


@dataclass(frozen=True, slots=True)
class Storage(_Record):
    """How a dataset's values are kept."""

    layout: Layout
    chunks: tuple[int, ...] | None
    filters: tuple[Filter, ...]
    max_shape: tuple[int | None, ...] | None
    """None on an axis that can grow without limit."""


def chunk_grid(shape: tuple[int, ...], chunks: tuple[int, ...]) -> tuple[int, ...]:
    """The number of chunks along each axis."""
    return tuple(-(-size // chunk) for size, chunk in zip(shape, chunks, strict=True))


@dataclass(frozen=True, slots=True)
class ChunkIndex(_Record):
    """The chunks that were written, sorted by their row-major number in the chunk grid."""

    numbers: np.ndarray
    offsets: np.ndarray
    sizes: np.ndarray
    skipped_filters: np.ndarray


@dataclass(frozen=True, slots=True)
class Segment(_Record):
    """A stretch of a raw file that holds part of a dataset."""

    file: str
    offset: int
    size: int


@dataclass(frozen=True, slots=True)
class Mapping(_Record):
    """Part of a virtual dataset: `region` holds `source_region`, element by element."""

    region: Box
    source: Elsewhere
    source_region: Box | None
    """None for the whole source."""


@dataclass(frozen=True, slots=True)
class Mappings(_Record):
    """All parts of a virtual dataset, with the corners of each region for a quick search."""

    parts: tuple[Mapping, ...]
    first: np.ndarray
    last: np.ndarray


@dataclass(frozen=True, slots=True)
class Placement(_Record):
    """All that is needed to plan a read."""

    shape: tuple[int, ...] | None
    type: DataType
    storage: Storage
    file: str
    """The file that holds the dataset; empty for the opened one."""
    address: int
    """Tells it from the other datasets of that file, by whatever links it was reached."""
    offset: int | None = None
    """Of contiguous data that was written."""
    index: ChunkIndex | None = None
    """Given here when it is small, to save a request."""
    segments: tuple[Segment, ...] = ()
    mappings: Mappings | None = None
    heap_base: int | None = None
    """For strings and plain rows of variable length: where heap addresses count from."""
    is_mounted: bool = False
    """It is in another file that the user has mounted on theirs, which only libhdf5 can follow."""

    @property
    def is_heap_vector(self) -> bool:
        return self.heap_base is not None and len(self.shape or ()) == 1

    @property
    def is_tiny(self) -> bool:
        """Whether its values are as cheap to fetch and as safe to share as its description."""
        count = 0 if self.shape is None else math.prod(self.shape)
        is_plain = self.type.kind == "string" or not self.type.numpy.hasobject
        is_inside = self.storage.layout in ("compact", "contiguous")
        return is_plain and is_inside and 0 < count * (self.type.size or 64) <= 4096
