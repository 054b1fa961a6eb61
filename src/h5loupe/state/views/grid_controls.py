"""The grid's controls. Only those that apply to the images are offered."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from h5loupe.labelled.images.labels import Labels
from h5loupe.labelled.images.optional import if_readable
from h5loupe.labelled.images.recognition import stated_bgr
from h5loupe.render.colour import COMMON_COLORMAPS
from h5loupe.render.normalize import COMPOSITE, MODES, Look
from h5loupe.render.text import printable, shorten
from h5loupe.state.controls import Action, Choice, Control, Number, Range, Slider, Switch, Toggle
from h5loupe.state.views import grid_album as names
from h5loupe.state.views.grid_pager import BACK, CLASS, FLAGGED, MARKED, SEED, SHOW, SIZE, Pager

POSITION, AUDIT, UNMARK, JUMP = "grid:position", "grid:audit", "grid:unmark", "grid:jump"

_PAGE_SIZES = (8, 15, 32, 48, 96, 192, 384)
_MOST_OPTIONS = 1024
_COUNTED_NUMBERS, _COUNTED_OBJECTS = 2**22, 2**16
_COUNTED_CHILDREN = 500


def controls_of(pager: Pager) -> Iterator[Control]:
    if pager.is_large and pager.count > 1:
        yield Action(BACK, "‹ Back to the grid")
    yield from _reading(pager)
    yield from _colours(pager, pager.album.look(pager.showing))
    if pager.count > 1 and not pager.is_large:
        yield from _paging(pager)
    if pager.showing.state.picked:
        yield Action(UNMARK, f"Unmark {len(pager.showing.state.picked):,}")


def _reading(pager: Pager) -> Iterator[Control]:
    source, layout = pager.album.source, pager.batch.layout
    assert source.guess is not None
    reason = source.guess.reason if layout == source.guess.layout else ""
    title = "Images" if pager.batch.names else "Encoded"
    options = tuple((str(one) if one.is_uniform else title, str(one)) for one in source.layouts)
    yield Choice(names.LAYOUT, "Read as", str(layout), options, reason=reason)
    if choices := pager.album.label_choices(layout):
        found = [(_brief(one.source.rpartition("/")[2]), one.source) for one in choices]
        if len({label for label, _ in found}) < len(found):
            found = [(_brief(one.source), one.source) for one in choices]
        labels = pager.batch.labels
        is_guess = pager.showing.setting(names.LABELS) is None
        yield Choice(
            names.LABELS,
            "Labels",
            labels.source if labels else "",
            (*found, ("none", "")),
            reason=_labels_reason(labels) if labels and is_guess else "",
        )


def _labels_reason(labels: Labels) -> str:
    named = f", named by {_brief(labels.names_source)}" if labels.names_source else ""
    return f"{'one-hot' if labels.array.ndim == 2 else 'same length'}{named}"


def _colours(pager: Pager, look: Look) -> Iterator[Control]:
    showing, batch = pager.showing, pager.album.cropped(pager.showing)
    depth = batch.image_shape[2] if batch.image_shape else None
    if depth in (3, 4, None) and look.channels is None:
        reason = (stated_bgr(batch.array) or "") if showing.setting(names.BGR) is None else ""
        yield Switch(names.BGR, "Order", look.bgr, (("RGB", False), ("BGR", True)), reason=reason)
    if depth and depth > 1:
        usual = {3: "RGB", 4: "RGBA"}.get(depth, COMPOSITE)
        has_usual = Look.for_batch(batch).channels is None
        options: list[tuple[str, object]] = [(usual, None)] if has_usual else []
        if depth > 3:
            options.append(("0, 1, 2 as RGB", (0, 1, 2)))
        if depth == 4 or not has_usual:
            options.append((COMPOSITE, COMPOSITE))
        options += [(f"channel {c}", c) for c in range(min(depth, _MOST_OPTIONS))]
        yield Choice(names.CHANNELS, "Channels", look.channels, tuple(options), rare=depth == 3)
    modes = tuple((mode, mode) for mode in MODES)
    yield Choice(names.MODE, "Range", look.mode, modes, reason=pager.album.range_reason)
    yield Toggle(names.EACH, "A range for each image", look.scope == "image", rare=True)
    if Look.for_batch(batch).standardisation and look.mode == "auto":
        yield Toggle(names.RAW, "Ignore mean and std", not look.standardisation, rare=True)
    if depth in (1, None) or isinstance(look.channels, int):
        colormaps = tuple((name, name) for name in COMMON_COLORMAPS)
        yield Choice(names.COLORMAP, "Colours", look.colormap or "gray", colormaps, rare=depth != 1)
    if batch.masks:
        name = str(getattr(batch.masks.array, "name", None) or "masks")
        yield Range(
            names.OPACITY,
            "Masks",
            look.opacity,
            reason="" if name.lower() in ("mask", "masks") else f"from {_brief(name)}",
        )


def _paging(pager: Pager) -> Iterator[Control]:
    show, order = pager.setting(SHOW), pager.order
    options: list[tuple[str, object]] = [("all", None)]
    if pager.flaws:
        options.append((f"flagged ({len(pager.flaws):,})", (FLAGGED, None)))
    marked = show[1] if show and show[0] == MARKED else pager.showing.state.picked
    if marked:
        options.append((f"marked ({len(marked):,})", (MARKED, marked)))
    if (labels := pager.batch.labels) and len(labels) == pager.count:
        options += pager.album.memo(("classes", labels), lambda: _classes(labels, pager))
    if len(options) > 1:
        yield Choice(SHOW, "Show", show, tuple(options))
    yield Toggle(SEED, "Shuffle", pager.setting(SEED) is not None)
    yield Action(AUDIT, "Audit")
    sizes = sorted({pager.size, *(size for size in _PAGE_SIZES if size < 2 * pager.count)})
    yield Choice(SIZE, "Page", pager.size, tuple((str(size), size) for size in sizes), rare=True)
    if not isinstance(order, range):
        yield Number(JUMP, "Go to", None, "index")
    title = "sample" if isinstance(order, range) else "place"
    yield Slider(POSITION, title, pager.position, len(order), pager.size, f"of {len(order):,}")


def _classes(labels: Labels, pager: Pager) -> list[tuple[str, object]]:
    """Where reading all labels would keep the user waiting: the first ones', without counts."""
    most = _COUNTED_OBJECTS if labels.array.dtype == object else _COUNTED_NUMBERS
    most = _COUNTED_CHILDREN if pager.batch.names else most // (labels.array.size // len(labels))
    titles: dict[str, str] = {}
    with if_readable():
        if len(labels) > most:
            seen = replace(labels, array=labels.array[:most]).counts
            titles = {name: _brief(name) for name in (*labels.names.values(), *seen)}
        else:
            titles = {name: f"{_brief(name)} ({n:,})" for name, n in labels.counts.items()}
    return [(title, (CLASS, name)) for name, title in islice(titles.items(), _MOST_OPTIONS)]


def _brief(text: str) -> str:
    return shorten(printable(text), 32)
