"""Choosing the splits of boosted trees. `trees` has the method, and `tree_kernels` the loops.

Many outputs are first projected on a few directions (Iosipoi and Vakhrushev, 2022, SketchBoost).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.features import common_levels
from gmbl.committee.fits.tree_columns import (
    ExtraColumn,
    LevelCounts,
    TargetEncoding,
    WithGaps,
    with_extras,
)
from gmbl.committee.fits.trees import Loss, Router, Trees, packed, rate_of_tree
from gmbl.committee.learner import PathLearner, Sample, Stage, Task
from gmbl.committee.member import Member
from gmbl.engine.runtime.workers import checkpoint

_ROWS_A_BIN, _BINS, _LEVELS = 6, (32, 160), 48
_MANY_LEVELS, _MOST_MEANS = 8, 4
_MOST_INPUTS, _MOST_DIRECTIONS = 128, 5
_STAGE, _MOST_BAGGED = 10, 1_600  # trees


@dataclass(frozen=True)
class TreeLearner(PathLearner):
    patience = 4
    promise = 1.4  # A held row meets one bag with some of the rows, and a query all with all.
    depth: int
    symmetric: bool = False
    rate: float = 0.025
    ridge: float = 1.0
    least_rows: int = 1  # in a leaf
    input_share: float = 1.0  # that is drawn for each level of a tree
    row_share: float = 1.0  # for each tree
    noise: float = 0.0  # on the splits' gains, which makes the trees differ
    gaps_apart: bool = False  # in place of their filled values
    most_trees: int = 450
    speedup: float = 6.0

    def path(self, task: Task, sample: Sample, targets: Floats, held: Floats) -> Iterator[Stage]:
        depth = min(self.depth, max(len(sample) // max(self.least_rows, 4), 2).bit_length())
        grower = _Grower(replace(self, depth=depth), task, sample, targets, held)
        trees: list[Ints] = []
        while len(trees) < self.most_trees:
            trees += [grower.grow(len(trees) + index) for index in range(_STAGE)]
            yield partial(grower.fit, list(trees)), grower.held_means()

    def finish(self, whole: Sample, task: Task, states: Sequence[Trees], step: int) -> Member:
        """The folds' trees as bags. With leaves from all rows they beat trees that are grown anew,
        and their average can bear a few more trees than each could."""
        if not states:
            return super().finish(whole, task, states, step)
        length = min((step + 2) * _STAGE, max(len(fit.splits) for fit in states))
        alike = [fit for fit in states if fit.depth == states[-1].depth]
        fit = _bagged(alike[::-1][: max(_MOST_BAGGED // length, 1)], length)
        return Member(fit, transform=whole.transform(self.logarithm))


class _Grower:
    """Its points are the training rows, and then the held ones."""

    def __init__(
        self, learner: TreeLearner, task: Task, sample: Sample, y: Floats, held: Floats
    ) -> None:
        from gmbl.committee.fits import tree_kernels

        self._learner, self._kernels, self._weight = learner, tree_kernels, sample.weight
        self._loss = loss = Loss(sample.family.of_link, y.shape[1])
        self._family = sample.of_numbers.of_link.name
        self._rate = learner.rate * (2 if sample.classes else 1)
        self._ridge = learner.ridge / (3 if sample.classes else 1)
        columns, self._extras = _columns(sample, task.inputs[:_MOST_INPUTS], learner.gaps_apart)
        x, of_queries = with_extras(self._extras, sample.x, y, sample.weight)
        self._x, self._targets = np.hstack([x, of_queries(held)]), loss.targets(y)
        self._sums = loss.base(y, sample.weight)[:, None].repeat(self._x.shape[1], 1)
        self._leaves = np.empty(self._x.shape[1], np.int64)

        is_level = np.array([c >= 0 and bool(sample.schema.inputs[c].levels) for c in columns])
        values = (x[c if c >= 0 else sample.x.shape[1] + ~c] for c in columns)
        edges, codes = zip(*map(_binned, values, is_level), strict=True)
        sizes = np.array([len(each) + 1 for each in edges])  # a column's last cell is no split
        starts, owners = np.append(0, sizes.cumsum()), np.repeat(np.arange(len(sizes)), sizes)
        self._columns = np.array(columns)[owners]
        self._edges = np.concatenate([np.append(each, np.nan) for each in edges])
        self._router = Router(self._columns, self._edges, sample.schema, learner.depth)
        carries = np.where(is_level[owners], 0, -1)
        carries[starts[:-1]] = 0
        cells = np.ascontiguousarray(np.array(codes).T + starts[:-1], np.uint16)
        self._bins = tree_kernels.Bins(cells, starts, owners, carries, is_level.astype(np.int64))

        self._random, self._classes = np.random.default_rng(task.seed), sample.classes
        self._scale = sample.scale_of(y)[: len(self._targets)]
        self._directions = min(max(y.shape[1] - sample.classes, 1), _MOST_DIRECTIONS)
        self._projection = self._draw_projection()
        self._work = tree_kernels.Workspace.of(
            len(sample), self._directions, len(owners), learner.depth, task.seed
        )
        self._rules = tree_kernels.Rules(
            learner.depth,
            learner.symmetric,
            self._ridge,
            float(learner.least_rows),
            learner.input_share,
            learner.row_share,
            learner.noise,
        )
        self._levels = 2 ** np.arange(learner.depth) - 1

    def grow(self, index: int) -> Ints:
        checkpoint()
        depth, kernels, sums = self._learner.depth, self._kernels, self._sums
        own = sums[:, : len(self._weight)]
        gradient, curvature = self._loss.derivatives(self._targets, own, self._weight)
        directions, shared = gradient, curvature[0]
        if len(gradient) > 1:
            if len(gradient) - self._classes > self._directions:
                self._projection = self._draw_projection()
            directions = self._projection @ gradient
            shared = curvature.sum(axis=0) / 2 if self._classes else shared
        tree = np.empty(2**depth - 1, np.int64)
        kernels.grow(self._bins, directions, shared, self._rules, self._work, tree)
        tree = tree[self._levels] if self._learner.symmetric else tree
        kernels.route(self._x, self._router.routes, tree, depth, self._leaves)
        values, curvatures = np.zeros((2, len(sums), 2**depth))
        curvatures += self._ridge * self._loss.ridge_share
        rate = rate_of_tree(self._rate, self._learner.speedup, index)
        kernels.fit_leaves(self._leaves, gradient, curvature, rate, values, curvatures, sums)
        return tree

    def held_means(self) -> Floats:
        return self._loss.means(self._sums[:, len(self._weight) :])

    def fit(self, grown: list[Ints]) -> Trees:
        learner = self._learner
        empty = Trees((), (), "", learner.depth, self._rate, self._ridge, speedup=learner.speedup)
        empty = replace(empty, family=self._family)
        return _with_splits(empty, self._columns, self._edges, np.array(grown), self._extras)

    def _draw_projection(self) -> Floats:
        """Orthonormal directions. The gradients of classes add up to 0, which saves one."""
        mixture = self._random.normal(size=(len(self._scale), self._directions))
        mixture -= mixture.mean(axis=0) * self._classes
        return np.linalg.qr(mixture)[0].T / self._scale


def _bagged(fits: Sequence[Trees], length: int) -> Trees:
    """One that is too short goes on with trees that do not split."""
    extras = list(dict.fromkeys(extra for fit in fits for extra in fit.extras))
    columns = [c if c >= 0 else ~extras.index(fit.extras[~c]) for fit in fits for c in fit.columns]
    edges = np.array([*(edge for fit in fits for edge in fit.edges), np.nan])
    splits, first = np.full((len(fits), length, fits[0].splits.shape[1]), -1), 0
    for bag, fit in zip(splits, fits, strict=True):
        own = fit.splits[:length]
        bag[: len(own)], first = np.where(own < 0, -1, own + first), first + len(fit.edges)
    whole = replace(fits[0], bags=len(fits))
    return _with_splits(whole, np.array([*columns, 0]), edges, np.vstack(list(splits)), extras)


def _with_splits(
    fit: Trees, columns: Ints, edges: Floats, splits: Ints, extras: Sequence[ExtraColumn]
) -> Trees:
    """It keeps only the splits and the extra columns that are used. An edge of NaN is no split."""
    splits = np.where(np.isnan(edges[splits]), -1, splits)
    used = np.flatnonzero(np.bincount(splits[splits >= 0]))
    places = np.full(len(edges) + 1, -1)
    distinct, places[used] = np.unique(columns[used] + 1j * edges[used], return_inverse=True)
    columns = distinct.real.astype(np.int64)
    kept = np.unique(~columns[columns < 0])
    return replace(
        fit,
        columns=tuple(np.where(columns < 0, ~np.searchsorted(kept, ~columns), columns).tolist()),
        edges=tuple(distinct.imag.tolist()),
        trees=packed(places[splits]),
        extras=tuple(extras[index] for index in kept),
    )


def _columns(sample: Sample, inputs: list[int], gaps: bool) -> tuple[list[int], list[ExtraColumn]]:
    """Those to split, numbered as in `Trees`, and the extra ones among them."""
    columns, totals = sample.schema.inputs, sample.y.sum(axis=0) * sample.classes
    means = 1 if sample.classes and len(totals) == 2 else _MOST_MEANS
    targets = np.argsort(-totals, kind="stable")[:means]
    many = [index for index in inputs if len(columns[index].levels) > _MANY_LEVELS]
    flagged = [i for i in inputs if gaps and i in sample.gap_flags and not columns[i].levels]
    extras: list[ExtraColumn] = [WithGaps(index, sample.gap_flags[index]) for index in flagged]
    extras += [LevelCounts(index) for index in many if len(columns[index].levels) > _LEVELS]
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
