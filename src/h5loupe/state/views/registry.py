"""The views, in the order of their tabs."""

from h5loupe.state.views.base import View
from h5loupe.state.views.grid import GridView
from h5loupe.state.views.image import ImageView
from h5loupe.state.views.line import LineView
from h5loupe.state.views.summary import SummaryView
from h5loupe.state.views.table import TableView
from h5loupe.state.views.text import TextView

VIEWS: tuple[View, ...] = (
    GridView(),
    ImageView(),
    LineView(),
    TableView(),
    TextView(),
    SummaryView(),
)
