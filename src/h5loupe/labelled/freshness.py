"""Keeps a lazy array from pairing a rewritten file's values with the old file's labels."""

import hashlib
import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from h5loupe.errors import ChangedError, Error
from h5loupe.labelled.catalogue import FATAL, Catalogue
from h5loupe.labelled.conventions.registry import interpret
from h5loupe.labelled.reading import Coordinate, Key, Read, Reading
from h5loupe.reader.store import Store


class Watch:
    """The state of a file at the start of a job, and the indexes that the job takes from it."""

    def __init__(self, store: Store, decode: bool, longest: int) -> None:
        """An index that is longer than `longest` is not held in memory."""
        self.store, self.decode, self.longest = store, decode, longest
        self.state = _state_of(store)
        self._digests: dict[tuple[str, int], bytes] = {}

    def interpret(self, file: Catalogue, path: str) -> Reading:
        """Less the indexes that cannot be read, which should not cost the values."""
        reading = interpret(file, path, decode=self.decode)
        for coord in reading.indexes.values():
            try:
                self.digest(coord.reading, coord.reading.shape[0])
            except FATAL:
                raise
            except Error as error:
                coords = tuple(other for other in reading.coords if other is not coord)
                reading = replace(reading, coords=coords)
                reading = reading.reporting(f"The coordinate {coord.name!r} is left out: {error}")
        return reading

    def digest(self, index: Reading, length: int) -> bytes:
        """Of the first `length` values, so that appending to an index is no change."""
        if length > self.longest:
            return b""
        key = (repr(index.read), length)
        if key not in self._digests:
            values = replace(index, shape=(min(length, index.shape[0]), *index.shape[1:])).whole()
            self._digests[key] = hashlib.sha256(_as_bytes(values)).digest()
        return self._digests[key]


class Guard:
    """Remembers, as a digest, the names, attributes, decoding and indexes of a lazy array.

    While the file stands still a check costs next to nothing. After a change the datasets are
    interpreted again, and the new values are right to give only if the digest is the same.
    """

    def __init__(self, watch: Watch, readings: Sequence[Reading]) -> None:
        self._store, self._decode, self._longest = watch.store, watch.decode, watch.longest
        self._state = watch.state
        self._paths = [reading.path for reading in readings]
        self._lengths = [coord.reading.shape[0] for coord in _indexes(readings)]
        self._digest = _digest(readings, self._lengths, watch)
        # dask names an array after its pickle, and must not take this one for an older one.
        self._token = os.urandom(16)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_state": None}  # revisions are counted in each process

    def __deepcopy__(self, memo: object) -> Guard:
        return self

    def check(self) -> None:
        watch = Watch(self._store, self._decode, self._longest)
        if watch.state is not None and watch.state == self._state:
            return
        file = Catalogue(self._store)
        readings = [watch.interpret(file, path) for path in self._paths]
        if _digest(readings, self._lengths, watch) != self._digest:
            raise ChangedError(
                f"{self._paths[0]} in {self._store.name} has other attributes or coordinates than "
                "when this array was made. Call to_xarray() or open the file again."
            )
        self._state = watch.state


@dataclass(frozen=True)
class Guarded:
    read: Read
    guard: Guard

    def __call__(self, key: Key) -> np.ndarray:
        values = self.read(key)
        self.guard.check()  # afterwards, to catch a change during the read as well
        return values


def _state_of(store: Store) -> Hashable | None:
    """None where a change would go unseen, as through a handle that is open for writing."""
    stamp = store.stamp()
    return None if stamp is None else (stamp, store.revision())


def _indexes(readings: Sequence[Reading]) -> Iterator[Coordinate]:
    return (coord for reading in readings for coord in reading.indexes.values())


def _digest(readings: Sequence[Reading], lengths: list[int], watch: Watch) -> bytes:
    digest = hashlib.sha256()
    for reading in readings:
        digest.update(_as_bytes((reading.labels, [(c.name, c.axes) for c in reading.coords])))
        for part in (reading, *(coord.reading for coord in reading.coords)):
            digest.update(_as_bytes((part.read, part.dtype.str, list(part.attrs))))
            for value in part.attrs.values():
                digest.update(_as_bytes(value))
    for coord, length in zip(_indexes(readings), lengths, strict=False):
        digest.update(watch.digest(coord.reading, length))
    return digest.digest()


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        # The padding in a record is not data.
        if not (value.dtype.hasobject or value.dtype.names):
            return value.tobytes()
        value = value.tolist()
    return ascii(value).encode()
