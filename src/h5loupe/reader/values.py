"""From a selection to its values: choose the way that the dataset's storage calls for."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from h5loupe import limits
from h5loupe.dtypes.packed import decode_as
from h5loupe.errors import AccessError, Error, FieldError, LimitError, MissingFileError, ReadError
from h5loupe.hdf5.failures import explain
from h5loupe.hdf5.memory import check_fits, too_large
from h5loupe.hdf5.messages import Answer
from h5loupe.hdf5.records import Box, ChunkIndex, Placement, Where, chunk_grid
from h5loupe.reader import codecs
from h5loupe.reader.buffers import allocate
from h5loupe.reader.cache import metadata
from h5loupe.reader.chunked import ChunkedArray
from h5loupe.reader.contiguous import Bytes, RowMajor, as_bytes, read_contiguous
from h5loupe.reader.external import external_bytes
from h5loupe.reader.heap import POINTER, Heap, OddHeapError
from h5loupe.reader.kept_chunks import KeptChunks
from h5loupe.reader.plan import Piece, count_enclosed, count_touched, pieces
from h5loupe.reader.selection import Selection, ascending, take
from h5loupe.reader.sources import LocalSource
from h5loupe.reader.stored_chunks import HandedChunks, IndexedChunks, WithheldError
from h5loupe.reader.virtual import read_virtual
from h5loupe.reader.visit import Visit

_PIECE_BYTES = 2**22
_FIRST_OBJECTS = 256
_MOST_OBJECTS = 2**15
_PIECES_AT_ONCE = 64
_PIECES_WORTH_SHARING = 8
_CHUNKS_PER_PIECE = 1000
_INDEXED_CHUNKS_PER_REQUEST = 300
"""Listing this many chunks costs about as much as one read through the worker."""
_ALWAYS_INDEXED = 5000
_SPARSE_INDEXES = (2**13, 2**17)


def read_selection(visit: Visit, path: str, place: Placement, selection: Selection) -> np.ndarray:
    dtype = place.type.numpy
    if selection.fields:
        dtype = _fields_dtype(visit.target.name(path), dtype, selection.fields)
    check_fits(path, selection.shape, dtype)
    box, order = ascending(selection.axes)
    try:
        out = allocate(tuple(map(len, box)), dtype)
        if out.size and selection.fields:
            _read_fields(visit, path, place, box, selection.fields, out)
        elif out.size:
            read_box(visit, path, place, box, out)
        if order is not None:
            out = np.ascontiguousarray(take(out, order))
        return out.reshape(selection.shape + out.shape[len(box) :])
    except Error:
        raise
    except MemoryError:
        raise too_large(path, "needs more memory than this process may use") from None
    except (ValueError, OverflowError) as cause:
        raise explain(visit.target.name(path), cause) from cause


def read_box(
    visit: Visit, where: Where, place: Placement, box: Box, out: np.ndarray, depth: int = 0
) -> None:
    """Fill `out` with the values of a box that is not empty."""
    if place.storage.layout == "virtual":
        read_virtual(visit, where, place, box, out, partial(read_box, depth=depth + 1), depth)
        return
    # libhdf5 is the quicker at many strings. A remote heap is best read through its cached blocks.
    follows_pointers = place.type.kind == "sequence" and visit.source.is_local
    read_stored = _direct_reader(visit, where, place, box, follows_pointers)
    if read_stored is None:
        _read_in_libhdf5(visit, where, place, box, out)
        return
    try:
        if place.type.stored_numpy is not None:
            read_stored(box, out)
            return
        stored = _stored_dtype(place)
        most = _PIECE_BYTES // stored.itemsize if place.type.size else _MOST_OBJECTS
        for piece in _pieces_of(place, box, most):
            raw = np.empty(tuple(map(len, piece.box)), stored)
            read_stored(piece.box, raw)
            out[piece.put] = _decoded(visit, place, raw)
    except OddHeapError, WithheldError:
        _read_in_libhdf5(visit, where, place, box, out)
    except (ReadError, MissingFileError, AccessError, LimitError) as cause:
        raise explain(visit.target.name(where), cause) from None


def read_pointers(visit: Visit, path: str, span: slice, place: Placement) -> np.ndarray | None:
    """Where elements of a vector lie in the heap. None if that cannot be read without libhdf5."""
    if not (place.shape and place.is_heap_vector):
        return None
    box = (range(place.shape[0])[span],)
    if not box[0] or not (read_stored := _direct_reader(visit, path, place, box, True)):
        return None
    raw = np.empty(len(box[0]), _stored_dtype(place))
    with suppress(WithheldError):
        read_stored(box, raw)
        return raw.view(POINTER)
    return None


def _decoded(visit: Visit, place: Placement, raw: np.ndarray) -> np.ndarray:
    encoding = visit.target.encoding
    if place.heap_base is not None and place.type.base:
        heap = Heap(*bytes_of(visit, place), place.heap_base)
        return heap.rows(raw.ravel().view(POINTER), place.type.base, encoding).reshape(raw.shape)
    return decode_as(as_bytes(raw).reshape(raw.size, -1), place.type, encoding, raw.shape)


def _direct_reader(
    visit: Visit, where: Where, place: Placement, box: Box, follows_pointers: bool
) -> Callable[[Box, np.ndarray], None] | None:
    """A function that fetches stored elements without libhdf5, if there can be one."""
    is_self_contained, shape = place.type.is_self_contained, place.shape or ()
    if place.storage.layout == "external":
        if not is_self_contained:
            raise ReadError(
                f"{visit.target.name(where)} keeps pointers in a raw file, which h5loupe cannot "
                "check. Copy the data into the file with h5repack."
            )
        array = RowMajor(0, shape, _stored_dtype(place))
        return partial(read_contiguous, external_bytes(visit, place), array)
    is_in_heap = place.heap_base is not None and follows_pointers
    if not visit.is_on_disk or place.is_mounted or not (is_self_contained or is_in_heap):
        return None
    if place.offset is not None:
        array = RowMajor(place.offset, shape, _stored_dtype(place))
        return partial(read_contiguous, bytes_of(visit, place)[0], array)
    chunks, filters = place.storage.chunks, place.storage.filters
    if not chunks or not codecs.is_supported(filters):
        return None
    count = math.prod(chunk_grid(shape, chunks))
    if index := index_if_useful(visit, where, place, count_touched(box, chunks)):
        # Unwritten chunks are filled with a value, for which raw elements have no place.
        is_direct = len(index.numbers) == count or place.type.stored_numpy is not None
    else:
        is_direct = bool(filters) and count < 2**63 and not visit.in_process
    return _chunked_array(visit, where, place, index).read if is_direct else None


def _stored_dtype(place: Placement) -> np.dtype:
    stored = place.type.stored_numpy
    return np.dtype(f"V{place.type.size or POINTER.itemsize}") if stored is None else stored


def _pieces_of(place: Placement, box: Box, elements: int) -> Iterator[Piece]:
    cells = place.storage.chunks or (1,) * len(box)
    return pieces(box, cells, lambda part: math.prod(map(len, part)) <= elements)


def bytes_of(visit: Visit, place: Placement) -> tuple[Bytes, int]:
    """The file that holds the dataset, and its size."""
    source = LocalSource(place.file) if place.file else visit.source
    version = source.version() if place.file or visit.met_swmr_writer else visit.version
    fetch = partial(source.read_into, version)
    return Bytes(fetch, source.batch_bytes, source.gap_bytes), version.size


def index_if_useful(
    visit: Visit, where: Where, place: Placement, touched: int
) -> ChunkIndex | None:
    """Index a dataset of very many chunks only once reading without it has cost as much."""
    chunks = place.storage.chunks
    if not chunks or not codecs.is_supported(place.storage.filters):
        return None
    if place.index is not None:
        return place.index
    count = math.prod(chunk_grid(place.shape or (), chunks))
    key = (visit.source.location, visit.version, where, "chunks read unindexed")
    paid = (metadata.get(key) or 0) + _INDEXED_CHUNKS_PER_REQUEST + 4 * touched
    metadata.put(key, paid, 200)
    if count <= max(paid, _ALWAYS_INDEXED):
        return visit.ask("chunk_index", where, place.shape)
    # Few of them may have been written.
    affordable = [limit for limit in _SPARSE_INDEXES if limit <= paid]
    return visit.ask("chunk_index", where, place.shape, affordable[-1]) if affordable else None


def _chunked_array(
    visit: Visit, where: Where, place: Placement, index: ChunkIndex | None
) -> ChunkedArray:
    chunk_bytes = _check_chunk_size(visit, where, place)
    source, size = bytes_of(visit, place)
    fills: list[np.ndarray] = []

    def fill() -> np.ndarray:
        if not fills:
            fills.append(visit.ask("fill", where))
        return fills[0]

    assert place.shape is not None and place.storage.chunks
    handed = HandedChunks(visit, where, place.shape, chunk_bytes)
    return ChunkedArray(
        source,
        IndexedChunks(source, size, index) if index else handed,
        place.shape,
        place.storage.chunks,
        _stored_dtype(place),
        place.storage.filters,
        fill,
        KeptChunks(visit, place),
    )


def _read_in_libhdf5(
    visit: Visit, where: Where, place: Placement, box: Box, out: np.ndarray
) -> None:
    # Asked for like a description, so that a loop over many such datasets is read ahead.
    is_tiny_whole = visit.may_cache and place.is_tiny and tuple(map(len, box)) == place.shape
    if is_tiny_whole and (values := visit.ask("read_if_tiny", where)) is not None:
        out[...] = values
        return
    chunks, size = place.storage.chunks, max(place.type.size, place.type.numpy.itemsize)
    chunk_bytes = _check_chunk_size(visit, where, place)
    most_chunks = max(min(_CHUNKS_PER_PIECE, _PIECE_BYTES // max(chunk_bytes, 1)), 1)
    # An element of variable length may be a word or a photograph: start small, and learn.
    is_variable = not place.type.size
    most = _FIRST_OBJECTS if is_variable else _PIECE_BYTES // size
    failures: list[Error] = []

    def fits(part: Box) -> bool:
        few_chunks = not chunks or count_enclosed(part, chunks) <= most_chunks
        return few_chunks and math.prod(map(len, part)) <= most

    def deliver(number: int, answer: Answer, size: int) -> None:
        nonlocal most
        if isinstance(answer.value, Error):
            failures.append(answer.value)
            return
        target = out[batch[number].put]
        target[...] = answer.value
        if is_variable:
            fitting = target.size * _PIECE_BYTES // (4 * size + 1)
            most = min(max(fitting, 1), 16 * most, _MOST_OBJECTS)

    parts = pieces(box, chunks if chunks and not is_variable else (1,) * len(box), fits)
    while batch := list(itertools.islice(parts, 1 if most <= _FIRST_OBJECTS else _PIECES_AT_ONCE)):
        calls = [("read", (where, part.box)) for part in batch]
        run = visit.run_shared if len(calls) >= _PIECES_WORTH_SHARING else visit.run
        run(calls, deliver, bytes_per_call=chunk_bytes, stop=lambda: bool(failures))
        if failures:
            raise failures[0]


def _read_fields(
    visit: Visit, path: str, place: Placement, box: Box, fields: tuple[str, ...], out: np.ndarray
) -> None:
    """A piece at a time, so that one column of a wide table needs only that column's memory."""
    dtype = place.type.numpy
    for piece in _pieces_of(place, box, 4 * _PIECE_BYTES // dtype.itemsize):
        records = np.empty(tuple(map(len, piece.box)), dtype)
        read_box(visit, path, place, piece.box, records)
        out[piece.put] = records[fields[0] if len(fields) == 1 else list(fields)]


def _fields_dtype(subject: str, dtype: np.dtype, fields: tuple[str, ...]) -> np.dtype:
    names = dtype.names or ()
    for name in fields:
        if name not in names:
            known = f"Its fields are {', '.join(map(repr, names))}." if names else "It has none."
            raise FieldError(f"{subject} has no field {name!r}. {known}")
        if fields.count(name) > 1:
            raise FieldError(f"The field {name!r} of {subject} is named twice. Name it once.")
    return dtype[fields[0]] if len(fields) == 1 else np.dtype([(n, dtype[n]) for n in fields])


def _check_chunk_size(visit: Visit, where: Where, place: Placement) -> int:
    """The bytes that one chunk decodes to; 0 if it needs no decoding."""
    if not place.storage.filters or not place.storage.chunks:
        return 0
    size = math.prod(place.storage.chunks) * (place.type.size or 16)
    if size > limits.chunk_bytes:
        raise LimitError(
            f"{visit.target.name(where)} was not read: each chunk decodes to {size:,} bytes, and "
            f"the limit is {limits.chunk_bytes:,}. To read it, raise h5loupe.limits.chunk_bytes."
        )
    return size
