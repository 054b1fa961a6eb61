"""Start the worker, talk to it, and replace it when it hangs or dies.

It is a plain subprocess, not a multiprocessing one, so it needs no `__main__` guard and may be
started from a daemon process.
"""

import atexit
import contextlib
import io
import os
import select
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from h5loupe.errors import ReadError
from h5loupe.locks import Lock

_START_SECONDS = 120
_POLL_MS = 100
_PIPE_BYTES = 2**20
_BUFFER_BYTES = 2**16
_ENVIRONMENT = {
    "HDF5_USE_FILE_LOCKING": "FALSE",
    # glibc would hand back each piece's memory, and fault it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**24),
    "MALLOC_TRIM_THRESHOLD_": str(2**25),
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONWARNINGS": "ignore",
}


class WorkerLostError(Exception):
    """The worker fell silent. It may have finished some calls that it had not yet reported."""

    def __init__(self, how: str) -> None:
        self.how = how
        """One of hung, crashed, and killed (from outside)."""


class _Output(io.RawIOBase):
    """What the worker writes. A silence longer than `patience` seconds is a hang."""

    def __init__(self, pipe: Any) -> None:
        self.patience: float = _START_SECONDS
        self._pipe = pipe

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # Short waits, so that a suspension of this process is not counted.
        for _ in range(round(min(self.patience, 1e9) * 1000 / _POLL_MS) + 1):
            if self.has_data(_POLL_MS):
                return self._pipe.readinto(buffer)
        raise WorkerLostError("hung")

    def has_data(self, within_ms: int) -> bool:
        if sys.platform == "win32":  # It cannot poll a pipe. There the worker's timer ends a hang.
            return True
        poller = select.poll()
        poller.register(self._pipe, select.POLLIN)
        return bool(poller.poll(within_ms))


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
        self.output = _Output(self.process.stdout)
        self._messages = io.BufferedReader(self.output, _BUFFER_BYTES)
        self.is_up = False

    def wait_until_up(self) -> None:
        if self.is_up:
            return
        complaint = self.process.stderr.read().decode(errors="replace").strip()
        self.process.stderr.close()
        try:
            self.next_message(_START_SECONDS)
        except WorkerLostError:
            raise ReadError(
                f"h5loupe's worker process did not start with {sys.executable}: "
                f"{complaint.rpartition(chr(10))[2]}. Check that h5py imports there."
            ) from None
        self.is_up = True

    def next_message(self, patience: float) -> tuple[Any, int]:
        from h5loupe.hdf5.messages import receive

        self.output.patience = patience
        try:
            return receive(self._messages)
        except EOFError:
            raise WorkerLostError(_cause_of_death(self.process.wait())) from None

    def close_pipes(self) -> None:
        for pipe in (self.process.stdin, self.process.stdout, self.process.stderr):
            pipe.close()

    def stop(self) -> None:
        self.process.kill()
        self.close_pipes()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)


def _cause_of_death(status: int) -> str:
    if sys.platform == "win32":
        return "hung" if status == 1 else "crashed"
    # Its own alarm ends it when this process is suspended and does not empty the pipe.
    return "killed" if -status in (signal.SIGTERM, signal.SIGKILL, signal.SIGALRM) else "crashed"


def _widen(pipe: Any) -> None:
    """Fewer context switches for each large answer."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


class Post:
    """A worker when one is needed, and the queue for it."""

    def __init__(self) -> None:
        self._start_empty()
        atexit.register(self.stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._leave_worker_to_parent)

    def _start_empty(self) -> None:
        self._worker: _Worker | None = None
        self._lock = Lock()
        self._turnstile = Lock()

    def start(self) -> None:
        """Let the worker come up while the caller does something else."""
        if self._worker is None:
            with self._lock:
                self._running_worker()

    @property
    def is_ready(self) -> bool:
        """Whether a request would not have to wait for the worker to start."""
        with contextlib.suppress(ValueError):  # Another thread has just stopped it.
            if worker := self._worker:
                return worker.is_up or worker.output.has_data(0)
        return False

    def ask(
        self, request: Any, deliver: Callable[[Any, int], None], fetch: Callable[[int, int], bytes]
    ) -> None:
        """Pass each answer and its rough size to `deliver`. Later calls may be left unanswered."""
        # Queueing at a second lock stops a long read from taking every turn. Only `with` may take
        # them: an interrupt just after `acquire()` would leave a lock held for good.
        with self._turnstile, self._lock:
            pass
        with self._lock:
            try:
                _converse(self._running_worker(), request, deliver, fetch)
            except BaseException:
                # After an interrupt too: its next message would be taken for another request's.
                self.stop()
                raise

    def stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.stop()

    def _running_worker(self) -> _Worker:
        if (worker := self._worker) and worker.is_up and worker.process.poll() is not None:
            self.stop()
        if self._worker is None:
            self._worker = _Worker()
        return self._worker

    def _leave_worker_to_parent(self) -> None:
        """Close a forked child's copies of the pipes, or the worker would outlive its parent."""
        if self._worker is not None:
            self._worker.close_pipes()
            self._worker.process.returncode = 0
        self._start_empty()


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
            # If it is gone, the next read says so.
            with contextlib.suppress(BrokenPipeError, ValueError):
                send(worker.process.stdin, reply)
        (message, size), reply = worker.next_message(request.patience), None
        if message == DONE:
            return
        if isinstance(message, Fetch):
            reply = fetch(*message)
        elif message != PROGRESS:
            for answer in message:
                deliver(answer, size // len(message))


usual = Post()
spare = Post()
"""Started only by a job that is large enough to be shared between two."""

start_worker = usual.start
