"""A whole search: gmstrings, then a committee, then an honest account of the winner."""

from __future__ import annotations

import math
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.engine import api as engine
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import one_blas_thread
from gmbl.errors import GmblError
from gmbl.model.gmstring import Gmstring
from gmbl.search.clock import Clock
from gmbl.search.folds import make_folds, validation_for
from gmbl.search.gmstrings import Leaderboard, search_gmstrings
from gmbl.search.judging import Judge
from gmbl.search.result import SearchReport
from gmbl.search.resuming import rivals
from gmbl.search.tuned import TunedSearch

if TYPE_CHECKING:
    from gmbl.model.recipe import Recipe


def search(
    dataset: Dataset,
    *,
    spec: str | None = None,
    metric: str = "rmse",
    max_inputs: int | None = None,
    seconds: float | None = None,
    time: bool = False,
    seed: int = 0,
    start: Recipe | None = None,
) -> SearchReport:
    """Find a committee, or the best gmstring of pattern `spec`. Ctrl-C gives the best so far."""
    for name, value in (("max_inputs", max_inputs or 0), ("seed", seed)):
        if not isinstance(value, int | np.integer) or value < 0:
            raise GmblError(f"{name} must be a whole number from 0, not {value!r}")
    if seconds is not None and not 0 < seconds < math.inf:
        raise GmblError(f"seconds must be a number above 0, not {seconds!r}")
    if len(dataset) < 2:
        raise GmblError(f"a search needs two rows or more, and the data have {len(dataset)}")
    if start is not None:
        seed += zlib.crc32(repr(start).encode())  # so as not to repeat the earlier search
    most = len(dataset.schema.inputs) if max_inputs is None else max_inputs
    with one_blas_thread():
        return _Search(dataset, spec, metric, most, Clock(seconds), time, seed, start).run()


def _class_hints(dataset: Dataset) -> list[str]:
    outputs = zip(dataset.schema.outputs, dataset.schema.output_slices(), strict=True)
    return [
        f"{output.name} is only 0 or 1, and is fitted as a number; --classify gives probabilities"
        for output, columns in outputs
        if not output.classes and set(dataset.y[:10_000, columns.start].tolist()) == {0, 1}
    ]


class _Search:
    def __init__(
        self,
        dataset: Dataset,
        spec: str | None,
        metric: str,
        max_inputs: int,
        clock: Clock,
        ordered: bool,
        seed: int,
        start: Recipe | None,
    ) -> None:
        self.dataset, self.spec, self.metric, self.max_inputs = dataset, spec, metric, max_inputs
        self.clock, self.seed, self.start = clock, seed, start
        self.memory = Rows(dataset.x, dataset.y, dataset.schema.inputs, busy=True)
        self.notices = _class_hints(dataset)
        self.validation = validation_for(dataset, ordered, self.notices)
        self.random = np.random.default_rng(seed)
        self.board = Leaderboard()
        self.tuned: TunedSearch | None = None
        self.holdout: list[tuple[Ints, Floats]] = []  # rows and their predictions

    def run(self) -> SearchReport:
        try:
            if self.spec is None:
                self._search_all()
            else:
                self._search_pattern()
            return self._report(interrupted=False)
        except KeyboardInterrupt:
            return self._report(interrupted=True)

    def _search_all(self) -> None:
        self._race(None, self.board, share=0.15)
        schema = self.dataset.schema
        self.tuned = TunedSearch(
            self.memory,
            schema,
            self.validation,
            self.metric,
            self.max_inputs,
            self.clock,
            self.random,
        )
        self.tuned.run(going_on=self.start is not None)

    def _search_pattern(self) -> None:
        """The holdout repeats the search without some rows, and scores its winner on those."""
        self._race(None, self.board, share=0.5 if self.start is None else 0.9)
        ordered = self.validation.ordered or self.board.best.gmstring.time
        self.validation = rule = self.validation._replace(ordered=ordered)
        size = len(self.memory)
        folds = make_folds(size, rule, min(max(size // 6, 150), 2_000), self.random)
        for done, fold in enumerate(folds if self.start is None else [], start=1):
            best = self._race(fold.steering, Leaderboard(), 0.5 + 0.4 * done / len(folds))
            fitted = engine.leave_out(self.memory, best, fold.held, rule.kept_together, ordered)
            self.holdout.append((fold.held, fitted))

    def _race(self, rows: Ints | None, board: Leaderboard, share: float) -> Gmstring:
        """Search gmstrings on all rows or on some, until that share of a time limit has passed."""
        rule = self.validation if rows is None else self.validation.take(rows)
        search_gmstrings(
            self.memory if rows is None else self.memory.take(rows),
            self.dataset.schema,
            self.spec,
            Exclusion(rule.groups, rule.ordered),
            metric=self.metric,
            max_inputs=self.max_inputs,
            seed=self.seed,
            effort=max(1.0, (self.clock.seconds or 0) / 60),
            should_stop=self.clock.passed(share),
            board=board,
        )
        return board.best.gmstring

    def _report(self, interrupted: bool) -> SearchReport:
        mean = Gmstring("A", math.inf, 0, scales=(None,) * len(self.memory.inputs))
        gmstring = self.board.best.gmstring if self.board.entries else mean
        recipe: Recipe = gmstring
        holdout, notices = self.holdout, self.notices + self.board.notices
        if self.tuned and self.tuned.has_result:
            recipe, rows, fitted = self.tuned.finish(quick=interrupted)
            holdout = [(rows, fitted)]
            if len(self.tuned.rows) < len(self.memory):
                notices.append(f"the model was tuned on {len(self.tuned.rows):,} of the rows")
        seconds = self.clock.seconds
        judge = Judge(self.dataset, self.memory, self.validation, self.metric, seconds, interrupted)
        if self.start is not None:
            recipe, holdout = judge.best(rivals(self.start, recipe, self.max_inputs)), []
            notices.append("there is no holdout, as these rows may have steered the earlier search")
            if recipe is self.start:
                notices.append("nothing better than the earlier model was found")
        report = judge.report(recipe, gmstring, self.board, holdout)
        return replace(report, notices=notices + report.notices)
