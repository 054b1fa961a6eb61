"""Which samples the grid shows, in what order, and how it moves among them.

The selection is always the page itself, so that `ex.data` and `ex.code` follow the screen. The
settings only say which sequence it is a page of.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.labelled.images.batch import Batch
from h5loupe.reader.slice_text import Axes, Index
from h5loupe.state.subject import Showing
from h5loupe.state.view_state import Change
from h5loupe.state.views.grid_album import Album, Flaws

SHOW, SEED, SIZE, BACK = "grid:show", "grid:seed", "grid:size", "grid:back"
FLAGGED, MARKED, CLASS = "flagged", "marked", "class"

MOST_TILES = 400
_MOST_SHUFFLED = 2**20
_PAGE_BYTES = 2**28

type Order = range | NDArray[np.intp]


@dataclass(frozen=True)
class Pager:
    showing: Showing

    @cached_property
    def album(self) -> Album:
        return Album.of(self.showing.subject)

    @cached_property
    def batch(self) -> Batch:
        return self.album.batch(self.showing)

    @cached_property
    def axis(self) -> int | None:
        """The one that pages. Other sample axes get sliders. None for a single image."""
        axes = self.batch.layout.sample_axes
        return next((a for a in axes if self.showing.shape[a] > 1), axes[0] if axes else None)

    @property
    def count(self) -> int:
        return 1 if self.axis is None else self.showing.shape[self.axis]

    @property
    def is_large(self) -> bool:
        """Whether one sample is shown alone."""
        return self.axis is None or isinstance(self.showing.axes[self.axis], int)

    @property
    def indices(self) -> range | tuple[int, ...]:
        """Of the page's samples, along `axis`."""
        index = 0 if self.axis is None else self.showing.axes[self.axis]
        return (index,) if isinstance(index, int) else index

    @cached_property
    def numbers(self) -> list[int]:
        """Of the page's samples, as the batch counts them."""
        if self.axis is None:
            return [0]
        axes = self.batch.layout.sample_axes
        places: Any = [self.indices if a == self.axis else self.showing.axes[a] for a in axes]
        return np.ravel_multi_index(places, self.batch.sample_shape).tolist()

    @property
    def flaws(self) -> Flaws | None:
        """None before an audit."""
        return self.album.audits.get(self.batch.layout)

    @property
    def size(self) -> int:
        """Of a full page: the last one may have fewer."""
        chosen = self.showing.setting(SIZE) or self.usual_size
        is_last = self.position + len(self.indices) >= len(self.order)
        if self.is_large:
            return chosen
        return max(chosen, len(self.indices)) if is_last else len(self.indices)

    @property
    def usual_size(self) -> int:
        shape = self.batch.image_shape or (256, 256, 3)
        size = 48 if max(shape[:2]) <= 32 else 32 if max(shape[:2]) <= 256 else 15
        affordable = _PAGE_BYTES // (math.prod(shape) * self.batch.array.dtype.itemsize)
        return max(1, min(self.count if self.count <= size * 5 // 4 else size, affordable))

    @property
    def order(self) -> Order:
        return self._place[0]

    @property
    def position(self) -> int:
        """Of the page's first sample, in `order`."""
        return self._place[1]

    def setting(self, name: str) -> Any:
        """The filter or the shuffle, unless the user has since selected something outside it."""
        return None if isinstance(self.order, range) else self.showing.setting(name)

    def page_at(self, position: int, size: int | None = None) -> Change:
        size = size or self.size
        position = min(max(position, 0), len(self.order) - 1)
        settings = {name: self.setting(name) for name in (SHOW, SEED)}
        settings |= {SIZE: None if size == self.usual_size else size, BACK: None}
        axes = self._with(_as_index(self.order[position : position + size]))
        return Change(axes=axes, settings=settings, moving=True)

    def moved(self, distance: int) -> Change:
        if not self.is_large:
            return self.page_at(self.position + distance)
        position = min(max(self.position + distance, 0), len(self.order) - 1)
        return Change(axes=self._with(int(self.order[position])), moving=True)

    def enlarged(self, index: int) -> Change:
        size = None if self.size == self.usual_size else self.size
        return Change(axes=self._with(index), settings={BACK: self.position, SIZE: size})

    def page_around(self) -> Change:
        """The page that a sample was opened from, or another that has it."""
        back = self.showing.setting(BACK, 0)
        return self.page_at(back + (self.position - back) // self.size * self.size)

    def reordered(self, choices: Mapping[str, Any]) -> Change:
        """The first page under another filter or shuffle."""
        settings = {name: self.setting(name) for name in (SHOW, SEED)} | dict(choices)
        order: Order | None = self._sequence(settings[SHOW], settings[SEED])
        if order is None:
            order, settings = range(self.count), {SHOW: None, SEED: None}
        kept = {SIZE: None if self.size == self.usual_size else self.size, BACK: None}
        return Change(axes=self._with(_as_index(order[: self.size])), settings=settings | kept)

    def first_axes(self, start: int = 0) -> Axes:
        """The page at `start`, keeping as much of the present selection as the grid can show."""
        axes: list[Index] = []
        for axis, letter in enumerate(self.batch.layout.axes):
            index, whole = self.showing.axes[axis], range(self.showing.shape[axis])
            if axis == self.axis:
                axes.append(whole[start:][: self.showing.setting(SIZE) or self.usual_size])
            elif letter == "N":
                axes.append(index if isinstance(index, int) else next(iter(index), 0))
            else:
                is_crop = letter in "HW" and not isinstance(index, int) and len(index) > 0
                axes.append(index if is_crop else whole)
        return tuple(axes)

    def under(self, settings: Mapping[str, Any]) -> Pager:
        """The same subject with other settings and nothing selected away."""
        whole = tuple(map(range, self.showing.shape))
        state = self.showing.state
        state = replace(state, axes=whole, settings={**state.settings, **settings})
        return Pager(replace(self.showing, state=state))

    def _with(self, index: Index) -> Axes:
        return self.showing.axes if self.axis is None else self.showing.with_index(self.axis, index)

    @cached_property
    def _place(self) -> tuple[Order, int]:
        indices = self.indices
        order = self._sequence(self.showing.setting(SHOW), self.showing.setting(SEED))
        if order is not None:
            for position in np.flatnonzero(order == indices[0]).tolist():
                if np.array_equal(order[position : position + len(indices)], indices):
                    return order, position
        step = indices.step if isinstance(indices, range) and indices.step > 0 else 1
        return range(indices[0] % step, self.count, step), indices[0] // step

    def _sequence(self, show: Any, seed: int | None) -> NDArray[np.intp] | None:
        """None stands for every sample in order, which is also what an empty filter gives."""
        if show is None and seed is None:
            return None
        key = "order", show, seed, self.batch.layout, self.batch.labels, id(self.flaws)
        order = self.album.memo(key, lambda: self._shuffled(self._members(show), seed))
        return order if order.size else None

    def _members(self, show: Any) -> NDArray[np.intp] | None:
        if show is None or self.axis is None:
            return None
        kind, detail = show
        if kind == FLAGGED:
            places = np.unravel_index(np.array([*(self.flaws or ())], int), self.batch.sample_shape)
            return np.unique(places[self.batch.layout.sample_axes.index(self.axis)])
        if kind == MARKED:
            return np.array([index for index in detail if 0 <= index < self.count], np.intp)
        labels = self.batch.labels
        return labels.members(detail) if labels else np.empty(0, np.intp)

    def _shuffled(self, members: NDArray[np.intp] | None, seed: int | None) -> NDArray[np.intp]:
        if seed is None:
            return np.empty(0, np.intp) if members is None else members
        count = self.count if members is None else len(members)
        drawn = np.random.default_rng(seed).choice(count, min(count, _MOST_SHUFFLED), replace=False)
        return drawn if members is None else members[drawn]


def _as_index(part: Order) -> Index:
    return part if isinstance(part, range) else tuple(part.tolist())
