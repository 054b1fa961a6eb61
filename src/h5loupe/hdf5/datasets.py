"""Say where a dataset's bytes are, and read what cannot be fetched directly."""

import ctypes
import itertools
import math
import os
from array import array
from functools import cache
from typing import Any

import numpy as np
from h5py import h5d, h5g, h5i, h5pl, h5s, h5z

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.packed import Packed
from h5loupe.errors import Error, ReadError
from h5loupe.hdf5 import capi
from h5loupe.hdf5.failures import damage
from h5loupe.hdf5.progress import note_progress
from h5loupe.hdf5.records import (
    Axis,
    Box,
    ChunkIndex,
    Filter,
    Layout,
    Placement,
    Segment,
    Storage,
    Where,
    chunk_grid,
)
from h5loupe.hdf5.session import Found, Session
from h5loupe.hdf5.short_chunks import corners_of, refuse_short_chunks
from h5loupe.hdf5.values import read_dataset, read_fill
from h5loupe.hdf5.virtual import mappings_of, max_shape_of, shape_of

_LAYOUTS: dict[int, Layout] = {
    h5d.COMPACT: "compact",
    h5d.CONTIGUOUS: "contiguous",
    h5d.CHUNKED: "chunked",
    h5d.VIRTUAL: "virtual",
}
_FILTER_NAMES = {
    1: "gzip",
    2: "shuffle",
    3: "fletcher32",
    4: "szip",
    5: "nbit",
    6: "scaleoffset",
    305: "lzo",
    307: "bzip2",
    32000: "lzf",
    32001: "blosc",
    32004: "lz4",
    32008: "bitshuffle",
    32013: "zfp",
    32015: "zstd",
    32019: "jpeg",
    32020: "vbz",
    32026: "blosc2",
}
_FIXED_ARRAY_INDEX = 3
_EXTENSIBLE_ARRAY_INDEX = 4
_MOST_SLOTS = 10_000_000
_POINTER_BYTES = 16
_SMALL_INDEX = 256
_LARGEST_INDEX = 2_000_000
_ELEMENTS_WORTH_A_HYPERSLAB = 64


def storage(session: Session, where: Where) -> Storage:
    found = _find_dataset(session, where)
    return _storage(session, found, found.creation)


def stored_bytes(session: Session, where: Where) -> int:
    return _find_dataset(session, where).id.get_storage_size()


def placement(session: Session, where: Where, with_index: bool) -> Placement:
    found = _find_dataset(session, where)
    creation = found.creation
    shape, kept = shape_of(session, found), _storage(session, found, creation)
    stored = found.type
    place: dict[str, Any] = {"heap_base": _heap_base(found, stored)}
    if session.files.are_the_users:
        holder = session.root(found.file).id
        place["is_mounted"] = h5g.get_objinfo(found.id).fileno != h5g.get_objinfo(holder).fileno
    size = stored.size if place["heap_base"] is None else _POINTER_BYTES
    if shape is None:
        pass
    elif kept.layout == "virtual":
        place["mappings"] = mappings_of(session, found, creation, shape)
    elif kept.layout == "external":
        listed = map(creation.get_external, range(creation.get_external_count()))
        place["segments"] = tuple(Segment(os.fsdecode(name), *rest) for name, *rest in listed)
    elif kept.layout == "contiguous":
        # Unwritten data reports an offset too, if the file has a user block.
        if found.id.get_storage_size() >= max(math.prod(shape) * size, 1):
            place["offset"] = found.id.get_offset()
    elif kept.chunks and with_index and math.prod(chunk_grid(shape, kept.chunks)) <= _SMALL_INDEX:
        place["index"] = _chunk_index(found, creation, shape, _SMALL_INDEX)
    return Placement(shape, stored, kept, found.file, found.address, **place)


def chunk_index(
    session: Session, where: Where, shape: tuple[int, ...], limit: int = _LARGEST_INDEX
) -> ChunkIndex | None:
    """Chunks are numbered by the caller's `shape`: a SWMR writer may have grown it since."""
    found = _find_dataset(session, where)
    return _chunk_index(found, found.creation, shape, limit)


def stored_chunks(
    session: Session, where: Where, shape: tuple[int, ...], numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Their bytes back to back, their sizes and their filter masks. None at any surprise."""
    try:
        found = _find_dataset(session, where)
        if _has_bare_edges(found.creation):
            return None
        chunks, handed = found.creation.get_chunk(), []
        cells = np.unravel_index(numbers, chunk_grid(shape, chunks))
        for corner in (np.transpose(cells) * chunks).tolist():
            note_progress()
            handed.append(found.id.read_direct_chunk(tuple(corner)))
    except Exception:
        return None  # It was never written, or has a fault that a read will report.
    masks, stored = zip(*handed, strict=True)
    sizes = np.fromiter(map(len, stored), np.int64)
    return np.frombuffer(bytearray().join(stored), np.uint8), sizes, np.array(masks)


def fill(session: Session, where: Where) -> np.ndarray:
    return read_fill(_find_dataset(session, where).id, session.target.encoding)


def read(session: Session, where: Where, box: Box) -> np.ndarray | Packed:
    found = _find_dataset(session, where)
    creation = found.creation
    filters = _filters(session, creation)
    chunks = creation.get_chunk() if creation.get_layout() == h5d.CHUNKED else None
    if chunks:
        stored = found.type
        refuse_short_chunks(found.id, stored, chunks, filters, box)
    try:
        return _read_box(session, found, box)
    except Error, MemoryError:
        raise
    except Exception:
        for missing in (each for each in filters if not each.available):
            raise ReadError(
                f"it needs the filter {missing.name} (id {missing.id}), which is not installed. "
                "Install that HDF5 plugin, and name its folder in HDF5_PLUGIN_PATH."
            ) from None
        if chunks:
            _name_the_bad_chunk(session, found, box, chunks)
        raise


def read_if_tiny(session: Session, where: Where) -> np.ndarray | Packed | None:
    """All of a tiny dataset. It may be asked of any object, as a guess."""
    place = placement(session, where, False)
    box = tuple(map(range, place.shape or ()))
    return _read_box(session, session.find(where), box) if place.is_tiny else None


def _find_dataset(session: Session, where: Where) -> Found:
    found = session.find(where)
    if not isinstance(found.id, h5d.DatasetID):
        raise ReadError("it is not a dataset.")
    return found


def _heap_base(found: Found, stored: DataType) -> int | None:
    is_row = stored.kind == "sequence" and stored.base and stored.base.size
    is_text = stored.kind == "string" and not stored.size
    if not (is_row or is_text) or stored.holds("reference"):
        return None
    creation = h5i.get_file_id(found.id).get_create_plist()
    return creation.get_userblock() if creation.get_sizes() == (8, 8) else None


def _storage(session: Session, found: Found, creation: Any) -> Storage:
    layout = "external" if creation.get_external_count() else _LAYOUTS[creation.get_layout()]
    chunks = creation.get_chunk() if layout == "chunked" else None
    limit = max_shape_of(found, creation)
    if chunks is not None and (len(chunks) != len(limit or ()) or 0 in chunks):
        raise ValueError(f"its chunks {chunks} do not fit its shape")
    max_shape = tuple(None if size == h5s.UNLIMITED else size for size in limit or ())
    return Storage(
        layout, chunks, _filters(session, creation), None if limit is None else max_shape
    )


def _filters(session: Session, creation: Any) -> tuple[Filter, ...]:
    filters = []
    for code, _, options, stored_name in map(creation.get_filter, range(creation.get_nfilters())):
        if code >= h5z.FILTER_RESERVED:
            _register_plugins()
        name = _FILTER_NAMES.get(code) or session.decode(stored_name).partition(";")[0]
        filters.append(Filter(code, name or "unnamed", options, h5z.filter_avail(code)))
    return tuple(filters)


@cache
def _register_plugins() -> None:
    """Slow, so done only when one is met.

    hdf5plugin yields to whatever is on the plugin path. Importing netCDF4 puts its own filters
    there, which were built for another libhdf5 and read less.
    """
    folders = [h5pl.get(position) for position in range(h5pl.size())]
    for _ in folders:
        h5pl.remove(0)
    try:
        import hdf5plugin  # noqa: F401
    finally:
        for folder in folders:
            h5pl.append(folder)


def _chunk_index(
    found: Found, creation: Any, shape: tuple[int, ...], limit: int
) -> ChunkIndex | None:
    """None past `limit` chunks, and where only libhdf5 can be trusted to find them."""
    chunks = creation.get_chunk()
    grid = chunk_grid(shape, chunks)
    if math.prod(grid) >= 2**63 or _cannot_be_listed(found, creation, math.prod(grid)):
        return None
    listed = array("Q")
    width = len(shape) + 3

    def collect(chunk: Any) -> bool | None:
        listed.extend(chunk[0])
        listed.extend(chunk[1:])
        note_progress()
        return len(listed) > limit * width or None

    if found.id.chunk_iter(collect):
        return None
    table = np.asarray(listed).astype(np.int64).reshape(-1, width)
    corners, (skipped, offsets, sizes) = table[:, :-3], table[:, -3:].T
    if ((corners < 0) | (corners >= shape)).any():
        return None
    numbers = np.ravel_multi_index(
        tuple((corners // chunks).T), grid if len(table) else (1,) * len(shape)
    )
    order = numbers.argsort()
    return ChunkIndex(numbers[order], offsets[order], sizes[order], skipped[order])


def _cannot_be_listed(found: Found, creation: Any, slots: int) -> bool:
    """The rare layouts on which `chunk_iter` misleads or stalls. h5py cannot tell us of them."""
    index_type = ctypes.c_int()
    try:
        if _has_bare_edges(creation):
            return True
        capi.H5Dget_chunk_index_type(found.id.id, ctypes.byref(index_type))
    except ReadError:
        return True
    # Every slot of an array index is visited, with no sign of progress for the empty ones.
    if index_type.value in (_FIXED_ARRAY_INDEX, _EXTENSIBLE_ARRAY_INDEX) and slots > _MOST_SLOTS:
        return True
    # An array index that grows along any axis but the first reports wrong positions.
    return (
        index_type.value == _EXTENSIBLE_ARRAY_INDEX
        and found.id.get_space().get_simple_extent_dims(True)[0] != h5s.UNLIMITED
    )


def _has_bare_edges(creation: Any) -> bool:
    """Whether edge chunks are stored unfiltered, though their filter masks are clear."""
    options = ctypes.c_uint()
    capi.H5Pget_chunk_opts(creation.id, ctypes.byref(options))
    return bool(options.value)


def _read_box(session: Session, found: Found, box: Box) -> np.ndarray | Packed:
    space, shape = found.id.get_space(), tuple(map(len, box))
    slabs = [_slabs(axis) for axis in box]
    count = math.prod(map(len, slabs))
    if count > 1 and count * _ELEMENTS_WORTH_A_HYPERSLAB > math.prod(shape):
        points = np.stack(np.meshgrid(*box, indexing="ij"), axis=-1)
        space.select_elements(points.reshape(-1, len(box)))
    elif box:
        space.select_none()
        for slab in itertools.product(*slabs):
            start, length, step = zip(*((s.start, len(s), s.step) for s in slab), strict=True)
            space.select_hyperslab(start, length, step, op=h5s.SELECT_OR)
    return read_dataset(found.id, space, shape, session.target.encoding)


def _slabs(axis: Axis) -> list[range]:
    if isinstance(axis, range):
        return [axis]
    breaks = np.flatnonzero(np.diff(axis) > 1)
    firsts, lasts = axis[np.r_[0, breaks + 1]], axis[np.r_[breaks, -1]]
    return list(map(range, firsts.tolist(), (lasts + 1).tolist(), strict=True))


def _name_the_bad_chunk(session: Session, found: Found, box: Box, chunks: tuple[int, ...]) -> None:
    for corner in corners_of(box, chunks):
        try:
            _read_box(session, found, tuple(range(start, start + 1) for start in corner))
        except OSError as cause:
            raise ReadError(f"the chunk at {corner} is bad: {damage(cause)}") from None
