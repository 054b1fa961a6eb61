"""One label for each sample, however it is stored."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_CLASSES = 25_000
_BLOCK = 2**20
_FEW = 24


@dataclass(frozen=True, eq=False)
class Labels:
    """`array` is lazy or in memory: (N,), or (N, K) with a column for each class."""

    array: Any
    source: str = "labels"
    """Where they were found."""
    names: Mapping[Any, str] = field(default_factory=dict)
    names_source: str = ""

    def __len__(self) -> int:
        return len(self.array)

    def values(self, indices: Sequence[int] | slice) -> NDArray[Any]:
        """A row with several classes set, or none, gives the tuple of them."""
        values = np.asarray(self.array[indices if isinstance(indices, slice) else list(indices)])
        if values.ndim == 1:
            return values
        several = ((values == 0) | (values == 1)).all(axis=1) & (values.sum(axis=1) != 1)
        classes = values.argmax(axis=1).astype(object if several.any() else int)
        for row in np.flatnonzero(several):
            classes[row] = tuple(np.flatnonzero(values[row]).tolist())
        return classes

    def text(self, value: Any) -> str:
        """Not yet safe to show: it comes from a file."""
        if isinstance(value, np.void):
            value = value.item()
        if isinstance(value, tuple):
            return ", ".join(map(self.text, value)) or "none"
        if isinstance(value, bytes):
            return value.decode(errors="surrogateescape")
        if isinstance(value, np.ndarray):
            return " ".join(map(self.text, value.flat[:16]))
        if isinstance(value, Hashable) and value in self.names:
            return self.names[value]
        if isinstance(value, float | np.floating):
            return str(int(value)) if float(value).is_integer() else f"{value:.4g}"
        return str(value)

    @cached_property
    def counts(self) -> dict[str, int]:
        """Samples by class, in order. Empty where labels are measurements or names, not classes."""
        counts: dict[Any, int] = {}
        for _, values in self._blocks():
            found, numbers = np.unique(values, return_counts=True)
            if values.dtype.kind == "f" and (found[np.isfinite(found)] % 1).any():
                return {}
            for value, count in zip(found.tolist(), numbers.tolist(), strict=True):
                key = value if value == value else np.nan
                counts[key] = counts.get(key, 0) + count
            if len(counts) > MOST_CLASSES:
                return {}
        if len(counts) == len(self) > _FEW:
            return {}
        named: dict[str, int] = {}
        for value in sorted(counts, key=lambda value: (isinstance(value, str), value)):
            named[self.text(value)] = named.get(self.text(value), 0) + counts[value]
        return named

    def members(self, name: str) -> NDArray[np.intp]:
        """The indices of the samples in one of the classes of `counts`."""
        parts = [np.empty(0, np.intp)]
        for start, values in self._blocks():
            found, inverse = np.unique(values, return_inverse=True)
            matches = np.array([self.text(value) == name for value in found.tolist()])
            parts.append(start + np.flatnonzero(matches[inverse]))
        return np.concatenate(parts)

    def _blocks(self) -> Iterator[tuple[int, NDArray[Any]]]:
        step = max(1, _BLOCK // (self.array.shape[1] if self.array.ndim == 2 else 1))
        for start in range(0, len(self), step):
            values = self.values(slice(start, start + step))
            if values.dtype == object:
                values = np.array([self.text(value) for value in values], object)
            yield start, values


def per_sample(array: Any, count: int) -> Any:
    """`array` as (count,) or (count, K), from (count, 1), (1, count), (K, count) and the like."""
    for axis in reversed(range(array.ndim)):
        if array.shape[axis] == 1 and array.ndim > 1:
            array = array[(*[slice(None)] * axis, 0)]
    if count == 1 and array.shape not in ((), (1,)):
        return np.asarray(array)[np.newaxis] if array.ndim == 1 else None
    if array.ndim == 2 and len(array) != count == array.shape[1]:
        array = np.asarray(array).T
    fits = array.ndim == 1 or (array.ndim == 2 and array.dtype.kind in "biuf")
    return array if fits and len(array) == count else None


def is_one_hot(array: Any) -> bool:
    """Whether the first rows are flags or probabilities, rather than boxes or features."""
    rows = np.asarray(array[:32], np.float64)
    flags = np.isin(rows, (0, 1)).all() and rows.any()
    return bool(flags or ((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, atol=1e-2)))


def names_by_value(names: Sequence[str], array: Any) -> dict[int, str]:
    """Class names by label. They count from 1 if the labels do, as in MATLAB and Lua."""
    first = 0
    if array.ndim == 1 and array.dtype.kind in "iuf":
        values = np.asarray(array[:_BLOCK])
        first = int((values == len(names)).any() and not (values == 0).any())
    return dict(enumerate(names, first))
