"""How a node is named to a browser: the same in the tree, the details and a group's summary."""

from typing import Any
from urllib.parse import quote, unquote

from h5loupe.dtypes.datatype import DataType
from h5loupe.hdf5.records import NodeInfo
from h5loupe.render.text import element_type, format_extent, printable, shorten
from h5loupe.state.outline import Outline

LONGEST_NAME = 300


def address(path: str) -> str:
    """A path in a form that survives JSON, whatever bytes its names hold."""
    return quote(path, errors="surrogatepass")


def path_at(address: str) -> str:
    return unquote(address, errors="surrogatepass")


def referenced(value: Any, type: DataType | None) -> str | None:
    """The address of what `value` points to, if it is a reference and that has a path."""
    element = element_type(type)
    if element and element.kind == "reference" and isinstance(value, str) and value[:1] == "/":
        return address(getattr(value, "path", value))  # A region has its dataset's path.
    return None


def label(text: str) -> str:
    return shorten(printable(text[: LONGEST_NAME + 1]), LONGEST_NAME)


def node_fields(outline: Outline, info: NodeInfo) -> dict[str, Any]:
    """What any listing says about a node."""
    return {
        "address": address(info.path),
        "name": label(info.name),
        "kind": "broken" if info.error else info.kind,
        "extent": format_extent(info),
        "type": label(outline.type_name(info)),
        "link": info.link and label(f"{info.link.kind} link to {info.link}"),
        "error": info.error and printable(str(info.error)),
    }
