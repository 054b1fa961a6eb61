"""What libhdf5 says about an object, as records that need no open file."""

from dataclasses import dataclass
from typing import Literal

from h5loupe.dtypes.datatype import DataType
from h5loupe.errors import Error

Kind = Literal["group", "dataset", "datatype", "broken"]
Layout = Literal["contiguous", "compact", "chunked", "virtual", "external"]


@dataclass(frozen=True, slots=True)
class Link:
    """A link other than a hard one."""

    kind: Literal["soft", "external", "user-defined"]
    path: str = ""
    file: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.path}" if self.file else self.path or "a user-defined target"


@dataclass(frozen=True, slots=True)
class NodeInfo:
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


@dataclass(frozen=True, slots=True)
class Filter:
    id: int
    name: str
    options: tuple[int, ...] = ()
    available: bool = True


@dataclass(frozen=True, slots=True)
class Storage:
    """How a dataset's values are kept."""

    layout: Layout
    chunks: tuple[int, ...] | None
    filters: tuple[Filter, ...]
    max_shape: tuple[int | None, ...] | None
    """None on an axis that can grow without limit."""
