"""The plans of one opened file, made from a dataset's second read on: many are read only once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from h5loupe.hdf5.records import Placement
from h5loupe.reader.loops.crops import may_be_crop, plan_crops
from h5loupe.reader.loops.plan import Plan, ReadUnplanned
from h5loupe.reader.loops.samples import plan_samples, plannable_parts
from h5loupe.reader.sources import LocalSource
from h5loupe.reader.visit import Visit

_MOST_DATASETS = 64

type _ByPath = dict[str, Plan | None]


class Plans:
    def __init__(self) -> None:
        self._samples: _ByPath = {}
        self._crops: _ByPath = {}

    def read(self, path: str, key: Any) -> np.ndarray | None:
        """None if the full path has to read it."""
        plan = self._crops.get(path)
        if plan and may_be_crop(key) and (crop := plan.read(key)) is not None:
            return crop
        plan = self._samples.get(path)
        return plan.read(key) if plan else None

    def note(
        self, visit: Visit, path: str, place: Placement, key: Any, read: ReadUnplanned
    ) -> None:
        """The full path has just read `key`."""
        is_steady = isinstance(visit.source, LocalSource) and visit.may_cache and not visit.seen

        def renew(plans: _ByPath, make: Callable[..., Plan | None]) -> None:
            if (plan := plans.get(path)) and plan.version == visit.version:
                return
            is_repeat = path in plans
            if not is_repeat and len(plans) >= _MOST_DATASETS:
                plans.clear()
            plans[path] = make(visit, path, place, read) if is_repeat and is_steady else None

        if plannable_parts(key, len(place.shape or ())):
            renew(self._samples, plan_samples)
        if may_be_crop(key):
            renew(self._crops, plan_crops)
