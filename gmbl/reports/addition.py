"""What came of adding rows to a model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gmbl.data.dataset import Dataset
from gmbl.data.schema import Output
from gmbl.data.text import count, listed, quoted
from gmbl.reports.sections import Result, Section
from gmbl.reports.suspects import Suspect, Suspects
from gmbl.reports.text import cell_text
from gmbl.serial import Json, to_json

WAITS = "waits for rows that agree"  # the remark on a row that is held back for its output

_NAMED = 6


@dataclass
class Addition(Result):
    """The rows are scored when `held_back`, `misfit` or `notices` is first read.

    So a loop that does not look at them does not pay for them.
    """

    rows: int  # how many were added
    total: int  # how many the model then had
    find_held_back: Callable[[], list[Suspect]] = field(repr=False)
    find_misfit: Callable[[], str | None] = field(repr=False)
    remarks: list[str] = field(repr=False)  # the notices that need no scoring
    path: str | None = None  # of the model file that they were added to
    source: Dataset | None = field(default=None, repr=False)  # the rows, if they are from a file

    @cached_property
    def held_back(self) -> Suspects:
        """Those that have no weight until other rows agree with them."""
        return Suspects(self.find_held_back())

    @cached_property
    def misfit(self) -> str | None:
        """The cause, if the model clearly cannot explain the rows as a batch."""
        return self.find_misfit()

    @property
    def notices(self) -> list[str]:
        notices = [*self.remarks, *held_back_notices(self.held_back)]
        if self.misfit:
            advice = "If they are right, search again"
            notices.append(f"the model cannot explain the added rows: {self.misfit}. {advice}")
        return list(dict.fromkeys(notices))

    def sections(self) -> Sequence[Section]:
        place = self.path or "the model"
        text = f"Added {count(self.rows, 'row')} to {place}, which now has {self.total:,}."
        return [Section("", [text])]

    def to_json(self) -> Json:
        keys = {"added": self.rows, "rows": self.total, "misfit": self.misfit}
        return keys | {"held_back": to_json(list(self.held_back))}


def repeated_row_notices(data: Dataset, first: int) -> Iterator[str]:
    """The rows from `first` on were added. A file that is added twice shows here."""
    copies = data.copies()
    if repeated := int(np.isin(copies[first:], copies[:first]).sum()):
        yield f"{repeated:,} of the added rows equal rows that were there, and count again"


def held_back_notices(suspects: Sequence[Suspect]) -> Iterator[str]:
    for output in dict.fromkeys(each.output for each in suspects):
        own = [each for each in suspects if each.output == output]
        places = [
            f"{cell_text(each.recorded, 15)} on line {each.line} (predicted "
            f"{cell_text(each.predicted, 4)}{'' if each.remark == WAITS else f'; {each.remark}'})"
            for each in own
        ]
        those, them = ("That row gets", "it") if len(own) == 1 else ("Those rows get", "them")
        yield (
            f"{output} looks wrong: {listed(places, _NAMED)}. {those} no weight until other rows "
            f"agree with {them}"
        )


def new_class_notices(before: Sequence[Output], after: Sequence[Output]) -> Iterator[str]:
    for old, new in zip(before, after, strict=True):
        if names := new.classes[len(old.classes) :] if old.classes else ():
            noun = "a new class" if len(names) == 1 else "new classes"
            yield (
                f"{new.name} has {noun}, {listed(list(map(quoted, names)), _NAMED)}, beside "
                f"{listed(list(map(quoted, old.classes)), _NAMED)}. Check the spelling"
            )
