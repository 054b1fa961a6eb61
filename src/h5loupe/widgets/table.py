"""The pane of the table, text and summary views."""

from h5loupe.widgets.pane import Pane, static


class Table(Pane):
    _esm = static(
        *("shared.js", "scroller.js", "nodes.js"),
        *("table-grid.js", "table-text.js", "table-summary.js", "table.js"),
    )
    _css = static("table.css")
