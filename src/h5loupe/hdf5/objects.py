"""Describe objects, list groups and read attributes."""

from typing import Any

from h5py import h5, h5a, h5d, h5g, h5p

from h5loupe.dtypes.datatype import DataType
from h5loupe.dtypes.decode import decode_texts
from h5loupe.errors import Error, ReadError
from h5loupe.hdf5.progress import note_progress
from h5loupe.hdf5.records import NodeInfo, Reach, Survey
from h5loupe.hdf5.session import Found, Session
from h5loupe.hdf5.types import describe_type, describe_type_of
from h5loupe.hdf5.values import read_attribute
from h5loupe.hdf5.virtual import shape_of

_NODES_PER_SURVEY = 4000
_NAMES_PER_SIGN = 16


def describe(session: Session, path: str) -> NodeInfo:
    """A name that exists always gives a node: a broken one if its object will not open."""
    link, follow = session.last_link(path)
    try:
        found = follow()
        identity, attributes = (found.file, found.address), h5a.get_num_attrs(found.id)
        if isinstance(found.id, h5g.GroupID):
            children = found.id.get_num_objs()
            return NodeInfo(path, "group", None, None, children, attributes, identity, link)
        if isinstance(found.id, h5d.DatasetID):
            stored, shape = found.type, shape_of(session, found)
            return NodeInfo(path, "dataset", shape, stored, 0, attributes, identity, link)
        stored = describe_type(found.id.id, session.target.encoding)
        return NodeInfo(path, "datatype", None, stored, 0, attributes, identity, link)
    except Exception as cause:
        error = session.explain(session.target.name(path), cause)
        return NodeInfo(path, "broken", link=link, error=error)


def names(session: Session, path: str, limit: int | None = None) -> tuple[str, ...]:
    found = session.find(path)
    group = found.id
    if not isinstance(group, h5g.GroupID):
        raise ReadError("it is not a group, so it has no children.")
    listed: dict[bytes, int] = {}

    def collect(name: bytes, link: Any) -> bool | None:
        if name in listed:
            raise ValueError(f"the name {name!r} is listed twice")
        listed[name] = link.corder if link.corder_valid else 0
        if not len(listed) % _NAMES_PER_SIGN:
            note_progress()
        return len(listed) == limit or None

    # Any order but the native one makes libhdf5 sort the whole group before the first name.
    group.links.iterate(collect, info=True, order=h5.ITER_NATIVE)
    # The properties are slow to get. But a link keeps its number when it is moved to another group.
    is_numbered = limit is None and any(listed.values())
    is_tracked = is_numbered and found.creation.get_link_creation_order() & h5p.CRT_ORDER_TRACKED
    ordered = sorted(listed, key=listed.__getitem__ if is_tracked else None)
    return tuple(decode_texts(ordered, session.target.encoding))


def survey(session: Session, paths: tuple[str, ...], reach: Reach) -> Survey:
    """Describe `paths` and their descendants, depth first, until the reply is full."""
    result: Survey = {}
    session.files.visits_once = True
    waiting, entered = list(reversed(paths)), set()
    while waiting and len(result) < _NODES_PER_SURVEY:
        note_progress()
        path = waiting.pop()
        try:
            info, children = describe(session, path), None
            if info.identity not in entered and reach.covers(info):
                entered.add(info.identity)
                children = names(session, path) if info.child_count else ()
                waiting.extend(f"{path.rstrip('/')}/{name}" for name in reversed(children))
        except Exception:
            continue  # Asked for on its own, it will give its error.
        result[path] = (info, children)
    return result


def attribute_names(session: Session, path: str) -> tuple[str, ...]:
    return tuple(map(session.decode, _attribute_names(session.find(path))))


def attribute(session: Session, path: str, name: str) -> Any:
    return _attribute(session, session.find(path), path, session.encode(name))


def attribute_type(session: Session, path: str, name: str) -> DataType:
    opened = h5a.open(session.find(path).id, session.encode(name))
    return describe_type_of(opened, session.target.encoding)


def attributes(session: Session, path: str) -> dict[str, Any]:
    """Values by name, with an error in place of each that cannot be read."""
    found = session.find(path)
    return {
        session.decode(name): _attribute(session, found, path, name)
        for name in _attribute_names(found)
    }


def _attribute_names(found: Found) -> list[bytes]:
    listed: list[bytes] = []

    def collect(name: bytes) -> None:
        listed.append(name)
        note_progress()

    if count := h5a.get_num_attrs(found.id):
        tracked = count > 1 and found.creation.get_attr_creation_order() & h5p.CRT_ORDER_TRACKED
        h5a.iterate(found.id, collect, index_type=h5.INDEX_CRT_ORDER if tracked else h5.INDEX_NAME)
    return listed


def _attribute(session: Session, found: Found, path: str, name: bytes) -> Any | Error:
    note_progress()
    try:
        return read_attribute(h5a.open(found.id, name), session.target.encoding)
    except Exception as cause:
        return session.explain(f"{session.target.name(path)}@{session.decode(name)}", cause)
