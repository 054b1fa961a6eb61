"""The selected values as a plot reads them: in blocks, and at a cost that is known beforehand."""

import math
import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.blocks import Key, block_keys
from h5loupe.analysis.numbers import real_numbers
from h5loupe.reader.slice_text import Axes, Index
from h5loupe.state.controls import Choice, Control, Toggle
from h5loupe.state.scheduler import report_progress
from h5loupe.state.subject import Memo, Showing
from h5loupe.state.views.sparse import Written, written_offsets, written_part

if TYPE_CHECKING:
    import xarray as xr

# Costs, in bytes to be read and decoded.
SAMPLE_COST = 2**26
DRAFT_COST = 2**27
"""Past this, a sample is shown first."""
UNASKED_COST = 2**32
"""Past this, the sample stays until the user asks for everything."""
_PAGE_BYTES = 4096
_KEY_COST = 2**18
"""What one more read is worth."""

COMPONENTS: dict[str, Callable[[Any], Any]] = {
    "amplitude": np.abs,
    "phase": np.angle,
    "real": np.real,
    "imaginary": np.imag,
}


@dataclass(frozen=True)
class Scan:
    """Which blocks of a part to read."""

    keys: Iterable[Key]
    sampled: bool = False
    """If so there is one key, with steps."""
    unwritten: Key | None = None
    """If the keys cover only what was ever written: an element that stands for all the rest."""


class Scanned(Protocol):
    @property
    def sampled(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class Part:
    """`showing.data`, with its dimensions in the order of `axes`. Indexing reads real numbers."""

    showing: Showing
    axes: tuple[int, ...]
    cut: xr.Variable[Any, Any] | None = None
    """The values, if they are cut from another part: a projection is then not made again."""

    @property
    def array(self) -> xr.DataArray:
        assert self.showing.array is not None
        return self.showing.array

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.indices(dimension)) for dimension in range(len(self.axes)))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    @property
    def component(self) -> str:
        return self.showing.setting("component", "amplitude") if self.dtype.kind == "c" else ""

    def indices(self, dimension: int) -> Sequence[int]:
        """In the whole array."""
        index = self.showing.axes[self.axes[dimension]]
        assert not isinstance(index, int)
        return index

    def read(self, key: Key) -> NDArray[Any]:
        """The decoded values. Transposing comes last, as xarray's lazy one indexes each element."""
        return np.asarray(self._variable[self._as_stored(key)]).transpose(self._order)

    def __getitem__(self, key: Key) -> NDArray[Any]:
        return self.numbers(self.read(key))

    def numbers(self, values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype.kind == "c":
            return COMPONENTS[self.showing.setting("component", "amplitude")](values)
        return real_numbers(values)

    def selecting(self, *key: slice | int) -> Axes:
        """The axes of the whole array that select `self[key]`."""
        axes: list[Any] = list(self.showing.axes)
        for axis, index in zip(self.axes, key, strict=False):
            axes[axis] = axes[axis][index]
        return tuple(axes)

    def narrowed(self, *key: slice | int) -> Part:
        axes = self.selecting(*key)
        kept = tuple(axis for axis in self.axes if not isinstance(axes[axis], int))
        return replace(self.moved(axes, kept), cut=self._variable[self._as_stored(key)])

    def moved(self, axes: Axes, kept: tuple[int, ...]) -> Part:
        """Another selection of the same array."""
        state = replace(self.showing.state, axes=axes)
        return Part(replace(self.showing, state=state), kept)

    def beside(self, array: xr.DataArray) -> Part:
        """The same selection of another array of the same shape."""
        return Part(replace(self.showing, array=array), self.axes)

    def recall(self, name: str, dimensions: int) -> Any:
        """A setting from `keep`, unless the leading dimensions have changed since."""
        made_for, value = self.showing.setting(name, (None, None))
        return value if made_for == self._extent(dimensions) else None

    def keep(self, name: str, dimensions: int, value: Any) -> dict[str, Any]:
        """Settings for a zoom or a mark, which outlasts a step but not a new slice."""
        return {name: (self._extent(dimensions), value)}

    def _extent(self, dimensions: int) -> Hashable:
        return tuple((axis, self.showing.axes[axis]) for axis in self.axes[:dimensions])

    @property
    def cost(self) -> int:
        return self._cost(self.showing.axes)

    @property
    def is_too_costly(self) -> bool:
        """Whether only a sample is read unless the user asks for all."""
        if self.cost <= UNASKED_COST:
            return False
        written = self._written(len(self.axes))
        return not written or self._cost_of(written) > UNASKED_COST

    def scan(self, sample_shape: Sequence[int], draft: bool, *, sparse: bool = True) -> Scan:
        """Cover the leading dimensions, or where that costs too much, sample them."""
        allowed = DRAFT_COST if draft else UNASKED_COST
        if not draft and self.showing.setting("read_all"):
            allowed = sys.maxsize
        written = sparse and self.cost > DRAFT_COST and self._written(len(sample_shape))
        if written and self._cost_of(written) <= allowed:
            return Scan(_reporting(written.keys), unwritten=written.rest)
        if self.cost > allowed:
            key = self.sample_key(sample_shape)
            if self._cost(self.selecting(*key)) <= self.cost / 2:
                return Scan([key], sampled=True)
        return Scan(
            self._with_progress(block_keys(self._variable, self._order[len(sample_shape) :]))
        )

    def sample_key(self, shape: Sequence[int]) -> Key:
        """Evenly spaced elements: as many as `shape`, if that is cheap."""
        counts = [min(pair) for pair in zip(shape, self.shape, strict=False)]
        while True:
            pairs = zip(self.shape, counts, strict=False)
            key = tuple(slice(0, length, -(-length // count)) for length, count in pairs)
            if max(counts) <= 2 or self._cost(self.selecting(*key)) <= SAMPLE_COST:
                return key
            counts = [max(min(count, 2), count * 3 // 4) for count in counts]

    def remembered[Result: Scanned](
        self, name: tuple[Hashable, ...], draft: bool, compute: Callable[[], Result]
    ) -> Result:
        """`compute()`, unless as good a result is at hand.

        The first item of `name` is a cache of its own, so that zooming evicts no overview.
        """
        showing = self.showing
        key = (name, self.axes, showing.axes, showing.state.projection, self.component)
        results: dict[str, Result] = showing.subject.memo(name[0], lambda: Memo(8))(key, dict)
        effort = "draft" if draft else "asked" if showing.setting("read_all") else "unasked"
        if not (result := results.get("exact") or results.get(effort)):
            result = compute()
            results[effort if result.sampled else "exact"] = result
        return result

    def controls(self) -> list[Control]:
        """Those that govern reading."""
        controls: list[Control] = []
        if self.component:
            options = tuple((name, name) for name in COMPONENTS)
            controls.append(Choice("component", "Part", self.component, options))
        if self.is_too_costly:
            controls.append(Toggle("read_all", "Read all", self.showing.setting("read_all", False)))
        return controls

    @cached_property
    def _variable(self) -> xr.Variable[Any, Any]:
        if self.cut is not None:
            return self.cut
        showing = self.showing
        if showing.state.transposed:
            showing = replace(showing, state=replace(showing.state, transposed=False))
        return showing.data.variable

    @cached_property
    def _order(self) -> tuple[int, ...]:
        return tuple(map(sorted(self.axes).index, self.axes))

    def _as_stored(self, key: Sequence[slice | int]) -> tuple[slice | int, ...]:
        given = dict(zip(self._order, key, strict=False))
        return tuple(given.get(dimension, slice(None)) for dimension in range(len(self.axes)))

    def _with_progress(self, stored_keys: Iterable[Key]) -> Iterator[Key]:
        done = 0
        for key in stored_keys:
            yield tuple(key[dimension] for dimension in self._order)
            done += math.prod(part.stop - part.start for part in key)
            report_progress(done, math.prod(self.shape))

    @cached_property
    def _chunks(self) -> list[int]:
        """What is read as a whole: a stored chunk, or else a page of the disk."""
        if chunks := self.array.encoding.get("preferred_chunks"):
            return [chunks.get(dim, 1) for dim in self.array.dims]
        lengths, room = [], max(_PAGE_BYTES // self.dtype.itemsize, 1)
        for length in reversed(self.array.shape):
            lengths.append(max(min(length, room), 1))
            room //= lengths[-1]
        return lengths[::-1]

    def _cost(self, axes: Axes) -> int:
        """A projection is left out: sampling cannot spare it, and the user has asked for it."""
        touched = math.prod(_chunks_touched(axes[axis], self._chunks[axis]) for axis in self.axes)
        return touched * self._chunk_cost

    def _written(self, binned: int) -> Written | None:
        """For a dataset of which less than half was ever written: where that is."""
        showing = self.showing
        if self.array is not showing.subject.array or showing.state.projection:
            return None
        offsets = showing.subject.memo("written", lambda: written_offsets(self.array))
        if offsets is None:
            return None
        written = written_part(offsets, self._chunks, showing.axes, self.axes[:binned])
        return written if written and self._cost_of(written) < self.cost / 2 else None

    def _cost_of(self, written: Written) -> int:
        return len(written.keys) * max(self._chunk_cost, _KEY_COST)

    @property
    def _chunk_cost(self) -> int:
        return max(math.prod(self._chunks) * self.dtype.itemsize, _PAGE_BYTES)


def showing_only(showing: Showing, kept: Collection[int]) -> Axes:
    """The nearest selection that keeps these axes, none of them empty, and any projected one."""
    projected = showing.state.projection and showing.state.projection[0]
    axes: list[Index] = []
    for axis, index in enumerate(showing.axes):
        if axis in kept or axis == projected:
            axes.append(
                range(showing.shape[axis]) if isinstance(index, int) or not index else index
            )
        else:
            axes.append(index if isinstance(index, int) else next(iter(index), 0))
    return tuple(axes)


def _reporting(keys: Sequence[Key]) -> Iterator[Key]:
    for done, key in enumerate(keys):
        report_progress(done, len(keys))
        yield key


def _chunks_touched(index: Index, chunk: int) -> int:
    if isinstance(index, range) and index:
        return min(len(index), abs(index[-1] // chunk - index[0] // chunk) + 1)
    return 1 if isinstance(index, int) else len({position // chunk for position in index})


def sampling_note(draft: bool) -> str:
    advice = "reading the rest" if draft else "zoom in, or choose Read all"
    return f"only a sample, which may miss spikes and NaNs: {advice}"
