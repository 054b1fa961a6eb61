import threading

import numpy as np
import xarray as xr

from h5loupe.labelled.lazy import lazy_variable
from h5loupe.reader.cancellation import checkpoint


class Slow:
    """Frames that record their reading, and of which those in `held` do not come."""

    def __init__(self, *held):
        self.held, self.read = set(held), []
        self.started = {index: threading.Event() for index in range(9)}
        variable = lazy_variable("zyx", (9, 300, 300), np.dtype("f8"), self)
        self.array = xr.DataArray(variable, name="x")

    def __call__(self, key):
        indices = np.arange(9)[key[0]]
        for index in indices:
            self.started[index].set()
        while self.held & set(indices):
            checkpoint()
            threading.Event().wait(0.005)
        self.read += indices.tolist()
        return np.ones([len(indices), *(len(np.arange(300)[part]) for part in key[1:])])
