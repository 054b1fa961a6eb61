"""What an audit found, for Python, a terminal and a notebook."""

import base64
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from html import escape
from itertools import islice
from typing import Any

from h5loupe.analysis.audit import kind_of
from h5loupe.errors import Error
from h5loupe.render.picture import Picture
from h5loupe.render.text import format_count, printable, shorten

MOST_LISTED = 24


@dataclass(frozen=True, repr=False)
class Audit:
    """What `h5loupe.audit` returns.

    >>> import h5loupe, numpy as np
    >>> images = np.random.default_rng(0).random((9, 8, 8))
    >>> images[4] = images[1]
    >>> h5loupe.audit(images, labels=list("aaabbbbbb"))
    1 of 9 samples flagged: 1 duplicate
      4  duplicate: same as 1
    Classes: a 3, b 6
    """

    count: int
    """How many samples were checked."""
    flagged: dict[Any, tuple[str, ...]]
    """Reasons by index, in order. An index is a tuple where there are several sample axes."""
    class_counts: dict[str, int]
    """Empty where there are no labels."""
    _draw: Callable[[], Picture] | None = field(default=None, compare=False)

    @property
    def headline(self) -> str:
        return headline(self.flagged, self.count)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can carry."""
        flagged = {str(index): list(reasons) for index, reasons in self.flagged.items()}
        classes = {printable(name): count for name, count in self.class_counts.items()}
        return {"count": self.count, "flagged": flagged, "class_counts": classes}

    def __repr__(self) -> str:
        rows = [f"  {index}  {reasons}" for index, reasons in self._rows()]
        return "\n".join(filter(None, [self.headline, *rows, self._classes()]))

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left">'
        rows = [f"<tr><td>{i}</td>{cell}{escape(text)}</td></tr>" for i, text in self._rows()]
        parts = [f"<p><b>{escape(self.headline)}</b></p>"]
        if rows:
            parts += [self._thumbnails(), f"<table>{''.join(rows)}</table>"]
        if self.class_counts:
            parts.append(f"<p>{escape(self._classes())}</p>")
        # The classes keep MathJax from reading a label with dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _thumbnails(self) -> str:
        try:
            data = base64.b64encode(self._draw().png).decode() if self._draw else ""
        except Error:  # The findings stand, though the file has gone since.
            return ""
        return data and f'<img alt="The flagged samples" src="data:image/png;base64,{data}">'

    def _rows(self) -> list[tuple[Any, str]]:
        listed = islice(self.flagged.items(), MOST_LISTED)
        rows = [(index, printable("; ".join(reasons))) for index, reasons in listed]
        rest = len(self.flagged) - len(rows)
        return [*rows, ("…", f"{rest:,} more in .flagged")] if rest else rows

    def _classes(self) -> str:
        listed = islice(self.class_counts.items(), MOST_LISTED)
        parts = [f"{shorten(printable(name), 40)} {count:,}" for name, count in listed]
        if rest := len(self.class_counts) - len(parts):
            parts.append(f"and {rest:,} more in .class_counts")
        return f"Classes: {', '.join(parts)}" if parts else ""


def headline(flagged: Mapping[Any, tuple[str, ...]], count: int) -> str:
    if not flagged:
        return f"Nothing flagged in {format_count(count, 'sample')}"
    kinds = Counter(kind_of(reason) for reasons in flagged.values() for reason in reasons)
    tally = ", ".join(f"{number:,} {kind}" for kind, number in kinds.most_common())
    return f"{len(flagged):,} of {format_count(count, 'sample')} flagged: {tally}"
