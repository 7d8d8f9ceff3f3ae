"""The stages of a search for a committee."""

from dataclasses import replace
from itertools import chain, islice

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine import api as engine
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import thread_count
from gmbl.model.committee import Committee
from gmbl.report import reporter
from gmbl.search.budget import budget_for, rows_to_search
from gmbl.search.calibration import calibrated
from gmbl.search.clock import Clock
from gmbl.search.contest import Contest, HeldOut, Problem
from gmbl.search.folds import Validation, make_folds
from gmbl.search.tuning.design import GLOBAL, MEAN, variations

_RESERVED = 2_000  # rows for the holdout, when only a sample is searched
_TUNING_SHARE = 0.85  # of a time limit
_MOST_DESIGNS = 200


class TunedSearch:
    """`run` may be interrupted at any moment. If `has_result`, `finish` then gives a committee."""

    def __init__(
        self,
        memory: Rows,
        schema: Schema,
        validation: Validation,
        metric: str,
        max_inputs: int,
        clock: Clock,
        random: np.random.Generator,
    ) -> None:
        self._memory, self._validation, self._clock, self._random = (
            memory,
            validation,
            clock,
            random,
        )
        inputs = len(schema.inputs)
        self.rows, self._reserved = self._split(rows_to_search(inputs, clock.seconds))
        sample = memory if len(self.rows) == len(memory) else memory.take(self.rows)
        budget = budget_for(len(sample), schema, clock.seconds)
        rule = validation.take(self.rows)
        self.problem = Problem(sample, schema, rule, metric, max_inputs, budget, len(memory))
        self._contest = Contest(self.problem, random)

    def _split(self, most: int) -> tuple[Ints, Ints | None]:
        """The rows to search and, if those are only some, others for the holdout."""
        rows, held = np.arange(len(self._memory)), None
        if len(rows) <= most:
            return rows, held
        if folds := make_folds(len(rows), self._validation, _RESERVED, self._random):
            rows, held = folds[0]
        if self._validation.ordered or len(rows) <= most:
            return rows[-most:], held
        return np.sort(self._random.choice(rows, most, replace=False)), held

    @property
    def has_result(self) -> bool:
        return bool(self._contest.entrants)

    def run(self, going_on: bool) -> None:
        """A search that is `going_on` from an earlier one tries other designs than that did."""
        clock, contest = self._clock, self._contest
        usual = self.problem.budget.designs
        count = _MOST_DESIGNS if clock.seconds else len(usual)
        designs = islice(chain(() if going_on else usual, variations(self._random)), count)
        # The size of a wave changes no result: it only keeps many threads busy.
        size = 1 if clock.seconds else max(2, thread_count() // 2)
        with reporter().task("Tuning", 1.0) as advance:
            contest.choose_inputs()
            wave, done = [MEAN, *GLOBAL, next(designs)], 0.0
            while wave:
                before = clock.used
                contest.enter(wave)
                now = clock.used if clock.seconds else done + min(size, len(wave)) / count
                advance(min(now, 1.0) - done)
                done = min(now, 1.0)
                if 2 * clock.used - before > _TUNING_SHARE:
                    break
                wave = list(islice(designs, size))

    def finish(self, quick: bool) -> tuple[Committee, Ints, Floats]:
        """The committee, and the rows of its holdout with their predictions."""
        committee, held = self._contest.committee(), self._contest.held_out()
        judged = held if len(held.rows) else self._own_predictions(committee)
        committee = calibrated(self.problem, committee, judged, quick)
        rows, predictions = self.rows[held.rows], held.predictions
        if self._reserved is None or quick:
            return committee, rows, predictions
        _, together, _, ordered = self._validation
        fitted = engine.leave_out(self._memory, committee, self._reserved, together, ordered)
        before = np.abs(predictions - self._memory.y[rows]).mean(axis=0) if len(rows) else np.nan
        after = np.nanmean(np.abs(fitted - self._memory.y[self._reserved]), axis=0)
        return self._rescaled(committee, after / (before + 1e-300)), self._reserved, fitted

    def _own_predictions(self, committee: Committee) -> HeldOut:
        """For want of held rows, which two rows or two groups cannot spare."""
        memory, rule = self.problem.memory, self.problem.validation
        rows = np.arange(len(memory))[-self.problem.budget.held :]
        fitted = engine.leave_out(memory, committee, rows, rule.groups, rule.ordered)
        answered = ~np.isnan(fitted).any(axis=1)
        return HeldOut(rows[answered], fitted[answered], 0 * fitted[answered])

    def _rescaled(self, committee: Committee, ratios: Floats) -> Committee:
        """Errors are smaller with all rows in memory. The other parts of a spread follow that."""
        columns = [each.start for each in self.problem.schema.output_slices()]
        spreads = (
            spread and replace(spread, everywhere=spread.everywhere * float(ratio))
            for spread, ratio in zip(committee.spreads, np.fmin(ratios[columns], 1.0), strict=True)
        )
        return replace(committee, spreads=tuple(spreads))
