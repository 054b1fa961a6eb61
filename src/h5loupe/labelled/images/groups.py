"""A group that has one dataset, or one subgroup, for each image."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from h5loupe.errors import Error
from h5loupe.hdf5.records import NodeInfo
from h5loupe.labelled.attributes import simplified
from h5loupe.labelled.catalogue import FATAL
from h5loupe.labelled.images import words
from h5loupe.labelled.images.optional import if_readable
from h5loupe.labelled.images.samples import Undecodable, image_format, single_layout
from h5loupe.labelled.reading import Key, positions
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.paths import join
from h5loupe.reader.store import Store

_PROBED = 12
_MOST_CHECKED = 2000


@dataclass(frozen=True)
class Members:
    """Where each child of a group keeps the parts of its sample."""

    store: Store = field(repr=False)
    path: str
    image: str = ""
    """A dataset in the child. Empty where the child is itself the image."""
    label: str | None = None
    """A dataset in the child, or "@" and one of its attributes."""
    mask: str | None = None
    is_clear: bool = True
    """False where the children could as well be unrelated tables."""

    @property
    def reason(self) -> str:
        return f"each subgroup has {self.image}" if self.image else "each dataset is an image"

    def names(self) -> list[str]:
        """The children that are samples. In a huge group, any other shows as a marked tile."""
        names = self.store.names(self.path)
        if len(names) > _MOST_CHECKED:
            return list(names)
        infos = self.store.describe_many([self.inside(name, self.image) for name in names])
        return [
            name
            for name, info in zip(names, infos, strict=True)
            if _could_be_image(info) or (info.kind == "broken" and not self.image)
        ]

    def column(self, names: Sequence[str], part: str) -> Any:
        """One part of every sample, as a lazy DataArray of objects."""
        import xarray as xr

        from h5loupe.labelled.lazy import lazy_variable

        read = _Column(self, tuple(names), part)
        return xr.DataArray(lazy_variable(["sample"], [len(names)], np.dtype(object), read))

    def element(self, name: str, part: str) -> Any:
        try:
            if part.startswith("@"):
                return simplified(self.store.attributes(self.inside(name, part))[part[1:]])
            values = self.store.read(self.inside(name, part))
        except FATAL:
            raise
        except Error as error:
            return "?" if part == self.label else Undecodable(str(error))
        return values.flat[0] if values is not None and values.size == 1 else values

    def inside(self, name: str, part: str) -> str:
        """The path of the object that holds a part of one sample."""
        child = join(self.path, name)
        return join(child, part) if part and part[0] != "@" else child


@dataclass(frozen=True)
class _Column:
    members: Members
    names: tuple[str, ...] = field(repr=False)
    part: str

    def __call__(self, key: Key) -> np.ndarray:
        indices = positions(key[0])
        elements = np.empty(len(indices), object)
        paths = [self.members.inside(self.names[index], self.part) for index in indices]
        self.members.store.read_ahead.expect(paths)
        for place, index in enumerate(indices):
            checkpoint()
            elements[place] = self.members.element(self.names[index], self.part)
        return elements


def find_members(store: Store, path: str) -> Members | None:
    """Judged from the first few children, so that it is cheap on any group."""
    children = _children(store, path, _PROBED)
    if len(children) < 2:
        return None
    groups = [child for child in children if child.kind == "group"]
    if 2 * len(groups) <= len(children):
        images = [child for child in children if _is_image(store, child)]
        if 2 * len(images) <= len(children):
            return None
        label = _label_attribute(store, images[0])
        return Members(store, path, label=label, is_clear=_alike(images, images))
    parts = _children(store, groups[0].path, 4 * _PROBED)
    pictures = [part for part in parts if _is_image(store, part)]
    image = min(pictures, key=_unlikeliness, default=None)
    if image is None:
        return None
    images = store.describe_many([join(group.path, image.name) for group in groups])
    if 2 * sum(map(_could_be_image, images)) <= len(children):
        return None
    scalars = [part for part in parts if part.shape in ((), (1,))]
    label = _first(scalars, words.LABEL) or _label_attribute(store, groups[0])
    mask = _first([part for part in pictures if part != image], words.MASK | words.LABEL)
    return Members(store, path, image.name, label, mask, _alike(groups, images))


def _children(store: Store, path: str, limit: int) -> list[NodeInfo]:
    return store.describe_many([join(path, name) for name in store.names(path, limit)])


def _unlikeliness(info: NodeInfo) -> tuple[bool, bool, int]:
    said = words.words(info.name)
    return bool(said & (words.MASK | words.LABEL)), not said & words.IMAGE, -len(info.shape or ())


def _first(infos: Sequence[NodeInfo], vocabulary: frozenset[str]) -> str | None:
    return next((info.name for info in infos if words.words(info.name) & vocabulary), None)


def _label_attribute(store: Store, info: NodeInfo) -> str | None:
    names = store.attributes(info.path).readable if info.attribute_count else {}
    found = (name for name in names if words.words(name) & words.LABEL and not name.isupper())
    return next((f"@{name}" for name in found if "_class" not in name), None)


def _holds_bytes(info: NodeInfo) -> bool:
    if info.type is None or info.shape is None:
        return False
    if info.type.kind == "integer":
        return info.type.numpy.itemsize == 1 and len(info.shape) == 1 and info.shape[0] > 32
    return info.type.kind in ("opaque", "string", "sequence") and info.shape in ((), (1,))


def _holds_pixels(info: NodeInfo) -> bool:
    layout = single_layout(info.shape or ())
    if layout is None or info.type is None or info.type.numpy.kind not in "biuf":
        return False
    short, long = sorted(layout.image_shape(info.shape or ())[:2])
    return short >= 4 and (long <= 8 * short or short >= 64)


def _could_be_image(info: NodeInfo) -> bool:
    return _holds_pixels(info) or (_holds_bytes(info) and not words.words(info.name) & words.LABEL)


def _is_image(store: Store, info: NodeInfo) -> bool:
    if not _holds_bytes(info):
        return _holds_pixels(info)
    start = None
    with if_readable():
        start = store.read(info.path, (slice(12),) if info.shape else ...)
    return start is not None and bool(image_format(start.flat[0] if start.size == 1 else start))


def _alike(children: Sequence[NodeInfo], images: Sequence[NodeInfo]) -> bool:
    """Whether these look like samples of one set, rather than a few maps or weight matrices."""
    images = list(filter(_could_be_image, images))
    numbered = len({re.sub(r"\d+", "", child.name) for child in children}) <= len(children) // 2
    coloured = all(len(image.shape or ()) != 2 for image in images)
    if any(words.words(image.path) & words.KERNEL for image in images):
        return False
    if coloured:
        return numbered or len(images) >= 3
    named = words.words(images[0].path) & (words.IMAGE - {"data", "x", "feature"})
    same = len({image.shape for image in images}) == 1 and max(images[0].shape or ()) <= 256
    bytewise = all(image.type and image.type.numpy.kind == "u" for image in images)
    return numbered and len(images) >= 3 and bool(named or same or bytewise)
