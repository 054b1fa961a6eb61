"""The few numbers that the audit keeps of each sample."""

import hashlib
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.blocks import Progress, map_blocks
from h5loupe.analysis.numbers import real_numbers
from h5loupe.labelled.images.batch import Batch
from h5loupe.labelled.images.layout import Layout
from h5loupe.labelled.images.samples import Undecodable, sample_of
from h5loupe.reader.threads import map_in_threads

RECORD = np.dtype(
    [
        ("digest", "V16"),
        ("low", "f8"),
        ("high", "f8"),
        ("nan", "i8"),
        ("inf", "i8"),
        ("blank", "?"),
        ("spike", "?"),  # the extreme values are a hot pixel, not the scale of the image
        ("whole", "?"),  # the values are whole numbers
    ]
)

_PIECE = 2**19
_GLANCE = 512


@dataclass(frozen=True)
class Fingerprints:
    records: NDArray[Any]
    """A `RECORD` for each sample. The range is NaN where there is no finite value."""
    undecodable: dict[int, str]


def fingerprints_of(
    batch: Batch, common: np.dtype[Any] | None = None, progress: Progress | None = None
) -> Fingerprints:
    """With `common`, digests are of (H, W, C) values of that type, so that they compare between
    batches of different layouts and types. Without it they are of the bytes as they lie."""
    layout = batch.layout
    records = np.zeros(batch.sample_shape or 1, RECORD)
    numbers = np.arange(records.size).reshape(records.shape)
    undecodable: dict[int, str] = {}
    measure = partial(_measure_block, layout, common)
    for key, part in map_blocks(measure, batch.array, whole=layout.image_axes, progress=progress):
        where = tuple(key[axis] for axis in layout.sample_axes)
        records[where] = part.records.reshape(records[where].shape)
        for place, reason in part.undecodable.items():
            undecodable[int(numbers[where].flat[place])] = reason
    return Fingerprints(records.reshape(-1), undecodable)


def _measure_block(
    layout: Layout, common: np.dtype[Any] | None, block: NDArray[Any]
) -> Fingerprints:
    if layout.is_uniform:
        images = layout.arrange(block)
        step = max(1, _PIECE // images[0].size)
        pieces = [images[start : start + step] for start in range(0, len(images), step)]
        order = (0, 1, 2, 3) if common is not None else layout.stored_order
        parts = map_in_threads(partial(_measure, order, common), pieces)
        return Fingerprints(np.concatenate(parts), {})
    results = map_in_threads(partial(_measure_element, common), list(layout.by_sample(block)))
    nothing = np.zeros(1, RECORD)
    nothing["low"] = nothing["high"] = np.nan
    return Fingerprints(
        np.concatenate([nothing if isinstance(one, Undecodable) else one for one in results]),
        {place: one.reason for place, one in enumerate(results) if isinstance(one, Undecodable)},
    )


def _measure_element(common: np.dtype[Any] | None, element: Any) -> NDArray[Any] | Undecodable:
    sample = sample_of(element)
    if isinstance(sample, Undecodable):
        return sample
    return _measure((0, 1, 2, 3), common, sample[np.newaxis])


def _measure(
    order: tuple[int, ...], common: np.dtype[Any] | None, images: NDArray[Any]
) -> NDArray[Any]:
    records = np.zeros(len(images), RECORD)
    kind = images.dtype if common is None else np.result_type(images.dtype, common)
    rows = np.ascontiguousarray(images.transpose(order), kind.newbyteorder("="))
    rows = rows.reshape(len(images), -1)
    records["digest"] = _digests(rows.view(np.uint8), f"{images.shape[1:]}{rows.dtype}".encode())
    values = real_numbers(rows)
    low, high = values.min(axis=1), values.max(axis=1)
    for place in np.flatnonzero(~(np.isfinite(low) & np.isfinite(high))):
        finite = values[place][np.isfinite(values[place])]
        nan = np.count_nonzero(np.isnan(values[place]))
        records["nan"][place], records["inf"][place] = nan, values.shape[1] - finite.size - nan
        low[place], high[place] = (finite.min(), finite.max()) if finite.size else (np.nan, np.nan)
    records["low"], records["high"] = low, high
    records["blank"] = are_blank(images)
    records["whole"] = True
    if values.dtype != np.uint8:
        step = values.shape[1] // _GLANCE + 1
        while math.gcd(step, values.shape[1]) > 1:
            step += 1
        glance = np.abs(values[:, ::step], dtype=np.float64 if values.itemsize > 4 else np.float32)
        peak = np.maximum(np.abs(records["low"]), np.abs(records["high"]))
        near_peak = np.count_nonzero(glance >= peak[:, np.newaxis] / 8, axis=1)
        records["spike"] = near_peak < min(3, glance.shape[1] / 4)
        records["whole"] = (glance == np.rint(glance)).all(axis=1)
    return records


def _digests(rows: NDArray[np.uint8], form: bytes) -> NDArray[Any]:
    start = hashlib.sha1(form, usedforsecurity=False)
    digests = []
    for row in rows:
        digest = start.copy()
        digest.update(row)
        digests.append(digest.digest()[:16])
    return np.frombuffer(b"".join(digests), "V16")


def are_blank(images: NDArray[Any]) -> NDArray[np.bool_]:
    """All of one colour, which after standardising is not one value."""
    _, height, width, _ = images.shape
    first = images[:, :1, :1]
    blank = (images[:, :: height // 5 + 1, :: width // 5 + 1] == first).all(axis=(1, 2, 3))
    blank[blank] = (images[blank] == first[blank]).all(axis=(1, 2, 3))
    return blank & (height * width > 1)
