"""Boosted trees, which find thresholds and rules (Friedman, 2001, Greedy Function Approximation).

Only the splits are settings. A leaf is a neighborhood, and its value is worked out from the rows
in memory, one tree after the other:

    value = rate x (sum of weight x residual) / (sum of weight x curvature + ridge)

The sum of the trees is the prediction, or for classes its softmax. A tree is complete, and lists
its nodes level by level; node i of a level has the children 2i and 2i + 1. A symmetric tree has
one split for each level, which suits noisy data (Prokhorenkova and others, 2018, CatBoost).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.features import common_levels
from gmbl.committee.learner import PathLearner, Sample, Stage, Task
from gmbl.committee.member import Fit, Queries, Refitted
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema
from gmbl.engine.runtime.workers import checkpoint
from gmbl.family import softmax

_ROWS_A_BIN, _BINS, _LEVELS = 12, (32, 160), 48
_MANY_LEVELS, _MOST_MEANS, _PRIOR_ROWS, _MEAN_FOLDS = 8, 4, 5.0, 7
_MOST_INPUTS, _MOST_DIRECTIONS = 128, 5
_GAP = -1e300
_STAGE = 10  # trees
_MOST_DEPTH = 10
_ROUTED_AT_ONCE = 500_000  # rows times trees
# Rows that join a large memory only add to their own leaves, until they are this share of it.
_LARGE, _LATE_SHARE = 5_000, 0.01


@dataclass(frozen=True)
class ExtraColumn(Part, ABC):
    """A further view of an input, for trees to split."""

    input: int

    @abstractmethod
    def learn(
        self, x: Floats, y: Floats, weight: Floats
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Its values at these rows, and how to find them at queries."""


@dataclass(frozen=True)
class WithGaps(ExtraColumn):
    """The input, but lowest of all where the column `flag` marks a gap. Filled values would blur
    a sharp threshold."""

    kind = "with gaps"
    flag: int

    def learn(
        self, x: Floats, y: Floats, weight: Floats
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        def values(x: Floats) -> Floats:
            return np.where(x[:, self.flag], _GAP, x[:, self.input])

        return values(x), values

    def check(self, schema: Schema) -> None:
        require(0 <= self.input < self.flag < len(schema.inputs), "flag")


@dataclass(frozen=True)
class TargetEncoding(ExtraColumn):
    """How far a target lies from its overall mean at the input's level. A stored row is placed by
    other rows, or the trees would learn to trust a rare level's own noise."""

    kind = "level means"
    target: int = 0

    def learn(
        self, x: Floats, y: Floats, weight: Floats
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        # The first code is for no level, and the last for all that these rows lack.
        codes, folds = x[:, self.input].astype(np.int64) + 1, np.arange(len(x)) % _MEAN_FOLDS
        deviations = y[:, self.target] - np.average(y[:, self.target], weights=weight)
        sums, counts = np.zeros((2, codes.max() + 2, _MEAN_FOLDS))
        np.add.at(sums, (codes, folds), weight * deviations * (codes > 0))
        np.add.at(counts, (codes, folds), weight)
        whole, rows = sums.sum(axis=1), counts.sum(axis=1) + _PRIOR_ROWS
        stored = (whole[codes] - sums[codes, folds]) / (rows[codes] - counts[codes, folds])
        return stored, lambda x: (whole / rows).take(x[:, self.input].astype(int) + 1, mode="clip")

    def check(self, schema: Schema) -> None:
        require(0 <= self.input < len(schema.inputs) and schema.inputs[self.input].levels, "input")
        require(0 <= self.target < sum(y.width for y in schema.outputs), "target")


@dataclass(frozen=True)
class Trees(Fit):
    """Split s tests column `columns[s]`: a number for lying above `edges[s]`, a category for
    being that level. Columns -1, -2, ... are the `extras`. In `trees`, -1 is no split."""

    kind = "trees"
    numpy_slowdown = 3.0
    least_step = 0.05  # on a finer scale they are a staircase
    columns: tuple[int, ...]
    edges: tuple[float, ...]
    trees: tuple[tuple[int, ...], ...]
    depth: int
    rate: float
    ridge: float
    extras: tuple[ExtraColumn, ...] = ()

    @property
    def inputs(self) -> set[int]:
        return {self.extras[~c].input if c < 0 else c for c in self.columns}

    @property
    def has_seen_outputs(self) -> bool:
        return True

    def on(self, schema: Schema) -> "_FittedTrees":
        return _FittedTrees(self, schema)

    def describe(self) -> str:
        return f"{len(self.trees):,} boosted trees of depth {self.depth}"

    def seconds(self, rows: int, queries: int, targets: int) -> float:
        a_row = 2 * self.depth + 2 * targets
        return len(self.trees) * (rows * (a_row + 20 * targets) + queries * a_row) * 1e-9

    def check(self, schema: Schema) -> None:
        require(0 < self.depth <= _MOST_DEPTH and 0 < self.rate <= 1 and self.ridge > 0, "depth")
        require(len(self.columns) == len(self.edges), "edges")
        require(all(-len(self.extras) <= c < len(schema.inputs) for c in self.columns), "columns")
        require({*map(len, self.trees)} in ({self.depth}, {2**self.depth - 1}), "trees")
        require(all(-1 <= min(t) <= max(t) < len(self.edges) for t in self.trees), "trees")
        for extra in self.extras:
            extra.check(schema)


class _Router:
    """Splits as ranges of a column. The first stands for no split, and holds no value."""

    def __init__(self, columns: Ints, edges: Floats, schema: Schema) -> None:
        is_level = np.array([c >= 0 and bool(schema.inputs[c].levels) for c in columns], bool)
        ranges = np.where(
            is_level, [edges - 0.5, edges + 0.5], [edges, np.full_like(edges, np.inf)]
        )
        self._columns = np.append(0, np.where(columns < 0, len(schema.inputs) + ~columns, columns))
        self._ranges = np.ascontiguousarray(np.vstack([[0.0, 0.0], ranges.T]))

    def leaves(self, x: Floats, trees: Ints, compiled: bool) -> Ints:
        """(trees, rows)"""
        leaves = np.zeros((len(trees), len(x)), np.int64)
        if compiled:
            from gmbl.committee.fits.tree_kernels import route

            route(x, self._columns, self._ranges, trees, leaves)
            return leaves
        for level in range(trees.shape[1].bit_length()):
            splits = np.take_along_axis(trees, leaves + (2**level - 1), 1) + 1
            values = x[np.arange(len(x)), self._columns[splits]]
            low, high = self._ranges.T
            leaves = 2 * leaves + ((values > low[splits]) & (values < high[splits]))
        return leaves

    def each(self, x: Floats, trees: Ints, compiled: bool) -> Iterator[tuple[slice, Ints]]:
        """Some of the trees at a time, with their leaves."""
        step = max(1, _ROUTED_AT_ONCE // max(len(x), 1))
        for start in range(0, len(trees), step):
            checkpoint()
            yield slice(start, start + step), self.leaves(x, trees[start : start + step], compiled)


def _with_extras(
    extras: Sequence[ExtraColumn], x: Floats, y: Floats, weight: Floats
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The rows with their extra columns, and how to add those to queries."""
    stored, finders = (
        zip(*(extra.learn(x, y, weight) for extra in extras), strict=True) if extras else ((), ())
    )

    def joined(x: Floats, more: Sequence[Floats]) -> Floats:
        return np.ascontiguousarray(np.column_stack([x, *more]) if more else x)

    return joined(x, stored), lambda x: joined(x, [find(x) for find in finders])


class _Booster:
    """The running sums of the trees at some rows. Arrays are (targets, rows)."""

    def __init__(
        self, y: Floats, weight: Floats, classes: bool, base: Floats | None = None
    ) -> None:
        self._y, self._weight, self._classes = np.ascontiguousarray(y.T), weight, classes
        if base is None:
            base = np.log(weight @ y + 0.1) if classes else np.average(y, 0, weight)
        self.base, self._scores = base, np.repeat(base[:, None], len(y), axis=1)

    def derivatives(self) -> tuple[Floats, Floats]:
        """The loss's negative gradient, and its curvature, which numbers all share."""
        if not self._classes:
            return (self._y - self._scores) * self._weight, self._weight[None]
        chances = np.exp(self._scores - self._scores.max(axis=0))
        chances /= chances.sum(axis=0)
        # Every class takes a step at once, which would overshoot by this factor.
        together = self._weight * (len(chances) / max(len(chances) - 1, 1))
        return (self._y - chances) * self._weight, chances * (1 - chances) * together

    def advance(self, leaves: Ints, values: Floats) -> None:
        self._scores += values.take(leaves, axis=1)


def _leaf_sums(leaves: Ints, terms: Floats, count: int) -> Floats:
    return np.array([np.bincount(leaves, row, count) for row in terms])


class _Leaves(NamedTuple):
    """Arrays are (trees, targets, leaves)."""

    with_extras: Callable[[Floats], Floats]
    base: Floats
    values: Floats
    curvatures: Floats  # with the ridge


class _FittedTrees(Refitted[_Leaves]):
    def __init__(self, fit: Trees, schema: Schema) -> None:
        super().__init__()
        self._fit, self._classes = fit, bool(schema.outputs[0].classes)
        self._router = _Router(np.array(fit.columns, np.int64), np.array(fit.edges), schema)
        self._trees = np.array(fit.trees, np.int64)
        if self._trees.shape[1] == fit.depth:
            self._trees = np.repeat(self._trees, 2 ** np.arange(fit.depth), axis=1).copy()
        self._solved = 0

    def extend(self, x: Floats, targets: Floats, weight: Floats) -> None:
        leaves = self.known
        new = slice(len(self.x) if leaves else 0, None)
        super().extend(x, targets, weight)
        if leaves and _LARGE < len(x) < (1 + _LATE_SHARE) * self._solved:
            booster = _Booster(targets[new], weight[new], self._classes, leaves.base)
            self._boost(leaves, leaves.with_extras(x[new]), booster, False)
            self.known = leaves

    def solve(self, rows: Ints | slice, compiled: bool) -> _Leaves:
        y, weight, fit = self.targets[rows], self.weight[rows], self._fit
        self._solved = max(self._solved, len(y))
        x, with_extras = _with_extras(fit.extras, self.x[rows], y, weight)
        booster = _Booster(y, weight, self._classes)
        shape = len(self._trees), y.shape[1], 2**fit.depth
        leaves = _Leaves(with_extras, booster.base, np.zeros(shape), np.full(shape, fit.ridge))
        self._boost(leaves, x, booster, compiled)
        return leaves

    def _boost(self, leaves: _Leaves, x: Floats, booster: _Booster, compiled: bool) -> None:
        """Add the booster's rows to their leaves."""
        count, rate = 2**self._fit.depth, self._fit.rate
        for some, routed in self._router.each(x, self._trees, compiled):
            for tree, at in enumerate(routed, start=some.start):
                values, curvatures = leaves.values[tree], leaves.curvatures[tree]
                gradient, curvature = booster.derivatives()
                sums = values * curvatures + rate * _leaf_sums(at, gradient, count)
                curvatures += _leaf_sums(at, curvature, count)
                values[:] = sums / curvatures
                booster.advance(at, values)

    def evaluate(self, solution: _Leaves, queries: Queries) -> Floats:
        x, count = solution.with_extras(queries.x), 2**self._fit.depth
        scores = np.tile(solution.base, (len(x), 1))
        for some, routed in self._router.each(x, self._trees, queries.compiled):
            values = solution.values[some]
            places = routed + (np.arange(len(routed)) * values[0].size)[:, None]
            for target in range(len(solution.base)):
                scores[:, target] += values.ravel()[target * count :].take(places).sum(axis=0)
        return softmax(scores) if self._classes else scores


@dataclass(frozen=True)
class TreeLearner(PathLearner):
    patience = 4
    depth: int
    symmetric: bool = False
    rate: float = 0.05
    ridge: float = 1.0
    least_rows: int = 1  # in a leaf
    input_share: float = 1.0  # that is drawn for each level of a tree
    row_share: float = 1.0  # for each tree
    noise: float = 0.0  # on the splits' gains, which makes the trees differ
    gaps_apart: bool = False  # in place of their filled values
    most_trees: int = 600

    def path(self, task: Task, sample: Sample, targets: Floats, held: Floats) -> Iterator[Stage]:
        depth = min(self.depth, max(len(sample) // max(self.least_rows, 4), 2).bit_length())
        grower = _Grower(replace(self, depth=depth), task, sample, targets)
        held = grower.with_extras(held)
        scores = np.repeat(grower.booster.base[:, None], len(held), axis=1)
        trees: list[Ints] = []
        while len(trees) < self.most_trees:
            for _ in range(_STAGE):
                tree, values = grower.grow()
                trees.append(tree)
                scores += values.take(grower.router.leaves(held, tree[None], True)[0], axis=1)
            fitted = softmax(scores.T) if sample.classes else scores.T.copy()
            yield partial(grower.fit, list(trees)), fitted


class _Grower:
    def __init__(self, learner: TreeLearner, task: Task, sample: Sample, targets: Floats) -> None:
        from gmbl.committee.fits import tree_kernels

        self._design, self._classes, self._kernels = learner, sample.classes, tree_kernels
        self._random, self._scale = np.random.default_rng(task.seed), sample.scale_of(targets)
        self._rate = learner.rate * (2 if sample.classes else 1)
        self._ridge = learner.ridge / (3 if sample.classes else 1)
        columns, self._extras = _columns(sample, task.inputs[:_MOST_INPUTS], learner.gaps_apart)
        self._x, self.with_extras = _with_extras(self._extras, sample.x, targets, sample.weight)
        self.booster = _Booster(targets, sample.weight, sample.classes)

        is_level = [c >= 0 and bool(sample.schema.inputs[c].levels) for c in columns]
        values = (self._x[:, c if c >= 0 else sample.x.shape[1] + ~c] for c in columns)
        edges, codes = zip(*map(_binned, values, is_level), strict=True)
        splits = np.array([len(each) for each in edges])
        self._columns, self._edges = np.repeat(columns, splits), np.concatenate(edges)
        self.router = _Router(self._columns, self._edges, sample.schema)
        self._bins = tree_kernels.Bins(
            np.array(codes, np.uint8),
            splits,
            np.array(is_level, np.int64),
            splits.cumsum() - splits,
        )
        self._directions = min(max(targets.shape[1] - sample.classes, 1), _MOST_DIRECTIONS)
        self._work = tree_kernels.Workspace.of(
            len(sample), self._directions, splits.max() + 1, learner.depth
        )
        self._luck = self._random.normal(size=2**14)
        self._projection = self._draw_projection()

    def grow(self) -> tuple[Ints, Floats]:
        """The next tree, and its leaves' values."""
        checkpoint()
        learner, random, kernels = self._design, self._random, self._kernels
        gradient, curvature = self.booster.derivatives()
        rows = np.flatnonzero(random.random(gradient.shape[1]) < learner.row_share)
        if len(gradient) - self._classes > self._directions:
            self._projection = self._draw_projection()
        channels = self._work.channels[:, : len(rows)]
        channels[kernels.GRADIENT :] = self._projection @ gradient[:, rows]
        channels[kernels.CURVATURE] = curvature[:, rows].sum(axis=0) / min(len(curvature), 2)
        chance = (channels[kernels.GRADIENT :] ** 2).sum() / (
            channels[kernels.CURVATURE].sum() + 1e-300
        )
        count = len(self._bins.splits)
        drawn = random.random((learner.depth, count)).argsort()
        drawn = drawn[:, : math.ceil(learner.input_share * count)].copy()
        rules = kernels.Rules(
            learner.depth,
            learner.symmetric,
            self._ridge,
            float(learner.least_rows),
            learner.noise * chance,
        )
        tree, first = (
            np.empty(2**learner.depth - 1, np.int64),
            random.integers(len(self._luck) // 2),
        )
        luck = self._luck[first : first + len(self._luck) // 2]
        kernels.grow(self._bins, rows, drawn, luck, rules, self._work, tree)

        leaves, size = self.router.leaves(self._x, tree[None], True)[0], len(tree) + 1
        values = self._rate * _leaf_sums(leaves, gradient, size)
        values /= _leaf_sums(leaves, curvature, size) + self._ridge
        self.booster.advance(leaves, values)
        return tree, values

    def fit(self, grown: list[Ints]) -> Trees:
        """With only the splits and the extra columns that are used."""
        learner, trees = self._design, np.array(grown)
        if learner.symmetric:
            trees = trees[:, 2 ** np.arange(learner.depth) - 1]
        used = np.unique(trees[trees >= 0])
        columns = self._columns[used]
        extras = np.unique(~columns[columns < 0])
        return Trees(
            tuple(np.where(columns < 0, ~np.searchsorted(extras, ~columns), columns).tolist()),
            tuple(self._edges[used].tolist()),
            tuple(map(tuple, np.where(trees < 0, -1, np.searchsorted(used, trees)).tolist())),
            learner.depth,
            self._rate,
            self._ridge,
            tuple(self._extras[index] for index in extras),
        )

    def _draw_projection(self) -> Floats:
        """Orthonormal directions. The gradients of classes add up to 0, which saves one."""
        mixture = self._random.normal(size=(len(self._scale), self._directions))
        mixture -= mixture.mean(axis=0) * self._classes
        return np.linalg.qr(mixture)[0].T / self._scale


def _columns(sample: Sample, inputs: list[int], gaps: bool) -> tuple[list[int], list[ExtraColumn]]:
    """Those to split, numbered as in `Trees`, and the extra ones among them."""
    columns, totals = sample.schema.inputs, sample.y.sum(axis=0) * sample.classes
    means = 1 if sample.classes and len(totals) == 2 else _MOST_MEANS
    targets = np.argsort(-totals, kind="stable")[:means]
    many = [index for index in inputs if len(columns[index].levels) > _MANY_LEVELS]
    flagged = [i for i in inputs if gaps and i in sample.gap_flags and not columns[i].levels]
    extras: list[ExtraColumn] = [WithGaps(index, sample.gap_flags[index]) for index in flagged]
    extras += [TargetEncoding(index, target) for index in many for target in targets.tolist()]
    return [i for i in inputs if i not in flagged] + [~i for i in range(len(extras))], extras


def _binned(values: Floats, is_level: bool) -> tuple[Floats, Ints]:
    """The edges of a column's splits, and each row's bin."""
    if is_level:
        levels = np.array(common_levels(values)[:_LEVELS])
        matches = values[:, None] == levels
        return levels * 1.0, np.where(matches.any(axis=1), matches.argmax(axis=1), len(levels))
    different = np.unique(values)
    below = np.arange(len(different) - 1)
    bins = int(np.clip(len(values) // _ROWS_A_BIN, *_BINS))
    if len(different) > bins:  # most edges follow the rows, and some the range, for a long tail
        by_rows = np.quantile(values, np.linspace(0, 1, 3 * bins // 4), method="lower")
        marks = np.append(by_rows, np.linspace(different[1], different[-1], bins // 4))
        below = np.intersect1d(np.searchsorted(different, marks, "right") - 1, below)
    edges = different[below] / 2 + different[below + 1] / 2
    edges = np.where(edges < different[below + 1], edges, different[below])
    return edges, np.searchsorted(edges, values)
