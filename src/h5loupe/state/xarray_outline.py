"""An xarray object as groups and datasets. Nothing here loads values."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import xarray as xr

from h5loupe import limits
from h5loupe.errors import PathError
from h5loupe.hdf5.records import NodeInfo
from h5loupe.reader.paths import join, parent
from h5loupe.render.text import format_value, natural_order
from h5loupe.state.outline import Children, Outline


class XarrayOutline(Outline):
    """A DataArray is the only variable of a root group, beside its coordinates."""

    def __init__(self, origin: xr.DataArray | xr.Dataset | xr.DataTree) -> None:
        self.name = type(origin).__name__
        self._nodes: dict[str, xr.DataArray | xr.Dataset] = {}
        self._names: dict[str, list[str]] = {}
        if isinstance(origin, xr.DataTree):
            for node in origin.subtree:
                path = "/" if node is origin else join("/", node.relative_to(origin))
                self._add_group(path, node.to_dataset(), node.to_dataset(inherit=False))
        elif isinstance(origin, xr.Dataset):
            self._add_group("/", origin, origin)
        else:
            self._add("/", xr.Dataset())
            for name, array in [(origin.name or "data", origin), *origin.coords.items()]:
                self._add(self._free_path("/", name), array)

    def first_array(self, path: str = "/") -> str:
        """The largest variable at or under `path` that is not a coordinate, or else `path`."""
        self.describe(path)
        sizes = {
            found: (node.name not in node.coords, node.size)
            for found, node in self._nodes.items()
            if isinstance(node, xr.DataArray) and f"{found}/".startswith(f"{path.rstrip('/')}/")
        }
        return max(sizes, key=sizes.__getitem__, default=path)

    def describe(self, path: str) -> NodeInfo:
        node = self._node(path)
        if isinstance(node, xr.DataArray):
            return NodeInfo(path, "dataset", node.shape, attribute_count=len(node.attrs))
        count = len(self._names[path])
        return NodeInfo(path, "group", child_count=count, attribute_count=len(node.attrs))

    def describe_many(self, paths: Sequence[str]) -> list[NodeInfo]:
        return [self.describe(path) for path in paths]

    def children(self, path: str) -> Children:
        return Children(natural_order(self._names[path]))

    def attributes(self, path: str) -> Mapping[str, Any]:
        return {str(name): value for name, value in self._node(path).attrs.items()}

    def search(self, text: str) -> Iterator[NodeInfo]:
        for path, node in self._nodes.items():
            values = [
                format_value(v, limit=limits.attribute_characters) for v in node.attrs.values()
            ]
            if any(text.casefold() in place.casefold() for place in (path, *values)):
                yield self.describe(path)

    def array(self, path: str) -> xr.DataArray:
        node = self._node(path)
        assert isinstance(node, xr.DataArray), f"{path} is a group"
        if isinstance(node.dtype, np.dtype):
            return node
        # pandas has types of its own. As objects, their values stay exact.
        values = np.asarray(node.data, object)
        return xr.DataArray(values, node.coords, node.dims, node.name, node.attrs)

    def type_name(self, info: NodeInfo) -> str:
        if info.kind != "dataset":
            return ""
        dtype = self._node(info.path).dtype
        fields = getattr(dtype, "names", None)
        return f"compound of {len(fields)}" if fields else str(dtype)

    def _node(self, path: str) -> xr.DataArray | xr.Dataset:
        if path in self._nodes:
            return self._nodes[path]
        near = ", ".join(get_close_matches(path, self._nodes))
        hint = f"Did you mean {near}?" if near else "Choose one in the tree."
        raise PathError(f"This {self.name} has no variable or group {path!r}. {hint}")

    def _add_group(self, path: str, inherited: xr.Dataset, own: xr.Dataset) -> None:
        self._add(path, own)
        for name in own.variables:
            self._add(self._free_path(path, name), inherited[name])

    def _add(self, path: str, node: xr.DataArray | xr.Dataset) -> None:
        self._nodes[path] = node
        if isinstance(node, xr.Dataset):
            self._names[path] = []
        if path != "/":
            self._names[parent(path)].append(path.rpartition("/")[2])

    def _free_path(self, group: str, name: Hashable) -> str:
        """Any hashable can name a variable, but not every one is a step of a path."""
        step = str(name).replace("/", "%2F").replace("\0", "%00")
        step = step if step.strip(".") else f"({step})"
        while join(group, step) in self._nodes:
            step += "'"
        return join(group, step)
