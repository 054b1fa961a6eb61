"""Spread the decoding of chunks and the crunching of blocks over the cores."""

import contextvars
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence

from h5loupe.hdf5.handles import holds_library_lock
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.pool import Task

_inside_map = contextvars.ContextVar("inside_map", default=False)


def usable_cores() -> int:
    """The threads that this call may keep busy."""
    if _inside_map.get() or _in_dask_task():
        return 1
    return os.process_cpu_count() or 1


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """`map`, on all usable cores, with a cancellation checkpoint before each item.

    The caller's thread takes part, so an interrupt is seen after one item, and a busy pool
    delays nobody. Nested calls run serially.
    """
    work = items if isinstance(items, Sequence) else list(items)
    if len(work) < 2 or usable_cores() == 1:
        return [_checked(function, item) for item in work]
    results: dict[int, Result] = {}
    positions = iter(range(len(work)))
    failed = threading.Event()

    def drain() -> None:
        try:
            for position in positions:
                if failed.is_set():
                    return
                results[position] = _checked(function, work[position])
        except BaseException:
            failed.set()
            raise

    threads = min(usable_cores(), len(work))
    # In a copy, so that no interrupt can leave the caller's own context marked.
    context = contextvars.copy_context()
    context.run(_inside_map.set, True)
    helpers = [context.run(Task, drain) for _ in range(threads - 1)]
    try:
        context.run(drain)
    except Exception:
        _finish(helpers)  # The caller may go on to use what they are still writing to.
        raise
    except BaseException:
        for helper in helpers:
            helper.cancel()
        raise
    for helper in _finish(helpers):
        helper.result()
    return [results[position] for position in range(len(work))]


def started[Result](work: Callable[[], Result]) -> Callable[[], Result]:
    """Begin `work` on the pool. The call that is returned gives its result."""
    task, owner = Task(work), os.getpid()

    def result() -> Result:
        # A forked child has none of the pool's threads, and they may be busy or waiting for us.
        if os.getpid() != owner or task.cancel() or holds_library_lock():
            return work()
        return task.result()

    return result


def _finish(tasks: list[Task[None]]) -> list[Task[None]]:
    """Cancels those that have not begun. Waits for the others, and returns them."""
    running = [task for task in tasks if not task.cancel()]
    for task in running:
        task.wait()
    return running


def _checked[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    checkpoint()
    return function(item)


def _in_dask_task() -> bool:
    """dask already runs one task on each core."""
    worker = sys.modules.get("distributed.worker")
    return hasattr(getattr(worker, "thread_state", None), "execution_state")
