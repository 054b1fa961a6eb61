"""Run one request against libhdf5: the same in the worker and in the user's process."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from h5loupe.hdf5 import datasets, objects
from h5loupe.hdf5.files import Files
from h5loupe.hdf5.messages import Answer, Request
from h5loupe.hdf5.parking import Parking
from h5loupe.hdf5.session import Session

_OPERATIONS: dict[str, Callable[..., Any]] = {
    operation.__name__: operation
    for operation in (
        objects.describe,
        objects.names,
        objects.survey,
        objects.attributes,
        objects.attribute_names,
        objects.attribute,
        objects.attribute_type,
        datasets.storage,
        datasets.stored_bytes,
        datasets.placement,
        datasets.chunk_index,
        datasets.stored_chunks,
        datasets.fill,
        datasets.read,
        datasets.read_if_tiny,
    )
}
_TURN_SECONDS = 0.15


def answer(request: Request, opened: Any, parking: Parking | None = None) -> Iterator[Answer]:
    """Answer the calls in order, but stop early so that other requests get their turn."""
    end = time.monotonic() + _TURN_SECONDS
    files = Files(request.target.location, opened, parking)
    session = Session(request.target, files)
    try:
        for operation, arguments in request.calls:
            session.seen = {}
            try:
                value = _OPERATIONS[operation](session, *arguments)
            except Exception as cause:
                value = session.explain(request.target.name(arguments[0]), cause)
            yield Answer(value, session.seen, files.met_swmr_writer)
            if time.monotonic() > end:
                return
    finally:
        session.close()
