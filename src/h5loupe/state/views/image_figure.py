"""The image view as a matplotlib figure."""

from typing import TYPE_CHECKING, Any

import numpy as np

from h5loupe.render.colour import BAD_INDEX, LEVELS, Categories, Gradient
from h5loupe.render.curves import plot_chart
from h5loupe.render.figure import apply_rulers, axis_values, inert, new_figure
from h5loupe.state.views.coordinates import selection_title, title_of
from h5loupe.state.views.image_colours import DISTINCT, Colours
from h5loupe.state.views.image_plane import Plane
from h5loupe.state.views.image_profiles import profiles_of
from h5loupe.state.views.image_scene import Picture, has_square_pixels, picture_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PIXELS = 2048
_SHOWN_PIXELS = 440
_MOST_LEGEND_ROWS = 20


def image_figure(plane: Plane) -> Figure:
    profiles = profiles_of(plane, False)
    figure = new_figure(10.5 if profiles else 7, 5.5)
    sides = figure.add_gridspec(1, 2, width_ratios=(2, 1)) if profiles else figure.add_gridspec()
    axes = figure.add_subplot(sides[0])
    colours = Colours(plane)
    # An extreme stays visible only if matplotlib has nothing left to shrink.
    keeps_extremes = colours.method != "mean" and colours.colormap != DISTINCT
    side = _SHOWN_PIXELS if keeps_extremes else _MOST_PIXELS
    picture = picture_of(plane, (side, side), False)
    if has_square_pixels(plane):
        axes.set_box_aspect(plane.part.shape[0] / plane.part.shape[1])
    artist = _draw_values(axes, plane, picture)
    apply_rulers(axes, *plane.rulers())
    axes.set_title(inert(selection_title(plane.showing)) + _note(picture), fontsize="medium")
    if isinstance(picture.colouring, Categories):
        _add_legend(axes, picture.colouring)
    elif not plane.is_colour:
        label = inert(title_of(plane.part.array, plane.part.component))
        figure.colorbar(artist, axes.inset_axes((1.03, 0, 0.035, 1)), label=label)
    cells = sides[-1].subgridspec(len(profiles) or 1, 1)
    for row, profile in enumerate(profiles):
        plot_chart(beside := figure.add_subplot(cells[row]), profile.chart)
        beside.set_title(inert(profile.title), fontsize="medium")
    return figure


def _draw_values(axes: Axes, plane: Plane, picture: Picture) -> Any:
    values, colouring, style = picture.binned.values, picture.colouring, {}
    if isinstance(colouring, Categories):
        values = colouring.palette[colouring.indices(values)]
    elif plane.is_colour:
        values = picture.colours.photograph(values, colouring, picture.spread)
    else:
        style = _mapping(colouring)
        if values.itemsize > 8:  # matplotlib warns of long doubles
            values = values.astype(np.float64)
    y, x = (
        axis_values(placement.whole, placement.coordinates(placement.positions(edges)))
        for placement, edges in zip((plane.y, plane.x), picture.binned.edges, strict=True)
    )
    if (
        plane.y.boundaries is None
        and plane.x.boundaries is None
        and "M" not in y.dtype.kind + x.dtype.kind
    ):
        extent = x[0], x[-1], y[-1], y[0]
        artist: Any = axes.imshow(
            values,
            extent=extent,
            origin="upper",
            aspect="auto",
            interpolation="nearest" if max(values.shape) <= _SHOWN_PIXELS else "auto",
            **style,
        )
    else:
        artist = axes.pcolormesh(x, y, values, shading="flat", rasterized=True, **style)
    if picture.spread.bad and max(picture.binned.values.shape) > _SHOWN_PIXELS:
        # matplotlib drops pixels when it shrinks an image, and a lone NaN must not go with them.
        bad = ~np.isfinite(picture.binned.values).reshape(len(y) - 1, len(x) - 1, -1).all(axis=-1)
        rows, columns = np.nonzero(bad)
        if len(rows) <= 10_000:
            colour = colouring.palette[BAD_INDEX] / 255
            axes.plot(x[columns], y[rows], ",", color=colour)
    return artist


def _mapping(gradient: Gradient) -> dict[str, Any]:
    from matplotlib import colors

    palette, scale, limits = gradient.palette / 255, gradient.scale, (gradient.low, gradient.high)
    colormap = colors.ListedColormap(palette[:LEVELS], gradient.colormap)
    limits = scale.around(limits[0]) if limits[0] == limits[1] else limits
    norm: colors.Normalize
    if scale.name == "linear":
        norm = colors.Normalize(*limits)
    elif scale.name == "symlog":
        norm = colors.SymLogNorm(scale.linear_width, 1.0, *limits)
    elif scale.name == "sqrt":
        norm = colors.FuncNorm((scale.forward, scale.inverse), *limits)
    else:
        # Clipped, or values at and below zero would take the colour of NaN.
        norm = colors.LogNorm(*limits, clip=True)
    return {"cmap": colormap.with_extremes(bad=tuple(palette[BAD_INDEX])), "norm": norm}


def _add_legend(axes: Axes, categories: Categories) -> None:
    from matplotlib.patches import Patch

    values = np.array(categories.values[:_MOST_LEGEND_ROWS])
    patches = [
        Patch(color=colour / 255) for colour in categories.palette[categories.indices(values)]
    ]
    names = [inert(name) for name in categories.names[: len(patches)]]
    axes.legend(patches, names, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def _note(picture: Picture) -> str:
    rows, columns = picture.binned.factors
    if picture.binned.sampled:
        return "\nonly a sample of the values"
    return (
        f"\n{picture.colours.method} of up to {rows}×{columns} values" if rows * columns > 1 else ""
    )
