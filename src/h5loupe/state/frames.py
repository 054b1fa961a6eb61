"""What a pane asks for, and what it gets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

type Gesture = Mapping[str, Any]
"""JSON from a pane's script, with a "type"."""


@dataclass(frozen=True)
class Viewport:
    """One browser view of a pane. The defaults stand in when there is no browser."""

    width: int = 800
    height: int = 480
    """In CSS pixels."""
    ratio: float = 1.0
    """Device pixels to a CSS pixel."""
    dark: bool = False
    place: Mapping[str, Any] = field(default_factory=dict)
    """What the pane's script gave to `link.pull`, such as a scroll position."""


@dataclass(frozen=True)
class Frame:
    """A picture, a window of rows or an answer: strict JSON (no NaN), and binary buffers."""

    header: Mapping[str, Any]
    buffers: Sequence[bytes | memoryview] = ()
    status: str = ""
    """Plain text for the line under the picture."""
    draft: bool = False
    """Lossy or coarse. It is asked for again once the user rests, until it is final."""
