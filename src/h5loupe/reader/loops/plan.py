"""What every plan does: read, and give way to the full path at any surprise."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from h5loupe.errors import ChangedError, Error
from h5loupe.hdf5.handles import identities_being_written
from h5loupe.reader import codecs
from h5loupe.reader.heap import OddHeapError
from h5loupe.reader.sources import LocalSource
from h5loupe.reader.visit import Visit

LARGEST_READ = 2**21
"""Above this, threads gain more than planning costs."""

type ReadUnplanned = Callable[[Any], Any]


class Plan(ABC):
    """Holds for one version of a local file."""

    def __init__(self, visit: Visit) -> None:
        assert isinstance(visit.source, LocalSource)
        self.version, self._source = visit.version, visit.source

    def read(self, key: Any) -> np.ndarray | None:
        """None at any surprise. The full path then reads it, or says what is wrong."""
        try:
            values = self._read(key)
        except (Error, OddHeapError, IndexError, OverflowError, TypeError, *codecs.FAILURES):
            return None
        is_stale = values is not None and self.version.identity in identities_being_written()
        return None if is_stale else values

    @abstractmethod
    def _read(self, key: Any) -> np.ndarray | None:
        """A new array, if the file has not changed."""

    def _check_version(self) -> None:
        if self._source.version() != self.version:
            raise ChangedError("The plan is out of date.")
