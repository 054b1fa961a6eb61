"""The list of conventions, and the questions that are put to all of them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from h5loupe.errors import CancelledError, Error
from h5loupe.labelled.conventions.axistags import Axistags
from h5loupe.labelled.conventions.base import Convention
from h5loupe.labelled.conventions.hdf5_image import Hdf5Image
from h5loupe.labelled.conventions.keras import Keras
from h5loupe.labelled.conventions.matlab import Matlab
from h5loupe.labelled.conventions.netcdf import Netcdf
from h5loupe.labelled.conventions.nexus import Nexus
from h5loupe.labelled.conventions.scales import DimensionScales
from h5loupe.labelled.reading import Reading, attributes_of, stored_reading
from h5loupe.reader.paths import parent
from h5loupe.reader.store import Store

Answer = TypeVar("Answer")

CONVENTIONS: list[Convention] = [
    Netcdf(),
    DimensionScales(),
    Nexus(),
    Axistags(),
    Hdf5Image(),
    Keras(),
    Matlab(),
]
"""The first to name an axis wins."""


def interpret(store: Store, path: str, *, decode: bool = True) -> Reading:
    """A dataset as its writer meant it. A convention that fails is skipped, with the reason."""
    reading = stored_reading(store, path)
    steps = [(convention, convention.label) for convention in CONVENTIONS]
    if decode:
        steps += [(convention, convention.decode) for convention in CONVENTIONS]
    for convention, step in steps:
        try:
            reading = step(store, reading)
        except CancelledError:
            raise
        except Error as error:
            reading = reading.reporting(f"Not read as {convention.name}: {error}")
    return reading


def group_attributes(store: Store, group: str) -> dict[str, Any]:
    attrs = attributes_of(store, store.describe(group))
    for convention in CONVENTIONS:
        attrs = convention.group_attributes(attrs)
    return attrs


def declared_default(store: Store, group: str) -> str | None:
    return _first_answer(lambda convention: convention.default_path(store, group))


def child_order(store: Store, group: str) -> tuple[str, ...] | None:
    """The names to list first, as layers are in a model. Some of them may not exist."""
    return _first_answer(lambda convention: convention.child_order(store, group))


def hidden_names(group: str) -> frozenset[str]:
    """The names that listings of this group leave out. They can still be reached by path."""
    return frozenset(name for convention in CONVENTIONS for name in convention.hidden_names(group))


def is_hidden(store: Store, path: str) -> bool:
    return path.rpartition("/")[2] in hidden_names(parent(path))


def _first_answer(ask: Callable[[Convention], Answer | None]) -> Answer | None:
    for convention in CONVENTIONS:
        with suppress(Error):
            if answer := ask(convention):
                return answer
    return None
