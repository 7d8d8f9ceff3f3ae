"""The search for a committee: a selection for each blend, then the sizes of the intervals.

On large data it tunes on a sample of the rows, and other rows are the holdout.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, zip_longest
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.columns import Derived, Encoder, GapFlag, widened_schema
from gmbl.committee.committee import Committee, Limit
from gmbl.committee.fits.local import LocalFit
from gmbl.committee.fits.plain import Plain, stored
from gmbl.committee.fits.trend import Trend
from gmbl.committee.intervals import ErrorFeatures, IntervalModel, fit_intervals
from gmbl.committee.learner import Learner, Sample, Task, TunedLearner
from gmbl.committee.member import Fit, Member, Queries
from gmbl.committee.transforms import Transform
from gmbl.data.schema import Output, Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.family import NORMAL, Family
from gmbl.gmstring.search import search_gmstrings
from gmbl.report import reporter
from gmbl.search import settings
from gmbl.search.combinations import find_combinations
from gmbl.search.families import choose_family, family_notice
from gmbl.search.folds import Split, Validation
from gmbl.search.inputs import by_promise
from gmbl.search.selection import HeldOut, Selection
from gmbl.search.settings import Clock, Options, Policy

_AVERAGE_STEPS, _FEWEST_TO_AVERAGE = 24, 50


@dataclass(frozen=True, kw_only=True)
class RacedGmstring(TunedLearner):
    def tune(
        self, task: Task, sample: Sample, transform: Transform, starts: Sequence[Any]
    ) -> tuple[Fit, Any]:
        x, inputs = stored(sample.x, sample.schema.inputs, task.inputs)
        memory = Rows(x, sample.y, inputs, weight=sample.weight, outputs=sample.schema.outputs)
        board = search_gmstrings(
            memory, memory.schema, None, sample.exclusion, metric=sample.metric
        )
        return Plain.of(board.best.gmstring, task.inputs) or Trend(), None


def sample_of(
    memory: Rows,
    usable: list[int],
    derived: tuple[Derived, ...],
    validation: Validation,
    metric: str,
) -> Sample:
    """The rows as members see them, with all outputs."""
    x = Encoder(memory.x, memory.inputs, usable, derived).encode(memory.x)
    weight = memory.relative_weights(np.arange(len(memory)))
    schema = widened_schema(memory.schema, derived)
    flags = {
        d.input: column
        for column, d in enumerate(derived, len(memory.inputs))
        if isinstance(d, GapFlag)
    }
    return Sample(schema, x, memory.y, weight, validation.tuning, validation.holdout, metric, flags)


def _combinations(
    whole: Sample, families: dict[tuple[int, ...], Family], columns: list[int], usable: list[int]
) -> tuple[Derived, ...]:
    samples = (replace(whole.of_outputs(own), of_numbers=each) for own, each in families.items())
    found = (find_combinations(sample, columns, usable) for sample in samples)
    return tuple(dict.fromkeys(chain(*islice(found, settings.MOST_SEPARATE_OUTPUTS))))


def _blended_together(schema: Schema) -> Iterator[tuple[int, ...]]:
    """Each output is on its own, unless there are many numbers."""
    many = sum(not y.classes for y in schema.outputs) > settings.MOST_SEPARATE_OUTPUTS
    for shared, run in groupby(
        enumerate(schema.outputs), lambda each: many and not each[1].classes
    ):
        outputs = [index for index, _ in run]
        yield from [tuple(outputs)] if shared else [(index,) for index in outputs]


class Tuning:
    """`run` may be interrupted at any moment. If `has_result`, `result` then gives a committee.

    `bare` is that committee without any members.
    """

    def __init__(
        self,
        memory: Rows,
        bare: Committee,
        usable: list[int],
        validation: Validation,
        options: Options,
        clock: Clock,
        random: np.random.Generator,
        combines: bool = False,
    ) -> None:
        self._all, self._all_rule, self._bare = memory, validation.holdout, bare
        self._clock, self._random = clock, random
        self._guessed_families = options.family is None
        self.rows, self._reserved = self._split(settings.rows_to_search(len(usable), clock.seconds))
        self._memory = memory if len(self.rows) == len(memory) else memory.take(self.rows)
        validation = validation.take(self.rows)
        whole = sample_of(self._memory, usable, bare.derived, validation, options.metric)
        columns = [*usable, *range(bare.inputs, whole.x.shape[1])]
        self.families = families = {
            outputs: choose_family(whole.of_outputs(outputs), columns, options.family)
            for outputs in _blended_together(memory.schema)
        }
        if combines and (more := _combinations(whole, families, columns, usable)):
            self._bare = bare = replace(bare, derived=bare.derived + more)
            whole = sample_of(self._memory, usable, bare.derived, validation, options.metric)
        derived = {bare.inputs + place: each.input for place, each in enumerate(bare.derived)}
        sources = {index: index for index in usable} | derived
        most = len(usable) if options.max_inputs is None else options.max_inputs
        labels = [
            columns
            for y, columns in zip(memory.outputs, memory.schema.output_slices(), strict=True)
            if y.classes
        ]
        strata = whole.y[:, labels[0]].argmax(axis=1) if labels else None
        split = Split(
            len(whole), whole.holdout, settings.held_rows(whole.y.shape[1]), random, strata
        )
        self.selections: dict[tuple[int, ...], Selection] = {}
        for outputs in (blends := list(_blended_together(memory.schema))):
            sample = replace(whole.of_outputs(outputs), of_numbers=families[outputs])
            policy = Policy(
                rows=len(sample),
                memory_rows=len(memory),
                inputs=len(usable),
                targets=sample.y.shape[1],
                family=sample.family,
                ordered=validation.stated.ordered,
                grouped=len(np.unique(whole.holdout.labels(np.arange(len(whole)))))
                < 0.8 * len(whole),
                blends=len(blends),
                seconds=clock.seconds,
            )
            self.selections[outputs] = Selection(
                sample,
                sources,
                most,
                split,
                policy,
                *random.spawn(1),
            )

    def _split(self, most: int) -> tuple[Ints, Ints | None]:
        """The rows to search and, if those are only some, others for the holdout."""
        rows, held = np.arange(len(self._all)), None
        if len(rows) <= most:
            return rows, held
        split = Split(len(rows), self._all_rule, settings.RESERVED_ROWS, self._random)
        if folds := split.folds(6):
            rows, held = folds[0]
        if self._all_rule.ordered or len(rows) <= most:
            return rows[-most:], held
        return np.sort(self._random.choice(rows, most, replace=False)), held

    @property
    def has_result(self) -> bool:
        return all(selection.candidates for selection in self.selections.values())

    def run(self, going_on: bool = False, gmstring: Plain | None = None) -> None:
        """A search that is `going_on` from an earlier one tries other learners than that did.

        The race's best `gmstring` is to be beaten, or else gmstrings become a learner too.
        """
        clock, selections = self._clock, list(self.selections.values())
        for selection in selections:
            selection.choose_inputs()
        with reporter().task("Tuning", 1.0) as advance:
            for waves in zip_longest(*(self._waves(each.policy, going_on) for each in selections)):
                before = clock.used
                for selection, wave in zip(selections, waves, strict=True):
                    selection.enter(wave or [], "Trying models" if len(wave or []) > 1 else None)
                advance(min(clock.used, 1.0) - min(before, 1.0) if clock.seconds else 0.4)
                if 2 * clock.used - before > settings.TUNING_SHARE:
                    break
            for selection in selections:
                if gmstring and clock.used < 1 and selection.is_behind(Member(gmstring)):
                    selection.enter([RacedGmstring()])
                selection.finish("Tuning on all rows")

    def _waves(self, policy: Policy, going_on: bool) -> Iterator[list[Learner]]:
        """The first soon gives a model. With a time limit, the others come one at a time."""
        usual, further = policy.learners(), policy.further_learners(*self._random.spawn(1))
        count = settings.MOST_LEARNERS if policy.seconds else len(usual)
        learners = islice(chain(() if going_on else usual, further), count)
        yield [*policy.quick_learners(), *islice(learners, 1)]
        while wave := list(islice(learners, 1 if policy.seconds else count)):
            yield wave

    def result(self, quick: bool) -> tuple[Committee, Ints, Floats]:
        """The committee, and the rows of its holdout with their predictions.

        If `quick`, intervals do not follow the neighbors' errors, which take a while to find.
        """
        blends = [selection.blend(outputs) for outputs, selection in self.selections.items()]
        committee = replace(self._bare, blends=tuple(blends), limits=self._limits())
        predictions = np.full(self._memory.y.shape, np.nan)
        for index, (blend, selection) in enumerate(
            zip(blends, self.selections.values(), strict=True)
        ):
            columns, held = self._memory.schema.columns_of(blend.outputs), selection.held_out(quick)
            bounds = committee.bounds(self._memory)[:, columns]
            held = held._replace(predictions=held.predictions.clip(*bounds))
            if selection.has_holdout:
                predictions[held.rows, columns] = held.predictions
            if not selection.sample.classes:
                blends[index] = replace(
                    blend, spreads=self._spreads(committee, columns, selection, held, quick)
                )
        committee = replace(committee, blends=tuple(blends))
        rows = np.flatnonzero(~np.isnan(predictions).any(axis=1))
        if self._reserved is None or quick:
            return committee, self.rows[rows], predictions[rows]
        fitted = committee.leave_out(self._all, self._reserved, self._all_rule)
        before = np.abs(predictions - self._memory.y)[rows].mean(axis=0) if len(rows) else np.nan
        after = np.nanmean(np.abs(fitted - self._all.y[self._reserved]), axis=0)
        return self._rescaled(committee, after / (before + 1e-300)), self._reserved, fitted

    def family_notices(self) -> dict[int, str]:
        """By output, of each family that was chosen and not stated."""
        return {
            output: family_notice(self._all.outputs[output].name, family)
            for outputs, family in self.families.items()
            for output in outputs
            if family is not NORMAL and self._guessed_families
        }

    def _limits(self) -> tuple[Limit, ...]:
        """A family's possible values hold, unless others were stated."""
        limits = {limit.output: limit for limit in self._bare.limits}
        for outputs, family in self.families.items():
            for output in outputs if family is not NORMAL else ():
                if output not in limits or limits[output].inferred:
                    limits[output] = Limit.of(output, family.bounds, self._guessed_families)
        return tuple(limits[output] for output in sorted(limits))

    def _spreads(
        self, committee: Committee, columns: slice, selection: Selection, held: HeldOut, quick: bool
    ) -> tuple[IntervalModel | None, ...]:
        memory, sample = self._memory, selection.sample
        answered = ~np.isnan(held.predictions).any(axis=1)
        rows, ensemble = held.rows[answered], held.ensemble[answered]
        if not len(rows):
            return (None,) * sample.y.shape[1]
        errors = sample.y[rows] - held.predictions[answered]
        errors *= np.sqrt(sample.weight[rows, None])
        hidden = np.zeros(errors.shape)
        if not quick and np.isnan(memory.x[rows]).any():
            hidden = committee.fitted(memory).hidden_by_gaps(memory.x[rows])[:, columns]
        scales = sample.noise_scales(held.predictions[answered])
        queries, spreads = Queries(memory.x[rows], rows, sample.holdout), []
        for column, own in enumerate(errors.T):
            average = (
                None
                if quick
                else _tune_average(committee, selection, rows, np.abs(own) / scales[:, column])
            )
            nearby = np.zeros(errors.shape)
            if average:
                nearby = committee.fitted(memory).nearby_errors(queries, average)[:, columns]
            features = ErrorFeatures(nearby, ensemble, hidden, scales).of_column(column)
            spreads.append(fit_intervals(own, average, features))
        return tuple(spreads)

    def _rescaled(self, committee: Committee, ratios: Floats) -> Committee:
        """Errors are smaller with all rows in memory. The other parts of a spread follow that."""
        blends = []
        for blend in committee.blends:
            own = np.fmin(ratios[self._all.schema.columns_of(blend.outputs)], 1.0).tolist()
            spreads = (
                s and replace(s, everywhere=s.everywhere * r)
                for s, r in zip(blend.spreads, own, strict=False)
            )
            blends.append(replace(blend, spreads=tuple(spreads)))
        return replace(committee, blends=tuple(blends))


def _tune_average(
    committee: Committee, selection: Selection, rows: Ints, sizes: Floats
) -> LocalFit | None:
    """A local average of error sizes. Noise may depend on other inputs than the output does."""
    if len(rows) < _FEWEST_TO_AVERAGE or not sizes.any():
        return None
    held = selection.sample.take(rows)
    schema = replace(held.schema, outputs=(Output("error"),))
    y = np.sqrt(sizes / sizes.mean())[:, None]
    sample = Sample(schema, held.x, y, np.ones(len(rows)), Exclusion(held.holdout.groups))
    used = set().union(*(member.fit.inputs for member in committee.members))
    if not (columns := by_promise(sample, sorted(used))[: settings.MOST_ERROR_INPUTS]):
        return None
    effort = selection.policy.effort._replace(steps=_AVERAGE_STEPS)
    task = Task(np.arange(len(rows)), rows[:0], columns, columns, {}, effort, 0)
    fit = settings.ERROR_SIZES.finish(sample, task, (), 0).fit
    assert isinstance(fit, LocalFit)
    return fit
