"""The part of a search that deals with rows that belong together.

Before the committee is tuned, it finds the layout, and says what the committee may see and which
rows it must hold out together. Afterwards it wraps the committee, and measures the errors.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.columns import GapFlag, derived_for
from gmbl.committee.committee import Committee
from gmbl.data.dataset import Dataset
from gmbl.data.text import find_name, listed, quoted
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.family import NORMAL
from gmbl.inspection.crossval import mean_left_out
from gmbl.inspection.ranges import with_ranges
from gmbl.inspection.scores import score
from gmbl.search.folds import PARTS, Validation, validation_for
from gmbl.search.inputs import by_promise
from gmbl.search.outliers import OutlierSearch
from gmbl.search.report import Expected
from gmbl.search.settings import Options
from gmbl.search.structure.evidence import Evidence
from gmbl.search.structure.groups import declared_groups, find_groups
from gmbl.search.structure.mixing import Mixing
from gmbl.search.structure.recurrence import recurring
from gmbl.search.structure.rehearsals import Rehearsed
from gmbl.search.structure.series import find_series, follow_the_file
from gmbl.search.tuning import sample_of
from gmbl.structure.blend import KNOWN, LATER, NEW
from gmbl.structure.panel import WINDOW, Layout, blocks_of_time
from gmbl.structure.structured import Structured

_MANY_SERIES = 8  # from which on the committee learns what they have in common
_MOST_INPUTS, _RANKED_ROWS = 20, 5_000
_GAIN = 0.99  # the error in known groups over that in new ones, below which groups count
_FILE_ORDER = (
    "neighbors in the file are alike, as in a series, but no column tells the time. The holdout is "
    "for rows in between; --time gives the error for the next row"
)


class Wrapped(NamedTuple):
    """The model, its holdout, and the fields of the report that are about its structure."""

    predictor: Predictor
    held: Ints
    out_of_fold: Floats
    figures: dict[str, Any]
    scored: Ints | None = None  # rows that it can leave out quickly


class StructureSearch:
    """`memory` has the data set's rows in the `order` of time, if they are series.

    The committee gets the `inputs` and `derived` columns, and holds rows out by `for_committee`.
    """

    def __init__(
        self,
        dataset: Dataset,
        memory: Rows,
        usable: list[int],
        options: Options,
        start: Predictor | None,
    ) -> None:
        self._options, self.notices = options, list[str]()
        self._is_declared, names = dataset.groups is not None, [x.name for x in memory.inputs]
        # A data set of arrays has groups that are no input, and that no query can name.
        self._declared = (names.index(dataset.group),) if dataset.group in names else ()
        self._usable = usable = [index for index in usable if index not in self._declared]
        self.layout = layout = self._fitting(self._found(memory, start), memory)
        self.order, self.inputs, self.options = np.arange(len(memory)), usable, options
        if layout and layout.timeline:
            keys = *memory.y.T[:1], *memory.x.T, layout.groups(memory.x), layout.times(memory.x)
            self.order = np.lexsort(keys)
            memory = memory.take(self.order)
        self.memory, self.derived = memory, derived_for(memory.x, memory.inputs, usable)
        self.validation = validation_for(memory, self._stated(dataset), self.notices)
        self.for_committee = self.validation
        if layout:
            self._hide(layout)

    def _found(self, memory: Rows, start: Predictor | None) -> Layout | None:
        options, names = self._options, [column.name for column in memory.inputs]
        time, series = (_inputs(names, each) for each in (options.time_column, options.series))
        if options.independent or (self._is_declared and not self._declared):
            return None
        if isinstance(start, Structured) and not (time or series):
            return start.layout
        evidence, group = Evidence(memory, self._usable), tuple(series) or self._declared
        if layout := find_series(evidence, time, group, bool(series or options.time)):
            return layout
        if time or series:
            raise GmblError(_no_time(options))
        if options.time:
            return None
        if self._declared:
            return declared_groups(evidence, *self._declared)
        if layout := find_groups(evidence):
            return layout
        if follow_the_file(evidence):
            self.notices.append(_FILE_ORDER)
        return None

    def _fitting(self, layout: Layout | None, memory: Rows) -> Layout | None:
        """The layout, as far as the options allow."""
        most, horizon = self._options.max_inputs, self._options.horizon
        if not layout or (most is not None and self._needs(layout) > most):
            return None
        if not (layout.timeline and horizon):
            return layout
        if 2 * horizon > (periods := np.ptp(_known(layout.times(memory.x))) + 1):
            raise GmblError(
                f"a horizon of {horizon:,} periods needs twice as many to learn from and to score, "
                f"and the data have {periods:,.0f}; choose a shorter one"
            )
        return replace(layout, horizon=horizon)

    def _needs(self, layout: Layout) -> int:
        """How many inputs."""
        return len({*layout.inputs} - {*self._declared})

    def _stated(self, dataset: Dataset) -> Exclusion:
        layout, options = self.layout, self._options
        if not (layout and layout.timeline):
            return options.exclusion(dataset)
        if not options.time:
            return Exclusion(dataset.groups).take(self.order)
        times = layout.times(self.memory.x)
        blocks = np.nan_to_num((_known(times).max() + 0.5 - times) // (options.horizon or 1))
        return Exclusion((blocks.max() - blocks).astype(np.int64), ordered=True)

    def _hide(self, layout: Layout) -> None:
        """The committee predicts a population. It sees no time but what comes round again."""
        memory, timeline = self.memory, layout.timeline
        together = layout.groups(memory.x)
        others = [index for index in self._usable if index not in layout.inputs]
        self.inputs, hidden = others, layout.inputs
        # A window cannot hold a long season, so the committee learns each series' own.
        span = np.ptp(_known(layout.times(memory.x)))
        has_long_season = any(WINDOW < 2 * length <= span for length in layout.seasons)
        if timeline and (others or (has_long_season and layout.group)):
            self.inputs = sorted({*others, *timeline.inputs[1:]} & {*self._usable})
            hidden = layout.group
            if together.max() + 1 < _MANY_SERIES:
                self.inputs += [index for index in layout.group if memory.categorical[index]]
        if timeline and together.max() + 1 < _MANY_SERIES:
            together = blocks_of_time(np.nan_to_num(layout.times(memory.x), nan=np.inf), PARTS)
        self.derived = tuple(
            each
            for each in self.derived
            if each.input not in hidden
            and not (isinstance(each, GapFlag) and each.input in layout.inputs)
        )
        if together.max() > together.min():
            self.for_committee = validation_for(memory, Exclusion(together), [])
        if not self.inputs:  # without inputs, no rows could tell one family from another
            self.options = replace(self.options, family=self.options.family or NORMAL.name)
        if (most := self._options.max_inputs) is not None:
            self.options = replace(self.options, max_inputs=most - self._needs(layout))

    def wrapped(
        self,
        committee: Committee,
        held: Ints,
        out_of_fold: Floats,
        outliers: OutlierSearch | None,
        quick: bool,
    ) -> Wrapped:
        """`out_of_fold` are the committee's predictions of the `held` rows.

        It judges the suspects of groups and series, as the committee does not know their levels.
        """
        committee = outliers.marked(committee) if outliers else committee
        if not (layout := self.layout):
            return self._recurring(committee, held, out_of_fold, quick)
        found = self._structured(layout, committee, held, out_of_fold, quick)
        if outliers and len(accused := outliers.accused) and not quick:
            rows = np.union1d(found.held, accused)
            fitted = found.predictor.leave_out(self.memory, rows, Exclusion())
            reaches = found.predictor.intervals_left_out(self.memory, rows, Exclusion(), 0.7)
            outliers.clear(rows, fitted, dict(enumerate(reaches.mean(axis=0).T)))
            if len(outliers.accused) < len(accused):
                committee = outliers.marked(committee)
                found = self._structured(layout, committee, held, out_of_fold, quick)
        if not (layout.timeline or _knowing_helps(found.figures)):
            return self._recurring(committee, held, out_of_fold, quick)
        if not self._options.time_column and layout != Layout(self._declared):
            words = layout.describe(self.memory.schema).removeprefix("The ")
            self.notices.append(f"the {words}; --independent treats them as unrelated")
        return found

    def _recurring(
        self, committee: Committee, held: Ints, out_of_fold: Floats, quick: bool
    ) -> Wrapped:
        memory, options = self.memory, self._options
        if self._is_declared and len(held) and not options.time:  # the holdout is of new groups
            new = self._expected(
                held, out_of_fold, mean_left_out(memory, held, self.validation.holdout)
            )
            return Wrapped(committee, held, out_of_fold, {"new_groups": new})
        is_plain = not (
            quick or options.independent or options.time or self._is_declared or self.layout
        )
        inputs = self._allowed(committee)
        if not (
            found := is_plain
            and recurring(committee, memory, inputs, options.metric, held, out_of_fold)
        ):
            return Wrapped(committee, held, out_of_fold, {})
        model, rows, fitted = found
        self.notices.append(
            "many rows have equal inputs, and a query that equals some is drawn toward their "
            "outputs; --independent turns that off"
        )
        repeats = self._expected(rows, fitted, mean_left_out(memory, rows, Exclusion()))
        return Wrapped(model, held, out_of_fold, {"repeats": repeats})

    def _allowed(self, committee: Committee) -> list[int]:
        return [i for i in self._usable if self._options.max_inputs is None or committee.used[i]]

    def _structured(
        self, layout: Layout, committee: Committee, held: Ints, out_of_fold: Floats, quick: bool
    ) -> Wrapped:
        memory, options, rule = self.memory, self._options, self.for_committee.holdout
        inputs = [index for index in self._allowed(committee) if index not in layout.inputs]
        if inputs:
            rows = np.arange(len(memory))[:: len(memory) // _RANKED_ROWS + 1]
            plain = Validation(*[Exclusion()] * 3)
            sample = sample_of(memory.take(rows), inputs, (), plain, options.metric)
            inputs = by_promise(sample, inputs)[:_MOST_INPUTS]
        has_copies = validation_for(memory, Exclusion(), []).holdout.groups is not None
        bare = Structured(committee, layout, (), has_copies, options.horizon or 1)
        mixing = Mixing(bare, memory, inputs, rule, held, out_of_fold)
        model, rehearsed = mixing.model(options, quick)

        figures: dict[str, Any] = {}
        for name, situation in (("known_groups", KNOWN), ("new_groups", NEW), ("later", LATER)):
            if situation in rehearsed and (layout.group or situation == LATER):
                figures[name] = self._scored(rehearsed[situation])
        holdout = rehearsed.get(NEW if self._is_declared else KNOWN)
        if options.time and LATER in rehearsed:
            holdout = (not options.horizon and mixing.next_period(model)) or rehearsed[LATER]
            ahead = self._scored(holdout)
            figures |= {"holdout_baseline": ahead.baseline, "last_value": ahead.last_value}
        if holdout is None:
            return Wrapped(model, held[:0], out_of_fold[:0], figures)
        scored = np.flatnonzero(np.isin(mixing.panel.window_of, mixing.panel.pooled))
        return Wrapped(model, holdout.rows, holdout.fitted, figures, scored)

    def _scored(self, rehearsed: Rehearsed) -> Expected:
        rows, fitted, baseline, last_value = rehearsed
        expected = self._expected(rows, fitted, baseline)
        if last_value is None:
            return expected
        assert self.layout
        last = score(self.memory.schema, self.memory.y[rows], last_value)
        return replace(expected, rows_ahead=self.layout.horizon, last_value=last)

    def _expected(self, rows: Ints, fitted: Floats, baseline: Floats) -> Expected:
        scored = partial(score, self.memory.schema, self.memory.y[rows])
        own = scored(fitted, thresholds=self._options.thresholds)
        layout, units = self.layout, self.validation.holdout.labels(rows)
        if layout and layout.group:
            units = layout.groups(self.memory.x)[rows]
        own = with_ranges(own, self.memory.schema, self.memory.y[rows], fitted, units)
        return Expected(None, len(rows), own, scored(baseline))


def _knowing_helps(figures: dict[str, Any]) -> bool:
    """Whether some output is predicted better in known groups than in new ones."""
    if not {"known_groups", "new_groups"} <= figures.keys():
        return False
    pairs = zip(figures["known_groups"].scores, figures["new_groups"].scores, strict=True)
    return any((a.rmse or a.brier or 0) < _GAIN * (b.rmse or b.brier or 0) for a, b in pairs)


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _inputs(names: list[str], wanted: tuple[str, ...]) -> list[int]:
    found = []
    for name in wanted:
        if (index := find_name(names, name)) is None:
            raise GmblError(f"there is no input {quoted(name)}; the inputs are {listed(names)}")
        found.append(index)
    return found


def _no_time(options: Options) -> str:
    if not options.time_column:
        return "no column tells the time within each series; name it with --time-column"
    return (
        f"{listed(options.time_column)} cannot tell the time: give a date, a number, or a year "
        "with its quarter, month or week, that has four values or more"
    )
