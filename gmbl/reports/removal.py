"""What came of removing rows from a model, and of giving a saved one a window."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gmbl.data.dataset import Dataset
from gmbl.data.frames import decode
from gmbl.data.text import Cell, count, format_number
from gmbl.inspection.prediction import free_name
from gmbl.reports.sections import Result, Section, TableResult
from gmbl.serial import Json


@dataclass
class Removal(TableResult):
    """The `rows` that were taken out, which `add` takes back. It prints as a datafile of them."""

    rows: Dataset
    total: int  # how many are left
    path: str | None = None  # of the model file that they were removed from
    notices: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        place = self.path or "the model"
        return f"Removed {count(len(self.rows), 'row')} from {place}, which now has {self.total:,}."

    def exact_table(self) -> tuple[list[str], list[list[Cell]]]:
        data = self.rows
        table = decode(data.schema, data.x, data.y, data.source)
        columns = {c.name: c.cells() for c in table.columns if c.name not in data.blank}
        if data.group and data.groups is not None:
            columns[data.group] = data.group_labels().tolist()
        if data.weight and data.weights is not None:
            columns[data.weight] = data.weights.tolist()
        line = free_name("line", [*columns, *data.blank])
        return [line, *columns], [data.lines.tolist(), *columns.values()]

    def table(self) -> tuple[list[str], list[list[Cell]]]:
        """With every digit, since this may be the last copy."""
        names, columns = self.exact_table()
        return names, [
            [format_number(c) if isinstance(c, float) and c == c else c for c in column]
            for column in columns
        ]

    def to_json(self) -> Json:
        return {"removed": len(self.rows), "rows": self.total} | super().to_json()


@dataclass
class Windowed(Result):
    path: str
    window: int | None
    rows: int  # in the file
    notices: list[str] = field(default_factory=list)

    def sections(self) -> Sequence[Section]:
        used = f"the latest {self.window:,} of its rows" if self.window else "all its rows"
        return [Section("", [f"{self.path} now uses {used}. It has {self.rows:,}."])]
