"""Scoring a search's winner, on all rows if time allows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.engine import api as engine
from gmbl.engine.rows import Rows
from gmbl.engine.tuned.panel import seconds_per_query
from gmbl.model.gmstring import Gmstring
from gmbl.search.crossval import cross_validate, mean_left_out
from gmbl.search.folds import Validation
from gmbl.search.gmstrings import Leaderboard
from gmbl.search.paired import clearly_lower
from gmbl.search.result import SearchReport
from gmbl.search.scores import Score, loss_scale, row_losses, score
from gmbl.search.verdict import input_uses

if TYPE_CHECKING:
    from gmbl.model.recipe import Recipe

_WORK, _HURRIED_WORK = 25.0, 0.25  # nominal seconds of one core
_FEWEST_SCORED, _MOST_SAMPLED = 30, 4_000
_HURRIED_MEMORY, _IMPORTANCE_MEMORY = 10_000, 3_000


class Judge:
    def __init__(
        self,
        dataset: Dataset,
        memory: Rows,
        validation: Validation,
        metric: str,
        seconds: float | None,
        interrupted: bool,
    ) -> None:
        self._all, self._all_rule = dataset, validation
        self._metric, self._interrupted = metric, interrupted
        self._random = np.random.default_rng(0)
        self._work = _HURRIED_WORK if interrupted else min(_WORK, 0.2 * (seconds or np.inf))
        if interrupted:
            rows = np.sort(self._some(len(dataset), _HURRIED_MEMORY))
            dataset, validation = dataset.take(rows), validation.take(rows)
            memory = Rows(dataset.x, dataset.y, memory.inputs)  # not busy: numba may not be ready
        self._dataset, self._memory, self._rule = dataset, memory, validation
        self._scale = loss_scale(dataset.schema, dataset.y)

    def best(self, recipes: list[Recipe]) -> Recipe:
        """The one of least leave-one-out error; of equals, the first."""
        rows, (groups, _, _, ordered) = self._rows_for(recipes), self._rule

        def loss(recipe: Recipe) -> float:
            fitted = engine.leave_out(self._memory, recipe, rows, groups, ordered)
            return float(np.nanmean(self._losses(self._dataset.y[rows], fitted)))

        return min(recipes, key=loss)

    def report(
        self,
        recipe: Recipe,
        gmstring: Gmstring,
        board: Leaderboard,
        holdout: list[tuple[Ints, Floats]],
    ) -> SearchReport:
        data, (groups, _, _, ordered) = self._dataset, self._rule
        ordered |= isinstance(recipe, Gmstring) and recipe.time
        rows = self._rows_for([recipe])
        fitted, winners = cross_validate(data, self._memory, recipe, rows, groups, ordered)
        means = mean_left_out(data.schema, data.y, rows, groups, ordered)
        honest, held, beats_mean = self._judge_holdout(holdout)
        sample = self._memory
        if len(sample) > _IMPORTANCE_MEMORY:
            sample = sample.take(self._some(len(sample), _IMPORTANCE_MEMORY))
        swapped = 8 if self._interrupted else 64
        notices = []
        if len(data) < len(self._all):
            notices.append(f"to end quickly, the score is with {len(data):,} rows as memory")
        return SearchReport(
            recipe=recipe,
            gmstring=gmstring,
            leaderboard=board,
            inputs=input_uses(sample, data.schema, recipe, swapped, self._random),
            scores=score(data.schema, data.y[rows], fitted, winners),
            baseline=score(data.schema, data.y[rows], means),
            scored_rows=int((~np.isnan(fitted).any(axis=1)).sum()),
            holdout=honest,
            holdout_rows=held,
            beats_mean=beats_mean,
            interrupted=self._interrupted,
            notices=notices,
        )

    def _judge_holdout(
        self, parts: list[tuple[Ints, Floats]]
    ) -> tuple[list[Score] | None, int, bool | None]:
        if not parts:
            return None, 0, None
        rows, fitted = map(np.concatenate, zip(*parts, strict=True))
        answered = ~np.isnan(fitted).any(axis=1)
        if not answered.any():
            return None, 0, None
        rows, fitted = rows[answered], fitted[answered]
        schema, y, (_, together, _, ordered) = self._all.schema, self._all.y, self._all_rule
        means = mean_left_out(schema, y, rows, together, ordered)
        losses, of_mean = self._losses(y[rows], fitted), self._losses(y[rows], means)
        beats = clearly_lower(losses, of_mean, None if together is None else together[rows])
        return score(schema, y[rows], fitted), len(rows), beats

    def _losses(self, y: Floats, fitted: Floats) -> Floats:
        return row_losses(self._dataset.schema, y, fitted, self._metric, self._scale)

    def _rows_for(self, recipes: list[Recipe]) -> Ints:
        size = len(self._memory)
        count = int(self._work / sum(self._cost(recipe) for recipe in recipes))
        if count >= size:
            return np.arange(size)
        return np.sort(self._some(size, min(max(count, _FEWEST_SCORED), _MOST_SAMPLED)))

    def _cost(self, recipe: Recipe) -> float:
        size = len(self._memory)
        if not isinstance(recipe, Gmstring):
            return sum(seconds_per_query(member, size) for member in recipe.members)
        terms = recipe.terms(self._dataset.schema)
        touched = {0.0: min(size, 2_000), np.inf: 100}.get(recipe.width, size)
        # After Ctrl-C, so few rows that numpy does the job: the kernels may not be compiled yet.
        return touched * (2 + terms**2 / 20) * (1e-7 if self._interrupted else 1e-9)

    def _some(self, size: int, count: int) -> Ints:
        return self._random.choice(size, min(size, count), replace=False)
