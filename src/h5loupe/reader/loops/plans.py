"""The plans of one opened file, made from a dataset's second read on: many are read only once."""

from typing import Any

import numpy as np

from h5loupe.errors import Error
from h5loupe.hdf5.records import Placement
from h5loupe.reader import codecs
from h5loupe.reader.heap import OddHeapError
from h5loupe.reader.loops.basis import Basis, ReadUnplanned, basis_of
from h5loupe.reader.loops.boxes import BoxPlan, is_crop, plan_boxes
from h5loupe.reader.loops.runs import UnusualRunError, runs_of
from h5loupe.reader.loops.samples import SamplePlan, plan_samples
from h5loupe.reader.selection import Block, slices_of
from h5loupe.reader.values import index_if_useful
from h5loupe.reader.visit import Visit

_MOST_DATASETS = 64
_SURPRISES = (
    *(Error, OddHeapError, UnusualRunError, IndexError, OverflowError, TypeError),
    *codecs.FAILURES,
)


class Plan:
    """For one state of one dataset."""

    def __init__(self, basis: Basis, place: Placement) -> None:
        self.basis, self.place = basis, place
        self._samples: SamplePlan | None = None
        self._boxes: BoxPlan | None = None
        self._awaits_index = True

    def complete(self, visit: Visit, path: str, read: ReadUnplanned) -> None:
        """Very many chunks are not listed until that has paid off, so this may have to wait."""
        if not self._awaits_index:
            return
        basis, place, storage = self.basis, self.place, self.place.storage
        is_direct = place.type.is_self_contained and codecs.is_supported(storage.filters)
        index = index_if_useful(visit, path, place, 1) if is_direct else None
        self._awaits_index = is_direct and bool(storage.chunks) and not index
        runs = runs_of(basis, place, index)
        self._samples = self._samples or plan_samples(visit, basis, place, runs, read)
        if runs or (storage.chunks and not is_direct):
            self._boxes = plan_boxes(visit, basis, place, runs, read)

    def read(self, key: Any) -> np.ndarray | None:
        """None at any surprise. The full path then reads it, or says what is wrong."""
        basis, shape = self.basis, self.place.shape or ()
        try:
            if type(key) is Block:
                key = slices_of(key, shape)
            is_box = type(key) is tuple and is_crop(key, shape)
            for way in (self._boxes, self._samples) if is_box else (self._samples, self._boxes):
                if way and (values := way.read(key)) is not None:
                    if basis.links or not way.checks_as_it_reads:
                        basis.check()
                    return None if basis.is_written_here() else values
        except _SURPRISES:
            pass
        return None


class Plans(dict[str, Plan | None]):
    """By path. None stands for a dataset that was read once."""

    def note(self, visit: Visit, path: str, place: Placement, read: ReadUnplanned) -> None:
        """The full path has just read it."""
        if path not in self:
            if len(self) >= _MOST_DATASETS:
                self.clear()
            self[path] = None
            return
        plan, basis = self.get(path), basis_of(visit)
        if not basis or not _can_be_planned(place):
            return
        if not plan or not plan.basis.agrees_with(basis):
            plan = self[path] = Plan(basis, place)
        plan.complete(visit, path, read)


def _can_be_planned(place: Placement) -> bool:
    return bool(place.shape) and all(place.shape or ()) and not place.is_mounted
