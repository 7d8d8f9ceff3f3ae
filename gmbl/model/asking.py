"""A model's answers to queries."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import isnan
from typing import Any

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.queries import Batch, beside, echo_of, joined
from gmbl.errors import GmblError
from gmbl.inspection.crossval import choose_classes
from gmbl.inspection.prediction import (
    Checked,
    Echo,
    Neighbors,
    Prediction,
    check_queries,
    no_echo,
    widened_at_unseen_levels,
)
from gmbl.inspection.scores import at_thresholds
from gmbl.inspection.shapley import reasons_for
from gmbl.model.core import ModelCore, reading


class Asking(ModelCore):
    @reading
    def predict(
        self,
        queries: Any,
        interval: bool = False,
        level: float = 0.95,
        gradient: bool = False,
        why: bool = False,
    ) -> Prediction:
        """Answer one query or many.

        Args:
            queries: Lists or arrays of the inputs in order, dicts by name, a data frame, or the
                `pathlib.Path` of a file.
            interval: Also give intervals for a new observation and for the mean, and the noise.
            level: The share of cases that intervals cover.
            gradient: Also give the slope along each numeric input.
            why: Also split each prediction into a base and a part for each input.
        """
        x, echo, notices = self._read(queries)
        return self._predict(x, interval, level, gradient, why, notices, echo)

    @reading
    def predict_encoded(
        self,
        queries: Floats,
        interval: bool = False,
        level: float = 0.95,
        gradient: bool = False,
        why: bool = False,
    ) -> Prediction:
        """`predict` for queries in the form of `Dataset.x`, as `Dataset.encode` makes them."""
        return self._predict(queries, interval, level, gradient, why, (), no_echo)

    def _predict(
        self,
        queries: Floats,
        interval: bool,
        level: float,
        gradient: bool,
        why: bool,
        notices: Sequence[str],
        echo: Callable[[], Echo],
    ) -> Prediction:
        if interval and not 0 < level < 1:
            raise GmblError(
                f"the level of an interval must lie between 0 and 1, as 0.95, not {level}"
            )
        memory, predictor, schema = self.memory, self.predictor, self.dataset.schema
        queries = self._coverage.without_lost_levels(queries, schema.inputs)
        fits = predictor.predict(memory, queries, level if interval else None, gradient)
        fits = widened_at_unseen_levels(fits, memory, predictor, queries, level)
        winners = choose_classes(memory, predictor, queries, fits.mean)
        winners = at_thresholds(schema, fits.mean, winners, self._thresholds)
        checked, remarks = self._check(queries, fits.mean), [*notices, *self.notices]
        if gradient and any(part.kind == "date" for part in schema.inputs):
            remarks.append("a slope along a date is per second; multiply by 86400 for a day")
        bounds = predictor.bounds(memory) if interval else None
        answer = Prediction(schema, fits, winners, *checked, bounds, None, remarks, echo)
        if why:
            return replace(answer, why=reasons_for(memory, predictor, queries, answer.values))
        return answer

    @reading
    def neighbors(self, queries: Any, count: int = 5) -> Neighbors:
        """The rows nearest to each query by this model's distance, and their masses.

        Args:
            queries: As for `predict`.
            count: How many rows for each query.
        """
        x, _, notices = self._read(queries)
        near = self.neighbors_encoded(x, count)
        return replace(near, remarks=[*notices, *near.remarks])

    @reading
    def neighbors_encoded(self, queries: Floats, count: int = 5) -> Neighbors:
        """`neighbors` for queries in the form of `Dataset.x`."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise GmblError(f"the count of neighbors must be a whole number from 1, not {count!r}")
        data = self.dataset
        rows, distances, masses = self.predictor.neighbors(
            self.memory, queries, min(count, len(data))
        )
        lines, checked = np.where(rows < 0, -1, data.lines[rows]), self._check(queries, distances)
        return Neighbors(rows, lines, distances, masses, *checked, data, self.notices)

    def _read(self, queries: Any) -> tuple[Floats, Callable[[], Echo], Sequence[str]]:
        """Queries as numbers, how to get them as cells, and the notices of reading them."""
        data, used = self.dataset, self.predictor.needed
        if isinstance(queries, os.PathLike):
            queries = joined(beside(data, queries, used))
        if isinstance(queries, Batch):
            return queries.x, queries.echo, queries.notices
        return data.encode(queries, used), partial(echo_of, queries, data.schema, used), ()

    def _check(self, queries: Floats, answers: Floats) -> Checked:
        queries, new = self.predictor.vouched_for(self.memory, queries)
        inputs, used = self.dataset.schema.inputs, self.predictor.used
        if (
            len(queries) == 1
            and self._coverage.holds(queries[0], used)
            and not isnan(answers[0, 0])
        ):
            return Checked(np.array(["ok"], "U7"), Counter(new=new) if new else Counter())
        found = check_queries(queries, answers, inputs, used, self._coverage.extent)
        return found._replace(troubles=found.troubles + Counter(new=new)) if new else found
