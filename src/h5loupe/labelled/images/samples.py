"""Samples that are stored one by one, as the bytes of an image file or as arrays of any size."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe import limits
from h5loupe.labelled.images.layout import DEPTHS, Layout

_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"GIF87a": "GIF",
    b"GIF89a": "GIF",
    b"II*\x00\x08": "TIFF",
    b"MM\x00*\x00": "TIFF",
}
# Pillow is kept from its other formats, some of which run outside programs.
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP")


@dataclass(frozen=True)
class Undecodable:
    reason: str


type Sample = NDArray[Any] | Undecodable
"""An array is (H, W, C)."""


def image_format(element: Any) -> str | None:
    """The name of the format, if these are the bytes of an image file."""
    start = (_bytes_of(element) or b"")[:12]
    if start[:4] == b"RIFF" and start[8:] == b"WEBP":
        return "WebP"
    return next((name for magic, name in _SIGNATURES.items() if start.startswith(magic)), None)


def single_layout(shape: tuple[int, ...]) -> Layout | None:
    """How an array of this shape is one image."""
    if 0 in shape:
        return None
    if len(shape) == 3 and (shape[2] in DEPTHS or shape[0] in DEPTHS):
        return Layout("HWC" if shape[2] in DEPTHS else "CHW")
    return Layout("HW") if len(shape) == 2 else None


def sample_of(element: Any) -> Sample:
    """Never raises: a page of samples must not fail for one of them."""
    if isinstance(element, Undecodable):
        return element
    if isinstance(element, np.ndarray) and element.dtype.kind in "biuf":
        layout = single_layout(element.shape)
        if layout:
            return layout.arrange(element)[0]
    data = _bytes_of(element)
    return Undecodable("not an image") if data is None else _decoded(data)


def _bytes_of(element: Any) -> bytes | None:
    if isinstance(element, np.ndarray) and element.ndim == 0:
        element = element[()]
    if isinstance(element, str):
        return element.encode(errors="surrogateescape")
    if isinstance(element, np.ndarray):
        return element.tobytes() if element.ndim == 1 and element.itemsize == 1 else None
    if isinstance(element, np.void):
        return element.tobytes()
    return element if isinstance(element, bytes) else None


def _decoded(data: bytes) -> Sample:
    from PIL import Image, UnidentifiedImageError

    if not data:
        return Undecodable("no bytes")
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > limits.image_pixels:
            return Undecodable(f"{image.width}×{image.height} is past limits.image_pixels")
        if image.mode not in ("L", "RGB", "RGBA", "I", "I;16", "I;16B", "F"):
            grey = image.mode == "1"
            mode = "RGBA" if image.has_transparency_data else "L" if grey else "RGB"
            return np.atleast_3d(np.asarray(image.convert(mode)))
        return np.atleast_3d(np.asarray(image))
    except Image.DecompressionBombError:
        return Undecodable("too many pixels to decode safely")
    except UnidentifiedImageError:
        return Undecodable("not an image file, or its header is damaged")
    except Exception as error:  # Pillow's decoders raise many kinds on damaged bytes.
        return Undecodable(str(error) or "damaged")
