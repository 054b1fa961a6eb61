"""Many elements to one pixel. A NaN among them makes the pixel NaN, so that none is hidden.

Bins are given by their edges: strictly increasing indices, one more than there are bins.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from h5loupe.locks import Lock

type Method = Literal["mean", "max", "min", "fmax", "fmin"]
"""The last two pass over NaN, for a caller that marks it in another way."""
type Edges = NDArray[np.int64]

_SHORT_RUN = 12
_UFUNCS: dict[str, np.ufunc] = {
    "mean": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "fmax": np.fmax,
    "fmin": np.fmin,
}


def even_edges(start: int, stop: int, bins: int) -> Edges:
    """At most `bins` bins over `start:stop`, whose lengths differ by one at most."""
    bins = max(1, min(bins, stop - start))
    whole, rest = divmod(stop - start, bins)
    steps = np.arange(bins + 1, dtype=np.int64)
    return start + steps * whole + steps * rest // bins


def reduce_image(values: NDArray[Any], height: int, width: int, method: Method) -> NDArray[Any]:
    """Shrink the first two axes to at most (height, width)."""
    edges = [even_edges(0, values.shape[0], height), even_edges(0, values.shape[1], width)]
    reduction = Reduction(edges, method)
    reduction.add((0, 0), values)
    return reduction.result()


class Reduction:
    """Bins the leading axes of an array that arrives in blocks, from any thread, in any order."""

    def __init__(self, edges: Sequence[Edges], method: Method) -> None:
        self._edges = edges
        self._method = method
        self._lock = Lock()
        self._bins: NDArray[Any] | None = None
        self._counts = np.zeros([len(axis) - 1 for axis in edges], np.int64)

    def add(self, origin: Sequence[int], block: NDArray[Any]) -> None:
        """Take in a block that lies within the edges and starts at the indices `origin`."""
        where, starts, sizes = [], [], []
        for edges, start, length in zip(self._edges, origin, block.shape, strict=False):
            first = int(np.searchsorted(edges, start, "right")) - 1
            last = int(np.searchsorted(edges, start + length))
            local = np.clip(edges[first : last + 1] - start, 0, length)
            where.append(slice(first, last))
            starts.append(local[:-1])
            sizes.append(np.diff(local))
        counts = _outer(sizes)
        part = self._reduce(block, starts, counts)
        with self._lock:
            self._merge(
                self._allocated(part)[tuple(where)], self._counts[tuple(where)], part, counts
            )

    def fill(self, element: NDArray[Any]) -> None:
        """Take a block of one element to stand for all that no other block has covered."""
        sizes = [np.diff(edges) for edges in self._edges]
        left = _outer(sizes) - self._counts
        value = self._reduce(
            element, [np.zeros(1, np.int64)] * len(sizes), np.ones((1,) * len(sizes), np.int64)
        )
        with self._lock:
            bins = self._allocated(value)
            short = left > 0
            filled, seen = bins[short], self._counts[short]
            part = np.broadcast_to(value.reshape(value.shape[len(sizes) :]), filled.shape)
            self._merge(filled, seen, part, left[short])
            bins[short], self._counts[short] = filled, seen

    def result(self) -> NDArray[Any]:
        """A bin that no block has reached is zero."""
        assert self._bins is not None, "no block was added"
        return self._bins

    def _allocated(self, like: NDArray[Any]) -> NDArray[Any]:
        if self._bins is None:
            self._bins = np.zeros(self._counts.shape + like.shape[self._counts.ndim :], like.dtype)
        return self._bins

    def _reduce(self, block: NDArray[Any], starts: list[Edges], counts: Edges) -> NDArray[Any]:
        if self._method != "mean":
            return _reduce_axes(_UFUNCS[self._method], block, starts, block.dtype)
        dtype = np.result_type(block.dtype, np.float32)
        divisors = _widen(counts, block).astype(np.finfo(dtype).dtype)
        with np.errstate(all="ignore"):
            try:
                with np.errstate(over="raise"):
                    return _reduce_axes(np.add, block, starts, dtype) / divisors
            except FloatingPointError:
                # A sum of large finite values must not pass for an infinity in the data.
                most = 2 * divisors.max()
                return _reduce_axes(np.add, block / most, starts, dtype) / divisors * most

    def _merge(self, bins: NDArray[Any], seen: Edges, part: NDArray[Any], counts: Edges) -> None:
        shared = np.nonzero(seen) if seen.any() else None
        if shared is not None:
            before, after = bins[shared], part[shared]
            with np.errstate(all="ignore"):
                if self._method == "mean":
                    share = _widen(counts[shared] / (seen[shared] + counts[shared]), after)
                    merged = before * (1 - share) + after * share
                else:
                    merged = _UFUNCS[self._method](before, after)
        bins[...] = part
        if shared is not None:
            bins[shared] = merged
        seen += counts


def _reduce_axes(
    ufunc: np.ufunc, values: NDArray[Any], starts: list[Edges], dtype: np.dtype[Any]
) -> NDArray[Any]:
    if len(starts) == 2 and abs(values.strides[0]) < abs(values.strides[1]):
        return _reduce_axes(ufunc, values.swapaxes(0, 1), starts[::-1], dtype).swapaxes(0, 1)
    for axis, axis_starts in enumerate(starts):
        sizes = np.diff(axis_starts, append=values.shape[axis])
        if sizes.max() <= (_SHORT_RUN if axis else _SHORT_RUN // 3):
            values = _reduce_short_runs(ufunc, values, axis, axis_starts, sizes, dtype)
        elif axis == 0 and values[0].size >= 64:
            # Whole rows at a time are twenty times as fast as reduceat down the columns.
            rows = np.empty((len(axis_starts), *values.shape[1:]), dtype)
            for row, start, size in zip(rows, axis_starts.tolist(), sizes.tolist(), strict=True):
                ufunc.reduce(values[start : start + size], axis=0, dtype=dtype, out=row)
            values = rows
        else:
            values = ufunc.reduceat(values, axis_starts, axis=axis, dtype=dtype)
    return values


def _reduce_short_runs(
    ufunc: np.ufunc,
    values: NDArray[Any],
    axis: int,
    starts: Edges,
    sizes: Edges,
    dtype: np.dtype[Any],
) -> NDArray[Any]:
    """All the first elements, then all the second ones, and so on."""
    result = values.take(starts, axis).astype(dtype, copy=False)
    for offset in range(1, sizes.max()):
        if offset < sizes.min():
            ufunc(result, values.take(starts + offset, axis), out=result)
            continue
        longer = np.flatnonzero(sizes > offset)
        key = (slice(None),) * axis + (longer,)
        result[key] = ufunc(result[key], values.take(starts[longer] + offset, axis))
    return result


def _outer(sizes: list[Edges]) -> Edges:
    return sizes[0] if len(sizes) == 1 else np.multiply.outer(*sizes)


def _widen(leading: NDArray[Any], like: NDArray[Any]) -> NDArray[Any]:
    """Give an array over the binned axes a unit axis for each further axis of `like`."""
    return leading.reshape(leading.shape + (1,) * (like.ndim - leading.ndim))
