"""How a change leads to the next state: which view takes which selection. Nothing here mutates."""

from dataclasses import replace

from h5loupe.errors import ArgumentError, ReadError, SelectionError
from h5loupe.reader.slice_text import Axes, Index, format_slice, parse_slice, resolve_slice
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.subjects import Subjects
from h5loupe.state.view_state import Change, ViewState
from h5loupe.state.views.base import View
from h5loupe.state.views.registry import VIEWS


def views_for(subject: Subject) -> list[View]:
    """The views that apply, the best first."""

    def ranked() -> list[View]:
        ranks = {view: view.rank(subject) for view in VIEWS}
        return sorted(filter(ranks.get, VIEWS), key=lambda view: -ranks[view])

    return subject.memo("views", ranked)


def view_named(name: str) -> View:
    return next(view for view in VIEWS if view.name == name)


def opened(subjects: Subjects, state: ViewState, view_name: str | None = None) -> Showing:
    """The subject of `state` as it first appears."""
    subject = subjects.of(state)
    view = _applying(subject, view_name)
    array = view.array(subject)
    whole = () if array is None else tuple(map(range, array.shape))
    state = replace(state, view=view.name, axes=whole, transposed=False, projection=None)
    showing = Showing(subject, state, array)
    return _fitted(showing, view)


def restored(subjects: Subjects, state: ViewState) -> Showing:
    """As near to an earlier `state` as a file that may have changed allows."""
    try:
        subject = subjects.of(state)
        view = _applying(subject, state.view or None)
    except SelectionError, ArgumentError:
        return opened(subjects, ViewState(state.path))
    showing = Showing(subject, state, view.array(subject))
    has_place = state.view and len(state.axes) == len(showing.shape) and range(0) not in state.axes
    if not has_place or 0 in showing.shape:
        return opened(subjects, ViewState(state.path))
    try:
        axes = resolve_slice(state.selection, showing.shape)[0]
        showing = _with_axes(showing, axes, state.selection)
    except SelectionError:
        showing = _with_axes(showing, tuple(map(_clipped, state.axes, showing.shape, strict=True)))
    return showing if view.accepts(showing) else _fitted(showing, view)


def advance(subjects: Subjects, showing: Showing, change: Change) -> Showing:
    """The state after `change`, at the same path. Raises if there is none."""
    if change.reinterpretation is not None:
        state = ViewState(showing.state.path, reinterpretation=change.reinterpretation or None)
        showing = opened(subjects, state)
    showing = _with_choices(showing, change)
    if change.view is not None and change.view != showing.state.view:
        showing = _switched(subjects, showing, _applying(showing.subject, change.view))
    if change.selection is not None:
        return _selected(subjects, showing, change.selection, keep_view=change.view is not None)
    if change.axes is not None:
        return _with_axes(showing, change.axes)
    view = view_named(showing.state.view)
    return showing if view.accepts(showing) else _fitted(showing, view)


def _applying(subject: Subject, name: str | None) -> View:
    views = views_for(subject)
    if not views:
        raise ReadError(f"{subject.path} has nothing to show.")
    for view in views:
        if name in (None, view.name):
            return view
    names = ", ".join(view.name for view in VIEWS if view in views)
    raise ArgumentError(f"There is no {name!r} view of {subject.path}. Choose from: {names}.")


def _with_choices(showing: Showing, change: Change) -> Showing:
    state = showing.state
    if change.settings:
        merged = {**state.settings, **change.settings}
        state = replace(state, settings={k: v for k, v in merged.items() if v is not None})
    if change.picked is not None:
        state = replace(state, picked=tuple(map(int, change.picked)))
    if change.transposed is not None:
        state = replace(state, transposed=change.transposed)
    if change.projection is not None:
        state = replace(state, projection=change.projection or None)
    return replace(showing, state=state)


def _switched(subjects: Subjects, showing: Showing, view: View) -> Showing:
    if view.array(showing.subject) is not showing.array:
        return opened(subjects, showing.state, view.name)
    showing = _in_view(showing, view)
    return _fitted(showing, view)


def _fitted(showing: Showing, view: View) -> Showing:
    """With the nearest axes that `view` can show, for which a projection may have to go."""
    fitted = _with_axes(showing, view.open(showing))
    if fitted.state.projection and not view.accepts(fitted):
        return _fitted(replace(showing, state=replace(showing.state, projection=None)), view)
    return fitted


def _in_view(showing: Showing, view: View) -> Showing:
    state = replace(showing.state, view=view.name)
    if not view.roles:
        state = replace(state, transposed=False, projection=None)
    return replace(showing, state=state)


def _selected(subjects: Subjects, showing: Showing, text: str, *, keep_view: bool) -> Showing:
    """Show what was typed: in this view, else in one that can, else the nearest that this can."""
    fields = tuple(term for term in parse_slice(text) if isinstance(term, str))
    if fields != showing.state.fields:
        state = replace(showing.state, fields=fields, settings={})
        showing = opened(subjects, state, state.view if keep_view else None)
    if showing.array is None and text.strip():
        raise SelectionError(f"{showing.state.path} has no values to slice. Choose a dataset.")
    showing = _with_axes(showing, resolve_slice(text, showing.shape)[0], text.strip())
    current = view_named(showing.state.view)
    for view in [current] if keep_view else [current, *views_for(showing.subject)]:
        candidate = _in_view(showing, view)
        if view.array(showing.subject) is showing.array and view.accepts(candidate):
            return candidate
    if showing.array is not None and showing.array.size and not showing.data.size:
        raise SelectionError(f"{text!r} selects nothing of the shape {showing.shape}.")
    return _fitted(showing, current)


def _with_axes(showing: Showing, axes: Axes, text: str | None = None) -> Showing:
    state = showing.state
    projection = state.projection
    if projection and (isinstance(index := axes[projection[0]], int) or not index):
        projection = None
    kept = sum(not isinstance(index, int) for index in axes) - bool(projection)
    state = replace(
        state,
        axes=axes,
        selection=text or format_slice(axes, showing.shape, state.fields),
        projection=projection,
        transposed=state.transposed and kept > 1,
    )
    return replace(showing, state=state)


def _clipped(index: Index, length: int) -> Index:
    if isinstance(index, int):
        return min(index, length - 1)
    if isinstance(index, tuple):
        return tuple(position for position in index if position < length) or range(length)
    return range(min(index.start, length - 1), min(index.stop, length), index.step)
