"""What a data set's columns mean: names, kinds, ranges and levels, but no rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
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
    sparse: bool = False  # So often missing that only a schema that keeps gaps has it.
    gap_codes: tuple[float, ...] = ()  # Values that stand for a gap, such as -9999.
    unit: str = field(default="", compare=False)  # If the data showed one; see `units`.

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def blanked(self) -> "Input":
        """The input as a constant 0, which shows nothing of its values."""
        levels = ("0",) if self.kind == "category" else ()
        return Input(self.name, self.kind, levels=levels, sparse=self.sparse)


@dataclass(frozen=True)
class Output:
    """An output: one column of numbers, or one 0/1 column for each of its classes."""

    name: str
    classes: tuple[str, ...] = ()
    unit: str = field(default="", compare=False)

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
    keeps_gaps: bool = False  # A missing input is NaN. Otherwise its row is left out.
    keeps_output_gaps: bool = False  # So is a missing output, in a row that has another.

    @cached_property
    def coding(self) -> tuple[object, ...]:
        """Rows mean the same under two schemas in which this is equal."""
        return [(p.name, p.kind, p.levels, p.gap_codes) for p in self.inputs], self.outputs

    @cached_property
    def has_classes(self) -> bool:
        return any(output.classes for output in self.outputs)

    @cached_property
    def constant_inputs(self) -> list[tuple[int, Input]]:
        """The numbers among them, with their places."""
        places = enumerate(self.inputs)
        return [
            (i, part) for i, part in places if part.low == part.high and part.kind != "category"
        ]

    def holds(self, row: Sequence[float]) -> bool:
        """Whether a row of inputs has no gap and lies within the ranges."""
        return all(
            part.low <= value <= part.high for part, value in zip(self.inputs, row, strict=True)
        )

    def required_inputs(self) -> list[str]:
        """The names of the inputs that a query or a file must have columns for."""
        return [part.name for part in self.inputs if not part.sparse]

    def blank_inputs(self, used: Sequence[bool] | None) -> set[str]:
        """The names of the inputs that were not saved with a model, which has these `used`."""
        pairs = zip(self.inputs, used or (), strict=False)
        return {part.name for part, counts in pairs if not counts and part == part.blanked()}

    def without(self, names: Collection[str]) -> "Schema":
        return replace(self, inputs=tuple(part for part in self.inputs if part.name not in names))

    def as_given(self) -> "Schema":
        """The schema that loses nothing: gaps are kept, and gap codes stay numbers."""
        inputs = tuple(replace(part, gap_codes=()) for part in self.inputs)
        return replace(self, inputs=inputs, keeps_gaps=True, keeps_output_gaps=True)

    def output_slices(self) -> list[slice]:
        """Each output's columns in `Dataset.y`."""
        slices, start = [], 0
        for output in self.outputs:
            slices.append(slice(start, start + output.width))
            start += output.width
        return slices

    def probability_names(self, output: Output) -> list[str]:
        """Of an output's classes, as the columns of a prediction."""
        alone = sum(bool(other.classes) for other in self.outputs) == 1
        return [f"p_{name}" if alone else f"p_{output.name}_{name}" for name in output.classes]

    def of_outputs(self, outputs: Sequence[int]) -> "Schema":
        return replace(self, outputs=tuple(self.outputs[index] for index in outputs))

    def columns_of(self, outputs: Sequence[int]) -> slice:
        """The columns in `Dataset.y` of outputs that follow each other."""
        slices = self.output_slices()
        return slice(slices[outputs[0]].start, slices[outputs[-1]].stop)
