"""Ask a server for a file's state and for ranges of its bytes, through fsspec."""

import asyncio
import re
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import wait
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple, Protocol

from h5loupe import limits

type Range = tuple[int, int]
"""Start and end."""

_CONCURRENT_REQUESTS = 8
_PROBE_BYTES = 512
_SLOWEST_BYTES_PER_SECOND = 20_000
_RETRIED = (429, 500, 502, 503, 504)
_VALIDATORS = (
    *("ETag", "etag", "generation", "md5", "CRC"),
    *("LastModified", "last_modified", "mtime", "updated", "created"),
)


class State(NamedTuple):
    size: int
    tag: str
    is_reliable: bool
    """Whether every change to the file changes the size or the tag."""


class Reply(NamedTuple):
    data: bytes
    state: State | None = None
    """Of the file that the bytes came from, where the protocol tells."""


class RangesIgnoredError(Exception):
    """The server sent something other than the range that was asked for."""


class StatusError(Exception):
    """The server answered with this HTTP status."""


class Transport(Protocol):
    def state(self) -> State: ...

    def fetch(self, ranges: Sequence[Range], tick: Callable[[], None]) -> list[Reply]:
        """Concurrently where possible. `tick` is called while waiting, and may raise to stop."""


def connect(url: str, options: Mapping[str, Any]) -> Transport:
    """fsspec keeps one file system for each set of options in each process."""
    import fsspec

    if url.lower().startswith(("http://", "https://")):
        # Quoting a signed query again would break its signature.
        is_quoted = "?" in url and url.isascii() and " " not in url
        return _Http(fsspec.filesystem("http", **{"encoded": is_quoted, **options}), url)
    return _FileSystem(*fsspec.core.url_to_fs(url, **options))


def patience() -> float:
    """The seconds that a server may stay silent."""
    return 2 * limits.hang_seconds


class _Http:
    """fsspec's session, but not its reads, which take a whole file in answer to a range."""

    def __init__(self, system: Any, url: str) -> None:
        self._system, self._url = system, system.encode_url(url)

    def state(self) -> State:
        # Not HEAD, for which a signed URL is not valid.
        state = self.fetch([(0, _PROBE_BYTES)], lambda: None)[0].state
        assert state is not None
        return state

    def fetch(self, ranges: Sequence[Range], tick: Callable[[], None]) -> list[Reply]:
        return _run(self._system.loop, _each(self._get_patiently, ranges), tick)

    async def _get_patiently(self, start: int, end: int) -> Reply:
        import aiohttp

        for pause in (0.1, 0.5):
            try:
                return await self._get(start, end)
            except StatusError as error:
                if error.args[0] not in _RETRIED:
                    raise
            except aiohttp.ClientPayloadError, aiohttp.ServerDisconnectedError:
                pass
            await asyncio.sleep(pause)
        return await self._get(start, end)

    async def _get(self, start: int, end: int) -> Reply:
        import aiohttp

        options = dict(self._system.kwargs)
        if "timeout" not in self._system.client_kwargs:
            silence = aiohttp.ClientTimeout(sock_connect=patience(), sock_read=patience())
            options.setdefault("timeout", silence)
        options["headers"] = {
            **(options.get("headers") or {}),
            "Range": f"bytes={start}-{end - 1}",
            "Accept-Encoding": "identity",
        }
        session = await self._system.set_session()
        async with session.get(self._url, **options) as response:
            headers = response.headers
            if response.status == 416:  # the file ends before the range starts
                return Reply(b"", State(0, "", False))
            if response.status >= 300:
                raise StatusError(response.status)
            if sent := re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", headers.get("Content-Range", "")):
                first, last, size = map(int, sent.groups())
            else:  # the whole file, which is only right if that was asked for
                first, size = 0, response.content_length
                last = -1 if size is None else size - 1
            if size is None or (first, last + 1) != (start, min(end, size)):
                raise RangesIgnoredError(response.content_type)
            return Reply(
                await response.content.readexactly(last + 1 - first), _state(size, headers)
            )


def _state(size: int, headers: Mapping[str, str]) -> State:
    if tag := headers.get("ETag"):
        return State(size, tag, True)
    # A date has whole seconds, so a second write could still get the same one.
    modified = parsedate_tz(headers.get("Last-Modified"))
    is_reliable = modified is not None and time.time() - mktime_tz(modified) > 2
    return State(size, headers.get("Last-Modified", ""), is_reliable)


class _FileSystem:
    def __init__(self, system: Any, path: str) -> None:
        self._system, self._path = system, path

    def state(self) -> State:
        system = self._system
        system.invalidate_cache(self._path)
        if system.async_impl:
            asking = asyncio.wait_for(system._info(self._path), patience())
            info = _run(system.loop, asking, lambda: None)
        else:
            info = system.info(self._path)
        if info["type"] == "directory":
            raise IsADirectoryError
        validators = [str(info[key]) for key in _VALIDATORS if info.get(key)]
        return State(int(info["size"]), " ".join(validators), bool(validators))

    def fetch(self, ranges: Sequence[Range], tick: Callable[[], None]) -> list[Reply]:
        if self._system.async_impl:
            return _run(self._system.loop, _each(self._get, ranges), tick)
        replies = []
        for start, end in ranges:
            tick()
            replies.append(Reply(self._system.cat_file(self._path, start=start, end=end)))
        return replies

    async def _get(self, start: int, end: int) -> Reply:
        # A file system shows no progress, so the wait grows with the size.
        seconds = patience() + (end - start) / _SLOWEST_BYTES_PER_SECOND
        reading = self._system._cat_file(self._path, start=start, end=end)
        return Reply(await asyncio.wait_for(reading, seconds))


async def _each(
    get: Callable[[int, int], Coroutine[Any, Any, Reply]], ranges: Sequence[Range]
) -> list[Reply]:
    """The first failure cancels the rest."""
    replies: dict[Range, Reply] = {}
    waiting = iter(ranges)

    async def drain() -> None:
        for span in waiting:
            replies[span] = await get(*span)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in ranges[:_CONCURRENT_REQUESTS]:
                group.create_task(drain())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [replies[span] for span in ranges]


def _run[Result](loop: Any, work: Coroutine[Any, Any, Result], tick: Callable[[], None]) -> Result:
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        while not wait([future], timeout=0.1).done:
            tick()
        return future.result()
    finally:
        future.cancel()
