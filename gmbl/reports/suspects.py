"""Rows or runs that may be mistakes, as both tools report them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from gmbl.data.text import Cell
from gmbl.reports.sections import Section, TableResult
from gmbl.reports.text import cell_text
from gmbl.serial import Json, to_json


@dataclass(frozen=True)
class Suspect:
    """An output that lies far from what the other rows predict for it."""

    row: int  # in the data, from 0
    line: int  # in their file, from 1
    output: str
    recorded: float | str
    predicted: float | str
    remark: str
    has_weight: bool = True  # or else the model takes it for a mistake, and ignores it


class Suspects(list[Suspect], TableResult):
    """A list of suspects. `beside` has further columns to show, with a cell for each."""

    def __init__(
        self,
        suspects: Iterable[Suspect] = (),
        beside: Mapping[str, Sequence[Cell]] = {},
        notices: Sequence[str] = (),
        names_outputs: bool = True,
    ) -> None:
        super().__init__(suspects)
        self.beside, self._notices, self._names_outputs = beside, notices, names_outputs

    @property
    def notices(self) -> Sequence[str]:
        return self._notices

    def table(self) -> tuple[list[str], list[Sequence[Cell]]]:
        columns: dict[str, Sequence[Cell]] = {
            "line": [each.line for each in self],
            "output": [each.output for each in self],
            "recorded": [each.recorded for each in self],
            "predicted": [cell_text(each.predicted, 4) for each in self],
            "remark": [each.remark for each in self],
        }
        if not self._names_outputs:
            del columns["output"]
        return [*columns, *self.beside], [*columns.values(), *self.beside.values()]

    def sections(self) -> Sequence[Section]:
        if self:
            return super().sections()
        return [Section("", ["No row lies far from what the others predict for it."])]

    def to_json(self) -> Json:
        return {"suspects": to_json(list(self))}
