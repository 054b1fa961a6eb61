"""Keeps a lazy array from pairing a rewritten file's values with the old file's labels."""

import hashlib
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from h5loupe.errors import CancelledError, ChangedError, Error
from h5loupe.labelled.conventions.registry import interpret
from h5loupe.labelled.reading import Coordinate, Key, Read, Reading
from h5loupe.reader.store import Store


class Guard:
    """Remembers, as a digest, what was taken from the file when a lazy array was made.

    That is names, attributes, decoding, and the values of the coordinates that are held in memory.
    While the file stands still a check costs nothing. After a change the datasets are interpreted
    again: if the digest is the same the new values are right to give, and otherwise they are not.
    """

    def __init__(
        self, store: Store, revision: int, readings: Sequence[Reading], held: "Held", decode: bool
    ) -> None:
        """`revision` is the store's from before the readings were made."""
        self._store, self._decode, self._longest = store, decode, held.longest
        self._revision: int | None = revision
        self._paths = [reading.path for reading in readings]
        self._lengths = [c.reading.shape[0] for c in _indexes(readings)]
        self._digest = _digest(readings, self._lengths, held)
        # dask names an array after its pickle, and must not take this one for an older one.
        self._token = uuid.uuid4().bytes

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_revision": None}  # revisions are counted in each process

    def check(self) -> None:
        revision = self._store.revision()
        if revision == self._revision:
            return
        held = Held(self._longest)
        readings = [
            held.readable(interpret(self._store, path, decode=self._decode)) for path in self._paths
        ]
        if _digest(readings, self._lengths, held) != self._digest:
            raise ChangedError(
                f"{self._paths[0]} in {self._store.name} has other attributes or coordinates than "
                "when this array was made. Call to_xarray() or open the file again."
            )
        self._revision = revision


@dataclass(frozen=True)
class Guarded:
    read: Read
    guard: Guard

    def __call__(self, key: Key) -> np.ndarray:
        values = self.read(key)
        self.guard.check()  # afterwards, to catch a change during the read as well
        return values


class Held:
    """Digests of the coordinate vectors that xarray holds in memory, each computed once."""

    def __init__(self, longest: int) -> None:
        self.longest = longest
        self._digests: dict[tuple[str, int], bytes] = {}

    def digest(self, vector: Reading, length: int) -> bytes:
        """Of the first `length` values, so that appending to a coordinate is no change."""
        if length > self.longest:
            return b""
        key = (repr(vector.read), length)
        if key not in self._digests:
            values = replace(vector, shape=(min(length, vector.shape[0]),)).whole()
            self._digests[key] = hashlib.sha256(_as_bytes(values)).digest()
        return self._digests[key]

    def readable(self, reading: Reading) -> Reading:
        """Less the coordinates that cannot be read, which should not cost the values."""
        for coord in reading.indexes.values():
            try:
                self.digest(coord.reading, coord.reading.shape[0])
            except (CancelledError, ChangedError):
                raise
            except Error as error:
                coords = tuple(other for other in reading.coords if other is not coord)
                reading = replace(reading, coords=coords)
                reading = reading.reporting(f"The coordinate {coord.name!r} is left out: {error}")
        return reading


def _indexes(readings: Sequence[Reading]) -> Iterator[Coordinate]:
    return (coord for reading in readings for coord in reading.indexes.values())


def _digest(readings: Sequence[Reading], lengths: list[int], held: Held) -> bytes:
    digest = hashlib.sha256()
    for reading in readings:
        digest.update(_as_bytes((reading.labels, [(c.name, c.axes) for c in reading.coords])))
        for part in (reading, *(coord.reading for coord in reading.coords)):
            digest.update(_as_bytes((part.read, part.dtype.str, list(part.attrs))))
            for value in part.attrs.values():
                digest.update(_as_bytes(value))
    for coord, length in zip(_indexes(readings), lengths, strict=False):
        digest.update(held.digest(coord.reading, length))
    return digest.digest()


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        # The padding in a record is not data.
        if not (value.dtype.hasobject or value.dtype.names):
            return value.tobytes()
        value = value.tolist()
    return ascii(value).encode()
