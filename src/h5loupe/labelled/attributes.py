"""Attribute values as what they mean, however their writer stored them.

Each function takes text or bytes, a scalar or an array, and gives None or nothing for a value that
cannot mean what is asked. So `text(attributes.get("units"))` needs no check.
"""

from typing import Any

import numpy as np


def items(value: Any) -> list[Any]:
    """The elements of an array, or a scalar as the only one."""
    if isinstance(value, np.ndarray):
        return list(value.flat)
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def texts(value: Any) -> tuple[str, ...]:
    found = [
        item.decode(errors="surrogateescape") if isinstance(item, bytes) else item
        for item in items(value)
    ]
    return tuple(map(str, found)) if all(isinstance(item, str) for item in found) else ()


def text(value: Any) -> str | None:
    found = () if value is None else texts(value)
    return found[0].strip() if len(found) == 1 else None


def dimension_name(value: Any) -> str | None:
    """Text that may also have to name a coordinate, which a DataTree looks up as a path."""
    name = (text(value) or "").replace("/", "_")
    return name if name.strip(".") else None


def numbers(value: Any) -> tuple[int | float, ...]:
    """Also from text such as "0.5", "0,1" and "[0.4, 0.5]". Integers stay exact."""
    if words := " ".join(texts(value)).strip("[]() ").replace(",", " ").split():
        try:
            return tuple(
                int(word) if word.lstrip("+-").isdigit() else float(word) for word in words
            )
        except ValueError:
            return ()
    found = [item.item() if isinstance(item, np.generic) else item for item in items(value)]
    return tuple(found) if all(isinstance(item, int | float) for item in found) else ()


def number(value: Any) -> int | float | None:
    found = numbers(value)
    return found[0] if len(found) == 1 else None


def simplified(value: Any) -> Any:
    """As xarray's engines give attributes: one element as a scalar, several texts as a list."""
    if not isinstance(value, np.ndarray) or value.ndim > 1:
        return value
    if value.size == 1:
        return value.flat[0]
    return list(texts(value)) or value if value.dtype.kind == "O" else value
