"""Whether and how a dataset or a group is images, and what belongs with them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from h5loupe.labelled.attributes import texts
from h5loupe.labelled.images import words
from h5loupe.labelled.images.batch import Batch
from h5loupe.labelled.images.companions import Companions
from h5loupe.labelled.images.groups import Members
from h5loupe.labelled.images.labels import Labels
from h5loupe.labelled.images.layout import Layout, axis_layouts, flat_layouts
from h5loupe.labelled.images.recognition import Guess, guess_layout, stated_size, stored_at


@dataclass(frozen=True, eq=False)
class ImageSource:
    """An array that may be images. Making one reads nothing, and a guess a few samples at most."""

    array: Any
    companions: Companions | None = None
    beside: Mapping[Hashable, Any] = field(default_factory=dict)
    """The other variables of the xarray Dataset that it is from."""

    @cached_property
    def guess(self) -> Guess | None:
        """None for what cannot be images."""
        return guess_layout(self.array, self._is_labelled)

    @cached_property
    def layouts(self) -> list[Layout]:
        """Every way to read the array that is worth offering, with the guess among them."""
        shape = self.array.shape
        if self.guess is None or not self.guess.layout.is_uniform:
            return [self.guess.layout] if self.guess else []
        flat = flat_layouts(shape, stated_size(self.array)) if len(shape) == 2 else []
        return list(dict.fromkeys([self.guess.layout, *flat, *axis_layouts(len(shape))]))

    @cached_property
    def around(self) -> Sequence[Mapping[str, Any]]:
        """Attributes of the group and of the file, which may say how floats were standardised."""
        is_float = self.array.dtype.kind == "f"
        return self.companions.attributes_around() if self.companions and is_float else ()

    def labels(self, layout: Layout) -> list[Labels]:
        """The candidates for captions, the likeliest first."""
        if not layout.sample_axes:
            return []
        axis = layout.sample_axes[0]
        count = self.array.shape[axis]
        beside = self.companions.labels(count) if self.companions else []
        if self.guess and self.guess.is_kernel and not self._is_labelled(count):
            beside = []  # What has one value for each kernel is a bias.
        return [*self._coordinate_labels(axis), *beside]

    def batch(self, layout: Layout, labels: Labels | None = None, masked: bool = False) -> Batch:
        is_kernel = bool(self.guess and self.guess.is_kernel)
        masks = self._masks(layout) if masked else None
        return Batch(self.array, layout, labels, masks, is_kernel=is_kernel, around=self.around)

    def _masks(self, layout: Layout) -> Batch | None:
        if not (self.companions and layout.is_uniform):
            return None
        samples = tuple(self.array.shape[axis] for axis in layout.sample_axes)
        found = self.companions.masks(samples, layout.image_shape(self.array.shape)[:2])
        return found and Batch(*found)

    def _is_labelled(self, count: int) -> bool:
        if self.array.shape[:1] == (count,) and self._coordinate_labels(0):
            return True
        return self.companions is not None and self.companions.is_labelled(count)

    def _coordinate_labels(self, axis: int) -> list[Labels]:
        """Variables along a named axis line up with it, however the array has been indexed."""
        if not hasattr(self.array, "coords"):
            return []
        return [
            Labels(values, str(name))
            for name, values in {**self.beside, **self.array.coords.variables}.items()
            if values.dims == (self.array.dims[axis],)
            if words.words(str(name)) & (words.LABEL - {"y"}) or texts(values[:1].values)
        ]


class GroupSource(ImageSource):
    """The children of a group that are called `names`, in that order."""

    def __init__(self, members: Members, names: Sequence[str]) -> None:
        companions = Companions(members.store, members.path)
        super().__init__(members.column(names, members.image), companions)
        self._members, self._names = members, names

    @cached_property
    def guess(self) -> Guess:
        return Guess(Layout("N"), self._members.reason, self._members.is_clear)

    def labels(self, layout: Layout) -> list[Labels]:
        part = self._members.label
        own = [Labels(self._members.column(self._names, part), part)] if part else []
        return [*own, *super().labels(layout)]

    def batch(self, layout: Layout, labels: Labels | None = None, masked: bool = False) -> Batch:
        part = self._members.mask if masked else None
        masks = Batch(self._members.column(self._names, part), layout) if part else None
        return Batch(self.array, layout, labels, masks, self._names)


def source_of(array: Any) -> ImageSource:
    """With the labels and masks beside the array's dataset, if it still lines up with them."""
    origin = stored_at(array)
    if origin is None:
        return ImageSource(array)
    from h5loupe.labelled.lazy import is_untouched

    return ImageSource(array, Companions(*origin) if is_untouched(array) else None)
