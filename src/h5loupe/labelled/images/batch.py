"""A batch of images, with all that is known about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.labelled.images import words
from h5loupe.labelled.images.labels import Labels
from h5loupe.labelled.images.layout import Layout
from h5loupe.labelled.images.optional import if_readable
from h5loupe.labelled.images.samples import Sample, sample_of
from h5loupe.reader.threads import map_in_threads


@dataclass(frozen=True, eq=False)
class Batch:
    """Samples are numbered from 0 in C order, over all the sample axes of `array`."""

    array: Any
    """A DataArray, which may be lazy, or a NumPy or dask array."""
    layout: Layout
    labels: Labels | None = None
    """One for each sample, or for each index of the first sample axis."""
    masks: Batch | None = None
    names: Sequence[str] | None = None
    """Of the children of a group."""
    is_kernel: bool = False
    around: Sequence[Mapping[str, Any]] = ()
    """The attributes of the array's group and file."""

    def __len__(self) -> int:
        return self.layout.count(self.array.shape)

    @property
    def is_mask(self) -> bool:
        """Whether the images are themselves maps of classes, going by their name."""
        said = words.words(str(getattr(self.array, "name", "")))
        return self.array.dtype.kind in "iu" and bool(said & (words.MASK | words.LABEL))

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[axis] for axis in self.layout.sample_axes)

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """None where each sample has its own."""
        return self.layout.image_shape(self.array.shape) if self.layout.is_uniform else None

    def index(self, number: int) -> int | tuple[int, ...]:
        """Where a sample is in the array: a tuple if there are several sample axes."""
        if len(self.sample_shape) < 2:
            return int(number)
        return tuple(map(int, np.unravel_index(number, self.sample_shape)))

    def captions(self, numbers: Sequence[int]) -> list[str]:
        """Each sample's label, or else its name, if it has either."""
        if self.labels is None or not len(numbers):
            return [self.names[number] if self.names else "" for number in numbers]
        sharing = len(self) // len(self.labels)
        with if_readable():
            values = self.labels.values([number // sharing for number in numbers])
            return [self.labels.text(value) for value in values]
        return ["unreadable"] * len(numbers)

    def read(self, numbers: Sequence[int]) -> list[Sample]:
        """These samples, and no others."""
        return [sample for block in self._blocks(numbers) for sample in samples(self.layout, block)]

    def _blocks(self, numbers: Sequence[int]) -> list[NDArray[Any]]:
        if not self.sample_shape:
            return [np.asarray(self.array) for _ in numbers]
        *outer, inner = self.layout.sample_axes
        length = self.sample_shape[-1]
        blocks = []
        for row, run in groupby(numbers, lambda number: number // length):
            key: list[Any] = [slice(None)] * self.array.ndim
            for axis, at in zip(outer, np.unravel_index(row, self.sample_shape[:-1]), strict=True):
                key[axis] = slice(at, at + 1)
            places = [number % length for number in run]
            span = slice(places[0], places[0] + len(places))
            key[inner] = span if places == list(range(span.start, span.stop)) else places
            blocks.append(np.asarray(self.array[tuple(key)]))
        return blocks


def samples(layout: Layout, block: NDArray[Any]) -> Sequence[Sample]:
    """The images in a block of whole samples."""
    if layout.is_uniform:
        return list(layout.arrange(block))
    return map_in_threads(sample_of, list(layout.by_sample(block)))
