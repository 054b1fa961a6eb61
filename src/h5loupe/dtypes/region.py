"""The value of a region reference."""

from typing import Any

type Key = tuple[int | slice, ...]


class Region(str):
    """Text such as `/data[2:8, 0:3]`, which also knows its parts.

    `path` names the dataset, and `keys` holds an index into it for each block or point.

    >>> region = Region("/data", ((slice(2, 8), 0),))
    >>> region, region.path, region.keys
    ('/data[2:8, 0]', '/data', ((slice(2, 8, None), 0),))
    """

    path: str
    keys: tuple[Key, ...]

    def __new__(cls, path: str, keys: tuple[Key, ...]) -> Region:
        text = "; ".join(", ".join(map(_index_text, key)) or "..." for key in keys)
        region = super().__new__(cls, f"{path}[{text}]")
        region.path, region.keys = path, keys
        return region

    def __reduce__(self) -> tuple[Any, ...]:
        return Region, (self.path, self.keys)


def _index_text(index: int | slice) -> str:
    if not isinstance(index, slice):
        return str(index)
    return f"{index.start}:{index.stop}" + (f":{index.step}" if index.step else "")
