"""A page of tiles as a scene for the canvas."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from h5loupe.analysis.audit import kind_of
from h5loupe.analysis.histogram import Histogram
from h5loupe.reader.threads import map_in_threads
from h5loupe.render.encode import Pixels, jpeg, png
from h5loupe.render.scene import (
    Bitmap,
    Box,
    Polyline,
    Rectangle,
    Region,
    Scene,
    Shape,
    Text,
    Window,
    text_width,
)
from h5loupe.render.text import printable
from h5loupe.render.tiles import Size, Tile, fitted, resized

OPEN, MARK = "open", "mark"

_MARGIN, _GAP, _LINE, _FOOTER, _TICK_BOX = 6, 6, 16, 26, 14
_WIDEST_GAP = 14
_SMALLEST_CAPTIONED = 34
_LEAST_CAPTION, _CAPTION_WIDTH = 24, 88
_LARGEST_IN_PAGE = 320
_HISTOGRAM_WIDTH = 128
_DRAFT_BYTES = 800_000


@dataclass(frozen=True)
class Card:
    """All that is said about a tile."""

    index: int
    size: Size
    caption: str
    reasons: Sequence[str]
    is_marked: bool


@dataclass(frozen=True)
class Arrangement:
    columns: int
    cell: tuple[float, float]
    """The height and width that a tile may take."""
    lines: int
    """Of text, under each tile."""
    left: float
    pitch: float
    """From one column to the next."""

    @staticmethod
    def of(count: int, size: Size, width: int, height: int, lines: int) -> Arrangement:
        """The number of columns that makes `count` tiles of this shape largest."""
        across, down = width - 2 * _MARGIN + _GAP, height - _FOOTER - _MARGIN + _GAP

        def scale(columns: int) -> float:
            high = down / math.ceil(count / columns) - _GAP - lines * _LINE
            most = math.inf if count == 1 else _LARGEST_IN_PAGE / max(size)
            return min((across / columns - _GAP) / size[1], high / size[0], most)

        # Full rows are worth slightly smaller tiles.
        columns = max(
            range(1, count + 1),
            key=lambda columns: (
                round(scale(columns) * (0.85 if count % columns else 1), 3),
                columns,
            ),
        )
        side = scale(columns) * max(size)
        if side < _SMALLEST_CAPTIONED and lines:
            return Arrangement.of(count, size, width, height, lines - 1)
        side = max(2, math.floor(side))
        if side % max(size) < side / 12:  # Every pixel the same size, at little cost.
            side -= side % max(size)
        cell = fitted(size, side)
        pitch = max(
            cell[1] + _GAP, min(across // columns, max(cell[1] + _WIDEST_GAP, _CAPTION_WIDTH))
        )
        left = (width - (columns - 1) * pitch - cell[1]) // 2
        return Arrangement(columns, cell, lines, max(left, 0), pitch)

    def box(self, place: int) -> Box:
        row, column = divmod(place, self.columns)
        height, width = self.cell
        top = _MARGIN + row * (height + self.lines * _LINE + _GAP)
        return Box(self.left + column * self.pitch, top, width, height)


def encode_tiles(tiles: Sequence[Tile], draft: bool) -> tuple[list[bytes | None], bool]:
    """Image files, and whether they are lossy. A draft is within a budget, whatever it shows."""
    pictures = [tile.pixels for tile in tiles]
    if not draft or sum(p.size for p in pictures if p is not None) <= _DRAFT_BYTES:
        return map_in_threads(lambda p: None if p is None else png(p), pictures), False
    while True:
        files = map_in_threads(lambda p: None if p is None else jpeg(p), pictures)
        if sum(map(len, filter(None, files))) <= _DRAFT_BYTES:
            return files, True
        pictures = [None if p is None else _halved(p) for p in pictures]


def _halved(pixels: Pixels) -> Pixels:
    return resized(pixels, fitted(pixels.shape, max(1, max(pixels.shape[:2]) // 2)))


def scene_of(
    cards: Sequence[Card],
    files: Sequence[bytes | None],
    arrangement: Arrangement,
    footer: Sequence[Shape],
) -> Scene:
    shapes: list[Shape] = []
    regions: list[Region] = []
    for place, (card, file) in enumerate(zip(cards, files, strict=True)):
        cell = arrangement.box(place)
        box = _centred(card.size, cell) if file else cell
        shapes += [Bitmap(box, file)] if file else _crossed_out(box)
        shapes += _outline_of(card, box)
        room = max(cell.width, arrangement.pitch - _GAP) if len(cards) > 1 else 2 * cell.width
        shapes += _words(card, box, cell._replace(width=room), arrangement.lines, len(cards) == 1)
        window = Window(0, card.size[1], 0, card.size[0])
        cursor = "zoom-in" if len(cards) > 1 else "crosshair"
        regions.append(Region(f"{OPEN} {card.index}", box, window, cursor=cursor))
        if arrangement.lines:
            below = Box(cell.x, cell.bottom, cell.width, _LINE)
            regions.append(Region(f"{MARK} {card.index}", below, cursor="pointer"))
    return Scene((*shapes, *footer), tuple(regions))


def footer_of(
    hint: str,
    legend: Sequence[tuple[str, str]],
    histogram: Histogram,
    limits: tuple[float, float],
    width: int,
    height: int,
) -> list[Shape]:
    """A hint, the colour of each class in the masks, and the page's histogram with its ends."""
    y, right = height - _FOOTER / 2 + 2, width - _MARGIN
    shapes: list[Shape] = []
    if histogram.counts.any():
        low, high = (f"{end:.4g}" for end in limits)
        shapes.append(Text(right, y, high, "muted", "right"))
        right -= round(text_width(high)) + 4 + _HISTOGRAM_WIDTH
        shapes.append(_profile(histogram, Box(right, y - 9, _HISTOGRAM_WIDTH, 16)))
        shapes.append(Text(right - 4, y, low, "muted", "right"))
        right -= round(text_width(low)) + 16
    x = float(_MARGIN)
    if legend:
        shapes.append(Text(x, y, "Masks", "muted"))
        x += text_width("Masks") + 8
    for colour, name in legend:
        if x + 14 + text_width(name) > right:
            break
        shapes += [Rectangle(Box(x, y - 5, 10, 10), colour), Text(x + 14, y, name)]
        x += 22 + text_width(name)
    if right - x > 0.85 * text_width(hint):
        shapes.append(Text(right, y, hint, "muted", "right", max_width=right - x))
    return shapes


def _profile(histogram: Histogram, box: Box) -> Polyline:
    # The square root keeps the rest visible beside a background that has most of the pixels.
    heights = np.sqrt(histogram.counts / histogram.counts.max()) * box.height
    xs = np.linspace(box.x, box.right, len(heights) + 1).repeat(2)
    ys = box.bottom - np.concatenate([[0], heights.repeat(2), [0]])
    return Polyline(np.column_stack([xs, ys]), fill="muted", opacity=0.55)


def _centred(size: Size, cell: Box) -> Box:
    scale = min(cell.height / size[0], cell.width / size[1])
    height, width = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
    return Box(
        cell.x + (cell.width - width) // 2, cell.y + (cell.height - height) // 2, width, height
    )


def _crossed_out(box: Box) -> list[Shape]:
    x, y = box.x + box.width / 2, box.y + box.height / 2
    arm = min(box.width, box.height) / 6
    ends = [(-1, -1), (1, 1), (np.nan, np.nan), (-1, 1), (1, -1)]
    return [Rectangle(box, "panel"), Polyline(np.array(ends) * arm + (x, y), "error", width=2)]


def _outline_of(card: Card, box: Box) -> Iterator[Shape]:
    colour = "accent" if card.is_marked else "error" if card.reasons else None
    out = 2 if colour else 0.5
    around = Box(box.x - out, box.y - out, box.width + 2 * out, box.height + 2 * out)
    yield (
        Rectangle(around, None, colour, 2) if colour else Rectangle(around, None, "border", 1, 0.6)
    )
    if card.is_marked:
        tick = Box(box.right + 1 - _TICK_BOX, box.bottom + 1 - _TICK_BOX, _TICK_BOX, _TICK_BOX)
        yield Rectangle(tick, "accent")
        yield Polyline(
            np.add([(3, 7), (6, 10), (11, 4)], tick[:2], dtype=float), "white", width=1.8
        )


def _words(card: Card, box: Box, cell: Box, lines: int, wordy: bool) -> Iterator[Shape]:
    if not lines:
        return
    y, caption = cell.bottom + _LINE / 2 + 2, printable(card.caption[:200])
    number = f"{card.index}:" if caption[:1].isdigit() else str(card.index)
    indent = text_width(str(card.index)) + (9 if caption[:1].isdigit() else 4)
    # Where both do not fit, the label matters more. The index is there on hover.
    if caption and cell.width - indent < min(text_width(caption), _LEAST_CAPTION):
        indent = 0
    else:
        yield Text(cell.x, y, number, "muted", max_width=cell.width)
    if caption:
        yield Text(cell.x + indent, y, caption, max_width=cell.width - indent)
    if card.reasons:
        said = printable("; ".join(card.reasons if wordy else map(_short, card.reasons)))
        if lines > 1:
            yield Text(cell.x, y + _LINE - 2, said, "error", max_width=cell.width)
        else:
            band = Box(box.x, box.y, min(box.width, text_width(said) + 4), _LINE - 2)
            yield Rectangle(band, "background", opacity=0.9)
            yield Text(
                band.x + 2, band.y + band.height / 2, said, "error", max_width=band.width - 2
            )


def _short(reason: str) -> str:
    kind = kind_of(reason)
    return reason.replace("duplicate: same as", "copy of") if kind == "duplicate" else kind
