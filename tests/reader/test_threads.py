"""Work that is spread over the cores."""

import threading

import pytest

from h5loupe.reader import pool, threads


def test_a_failure_waits_for_the_other_threads(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    caller, begun, awaited, done = threading.current_thread(), *(threading.Event() for _ in "123")
    wait = pool.Task.wait
    monkeypatch.setattr(pool.Task, "wait", lambda task: (awaited.set(), wait(task)))

    def work(_):
        if threading.current_thread() is caller:
            assert begun.wait(60)
            raise KeyError
        begun.set()
        awaited.wait(60)
        done.set()

    with pytest.raises(KeyError):
        threads.map_in_threads(work, range(2))
    assert done.is_set()
