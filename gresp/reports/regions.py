"""Boxes in a table, as `find_regions` and `gresp regions` give them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gmbl.data.cells import format_date
from gmbl.data.schema import Input
from gmbl.data.text import Cell, listed, plural
from gmbl.reports.sections import TableResult
from gmbl.serial import Json, to_json
from gresp.analysis.boxes import CLEAR, Box, Points


class Extent(NamedTuple):
    """Both ends belong to it. A date is text."""

    low: float | str
    high: float | str


class Region(NamedTuple):
    rows: int
    mean: float | None  # of the target
    bounds: dict[str, Extent]


class RegionList(list[Region], TableResult):
    """A list of regions: the clearest first, or with no target the fullest.

    `summary` says how the table was read.
    """

    notices: Sequence[str] = ()

    def __init__(self, points: Points, boxes: list[Box]) -> None:
        super().__init__(Region(box.rows, box.mean, dict(_extents(points, box))) for box in boxes)
        self._points, self.summary = points, points.summary
        notices = list(points.notices)
        if not boxes:
            notices.append("No region stands out. Try --pad 2, or fewer columns with --ignore.")
        if weak := [str(number) for number, box in enumerate(boxes, 1) if box.contrast < CLEAR]:
            which = f"{plural('region', len(weak))} {listed(weak)}"
            notices.append(f"{points.target} in {which} may differ from the rest by chance.")
        self.notices = tuple(notices)

    def table(self) -> tuple[Sequence[str], list[list[Cell]]]:
        names = ["region", "rows"]
        columns: list[list[Cell]] = [[*range(1, len(self) + 1)], [each.rows for each in self]]
        if self._points.target:
            names.append(f"mean_{self._points.target}")
            columns.append([each.mean for each in self])
        for column in self._points.columns:
            names += [f"{column.name}_from", f"{column.name}_to"]
            columns += [[each.bounds[column.name][end] for each in self] for end in (0, 1)]
        return names, columns

    def to_json(self) -> Json:
        points = self._points
        mean = None if points.y is None else points.y.mean()
        found = {"rows": len(points.x), "target": points.target, "mean": mean}
        return to_json(found | {"regions": list(self), "notices": self.notices})


def _extents(points: Points, box: Box) -> Iterator[tuple[str, Extent]]:
    for column, low, high in zip(points.columns, box.low, box.high, strict=True):
        yield column.name, Extent(_cell(column, low), _cell(column, high))


def _cell(column: Input, value: float) -> float | str:
    return format_date(value) if column.kind == "date" else float(value)
