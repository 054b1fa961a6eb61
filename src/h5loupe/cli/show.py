"""`h5loupe show`: one node's details, statistics and first values, or a file made from it."""

import shutil
import textwrap
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from h5loupe.analysis.numbers import is_numeric
from h5loupe.analysis.stats import stats_of
from h5loupe.api.progress import progress_bar
from h5loupe.cli.ls import print_members
from h5loupe.cli.terminal import BOLD, CYAN, RED, progress_wanted, styled
from h5loupe.errors import ArgumentError, ExistingFileError, SelectionError
from h5loupe.labelled.reading import axis_title
from h5loupe.reader.paths import join
from h5loupe.reader.slice_text import format_slice, parse_slice, resolve_slice
from h5loupe.reader.store import Store
from h5loupe.render.sheet import corner_of
from h5loupe.render.text import format_bytes, printable, shorten
from h5loupe.state import details, export
from h5loupe.state.subject import Showing
from h5loupe.state.subjects import Subjects
from h5loupe.state.transitions import advance, opened, view_named
from h5loupe.state.view_state import Change, ViewState
from h5loupe.state.views.table import table_shown

_PICTURES = (".png", ".svg")
_UNASKED_STATISTICS_BYTES = 2**31
_MEMBERS = 30
_ROWS, _COLUMNS = 10, 12
_TEXT_CHARACTERS = 2000


def run(options: Namespace) -> int:
    store = Store(options.file, allow=options.allow, encoding=options.encoding)
    subjects = Subjects(store)
    path = join("/", options.path) if options.path else subjects.default_path("/")
    wants_picture = Path(options.output or "").suffix.lower() in _PICTURES
    if options.view and not wants_picture:
        raise ArgumentError("--view chooses a picture. Also give -o with a .png or .svg file.")
    if wants_picture:
        first = opened(subjects, ViewState(path), options.view)
        change = Change(view=options.view, selection=options.slice)
        _save(advance(subjects, first, change), options.output, options.force)
    elif options.output:
        _save(_selected(subjects, path, options.slice), options.output, options.force)
    else:
        _print(store, subjects, _selected(subjects, path, options.slice), options.stats)
    return 0


def _selected(subjects: Subjects, path: str, text: str | None) -> Showing:
    """Exactly what was asked for, where a view would narrow it to what fits a screen."""
    text = (text or "").strip()
    fields = tuple(term for term in parse_slice(text) if isinstance(term, str))
    state = ViewState(path, "table", text, fields=fields)
    subject = subjects.of(state)
    if subject.array is None and text:
        raise SelectionError(f"{path} has no values to slice. Choose a dataset.")
    return Showing(
        subject, replace(state, axes=resolve_slice(text, subject.shape)[0]), subject.array
    )


def _save(showing: Showing, output: str, force: bool) -> None:
    try:
        export.save(showing, view_named(showing.state.view), output, overwrite=force)
    except ExistingFileError:
        raise ExistingFileError(f"{output} exists. Add --force to overwrite it.") from None
    selection = f" [{showing.state.selection}]" if showing.state.selection else ""
    print(printable(f"Wrote {showing.state.path}{selection} to {output}"))


def _print(store: Store, subjects: Subjects, showing: Showing, force_statistics: bool) -> None:
    path = showing.state.path
    if showing.subject.is_group:
        print_members(store, store.describe(path), _MEMBERS)
    else:
        print(styled(printable(f"{store.name}:{path}"), BOLD))
        _section("", map(_pair, details.facts_of(subjects.outline, path, draft=False)))
    _section("Attributes", map(_pair, details.attributes_of(subjects.outline, path)))
    if showing.array is None:
        return
    data = showing.data
    title = f"Values [{showing.state.selection}]" if showing.state.selection else "Values"
    axes = ", ".join(f"{axis_title(dim)}: {length}" for dim, length in data.sizes.items())
    notes = showing.array.encoding.get("h5loupe_notes", ())
    about = [("Axes", axes)] * bool(axes) + [("Note", note) for note in notes]
    _section(
        printable(title),
        [(name, printable(text)) for name, text in about] + _statistics(showing, force_statistics),
    )
    if data.size:
        print("\n" + textwrap.indent(_preview(showing), "  "))


def _pair(entry: details.Entry) -> tuple[str, str]:
    text = shorten("".join(span["text"] for span in entry["spans"]), _TEXT_CHARACTERS)
    return entry["name"], styled(text, RED) if entry.get("failed") else text


def _section(title: str, pairs: Iterable[tuple[str, str]]) -> None:
    if not (rows := list(pairs)):
        return
    if title:
        print("\n" + styled(title, BOLD))
    width = min(max(len(name) for name, _ in rows), 30)
    for name, text in rows:
        print(
            f"  {styled(name.ljust(width), CYAN)}  " + text.replace("\n", "\n" + " " * (width + 4))
        )


def _statistics(showing: Showing, forced: bool) -> list[tuple[str, str]]:
    data = showing.data
    if data.size < 2 or not is_numeric(data.dtype):
        return []
    if (size := data.size * data.dtype.itemsize) > _UNASKED_STATISTICS_BYTES and not forced:
        return [("Statistics", f"would read {format_bytes(size)}: give a SLICE, or --stats")]
    with progress_bar("statistics", progress_wanted()) as progress:
        found = stats_of(data, progress)
    counts = {"count": found.count, "NaN": found.nan, "infinite": found.inf, "zeros": found.zeros}
    numbers = {"min": found.min, "max": found.max, "mean": found.mean, "std": found.std}
    of_what = " (of amplitudes)" if data.dtype.kind == "c" else ""
    return [
        *((name, f"{count:,}") for name, count in counts.items()),
        *((name, _number(number) + of_what) for name, number in numbers.items() if found.finite),
    ]


def _number(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.7g}"


def _preview(showing: Showing) -> str:
    """The corner of the first plane, as wide as the terminal allows."""
    axes = list(showing.axes)
    for axis in showing.kept[:-2]:
        axes[axis] = axes[axis][0]  # type: ignore[index]
    plane = replace(showing, state=replace(showing.state, axes=tuple(axes)))
    if not plane.kept and isinstance(value := plane.data.values[()], str):
        return shorten(printable(value[: _TEXT_CHARACTERS + 1], multiline=True), _TEXT_CHARACTERS)
    table = table_shown(plane)
    width = shutil.get_terminal_size((100, 24)).columns - 2
    for columns in range(_COLUMNS, 0, -1):
        text = corner_of(table, rows=_ROWS, columns=columns).as_text()
        if max(map(len, text.split("\n"))) <= width:
            break
    heading = f"[{format_slice(plane.axes, plane.shape)}]\n" if len(showing.kept) > 2 else ""
    return heading + text.strip("\n")
