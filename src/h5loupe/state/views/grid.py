"""The grid view: a page of samples, or one of them large."""

import math
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.audit import find_flaws
from h5loupe.analysis.exposure import typical_range
from h5loupe.analysis.fingerprints import are_blank
from h5loupe.analysis.histogram import histogram_of
from h5loupe.analysis.numbers import finite_sample
from h5loupe.errors import SelectionError
from h5loupe.labelled.images.samples import Sample
from h5loupe.reader.slice_text import Axes
from h5loupe.render.colour import css
from h5loupe.render.figure import new_figure
from h5loupe.render.grid import picture_of
from h5loupe.render.report import headline
from h5loupe.render.scene import serialise
from h5loupe.render.text import format_shape, format_value, printable, shorten
from h5loupe.render.tiles import Page, Tile, draw_tiles, mask_colours, read_page
from h5loupe.state.controls import Control
from h5loupe.state.frames import Frame, Gesture, Viewport
from h5loupe.state.scheduler import report_progress
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.view_state import Change, Task
from h5loupe.state.views.base import View
from h5loupe.state.views.grid_album import CHANNELS, EACH, LABELS, LAYOUT, RAW, Album
from h5loupe.state.views.grid_controls import AUDIT, JUMP, POSITION, UNMARK, controls_of
from h5loupe.state.views.grid_pager import BACK, FLAGGED, MOST_TILES, SEED, SHOW, SIZE, Pager
from h5loupe.state.views.grid_scene import (
    MARK,
    Arrangement,
    Card,
    encode_tiles,
    footer_of,
    scene_of,
)

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

_PAGE_HINT = "Click to open, Shift-click to mark"
_LARGE_HINT = "Arrows step, Space marks, Esc goes back"


class GridView(View):
    name = "grid"
    pane = "canvas"

    def rank(self, subject: Subject) -> int:
        return Album.of(subject).rank

    def array(self, subject: Subject) -> xr.DataArray | None:
        return Album.of(subject).source.array

    def accepts(self, showing: Showing) -> bool:
        pager = Pager(showing)
        for axis, (letter, index) in enumerate(
            zip(pager.batch.layout.axes, showing.axes, strict=True)
        ):
            if isinstance(index, int):
                fits = letter in "NC"
            elif letter == "N":
                fits = axis == pager.axis and 0 < len(index) <= MOST_TILES
            else:
                fits = len(index) > 0 if letter in "HWC" else index == range(showing.shape[axis])
            if not fits:
                return False
        return True

    def open(self, showing: Showing) -> Axes:
        pager = Pager(showing)
        first = next(iter(pager.indices), 0)
        return pager.first_axes(first - first % pager.usual_size if pager.is_large else first)

    def controls(self, showing: Showing) -> Sequence[Control]:
        return list(controls_of(Pager(showing)))

    def change(self, showing: Showing, name: str, value: Any) -> Change | Task | None:
        pager = Pager(showing)
        if name == POSITION:
            return pager.page_at(value)
        if name == SIZE:
            return pager.page_at(pager.position, value)
        if name == JUMP:
            return None if value is None else _jump(pager, int(value))
        if name == BACK:
            return pager.page_around()
        if name == SEED:
            return pager.reordered({SEED: secrets.randbits(32) if value else None})
        if name == SHOW:
            return Task("Filtering", lambda: pager.reordered({SHOW: value}))
        if name == AUDIT:
            return Task("Auditing", lambda: _audit(pager))
        if name == UNMARK:
            return Change(picked=())
        if name == LAYOUT:
            fresh = {LAYOUT: value, **dict.fromkeys([LABELS, CHANNELS, SHOW, SEED, SIZE, BACK])}
            return Change(axes=pager.under(fresh).first_axes(), settings=fresh)
        return Change(settings={name: (value or None) if name in (EACH, RAW) else value})

    def step(self, showing: Showing, count: int) -> Change | None:
        return Pager(showing).moved(count)

    def react(self, showing: Showing, gesture: Gesture, viewport: Viewport) -> Change | None:
        pager = Pager(showing)
        if gesture["type"] == "key":
            return _key(pager, gesture["key"], viewport)
        kind, _, index = str(gesture.get("region")).partition(" ")
        if gesture["type"] != "click" or not index.isdigit() or int(index) >= pager.count:
            return None
        if kind == MARK or gesture.get("shift"):
            return _toggle_mark(showing, int(index))
        return None if pager.is_large else pager.enlarged(int(index))

    def answer(self, showing: Showing, question: Gesture, viewport: Viewport) -> Frame | None:
        pager = Pager(showing)
        kind, _, index = str(question.get("region")).partition(" ")
        if not index.isdigit() or int(index) not in pager.indices:
            return None
        place = pager.indices.index(int(index))
        page, number = _page(pager, viewport), pager.numbers[place]
        lines = [f"{index}  {pager.batch.captions([number])[0]}".strip()]
        if pager.batch.names and pager.batch.labels:
            lines.append(pager.batch.names[number])
        sample, shape = page.samples[place], page.shapes[place]
        lines += (pager.flaws or {}).get(number) or filter(None, [getattr(sample, "reason", "")])
        if kind == MARK:
            lines.append(
                "Click to unmark" if int(index) in showing.state.picked else "Click to mark"
            )
        elif isinstance(sample, np.ndarray) and shape:
            lines.append(format_shape(shape))
            if sample.shape == shape:
                lines.append(_pixel(pager, sample, question))
        return Frame({"text": "\n".join(shorten(printable(line), 200) for line in lines)})

    def frame(self, showing: Showing, viewport: Viewport, draft: bool) -> Frame:
        pager = Pager(showing)
        page = _page(pager, viewport)
        arrangement = _arrangement(pager, page, viewport)
        look = pager.album.look(showing)
        side = math.ceil(max(arrangement.cell) * viewport.ratio)
        tiles, pager.album.range_reason = draw_tiles(page, look, side)
        files, is_lossy = encode_tiles(tiles, draft)
        arrays = [sample for sample in page.samples if isinstance(sample, np.ndarray)]
        values = np.concatenate(
            [finite_sample(one, 2**15 // len(arrays)) for one in arrays] or [np.empty(0)]
        )
        limits = typical_range(arrays)
        footer = footer_of(
            _LARGE_HINT if pager.is_large else _PAGE_HINT,
            _mask_legend(page) if look.opacity else [],
            histogram_of(values, limits=limits),
            limits,
            viewport.width,
            viewport.height,
        )
        scene = scene_of(_cards(pager, page, tiles), files, arrangement, footer)
        return Frame(*serialise(scene), status=_status(pager, page), draft=is_lossy)

    def figure(self, showing: Showing) -> Figure:
        pager = Pager(showing)
        flaws = pager.flaws or {}
        captions = [
            "\n".join([f"{index}  {' '.join(text.splitlines())}", *flaws.get(number, ())[:1]])
            for index, number, text in zip(
                pager.indices, pager.numbers, pager.batch.captions(pager.numbers), strict=True
            )
        ]
        batch, look = pager.album.cropped(showing), pager.album.look(showing)
        pixels = picture_of(batch, pager.numbers, look, captions).array
        figure = new_figure(pixels.shape[1] / 100, pixels.shape[0] / 100)
        axes = figure.add_axes((0, 0, 1, 1))
        axes.imshow(pixels, interpolation="none")
        axes.set_axis_off()
        figure.set_layout_engine("none")
        return figure

    def code(self, showing: Showing) -> str | None:
        return "h5loupe.samples(node)"


def _page(pager: Pager, viewport: Viewport) -> Page:
    showing = pager.showing
    room = max(viewport.width, viewport.height) * viewport.ratio
    side = 2 ** math.ceil(math.log2(max(room / math.sqrt(len(pager.numbers)), 1)))
    return showing.subject.bulk(
        ("grid", pager.batch.layout, showing.axes, side),
        lambda: read_page(pager.album.cropped(showing), pager.numbers, side, measured=True),
    )


def _arrangement(pager: Pager, page: Page, viewport: Viewport) -> Arrangement:
    """A last page that is short keeps the tiles of a full one."""
    is_flagged = pager.setting(SHOW) == (FLAGGED, None)
    count = 1 if pager.is_large else max(len(pager.indices), min(pager.size, len(pager.order)))
    return Arrangement.of(count, page.typical_size, viewport.width, viewport.height, 1 + is_flagged)


def _cards(pager: Pager, page: Page, tiles: Sequence[Tile]) -> list[Card]:
    picked, flaws = set(pager.showing.state.picked), pager.flaws or {}
    captions = pager.batch.captions(pager.numbers)
    return [
        Card(
            index,
            (shape[0], shape[1]) if shape else (1, 1),
            caption,
            flaws.get(number) or _evident(tile, sample, shape),
            index in picked,
        )
        for index, number, tile, sample, shape, caption in zip(
            pager.indices, pager.numbers, tiles, page.samples, page.shapes, captions, strict=True
        )
    ]


def _evident(tile: Tile, sample: Sample, shape: tuple[int, ...] | None) -> list[str]:
    """What can be said against a sample before any audit."""
    if tile.problem:
        return [tile.problem]
    is_whole = isinstance(sample, np.ndarray) and sample.shape == shape
    return ["blank"] if is_whole and are_blank(np.asarray(sample)[np.newaxis])[0] else []


def _pixel(pager: Pager, sample: NDArray[Any], question: Gesture) -> str:
    """The value under the pointer, and its place in the whole sample."""
    y, x = (min(max(int(question[name]), 0), sample.shape[a] - 1) for a, name in enumerate("yx"))
    axes: dict[str, Any] = dict(zip(pager.batch.layout.axes, pager.showing.axes, strict=True))
    row, column = (axes["H"][y], axes["W"][x]) if "H" in axes else (y, x)
    return f"row {row}, column {column}: {format_value(sample[y, x].squeeze(), limit=80)}"


def _mask_legend(page: Page) -> list[tuple[str, str]]:
    seen = [mask[::2, ::2].ravel() for mask in page.masks if mask is not None]
    classes = np.unique(np.concatenate(seen)).tolist() if seen else []
    return [(css(mask_colours(value)), str(value)) for value in classes[:12] if value]


def _status(pager: Pager, page: Page) -> str:
    parts = [] if pager.flaws is None else [headline(pager.flaws, len(pager.batch))]
    stats = page.stats
    numbers = {"min": stats.min, "max": stats.max, "mean": stats.mean, "std": stats.std}
    said = [f"{name} {value:.4g}" for name, value in numbers.items() if stats.finite]
    said += [f"{name} {n:,}" for name, n in (("NaN", stats.nan), ("inf", stats.inf)) if n]
    if said:
        parts.append(f"This {'sample' if pager.is_large else 'page'}: {', '.join(said)}")
    return ". ".join(parts)


def _key(pager: Pager, key: str, viewport: Viewport) -> Change | None:
    if key == " ":
        return _toggle_mark(pager.showing, pager.indices[0])
    if key in ("Enter", "Escape") and pager.count > 1:
        if pager.is_large:
            return pager.page_around()
        return pager.enlarged(pager.indices[0]) if key == "Enter" else None
    page = 1 if pager.is_large else pager.size
    row = _arrangement(pager, _page(pager, viewport), viewport).columns
    last = max(len(pager.order) - page, 0) - pager.position
    distances = {"ArrowUp": -row, "ArrowDown": row, "PageUp": -page, "PageDown": page}
    distance = {**distances, "Home": -pager.position, "End": last}.get(key)
    if distance is None or pager.position + distance >= len(pager.order):
        return None
    return pager.moved(distance)


def _toggle_mark(showing: Showing, index: int) -> Change:
    return Change(picked=tuple(sorted(set(showing.state.picked) ^ {index})))


def _jump(pager: Pager, index: int) -> Change:
    """To the page that starts at a sample: in this order if it has it, or else among all."""
    if not -pager.count <= index < pager.count:
        raise SelectionError(f"There is no sample {index}. The last is {pager.count - 1}.")
    for position in np.flatnonzero(np.equal(pager.order, index % pager.count)).tolist():
        return pager.page_at(position)
    return Change(axes=pager.first_axes(index % pager.count), settings={SHOW: None, SEED: None})


def _audit(pager: Pager) -> Change:
    pager.album.audits[pager.batch.layout] = find_flaws(pager.batch, progress=report_progress)
    return pager.reordered({SHOW: (FLAGGED, None), SEED: None}) if pager.flaws else Change()
