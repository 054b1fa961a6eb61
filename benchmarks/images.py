"""Grids, statistics and the audit."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from PIL import Image

import h5loupe
from benchmarks.race import Race

COUNT, COLUMNS, SIDE = 64, 8, 224


def races(folder: Path) -> Iterator[Race]:
    yield from _grids(folder / "batch.h5")
    yield from _statistics(folder / "frames.h5")
    yield from _audits(folder / "photos.h5")


def _grids(path: Path) -> Iterator[Race]:
    def page() -> np.ndarray:
        """What a user of the peers must write: they take one (H, W, C) image in 0 to 1."""
        with h5py.File(path) as file:
            images = file["data"][:COUNT]
        images = (images - images.min()) / np.ptp(images)
        rows = images.reshape(-1, COLUMNS, 3, SIDE, SIDE).transpose(0, 3, 1, 4, 2)
        return rows.reshape(-1, COLUMNS * SIDE, 3)

    def with_mediapy() -> bytes:
        import mediapy

        return mediapy.compress_image(mediapy.to_uint8(page()), fmt="png")

    def with_matplotlib() -> bytes:
        from matplotlib.image import imsave

        file = io.BytesIO()
        imsave(file, page(), format="png")
        return file.getvalue()

    def ours(**options: Any) -> bytes:
        return h5loupe.grid(h5loupe.open(path)["data"], **options).png

    peers = {"mediapy": with_mediapy, "matplotlib": with_matplotlib}
    yield Race(
        "64 images of batch to a full-size PNG grid",
        lambda: ours(tile=SIDE),
        peers,
        target="4 times, in a file at most a tenth larger",
        check=_same_page,
        remark=_sizes,
    )
    yield Race(
        "The same images as the default page, beside those full-size grids",
        ours,
        peers,
        target="10 times",
        check=_same_page,
        remark=_sizes,
    )


def _same_page(ours: bytes, theirs: bytes) -> None:
    """Tile by tile, at one size. Ours has gaps between its tiles, and a note below them."""
    mine, other = (Image.open(io.BytesIO(data)).convert("RGB") for data in (ours, theirs))
    pitch = (mine.width + 2) // COLUMNS
    for place in range(COUNT):
        y, x = divmod(place, COLUMNS)
        tile = mine.crop((x * pitch, y * pitch, (x + 1) * pitch - 2, (y + 1) * pitch - 2))
        expected = other.crop((x * SIDE, y * SIDE, (x + 1) * SIDE, (y + 1) * SIDE))
        np.testing.assert_allclose(
            np.asarray(tile, int), expected.resize(tile.size, Image.Resampling.BOX), atol=3
        )


def _sizes(results: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {len(data) / 1e6:.1f} MB" for name, data in results.items())


def _statistics(path: Path) -> Iterator[Race]:
    with h5py.File(path) as file:
        frame = file["data"][0]

    def ours() -> tuple[float, ...]:
        found = h5loupe.stats(frame)
        return found.min, found.max, found.mean, found.std

    def with_numpy() -> tuple[float, ...]:
        return np.nanmin(frame), np.nanmax(frame), np.nanmean(frame), np.nanstd(frame)

    def with_lovely_numpy() -> str:
        from lovely_numpy import lovely

        return lovely(frame, color=False)

    def agree(found: tuple[float, ...], theirs: Any) -> None:
        if isinstance(theirs, str):
            assert f"μ={found[2]:.3f}" in theirs, theirs
        else:
            np.testing.assert_allclose(found, theirs, rtol=1e-5)

    yield Race(
        "stats of a 4096² frame",
        ours,
        {"NumPy": with_numpy, "lovely-numpy": with_lovely_numpy},
        target="5 times NumPy, twice lovely-numpy",
        state="in memory",
        check=agree,
        rounds=9,
    )


def _audits(path: Path) -> Iterator[Race]:
    def only_read() -> int:
        with h5py.File(path) as file:
            return len(file["data"][:])

    yield Race(
        "audit of photos, beside only reading it",
        lambda: h5loupe.audit(h5loupe.open(path)["data"]).count,
        {"h5py": only_read},
        target="faster",
    )
