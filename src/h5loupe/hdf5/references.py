"""References as paths.

A reference holds an address. libhdf5 finds its path by searching the file anew each time, and
recursively, so here one iterative search serves all the references of a read.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from h5py import h5, h5f, h5g, h5i, h5l, h5r, h5s

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode_text, objects
from h5loupe.dtypes.region import Key, Region
from h5loupe.hdf5 import capi
from h5loupe.hdf5.progress import note_progress

_NULL_ADDRESSES = {0, 2**64 - 1}
_REGION, _ATTRIBUTE = 3, 4  # H5R_DATASET_REGION2 and H5R_ATTR

# What the last search saw. It may be of another file by now, so each entry is checked before use.
_last_seen: dict[int, bytes] = {}


class _Target(NamedTuple):
    address: int
    region: tuple[Key, ...] | None = None
    attribute: bytes | None = None
    other_file: bytes | None = None


def resolve_references(owner: Any, raw: np.ndarray, type: DataType, encoding: str) -> np.ndarray:
    """For each row of `raw`: a path, a `Region`, `path@attribute`, or None if it is null."""
    file_id = h5i.get_file_id(owner)
    if type.tag == "object":
        targets = [_Target(address) for address in raw.view(np.uint64)[:, 0].tolist()]
    else:
        target_of = _region_target if type.tag == "region" else _any_target
        targets = [target_of(file_id, row.ctypes.data) if row.any() else _Target(0) for row in raw]
    paths = _find_paths(file_id, {target.address for target in targets} - _NULL_ADDRESSES)

    def value(target: _Target) -> str | None:
        if target.other_file is not None:
            return f"<an object in {decode_text(target.other_file, encoding)}>"
        if target.address in _NULL_ADDRESSES:
            return None
        if target.address not in paths:
            return f"<no path to the object at address {target.address}>"
        path = decode_text(paths[target.address], encoding)
        if target.attribute is not None:
            return f"{path}@{decode_text(target.attribute, encoding)}"
        return path if target.region is None else Region(path, target.region)

    return objects([value(target) for target in targets])


def _region_target(file_id: h5f.FileID, reference: int) -> _Target:
    opened = capi.H5Rdereference(file_id.id, capi.DEFAULT, h5r.DATASET_REGION, reference)
    address = _address(h5i.wrap_identifier(opened), b".")
    space = h5s.SpaceID(capi.H5Rget_region(file_id.id, h5r.DATASET_REGION, reference))
    return _Target(address, _keys(space))


def _any_target(file_id: h5f.FileID, reference: int) -> _Target:
    """Of the kind that HDF5 1.12 introduced, which says for itself what it refers to."""
    file_name = _text_from(capi.H5Rget_file_name, reference)
    if file_name != h5f.get_name(file_id):
        return _Target(0, other_file=file_name)  # not opened: it could be any file
    opened = capi.H5Ropen_object(reference, capi.DEFAULT, capi.DEFAULT)
    address = _address(h5i.wrap_identifier(opened), b".")
    kind = capi.H5Rget_type(reference)
    if kind == _REGION:
        space = h5s.SpaceID(capi.H5Ropen_region(reference, capi.DEFAULT, capi.DEFAULT))
        return _Target(address, _keys(space))
    if kind == _ATTRIBUTE:
        return _Target(address, attribute=_text_from(capi.H5Rget_attr_name, reference))
    return _Target(address)


def _text_from(function: Callable[..., int], reference: int) -> bytes:
    text = ctypes.create_string_buffer(function(reference, None, 0) + 1)
    function(reference, text, len(text))
    return text.value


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
        note_progress()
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
        note_progress()
        if link.type == h5l.TYPE_HARD:
            links.append((name, link.u))

    group.links.iterate(note, info=True, order=h5.ITER_NATIVE)
    return links


def _address(location: Any, name: bytes) -> int:
    low, high = h5g.get_objinfo(location, name).objno
    return low | high << 32  # high is used only where a C long has 32 bits
