"""Real signals: a profile function cannot raise between `__enter__` and the body."""

import subprocess
import sys

import h5py
import pytest

LOCK_LOOP = """
import signal
from h5loupe.locks import Lock

signal.signal(signal.SIGALRM, signal.default_int_handler)
left_held = 0
for trial in range(2000):
    lock = Lock()
    try:
        signal.setitimer(signal.ITIMER_REAL, 5e-5 + trial * 1e-8)
        while True:
            with lock, lock:
                pass
    except KeyboardInterrupt:
        left_held += lock.built_in.locked()
print(left_held)
"""

READ_LOOP = """
import os, signal, sys, threading
import h5py, h5loupe

signal.signal(signal.SIGALRM, signal.default_int_handler)
data, sums = h5loupe.open(sys.argv[1])["data"], []
for trial in range(1000):
    other = threading.Thread(target=lambda: sums.append(data[1].sum() + data[:2].sum()))
    other.start()
    other.join(60)
    if other.is_alive():
        break
    try:
        signal.setitimer(signal.ITIMER_REAL, 1e-4 + trial * 3e-7)
        while True:
            data[0], data[0], data[0], data[:2]
    except KeyboardInterrupt:
        pass
print(len(sums), *set(sums), flush=True)
os._exit(0)
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")


def printed_by(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_no_interrupt_leaves_a_lock_held():
    assert printed_by(LOCK_LOOP) == ["0"]


def test_other_threads_can_read_after_each_interrupt_of_a_loop_of_reads(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["data"] = [[1, 2], [3, 4]]
    assert printed_by(READ_LOOP, tmp_path / "file.h5") == ["1000", "17"]
