"""A progress bar for work that turns out to be slow."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from h5loupe.analysis.blocks import Progress

_PATIENCE_SECONDS = 1.0
_FORMAT = "{l_bar}{bar}| {remaining} left"


@contextmanager
def progress_bar(label: str, wanted: bool | None = None) -> Iterator[Progress]:
    """Yields the function to report to. With `wanted` None, quick work shows nothing."""
    start = time.monotonic()
    bar: Any = None
    with ExitStack() as stack:

        def report(done: float) -> None:
            nonlocal bar
            slow = done < 0.9 and time.monotonic() - start > _PATIENCE_SECONDS
            if bar is None and (slow if wanted is None else wanted):
                from tqdm.auto import tqdm

                bar = tqdm(desc=label, total=1, initial=done, leave=False, bar_format=_FORMAT)
                stack.callback(bar.close)
            elif bar is not None:
                bar.update(min(done, 1) - bar.n)

        yield report
