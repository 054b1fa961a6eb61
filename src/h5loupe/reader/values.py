"""From a selection to its values: choose the way that the dataset's storage calls for."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from h5loupe import limits
from h5loupe.errors import Error, FieldError, LimitError, ReadError
from h5loupe.hdf5.failures import explain
from h5loupe.hdf5.messages import Answer
from h5loupe.hdf5.records import Box, ChunkIndex, Placement, Where
from h5loupe.reader.cache import metadata
from h5loupe.reader.contiguous import Bytes, RowMajor, read_contiguous
from h5loupe.reader.external import external_bytes
from h5loupe.reader.memory import check_fits, too_large
from h5loupe.reader.plan import count_enclosed, count_touched, pieces
from h5loupe.reader.selection import Selection, ascending, take
from h5loupe.reader.sources import LocalSource
from h5loupe.reader.virtual import read_virtual
from h5loupe.reader.visit import Visit

_PIECE_BYTES = 2**22
_OBJECTS_PER_PIECE = 2**14
_CHUNKS_PER_PIECE = 1000
_INDEXED_CHUNKS_PER_REQUEST = 300
"""Listing this many chunks costs about as much as one read through the worker."""


def placement_of(visit: Visit, where: Where) -> Placement:
    return visit.ask("placement", where, not visit.in_process)


def read_selection(visit: Visit, path: str, place: Placement, selection: Selection) -> np.ndarray:
    dtype = place.type.numpy
    if selection.fields:
        dtype = _fields_dtype(visit.target.name(path), dtype, selection.fields)
    check_fits(path, selection.shape, dtype)
    box, order = ascending(selection.axes)
    try:
        out = np.empty(tuple(map(len, box)), dtype)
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
    layout, stored = place.storage.layout, place.type.stored_numpy
    assert place.shape is not None
    if layout == "virtual":
        read_virtual(visit, where, place, box, out, partial(read_box, depth=depth + 1), depth)
    elif layout == "external":
        _read_external(visit, where, place, box, out)
    elif stored is None or visit.in_process:
        _read_in_libhdf5(visit, where, place, box, out)
    elif place.offset is not None:
        source, _ = _bytes_of(visit, place)
        array = RowMajor(place.offset, place.shape, stored)
        _about(visit, where, partial(read_contiguous, source, array, box, out))
    elif layout == "chunked" and (index := _index_if_useful(visit, where, place, box)):
        _read_chunks(visit, where, place, index, box, out)
    else:
        _read_in_libhdf5(visit, where, place, box, out)


def _about(visit: Visit, where: Where, work: Callable[[], None]) -> None:
    """Put the dataset's name in front of an error from code that does not know it."""
    try:
        work()
    except (ReadError, FileNotFoundError, PermissionError) as cause:
        raise explain(visit.target.name(where), cause) from None


def _bytes_of(visit: Visit, place: Placement) -> tuple[Bytes, int]:
    """The file that holds the dataset, and its size."""
    source = LocalSource(place.file) if place.file else visit.source
    version = source.version() if place.file or visit.met_swmr_writer else visit.version
    fetch = partial(source.read_into, version)
    return Bytes(fetch, source.batch_bytes, source.gap_bytes), version.size


def _index_if_useful(visit: Visit, where: Where, place: Placement, box: Box) -> ChunkIndex | None:
    """Index a dataset of very many chunks only once reading without it has cost as much."""
    from h5loupe.reader import codecs

    if not codecs.is_supported(place.storage.filters):
        return None
    if place.index is not None:
        return place.index
    chunks = place.storage.chunks or ()
    key = (visit.source.location, visit.version, where, "chunks read unindexed")
    paid = (metadata.get(key) or 0) + _INDEXED_CHUNKS_PER_REQUEST + 4 * count_touched(box, chunks)
    metadata.put(key, paid, 200)
    if paid < count_enclosed(tuple(map(range, place.shape or ())), chunks):
        return None
    return visit.ask("chunk_index", where)


def _read_chunks(
    visit: Visit, where: Where, place: Placement, index: ChunkIndex, box: Box, out: np.ndarray
) -> None:
    from h5loupe.reader.chunked import ChunkedArray

    _check_chunk_size(visit, where, place)
    fills: list[np.ndarray] = []

    def fill() -> np.ndarray:
        if not fills:
            fills.append(visit.ask("fill", where))
        return fills[0]

    holder = visit.seen.get(place.file)
    may_cache = visit.may_cache and (holder is None or holder.settled)
    key = (visit.source.location, visit.version, holder, visit.target, where) if may_cache else None
    assert place.shape is not None and place.storage.chunks and place.type.stored_numpy is not None
    array = ChunkedArray(
        *_bytes_of(visit, place),
        index,
        place.shape,
        place.storage.chunks,
        place.type.stored_numpy,
        place.storage.filters,
        fill,
        key,
    )
    _about(visit, where, partial(array.read, box, out))


def _read_in_libhdf5(
    visit: Visit, where: Where, place: Placement, box: Box, out: np.ndarray
) -> None:
    chunks = place.storage.chunks
    chunk_bytes = _check_chunk_size(visit, where, place)
    most = _OBJECTS_PER_PIECE if out.dtype.hasobject else _PIECE_BYTES // place.type.numpy.itemsize
    most_chunks = min(_CHUNKS_PER_PIECE, _PIECE_BYTES // max(chunk_bytes, 1))

    def fits(part: Box) -> bool:
        return math.prod(map(len, part)) <= most and (
            not chunks or count_enclosed(part, chunks) <= max(most_chunks, 1)
        )

    parts = list(pieces(box, chunks or (1,) * len(box), fits))
    failures: list[Error] = []

    def deliver(number: int, answer: Answer, size: int) -> None:
        if isinstance(answer.value, Error):
            failures.append(answer.value)
        else:
            out[parts[number].put] = answer.value

    calls = [(where, part.box) for part in parts]
    visit.run("read", calls, deliver, chunk_bytes, stop=lambda: bool(failures))
    if failures:
        raise failures[0]


def _read_external(visit: Visit, where: Where, place: Placement, box: Box, out: np.ndarray) -> None:
    stored, size = place.type.stored_numpy, place.type.size
    if not size:
        raise ReadError(
            f"{visit.target.name(where)} keeps variable-length data in a raw file, which h5loupe "
            "cannot check. Copy it into the file with h5repack."
        )
    raw = out if stored is not None else np.empty(tuple(map(len, box)), f"V{size}")
    array = RowMajor(0, place.shape or (), raw.dtype if stored is None else stored)
    _about(visit, where, partial(read_contiguous, external_bytes(visit, place), array, box, raw))
    if stored is None:
        answers: list[Answer] = []
        visit.run("convert", [(where, raw)], lambda _, answer, __: answers.append(answer))
        if isinstance(answers[0].value, Error):
            raise answers[0].value
        out[...] = answers[0].value


def _read_fields(
    visit: Visit, path: str, place: Placement, box: Box, fields: tuple[str, ...], out: np.ndarray
) -> None:
    """A piece at a time, so that one column of a wide table needs only that column's memory."""
    dtype = place.type.numpy
    cells = place.storage.chunks or (1,) * len(box)
    most = 4 * _PIECE_BYTES // dtype.itemsize
    for piece in pieces(box, cells, lambda part: math.prod(map(len, part)) <= most):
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
