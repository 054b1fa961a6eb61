"""Whether a group holds a model's weights, and which tensors those are."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from h5loupe.errors import ReadError
from h5loupe.hdf5.records import NodeInfo
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.paths import join
from h5loupe.state.outline import Outline

_PARAMETER = re.compile(
    r"/vars/\d+$|[/._](kernel|bias|weights?|gamma|beta|embeddings|(moving|running)_(mean|var\w*))"
    r"(_[a-z]{2}_l\d+|_\d+)?(:\d+)?$|_[Wb](_\d+)?(:\d+)?$",
)
_TRAINING_STATE = re.compile(r"/(optimizer\w*|metrics|_?seed_generator)(/|$)")
_EVIDENCE = 12
"""How many datasets are looked at before a group is taken for a model or not."""
_NODES_FOR_EVIDENCE = 150
_WIDEST_GROUP = 5000
_MOST_NODES = 20_000
_DEEPEST = 24


@dataclass(frozen=True)
class Weights:
    parameters: Sequence[NodeInfo]
    training_state: Sequence[NodeInfo]
    """What an optimizer or a metric keeps. It is listed last, and counted apart."""
    is_complete: bool

    @property
    def tensors(self) -> list[NodeInfo]:
        return [*self.parameters, *self.training_state]


def element_count(tensors: Sequence[NodeInfo]) -> int:
    return sum(math.prod(tensor.shape or ()) for tensor in tensors)


def weights_in(outline: Outline, group: NodeInfo) -> Weights | None:
    """None unless most of the first datasets under `group` are named as parameters are."""
    walk = _descendants(outline, group, {group.identity}, 0)
    nodes: list[NodeInfo] = []
    evidence: list[bool] = []
    for node in islice(walk, _NODES_FOR_EVIDENCE):
        nodes.append(node)
        if node.kind == "dataset" and not _TRAINING_STATE.search(node.path):
            evidence.append(_is_parameter(node))
        if len(evidence) == _EVIDENCE:
            break
    has_matrix = any(_is_parameter(node) and len(node.shape or ()) > 1 for node in nodes)
    if 3 * sum(evidence) < 2 * len(evidence) or not has_matrix:
        return None
    nodes += islice(walk, _MOST_NODES)
    is_complete = next(walk, None) is None and not any(
        node.error or node.child_count > _WIDEST_GROUP for node in nodes
    )
    # A tensor that two layers share counts once.
    tensors = {node.identity or node.path: node for node in nodes[::-1] if _is_tensor(node)}
    ordered = [node for node in nodes if tensors.get(node.identity or node.path) is node]
    state = [node for node in ordered if _TRAINING_STATE.search(node.path)]
    return Weights([n for n in ordered if not _TRAINING_STATE.search(n.path)], state, is_complete)


def _is_tensor(node: NodeInfo) -> bool:
    is_numeric = node.type is not None and node.type.kind in ("float", "integer", "complex")
    return node.kind == "dataset" and node.shape is not None and is_numeric


def _is_parameter(node: NodeInfo) -> bool:
    return _is_tensor(node) and _PARAMETER.search(node.path) is not None


def _descendants(
    outline: Outline, group: NodeInfo, seen: set[object], depth: int
) -> Iterator[NodeInfo]:
    """In the tree's order, described a few at a time so that giving up is cheap."""
    if not 0 < group.child_count <= _WIDEST_GROUP or depth > _DEEPEST:
        return
    try:
        names = outline.children(group.path).names
    except ReadError as error:
        yield replace(group, error=error)
        return
    for start in range(0, len(names), 2 * _EVIDENCE):
        checkpoint()
        paths = [join(group.path, name) for name in names[start : start + 2 * _EVIDENCE]]
        for node in outline.describe_many(paths):
            yield node
            if node.kind == "group" and node.identity not in seen:
                seen.add(node.identity)
                yield from _descendants(outline, node, seen, depth + 1)
