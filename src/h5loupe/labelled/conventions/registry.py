"""The list of conventions, and the questions that are put to all of them."""

from collections.abc import Callable
from typing import Any

from h5loupe.errors import Error
from h5loupe.labelled.catalogue import FATAL, Catalogue
from h5loupe.labelled.conventions.axistags import Axistags
from h5loupe.labelled.conventions.base import Convention
from h5loupe.labelled.conventions.hdf5_image import Hdf5Image
from h5loupe.labelled.conventions.keras import Keras
from h5loupe.labelled.conventions.matlab import Matlab
from h5loupe.labelled.conventions.netcdf import Netcdf
from h5loupe.labelled.conventions.nexus import Nexus
from h5loupe.labelled.conventions.scales import DimensionScales
from h5loupe.labelled.reading import Reading
from h5loupe.reader.store import Store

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


def interpret(file: Catalogue, path: str, *, decode: bool = True) -> Reading:
    """A dataset as its writer meant it. A convention that fails is skipped, with the reason."""
    reading = file.reading(path)
    steps = [(convention, convention.label) for convention in CONVENTIONS]
    if decode:
        steps += [(convention, convention.decode) for convention in CONVENTIONS]
    for convention, step in steps:
        try:
            reading = step(file, reading)
        except FATAL:
            raise
        except Error as error:
            reading = reading.reporting(f"Not read as {convention.name}: {error}")
    return reading


def group_attributes(file: Catalogue, group: str) -> dict[str, Any]:
    attrs = dict(file.attributes(group))
    for convention in CONVENTIONS:
        attrs = convention.group_attributes(attrs)
    return attrs


def declared_default(file: Catalogue, group: str) -> str | None:
    return _first_answer(lambda convention: convention.default_path(file, group))


def child_order(file: Catalogue | Store, group: str) -> tuple[str, ...] | None:
    """The names to list first, as layers are in a model. Some of them may not exist."""
    catalogue = Catalogue(file) if isinstance(file, Store) else file
    return _first_answer(lambda convention: convention.child_order(catalogue, group))


def hidden_names(group: str) -> frozenset[str]:
    """The names that listings of this group leave out. They can still be reached by path."""
    return frozenset(name for convention in CONVENTIONS for name in convention.hidden_names(group))


def _first_answer[Answer](ask: Callable[[Convention], Answer | None]) -> Answer | None:
    for convention in CONVENTIONS:
        try:
            if answer := ask(convention):
                return answer
        except FATAL:
            raise
        except Error:
            continue
    return None
