"""Whatever a user passes as numbers or as images, in the forms that the layers below take."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from h5loupe.analysis.numbers import is_numeric
from h5loupe.api import opening
from h5loupe.api.nodes import Group, Node
from h5loupe.errors import ArgumentError, ConversionError
from h5loupe.labelled.attributes import texts
from h5loupe.labelled.images.batch import Batch
from h5loupe.labelled.images.groups import Members, find_members
from h5loupe.labelled.images.guess import GroupSource, ImageSource, source_of
from h5loupe.labelled.images.labels import Labels, names_by_value, per_sample
from h5loupe.labelled.images.layout import ADVICE, ENCODED, Layout, mask_layout, parse_layout
from h5loupe.labelled.images.recognition import stated_size, stored_at
from h5loupe.render.text import natural_order, printable


def array_of(value: Any) -> Any:
    """A DataArray or a dask array, still lazy, or else a NumPy array."""
    value = _as_node(value)
    if isinstance(value, Node):
        from h5loupe.labelled.arrays import to_dataarray

        return to_dataarray(value.store, value.path, warn=True)
    if isinstance(value, str | os.PathLike | Mapping):
        raise ConversionError(
            f"A {type(value).__name__} is not an array. "
            "Give one dataset, such as h5loupe.open(file)['images']."
        )
    if hasattr(value, "to_delayed") or (hasattr(value, "dims") and hasattr(value, "encoding")):
        return value
    if np.ma.isMaskedArray(value) and is_numeric(value.dtype):
        return (
            np.where(np.ma.getmaskarray(value), np.nan, value.data)
            if value.mask.any()
            else value.data
        )
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, list | tuple) and value and isinstance(value[0], bytes):
        return np.fromiter(value, object)
    try:
        return np.asarray(value)
    except ValueError:  # images of different sizes
        return np.fromiter(map(np.asarray, value), object)


def describe(array: Any) -> str:
    """For a message: where the array is from, its shape and its type."""
    origin = stored_at(array)
    what = printable(origin[1]) if origin else "The array"
    return f"{what} (shape {array.shape}, type {array.dtype})"


def group_source(members: Members) -> GroupSource:
    return GroupSource(members, natural_order(members.names()))


def images_of(value: Any) -> ImageSource:
    value = _as_node(value)
    if not isinstance(value, Group):
        return source_of(array_of(value))
    members = find_members(value.store, value.path)
    if members is None:
        raise ConversionError(
            f"{printable(value.path)} is a group whose children are not one image each. "
            "Choose a dataset in it."
        )
    return group_source(members)


def layout_of(source: ImageSource, layout: str | None) -> Layout:
    """The layout that was named, or else the guess."""
    array = source.array
    if layout is not None and is_numeric(array.dtype):
        found = parse_layout(layout, array.shape, stated_size(array))
        if not found.is_uniform or 0 not in found.image_shape(array.shape):
            return found
    elif layout == ENCODED:
        return Layout("N" * array.ndim)
    elif source.guess:
        return source.guess.layout
    raise ArgumentError(f"{describe(array)} cannot be images. {ADVICE}")


def batch_of(
    images: Any,
    layout: str | None,
    labels: Any = False,
    class_names: Any = None,
    masks: Any = False,
) -> Batch:
    """For `labels` and `masks`, None or True finds them in the file, and False does without."""
    source = images_of(images)
    chosen = layout_of(source, layout)
    batch = source.batch(chosen, masked=masks is None or masks is True)
    if not (masks is None or isinstance(masks, bool)):
        batch = replace(batch, masks=_given_masks(masks, batch))
    found = None
    if labels is None or labels is True:
        found = next(iter(source.labels(chosen)), None)
    elif labels is not False:
        found = _given_labels(labels, batch)
    if found and class_names is not None:
        found = replace(found, names=_given_names(class_names, found))
    return replace(batch, labels=found)


def _as_node(value: Any) -> Any:
    h5py = sys.modules.get("h5py")
    if h5py and isinstance(value, h5py.HLObject) and value.name is not None:
        return opening.open(value)
    return value


def _given_labels(labels: Any, batch: Batch) -> Labels:
    array = array_of(labels)
    if array.shape == batch.sample_shape and array.ndim != 1:
        array = np.asarray(array).reshape(-1)
    for count in (len(batch), *batch.sample_shape[:1]):
        if (fitted := per_sample(array, count)) is not None:
            companions = source_of(array).companions
            found = Labels(fitted, companions.path if companions else "labels")
            return companions.named(found) if companions else found
    raise ArgumentError(
        f"labels has the shape {array.shape}, but there are {len(batch):,} images. "
        "Give one label for each, or one-hot rows."
    )


def _given_names(class_names: Any, labels: Labels) -> Mapping[Any, str]:
    if isinstance(class_names, Mapping):
        return {value: str(name) for value, name in class_names.items()}
    names: Sequence[str] = texts(np.asarray(array_of(class_names)))
    if not names:
        raise ArgumentError("class_names must be a list of texts, or a dict from label to text.")
    return names_by_value(names, labels.array)


def _given_masks(masks: Any, batch: Batch) -> Batch:
    array = array_of(masks)
    if array.dtype == object and array.shape == batch.sample_shape:
        return Batch(array, Layout("N" * array.ndim))
    size = batch.image_shape and batch.image_shape[:2]
    layout = mask_layout(array.shape, batch.sample_shape, size)
    if layout is None or not is_numeric(array.dtype):
        raise ArgumentError(
            f"masks has the shape {array.shape}, but the images need "
            f"{(*batch.sample_shape, *(size or ('H', 'W')))}: a class for each pixel."
        )
    return Batch(array, layout)
