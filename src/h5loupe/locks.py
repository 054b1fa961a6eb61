"""The lock to use wherever Ctrl-C can arrive."""

import threading
from operator import attrgetter, call
from typing import Any


class Lock:
    """For `with`: a re-entrant lock, new or `built_in`, that no interrupt leaves held.

    Python 3.14 looks for signals after a built-in `__enter__`, before it has arranged to call
    `__exit__`. With a method written in Python it looks on the way in, and not on the way out.
    So `__enter__` is written in Python, and `__exit__` stays the built-in one.
    """

    def __init__(self, built_in: Any = None) -> None:
        self.built_in: Any = built_in or threading.RLock()
        self._acquire = (self.built_in.acquire,)

    def __enter__(self) -> None:
        taken: list[bool] = []
        try:
            # In one C call, so that no interrupt comes between taking it and noting it.
            taken.extend(map(call, self._acquire))
        except BaseException:
            if taken:
                self.built_in.release()
            raise

    __exit__: Any = property(attrgetter("built_in.__exit__"))
