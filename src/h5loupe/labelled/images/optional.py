"""Images are worth seeing even when what goes with them cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager

from h5loupe.errors import Error
from h5loupe.labelled.catalogue import FATAL


@contextmanager
def if_readable() -> Iterator[None]:
    """Leave the block quietly where an object fails, but not where the whole job must end."""
    try:
        yield
    except FATAL:
        raise
    except Error:
        pass
