"""A gmstring as a member, so that a committee need never be worse than the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.member import Fit, Fitted, Queries
from gmbl.committee.parts import require
from gmbl.data.schema import Input, Schema
from gmbl.engine.rows import Rows
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.syntax import Gmstring


@dataclass(frozen=True)
class Plain(Fit):
    """The gmstring's scales are for the `columns`."""

    kind = "gmstring"
    least_step = 0.02  # with few neighbors it is a staircase
    gmstring: str
    columns: tuple[int, ...]

    @classmethod
    def of(cls, gmstring: Gmstring, columns: Sequence[int]) -> "Plain | None":
        """Without the columns that it leaves unused; None if those are all."""
        used = {c: s for c, s in zip(columns, gmstring.scales, strict=True) if s is not None}
        gmstring = replace(gmstring, scales=tuple(used.values()), time=False)
        return cls(str(gmstring), tuple(used)) if used else None

    @property
    def inputs(self) -> set[int]:
        return set(self.columns)

    def on(self, schema: Schema) -> "_FittedPlain":
        return _FittedPlain(self, schema.inputs)

    def describe(self) -> str:
        return f"the gmstring {self.gmstring}"

    def seconds(self, rows: int, queries: int, targets: int) -> float:
        return queries * min(rows, 20_000) * (2 + len(self.columns) ** 2 / 20) * 1e-9

    def check(self, schema: Schema) -> None:
        require(all(0 <= column < len(schema.inputs) for column in self.columns), "columns")
        Gmstring.parse(self.gmstring, len(self.columns))


def stored(
    x: Floats, inputs: Sequence[Input], columns: Sequence[int]
) -> tuple[Floats, list[Input]]:
    """The columns as the gmstring engine takes them. It needs a code for being at no level."""
    x, chosen = x[:, list(columns)], [inputs[column] for column in columns]
    for place, part in enumerate(chosen):
        if part.kind == "category":
            x[:, place] += 1
            count = max(len(part.levels), int(x[:, place].max(initial=0))) + 1
            chosen[place] = replace(part, levels=("",) * count)
    return np.ascontiguousarray(x), chosen


class _FittedPlain(Fitted):
    def __init__(self, fit: Plain, inputs: tuple[Input, ...]) -> None:
        self._predictor = GmstringPredictor(Gmstring.parse(fit.gmstring, len(fit.columns)))
        self._columns, self._inputs = fit.columns, inputs
        self._memory: Rows | None = None

    def extend(self, x: Floats, targets: Floats, weight: Floats, compiled: bool = False) -> None:
        old = len(self._memory) if self._memory else 0
        new, inputs = stored(x[old:], self._inputs, self._columns)
        if self._memory:
            pairs = zip(inputs, self._memory.inputs, strict=True)
            inputs = [max(pair, key=lambda part: len(part.levels)) for pair in pairs]
            self._memory.add(new, targets[old:], inputs, weight[old:])
        else:
            self._memory = Rows(new, targets, inputs, weight=weight)

    def predict(self, queries: Queries) -> Floats:
        assert self._memory
        if queries.rows is not None:
            return self._predictor.leave_out(self._memory, queries.rows, queries.exclusion)
        x = stored(queries.x, self._inputs, self._columns)[0]
        return self._predictor.predict(self._memory, x).mean
