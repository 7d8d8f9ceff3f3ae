"""A whole search: for the best gmstring of a pattern, or by default for a committee.

    clean the table -> race gmstrings -> tune and blend members -> judge suspect rows -> report

Ctrl-C at any point gives the best model so far.
"""

import math
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.committee import Committee
from gmbl.committee.fits.plain import Plain
from gmbl.committee.learner import Sample
from gmbl.committee.parts import rounded
from gmbl.data.bounds import stated_bounds
from gmbl.data.dataset import Dataset
from gmbl.data.text import listed
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import on_cluster, one_blas_thread
from gmbl.errors import GmblError
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.search import Leaderboard, search_gmstrings
from gmbl.gmstring.syntax import Gmstring
from gmbl.search import cleaning
from gmbl.search.by_output import search_by_output
from gmbl.search.folds import Split, Validation, validation_for
from gmbl.search.judge import Judge
from gmbl.search.outliers import OutlierSearch
from gmbl.search.report import KINDS_OF_ROWS, SearchReport
from gmbl.search.settings import Clock, Options, compile_kernels
from gmbl.search.structure.search import StructureSearch
from gmbl.search.tuning import Tuning, sample_of

_MOST_MERGED = 10  # members of a blend, after going on from an earlier model


def search(dataset: Dataset, options: Options, start: Predictor | None = None) -> SearchReport:
    if dataset.schema.keeps_output_gaps:
        return search_by_output(search, dataset, options, start)
    if len(dataset) < 2:
        raise GmblError(f"a search needs two rows or more, and the data have {len(dataset)}")
    if 2 * (options.horizon or 0) + 2 > len(dataset):
        raise GmblError(
            f"a horizon of {options.horizon:,} rows needs over twice as many to learn from and to "
            f"score, and the data have {len(dataset):,}; choose a shorter one"
        )
    if start is not None:  # so as not to repeat the earlier search
        options = replace(options, seed=options.seed + zlib.crc32(repr(start).encode()))
    with one_blas_thread():
        kind = _DefaultSearch if options.spec is None else _PatternSearch
        return kind(dataset, options, start).run()


class _Search:
    validation: Validation

    def __init__(self, dataset: Dataset, options: Options, start: Predictor | None) -> None:
        self.dataset, self.options, self.start = dataset, options, start
        self.clock, self.random = Clock(options.seconds), np.random.default_rng(options.seed)
        self.memory = Rows.of(dataset, busy=True)
        self.notices: list[str] = []
        self.board = Leaderboard()
        self.held, self.out_of_fold = np.empty(0, np.int64), self.memory.y[:0]  # the holdout
        self.figures: dict[str, Any] = {}  # further fields of the report
        self.scored: Ints | None = None  # the rows for its own score, if not any

    def work(self) -> None:
        raise NotImplementedError

    def winner(self, interrupted: bool) -> Predictor:
        return GmstringPredictor(self.gmstring)

    @property
    def gmstring(self) -> Gmstring:
        inputs = len(self.dataset.schema.required_inputs())
        mean = Gmstring("A", math.inf, 0, scales=(None,) * inputs)
        return self.board.best.gmstring if self.board.entries else mean

    def run(self) -> SearchReport:
        try:
            self.work()
            return self.report(interrupted=False)
        except KeyboardInterrupt:
            return self.report(interrupted=True)

    def race(
        self, memory: Rows, exclusion: Exclusion, board: Leaderboard, share: float
    ) -> Gmstring:
        """Search gmstrings until that share of a time limit has passed."""
        search_gmstrings(
            memory,
            memory.schema,
            self.options.spec,
            exclusion,
            metric=self.options.metric,
            max_inputs=self.options.max_inputs,
            seed=self.options.seed,
            effort=max(1.0, (self.clock.seconds or 0) / 60),
            should_stop=self.clock.passed(share),
            board=board,
        )
        return board.best.gmstring

    def report(self, interrupted: bool) -> SearchReport:
        predictor, notices = self.winner(interrupted), self.notices + self.board.notices
        judge = Judge(
            self.memory,
            self.validation,
            self.options.metric,
            self.clock.seconds,
            interrupted,
            self.options.thresholds,
            self.scored,
        )
        held, out_of_fold, figures = self.held, self.out_of_fold, self.figures
        if self.start is not None:
            most = (
                len(self.start.used) if self.options.max_inputs is None else self.options.max_inputs
            )
            found = predictor
            rivals = [each for each in _rivals(self.start, found) if sum(each.used) <= most]
            predictor, held, out_of_fold = (
                judge.best([*rivals, predictor]),
                held[:0],
                out_of_fold[:0],
            )
            notices.append("there is no holdout, as these rows may have steered the earlier search")
            kept = KINDS_OF_ROWS if predictor is found else ()
            figures = {name: figures[name] for name in kept if name in figures}
            if predictor is self.start:
                notices.append("nothing better than the earlier model was found")
        report = judge.report(predictor, self.gmstring, self.board, held, out_of_fold)
        importance = np.array([use.importance for use in report.inputs])
        hints = [] if interrupted else cleaning.label_hints(self.memory, importance)
        return replace(
            report,
            notices=[*dict.fromkeys(hints + notices + report.notices)],
            horizon=self.options.horizon or (1 if self.options.time else None),
            tried=None if self.options.spec is None else self.board.tried,
            copies=self.validation.copies,
            **figures,
        )

    def add_to_holdout(self, rows: Ints, fitted: Floats) -> None:
        self.held, self.out_of_fold = (
            np.append(self.held, rows),
            np.vstack([self.out_of_fold, fitted]),
        )


class _PatternSearch(_Search):
    def __init__(self, dataset: Dataset, options: Options, start: Predictor | None) -> None:
        super().__init__(dataset, options, start)
        self.validation = validation_for(self.memory, options.exclusion(dataset), self.notices)

    def work(self) -> None:
        """The holdout repeats the search without some rows, and scores its winner on those."""
        memory = self.memory
        best = self.race(
            memory, self.validation.stated, self.board, 0.5 if self.start is None else 0.9
        )
        if best.time:
            self.validation = Validation(*(rule._replace(ordered=True) for rule in self.validation))
        stated, holdout, _ = self.validation
        split = Split(len(memory), holdout, min(max(len(memory) // 6, 150), 2_000), self.random)
        folds = split.folds(6) if self.start is None else []
        for done, (training, held) in enumerate(folds, start=1):
            share = 0.5 + 0.4 * done / len(folds)
            best = self.race(memory.take(training), stated.take(training), Leaderboard(), share)
            self.add_to_holdout(held, GmstringPredictor(best).leave_out(memory, held, holdout))


class _DefaultSearch(_Search):
    def __init__(self, dataset: Dataset, options: Options, start: Predictor | None) -> None:
        super().__init__(dataset, options, start)
        memory = self.memory
        ids = cleaning.id_inputs(memory, options.use)
        if ids:
            names = listed([memory.inputs[index].name for index in ids])
            self.notices.append(f"ignored {names} (only numbers the rows); --use keeps a column")
        self.usable = [index for index in range(len(memory.inputs)) if index not in ids]
        self.structure = structure = StructureSearch(dataset, memory, self.usable, options, start)
        memory = self.memory = structure.memory
        self.validation = structure.validation
        numbers = [index for index, output in enumerate(memory.outputs) if not output.classes]
        stated = stated_bounds(options.bounds, [memory.outputs[index].name for index in numbers])
        self.stated = {numbers[place]: bounds for place, bounds in stated.items()}
        derived = (
            start.derived
            if isinstance(start, Committee) and not structure.layout
            else structure.derived
        )
        self.bare = Committee(
            len(memory.inputs), (), derived, True, drops_codes=not options.keep_outliers
        )
        self.outliers, self.rows = OutlierSearch(memory), np.arange(len(memory))  # those it trusts
        self.on_outputs: dict[int, str] = {}  # a notice of each one's limits or family
        self.tuning: Tuning | None = None

    def work(self) -> None:
        if not on_cluster():
            compile_kernels()
        doubts = bool(self.outliers.columns) and not self.options.keep_outliers
        if doubts:
            self.bare = replace(self.bare, drops_codes=self.outliers.find_codes())
            sample = self._sample(*self._take(self.outliers.trusted))
            self.outliers.find_suspects(sample, self.usable)
        self.rows = self.outliers.trusted
        trusted, validation = self._take(self.rows)
        gmstring = self._raced(trusted, validation)
        limits, self.on_outputs = cleaning.limits_of(trusted, self.stated, self.dataset.table)
        self.notices += cleaning.leak_hints(trusted, self.usable)
        self.bare = replace(self.bare, limits=limits)

        self.tuning = self._tuning(trusted, validation)
        self.tuning.run(self.start is not None, gmstring)
        if doubts and self.clock.used < 0.5 and self.outliers.find_slips(self.rows, self.tuning):
            trusted, validation = self._take(self.outliers.trusted)
            again = self._tuning(trusted, validation)
            again.run(self.start is not None, gmstring)
            self.tuning, self.rows = again, self.outliers.trusted

    def _take(self, rows: Ints) -> tuple[Rows, Validation]:
        validation = self.structure.for_committee
        if len(rows) == len(self.memory):
            return self.memory, validation
        return self.memory.take(rows), validation.take(rows)

    def _raced(self, trusted: Rows, validation: Validation) -> Plain | None:
        """The best gmstring, as a member."""
        complete, rows = self._complete(trusted)
        if not complete.inputs or len(np.unique(validation.stated.labels(rows))) < 2:
            return None
        best = self.race(complete, validation.stated.take(rows), self.board, share=0.15)
        # It may have taken the groups or the time, which the committee must not see.
        return None if self.structure.layout else Plain.of(best, self._dense)

    def _tuning(self, rows: Rows, validation: Validation) -> Tuning:
        combines = self.start is None and self.options.max_inputs is None and self.clock.used < 0.25
        inputs, options = self.structure.inputs, self.structure.options
        return Tuning(
            rows, self.bare, inputs, validation, options, self.clock, self.random, combines
        )

    def _sample(self, memory: Rows, validation: Validation) -> Sample:
        return sample_of(memory, self.usable, (), validation, self.options.metric)

    @property
    def _dense(self) -> list[int]:
        return [index for index, part in enumerate(self.memory.inputs) if not part.sparse]

    def _complete(self, memory: Rows) -> tuple[Rows, Ints]:
        """The inputs and rows that a gmstring would get, and which those are. An id is constant."""
        dense = self._dense
        inputs = [memory.inputs[index] for index in dense]
        inputs = [
            p if i in self.structure.inputs else replace(p, high=p.low)
            for i, p in zip(dense, inputs, strict=True)
        ]
        x = memory.x if len(dense) == len(memory.inputs) else memory.x[:, dense]
        complete = Rows(x, memory.y, inputs, weight=memory.weight, outputs=memory.outputs)
        rows = np.flatnonzero(~np.isnan(x).any(axis=1))
        return complete if len(rows) == len(memory) else complete.take(rows), rows

    def winner(self, interrupted: bool) -> Predictor:
        if not (self.tuning and self.tuning.has_result):
            self.memory, rows = self._complete(self.memory)
            self.validation = self.validation.take(rows)
            return super().winner(interrupted)
        committee, held, out_of_fold = self.tuning.result(quick=interrupted)
        self.held, self.out_of_fold = self.rows[held], out_of_fold
        if len(self.tuning.rows) < len(self.rows):
            self.notices.append(f"the model was tuned on {len(self.tuning.rows):,} of the rows")
        if not (interrupted or self.structure.layout):
            cleared = self.outliers.judge(
                committee, self.held, out_of_fold, self.validation.holdout
            )
            if len(held):
                self.add_to_holdout(*cleared)
        self.notices += (self.on_outputs | self.tuning.family_notices()).values()
        outliers = None if self.options.keep_outliers else self.outliers
        predictor, self.held, self.out_of_fold, self.figures, self.scored = self.structure.wrapped(
            committee, self.held, self.out_of_fold, outliers, interrupted
        )
        self.notices += self.structure.notices
        self.notices += self.outliers.notices(self.dataset, self.structure.order)
        return predictor


def _rivals(start: Predictor, found: Predictor) -> list[Predictor]:
    """The earlier model, and if they are alike an even blend of it and the new one."""
    if not (isinstance(start, Committee) and isinstance(found, Committee)):
        return [start]
    if [(b.outputs, type(b.pool)) for b in start.blends] != [
        (b.outputs, type(b.pool)) for b in found.blends
    ]:
        return [start]
    blends = []
    for old, new in zip(start.blends, found.blends, strict=True):
        members = sorted(old.members + new.members, key=lambda member: -member.weight)
        members = members[:_MOST_MERGED]
        weights = np.array([member.weight for member in members])
        shares = zip(members, rounded(weights / weights.sum()), strict=True)
        blends.append(replace(new, members=tuple(replace(m, weight=w) for m, w in shares)))
    return [start, replace(found, blends=tuple(blends))]
