"""What the grid knows about one subject: how it is images, and what an audit found."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from h5loupe.api.inputs import group_source
from h5loupe.labelled.images.batch import Batch
from h5loupe.labelled.images.groups import Members, find_members
from h5loupe.labelled.images.guess import ImageSource, source_of
from h5loupe.labelled.images.labels import Labels
from h5loupe.labelled.images.layout import Layout
from h5loupe.labelled.images.optional import if_readable
from h5loupe.reader.paths import join, parent
from h5loupe.reader.slice_text import as_key
from h5loupe.render.normalize import Look
from h5loupe.state.subject import Memo, Showing, Subject

LAYOUT, LABELS, BGR, CHANNELS = "grid:layout", "grid:labels", "grid:bgr", "grid:channels"
MODE, EACH, RAW, COLORMAP = "grid:mode", "grid:each", "grid:raw", "grid:colormap"
OPACITY = "grid:opacity"

# A sample is read whole. The image view reads only what its window needs.
_LARGEST_SAMPLE = 2**27

type Flaws = dict[int, tuple[str, ...]]


@dataclass(eq=False)
class Album:
    """It lasts as long as its subject, so nothing in it outlives a change to the file."""

    subject: Subject
    audits: dict[Layout, Flaws] = field(default_factory=dict)
    """Reasons by sample number."""
    range_reason: str = ""
    """What the latest frame's range was."""
    memo: Memo = field(default_factory=lambda: Memo(16))

    @staticmethod
    def of(subject: Subject) -> Album:
        return subject.memo("grid", lambda: Album(subject))

    @cached_property
    def rank(self) -> int:
        subject, guess = self.subject, None
        with if_readable():  # If not, another view says why.
            if subject.is_group:
                return 0 if self._members is None else 8 if self._members.is_clear else 1
            if subject.array is not None and subject.array.size:
                guess = self.source.guess
        if not guess or self.source.layouts == [Layout("HW")]:
            return 0
        if math.prod(subject.shape[axis] for axis in guess.layout.image_axes) > _LARGEST_SAMPLE:
            return 0
        return 9 if guess.is_grid else 1

    @cached_property
    def source(self) -> ImageSource:
        if self.subject.is_group and self._members:
            return group_source(self._members)
        source = source_of(self.subject.array)
        return source if self.subject.store else replace(source, beside=self._variables_beside())

    def layout(self, showing: Showing) -> Layout:
        layouts = self.source.layouts
        return next((one for one in layouts if str(one) == showing.setting(LAYOUT)), layouts[0])

    def label_choices(self, layout: Layout) -> list[Labels]:
        return self.memo(("labels", layout), lambda: self.source.labels(layout))

    def batch(self, showing: Showing) -> Batch:
        """All samples, whole."""
        layout = self.layout(showing)
        choices, wanted = self.label_choices(layout), showing.setting(LABELS)
        labels = next((one for one in choices if wanted in (None, one.source)), None)
        batch = self.memo(("batch", layout), lambda: self.source.batch(layout, masked=True))
        return replace(batch, labels=labels)

    def cropped(self, showing: Showing) -> Batch:
        """All samples, with the rows, columns and channels that the selection has."""
        batch = self.batch(showing)
        pairs = zip(batch.layout.axes, showing.axes, showing.shape, strict=True)
        parts = {
            letter: [index] if isinstance(index, int) else as_key(index)
            for letter, index, length in pairs
            if letter != "N" and index != range(length)
        }
        if not parts:
            return batch
        window = {letter: part for letter, part in parts.items() if letter != "C"}
        return replace(_crop(batch, parts), masks=batch.masks and _crop(batch.masks, window))

    def look(self, showing: Showing) -> Look:
        batch = self.cropped(showing)
        channels = showing.setting(CHANNELS)
        depth = batch.image_shape[2] if batch.image_shape else 0
        needed = channels if isinstance(channels, tuple) else (channels,)
        fits = all(not isinstance(channel, int) or channel < depth for channel in needed)
        look = Look.for_batch(
            batch,
            mode=showing.setting(MODE),
            scope="image" if showing.setting(EACH) else None,
            channels=channels if fits else None,
            bgr=showing.setting(BGR),
            colormap=showing.setting(COLORMAP),
            opacity=showing.setting(OPACITY),
        )
        return replace(look, standardisation=None) if showing.setting(RAW) else look

    def _variables_beside(self) -> dict[Hashable, Any]:
        """The other variables of an xarray Dataset."""
        outline, path = self.subject.outline, self.subject.path
        if outline is None or self.subject.info is None:
            return {}
        paths = [join(parent(path), name) for name in outline.children(parent(path)).names]
        others = [info for info in outline.describe_many(paths) if info.kind == "dataset"]
        return {info.name: outline.array(info.path) for info in others if info.path != path}

    @cached_property
    def _members(self) -> Members | None:
        store = self.subject.store
        return find_members(store, self.subject.path) if store else None


def _crop(batch: Batch, parts: Mapping[str, object]) -> Batch:
    key = tuple(parts.get(letter, slice(None)) for letter in batch.layout.axes)
    return replace(batch, array=batch.array[key])
