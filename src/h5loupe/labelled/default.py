"""What to show first: what the file declares, or else what a person most likely came for."""

import heapq
import math
import re
from collections.abc import Iterator

from h5loupe.errors import Error
from h5loupe.hdf5.records import NodeInfo
from h5loupe.labelled.attributes import number, text
from h5loupe.labelled.catalogue import FATAL, Catalogue
from h5loupe.labelled.conventions.registry import declared_default, hidden_names
from h5loupe.labelled.images.groups import find_members
from h5loupe.labelled.images.optional import if_readable
from h5loupe.labelled.images.samples import image_format
from h5loupe.reader.store import Store

_GROUPS, _NODES = 40, 600
"""The search ends after this many groups or objects, however large the file is."""

_MEMBERS = 200
"""A group with more is a collection: it is judged by a sample, and shown as a whole."""

_SAMPLE = 8
_FINALISTS = 12

_PICTURE_SIZE = 2**18
"""What a picture is taken to be worth, in elements, since an encoded one hides its size."""

_MAIN_NAMES = re.compile(r"(^|[/_])(data|images?|imgs?|x|train|frames?|raw|signal|volume)($|_)")
_SIDE_NAMES = re.compile(
    r"(^|[/_])(masks?|labels?|errors?|index|indices|indptr|bnds|bounds|dark|flat|flatfield|"
    r"lat|lon|latitude|longitude|meta|metadata|optimizer|test|val|valid|quality|flags?)($|[/_])"
)


def default_path(store: Store, path: str = "/") -> str:
    """A dataset, or a group where that says more: a model, or one member for each sample."""
    file = Catalogue(store)
    info = file.find(path) or store.describe(path)  # which explains an unknown path
    if info.kind != "group":
        return path
    if declared := declared_default(file, path):
        return declared
    finalists = heapq.nlargest(_FINALISTS, _candidates(file, path), key=lambda found: found[0])
    file.load_attributes([info for _, info in finalists])
    best = max(finalists, key=lambda found: found[0] + _role(file, found[1]), default=None)
    return best[1].path if best else path


def _candidates(file: Catalogue, path: str) -> Iterator[tuple[float, NodeInfo]]:
    """Breadth first, so that what lies near the top is always seen."""
    groups = [file.describe(path)]
    entered = {groups[0].identity}
    seen = 0
    for count, group in enumerate(groups):
        if count == _GROUPS or seen >= _NODES:
            return
        is_collection = group.child_count > _MEMBERS
        members = _members(file, group, _SAMPLE if is_collection else _MEMBERS)
        if is_collection and not _are_alike(members):
            is_collection, members = False, _members(file, group, _MEMBERS)
        seen += len(members)
        are_pictures = len(members) >= _SAMPLE // 2 and _are_pictures(file, group)
        if is_collection or are_pictures:
            size = max(math.prod(member.shape or (1,)) for member in members)
            size = max(size, _PICTURE_SIZE) if are_pictures else size
            yield math.log2(size * group.child_count + 1), group
            continue
        for member in members:
            if member.kind == "dataset":
                yield _appeal(member), member
            elif member.child_count and member.identity not in entered:
                entered.add(member.identity)
                groups.append(member)


def _members(file: Catalogue, group: NodeInfo, limit: int) -> list[NodeInfo]:
    hidden = hidden_names(group.path)
    try:
        return [member for member in file.members(group.path, limit) if member.name not in hidden]
    except FATAL:
        raise
    except Error:
        return []


def _are_alike(members: list[NodeInfo]) -> bool:
    kinds = {(member.kind, member.type, len(member.shape or ())) for member in members}
    return len(kinds) == 1


def _are_pictures(file: Catalogue, group: NodeInfo) -> bool:
    with if_readable():
        members = find_members(file.store, group.path)
        return members is not None and members.is_clear
    return False


def _appeal(info: NodeInfo) -> float:
    """In doublings of size: twice as many elements earn one more."""
    if info.shape is None or info.type is None or 0 in info.shape:
        return -100
    shape = info.shape + info.type.numpy.shape
    score = math.log2(math.prod(shape))
    if info.type.kind in ("integer", "float", "complex"):
        score += 2 + 2 * min(sum(length >= 8 for length in shape), 3)
    elif info.type.kind in ("compound", "sequence"):
        score += 4
    elif info.type.kind == "reference":
        score -= 2
    path = info.path.lower()
    # PyTables keeps indexes, which dwarf their tables, in groups such as _i_table.
    score -= path.count("/") / 2 + 20 * ("/_" in path)
    score += 2 * (info.name.lower() in ("data", "images", "x") and len(shape) > 1)
    return score + 2 * bool(_MAIN_NAMES.search(path)) - 4 * bool(_SIDE_NAMES.search(path))


def _role(file: Catalogue, info: NodeInfo) -> float:
    """What attributes, or the first bytes, say about a dataset's part in the file."""
    attrs = file.attributes(info.path)
    kind = text(attrs.get("CLASS"))
    if kind in ("DIMENSION_SCALE", "PALETTE") or number(attrs.get("MATLAB_empty")):
        return -50
    if number(attrs.get("signal")) == 1:
        return 20
    if text(attrs.get("MATLAB_class")) == "char":
        return -5
    if info.type and info.type.kind in ("sequence", "opaque", "string") and info.shape:
        with if_readable():
            if image_format(file.store.read(info.path, (0,) * len(info.shape))):
                return math.log2(_PICTURE_SIZE)
    return 6 if kind == "IMAGE" else 0
