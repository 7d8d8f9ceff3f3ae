"""What a data set's columns mean: names, kinds, ranges and levels, but no rows."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["number", "date", "category"]


@dataclass(frozen=True)
class Input:
    """An input column. A category is stored as the index of its level, and -1 if unseen."""

    name: str
    kind: Kind = "number"
    low: float = 0.0
    high: float = 0.0
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Output:
    """An output: one column of numbers, or one 0/1 column for each of its classes."""

    name: str
    classes: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.classes) or 1


@dataclass(frozen=True)
class Schema:
    """Inputs in gmstring order, and outputs in the order of the columns of `Dataset.y`."""

    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    # Every column of the file, ignored ones too: how a file with no header is matched.
    columns: tuple[str, ...] = field(default=(), compare=False)

    def output_slices(self) -> list[slice]:
        """Each output's columns in `Dataset.y`."""
        slices, start = [], 0
        for output in self.outputs:
            slices.append(slice(start, start + output.width))
            start += output.width
        return slices
