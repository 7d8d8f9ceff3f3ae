"""Rows that recur: a query whose inputs equal some rows' is drawn toward their outputs.

    prediction = (doubt x the committee's + sum of the matches' outputs) / (doubt + matches)

This is a group's shrunken level, for the group "equal inputs". It has a closed form, and `doubt`,
the noise's variance over the level's, is fitted to held rows. Intervals keep their width.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.parts import require
from gmbl.data.copies import copy_groups
from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Fits
from gmbl.engine.rows import Rows
from gmbl.structure.wrapper import Wrapper


@dataclass(frozen=True)
class Recurring(Wrapper):
    """Rows match if they are equal in the `inputs`. An output with no doubt takes no notice."""

    kind = "recurring"
    inputs: tuple[int, ...]
    doubts: tuple[float | None, ...]

    @cached_property
    def used(self) -> tuple[bool, ...]:
        return tuple(used or i in self.inputs for i, used in enumerate(self.committee.used))

    def predict(
        self, memory: Rows, queries: Floats, level: float | None = None, gradient: bool = False
    ) -> Fits:
        fits = self.committee.predict(memory, queries, level, gradient)
        matches, known = memory.cached(self.inputs, lambda: (dict[bytes, set[int]](), [0]), True)
        start = known[0]
        for row, key in enumerate(self._keys(memory.x[start:]), start):
            matches.setdefault(key, set()).add(row)
        known[0] = len(memory)
        found = [matches.get(key, ()) for key in self._keys(queries)]
        if not any(found):
            return fits
        asking = np.repeat(np.arange(len(found)), list(map(len, found)))
        rows = np.array([row for own in found for row in sorted(own)])
        sums = _sums(asking, _weighted(memory, rows, self.ignored(memory)), len(found))
        return fits._replace(mean=self.drawn(memory, fits.mean, sums))

    def leave_out(self, memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
        fitted = self.committee.leave_out(memory, rows, exclusion)
        if exclusion.ordered:
            return fitted
        return self.drawn(memory, fitted, self.left_in(memory, rows, exclusion))

    def left_in(self, memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
        """The sums over each row's matches that it may learn from."""
        everything = np.arange(len(memory))
        each = _weighted(memory, everything, self.ignored(memory))
        cells = copy_groups(list(memory.x[:, self.inputs].T))
        out = copy_groups([each.astype(float) for each in (cells, exclusion.labels(everything))])
        return _sums(cells, each, len(cells))[cells[rows]] - _sums(out, each, len(out))[out[rows]]

    def drawn(self, memory: Rows, fitted: Floats, sums: Floats) -> Floats:
        doubts = [np.inf if each is None else each for each in self.doubts]
        doubt = np.repeat(doubts, [output.width for output in memory.outputs])
        totals, weights = sums[:, 0], sums[:, 1]
        return (fitted + (totals - weights * fitted) / (doubt + weights)).clip(*self.bounds(memory))

    def _keys(self, x: Floats) -> list[bytes]:
        cells = np.nan_to_num(x[:, self.inputs], nan=np.inf) + 0.0
        return [row.tobytes() for row in cells]

    def summary(self) -> str:
        return f"{self.committee.summary()}; it also heeds rows that equal the query"

    def explain(self, schema: Schema) -> list[str]:
        shares = [
            f"One row that equals the query has {1 / (1 + doubt):.0%} of the say in {output.name}."
            for output, doubt in zip(schema.outputs, self.doubts, strict=True)
            if doubt is not None
        ]
        members = self.committee.explain_members(schema)
        columns = self.committee.explain_columns(schema, self.used)
        return ["A tuned model: a committee, and the rows that recur.", *members, *shares, *columns]

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(self.inputs and all(0 <= i < len(schema.inputs) for i in self.inputs), "inputs")
        require(len(self.doubts) == len(schema.outputs), "doubts")
        require(all(each is None or each > 0 for each in self.doubts), "doubts")


def _weighted(memory: Rows, rows: Ints, ignored: Ints) -> Floats:
    """(rows, 2, columns): the outputs times their weights, and the weights."""
    y = memory.y[rows]
    weights = (memory.relative_weights(rows) * ~np.isin(rows, ignored))[:, None] * ~np.isnan(y)
    return np.stack([np.nan_to_num(y) * weights, weights], axis=1)


def _sums(labels: Ints, values: Floats, count: int) -> Floats:
    sums = np.zeros((count, *values.shape[1:]))
    np.add.at(sums, labels, values)
    return sums
