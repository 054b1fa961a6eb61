"""`engine="h5loupe"`. xarray imports this module whichever engine is used, so it stays light."""

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import xarray as xr
from xarray.backends import BackendEntrypoint

if TYPE_CHECKING:
    from h5loupe.labelled.datasets import Opener

_CF_OPTIONS = (
    "mask_and_scale",
    "decode_times",
    "decode_timedelta",
    "decode_coords",
    "concat_characters",
    "use_cftime",
)


class H5loupeBackend(BackendEntrypoint):
    """Opens any HDF5 file in xarray, lazily, with the names and values that its writer meant.

    It takes `group`, `drop_variables` and xarray's decoding options; `allow`, `encoding` and
    `storage_options` as `h5loupe.open` does; and `decode=False` for the stored values.

    >>> import h5loupe, xarray as xr
    >>> xr.open_dataset(h5loupe.demo_file(), engine="h5loupe", group="terrain").elevation.dims
    ('latitude', 'longitude')
    """

    description = "Open any HDF5 file, local or remote: netCDF-4, NeXus, MATLAB, Keras and others"
    open_dataset_parameters = ("filename_or_obj", "drop_variables", "group", *_CF_OPTIONS)
    supports_groups = True

    def guess_can_open(self, filename_or_obj: object) -> bool:
        """Never: installing h5loupe must not change which engine xarray picks."""
        return False

    def open_dataset(self, filename_or_obj: Any, **options: Any) -> xr.Dataset:
        opener, group = _opener(filename_or_obj, **options)
        return opener.dataset(group)

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, xr.Dataset]:
        opener, group = _opener(filename_or_obj, **options)
        groups = opener.groups(group, as_tree=False)
        if not options.get("group"):
            return groups
        # As in xarray's own engines, paths are then relative.
        return {str(PurePosixPath(path).relative_to("/")): ds for path, ds in groups.items()}

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xr.DataTree:
        opener, group = _opener(filename_or_obj, **options)
        return xr.DataTree.from_dict(opener.groups(group, as_tree=True))


def _opener(
    target: Any,
    *,
    group: str | None = None,
    drop_variables: str | Iterable[str] | None = None,
    decode: bool = True,
    allow: Iterable[str] = (),
    encoding: str = "utf-8",
    storage_options: Mapping[str, Any] | None = None,
    **cf_options: Any,
) -> tuple[Opener, str]:
    from h5loupe.errors import ArgumentError
    from h5loupe.labelled.datasets import Opener
    from h5loupe.reader.paths import join
    from h5loupe.reader.store import Store

    if unknown := cf_options.keys() - set(_CF_OPTIONS):
        raise ArgumentError(
            f"The h5loupe engine has no option {', '.join(sorted(unknown))}. It takes group, "
            f"drop_variables, decode, allow, encoding, storage_options, {', '.join(_CF_OPTIONS)}."
        )
    if not isinstance(group, str | None):
        raise ArgumentError(f"group must be a path such as '/entry', not {group!r}.")
    if isinstance(store := getattr(target, "store", None), Store):  # from h5loupe.open
        start = target.path
    else:
        store = Store(target, allow=allow, encoding=encoding, storage_options=storage_options)
        start = store.start
    dropped = [drop_variables] if isinstance(drop_variables, str) else drop_variables or ()
    opener = Opener(store, decode=decode, dropped=dropped, cf_options=cf_options)
    return opener, join(start, group or ".")
