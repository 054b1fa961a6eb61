"""The controls that decide which values are shown, whatever the view."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from h5loupe.labelled.reading import axis_title
from h5loupe.reader.slice_text import format_slice
from h5loupe.render.text import format_value
from h5loupe.state.controls import Choice, Control, Slider, Switch
from h5loupe.state.projection import reductions
from h5loupe.state.subject import Showing, Subject
from h5loupe.state.view_state import Change
from h5loupe.state.views.base import View

INDEX, ROLE, PROJECTION, FIELD = "slice:index", "slice:role", "slice:projection", "slice:field"
_SLIDER = "slider"


@dataclass(frozen=True)
class Slicing:
    """Controls that belong to an axis are named with its number, as in "slice:index 0"."""

    stored: Subject
    showing: Showing
    view: View

    def sliders(self) -> list[Slider]:
        return [
            Slider(f"{INDEX} {axis}", self._title(axis), index, length, text=self._position(axis))
            for axis, index in self._indexed().items()
            if (length := self.showing.shape[axis]) > 1
        ]

    def controls(self) -> list[Control]:
        return [*self._field(), *self._roles(), *self._projection()]

    def change(self, name: str, value: Any) -> Change:
        kind, _, axis = name.partition(" ")
        if kind == INDEX:
            return Change(axes=self.showing.with_index(int(axis), value), moving=True)
        if kind == ROLE:
            return self._assign(int(axis), value)
        if kind == PROJECTION:
            return self._project(value)
        rank = len(self.stored.shape)
        fields = () if value is None else (value,)
        return Change(selection=format_slice(self.showing.axes[:rank], self.stored.shape, fields))

    def _indexed(self) -> dict[int, int]:
        return {axis: i for axis, i in enumerate(self.showing.axes) if isinstance(i, int)}

    def _title(self, axis: int) -> str:
        assert self.showing.array is not None
        return axis_title(self.showing.array.dims[axis])

    def _position(self, axis: int) -> str:
        """The coordinate at an indexed axis, with its unit."""
        array = self.showing.array
        if array is None or (dim := array.dims[axis]) not in array.coords:
            return ""
        coordinate = array.coords.variables[dim]
        if coordinate.dims != (dim,):
            return ""
        value = coordinate[self._indexed()[axis]].values[()]
        if isinstance(value, np.datetime64):
            return np.datetime_as_string(value, unit="auto")
        text = f"{value:.8g}" if isinstance(value, float) else format_value(value, limit=40)
        return f"{text} {format_value(coordinate.attrs.get('units', ''), limit=20)}".strip()

    def _field(self) -> list[Control]:
        array, fields = self.stored.array, self.showing.state.fields
        if array is None or not array.dtype.names:
            return []
        options = [("all", None), *((name, name) for name in array.dtype.names[:1000])]
        if len(fields) > 1:
            return []  # The Slice box lists them.
        return [Choice(FIELD, "Field", fields[0] if fields else None, tuple(options))]

    def _roles(self) -> list[Control]:
        roles = self.view.axis_roles(self.showing)
        if len(self.showing.shape) < 2 or not roles:
            return []
        current = {**dict.fromkeys(self._indexed(), _SLIDER), **roles}
        options = tuple((r, r) for r in dict.fromkeys([*roles.values(), *current.values()]))
        return [
            Switch(f"{ROLE} {axis}", f"{self._title(axis)} ({length:,})", role, options)
            for axis, role in sorted(current.items())
            if (length := self.showing.shape[axis])
        ]

    def _assign(self, axis: int, role: str) -> Change:
        """Give `axis` a role. The axis that had that role takes its old one."""
        roles = dict(self.view.axis_roles(self.showing))
        everyone = {**dict.fromkeys(self._indexed(), _SLIDER), **roles}
        others = [other for other in everyone if everyone[other] == role]
        if everyone.get(axis) in (role, None) or not others:
            return Change()
        other = max(others, key=lambda other: (self.showing.shape[other] > 1, other))
        axes = list(self.showing.axes)
        for gone, come in ((axis, other), (other, axis)):
            if not isinstance(index := axes[gone], int) and come not in roles:
                axes[gone], axes[come] = next(iter(index), 0), range(self.showing.shape[come])
                break
        swap = {axis: other, other: axis}
        order = [swap.get(kept, kept) for kept in self.showing.kept if kept in roles]
        return Change(axes=tuple(axes), transposed=order != sorted(order))

    def _projection(self) -> list[Control]:
        array, current = self.showing.array, self.showing.state.projection
        axes = [*self._indexed(), *(current[:1] if current else ())]
        options = [
            (f"{reduction} over {self._title(axis)}", (axis, reduction))
            for axis in sorted(axes)
            if array is not None and array.shape[axis] > 1
            for reduction in reductions(array.dtype)
        ]
        if not options or not (current or self.view.axis_roles(self.showing)):
            return []
        return [Choice(PROJECTION, "Project", current, (("none", None), *options))]

    def _project(self, projection: Any) -> Change:
        axes: list[Any] = list(self.showing.axes)
        before = self.showing.state.projection
        if before and (projection is None or projection[0] != before[0]):
            axes[before[0]] = axes[before[0]][0]
        if projection and isinstance(axes[projection[0]], int):
            axes[projection[0]] = range(self.showing.shape[projection[0]])
        return Change(axes=tuple(axes), projection=projection or False)
