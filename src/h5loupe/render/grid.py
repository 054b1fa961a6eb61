"""Tiles and captions laid out as one picture."""

import math
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from h5loupe import limits
from h5loupe.errors import LimitError
from h5loupe.labelled.images.batch import Batch
from h5loupe.render.encode import Pixels
from h5loupe.render.normalize import Look
from h5loupe.render.picture import Picture
from h5loupe.render.text import ELLIPSIS, printable
from h5loupe.render.tiles import Size, Tile, draw_tiles, fitted, read_page, resized

_SCREEN = (1000, 1000)
"""The height and width that a page takes at most, unless its tile size is given."""

_GAP = 2
_LINE = 16
_FONT_SIZE = 11
_SMALLEST, _LARGEST_ENLARGED = 8, 192
_ROOM_FOR_CAPTION = 80
# The paper is not white, so that a white tile can be seen.
_INK, _PAPER = 40, 238
_MISSING, _WARNING = (215, 215, 215), (200, 30, 30)


def picture_of(
    batch: Batch,
    numbers: Sequence[int],
    look: Look,
    captions: Sequence[str],
    *,
    columns: int | None = None,
    side: int | None = None,
    note: str = "",
) -> Picture:
    """Read and draw these samples. `side` is each tile's longer side."""
    count = max(len(numbers), 1)
    _check_size(count, batch.image_shape or (1, 1), side or _SMALLEST)
    page = read_page(batch, numbers, side or max(_SCREEN) // math.isqrt(count))
    columns = columns or _columns_for(count, page.typical_size)
    side = side or _side_for(count, columns, page.typical_size, any(captions))
    tiles, _ = draw_tiles(page, look, side)
    if any(tile.pixels is None for tile in tiles):
        pairs = zip(captions, tiles, strict=True)
        captions = [
            text if tile.pixels is not None else text or "undecodable" for text, tile in pairs
        ]
    return _compose(tiles, captions, columns, side, note)


def _columns_for(count: int, size: Size) -> int:
    """For a page that is about square, or a row if there are few."""
    return max(1, min(count, max(4, math.ceil(math.sqrt(count * size[0] / size[1])))))


def _side_for(count: int, columns: int, size: Size, captioned: bool) -> int:
    """The longer side of a tile for a page that fits a screen, by a whole factor if possible."""
    # A user who asks for few columns wants a long page, not tiny tiles.
    rows = math.ceil(count / max(columns, _columns_for(count, size)))
    high = _SCREEN[0] / rows - _GAP - _LINE * captioned
    room = max(_SMALLEST, min(high / size[0], (_SCREEN[1] / columns - _GAP) / size[1]) * max(size))
    side = max(size)
    if side > room:
        whole = side // math.ceil(side / room)
        return whole if whole >= 0.75 * room else int(room)
    return side * max(1, int(min(room, _LARGEST_ENLARGED) // side))


def _check_size(count: int, size: Sequence[int], side: int) -> None:
    if (pixels := count * math.prod(fitted(size, side))) > limits.image_pixels:
        raise LimitError(
            f"{count:,} tiles of {side:,} pixels make a picture of {pixels:,} pixels, past "
            "h5loupe.limits.image_pixels. Ask for smaller tiles or fewer, or raise the limit."
        )


def _compose(
    tiles: Sequence[Tile], captions: Sequence[str], columns: int, side: int, note: str
) -> Picture:
    sizes = [fitted(tile.pixels.shape, side) for tile in tiles if tile.pixels is not None]
    height, width = map(int, np.max(sizes or [(side, side)], axis=0))
    lines = max((caption.count("\n") + 1 for caption in captions if caption), default=0)
    longest = max((_width(line) for text in captions for line in text.split("\n")), default=0)
    across = max(width, min(longest + 2 * bool(longest), _ROOM_FOR_CAPTION)) + _GAP
    down = height + lines * _LINE + _GAP
    columns = min(columns, max(len(tiles), 1))
    bottom = math.ceil(len(tiles) / columns) * down - _GAP if tiles else 0
    right = max(columns * across - _GAP, _width(note))
    page = np.full((bottom + (_LINE + _GAP) * bool(note), right, 3), _PAPER, np.uint8)
    for place, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        top, left = place // columns * down, place % columns * across
        pixels = _missing(height, width) if tile.pixels is None else tile.pixels
        pixels = pixels if tile.pixels is None else resized(pixels, fitted(pixels.shape, side))
        y, x = top + (height - pixels.shape[0]) // 2, left + (width - pixels.shape[1]) // 2
        page[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
        for line, text in enumerate(caption.split("\n") if caption else ()):
            _write(page, top + height + line * _LINE, left, across - _GAP, text)
    if note:
        _write(page, bottom + _GAP, 0, right, note)
    return Picture(page, note)


def _missing(height: int, width: int) -> Pixels:
    image = Image.new("RGB", (width, height), _MISSING)
    draw = ImageDraw.Draw(image)
    for corners in ((0, 0, width, height), (0, height, width, 0)):
        draw.line(corners, _WARNING, max(1, width // 48))
    return np.asarray(image)


def _width(text: str) -> int:
    return sum(_glyph(letter).shape[1] for letter in printable(text[:100]))


def _write(page: Pixels, top: int, left: int, width: int, text: str) -> None:
    glyphs = [_glyph(letter) for letter in printable(text[:width])]
    if sum(glyph.shape[1] for glyph in glyphs) > width:
        room = width - _glyph(ELLIPSIS).shape[1]
        fitting = np.cumsum([glyph.shape[1] for glyph in glyphs]) <= room
        glyphs = [*glyphs[: fitting.sum()], _glyph(ELLIPSIS)]
    if glyphs:
        line = np.concatenate(glyphs, axis=1)[:, :width]
        page[top : top + _LINE, left : left + line.shape[1]] = line


@cache
def _glyph(letter: str) -> Pixels:
    """Kept, because FreeType takes as long over a page's captions as all else over its tiles."""
    image = Image.new("RGB", (round(_font().getlength(letter)), _LINE), (_PAPER,) * 3)
    ImageDraw.Draw(image).text((0, 1), letter, (_INK,) * 3, _font())
    return np.asarray(image)


@cache
def _font() -> ImageFont.FreeTypeFont:
    """matplotlib's font covers many scripts. It is found without the cost of the import."""
    package = Path(str(getattr(find_spec("matplotlib"), "origin", ""))).parent
    return ImageFont.truetype(package / "mpl-data/fonts/ttf/DejaVuSans.ttf", _FONT_SIZE)
