"""The type table in the manual is what the code does."""

from pathlib import Path

import h5loupe
from h5loupe.dtypes.table import TABLE

HEADING = """\
| Name | Bytes | Read as | Format | OpenCV 4 depth | OpenCV 5 depth | Id in a tensorlist |
|---|--:|---|---|--:|--:|--:|
"""
CONVERSIONS = (
    lambda type: type.size,
    lambda type: type.numpy,
    lambda type: f"`{type.format}`",
    lambda type: type.opencv(version=4),
    lambda type: type.opencv(version=5),
)


def cell(convert, type):
    try:
        return str(convert(type))
    except h5loupe.Error:
        return ""


def type_table():
    lines = []
    for row in TABLE:
        if "longdouble" not in row.name:  # differs by platform
            type = h5loupe.DataType.parse(row.name)
            cells = [f"`{row.name}`", *(cell(c, type) for c in CONVERSIONS), row.tensor_id or ""]
            lines.append(f"| {' | '.join(map(str, cells))} |\n")
    return HEADING + "".join(lines)


def test_the_manual_has_the_table():
    page = Path(__file__).parents[2] / "docs/reading.md"
    assert f"\n\n{type_table()}\n" in page.read_text(encoding="utf-8")
