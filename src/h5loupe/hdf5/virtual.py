"""The shape and the mappings of a virtual dataset.

libhdf5 is not asked for either the extent or the values: it would open the sources wherever they
are, and read a missing one as fill values.
"""

import itertools
import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from h5py import h5d, h5s

from h5loupe.errors import BrokenLinkError, MissingFileError, PathError, ReadError
from h5loupe.hdf5.progress import note_progress
from h5loupe.hdf5.records import Axis, Box, Elsewhere, Mapping, Mappings
from h5loupe.hdf5.session import Found, Session


class _Stripes(NamedTuple):
    """One axis of a regular hyperslab. Its count or its block may be unlimited."""

    start: int
    stride: int
    repeats: int
    block: int

    @property
    def is_endless(self) -> bool:
        return h5s.UNLIMITED in (self.repeats, self.block)

    def position(self, ordinal: Any) -> Any:
        if self.block == h5s.UNLIMITED:
            return self.start + ordinal
        return self.start + ordinal // self.block * self.stride + ordinal % self.block

    def count_below(self, extent: int) -> int:
        room = max(extent - self.start, 0)
        if self.block == h5s.UNLIMITED:
            return room
        return room // self.stride * self.block + min(room % self.stride, self.block)

    def indices(self, first: int, stop: int) -> Axis:
        if self.repeats == 1 or self.stride == self.block:
            return range(self.start + first, self.start + stop)
        if self.block == 1:
            return range(self.position(first), self.position(stop), self.stride)
        return self.position(np.arange(first, stop))


class _Growing(NamedTuple):
    """A mapping that grows along `axis`, with its source or with a numbered series of sources."""

    region: list[_Stripes]
    axis: int
    source: Elsewhere
    source_space: Any

    @property
    def is_series(self) -> bool:
        return _numbered(self.source, 0) != _numbered(self.source, 1)


def shape_of(session: Session, found: Found, depth: int = 0) -> tuple[int, ...] | None:
    """The shape of any dataset."""
    if found.id.get_offset() is None:
        creation = found.creation
        if creation.get_layout() == h5d.VIRTUAL and creation.get_virtual_count():
            return _virtual_shape(session, found, creation, depth)
    return found.stored_shape


def max_shape_of(found: Found, creation: Any) -> tuple[int, ...] | None:
    is_mapped = creation.get_layout() == h5d.VIRTUAL and creation.get_virtual_count()
    space = creation.get_virtual_vspace(0) if is_mapped else found.id.get_space()
    return space.get_simple_extent_dims(True)


def mappings_of(session: Session, found: Found, creation: Any, shape: tuple[int, ...]) -> Mappings:
    parts: list[Mapping] = []
    for space, source, source_space in _declared(session, found, creation):
        if growing := _growing(space, source, source_space):
            parts.extend(_grown(session, growing, shape[growing.axis]))
        else:
            whole = tuple(map(range, shape))
            parts.append(Mapping(_box(space) or whole, _numbered(source, 0), _box(source_space)))
    parts = [part for part in parts if all(map(len, part.region))]
    first, last = (
        np.array([[axis[end] for axis in part.region] for part in parts], np.int64)
        for end in (0, -1)
    )
    corners = (len(parts), len(shape))
    return Mappings(tuple(parts), first.reshape(corners), last.reshape(corners))


def _declared(
    session: Session, found: Found, creation: Any
) -> Iterator[tuple[Any, Elsewhere, Any]]:
    for index in range(creation.get_virtual_count()):
        note_progress()
        space = creation.get_virtual_vspace(index)
        if space.get_select_type() != h5s.SEL_NONE:
            file = os.fsdecode(creation.get_virtual_filename(index))
            path = session.decode(os.fsencode(creation.get_virtual_dsetname(index)))
            yield space, Elsewhere(found.file, file, path), creation.get_virtual_srcspace(index)


def _virtual_shape(session: Session, found: Found, creation: Any, depth: int) -> tuple[int, ...]:
    stored = creation.get_virtual_vspace(0).shape
    if depth > session.target.link_depth or not _has_endless_mapping(creation):
        return stored
    needed, grows = [0] * len(stored), set()
    absent = None
    for space, source, source_space in _declared(session, found, creation):
        if growing := _growing(space, source, source_space):
            grows.add(growing.axis)
            count = _available(session, growing, depth)
            ends = [
                0 if s.is_endless else s.position(s.repeats * s.block - 1) + 1
                for s in growing.region
            ]
            if count is None:
                # Keep the stored extent, so that a read reports the missing source.
                ends[growing.axis] = stored[growing.axis]
                absent = _numbered(growing.source, 0)
            elif count:
                ends[growing.axis] = growing.region[growing.axis].position(count - 1) + 1
        else:
            ends = [last + 1 for last in space.get_select_bounds()[1]] if stored else []
        needed = list(map(max, needed, ends, strict=True))
    if absent and not all(needed[axis] for axis in grows):
        raise MissingFileError(f"its source {absent} is missing. Put it beside the file.")
    return tuple(needed[axis] if axis in grows else size for axis, size in enumerate(stored))


def _has_endless_mapping(creation: Any) -> bool:
    for index in range(creation.get_virtual_count()):
        note_progress()
        if any(axis.is_endless for axis in _stripes(creation.get_virtual_vspace(index)) or ()):
            return True
    return False


def _available(session: Session, growing: _Growing, depth: int) -> int | None:
    """How many positions along the growing axis the sources fill; None if there is no source."""
    if growing.is_series:
        for number in itertools.count():
            if _find(session, _numbered(growing.source, number)) is None:
                return number * growing.region[growing.axis].block or None
    source = _find(session, _numbered(growing.source, 0))
    if source is None:
        return None
    shape = shape_of(session, source, depth + 1) or ()
    stripes = _stripes(growing.source_space) or []
    return next(s.count_below(n) for s, n in zip(stripes, shape, strict=True) if s.is_endless)


def _grown(session: Session, growing: _Growing, extent: int) -> Iterator[Mapping]:
    stripes = growing.region[growing.axis]
    count = stripes.count_below(extent)
    if growing.is_series:
        for number, first in enumerate(range(0, count, stripes.block)):
            note_progress()
            region = _clipped(growing.region, first, first + stripes.block)
            yield Mapping(region, _numbered(growing.source, number), _box(growing.source_space))
        return
    available = _available(session, growing, 0)
    count = count if available is None else min(count, available)
    source_region = _clipped(_stripes(growing.source_space) or [], 0, count)
    yield Mapping(_clipped(growing.region, 0, count), _numbered(growing.source, 0), source_region)


def _find(session: Session, source: Elsewhere) -> Found | None:
    try:
        return session.find(source)
    except MissingFileError, BrokenLinkError, PathError:
        return None


def _numbered(source: Elsewhere, number: int) -> Elsewhere:
    """Fill in the patterns of a name: %b is the number in the series, and %% is a percent sign."""

    def fill(name: str) -> str:
        return re.sub("%([b%])", lambda match: str(number) if match[1] == "b" else "%", name)

    return Elsewhere(source.holder, fill(source.file), fill(source.path))


def _growing(space: Any, source: Elsewhere, source_space: Any) -> _Growing | None:
    region = _stripes(space) or []
    axes = [axis for axis, stripes in enumerate(region) if stripes.is_endless]
    return _Growing(region, axes[0], source, source_space) if axes else None


def _stripes(space: Any) -> list[_Stripes] | None:
    if space.get_select_type() == h5s.SEL_HYPERSLABS and space.is_regular_hyperslab():
        return [_Stripes(*axis) for axis in zip(*space.get_regular_hyperslab(), strict=True)]
    return None


def _clipped(region: list[_Stripes], first: int, stop: int) -> Box:
    return tuple(
        s.indices(first, stop) if s.is_endless else s.indices(0, s.repeats * s.block)
        for s in region
    )


def _box(space: Any) -> Box | None:
    """The selected indices; None when all are."""
    if space.get_select_type() == h5s.SEL_ALL:
        return None
    if region := _stripes(space):
        return _clipped(region, 0, 0)
    corners = space.get_select_hyper_blocklist().astype(np.int64)
    box = tuple(
        np.unique(np.concatenate([np.arange(a, b + 1) for a, b in np.unique(ends, axis=0)]))
        for ends in corners.transpose(2, 0, 1)
    )
    if math.prod(map(len, box)) != space.get_select_npoints():
        raise ReadError(
            "it maps a region that is not a grid of rows and columns, which h5loupe cannot "
            "check. Open its source files instead."
        )
    return box
