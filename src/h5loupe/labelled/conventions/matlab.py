"""MATLAB 7.3 files: reversed axes, characters, logicals, empty arrays, cells and structs."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from h5loupe import limits
from h5loupe.dtypes.datatype import DataType
from h5loupe.errors import LimitError
from h5loupe.labelled.attributes import items, number, text, texts
from h5loupe.labelled.catalogue import Catalogue
from h5loupe.labelled.conventions.base import Convention, MalformedError
from h5loupe.labelled.reading import Key, Read, Reading
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.paths import join, parent
from h5loupe.reader.store import Store

_OTHER_NUMPY_NAMES = {"double": "f8", "single": "f4", "logical": "?", "canonical empty": "f8"}
_CHARACTER_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}
_OBJECT = np.dtype(object)
_CELL = DataType("opaque", 8, tag="MATLAB cell")


class Matlab(Convention):
    name = "MATLAB"

    def decode(self, file: Catalogue, reading: Reading) -> Reading:
        kind = _class_of(file, reading)
        if kind is None:
            return reading
        if "MATLAB_object_decode" in reading.attrs:
            return reading.noting(f"These numbers are only the handle of a MATLAB {kind} object.")
        if number(reading.attrs.get("MATLAB_empty")):
            return _empty(reading, kind)
        reading = reading.transposed(tuple(reversed(range(len(reading.shape)))))
        if kind == "char":
            return _as_text(reading)
        if len(reading.shape) > 1:
            reading = reading.noting("Axes are in MATLAB's order, the reverse of the stored one.")
        if kind == "logical" and reading.dtype.kind in "iu":
            return _converted(reading, np.dtype(bool))
        if reading.dtype.names == ("real", "imag"):  # integers: floats arrive as complex
            return _converted(reading, np.dtype(complex))
        if reading.type.kind == "reference":
            reading = replace(reading, read=_Cells(reading.read, file.store), type=_CELL)
            return reading.noting("Each cell holds the value that its reference points to.")
        return reading

    def group_attributes(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "MATLAB_fields" not in attrs:
            return attrs
        return {**attrs, "MATLAB_fields": list(_field_names(attrs["MATLAB_fields"]))}

    def child_order(self, file: Catalogue, group: str) -> tuple[str, ...] | None:
        return _field_names(file.attributes(group).get("MATLAB_fields"))

    def hidden_names(self, group: str) -> tuple[str, ...]:
        return ("#refs#", "#subsystem#") if group == "/" else ()


def _class_of(file: Catalogue, reading: Reading) -> str | None:
    kind = text(reading.attrs.get("MATLAB_class"))
    if kind is None and reading.type.kind == "reference":
        # A field of a struct array has one reference for each element, and no class.
        owner = file.attributes(parent(reading.path))
        return "cell" if text(owner.get("MATLAB_class")) == "struct" else None
    return kind


def _field_names(fields: Any) -> tuple[str, ...]:
    """Each name is a sequence of single letters. A lone name has been unwrapped to its letters."""
    if letters := texts(fields):
        return ("".join(letters),) if max(map(len, letters)) == 1 else letters
    return tuple("".join(texts(name)) for name in items(fields))


def _reshaped(reading: Reading, read: Read, shape: tuple[int, ...]) -> Reading:
    return replace(
        reading, read=read, shape=shape, labels=(None,) * len(shape), chunks=None, coords=()
    )


def _empty(reading: Reading, kind: str) -> Reading:
    """What is stored is the shape."""
    if reading.dtype.kind not in "iu" or math.prod(reading.shape) > 32:
        raise MalformedError("it is marked as empty but does not hold a shape.")
    shape = tuple(reading.whole().ravel().tolist())
    if 0 not in shape or min(shape) < 0 or math.prod(filter(None, shape)) >= 2**56:
        raise MalformedError(f"it is marked as empty but holds the shape {shape}.")
    reading = reading.noting("MATLAB stores only the shape of an empty array.")
    if kind == "char":
        string = DataType.parse("string")
        return replace(_reshaped(reading, _EmptyText(), ()), dtype=_OBJECT, type=string)
    reading = _reshaped(reading, reading.read, shape)
    if kind in _OTHER_NUMPY_NAMES or kind.removeprefix("u") in ("int8", "int16", "int32", "int64"):
        dtype = np.dtype(_OTHER_NUMPY_NAMES.get(kind, kind))
        return replace(reading, dtype=dtype, type=DataType.from_numpy(dtype))
    return replace(reading, dtype=_OBJECT)


def _as_text(reading: Reading) -> Reading:
    """One string for each row, and a scalar where there is only one."""
    shape, dtype = reading.shape, reading.dtype
    if dtype.kind not in "iu" or dtype.itemsize not in _CHARACTER_ENCODINGS or len(shape) < 2:
        raise MalformedError("its class is char, but it is not a matrix of character codes.")
    rows = () if shape == (1, shape[1]) else (shape[0], *shape[2:])
    reading = _reshaped(reading, _Rows(reading.read, shape[1]), rows)
    reading = replace(reading, dtype=_OBJECT, type=DataType.parse("string"))
    return reading.noting("MATLAB's character codes are read as text.")


def _converted(reading: Reading, dtype: np.dtype[Any]) -> Reading:
    read = _Converted(reading.read, dtype)
    return replace(reading, read=read, dtype=dtype, type=DataType.from_numpy(dtype))


@dataclass(frozen=True)
class _EmptyText:
    def __call__(self, key: Key) -> np.ndarray:
        return np.array("", object)


@dataclass(frozen=True)
class _Rows:
    read: Read
    width: int

    def __call__(self, key: Key) -> np.ndarray:
        first, *others = key or (slice(0, 1, 1),)
        codes = np.moveaxis(self.read((first, slice(0, self.width, 1), *others)), 1, -1)
        encoding = _CHARACTER_ENCODINGS[codes.itemsize]
        codes = codes.astype(codes.dtype.newbyteorder("<"))
        rows = np.empty(codes.shape[:-1], object)
        for index in np.ndindex(rows.shape):
            rows[index] = codes[index].tobytes().decode(encoding, "backslashreplace")
        return rows if key else rows.reshape(())


@dataclass(frozen=True)
class _Converted:
    read: Read
    dtype: np.dtype[Any]

    def __call__(self, key: Key) -> np.ndarray:
        values = self.read(key)
        return values["real"] + 1j * values["imag"] if values.dtype.names else values != 0


@dataclass(frozen=True)
class _Cells:
    read: Read
    store: Store = field(repr=False)

    def __call__(self, key: Key) -> np.ndarray:
        return _Contents(Catalogue(self.store)).of_cells(self.read(key), depth=0)


class _Contents:
    """Follows references. Each target is read once, however many cells share it."""

    def __init__(self, file: Catalogue) -> None:
        self.file = file
        self.known: dict[str, Any] = {}

    def of_cells(self, paths: np.ndarray, depth: int) -> np.ndarray:
        targets = [path for path in paths.flat if isinstance(path, str)]
        infos = self.file.describe_many(targets)
        self.file.load_attributes(infos)
        self.file.load_storage(infos)
        values = np.empty(paths.shape, object)
        for index, path in np.ndenumerate(paths):
            values[index] = self.of(path, depth + 1) if isinstance(path, str) else None
        return values

    def of(self, path: str, depth: int) -> Any:
        """A struct as a dict, a 1 by 1 matrix as a scalar, anything else as an array."""
        checkpoint()
        if depth > limits.link_depth:
            raise LimitError(
                f"The cells at {path} are nested more than {limits.link_depth} deep, or hold "
                "themselves. Raise h5loupe.limits.link_depth, or read them with decode=False."
            )
        if path not in self.known:
            self.known[path] = self._read(path, depth)
        return self.known[path]

    def _read(self, path: str, depth: int) -> Any:
        if self.file.describe(path).kind == "group":
            names = Matlab().child_order(self.file, path) or self.file.store.names(path)
            return {name: self.of(join(path, name), depth + 1) for name in names}
        reading = Matlab().decode(self.file, self.file.reading(path))
        if isinstance(reading.read, _Cells):
            return self.of_cells(replace(reading, read=reading.read.read).whole(), depth)
        values = reading.whole()
        return values.flat[0] if values.size == 1 else values
