"""The attributes of one object."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from h5loupe.errors import Error, PathError
from h5loupe.reader.suggestions import suggest


class Attributes(Mapping[str, Any]):
    """Values by name. One that cannot be read raises its own error, and spares the others."""

    def __init__(self, owner: str, values: Mapping[str, Any]) -> None:
        self._owner, self._values = owner, values

    def __getitem__(self, name: str) -> Any:
        values = self._values  # Once: a subclass reads them again when the file changes.
        if name not in values:
            hint = suggest(str(name), values)
            raise PathError(f"{self._owner} has no attribute {name!r}.{hint}")
        value = values[name]
        if isinstance(value, Error):
            raise copy.copy(value)
        # The original belongs to the cache.
        return copy.deepcopy(value) if isinstance(value, np.ndarray | np.void) else value

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._values else default

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self._values))

    @property
    def readable(self) -> dict[str, Any]:
        return {name: self[name] for name, v in self._values.items() if not isinstance(v, Error)}

    @property
    def errors(self) -> dict[str, Error]:
        return {name: value for name, value in self._values.items() if isinstance(value, Error)}
