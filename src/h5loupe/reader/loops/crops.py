"""`ds[y, x]` and `ds[i, y:y + h, x:x + w]`: a pixel or a patch, from the chunks that hold it."""

import math
from abc import abstractmethod
from itertools import accumulate, product
from operator import mul
from typing import Any

import numpy as np

from h5loupe import limits
from h5loupe.hdf5.records import Placement, chunk_grid
from h5loupe.reader import codecs
from h5loupe.reader.kept_chunks import KeptChunks
from h5loupe.reader.loops.plan import LARGEST_READ, Plan, ReadUnplanned
from h5loupe.reader.loops.runs import Runs, runs_of
from h5loupe.reader.threads import map_in_threads
from h5loupe.reader.values import index_if_useful
from h5loupe.reader.visit import Visit

_MOST_CHUNKS = 64
_MOST_DECODED = 2**24
_WORTH_A_THREAD = 2**17
_SPARE_BYTES = 2**18
"""Reading this much between the wanted rows costs less than planning."""
_WHOLE = slice(None)

type _Slices = tuple[slice, ...]
type _Span = tuple[int, slice, slice]
"""Along one axis, what a `_Part` has for all."""
type _Part = tuple[tuple[int, ...], _Slices, _Slices]
"""The terms of a chunk's number, the indices wanted from it, and their place in the result."""


class CropPlan(Plan):
    """Contiguous data counts as one chunk."""

    def __init__(self, visit: Visit, place: Placement) -> None:
        super().__init__(visit)
        assert place.shape and place.type.stored_numpy is not None
        self._dtype, self._stored = place.type.numpy, place.type.stored_numpy
        self._chunks = place.storage.chunks or place.shape
        self._grid = chunk_grid(place.shape, self._chunks)
        indices, steps = map(range, place.shape), _steps(self._grid, 1)
        self._axes = list(zip(indices, self._chunks, steps, strict=True))

    def _read(self, key: tuple[Any, ...]) -> np.ndarray | None:
        along: list[list[_Span]] = []
        lengths, shape, is_cropped = [], [], False
        for part, (indices, size, step) in zip(self._spelled_out(key), self._axes, strict=True):
            if type(part) is slice:
                chosen = indices[part]
                start, length = chosen.start, len(chosen)
                if chosen.step != 1 or not 0 < length <= _MOST_CHUNKS * size:
                    return None
                shape.append(length)
            elif type(part) is int or isinstance(part, np.integer):
                start, length = indices[part], 1
            else:
                return None
            is_cropped |= bool(along) and length < len(indices)
            along.append(_spans(start, length, size, step))
            lengths.append(length)
        is_small = math.prod(lengths) * self._dtype.itemsize <= LARGEST_READ
        if not (is_cropped and is_small and math.prod(map(len, along)) <= _MOST_CHUNKS):
            return None
        out = np.empty(lengths, self._dtype)
        parts: Any = [tuple(zip(*spans, strict=True)) for spans in product(*along)]
        return out.reshape((*shape, *self._dtype.shape)) if self._fill(out, parts) else None

    def _spelled_out(self, key: tuple[Any, ...]) -> tuple[Any, ...]:
        """With a part for each axis."""
        missing = len(self._axes) - len(key)
        for at, part in enumerate(key):
            if part is ...:
                return (*key[:at], *[_WHOLE] * (missing + 1), *key[at + 1 :])
        return key + (_WHOLE,) * missing

    @abstractmethod
    def _fill(self, out: np.ndarray, parts: list[_Part]) -> bool:
        """False if the full path would do it better."""


class _Unfiltered(CropPlan):
    """Only the stretch from the first wanted value to the last is read from each chunk."""

    def __init__(self, visit: Visit, place: Placement, runs: Runs) -> None:
        super().__init__(visit, place)
        self._runs, self._strides = runs, _steps(self._chunks, self._stored.itemsize)

    def _fill(self, out: np.ndarray, parts: list[_Part]) -> bool:
        spare = _SPARE_BYTES + out.nbytes
        for terms, within, put in parts:
            first, size, lengths = 0, self._stored.itemsize, []
            for span, stride in zip(within, self._strides, strict=True):
                first += span.start * stride
                size += (span.stop - span.start - 1) * stride
                lengths.append(span.stop - span.start)
            if (spare := spare - size) < 0:
                return False
            self._runs.read(sum(terms), first, raw := np.empty(size, np.uint8))
            out[put] = np.ndarray(lengths, self._stored, raw, 0, self._strides)
        return True


class _Cached(CropPlan):
    """Chunks are decoded whole, and kept where the full path finds them too."""

    def __init__(
        self, visit: Visit, place: Placement, kept: KeptChunks, read: Runs | ReadUnplanned
    ) -> None:
        super().__init__(visit, place)
        self._kept, self._reader = kept, read
        self._chunk_bytes = math.prod(self._chunks) * self._dtype.itemsize

    def _fill(self, out: np.ndarray, parts: list[_Part]) -> bool:
        missing = {}
        for terms, within, put in parts:
            if (chunk := self._kept.get(number := sum(terms))) is None:
                missing[number] = within, put
            else:
                out[put] = chunk[within]
        if missing:
            is_used_up = out.nbytes == len(parts) * self._chunk_bytes
            if is_used_up or len(missing) * self._chunk_bytes > _room():
                return False
            is_shared = isinstance(self._reader, Runs) and self._chunk_bytes >= _WORTH_A_THREAD
            chunks = (map_in_threads if is_shared else map)(self._load, missing)
            for chunk, (within, put) in zip(chunks, missing.values(), strict=True):
                out[put] = chunk[within]
        self._check_version()
        return True

    def _load(self, number: int) -> np.ndarray:
        if isinstance(self._reader, Runs):
            self._reader.read(number, 0, chunk := np.empty(self._chunks, self._stored))
        else:
            cells = zip(np.unravel_index(number, self._grid), self._chunks, strict=True)
            chunk = np.asarray(self._reader(tuple(slice(n * s, (n + 1) * s) for n, s in cells)))
            self._check_version()
        self._kept.keep({number: chunk})
        return chunk


def may_be_crop(key: Any) -> bool:
    return type(key) is tuple and len(key) > 1


def plan_crops(visit: Visit, path: str, place: Placement, read: ReadUnplanned) -> CropPlan | None:
    chunks, filters = place.storage.chunks, place.storage.filters
    if len(place.shape or ()) < 2 or place.type.stored_numpy is None or place.is_mounted:
        return None
    index = index_if_useful(visit, path, place, 1)
    if chunks and index is None and codecs.is_supported(filters):
        return None  # There will be an index once it has paid off.
    runs = runs_of(visit, place, index)
    stays_cached = chunks and math.prod(place.shape or ()) * place.type.size <= _room()
    if runs and not filters and not stays_cached:
        return _Unfiltered(visit, place, runs)
    return _Cached(visit, place, KeptChunks(visit, path, place), runs or read) if chunks else None


def _room() -> int:
    return min(_MOST_DECODED, limits.cache_bytes // 4, limits.chunk_bytes)


def _steps(shape: tuple[int, ...], last: int) -> list[int]:
    """The row-major step along each axis."""
    return list(accumulate(shape[:0:-1], mul, initial=last))[::-1]


def _spans(start: int, length: int, size: int, step: int) -> list[_Span]:
    spans, done = [], 0
    cell, skipped = divmod(start, size)
    while done < length:
        count = min(size - skipped, length - done)
        spans.append((cell * step, slice(skipped, skipped + count), slice(done, done + count)))
        cell, skipped, done = cell + 1, 0, done + count
    return spans
