"""Refuse a result that would not fit in memory, before it is allocated."""

import contextlib
import math
from pathlib import Path

import numpy as np

from h5loupe import limits
from h5loupe.errors import LimitError

_ALWAYS_FITS = 2**26
_BYTES_PER_OBJECT = 64


def check_fits(subject: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    size = math.prod(shape) * (dtype.itemsize + _BYTES_PER_OBJECT * dtype.hasobject)
    if limits.read_bytes is None and size <= _ALWAYS_FITS:
        return
    allowed = _available_bytes() if limits.read_bytes is None else limits.read_bytes
    if size > allowed:
        how = "available" if limits.read_bytes is None else "allowed"
        raise too_large(subject, f"needs {size:,} bytes of memory, and {allowed:,} are {how}")


def too_large(subject: str, reason: str) -> LimitError:
    return LimitError(
        f"Reading {subject} {reason}. Slice it, stream it with ds.batches(n), or use dask "
        "(chunks={}). The limit is h5loupe.limits.read_bytes."
    )


def _available_bytes() -> int:
    import psutil

    available = psutil.virtual_memory().available
    # A container's own limit, as on JupyterHub, is not in the system's figures.
    with contextlib.suppress(OSError, ValueError):
        ceiling = int(Path("/sys/fs/cgroup/memory.max").read_text())
        available = min(available, ceiling - psutil.Process().memory_info().rss)
    return available
