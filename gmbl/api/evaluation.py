"""A model's error on rows whose outputs are known."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gmbl.api.prediction import Prediction
from gmbl.arrays import Floats, Ints
from gmbl.search.scores import Score


class Confusion(NamedTuple):
    """`counts[i, j]` rows of class `classes[i]` were predicted as `classes[j]`."""

    name: str
    classes: tuple[str, ...]
    counts: Ints

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "classes": list(self.classes), "counts": self.counts.tolist()}


@dataclass(frozen=True)
class Evaluation:
    """What `Model.loocv` and `Model.test` return. Each list of scores has one for each output."""

    gmstring: str | None  # of a tuned model, the best plain one that its search found
    tuned: bool
    rows: int  # how many were scored
    scores: list[Score]
    baseline: list[Score]  # of predicting the mean, or the commonest class
    indices: Ints = field(repr=False)  # the rows that were tried, in their data set
    actual: Floats = field(repr=False)  # their outputs
    predictions: Prediction = field(repr=False)  # empty for those that could not be scored
    notices: list[str]
    copies: int = 0  # rows that repeat an earlier one exactly
    without_copies: list[Score] | None = None  # the scores with copies left out together

    @property
    def residuals(self) -> Floats:
        """(rows tried, columns): actual less predicted."""
        return self.actual - self.predictions.values

    @property
    def confusion(self) -> list[Confusion]:
        """A table for each output that has classes."""
        schema, tables = self.predictions.schema, []
        for index, columns in enumerate(schema.output_slices()):
            output, chosen = schema.outputs[index], self.predictions.winners[:, index]
            if output.classes:
                truth = self.actual[:, columns].argmax(axis=1)
                counts = np.zeros((output.width, output.width), dtype=np.int64)
                np.add.at(counts, (truth[chosen >= 0], chosen[chosen >= 0]), 1)
                tables.append(Confusion(output.name, output.classes, counts))
        return tables

    def to_json(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "rows": self.rows,
            "gmstring": self.gmstring,
            "tuned": self.tuned,
            "outputs": [each.to_json() for each in self.scores],
            "baseline": [each.to_json() for each in self.baseline],
        }
        if self.without_copies:
            summary["copies"] = self.copies
            summary["without_copies"] = [each.to_json() for each in self.without_copies]
        if tables := self.confusion:
            summary["confusion"] = [table.to_json() for table in tables]
        return summary
