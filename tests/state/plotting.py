"""Drives the image and line views as a browser would, and takes their scenes apart."""

import io
import json

import numpy as np
from PIL import Image

from h5loupe.state.frames import Viewport
from h5loupe.state.session import Session

SCREEN = Viewport(800, 480)


class Plot:
    def __init__(self, target, path=None, selection=None, view=None, viewport=SCREEN):
        self.session = Session(target, path, selection, view)
        self.viewport = viewport
        self.settle()

    def settle(self, draft=False):
        self.session.wait()
        assert self.session.error is None
        self.frame = self.session.view.frame(self.session.showing, self.viewport, draft)
        self.status = self.frame.status
        json.dumps(self.frame.header, allow_nan=False, ensure_ascii=False).encode()
        assert sum(map(len, self.frame.buffers)) + len(json.dumps(self.frame.header)) < 1e6
        return self

    def use(self, name, value=None):
        self.session.use(name, value)
        return self.settle()

    def tell(self, type, region="plot", **details):
        self.session.react({"type": type, "region": region, **details}, self.viewport)
        return self.settle()

    def hover(self, x, y):
        question = {"type": "hover", "region": "plot", "x": x, "y": y}
        return self.session.view.answer(self.session.showing, question, self.viewport).header[
            "text"
        ]

    def control(self, name):
        return next(c for c in self.session.view.controls(self.session.showing) if c.name == name)

    def region(self, name="plot"):
        return next(region for region in self.frame.header["regions"] if region["name"] == name)

    def shapes(self, type, within=None):
        """The shapes of a type: all of them, or those that move `within` a region."""

        def walk(shapes, region):
            for shape in shapes:
                if shape["type"] == type and within in (None, region):
                    yield shape
                yield from walk(shape.get("shapes", ()), shape.get("region"))

        return list(walk(self.frame.header["shapes"], None))

    @property
    def texts(self):
        return [shape["text"] for shape in self.shapes("Text")]

    def array(self, reference, dtype="u1"):
        return np.frombuffer(self.frame.buffers[reference["buffer"]], dtype).reshape(
            reference["shape"]
        )

    @property
    def pixels(self):
        """The RGB(A) bitmap of the plot, as sent."""
        for shape in self.shapes("IndexedBitmap", "plot"):
            return self.array(shape["palette"])[self.array(shape["indices"])].astype(int)
        (shape,) = self.shapes("Bitmap", "plot")
        return np.asarray(
            Image.open(io.BytesIO(self.frame.buffers[shape["data"]["buffer"]]))
        ).astype(int)

    def points(self, shape):
        """The points of a shape in the units of the plot."""
        (x, y, width, height), (left, right, top, bottom) = map(
            self.region().get, ("box", "window")
        )
        shares = (self.array(shape["points"], "<f4").astype(float) - (x, y)) / (width, height)
        return shares * (right - left, bottom - top) + (left, top)

    @property
    def lines(self):
        shapes = self.shapes("Polyline", "plot")
        return [self.points(s) for s in shapes if s["stroke"] not in (None, "error")]

    def figure(self):
        """The axes of the view's figure, once it has been drawn."""
        figure = self.session.view.figure(self.session.showing)
        figure.savefig(io.BytesIO(), format="png", dpi=40)
        return figure.axes[0]
