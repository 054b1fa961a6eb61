"""Paths inside a file."""


def join(group: str, name: str) -> str:
    """The absolute path of `name`, which may be absolute itself. HDF5 has no ".."."""
    if name and "/" not in name and name != ".":
        return f"{group.rstrip('/')}/{name}"
    whole = name if name.startswith("/") else f"{group}/{name}"
    return "/" + "/".join(part for part in whole.split("/") if part not in ("", "."))


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"
