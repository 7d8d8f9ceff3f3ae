"""Designs are tuned on each fold and on all rows, and blended by how they do on held rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import checkpoint, parallel_map
from gmbl.engine.tuned.member import MemberFit
from gmbl.engine.tuned.panel import blend, discord
from gmbl.engine.tuned.queries import Queries
from gmbl.model.committee import Committee, Member
from gmbl.search.blending import blend_weights
from gmbl.search.budget import MOST_SEPARATE_OUTPUTS, Budget, most_members
from gmbl.search.folds import PARTS, Fold, Validation, make_folds, parts_of
from gmbl.search.scores import loss_scale
from gmbl.search.tuning.design import Design
from gmbl.search.tuning.inputs import choose_inputs
from gmbl.search.tuning.member import tune_member
from gmbl.search.tuning.parameters import rounded
from gmbl.search.tuning.sample import Sample

_CHECKED_ROWS = 150
_FAR_SHORT = 1.5  # times the absolute error


@dataclass(frozen=True)
class Problem:
    memory: Rows
    schema: Schema
    validation: Validation
    metric: str
    max_inputs: int
    budget: Budget
    rows: int  # in all the data, of which `memory` may be a sample

    def sample(self, rows: Ints) -> Sample:
        x, y, rule = self.memory.x[rows], self.memory.y[rows], self.validation.take(rows)
        return Sample(self.schema, x, y, rule.for_tuning, rule.ordered, self.loss)

    @property
    def loss(self) -> str:
        return "brier" if all(output.classes for output in self.schema.outputs) else self.metric

    @property
    def separate_outputs(self) -> bool:
        """Whether each output gets its own members and weights."""
        outputs = self.schema.outputs
        return 1 < len(outputs) <= MOST_SEPARATE_OUTPUTS and not any(y.classes for y in outputs)


class Entrant(NamedTuple):
    member: Member  # tuned on all rows
    honest: Floats  # the held rows' predictions by the members of their folds
    for_blending: Floats  # the same by the tuning's rule for copies


class HeldOut(NamedTuple):
    """Predictions of rows that tuned neither the members that made them nor their weights."""

    rows: Ints
    predictions: Floats
    discord: Floats


class _Task(NamedTuple):
    fold: Fold
    inputs: list[int]
    design: Design
    seed: int
    focus: int | None


class Contest:
    """Has a usable result after each call of `enter`, so that it can be stopped at any time."""

    def __init__(self, problem: Problem, random: np.random.Generator) -> None:
        self.problem, self._random = problem, random
        size, validation = len(problem.memory), problem.validation
        folds = make_folds(size, validation, problem.budget.held, random)
        self._held = np.concatenate([np.empty(0, np.int64), *(fold.held for fold in folds)])
        # The first is tuned on all rows. Its "held" rows only show whether that went wrong.
        self._checked = slice(None, None, len(self._held) // _CHECKED_ROWS + 1)
        self._folds = [Fold(np.arange(size), self._held[self._checked]), *folds]
        self._parts = parts_of(size, validation.kept_together, random)[self._held]
        self._scale = loss_scale(problem.schema, problem.memory.y)
        self._inputs: list[list[int]] = []
        self.entrants: list[Entrant] = []

    def choose_inputs(self) -> None:
        tasks = [(fold, self._seed()) for fold in self._folds]
        self._inputs = parallel_map(_choose_inputs, self.problem, tasks)

    def enter(self, designs: list[Design]) -> None:
        focuses = (
            range(len(self.problem.schema.outputs)) if self.problem.separate_outputs else [None]
        )
        tasks = [
            _Task(fold, inputs, design, seed, focus)
            for design, seed in [(design, self._seed()) for design in designs]
            for focus in focuses
            for fold, inputs in zip(self._folds, self._inputs, strict=True)
        ]
        results, count = parallel_map(_tune, self.problem, tasks), len(self._folds)
        entrants = []
        for start in range(0, len(results), count):
            members, honest, for_blending = zip(*results[start : start + count], strict=True)
            member = self._soundest(members, for_blending, tasks[start].focus)
            held = (np.vstack([parts[0][:0], *parts[1:]]) for parts in (honest, for_blending))
            entrants.append(Entrant(member, *held))
        self.entrants = self.entrants + entrants

    def _soundest(
        self, members: Sequence[Member], predictions: Sequence[Floats], focus: int | None
    ) -> Member:
        """The member tuned on all rows, unless it fell far short of the folds' members, which earn
        it its weight. Then it is the best of those that use no other inputs."""
        columns = slice(None) if focus is None else [focus]
        own, *losses = (
            np.nan_to_num(abs(fitted - self.problem.memory.y[fold.held]) / self._scale)[:, columns]
            for fitted, fold in zip(predictions, self._folds, strict=True)
        )
        if not losses or own.mean() <= _FAR_SHORT * np.vstack(losses)[self._checked].mean():
            return members[0]
        allowed = [
            i for i, inputs in enumerate(self._inputs) if set(inputs) <= set(self._inputs[0])
        ]
        return members[min(allowed, key=lambda index: (own, *losses)[index].mean())]

    def committee(self) -> Committee:
        weights = self._weights(np.ones(len(self._held), dtype=bool))[:, 0]
        merged: dict[Member, Floats] = {}
        for entrant, shares in zip(self.entrants, weights, strict=True):
            if shares.any():
                merged[entrant.member] = merged.get(entrant.member, 0.0) + shares
        members = [replace(member, weights=rounded(shares)) for member, shares in merged.items()]
        members.sort(key=lambda member: -sum(member.weights))
        return Committee(len(self.problem.schema.inputs), tuple(members))

    def held_out(self) -> HeldOut:
        votes = np.array([entrant.honest for entrant in self.entrants])
        predictions, disagreement = np.empty((2, *votes.shape[1:]))
        for part in range(PARTS):
            own = self._parts == part
            weights = self._weights(~own)
            predictions[own] = blend(votes[:, own], weights)
            disagreement[own] = discord(votes[:, own], weights)
        answered = ~np.isnan(predictions).any(axis=1)
        return HeldOut(self._held[answered], predictions[answered], disagreement[answered])

    def _weights(self, among: Bools) -> Floats:
        """(entrants, 1, 1 or outputs), from some of the held rows."""
        votes = np.array([entrant.for_blending[among] for entrant in self.entrants])
        if self.problem.loss == "brier":
            votes = votes.clip(0, 1)
        errors = (votes - self.problem.memory.y[self._held[among]]) / self._scale
        errors = errors[:, ~np.isnan(errors).any(axis=(0, 2))]
        parts = np.split(errors, errors.shape[2] if self.problem.separate_outputs else 1, axis=2)
        simple = np.array([not entrant.member.local for entrant in self.entrants])
        most = most_members(self.problem.rows, len(self._inputs[0]), len(parts))
        weights = [blend_weights(part, simple, self.problem.loss, most) for part in parts]
        return np.array(weights).T[:, None]

    def _seed(self) -> int:
        return int(self._random.integers(2**62))


def _choose_inputs(problem: Problem, task: tuple[Fold, int]) -> list[int]:
    sample = problem.sample(task[0].steering)
    return choose_inputs(sample, problem.max_inputs, problem.budget.pace, task[1])


def _tune(problem: Problem, task: _Task) -> tuple[Member, Floats, Floats]:
    fold, inputs, design, seed, focus = task
    sample, pace = problem.sample(fold.steering), problem.budget.pace
    member = tune_member(sample, inputs, design, pace, seed, rows=problem.rows, focus=focus)
    memory, rule = problem.memory, problem.validation
    if not len(fold.held):
        return member, memory.y[:0], memory.y[:0]
    fit = MemberFit(member, memory)

    def predict(groups: Ints | None) -> Floats:
        parts = []
        for rows in np.array_split(fold.held, -(-len(fold.held) // 500)):
            checkpoint()
            queries = Queries(memory.x[rows], rows, groups, rule.ordered)
            parts.append(fit.predict(queries, fit.smoothing(queries, True), True))
        return np.vstack(parts)

    honest = predict(rule.kept_together)
    has_copies = rule.groups is None and rule.kept_together is not None
    return member, honest, predict(rule.for_tuning) if has_copies else honest
