"""`h5loupe.open`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from h5loupe.hdf5.client import start_worker


def open(
    target: Any,
    *,
    allow: Iterable[str | os.PathLike[str]] = (),
    encoding: str = "utf-8",
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """Open an HDF5 file for reading. No handle is kept, so there is nothing to close.

    `target` is a path, a URL or an h5py object. A path, a URL or an `h5py.File` gives a `File`;
    an h5py group or dataset gives that node. `allow` lists further folders that the file's links
    may reach, `encoding` is that of its names and text, and `storage_options` go to fsspec.

    >>> import h5loupe
    >>> f = h5loupe.open(h5loupe.demo_file())
    >>> f.path, f.kind
    ('/', 'group')
    """
    if isinstance(target, str | bytes | os.PathLike):
        start_worker()
    # Imported here, so that NumPy loads while the worker comes up.
    from h5loupe.api.nodes import node_at
    from h5loupe.reader.store import Store

    store = Store(target, allow=allow, encoding=encoding, storage_options=storage_options)
    node = node_at(store, store.start)
    if node.error is not None:
        raise node.error
    return node
