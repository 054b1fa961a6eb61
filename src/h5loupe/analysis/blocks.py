"""Streaming over an array of any size, in blocks that follow its stored chunks."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.labelled.chunking import merged_block
from h5loupe.reader.cancellation import checkpoint

type Key = tuple[slice, ...]
type Progress = Callable[[float], None]
"""Called with the fraction that is done."""

BLOCK_BYTES = 2**25
_LARGEST_BLOCK_BYTES = 2**27


def map_blocks[Result](
    function: Callable[[NDArray[Any]], Result],
    array: Any,
    *,
    whole: Sequence[int] = (),
    progress: Progress | None = None,
) -> Iterator[tuple[Key, Result]]:
    """Apply `function` to each block of a NumPy, xarray or dask array, in C order.

    The axes in `whole` are never split. The blocks of a dask array are computed where dask
    computes them, and only the results travel.
    """
    chunked = _dask_array(array)
    if chunked is not None:
        yield from _map_dask_blocks(function, chunked, whole)
        return
    done = 0
    for key in block_keys(array, whole):
        checkpoint()
        yield key, function(np.asarray(array[key]))
        done += math.prod(part.stop - part.start for part in key)
        if progress:
            progress(done / math.prod(array.shape))


def block_keys(array: Any, whole: Sequence[int] = ()) -> Iterator[Key]:
    """Keys that cover `array` once, each a whole number of stored chunks if memory allows."""
    shape = array.shape
    if 0 in shape:
        return
    # Objects stand for values of unknown size, such as encoded images.
    item_bytes = 2**16 if array.dtype == object else array.dtype.itemsize
    block = [
        length if axis in whole else min(chunk, length)
        for axis, (length, chunk) in enumerate(zip(shape, _stored_chunks(array), strict=True))
    ]
    for axis in (axis for axis in range(len(shape)) if axis not in whole):
        parts = math.ceil(math.prod(block) * item_bytes / _LARGEST_BLOCK_BYTES)
        block[axis] = math.ceil(block[axis] / parts)
    yield from _keys(shape, merged_block(shape, block, item_bytes, BLOCK_BYTES))


def _keys(shape: Sequence[int], block: Sequence[int]) -> Iterator[Key]:
    if not shape:
        yield ()
        return
    for start in range(0, shape[0], block[0]):
        for rest in _keys(shape[1:], block[1:]):
            yield (slice(start, min(start + block[0], shape[0])), *rest)


def _stored_chunks(array: Any) -> list[int]:
    """By name, since the array may have lost or swapped axes since it was opened."""
    encoding = getattr(array, "encoding", {})
    preferred = encoding.get("preferred_chunks") or {}
    if len(stored := encoding.get("chunksizes") or ()) == len(preferred):
        preferred = dict(zip(preferred, stored, strict=True))
    return [preferred.get(dim, 1) for dim in getattr(array, "dims", range(len(array.shape)))]


def _dask_array(array: Any) -> Any:
    if hasattr(array, "dims") and array.chunks is not None:
        array = array.data
    return array if hasattr(array, "to_delayed") else None


def _map_dask_blocks[Result](
    function: Callable[[NDArray[Any]], Result], array: Any, whole: Sequence[int]
) -> Iterator[tuple[Key, Result]]:
    from dask.base import compute
    from dask.delayed import delayed

    if any(array.numblocks[axis] > 1 for axis in whole):
        array = array.rechunk({axis: -1 if axis in whole else "auto" for axis in range(array.ndim)})
    spans = [
        itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(lengths)]))
        for lengths in array.chunks
    ]
    blocks = [
        (key, block)
        for key, block in zip(itertools.product(*spans), array.to_delayed().flat, strict=True)
        if all(part.stop > part.start for part in key)
    ]
    results = compute(*(delayed(function)(block) for _, block in blocks))
    yield from zip((key for key, _ in blocks), results, strict=True)
