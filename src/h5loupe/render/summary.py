"""TensorFlow's ImageSummary: its arithmetic bit for bit, and its message for TensorBoard."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.numbers import real_numbers
from h5loupe.errors import AccessError, ArgumentError, MissingExtraError
from h5loupe.render.encode import Pixels

BAD_COLOUR = (255, 0, 0, 255)


@dataclass(frozen=True, repr=False)
class ImageSummary:
    """What `h5loupe.image_summary` returns: `tags`, and for each the bytes of a PNG in `pngs`.

    >>> import h5loupe, numpy as np
    >>> h5loupe.image_summary("input", np.zeros((2, 8, 8, 3)))
    <ImageSummary: input/image/0, input/image/1>
    """

    tags: list[str]
    pngs: list[bytes]
    shape: tuple[int, int, int]
    """Height, width and depth of each image."""

    def __repr__(self) -> str:
        return f"<ImageSummary: {', '.join(self.tags) or 'no images'}>"

    def to_bytes(self) -> bytes:
        """A serialised `Summary` message. This needs the tensorboard extra."""
        return self._event().summary.SerializeToString()

    def write(self, logdir: str | os.PathLike[str], step: int = 0) -> Path:
        """Write a new event file in `logdir`, and return its path. This needs the same extra."""
        if not isinstance(step, Integral) or not -(2**63) <= step < 2**63:
            raise ArgumentError(f"step must be a 64-bit integer, not {step!r}.")
        event = self._event()
        event.wall_time, event.step = time.time(), int(step)
        version = type(event)(wall_time=event.wall_time, file_version="brain.Event:2")
        from tensorboard.summary.writer.record_writer import RecordWriter

        # TensorBoard reads a run's files in the order of their names, and never goes back.
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        path = Path(logdir, f"events.out.tfevents.{seconds}.{nanoseconds:09}.{uuid4().hex[:8]}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                for record in (version, event):
                    RecordWriter(file).write(record.SerializeToString())
        except OSError as error:
            raise AccessError(
                f"Cannot write in {os.fspath(logdir)!r}: {error.strerror}. Choose another folder."
            ) from error
        return path

    def _event(self) -> Any:
        try:
            from tensorboard.compat.proto.event_pb2 import Event
        except ImportError as error:
            raise MissingExtraError.for_extra("tensorboard", "Writing a summary") from error
        form = dict(zip(("height", "width", "colorspace"), self.shape, strict=True))
        event = Event()
        for tag, data in zip(self.tags, self.pngs, strict=True):
            image = {**form, "encoded_image_string": data}
            event.summary.value.add(tag=tag, image=image)
        return event


def summary_pixels(images: NDArray[Any], bad_colour: Sequence[int] = BAD_COLOUR) -> Pixels:
    """Scale each of (N, H, W, C) images on its own. Every rounding is where TensorFlow has it."""
    if images.dtype == np.uint8:
        return images
    values = _as_floats(images)
    kind = values.dtype.type
    with np.errstate(all="ignore"):
        good = values
        bad = None if np.isfinite(values).all() else ~np.isfinite(values).all(axis=-1)
        if bad is not None:
            good = np.where(bad[..., np.newaxis], kind(0), values)
        low = good.min(axis=(1, 2, 3), keepdims=True).astype(np.float32)
        high = good.max(axis=(1, 2, 3), keepdims=True).astype(np.float32)
        signed = low < 0
        peak = np.where(signed, np.maximum(-low, np.abs(high)), high)
        gain = np.where(signed, np.float32(127), np.float32(255))
        scale = np.where(peak < np.float32(1e-6), np.float32(0), gain / peak).astype(kind)
        # An infinite float16 scale is undefined in TensorFlow. There it gives black.
        scale, signed = np.where(np.isinf(scale), kind(0), scale), signed & ~np.isinf(scale)
        scaled = good * scale
        scaled += np.where(signed, kind(128), kind(0))
        pixels = scaled.astype(np.uint8)
    if bad is not None:
        pixels[bad] = bad_colour[: images.shape[-1]]
    return pixels


def _as_floats(images: NDArray[Any]) -> NDArray[Any]:
    if images.dtype.type in (np.float16, np.float32, np.float64):
        return images.astype(images.dtype.type, copy=False)
    values = real_numbers(images)
    return values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)
