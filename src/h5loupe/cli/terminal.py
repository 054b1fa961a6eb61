"""Colour, progress and error messages for a terminal."""

import os
import sys

from h5loupe.errors import Error, OutsideError
from h5loupe.render.text import printable

BOLD, DIM, RED, BLUE, CYAN = "1", "2", "31", "1;34", "36"


def styled(text: str, style: str) -> str:
    """`text` must be printable already. It stays plain in a pipe, and if NO_COLOR is set."""
    plain = (
        os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty()
    )
    return text if plain or not (text and style) else f"\x1b[{style}m{text}\x1b[0m"


def progress_wanted() -> bool | None:
    """A bar for slow work on a terminal, and never one in a log."""
    return None if sys.stderr.isatty() else False


def error_text(error: Exception) -> str:
    """One line, with the command line's form of the remedy."""
    hint = f" Here, that is: --allow {error.folder}" if isinstance(error, OutsideError) else ""
    kind = "" if isinstance(error, Error) else f"{type(error).__name__}: "
    return printable(f"{kind}{error}{hint}")
