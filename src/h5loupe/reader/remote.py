"""A file behind a URL: metadata in cached blocks, and data in merged, concurrent ranges."""

import bisect
import hashlib
import itertools
import os
import time
from collections.abc import Callable, Mapping, Sequence
from http.client import responses
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from h5loupe.errors import (
    AccessError,
    ArgumentError,
    ChangedError,
    Error,
    FolderError,
    HangError,
    MissingExtraError,
    MissingFileError,
    ReadError,
)
from h5loupe.hdf5.versions import Version
from h5loupe.reader import cache, transports
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.redaction import redact_text, redact_url
from h5loupe.reader.sources import LocalSource, Source
from h5loupe.reader.transports import Range, RangesIgnoredError, State, StatusError, Transport

_BLOCK_BYTES = 2**16
_BLOCKS_AHEAD = 16
_REQUEST_BYTES = 2**21
_TRUSTED_ROUND_TRIPS = 10
_LONGEST_TRUST_SECONDS = 2


def remote_source(url: str, options: Mapping[str, Any]) -> Source:
    if not isinstance(options, Mapping):
        raise ArgumentError(f"storage_options must be a dict, not a {type(options).__name__}.")
    if url.startswith("file:///"):
        return LocalSource(os.path.abspath(url2pathname(urlsplit(url).path)))
    return RemoteSource(url, dict(options))


class RemoteSource:
    """Only this object knows the URL's secrets. The worker process asks it for bytes."""

    is_local = False
    batch_bytes = 2**24
    gap_bytes = 2**16

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._url, self._options = url, options
        self.location = redact_url(url)
        self.is_signed, self.has_options = self.location != url, bool(options)
        self.has_secrets = self.is_signed or self.has_options
        # Caches are keyed on the location, which two files may share.
        self._address = hashlib.sha256(ascii((url, options)).encode()).hexdigest()
        self._state: State | None = None
        self._trusted_until = self._trust_seconds = 0.0
        self._connection: tuple[int, Transport] | None = None

    def __reduce__(self) -> Any:
        return RemoteSource, (self._url, self._options)

    def __repr__(self) -> str:
        return f"<RemoteSource {self.location}>"

    def version(self) -> Version:
        """Trusted for a few round trips, so that asking takes a small share of the time.

        A change is an error for the call that finds it. Later ones get the new version.
        """
        known = self._state
        if known is not None and time.monotonic() < self._trusted_until:
            return self._version_of(known)
        started = time.monotonic()
        self._state = state = self._ask(lambda transport: transport.state())
        round_trip = time.monotonic() - started
        self._trust_seconds = min(_TRUSTED_ROUND_TRIPS * round_trip, _LONGEST_TRUST_SECONDS)
        self._trusted_until = time.monotonic() + self._trust_seconds
        if known is None:
            self._forget_unless_reliable()
        elif (state.size, state.tag) != (known.size, known.tag):
            raise self._changed()
        return self._version_of(state)

    def refresh(self) -> None:
        self._trusted_until = 0
        self._forget_unless_reliable()

    def read_into(
        self, version: Version, offsets: Sequence[int], sizes: Sequence[int], out: memoryview
    ) -> None:
        spans = []
        for offset, size, end in zip(offsets, sizes, itertools.accumulate(sizes), strict=True):
            if offset + size > version.size:
                raise ReadError(f"{self.location} ends before its data does. Upload it again.")
            number, within = divmod(offset, _BLOCK_BYTES)
            block = within + size <= _BLOCK_BYTES and self._block(version, number)
            if block:  # small datasets lie among the metadata
                out[end - size : end] = block[within : within + size]
            else:
                spans.append((offset, offset + size, end - size))
        ranges = _requests([(start, end) for start, end, _ in spans], self.gap_bytes)
        parts = self._fetch(version, ranges, checkpoint)
        for start, end, place in spans:
            at = bisect.bisect_right(ranges, start, key=lambda request: request[0]) - 1
            while start < end:
                first = ranges[at][0]
                part = memoryview(parts[at])[start - first : end - first]
                out[place : place + len(part)] = part
                start, place, at = start + len(part), place + len(part), at + 1

    def read_metadata(self, version: Version, offset: int, size: int) -> bytes:
        if size > 2 * _BLOCK_BYTES:  # a chunk that only libhdf5 can decode
            return b"".join(self._fetch(version, _requests([(offset, offset + size)], 0)))
        first, last = offset // _BLOCK_BYTES, (offset + size - 1) // _BLOCK_BYTES
        numbers = range(first, last + 1)
        blocks = [self._block(version, n) or self._fetch_blocks(version, n) for n in numbers]
        start = offset - first * _BLOCK_BYTES
        return b"".join(blocks)[start : start + size]

    def _block(self, version: Version, number: int) -> bytes | None:
        return cache.metadata.get((self.location, version, "block", number))

    def _fetch_blocks(self, version: Version, number: int) -> bytes:
        """Reads as far ahead as the blocks just before this one have been read."""
        count = 1
        while (
            count < _BLOCKS_AHEAD
            and self._block(version, number - count - 1)
            and not self._block(version, number + count)
        ):
            count += 1
        start = number * _BLOCK_BYTES
        (data,) = self._fetch(version, [(start, min(start + count * _BLOCK_BYTES, version.size))])
        for ahead, at in enumerate(range(0, len(data), _BLOCK_BYTES)):
            key = (self.location, version, "block", number + ahead)
            cache.metadata.put(key, data[at : at + _BLOCK_BYTES], _BLOCK_BYTES)
        return data[:_BLOCK_BYTES]

    def _fetch(
        self, version: Version, ranges: list[Range], tick: Callable[[], None] = lambda: None
    ) -> list[bytes]:
        if not ranges:
            return []
        try:
            replies = self._ask(lambda transport: transport.fetch(ranges, tick))
        except HangError:
            # Checking the version next would only wait as long again.
            self._trusted_until = time.monotonic() + self._trust_seconds
            raise
        self._trusted_until = 0
        for (start, end), (data, state) in zip(ranges, replies, strict=True):
            if state and self._version_of(state)[:2] != version[:2]:  # identity and size
                raise self._changed()
            if len(data) != end - start:
                raise self._explain(RangesIgnoredError(""))
        if all(reply.state for reply in replies):  # they have vouched for the version
            self._trusted_until = time.monotonic() + self._trust_seconds
        return [reply.data for reply in replies]

    def _version_of(self, state: State) -> Version:
        # What was cached while changes could go unseen is not trusted afterwards.
        return Version((self._address, state.tag), state.size, changed_ns=int(state.is_reliable))

    def _forget_unless_reliable(self) -> None:
        if self._state is not None and not self._state.is_reliable:
            cache.metadata.drop(self.location)
            cache.decoded_chunks.drop(self.location)

    def _ask[Result](self, request: Callable[[Transport], Result]) -> Result:
        try:
            if self._connection is None or self._connection[0] != os.getpid():
                self._connection = os.getpid(), transports.connect(self._url, self._options)
            return request(self._connection[1])
        except Error:
            raise
        except Exception as cause:
            error = self._explain(cause)
        raise error  # out here it has no context, which could hold the URL

    def _changed(self) -> Error:
        return ChangedError(
            f"{self.location} changed on the server between two requests, so nothing was returned. "
            "Read it again for the new contents."
        )

    def _explain(self, cause: Exception) -> Error:
        where = self.location
        status = cause.args[0] if isinstance(cause, StatusError) else None
        said = f"{status} {responses.get(status, '')}" if status else str(cause)
        said = redact_text(said.strip() or type(cause).__name__, self._url, self._options)[:300]
        if isinstance(cause, RangesIgnoredError):
            page = " It sent an HTML page, perhaps to sign in." if "html" in said else ""
            return ReadError(
                f"The server of {where} ignores range requests, so the file cannot be read in "
                f"parts.{page} Download it and open the copy."
            )
        if isinstance(cause, TimeoutError) or "Timeout" in type(cause).__name__:
            return HangError(
                f"The request for {where} timed out. Check the connection; for a slow server, "
                "raise h5loupe.limits.hang_seconds."
            )
        if status in (401, 403) or isinstance(cause, PermissionError):
            return AccessError(
                f"Access to {where} was refused ({said}). Check the credentials in "
                "storage_options, and whether a signed URL has expired."
            )
        if type(cause).__name__ == "NoCredentialsError":
            return AccessError(
                f"No credentials were found for {where}. Give them in storage_options, "
                'or for public data pass storage_options={"anon": True}.'
            )
        if status in (404, 410) or isinstance(cause, FileNotFoundError):
            return MissingFileError(f"There is no such file: {where} was not found. Check the URL.")
        if isinstance(cause, IsADirectoryError):
            return FolderError(f"{where} is a folder. Name an HDF5 file inside it.")
        if isinstance(cause, ImportError):
            if cause.name == "fsspec" or where.startswith(("http", "s3")):
                return MissingExtraError.for_extra("remote", f"Reading {where}")
            return MissingExtraError(f"Reading {where} needs another package: {said}")
        if isinstance(cause, ValueError | TypeError):
            return ArgumentError(
                f"{where} cannot be opened ({said}). Check it and storage_options."
            )
        return ReadError(f"{where} cannot be fetched ({said}). Check the URL and the connection.")


def _requests(spans: list[Range], gap: int) -> list[Range]:
    """Ascending ranges that cover the spans: near ones merged, long ones split."""
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= gap:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return [
        (at, min(at + _REQUEST_BYTES, end))
        for start, end in merged
        for at in range(start, end, _REQUEST_BYTES)
    ]
