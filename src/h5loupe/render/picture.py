"""A finished picture, which displays itself."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from h5loupe.errors import AccessError, ArgumentError
from h5loupe.render import encode


@dataclass(frozen=True, eq=False, repr=False)
class Picture:
    """Pixels that show in any notebook, also a saved one. `array` is (height, width, 3) uint8.

    >>> import h5loupe, numpy as np
    >>> picture = h5loupe.grid(np.zeros((1000, 8, 8)), tile=16)
    >>> picture.note
    'Samples 0 to 63 of 1,000'
    >>> picture.png[1:4], picture.save("page.png").name
    (b'PNG', 'page.png')
    """

    array: encode.Pixels
    note: str = ""
    """Which samples it shows, if not all."""

    @cached_property
    def png(self) -> bytes:
        """The bytes of a PNG file."""
        return encode.png(self.array)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a .png or a .jpg file, and return its path."""
        file = Path(path)
        if file.suffix.lower() not in (".png", ".jpg", ".jpeg"):
            raise ArgumentError(f"Cannot save a picture as {file.name!r}. End it in .png or .jpg.")
        data = self.png if file.suffix.lower() == ".png" else encode.jpeg(self.array, 95)
        try:
            file.write_bytes(data)
        except OSError as error:
            raise AccessError(
                f"Cannot write {str(file)!r}: {error.strerror}. Choose another place."
            ) from error
        return file

    def __repr__(self) -> str:
        height, width, _ = self.array.shape
        return f"<Picture {width}×{height}{'. ' if self.note else ''}{self.note}>"

    def _repr_png_(self) -> bytes:
        return self.png
