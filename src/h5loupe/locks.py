"""The lock to use wherever Ctrl-C can arrive."""

import _thread


class Lock(_thread.RLock):  # type: ignore[misc]
    """A re-entrant lock that an interrupt never leaves held, when it is taken by `with`.

    Python 3.14 looks for signals after a built-in `__enter__`, before it has arranged to call
    `__exit__`. It does not look after one written in Python, but it does on the way into one. So
    only `__enter__` is replaced.
    """

    def __enter__(self) -> bool:  # type: ignore[override]
        taken: list[bool] = []
        try:
            # In one C call, so that no interrupt comes between taking it and noting it.
            taken.extend(map(_acquire, (self,)))
        except BaseException:
            if taken:
                self.release()
            raise
        return True


_acquire = _thread.RLock.acquire
