"""The written chunks of a dataset that is mostly fill, as keys into a selection of it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.blocks import Key
from h5loupe.labelled.lazy import is_untouched
from h5loupe.reader.slice_text import Axes

if TYPE_CHECKING:
    import xarray as xr

_MOST_CHUNKS = 2**14


class Written(NamedTuple):
    keys: list[Key]
    rest: Key
    """One of the elements that were never written."""


def written_offsets(array: xr.DataArray) -> NDArray[np.int64] | None:
    """The first index of each written chunk. None if they are many, or cannot be known."""
    encoding = array.encoding
    stored_axes = encoding.get("h5loupe_stored_axes")
    if stored_axes is None or "preferred_chunks" not in encoding or not is_untouched(array):
        return None
    store, path = encoding["h5loupe_source"]
    offsets = store.written_chunks(path, _MOST_CHUNKS)
    if offsets is None or offsets.shape[1] != array.ndim:
        return None
    return offsets[:, list(stored_axes)]


def written_part(
    offsets: NDArray[np.int64], chunks: Sequence[int], axes: Axes, kept: Sequence[int]
) -> Written | None:
    """Keys along the `kept` axes. None if all is written, or one is no ascending range."""
    ranges = [index for axis in kept if isinstance(index := axes[axis], range) and index.step > 0]
    if len(ranges) < len(kept):
        return None
    for axis, index in enumerate(axes):
        if isinstance(index, int):
            offsets = offsets[offsets[:, axis] == index - index % chunks[axis]]
    lengths = [chunks[axis] for axis in kept]
    corners = set(map(tuple, offsets[:, list(kept)].tolist()))
    keys = [
        tuple(map(_overlap, ranges, corner, lengths, strict=True)) for corner in sorted(corners)
    ]
    rest = next((key for corner, key in _chunks(ranges, lengths) if corner not in corners), None)
    selected = [key for key in keys if all(part.start < part.stop for part in key)]
    return Written(selected, rest) if rest else None


def _overlap(indices: range, offset: int, length: int) -> slice:
    """The places in `indices` of those that lie in one chunk."""
    ends = (-((indices.start - end) // indices.step) for end in (offset, offset + length))
    return slice(*(min(max(end, 0), len(indices)) for end in ends))


def _chunks(
    ranges: Sequence[range], lengths: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], Key]]:
    """The corner of each chunk that is selected from, and its first selected element."""
    if not ranges:
        yield (), ()
        return
    place = 0
    while place < len(ranges[0]):
        offset = ranges[0][place] // lengths[0] * lengths[0]
        for corner, key in _chunks(ranges[1:], lengths[1:]):
            yield (offset, *corner), (slice(place, place + 1), *key)
        place = _overlap(ranges[0], offset, lengths[0]).stop
