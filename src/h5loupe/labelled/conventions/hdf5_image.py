"""The HDF5 image specification: palettes, and pixel or plane interlace."""

import math
from dataclasses import dataclass, replace

import numpy as np

from h5loupe.dtypes.datatype import DataType
from h5loupe.errors import ReadError
from h5loupe.labelled.attributes import items, text
from h5loupe.labelled.catalogue import Catalogue
from h5loupe.labelled.conventions.base import Convention, MalformedError
from h5loupe.labelled.reading import Key, Read, Reading

_PALETTE_ENTRIES = 2**16
_CHECKED_PIXELS = 2**20


class Hdf5Image(Convention):
    name = "an HDF5 image"

    def label(self, file: Catalogue, reading: Reading) -> Reading:
        if text(reading.attrs.get("CLASS")) != "IMAGE":
            return reading
        shape = reading.shape
        interlace = text(reading.attrs.get("INTERLACE_MODE"))
        if len(shape) == 2:
            return reading.named(("y", "x"))
        if len(shape) != 3:
            raise MalformedError(f"it has {len(shape)} axes, not 2 or 3.")
        if interlace != "INTERLACE_PLANE" and shape[2] in (1, 3, 4):
            return reading.named(("y", "x", "channel"))
        if interlace != "INTERLACE_PIXEL" and shape[0] in (1, 3, 4):
            return reading.named(("channel", "y", "x"))
        if interlace:
            raise MalformedError(f"its shape {shape} contradicts {interlace}.")
        return reading.named((None, "y", "x"))

    def decode(self, file: Catalogue, reading: Reading) -> Reading:
        if text(reading.attrs.get("CLASS")) != "IMAGE":
            return reading
        if reading.labels == ("channel", "y", "x"):
            reading = reading.transposed((1, 2, 0)).noting("Colour planes are read as pixels.")
        subclass = text(reading.attrs.get("IMAGE_SUBCLASS"))
        if subclass == "IMAGE_INDEXED" or (not subclass and "PALETTE" in reading.attrs):
            return _coloured(file, reading)
        return reading


def _coloured(file: Catalogue, reading: Reading) -> Reading:
    references = items(reading.attrs.get("PALETTE"))
    if "PALETTE" not in reading.attrs or "channel" in reading.labels:
        return reading
    if not references or not (path := text(references[0])) or not file.find(path):
        raise MalformedError("its palette is missing.")
    palette = file.reading(path)
    if palette.shape[1:] not in ((3,), (4,)) or not 0 < palette.shape[0] <= _PALETTE_ENTRIES:
        raise MalformedError(f"the palette {path} has shape {palette.shape}, not (entries, 3).")
    if (model := text(palette.attrs.get("PAL_COLORMODEL"))) not in (None, "RGB"):
        raise MalformedError(f"the palette {path} is {model}, not RGB.")
    if reading.dtype.kind not in "iu" or palette.dtype.kind not in "iuf":
        raise MalformedError("its pixels are not indices into a palette of numbers.")
    colours = palette.whole()
    indices = np.iinfo(reading.dtype)
    may_overrun = indices.min < 0 or indices.max >= len(colours)
    if may_overrun and math.prod(reading.shape) <= _CHECKED_PIXELS:
        _check_indices(reading.whole(), len(colours), reading.path)
    return replace(
        reading.without("PALETTE").noting(f"Pixels are coloured by the palette {path}."),
        read=_Coloured(reading.read, reading.path, colours.tolist(), colours.dtype.str),
        type=DataType.from_numpy(colours.dtype),
        dtype=colours.dtype,
        shape=(*reading.shape, colours.shape[1]),
        labels=(*reading.labels, "channel"),
        chunks=reading.chunks and (*reading.chunks, colours.shape[1]),
    )


def _check_indices(indices: np.ndarray, entries: int, path: str) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < entries:
        raise ReadError(
            f"{path} has pixels outside its palette of {entries} colours. "
            "Read the stored indices with decode=False."
        )


@dataclass(frozen=True)
class _Coloured:
    read: Read
    path: str
    colours: list[list[float]]
    dtype: str

    def __call__(self, key: Key) -> np.ndarray:
        indices = self.read(key[:-1])
        _check_indices(indices, len(self.colours), self.path)
        return np.array(self.colours, self.dtype)[:, key[-1]].take(indices, axis=0)
