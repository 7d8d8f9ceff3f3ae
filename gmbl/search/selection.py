"""Model selection for one blend: learners are tuned on each fold, and blended by their held rows.

Only those that earn a weight are then tuned on all rows. The holdout stays fair: a held row
is predicted by members that were tuned without it, under weights that were fitted to other rows.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.committee.blend import Blend, Pool
from gmbl.committee.descent import State
from gmbl.committee.fits.trend import Mean
from gmbl.committee.learner import Effort, Learner, Sample, Task, Trial
from gmbl.committee.member import Member, Queries
from gmbl.committee.parts import rounded
from gmbl.committee.transforms import Logarithm, Transform
from gmbl.engine.runtime.workers import parallel_map
from gmbl.family import NORMAL
from gmbl.inspection.paired import clearly_lower, paired_gain
from gmbl.inspection.scores import row_losses
from gmbl.search.blending import calibrating, mean_weights, pooled, smearing, standard_errors
from gmbl.search.folds import PARTS, Fold, Split, deal
from gmbl.search.inputs import are_enough, by_promise, screen
from gmbl.search.settings import Policy, held_rows

_WEIGHT_FOLDS, _QUICK_CELLS = 6, 10_000
_FAR_BEHIND = 1.3  # times the best squared error
_WORTH_INPUTS = 1.004  # times the loss
_COMPARED = 300  # rows
# A share of the loss for each second of a query: 0.1% for 20 microseconds. With fewer rows, or for
# classes, members that seem to add nothing still steady the blend.
_PRICE, _ROWS_TO_PRICE = 50.0, 4_000

_Blended = tuple[float, Floats, Pool]  # a loss, with its weights and pool


class Candidate(NamedTuple):
    learner: Learner
    seed: int
    member: Member  # a fold's, until it is tuned on all rows
    states: list[Any]
    step: int  # the best place on its trials' paths
    calibration: Transform | None
    predictions: Floats  # of the held rows, under the tuning's rule for copies
    out_of_fold: Floats  # under the holdout's


class Standing(NamedTuple):
    candidates: list[Candidate]
    weights: Floats
    pool: Pool


class _Runner(NamedTuple):
    learner: Learner
    seed: int
    folds: list[Fold]
    trials: list[Trial]


class HeldOut(NamedTuple):
    rows: Ints
    predictions: Floats
    ensemble: Floats  # the members' standard deviation


class _Inputs(NamedTuple):
    ranked: list[int]
    screened: list[int]
    metric: State


class Selection:
    """Has a usable result after each call of `enter`, so that it can be stopped at any time.

    `sources` has the input behind each column that may be used, by that column.
    """

    def __init__(
        self,
        sample: Sample,
        sources: dict[int, int],
        max_inputs: int,
        split: Split,
        policy: Policy,
        random: np.random.Generator,
    ) -> None:
        self.sample, self.policy, self._random = sample, policy, random
        self._sources, self._max_inputs = sources, max_inputs
        self._split = split
        # Two rows or two groups cannot spare any. Then members are blended by rows that tuned them.
        self.has_holdout = bool(len(self._split.held))
        self.held = (
            self._split.held
            if self.has_holdout
            else np.arange(len(sample))[-held_rows(policy.targets) :]
        )
        self._parts = deal(sample.holdout.labels(self.held), random) * _WEIGHT_FOLDS // PARTS
        self._screens: list[tuple[Fold, _Inputs]] = []
        self.standing = Standing([], np.empty(0), Pool())

    @property
    def candidates(self) -> list[Candidate]:
        return self.standing.candidates

    def choose_inputs(self) -> None:
        folds = self._folds(small=False)
        tasks = [(fold.training, self._seed()) for fold in folds]
        found = parallel_map(
            _choose_inputs,
            (self.sample, list(self._sources), self.policy.effort),
            tasks,
        )
        self._screens = [
            (fold, self._limited(inputs)) for fold, inputs in zip(folds, found, strict=True)
        ]

    def enter(self, learners: Sequence[Learner], label: str | None = None) -> None:
        """Race the learners on their first fold, and try those that keep up on the others."""
        learners = [each for each in learners if self.has_holdout or not each.needs_small_folds]
        runners = [_Runner(d, self._seed(), self._folds(d.needs_small_folds), []) for d in learners]
        self._try(runners, slice(1), label)
        runners = self._keeping_up(runners)
        self._try(runners, slice(1, None), label)
        if runners:
            candidates = self.candidates + [self._candidate(*runner) for runner in runners]
            self.standing = self._weighed(candidates, np.arange(len(self.held)))

    def _try(self, runners: list[_Runner], folds: slice, label: str | None) -> None:
        work = [(runner, fold) for runner in runners for fold in runner.folds[folds]]
        tasks = [(r.learner, self._task(r.learner, fold, r.seed)) for r, fold in work]
        trials = parallel_map(_try_fold, self.sample, tasks, label)
        for (runner, _), trial in zip(work, trials, strict=True):
            runner.trials.append(trial)

    def _keeping_up(self, runners: list[_Runner]) -> list[_Runner]:
        """A learner drops out if it is clearly far behind the best, and adds nothing to a blend.

        A few rows' classes tell too little for that.
        """
        sample = self.sample
        if sample.classes or not (self.candidates and runners):
            return runners
        rows = reduce(np.intersect1d, [runner.folds[0].held for runner in runners])
        votes = [
            candidate.predictions[self.held.searchsorted(rows)] for candidate in self.candidates
        ]
        for runner in runners:
            path = runner.trials[0].predictions[:, runner.folds[0].held.searchsorted(rows)]
            votes.append(path[np.nansum(sample.losses(path, sample.y[rows]), axis=1).argmin()])
        errors = np.nan_to_num(standard_errors(np.array(votes), sample.take(rows)))
        losses, weights = (errors**2).mean(axis=2), mean_weights(errors, 1.0, len(votes))
        best = losses[losses.sum(axis=1).argmin()]
        return [
            runner
            for runner, own, weight in zip(
                runners, losses[-len(runners) :], weights[-len(runners) :], strict=True
            )
            if weight or own.sum() <= _FAR_BEHIND * best.sum() or not clearly_lower(best, own)
        ]

    def is_behind(self, rival: Member) -> bool:
        """Whether the blend does worse on some held rows than a member that has seen them."""
        sample, some = self.sample, slice(None, None, len(self.held) // _COMPARED + 1)
        rows, (_, weights, pool) = self.held[some], self.standing
        ours = pool.combine(
            np.array([candidate.out_of_fold[some] for candidate in self.candidates]), weights
        )
        theirs = sample.fitted(rival).predict(Queries(sample.x[rows], rows, sample.holdout))
        losses = (
            row_losses(sample.schema, sample.y[rows], each, sample.metric, sample.scale)
            for each in (ours, theirs)
        )
        gain = paired_gain(np.nan_to_num(np.subtract(*losses)) * sample.weight[rows])
        return gain.mean > 1.5 * gain.standard_error + 1e-12

    def finish(self, label: str | None = None) -> None:
        """Tune the members of the blend on all rows."""
        chosen = np.flatnonzero(self.standing.weights).tolist()
        candidates, whole = list(self.candidates), Fold(np.arange(len(self.sample)), self.held[:0])
        tasks = [
            (
                candidates[index],
                self._task(candidates[index].learner, whole, candidates[index].seed),
            )
            for index in chosen
        ]
        members = parallel_map(_finish, self.sample, tasks, label)
        for index, member in zip(chosen, members, strict=True):
            candidates[index] = candidates[index]._replace(member=member)
        self.standing = self.standing._replace(candidates=candidates)

    def blend(self, outputs: tuple[int, ...]) -> Blend:
        candidates, weights, pool = self.standing
        merged: dict[Member, float] = {}
        for candidate, weight in zip(candidates, weights.tolist(), strict=True):
            if weight:
                transform = candidate.calibration or candidate.member.transform
                member = replace(candidate.member, transform=transform)
                merged[member] = merged.get(member, 0.0) + weight
        members = [
            replace(member, weight=rounded([weight])[0]) for member, weight in merged.items()
        ]
        members.sort(key=lambda member: -member.weight)
        return Blend(outputs, tuple(members), pool, family=self.sample.of_numbers.name)

    def held_out(self, quick: bool) -> HeldOut:
        """If `quick`, the weights come from fewer of the other rows."""
        votes = np.array([candidate.out_of_fold for candidate in self.candidates])
        predictions, ensemble = np.empty((2, *votes.shape[1:]))
        parts = self._parts % 2 if quick else self._parts
        stride = votes[0].size // _QUICK_CELLS + 1 if quick else 1
        for part in range(_WEIGHT_FOLDS):
            if (own := parts == part).any():
                _, weights, pool = self._weighed(self.candidates, np.flatnonzero(~own)[::stride])
                predictions[own] = pool.combine(votes[:, own], weights)
                ensemble[own] = pool.deviation(votes[:, own], weights)
        return HeldOut(self.held, predictions, ensemble)

    def _weighed(self, candidates: list[Candidate], among: Ints) -> Standing:
        """By some of the held rows. Members that need more inputs than were screened must make
        the blend better, since the user then has to measure those too."""
        votes = np.array([candidate.predictions[among] for candidate in candidates])
        answered = ~np.isnan(votes).any(axis=(0, 2))
        if not answered.any():
            return Standing(candidates, np.eye(len(votes))[0], Pool())
        votes, sample = votes[:, answered], self.sample.take(self.held[among][answered])
        plain = np.array([candidate.learner.is_plain for candidate in candidates])
        screened = {column for _, inputs in self._screens for column in inputs.screened}
        narrow = np.array([candidate.member.fit.inputs <= screened for candidate in candidates])

        def blended(chosen: Bools) -> _Blended:
            weights = np.zeros(len(votes))
            weights[chosen], pool = pooled(
                votes[chosen], sample, plain[chosen], self.policy.most_members
            )
            losses = sample.losses(pool.combine(votes, weights), sample.y)
            return float(sample.weight @ losses), weights, pool

        best = blended(np.ones(len(votes), bool))
        if best[1][~narrow].any() and (other := blended(narrow))[0] <= _WORTH_INPUTS * best[0]:
            best = other
        if not sample.classes and len(self.held) >= _ROWS_TO_PRICE:
            best = _worth_their_cost(best, blended, self._costs(candidates))
        weights = best[1] * [candidate.learner.promise for candidate in candidates]
        return Standing(candidates, weights / weights.sum(), best[2])

    def _costs(self, candidates: list[Candidate]) -> Floats:
        """The seconds that each takes for a query."""
        size, fits = (len(self.sample), self.policy.targets), [c.member.fit for c in candidates]
        return np.array(
            [f.seconds(size[0], 1, size[1]) - f.seconds(size[0], 0, size[1]) for f in fits]
        )

    def _candidate(
        self, learner: Learner, seed: int, folds: list[Fold], trials: list[Trial]
    ) -> Candidate:
        """Each fold's place on its path is the one that does best on the other folds."""
        sample, length = self.sample, max(len(trial.predictions) for trial in trials)
        losses = np.empty((len(folds), length))
        for row, fold, trial in zip(losses, folds, trials, strict=True):
            path = np.nan_to_num(sample.losses(trial.predictions, sample.y[fold.held]))
            row[:] = np.pad(path @ sample.weight[fold.held], (0, length - len(path)), "edge")
        predictions, out_of_fold = np.empty((2, len(self.held), sample.y.shape[1]))
        for own, fold, trial in zip(losses, folds, trials, strict=True):
            others = losses.sum(axis=0) - own if len(folds) > 1 else own
            step = min(others.argmin(), len(trial.out_of_fold) - 1)
            places = self.held.searchsorted(fold.held)
            predictions[places], out_of_fold[places] = (
                trial.predictions[step],
                trial.out_of_fold[step],
            )
        calibration: Transform | None = None
        if learner.logarithm and sample.family is NORMAL and sample.metric == "rmse":
            plain = Logarithm.of(sample.y, sample.scale)
            calibration = smearing(
                plain, predictions, sample.y[self.held], sample.weight[self.held]
            )
            predictions, out_of_fold = (
                calibration.inverse(plain.forward(each)) for each in (predictions, out_of_fold)
            )
        if sample.classes and not learner.gives_probabilities:
            calibration = calibrating(predictions, sample.y[self.held], sample.weight[self.held])
            predictions, out_of_fold = (
                calibration.inverse(predictions),
                calibration.inverse(out_of_fold),
            )
        states, step = [trial.state for trial in trials], int(losses.sum(axis=0).argmin())
        return Candidate(
            learner, seed, trials[0].member, states, step, calibration, predictions, out_of_fold
        )

    def _folds(self, small: bool) -> list[Fold]:
        everything = Fold(np.arange(len(self.sample)), self.held)
        return self._split.folds(self.policy.folds(small)) or [everything]

    def _task(self, learner: Learner, fold: Fold, seed: int) -> Task:
        """Its inputs were chosen without the rows that it holds out."""
        around = (
            found for outer, found in self._screens if np.isin(fold.held[:1], outer.held).any()
        )
        ranked, screened, metric = next(around, None) or self._consensus()
        return Task(fold.training, fold.held, ranked, screened, metric, self.policy.effort, seed)

    def _consensus(self) -> _Inputs:
        """The inputs that half of the folds keep."""
        screens = [inputs for _, inputs in self._screens]
        ranks: Counter[int] = Counter()
        for inputs in screens:
            ranks.update({column: len(self._sources) - n for n, column in enumerate(inputs.ranked)})
        votes = Counter(column for inputs in screens for column in inputs.screened)
        offered = Counter(column for inputs in screens for column in inputs.ranked)
        ranked = [c for c, _ in ranks.most_common() if 2 * offered[c] >= len(screens)]
        screened = [column for column in ranked if 2 * votes[column] >= len(screens)]
        ranked = screened + [column for column in ranked if column not in screened]
        return self._limited(_Inputs(ranked, screened or ranked[:1], screens[0].metric))

    def _limited(self, inputs: _Inputs) -> _Inputs:
        allowed = list(dict.fromkeys(self._sources[c] for c in inputs.ranked))[: self._max_inputs]
        ranked, screened = ([c for c in each if self._sources[c] in allowed] for each in inputs[:2])
        return _Inputs(ranked, screened, inputs.metric)

    def _seed(self) -> int:
        return int(self._random.integers(2**62))


def _worth_their_cost(
    best: _Blended, blended: Callable[[Bools], _Blended], costs: Floats
) -> _Blended:
    """Drop members, one at a time, that gain next to nothing for the time that they take."""
    while len(members := np.flatnonzero(best[1])) > 1:
        without = [blended((best[1] > 0) & (np.arange(len(costs)) != each)) for each in members]
        rises = np.array([other[0] - best[0] for other in without])
        cheapest = int((rises / costs[members]).argmin())
        if rises[cheapest] > _PRICE * costs[members[cheapest]] * best[0]:
            break
        best = without[cheapest]
    return best


def _choose_inputs(shared: tuple[Sample, list[int], Effort], task: tuple[Ints, int]) -> _Inputs:
    sample = shared[0].take(task[0])
    ranked, screened, metric = screen(sample, by_promise(sample, shared[1]), shared[2], task[1])
    return _Inputs(screened if are_enough(sample, screened, ranked) else ranked, screened, metric)


def _try_fold(sample: Sample, work: tuple[Learner, Task]) -> Trial:
    learner, task = work
    return (learner if task.inputs else Mean()).try_fold(sample, task)


def _finish(sample: Sample, work: tuple[Candidate, Task]) -> Member:
    candidate, task = work
    learner = candidate.learner if task.inputs else Mean()
    return learner.finish(
        sample, task, [state for state in candidate.states if state], candidate.step
    )
