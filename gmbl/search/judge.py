"""The scoring of a search's winner: on all rows if time allows."""

from functools import partial

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.gmstring.search import Leaderboard
from gmbl.gmstring.syntax import Gmstring
from gmbl.inspection.crossval import cross_validate, mean_left_out
from gmbl.inspection.importance import input_uses
from gmbl.inspection.paired import clearly_lower
from gmbl.inspection.ranges import with_ranges
from gmbl.inspection.scores import Score, Thresholds, clearly_ranks, loss_scale, row_losses, score
from gmbl.search.folds import Validation
from gmbl.search.report import Leader, Leaders, SearchReport

_WORK, _HURRIED_WORK = 25.0, 0.02  # nominal seconds of one core
_FEWEST_SCORED, _MOST_SAMPLED = 30, 4_000
_HURRIED_MEMORY, _HURRIED_SCORED = 2_000, 500
_LEADERS = 10


def last_values(memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
    """For each of `rows`, the outputs of the latest row that it may know; NaN if there is none."""
    labels = exclusion.labels(np.arange(len(memory)))
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    latest = starts[np.searchsorted(starts, rows, "right") - 1] - 1
    return np.where(latest[:, None] >= 0, memory.y[latest], np.nan)


class Judge:
    def __init__(
        self,
        memory: Rows,
        validation: Validation,
        metric: str,
        seconds: float | None,
        interrupted: bool,
        thresholds: Thresholds,
        among: Ints | None = None,
    ) -> None:
        """`among` are the rows to score, if not any."""
        self._thresholds = thresholds
        self._all, self._all_rule = memory, validation.holdout
        self._metric, self._interrupted = metric, interrupted
        self._random = np.random.default_rng(0)
        self._work = _HURRIED_WORK if interrupted else min(_WORK, 0.2 * (seconds or np.inf))
        if interrupted:
            rows = np.sort(self._some(len(memory), _HURRIED_MEMORY))
            memory, validation = memory.take(rows), validation.take(rows)
            memory.busy = False  # numba may not be ready
        self._memory, self._rule = memory, validation.stated
        self._among = np.arange(len(memory)) if among is None or interrupted else among
        self._scale = loss_scale(memory.schema, memory.y)

    def best(self, predictors: list[Predictor]) -> Predictor:
        """The one of least leave-one-out error; of equals, the first."""
        rows = self._rows_for(predictors)

        def loss(predictor: Predictor) -> float:
            fitted = predictor.leave_out(self._memory, rows, self._rule)
            return float(np.nanmean(self._losses(self._memory, rows, fitted)))

        return min(predictors, key=loss)

    def report(
        self,
        predictor: Predictor,
        gmstring: Gmstring,
        board: Leaderboard,
        held: Ints,
        out_of_fold: Floats,
    ) -> SearchReport:
        """`out_of_fold` are the holdout's predictions of the `held` rows."""
        memory, schema = self._memory, self._memory.schema
        rule = self._rule._replace(ordered=self._rule.ordered or predictor.ordered)
        rows, ignored = self._rows_for([predictor]), predictor.ignored(memory)
        fitted, winners = cross_validate(memory, predictor, rows, rule)
        scored = ~np.isnan(fitted).any(axis=1)
        means = mean_left_out(memory, rows, rule, ignored)
        means[~scored] = np.nan
        answered = ~np.isnan(out_of_fold).any(axis=1)
        held, out_of_fold = held[answered], out_of_fold[answered]
        actual = self._all.y[held]
        guesses = mean_left_out(
            self._all, held, self._all_rule, ignored if memory is self._all else None
        )
        notices = []
        if len(memory) < len(self._all):
            notices.append(f"to end quickly, the score is with {len(memory):,} rows as memory")
        own_score = partial(score, schema, thresholds=self._thresholds, left_out=not rule.ordered)
        holdout, groups = None, self._all_rule.labels(held)
        if len(held):
            holdout = with_ranges(
                own_score(actual, out_of_fold), schema, actual, out_of_fold, groups
            )
        return SearchReport(
            predictor=predictor,
            schema=schema,
            thresholds=self._thresholds,
            gmstring=str(gmstring),
            rows=len(self._all),
            measure=board.measure,
            leaderboard=Leaders(
                Leader(str(each.gmstring), each.error, each.rows)
                for each in board.entries[:_LEADERS]
            ),
            inputs=input_uses(memory, predictor, self._interrupted),
            scores=own_score(memory.y[rows], fitted, winners),
            baseline=score(schema, memory.y[rows], means),
            scored_rows=int(scored.sum()),
            holdout=holdout,
            holdout_rows=len(held),
            beats_mean=self._beats(held, out_of_fold, guesses) if len(held) else None,
            interrupted=self._interrupted,
            notices=notices,
            last_value=self._last_value(held),
            holdout_baseline=score(schema, actual, guesses) if len(held) else None,
            wild_rows=len(ignored),
            held_out=(actual, out_of_fold) if len(held) else None,
        )

    def _last_value(self, rows: Ints) -> list[Score] | None:
        if not (len(rows) and self._all_rule.ordered):
            return None
        return score(
            self._all.schema, self._all.y[rows], last_values(self._all, rows, self._all_rule)
        )

    def _beats(self, rows: Ints, fitted: Floats, means: Floats) -> bool:
        memory, groups = self._all, self._all_rule.labels(rows)
        ours, theirs = (self._losses(memory, rows, each) for each in (fitted, means))
        return clearly_lower(ours, theirs, groups) or clearly_ranks(
            memory.schema, memory.y[rows], fitted, groups
        )

    def _losses(self, memory: Rows, rows: Ints, fitted: Floats) -> Floats:
        losses = row_losses(memory.schema, memory.y[rows], fitted, self._metric, self._scale)
        return losses * memory.relative_weights(rows)

    def _rows_for(self, predictors: list[Predictor]) -> Ints:
        size = len(self._among)
        count = int(self._work / sum(each.seconds_per_query(self._memory) for each in predictors))
        if len(self._memory) < len(
            self._all
        ):  # in a hurry, and in numpy, which is slower than that
            count = min(count, _HURRIED_SCORED)
        if count >= size:
            return self._among
        count = min(max(count, _FEWEST_SCORED), _MOST_SAMPLED)
        return self._among[np.sort(self._some(size, count))]

    def _some(self, size: int, count: int) -> Ints:
        return self._random.choice(size, min(size, count), replace=False)
