"""Start the worker, talk to it, and replace it when it hangs or dies.

It is a plain subprocess, not a multiprocessing one, so it needs no `__main__` guard and may be
started from a daemon process.
"""

import atexit
import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from h5loupe.errors import ReadError

_START_SECONDS = 120
_POLL_SECONDS = 0.1
_PIPE_BYTES = 2**20
_TIMER_STATUS = 1
_ENVIRONMENT = {
    "HDF5_USE_FILE_LOCKING": "FALSE",
    # glibc would hand back each piece's memory, and fault it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**24),
    "MALLOC_TRIM_THRESHOLD_": str(2**25),
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONWARNINGS": "ignore",
}


class WorkerLostError(Exception):
    """The worker gave no answer to the call that it was working on."""

    def __init__(self, how: str) -> None:
        self.how = how
        """One of hung, crashed, and killed (from outside)."""


class _Worker:
    def __init__(self) -> None:
        search_path = os.pathsep.join(entry for entry in sys.path if os.path.isabs(entry))
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "h5loupe.hdf5.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": search_path},
            # Out of the reach of Ctrl-C, which is meant for the user's code.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        _widen(self.process.stdout)
        self.inbox: queue.SimpleQueue[tuple[Any, int] | None] = queue.SimpleQueue()
        self.is_up = False

    def wait_until_up(self) -> None:
        if self.is_up:
            return
        complaint = self.process.stderr.read().decode(errors="replace").strip()
        self.process.stderr.close()
        # A thread, because only a queue can be waited on with a timeout on every system.
        threading.Thread(target=self._pump, name="h5loupe-worker", daemon=True).start()
        try:
            self.next_message(_START_SECONDS)
        except WorkerLostError:
            raise ReadError(
                f"h5loupe's worker process did not start with {sys.executable}: "
                f"{complaint.rpartition(chr(10))[2]}. Check that h5py imports there."
            ) from None
        self.is_up = True

    def next_message(self, patience: float) -> tuple[Any, int]:
        # Short waits, so that an interrupt is seen on Windows too, and a suspension is not counted.
        for _ in range(round(min(patience, 1e9) / _POLL_SECONDS) + 1):
            try:
                message = self.inbox.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if message is not None:
                return message
            from_outside = {-signal.SIGTERM, -getattr(signal, "SIGKILL", signal.SIGTERM)}
            # Its own timer ends it when this process is suspended and does not empty the pipe.
            is_blameless = self.process.wait() in {*from_outside, _TIMER_STATUS}
            raise WorkerLostError("killed" if is_blameless else "crashed")
        raise WorkerLostError("hung")

    def stop(self) -> None:
        self.process.kill()
        self.process.stdin.close()
        self.process.stderr.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)

    def _pump(self) -> None:
        from h5loupe.hdf5.messages import receive

        try:
            while True:
                self.inbox.put(receive(self.process.stdout))
        except Exception:
            self.process.stdout.close()
            self.process.stdin.close()
            self.inbox.put(None)


def _widen(pipe: Any) -> None:
    """Fewer context switches for each large answer."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


_worker: _Worker | None = None
_lock = threading.RLock()
_turnstile = threading.Lock()


def start_worker() -> None:
    """Let the worker come up while the caller does its own imports."""
    if _worker is None:
        with _lock:
            _running_worker()


def ask_worker(
    request: Any, deliver: Callable[[Any, int], None], fetch: Callable[[int, int], bytes]
) -> None:
    """Pass each answer, and its size, to `deliver`. The worker may leave later calls unanswered."""
    # Queueing at a second lock stops a long read from taking every turn. Only `with` may take
    # them: an interrupt just after `acquire()` would leave a lock held for good.
    with _turnstile, _lock:
        pass
    with _lock:
        try:
            _converse(_running_worker(), request, deliver, fetch)
        except BaseException:
            # After an interrupt too: its next message would be taken for another request's.
            stop_worker()
            raise


def _converse(
    worker: _Worker,
    request: Any,
    deliver: Callable[[Any, int], None],
    fetch: Callable[[int, int], bytes],
) -> None:
    from h5loupe.hdf5.messages import DONE, PROGRESS, Fetch, send

    worker.wait_until_up()
    reply: object = request
    while True:
        if reply is not None:
            # If it is gone, the inbox says so.
            with contextlib.suppress(BrokenPipeError, ValueError):
                send(worker.process.stdin, reply)
        (message, size), reply = worker.next_message(request.patience), None
        if message == DONE:
            return
        if isinstance(message, Fetch):
            reply = fetch(*message)
        elif message != PROGRESS:
            deliver(message, size)


@atexit.register
def stop_worker() -> None:
    global _worker
    worker, _worker = _worker, None
    if worker is not None:
        worker.stop()


def _running_worker() -> _Worker:
    global _worker
    if _worker is not None and _worker.is_up and _worker.process.poll() is not None:
        stop_worker()
    if _worker is None:
        _worker = _Worker()
    return _worker


def _leave_worker_to_parent() -> None:
    """Close a forked child's copies of the pipes, or the worker would outlive its parent."""
    global _worker, _lock, _turnstile
    if _worker is not None:
        process = _worker.process
        for pipe in (process.stdin, process.stdout, process.stderr):
            pipe.close()
        process.returncode = 0
    _worker, _lock, _turnstile = None, threading.RLock(), threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_worker_to_parent)
