"""A sample file, made from matplotlib's bundled data and generated shapes."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from h5loupe.errors import AccessError

_EDITION = 1
"""Part of the cached file's folder: raise it when the contents change."""

_CLASSES = ("circle", "square", "triangle", "star", "ring", "cross")
_SIDE = 64
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], "f4")
_COMPRESSED: dict[str, Any] = {"compression": "gzip", "compression_opts": 1, "shuffle": True}

_NOTES = """\
A sample file for h5loupe.

/images        240 shapes, standardised, with /labels, /class_names and /masks.
               Five of them are broken. Can you find them? The audit can.
/test          A test split. One of its images is also in the training set.
/terrain       Elevation around the Jacksboro fault, with latitude and longitude.
/volume        Cells in a simulated microscope stack.
/recording     A membrane potential, as a NeXus plot.
/measurements  A table with one row for each shape.

The terrain and the recording come from matplotlib's sample data; the recording's units are
illustrative. The rest is generated.
"""


def demo_file() -> Path:
    """The path of a sample file, which is written to the user's cache folder on first use.

    >>> import h5loupe
    >>> h5loupe.open(h5loupe.demo_file())["images"].shape
    (240, 3, 64, 64)
    """
    folder = platformdirs.user_cache_path("h5loupe", appauthor=False) / f"demo-{_EDITION}"
    path = folder / "demo.h5"
    if not path.is_file():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # Renamed into place, so that nobody sees half a file.
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                _write(Path(scratch, path.name))
                os.replace(Path(scratch, path.name), path)
        except OSError as error:
            raise AccessError(
                f"The sample file cannot be written to {folder}: {error.strerror or error}. "
                "Make that folder writable, or set XDG_CACHE_HOME to one that is."
            ) from error
    return path


def _write(path: Path) -> None:
    import h5py

    rng = np.random.default_rng(7)
    with h5py.File(path, "w") as file:
        file.attrs.update(title="h5loupe sample file", default="images")
        _write_shapes(file, rng)
        _write_terrain(file.create_group("terrain"))
        _write_volume(file, rng)
        _write_recording(file.create_group("recording"))
        file["notes"] = _NOTES
        optimizer = {"name": "adam", "learning_rate": 0.001, "betas": [0.9, 0.999]}
        file["config"] = json.dumps({"model": "resnet18", "epochs": 30, "optimizer": optimizer})


def _write_shapes(file: Any, rng: np.random.Generator) -> None:
    import h5py

    labels = rng.permutation(np.arange(288, dtype="u1") % len(_CLASSES))
    pictures, masks = map(np.array, zip(*(_draw(_CLASSES[n], rng) for n in labels), strict=True))
    pictures[14] = 0
    pictures[100] *= 255
    pictures[5, 18:40, 22:50] = pictures[171, 40:] = np.nan
    for copy, original in ((27, 2), (240 + 7, 33)):
        for array in (pictures, masks, labels):
            array[copy] = array[original]
    images = ((pictures - _MEAN) / _STD).astype("f4").transpose(0, 3, 1, 2)

    for group, part in ((file, slice(240)), (file.create_group("test"), slice(240, None))):
        chunks = (8, *images.shape[1:])
        dataset = group.create_dataset("images", data=images[part], chunks=chunks, **_COMPRESSED)
        dataset.attrs.update(mean=_MEAN, std=_STD)
        _name_axes(dataset, "sample", "channel", "y", "x")
        _name_axes(group.create_dataset("labels", data=labels[part]), "sample")
    classes = (masks * (labels + 1)[:, None, None])[:240].astype("u1")
    dataset = file.create_dataset("masks", data=classes, chunks=(8, _SIDE, _SIDE), **_COMPRESSED)
    _name_axes(dataset, "sample", "y", "x")
    file["class_names"] = list(_CLASSES)

    shape = h5py.enum_dtype({name: value for value, name in enumerate(_CLASSES)}, "u1")
    columns = [("sample", "i8"), ("shape", shape), ("area", "i4"), ("x", "f4"), ("y", "f4")]
    rows = [
        (index, labels[index], mask.sum(), *np.argwhere(mask).mean(axis=0)[::-1].round(2))
        for index, mask in enumerate(masks[:240])
    ]
    file["measurements"] = np.array(rows, columns)


def _draw(shape: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A lit shape with its shadow, as 8-bit colours in 0..1, and its mask."""
    from matplotlib.colors import hsv_to_rgb

    y, x = np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j]
    centre, size = complex(*rng.uniform(-0.18, 0.18, 2)), rng.uniform(0.52, 0.72)
    turn = np.exp(1j * rng.uniform(0, 2 * np.pi))
    plane = x + 1j * y - centre
    distance = _distance(shape, plane * turn / size) * size
    shadow = _distance(shape, (plane - 0.07 - 0.1j) * turn / size) * size

    hue = rng.random()
    backdrop = hsv_to_rgb([(hue + rng.uniform(0.35, 0.65)) % 1, rng.uniform(0.15, 0.4), 0.97])
    if rng.random() < 0.35:
        backdrop = hsv_to_rgb([(hue + 0.5) % 1, 0.55, 0.36])
    shade = (0.93 - 0.07 * y) * (1 - 0.3 * np.clip(0.5 - shadow * 6, 0, 1))
    paint = hsv_to_rgb([hue, rng.uniform(0.6, 0.85), 1]) * (0.85 - 0.1 * (x + y))[..., None]
    cover = np.clip(0.5 - distance * _SIDE / 2, 0, 1)[..., None]
    picture = cover * paint + (1 - cover) * backdrop * shade[..., None]
    picture += rng.normal(0, 0.004, picture.shape)
    return np.round(picture.clip(0, 1) * 255) / 255, distance < 0


def _distance(shape: str, point: np.ndarray) -> np.ndarray:
    """About how far each complex point lies outside a shape of radius 1; negative inside."""
    x, y = abs(point.real), abs(point.imag)

    def folded(corners: int) -> np.ndarray:
        """Mirrored into the wedge next to the positive real axis."""
        wedge = 2 * np.pi / corners
        return abs(point) * np.exp(1j * abs((np.angle(point) + wedge / 2) % wedge - wedge / 2))

    return {
        "circle": lambda: abs(point) - 0.85,
        "square": lambda: np.maximum(x, y) - 0.72,
        "triangle": lambda: folded(3).real - 0.55,
        "star": lambda: ((folded(5) - 1.1) * np.exp(-1.2j)).real,
        "ring": lambda: abs(abs(point) - 0.72) - 0.2,
        "cross": lambda: np.maximum(np.minimum(x, y) - 0.28, np.maximum(x, y) - 0.92),
    }[shape]()


def _write_terrain(group: Any) -> None:
    from matplotlib.cbook import get_sample_data

    model: Any = get_sample_data("jacksboro_fault_dem.npz")
    with model:
        heights, north, west, step = (model[key] for key in ("elevation", "ymin", "xmin", "dx"))
    elevation = group.create_dataset("elevation", data=heights, chunks=(128, 128), **_COMPRESSED)
    elevation.attrs.update(units="m", long_name="elevation")
    rows, columns = (np.arange(length) + 0.5 for length in heights.shape)
    _attach(elevation, 0, "latitude", north - step * rows, "degrees_north")
    _attach(elevation, 1, "longitude", west + step * columns, "degrees_east")


def _write_volume(file: Any, rng: np.random.Generator) -> None:
    z, y, x = np.ogrid[:48, :96, :96]
    glow = np.zeros((48, 96, 96))
    for depth, row, column, radius in rng.uniform((-4, 6, 6, 6), (52, 90, 90, 12), (44, 4)):
        reach = np.sqrt((z - depth) ** 2 + (y - row) ** 2 + (x - column) ** 2)
        membrane, nucleus = np.exp(-((reach - radius) ** 2) / 2), np.exp(-(reach**2) / radius)
        glow += 600 * membrane + 1200 * nucleus
    counts = rng.poisson(glow + 40).astype("u2")
    volume = file.create_dataset("volume", data=counts, chunks=(8, 48, 48), **_COMPRESSED)
    volume.attrs.update(units="counts", long_name="fluorescence")
    _name_axes(volume, "z", "y", "x")


def _write_recording(group: Any) -> None:
    from matplotlib.cbook import get_sample_data

    group.attrs.update(NX_class="NXdata", signal="voltage", axes="time")
    trace = np.fromfile(str(get_sample_data("membrane.dat", asfileobj=False)), "<f4")
    group["voltage"], group["time"] = trace * 100, np.arange(len(trace)) * 0.0005
    group["voltage"].attrs.update(units="mV", long_name="membrane potential")
    group["time"].attrs["units"] = "s"


def _name_axes(dataset: Any, *names: str) -> None:
    for axis, name in zip(dataset.dims, names, strict=True):
        axis.label = name


def _attach(dataset: Any, axis: int, name: str, values: np.ndarray, units: str) -> None:
    scale = dataset.parent.create_dataset(name, data=values)
    scale.attrs["units"] = units
    scale.make_scale(name)
    dataset.dims[axis].attach_scale(scale)
