"""The labels, class names and masks that lie beside a dataset of images."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from h5loupe.hdf5.records import NodeInfo
from h5loupe.labelled.attributes import numbers, texts
from h5loupe.labelled.images import words
from h5loupe.labelled.images.labels import (
    MOST_CLASSES,
    Labels,
    is_one_hot,
    names_by_value,
    per_sample,
)
from h5loupe.labelled.images.layout import Layout, mask_layout
from h5loupe.labelled.images.optional import if_readable
from h5loupe.reader.paths import join, parent
from h5loupe.reader.store import Store

_MOST_SIBLINGS = 200
_MOST_CANDIDATES = 8
_FIRST_CLASSES = 10
_MOST_MASK_CLASSES = 40
_LABEL_KINDS = ("integer", "float", "bool", "enum", "string")
_NAMING_WORDS = frozenset(["class", "classname", "category", "categorie", "synset", "name"])
_ABOUT_WORDS = frozenset(["meta", "metadata", "info"])
_NAMING_ATTRIBUTES = ("class_names", "classes", "label_names", "categories", "names", "labels")


@dataclass(frozen=True)
class Companions:
    """What belongs with the images at `path`. Nothing here fails: an unreadable one is left out."""

    store: Store
    path: str
    _labelled: dict[int, bool] = field(default_factory=dict, init=False)

    def is_labelled(self, count: int) -> bool:
        """Whether there clearly are labels for `count` samples."""
        if count not in self._labelled:
            self._labelled[count] = any(clear for clear, _ in self._label_candidates(count))
        return self._labelled[count]

    def labels(self, count: int) -> list[Labels]:
        """Every sibling that could caption `count` samples, the likeliest first."""
        found = [labels for _, labels in self._label_candidates(count)]
        return [self.named(labels) for labels in found]

    def masks(self, samples: tuple[int, ...], size: tuple[int, int]) -> tuple[Any, Layout] | None:
        """A sibling with a class for each pixel, and its layout."""
        for info in self._siblings:
            said = words.words(info.name) | words.words(parent(info.path))
            assert info.type is not None and info.shape is not None
            is_numbers = info.type.numpy.kind in "biuf" and 0 not in info.shape
            if len(info.shape) < 3 or not is_numbers or not said & (words.MASK | words.LABEL):
                continue
            with if_readable():
                array = self._array(info.path)
                layout = mask_layout(array.shape, samples, size)
                if layout and (said & words.MASK or _holds_classes(array, layout)):
                    return array, layout
        return None

    def attributes_around(self) -> list[Mapping[str, Any]]:
        """Those of the images' group, and then of the file."""
        with if_readable():
            return [self._attributes(path) for path in dict.fromkeys([parent(self.path), "/"])]
        return []

    @cached_property
    def _siblings(self) -> list[NodeInfo]:
        """Datasets of the same split, those whose names have most in common with ours first."""
        group, name = parent(self.path), self.path.rpartition("/")[2]
        paths = self._children(group) if self.path != "/" else []
        if group != "/":  # /images/train goes with /labels/train
            aunts = [path for path in self._children(parent(group)) if path != group]
            kinds = words.LABEL | words.MASK
            paths += [join(aunt, name) for aunt in aunts if _words(aunt) & kinds][:_MOST_CANDIDATES]
        infos = self.store.describe_many([path for path in paths if path != self.path])
        split = words.split_of(name)
        usable = [
            info
            for info in infos
            if info.kind == "dataset" and info.shape and words.split_of(info.name) <= split
        ]
        return sorted(usable, key=lambda info: -len(_words(info.path) & _words(self.path)))

    def _children(self, group: str) -> list[str]:
        with if_readable():
            return [join(group, name) for name in self.store.names(group, limit=_MOST_SIBLINGS)]
        return []

    def _label_candidates(self, count: int) -> Iterator[tuple[bool, Labels]]:
        """Each with whether it clearly holds labels, as opposed to times or serial numbers."""
        fitting = [
            info
            for info in self._siblings
            if info.type and info.type.kind in _LABEL_KINDS and count in (info.shape or ())
            if sum(length > 1 for length in info.shape or ()) <= 2
            if math.prod(info.shape or ()) <= count * MOST_CLASSES
        ]
        fitting.sort(key=lambda info: -self._label_rank(info))
        for info in fitting[:_MOST_CANDIDATES]:
            with if_readable():
                if "DIMENSION_SCALE" in texts(self._attributes(info.path).get("CLASS")) and (
                    not _words(info.path) & (words.LABEL - {"y"})
                ):
                    continue
                array = per_sample(self._array(info.path), count)
                if array is None or (array.ndim == 2 and not is_one_hot(array)):
                    continue
                rank = self._label_rank(info)
                repeats = _repeats(array)
                yield rank >= 2 or (rank == 1 and repeats), Labels(array, info.path)

    def _label_rank(self, info: NodeInfo) -> int:
        said = _words(info.path)
        if parent(info.path) != parent(self.path):
            said |= _words(parent(info.path))
        if said & words.LABEL:
            # "class_names" may happen to be as long as the batch, and "y_position" is no label.
            if said & (words.BOOKKEEPING - words.SERIAL):
                return 0
            return 2 if said & {"name", "list"} else 3
        return 0 if said & words.BOOKKEEPING else 1

    def named(self, labels: Labels) -> Labels:
        """With the names of the classes, if the file has them."""
        if labels.array.dtype.kind not in "biuf":
            return labels
        with if_readable():
            if names := self._enum_names(labels.source):
                return replace(labels, names=names)
            for source, listed in self._class_names(labels):
                return replace(
                    labels, names=names_by_value(listed, labels.array), names_source=source
                )
        return labels

    def _enum_names(self, path: str) -> Mapping[Any, str]:
        stored = self.store.describe(path).type
        if stored is not None and stored.kind == "enum":
            return {value: name for name, value in stored.members.items()}
        attrs = self._attributes(path)
        meanings = " ".join(texts(attrs.get("flag_meanings"))).split()
        return dict(zip(numbers(attrs.get("flag_values")), meanings, strict=False))

    def _class_names(self, labels: Labels) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Lists, each with its own name: on the labels or, for likely labels, anywhere near."""
        places = [labels.source]
        if self._label_rank(self.store.describe(labels.source)) >= 2:
            places += [self.path, parent(self.path), "/"]
        for place in places:
            attrs = self._attributes(place)
            for name in _NAMING_ATTRIBUTES:
                if len(names := _listed(attrs.get(name))) > 1:
                    yield name, names
        for info in self._name_lists(labels) if len(places) > 1 else []:
            yield info.name, texts(np.asarray(self._array(info.path)))

    def _name_lists(self, labels: Labels) -> list[NodeInfo]:
        near = {*self._children(parent(self.path)), *self._children("/")}
        for group in [path for path in near if _words(path) & _ABOUT_WORDS][:_MOST_CANDIDATES]:
            near.update(self._children(group))
        ours = _words(labels.source) - words.LABEL - {"set"} - words.split_of(labels.source)
        lists = [
            info
            for info in self.store.describe_many(
                sorted(path for path in near if _words(path) & (_NAMING_WORDS | words.LABEL))
            )
            if info.type and info.type.kind == "string" and info.shape
            if 1 < math.prod(info.shape) <= MOST_CLASSES
            if not _words(info.path) & (words.BOOKKEEPING | words.IMAGE)
            if math.prod(info.shape) != len(labels) or _words(info.path) >= {"class"}
        ]
        # "fine_labels" goes with "fine_label_names", and a sibling comes before the root's child.
        return sorted(lists, key=lambda info: (-len(_words(info.path) & ours), -len(info.path)))

    def _array(self, path: str) -> Any:
        # Imported here, so that drawing a plain array does not wait for xarray.
        from h5loupe.labelled.arrays import to_dataarray

        return to_dataarray(self.store, path)

    def _attributes(self, path: str) -> Mapping[str, Any]:
        return self.store.attributes(path).readable


def _words(path: str) -> frozenset[str]:
    return words.words(path.rpartition("/")[2])


def _holds_classes(array: Any, layout: Layout) -> bool:
    """A target may as well be a picture, as in denoising."""
    corner = tuple(slice(1 if letter == "N" else 256) for letter in layout.axes)
    found = np.unique(np.asarray(array[corner]).astype(np.float64))
    return len(found) <= _MOST_MASK_CLASSES and bool((found == np.rint(found)).all())


def _repeats(array: Any) -> bool:
    """Classes recur, which serial numbers and measurements do not."""
    if array.ndim == 2:
        return True
    values = np.asarray(array[:256])
    if values.dtype.kind == "f" and (values[np.isfinite(values)] % 1).any():
        return False
    # A temperature recurs too, but classes are numbered from about zero.
    if values.dtype.kind in "iuf" and not (np.abs(values.astype(float)) < _FIRST_CLASSES).any():
        return False
    return 1 < len(set(values.tolist())) < len(values)


def _listed(value: Any) -> tuple[str, ...]:
    """Several texts, or one that holds a JSON list or a list with commas."""
    found = texts(value)
    if len(found) != 1:
        return found
    try:
        return texts(json.loads(found[0]))
    except ValueError, RecursionError:
        return tuple(name.strip() for name in found[0].split(","))
