"""Least-recently-used caches with a budget in bytes. Each key starts with a file's location."""

import os
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from h5loupe import limits
from h5loupe.locks import Lock

ENTRY_BYTES = 400
"""What an entry of `decoded_chunks` takes besides its values."""


class Cache:
    def __init__(self, budget: Callable[[], int]) -> None:
        self._budget = budget
        self._start_empty()
        if hasattr(os, "register_at_fork"):
            # Another thread may have held the lock at the moment of the fork.
            os.register_at_fork(after_in_child=self._start_empty)

    def _start_empty(self) -> None:
        self._entries: OrderedDict[tuple[Any, ...], tuple[Any, int]] = OrderedDict()
        self._lock = Lock()
        self.size = 0

    def get(self, key: tuple[Any, ...]) -> Any | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: tuple[Any, ...], value: Any, size: int) -> None:
        budget = self._budget()
        if size > budget:
            return
        with self._lock:
            self.size += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = (value, size)
            while self.size > budget:
                self.size -= self._entries.popitem(last=False)[1][1]

    def drop(self, location: str | None = None) -> None:
        """Forget one file, or all."""
        with self._lock:
            for key in [key for key in self._entries if location in (None, key[0])]:
                self.size -= self._entries.pop(key)[1]


decoded_chunks = Cache(lambda: limits.cache_bytes)
metadata = Cache(lambda: 2**27)
