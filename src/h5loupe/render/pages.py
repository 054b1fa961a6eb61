"""Text and bytes of any length as pages: plain text, laid-out JSON and hex dumps."""

import json
import re
from collections.abc import Iterator

_LONGEST_JSON = 2**22
_DEEPEST_INDENT = 40
_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# An empty object and an array of numbers each stay on one line.
_JSON_TOKEN = re.compile(rf'{_STRING}|\{{\s*\}}|\[[^][{{}}"]*+\]|[][{{}},:]|[^][{{}},:"\s]+')
_JSON_COLOURS = re.compile(rf"(?P<key>{_STRING}(?=:))|(?P<string>{_STRING})|(?P<atom>[-+.\w]+)")

PAGE_CHARACTERS = 20_000
PAGE_BYTES = 4096
_BYTES_IN_LINE = 16
_VISIBLE_BYTES = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


def laid_out_json(text: str) -> str | None:
    r"""A JSON object or array, indented. None for other text.

    Only white space changes, so every number keeps its digits and a repeated key stays.

    >>> print(laid_out_json('{"shape":[null,1.10],"more":{}}'))
    {
      "shape": [null, 1.10],
      "more": {}
    }
    """
    if len(text) > _LONGEST_JSON or text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        json.loads(text, parse_int=str, parse_float=str)
    except ValueError, RecursionError:
        return None
    pieces, depth = [], 0
    for token in _JSON_TOKEN.findall(text):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        new_line = "\n" + "  " * min(depth, _DEEPEST_INDENT)
        if token in ("{", "[", ","):
            pieces.append(token + new_line)
        elif token in ("}", "]"):
            pieces.append(new_line + token)
        elif token[0] in "{[":
            pieces.append("".join(token.split()).replace(",", ", "))
        else:
            pieces.append(": " if token == ":" else token)
    return "".join(pieces)


def json_spans(page: str) -> Iterator[tuple[str, str]]:
    """The page in pieces, each with its class: "key", "string", "atom" or none."""
    done = 0
    for match in _JSON_COLOURS.finditer(page):
        yield "", page[done : match.start()]
        yield match.lastgroup or "", match[0]
        done = match.end()
    yield "", page[done:]


def page_edges(text: str) -> list[int]:
    """Where each page starts, and the last one ends. Pages end with a line where they can."""
    edges = [0]
    while (end := edges[-1] + PAGE_CHARACTERS) < len(text):
        edges.append(text.rfind("\n", end - PAGE_CHARACTERS // 2, end) + 1 or end)
    return [*edges, len(text)]


def hex_dump(data: bytes, offset: int = 0) -> str:
    """Lines of an offset, sixteen bytes and those bytes as ASCII.

    >>> hex_dump(b"HDF").split()
    ['00000000', '48', '44', '46', 'HDF']
    """
    lines = []
    for start in range(0, len(data), _BYTES_IN_LINE):
        line = data[start : start + _BYTES_IN_LINE]
        digits = f"{line[:8].hex(' ')}  {line[8:].hex(' ')}"
        lines.append(
            f"{offset + start:08x}  {digits:48}  {line.translate(_VISIBLE_BYTES).decode()}"
        )
    return "\n".join(lines)
