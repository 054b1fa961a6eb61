"""The worker process: answers requests from its standard input until that closes."""

import faulthandler
import gc
import io
import os
import signal
import sys
import time
from typing import IO, Any

from h5loupe import limits
from h5loupe.hdf5 import progress
from h5loupe.hdf5.messages import DONE, PROGRESS, Fetch, Request, receive, send
from h5loupe.hdf5.parking import Parking
from h5loupe.hdf5.requests import answer

_GATHER_SECONDS = 0.004
"""Waking the parent costs as much as a small call does, so answers travel together."""
_PROGRESS_SECONDS = 0.2
_GRACE_SECONDS = 2
_LONGEST_TIMER_SECONDS = 1e6


class _Conversation:
    """One request, from the worker's side."""

    def __init__(self, request: Request, inbox: io.BufferedIOBase, outbox: IO[bytes]) -> None:
        self._request, self._inbox, self._outbox = request, inbox, outbox
        self._last_sign = 0.0

    def run(self, parking: Parking) -> None:
        size = self._request.remote_size
        self._arm()
        progress.listener = self._progress
        limits.attribute_bytes = self._request.target.attribute_bytes
        limits.read_bytes = self._request.target.read_bytes
        answers = answer(self._request, None if size is None else _RemoteFile(self, size), parking)
        gathered, due = [], time.monotonic() + _GATHER_SECONDS
        for count, result in enumerate(answers, 1):
            gathered.append(result)
            # The last goes before the files are closed, which can fail too.
            if count == len(self._request.calls) or time.monotonic() > due:
                send(self._outbox, gathered)
                gathered, due = [], time.monotonic() + _GATHER_SECONDS
                self._progress()
        if gathered:
            send(self._outbox, gathered)
        _die_in(0)
        send(self._outbox, DONE)

    def fetch(self, offset: int, size: int) -> bytes:
        _die_in(0)
        send(self._outbox, Fetch(offset, size))
        data, _ = receive(self._inbox)
        self._arm()
        return data

    def _progress(self) -> None:
        if time.monotonic() - self._last_sign > _PROGRESS_SECONDS:
            send(self._outbox, PROGRESS)
            self._arm()

    def _arm(self) -> None:
        # The parent cuts off a hang. Should it be dead, this timer does.
        _die_in(min(self._request.patience, _LONGEST_TIMER_SECONDS) + _GRACE_SECONDS)
        self._last_sign = time.monotonic()


def _die_in(seconds: float) -> None:
    """By a timer that needs no GIL. 0 stops it."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


class _RemoteFile(io.RawIOBase):
    """A file whose bytes the parent fetches."""

    def __init__(self, conversation: _Conversation, size: int) -> None:
        self._conversation, self._size, self._position = conversation, size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = max(min(len(buffer), self._size - self._position), 0)
        if size:
            memoryview(buffer).cast("B")[:size] = self._conversation.fetch(self._position, size)
        self._position += size
        return size


def _cap_memory() -> None:
    """libhdf5 allocates whatever length a damaged file declares. Let that fail, not the machine."""
    if sys.platform == "linux":
        import resource

        ceiling = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (max(ceiling, 2**31), hard))


def main() -> None:
    _cap_memory()
    if sys.platform != "win32":  # The parent may have ignored or blocked it, which is inherited.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    parking = Parking()
    gc.freeze()
    inbox, outbox = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    # Some filter plugins print. Nothing reads this process's stderr once it is up.
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    try:
        send(outbox, DONE)
        while True:
            _Conversation(receive(inbox)[0], inbox, outbox).run(parking)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
