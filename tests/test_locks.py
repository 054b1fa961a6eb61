"""Real signals: a profile function cannot raise between `__enter__` and the body."""

import subprocess
import sys

import pytest

SCRIPT = """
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
        left_held += lock.locked()
print(left_held)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_no_interrupt_leaves_a_lock_held():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert ran.stdout.split() == ["0"]
