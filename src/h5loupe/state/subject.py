"""The thing on screen, and the part of it that the state selects."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from h5loupe.reader.slice_text import Axes, Index, as_key
from h5loupe.state.projection import projected, transposed
from h5loupe.state.view_state import ViewState

if TYPE_CHECKING:
    import xarray as xr

    from h5loupe.dtypes.datatype import DataType
    from h5loupe.hdf5.records import NodeInfo
    from h5loupe.reader.store import Store
    from h5loupe.state.outline import Outline


class Memo:
    """The latest few results by key. Threads that race for one key may both compute it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._results: OrderedDict[Hashable, Any] = OrderedDict()

    def __call__[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        try:
            self._results.move_to_end(key)
            return self._results[key]
        except KeyError:
            pass
        result = self._results[key] = compute()
        if len(self._results) > self._size:
            self._results.popitem(last=False)
        return result


@dataclass(frozen=True, eq=False)
class Subject:
    """A dataset, a group or an array. A new one is made whenever the file changes."""

    path: str
    array: xr.DataArray | None = None
    """Lazy and decoded. None for a group, a named type and a null dataspace."""
    type: DataType | None = None
    """As stored. None when the array is not a dataset's own."""
    store: Store | None = None
    info: NodeInfo | None = None
    """`store` is None for what is in memory, and both are for a field or reinterpreted bytes."""
    outline: Outline | None = None
    exact: tuple[xr.DataArray, Any] | None = None
    """Where decoding made floats of integers: the integers, and their fill values."""
    memo: Memo = field(default_factory=lambda: Memo(64))
    """`subject.memo(key, compute)` keeps small results: guesses, labels, limits."""
    bulk: Memo = field(default_factory=lambda: Memo(3))
    """The same for large results, such as a reduced frame."""
    projections: Memo = field(default_factory=lambda: Memo(2))

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.array is None else self.array.shape

    @property
    def is_group(self) -> bool:
        return self.info is not None and self.info.kind == "group"


@dataclass(frozen=True, eq=False)
class Showing:
    """A subject under a state: all that a view is given. It is safe to use from any thread."""

    subject: Subject
    state: ViewState
    array: xr.DataArray | None
    """What the selection indexes: the subject's array, unless the view brings its own."""

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.array is None else self.array.shape

    @property
    def axes(self) -> Axes:
        return self.state.axes

    @cached_property
    def kept(self) -> tuple[int, ...]:
        """For each dimension of `data`, its axis in `array`."""
        projected = self.state.projection and self.state.projection[0]
        kept = [
            axis
            for axis, index in enumerate(self.axes)
            if not isinstance(index, int) and axis != projected
        ]
        if self.state.transposed:
            kept[:2] = kept[1::-1]
        return tuple(kept)

    @cached_property
    def data(self) -> xr.DataArray:
        """Selected, projected and transposed, and still lazy."""
        assert self.array is not None
        return self.select(self.array)

    @property
    def key(self) -> Hashable:
        """Equal while `data` is the same: for `subject.memo`."""
        return self.axes, self.state.projection, self.state.transposed

    def select(self, array: xr.DataArray) -> xr.DataArray:
        """Treat another array of the same shape (errors, exact integers) as `data` was."""
        selected = array[tuple(map(as_key, self.axes))]
        if self.state.projection:
            axis, reduction = self.state.projection
            key = id(array), self.axes, self.state.projection

            def keep(compute: Callable[[], Any]) -> Any:
                # Holding the array keeps its id from going to another.
                return self.subject.projections(key, lambda: (array, compute()))[1]

            selected = projected(selected, array.dims[axis], reduction, keep)
        return transposed(selected) if self.state.transposed else selected

    def setting(self, name: str, default: Any = None) -> Any:
        return self.state.settings.get(name, default)

    def with_index(self, axis: int, index: Index) -> Axes:
        """The axes, with one of them replaced."""
        return (*self.axes[:axis], index, *self.axes[axis + 1 :])

    def narrowed(self, *parts: slice) -> Axes:
        """The axes that select `data[parts]`, as for a dragged box."""
        axes: list[Any] = list(self.axes)
        for axis, part in zip(self.kept, parts, strict=False):
            axes[axis] = axes[axis][part]
        return tuple(axes)
