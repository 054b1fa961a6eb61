"""References as paths.

A reference holds an address. libhdf5 finds its path by searching the file anew each time, and
recursively, so here one iterative search serves all the references of a read.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from h5py import h5, h5f, h5g, h5i, h5l, h5r, h5s

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode_text, objects
from h5loupe.dtypes.region import Key, Region
from h5loupe.errors import ReadError
from h5loupe.hdf5 import capi

_UNDEFINED_ADDRESS = 2**64 - 1

# What the last search saw. It may be of another file by now, so each entry is checked before use.
_last_seen: dict[int, bytes] = {}


def resolve_references(owner: Any, raw: np.ndarray, type: DataType, encoding: str) -> np.ndarray:
    """A path for each row of `raw`: a `Region` if it refers to one, and None if it is null."""
    if not type.tag:
        raise ReadError(
            "it holds references of the kind that HDF5 1.12 introduced (H5T_STD_REF), "
            "which h5py cannot follow. h5dump can show them"
        )
    file_id = h5i.get_file_id(owner)
    if type.tag == "object":
        addresses, regions = raw.view(np.uint64)[:, 0].tolist(), None
    else:
        found = [_region(file_id, row) if row.any() else (0, ()) for row in raw]
        addresses, regions = [address for address, _ in found], [keys for _, keys in found]
    wanted = set(addresses) - {0, _UNDEFINED_ADDRESS}
    paths = _find_paths(file_id, wanted)
    names = {
        address: decode_text(paths[address], encoding)
        if address in paths
        else f"<no path to the object at address {address}>"
        for address in wanted
    }
    if regions is None:
        return objects([names.get(address) for address in addresses])
    pairs = zip(addresses, regions, strict=True)
    return objects([Region(names[at], keys) if at in names else None for at, keys in pairs])


def _region(file_id: h5f.FileID, row: np.ndarray) -> tuple[int, tuple[Key, ...]]:
    reference = (h5r.DATASET_REGION, row.ctypes.data)
    dataset_id = h5i.wrap_identifier(capi.H5Rdereference(file_id.id, capi.DEFAULT, *reference))
    space = h5s.SpaceID(capi.H5Rget_region(file_id.id, *reference))
    return _address(dataset_id, b"."), _keys(space)


def _keys(space: h5s.SpaceID) -> tuple[Key, ...]:
    match space.get_select_type():
        case h5s.SEL_ALL:
            return (tuple(slice(0, length) for length in space.shape),)
        case h5s.SEL_POINTS:
            return tuple(map(tuple, space.get_select_elem_pointlist().tolist()))
        case h5s.SEL_HYPERSLABS:
            if space.is_regular_hyperslab():
                axes = list(zip(*space.get_regular_hyperslab(), strict=True))
                if all(count == 1 or block == 1 for _, _, count, block in axes):
                    return (tuple(_slice(*axis) for axis in axes),)
            corners = space.get_select_hyper_blocklist().tolist()
            return tuple(
                tuple(slice(a, b + 1) for a, b in zip(first, last, strict=True))
                for first, last in corners
            )
        case _:
            return ()


def _slice(start: int, stride: int, count: int, block: int) -> slice:
    stop = start + (count - 1) * stride + block
    return slice(start, stop, stride if count > 1 and stride > 1 else None)


def _find_paths(file_id: h5f.FileID, wanted: set[int]) -> dict[int, bytes]:
    global _last_seen
    known = _last_seen
    if all(at in known and _leads_to(file_id, known[at], at) for at in wanted):
        return known
    seen: dict[int, bytes] = {}
    missing, search = set(wanted), _objects(file_id)
    for address, path in search:
        seen[address] = path
        missing.discard(address)
        if not missing:
            break
    # Going twice as far keeps the total cost linear when a file's objects are read in order.
    seen.update(islice(search, len(seen)))
    _last_seen = seen
    return seen


def _leads_to(file_id: h5f.FileID, path: bytes, address: int) -> bool:
    """Whether hard links alone lead there: another kind could open another file."""
    with suppress(KeyError, OSError, RuntimeError, ValueError):
        at, so_far = _address(file_id, b"/"), b""
        for name in filter(None, path.split(b"/")):
            so_far += b"/" + name
            link = file_id.links.get_info(so_far)
            if link.type != h5l.TYPE_HARD:
                return False
            at = link.u
        return at == address
    return False


def _objects(file_id: h5f.FileID) -> Iterator[tuple[int, bytes]]:
    """Each object's address and first path, in the order in which libhdf5 would find them."""
    pending, visited = [(_address(file_id, b"/"), b"/", file_id, b"/")], set()
    while pending:
        address, path, parent, name = pending.pop()
        if address in visited:
            continue
        visited.add(address)
        yield address, path
        # A damaged object hides only what is below it.
        with suppress(KeyError, OSError, RuntimeError, ValueError):
            if h5g.get_objinfo(parent, name).type == h5g.GROUP:
                group, prefix = h5g.open(parent, name), path.rstrip(b"/") + b"/"
                links = reversed(_hard_links(group))
                pending += [(at, prefix + child, group, child) for child, at in links]


def _hard_links(group: h5g.GroupID) -> list[tuple[bytes, int]]:
    links = []

    def note(name: bytes, link: h5l.LinkInfo) -> None:
        if link.type == h5l.TYPE_HARD:
            links.append((name, link.u))

    group.links.iterate(note, info=True, order=h5.ITER_NATIVE)
    return links


def _address(location: Any, name: bytes) -> int:
    low, high = h5g.get_objinfo(location, name).objno
    return low | high << 32  # high is used only where a C long has 32 bits
