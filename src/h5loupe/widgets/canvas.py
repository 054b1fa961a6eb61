"""The pane that paints scenes: grids, images and lines."""

from h5loupe.widgets.pane import Pane, static


class Canvas(Pane):
    """Its frames are those of `render.scene.serialise`."""

    _esm = static("shared.js", "canvas-paint.js", "canvas-gestures.js", "canvas.js")
    _css = static("canvas.css")
