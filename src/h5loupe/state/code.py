"""Python that reproduces what is on screen."""

import xarray as xr

from h5loupe.reader.remote import RemoteSource
from h5loupe.reader.slice_text import Axes, format_slice
from h5loupe.reader.store import Store
from h5loupe.state.derived import blob_bytes, tensor_shape
from h5loupe.state.projection import working_type
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.subjects import Origin
from h5loupe.state.views.base import View


def code_for(origin: Origin, stored: Subject, showing: Showing, view: View) -> str:
    """A script that leaves the selection in `data`. Text from the file enters it only by `repr`."""
    state = showing.state
    if isinstance(origin, Store):
        lines = _opening(origin)
        node = f"f[{state.path!r}]"
        value = node if stored.array is None else f"{node}.to_xarray()"
    else:
        lines = ["# ARRAY stands for the object that was given to explore()."]
        node = value = _in_memory(origin, state.path)
    shape, axes = showing.shape, state.axes

    if showing.array is not showing.subject.array and (own := view.code(showing)):
        lines.append(f"node = {node}")
        value = own
    elif showing.array is None and stored.info and stored.info.kind == "dataset":
        value = f"{node}[()]"
    if (how := state.reinterpretation) and stored.array is not None:
        blob = Showing(stored, type(state)(axes=how.axes), stored.array).data.values
        item = ".item()" if blob.dtype == object else ""
        lines.append(f"blob = {value}{_index(how.axes, stored.shape)}.values{item}.tobytes()")
        arguments = f"blob, {how.type!r}, {tensor_shape(how, len(blob_bytes(blob)))!r}"
        value = f"xr.DataArray(h5loupe.RawTensor.from_bytes({arguments}).to_numpy())"
    if fields := state.fields:
        rank = len(stored.shape)
        name = fields[0] if len(fields) == 1 else list(fields)
        value = f"xr.DataArray({value}{_index(axes[:rank], shape[:rank])}.values[{name!r}])"
        # Only the axes inside a field are left to index.
        outer = [range(len(index)) for index in axes[:rank] if not isinstance(index, int)]
        axes, shape = (*outer, *axes[rank:]), (*map(len, outer), *shape[rank:])
    lines.append(f"data = {value}{_index(axes, shape)}")

    if state.projection and showing.array is not None:
        axis, reduction = state.projection
        position = sum(not isinstance(index, int) for index in state.axes[:axis])
        dtype = working_type(showing.array.dtype, reduction)
        cast = "" if dtype == showing.array.dtype else f".astype({dtype.name!r})"
        lines.append(f"data = data{cast}.{reduction}(data.dims[{position}])")
    if state.transposed:
        lines.append("data = data.compute().transpose(data.dims[1], ...)")
    imports = ["import h5loupe"]
    if fields or how or "xr." in value[:3] or not isinstance(origin, Store):
        imports.append("import xarray as xr")
    return "\n".join([*imports, "", *lines, ""])


def _opening(store: Store) -> list[str]:
    lines, arguments = [], [repr(store.location)]
    if store.location is None:
        lines.append("# FILE stands for the h5py object that was given to explore().")
        arguments = ["FILE"]
    elif isinstance(source := store.source, RemoteSource):
        if source.is_signed:
            lines.append(f"# SECRET_URL stands for {store.location!r} with its password or query.")
            arguments = ["SECRET_URL"]
        if source.has_options:
            lines.append("# STORAGE_OPTIONS stands for those that were given to explore().")
            arguments.append("storage_options=STORAGE_OPTIONS")
    if store.allow:
        arguments.append(f"allow={list(map(str, store.allow))!r}")
    if store.encoding != "utf-8":
        arguments.append(f"encoding={store.encoding!r}")
    return [*lines, f"f = h5loupe.open({', '.join(arguments)})"]


def _in_memory(origin: Origin, path: str) -> str:
    if isinstance(origin, xr.DataArray):
        return "xr.DataArray(ARRAY)"
    if isinstance(origin, xr.DataTree):
        return f"ARRAY[{path!r}]"
    return "ARRAY" if path == "/" else f"ARRAY[{path[1:]!r}]"


def _index(axes: Axes, shape: tuple[int, ...]) -> str:
    text = format_slice(axes, shape)
    return "" if text in ("", ":") else f"[{text}]"
