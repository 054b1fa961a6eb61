"""The text of the Slice box: what may stand between the brackets of `ds[...]`."""

import ast
from collections.abc import Sequence
from typing import Any

from h5loupe.errors import SelectionError
from h5loupe.reader.selection import select

type Index = int | range | tuple[int, ...]
type Axes = tuple[Index, ...]

_MAX_CHARACTERS = 200_000
_GRAMMAR = "Use integers, start:stop:step, ..., [lists] and 'field' names, with commas between."


def parse_slice(text: str) -> tuple[Any, ...]:
    """The key that `text` spells. It is parsed, never evaluated.

    >>> parse_slice("3, 10:200, ::2")
    (3, slice(10, 200, None), slice(None, None, 2))
    """
    if not isinstance(text, str):
        raise SelectionError(f"A slice is text, such as '0, 10:20', not {type(text).__name__}.")
    if not text.strip():
        return ()
    try:
        if len(text) > _MAX_CHARACTERS:
            raise ValueError
        tree = ast.parse(f"_[{text.strip()}]", mode="eval").body
        match tree:
            case ast.Subscript(value=ast.Name(), slice=key):
                terms = key.elts if isinstance(key, ast.Tuple) else [key]
                return tuple(part for term in terms for part in _field_names(term) or [_term(term)])
        raise ValueError
    except SyntaxError, ValueError, RecursionError, MemoryError:
        shown = text if len(text) <= 60 else f"{text[:60]}…"
        raise SelectionError(f"{shown!r} is not a slice. {_GRAMMAR}") from None


def resolve_slice(text: str, shape: Sequence[int]) -> tuple[Axes, tuple[str, ...]]:
    """What `text` takes from each axis of `shape`, and the fields that it names.

    >>> resolve_slice("-1, ::2", (4, 6, 3))
    ((3, range(0, 6, 2), range(0, 3)), ())
    """
    key = parse_slice(text)
    fields = tuple(term for term in key if isinstance(term, str))
    terms = [term for term in key if not isinstance(term, str)]
    taken = select(tuple(terms), tuple(shape)).axes
    gap = terms.index(...) if ... in terms else len(terms)
    after = terms[gap + 1 :]
    terms = [*terms[:gap], *[...] * (len(shape) - gap - len(after)), *after]
    axes: list[Index] = []
    for term, indices, length in zip(terms, taken, shape, strict=True):
        if isinstance(term, int):
            axes.append(int(indices[0]))
        elif isinstance(term, list):
            axes.append(tuple(map(int, indices)))
        else:
            axes.append(range(length) if term is ... else range(length)[term])
    return tuple(axes), fields


def format_slice(axes: Axes, shape: Sequence[int], fields: Sequence[str] = ()) -> str:
    """The shortest plain text for `axes`.

    >>> format_slice((3, range(0, 6, 2), range(3)), (4, 6, 3))
    '3, ::2'
    """
    terms = [_format_index(index, length) for index, length in zip(axes, shape, strict=True)]
    while terms and terms[-1] == ":":
        terms.pop()
    return ", ".join([*terms, *map(repr, fields)]) or (":" if axes else "")


def as_key(index: Index) -> int | slice | list[int]:
    """`index` as NumPy and xarray take it."""
    if not isinstance(index, range):
        return index if isinstance(index, int) else list(index)
    if not index:
        return slice(0, 0)
    return slice(index.start, index.stop if index.stop >= 0 else None, index.step)


def _format_index(index: Index, length: int) -> str:
    if not isinstance(index, range):
        return str(as_key(index))
    whole = range(length)[:: index.step]
    if index == whole:
        span = ":"
    elif not index:
        return "0:0"
    else:
        span = f"{index.start}:{min(index.stop, length) if index.stop >= 0 else ''}"
    return span if index.step == 1 else f"{span}:{index.step}"


def _term(node: ast.expr) -> Any:
    match node:
        case ast.Slice(lower=start, upper=stop, step=step):
            return slice(*(bound and _integer(bound) for bound in (start, stop, step)))
        case ast.Constant(value=value) if value is ... or isinstance(value, str):
            return value
        case ast.List(elts=[ast.Constant(value=bool()), *_] as flags):
            return [_flag(flag) for flag in flags]
        case ast.List(elts=items):
            return [_integer(item) for item in items]
    return _integer(node)


def _field_names(node: ast.expr) -> list[str]:
    """The names in a list of them, and nothing for any other term."""
    items = node.elts if isinstance(node, ast.List) else []
    names = [i.value for i in items if isinstance(i, ast.Constant) and isinstance(i.value, str)]
    return names if len(names) == len(items) else []


def _flag(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value=bool(value)):
            return value
    raise ValueError


def _integer(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as number):
            return -_integer(number)
        case ast.UnaryOp(op=ast.UAdd(), operand=ast.Constant() as number):
            return _integer(number)
    raise ValueError
