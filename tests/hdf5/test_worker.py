"""The worker's life: how it starts, how it ends, and what happens when it is lost."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import h5py
import hdf5plugin
import numpy as np
import psutil
import pytest

import h5loupe
from h5loupe.hdf5 import client
from h5loupe.hdf5.versions import Version
from h5loupe.reader import values, visit
from h5loupe.reader.cancellation import cancelled_by

# If netCDF4 was imported first, h5py has its filters, and cannot write with them.
hdf5plugin.register(force=True)

SOURCE = np.random.default_rng(0).integers(0, 9, (24, 300, 300))
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("worker") / "file.h5"
    with h5py.File(path, "w") as f:
        f["text"] = "hello"
        f.create_dataset("direct", data=SOURCE, chunks=(4, 100, 100), compression=1)
        f.create_dataset("slow", data=SOURCE, chunks=(1, 300, 300), **hdf5plugin.Blosc2())
    return path


def run_script(tmp_path, path, body):
    script = tmp_path / "script.py"
    script.write_text(f"import os, sys, h5loupe\nf = h5loupe.open(sys.argv[1])\n{body}")
    done = subprocess.run(
        [sys.executable, script, path], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_script_needs_no_main_guard(tmp_path, path):
    assert run_script(tmp_path, path, "print(f['text'][()])") == ["hello"]


@posix_only
def test_forked_and_daemon_processes_get_workers_of_their_own(tmp_path, path):
    body = """
import multiprocessing, warnings
warnings.simplefilter("ignore", DeprecationWarning)
def work():
    print(f["text"][()], f["direct"][...].sum(), flush=True)
work()
child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
child.start()
child.join()
work()
"""
    assert run_script(tmp_path, path, body) == ["hello", str(SOURCE.sum())] * 3


@posix_only
def test_a_child_forked_while_a_codec_loads_can_decode(tmp_path, path):
    body = """
import importlib, signal, threading, warnings, imagecodecs
warnings.simplefilter("ignore", DeprecationWarning)
dataset, loading, forking = f["direct"], threading.Event(), threading.Event()
load = importlib.import_module
def load_when_forking(*name):
    loading.set()
    forking.wait()
    return load(*name)
importlib.import_module = load_when_forking
os.register_at_fork(before=forking.set)
threading.Thread(target=lambda: imagecodecs.deflate_decode).start()
loading.wait()
if not os.fork():
    signal.alarm(60)
    print(dataset[0, :9, :9].sum(), flush=True)
    os._exit(0)
os.wait()
"""
    assert run_script(tmp_path, path, body) == [str(SOURCE[0, :9, :9].sum())]


def test_a_long_walk_ends_inside_a_callback_of_h5py(tmp_path):
    with h5py.File(tmp_path / "wide.h5", "w") as f:
        f["0"] = 0
        for number in range(1, 9000):
            f[str(number)] = f["0"]
    body = """
import faulthandler, h5py
faulthandler.dump_traceback_later(100, exit=True)
with h5py.File(sys.argv[1]) as held:
    print(held.visit(lambda name: len(list(f.walk()))))
"""
    assert run_script(tmp_path, tmp_path / "wide.h5", body) == ["9000"]


def test_the_filters_of_netcdf4_do_not_displace_ours(tmp_path):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f.create_dataset("x", (10**8,), "i8", chunks=(4096,), **hdf5plugin.Blosc("snappy"))[5] = 7
    code = "import sys, netCDF4, h5loupe; print(h5loupe.open(sys.argv[1])['x'][5])"
    assert int(subprocess.check_output([sys.executable, "-c", code, tmp_path / "file.h5"])) == 7


def test_the_worker_ends_with_a_parent_that_is_killed(path):
    code = "import sys, h5loupe; h5loupe.open(sys.argv[1]); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, path], **pipes) as parent:
        parent.stdout.readline()
        (worker,) = psutil.Process(parent.pid).children()
        parent.kill()
    for _ in range(600):
        if (
            not psutil.wait_procs([worker], timeout=0.1)[1]
            or worker.status() == psutil.STATUS_ZOMBIE
        ):
            return
    pytest.fail("the worker outlived its parent")


def test_eight_threads_get_right_values(path):
    file = h5loupe.open(path)

    def read(turn):
        name, frame = ("direct", "slow")[turn % 2], turn % len(SOURCE)
        np.testing.assert_array_equal(file[name][frame, ::3], SOURCE[frame, ::3])
        return file["text"][()]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(read, range(64))) == {"hello"}


@pytest.fixture
def in_mid_request(monkeypatch):
    """Runs an action once, when the worker has just sent a message."""

    def arrange(action):
        original, is_first = client._Worker.next_message, iter([True])

        def next_message(worker, patience):
            message = original(worker, patience)
            if next(is_first, False):  # Two workers may be at it.
                action(worker.process)
            return message

        monkeypatch.setattr(client._Worker, "next_message", next_message)

    return arrange


@pytest.fixture
def slow(path):
    dataset = h5loupe.open(path)["slow"]
    dataset[0]
    return dataset


def test_a_worker_killed_in_mid_request_is_replaced(slow, in_mid_request):
    in_mid_request(lambda worker: worker.kill())
    np.testing.assert_array_equal(slow[...], SOURCE)


def test_an_interrupt_leaves_everything_usable(slow, in_mid_request):
    in_mid_request(lambda worker: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        slow[...]
    np.testing.assert_array_equal(slow[3], SOURCE[3])


@posix_only
def test_an_interrupt_while_waiting_for_the_worker_leaves_it_to_other_threads(tmp_path, path):
    body = """
import signal, threading
from h5loupe.hdf5 import client
text, is_held = f["text"], threading.Event()
def hold_until_awaited():
    with client.usual._lock:
        is_held.set()
        while not client.usual._turnstile.built_in.locked():
            pass
        # Sent to this thread, it does not wake the main one, which sees it once it has the lock.
        signal.raise_signal(signal.SIGINT)
threading.Thread(target=hold_until_awaited).start()
is_held.wait()
try:
    text[()]
except KeyboardInterrupt:
    other = threading.Thread(target=lambda: print(text[()]), daemon=True)
    other.start()
    other.join(60)
"""
    assert run_script(tmp_path, path, body) == ["hello"]


INTERRUPT_AT = """
import faulthandler, itertools
faulthandler.dump_traceback_later(100, exit=True)
def interrupt_at(moment):
    # Python looks for signals on entering a function, and on returning from a built-in one.
    moments = itertools.count()
    def profile(frame, event, argument):
        if event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt
    return profile
"""


@posix_only
def test_an_interrupt_anywhere_leaves_no_file_open(tmp_path, path):
    body = """
import psutil
for moment in range(20):
    try:
        sys.setprofile(interrupt_at(moment))
        f.store.source.read_into(None, [0], [8], memoryview(bytearray(8)))
        sys.setprofile(None)
    except KeyboardInterrupt:
        pass
print(sum(os.path.samefile(each.path, sys.argv[1]) for each in psutil.Process().open_files()))
"""
    assert run_script(tmp_path, path, INTERRUPT_AT + body) == ["0"]


def test_an_interrupt_anywhere_leaves_the_threads_usable(tmp_path, path):
    body = """
from h5loupe.reader import threads
threads.usable_cores = lambda: 2
for _ in range(os.cpu_count()):
    threads.map_in_threads(abs, [-1, -2])
for moment in range(200):
    try:
        sys.setprofile(interrupt_at(moment))
        threads.map_in_threads(abs, [-1, -2])
        sys.setprofile(None)
    except KeyboardInterrupt:
        pass
    assert threads.map_in_threads(abs, [-1, -2]) == [1, 2]
"""
    run_script(tmp_path, path, INTERRUPT_AT + body)


@pytest.mark.parametrize("name", ["direct", "slow"])
def test_a_cancelled_read_stops(path, name):
    dataset, cancelled = h5loupe.open(path)[name], threading.Event()
    cancelled.set()
    with cancelled_by(cancelled), pytest.raises(h5loupe.errors.CancelledError):
        dataset[...]


@posix_only
def test_a_hang_is_cut_off_and_not_paid_again(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "file.h5", "w") as f:
        f["stuck"] = f["fine"] = "text"
    monkeypatch.setattr(h5loupe.limits, "hang_seconds", 3.0)
    monkeypatch.setattr(Version, "settled", True)
    file = h5loupe.open(tmp_path / "file.h5")
    stuck = file["stuck"]
    assert stuck.shape == ()
    client.usual._worker.process.send_signal(signal.SIGSTOP)
    with pytest.raises(TimeoutError, match="/stuck cannot be read: libhdf5 hung"):
        stuck[()]
    with pytest.raises(TimeoutError):
        stuck[()]
    assert client.usual._worker is None
    assert file["fine"][()] == "text"


@pytest.fixture
def spare(monkeypatch):
    """The spare worker, once it is up, and a list that grows with each request to it."""
    monkeypatch.setattr(visit, "usable_cores", lambda: 2)
    client.spare.start()
    with client.spare._lock:
        client.spare._running_worker().wait_until_up()
    requests, ask = [], client.spare.ask
    monkeypatch.setattr(client.spare, "ask", lambda *parts: requests.append(ask(*parts)))
    return requests


def test_a_large_read_is_shared_with_the_spare_worker(slow, spare, monkeypatch):
    monkeypatch.setattr(values, "_PIECE_BYTES", 2**20)
    np.testing.assert_array_equal(slow[...], SOURCE)
    assert spare


def test_a_long_walk_is_shared_and_keeps_its_order(tmp_path, spare):
    with h5py.File(tmp_path / "wide.h5", "w") as f:
        f["0"] = 0
        for number in range(1, 9000):
            f[str(number)] = f["0"]
        names = list(f)
    assert [node.name for node in h5loupe.open(tmp_path / "wide.h5").walk()] == names
    assert spare
