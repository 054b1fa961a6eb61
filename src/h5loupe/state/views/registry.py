"""The views, in the order of their tabs."""

from h5loupe.state.views.base import View

VIEWS: tuple[View, ...] = (
    # grid
    # image
    # line
    # table
    # text
)
