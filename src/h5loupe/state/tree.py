"""The rows of a tree, found by number without describing any but those that are asked for."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from h5loupe.errors import CancelledError, Error
from h5loupe.hdf5.records import NodeInfo
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.paths import join, parent
from h5loupe.state.outline import Outline

_DEEPEST = 16
"""Past this depth the top of the tree moves down, which bounds both the indent and the cost."""


@dataclass(frozen=True)
class Folding:
    """Which groups are open. Changing it reads nothing."""

    top: str = "/"
    opened: frozenset[str] = frozenset()
    shows_hidden: bool = False

    def with_group(self, path: str, is_open: bool) -> Folding:
        return replace(self, opened=self.opened | {path} if is_open else self.opened - {path})

    def revealing(self, path: str) -> Folding:
        """With every group above `path` open."""
        steps, top = _steps(path), _steps(self.top)
        if steps[: len(top)] != top or not 0 < len(steps) - len(top) <= _DEEPEST:
            top = steps[: -_DEEPEST // 2] if len(steps) > _DEEPEST else []
        above = {"/" + "/".join(steps[:depth]) for depth in range(len(top) + 1, len(steps))}
        return replace(self, top="/" + "/".join(top), opened=self.opened | above)


@dataclass(frozen=True)
class Branch:
    """An open group."""

    path: str
    row: int
    depth: int
    names: Sequence[str]
    ancestors: Mapping[object, str] = field(repr=False)
    """The path of this group and of each one above it, by identity."""


@dataclass(frozen=True)
class Row:
    info: NodeInfo
    branch: Branch
    position: int
    """Among its siblings."""
    is_open: bool

    @property
    def loops_to(self) -> str | None:
        """The group above this row that it is another name for."""
        return self.branch.ancestors.get(self.info.identity) if self.info.identity else None


@dataclass(frozen=True)
class _Run:
    """Siblings on successive rows."""

    row: int
    branch: Branch
    positions: range


class Tree:
    """The rows under one folding. Making it lists the open groups and nothing else."""

    def __init__(self, outline: Outline, folding: Folding, selected: str = "/") -> None:
        self.count = 0
        self.hidden_count = 0
        self._outline = outline
        self._folding = folding
        self._selected = selected
        self._runs: list[_Run] = []
        self._branches: dict[str, Branch] = {}
        self._failures: dict[str, Error] = {}
        self._opened_in: dict[str, set[str]] = defaultdict(set)
        for path in folding.opened:
            self._opened_in[parent(path)].add(path.rpartition("/")[2])
        self._lay_out(outline.describe(folding.top), 0, {})

    def rows(self, start: int, stop: int) -> list[Row]:
        places = list(self._places(start, stop))
        paths = [join(branch.path, branch.names[position]) for branch, position in places]
        rows = []
        for info, place in zip(self._outline.describe_many(paths), places, strict=True):
            error = self._failures.get(info.path, info.error)
            rows.append(Row(replace(info, error=error), *place, info.path in self._branches))
        return rows

    def row_of(self, path: str) -> int | None:
        branch, name = self._branches.get(parent(path)), path.rpartition("/")[2]
        if branch is None or name not in branch.names:
            return None
        position = branch.names.index(name)
        run = next(run for run in self._runs if run.branch is branch and position in run.positions)
        return run.row + position - run.positions.start

    def row_starting(self, prefix: str, start: int) -> int | None:
        """The first row from `start` on, and around, whose name starts with `prefix`."""
        prefix = prefix.casefold()
        places = chain(self._places(start, self.count), self._places(0, start))
        for offset, (branch, position) in enumerate(places):
            if branch.names[position].casefold().startswith(prefix):
                return (start + offset) % self.count
        return None

    def _places(self, start: int, stop: int) -> Iterator[tuple[Branch, int]]:
        first = max(bisect_right(self._runs, start, key=lambda run: run.row) - 1, 0)
        for run in self._runs[first:]:
            if run.row >= stop:
                return
            for position in run.positions[max(start - run.row, 0) : stop - run.row]:
                yield run.branch, position

    def _lay_out(self, group: NodeInfo, depth: int, ancestors: Mapping[object, str]) -> None:
        checkpoint()
        try:
            names = self._listing(group.path)
        except CancelledError:
            raise
        except Error as error:
            if not depth:
                raise
            self._failures[group.path] = error
            return
        ancestors = {group.identity: group.path, **ancestors}
        branch = Branch(group.path, self.count - 1, depth, names, ancestors)
        self._branches[group.path] = branch
        opened = self._opened_in.get(group.path) if depth < _DEEPEST else None
        positions = [at for at, name in enumerate(names) if name in opened] if opened else []
        members = self._outline.describe_many([join(group.path, names[at]) for at in positions])
        done = 0
        for position, member in zip(positions, members, strict=True):
            if member.kind == "group":
                self._add_run(branch, range(done, done := position + 1))
                self._lay_out(member, depth + 1, ancestors)
        self._add_run(branch, range(done, len(names)))

    def _listing(self, group: str) -> Sequence[str]:
        children = self._outline.children(group)
        self.hidden_count += len(children.hidden)
        extra = [
            name
            for name in children.hidden
            if self._folding.shows_hidden
            or f"{self._selected}/".startswith(f"{join(group, name)}/")
        ]
        return [*children.names, *extra] if extra else children.names

    def _add_run(self, branch: Branch, positions: range) -> None:
        if positions:
            self._runs.append(_Run(self.count, branch, positions))
            self.count += len(positions)


def _steps(path: str) -> list[str]:
    return [step for step in path.split("/") if step]
