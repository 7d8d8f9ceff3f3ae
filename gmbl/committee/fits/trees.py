"""Boosted trees, which find thresholds and rules (Friedman, 2001, Greedy Function Approximation).

Only the splits are settings. A leaf is a neighborhood, and its value is worked out from the rows
in memory, one tree after the other:

    value = rate x (sum of weight x residual) / (sum of weight x curvature + ridge)

The sum of the trees is the family's linear predictor. A tree is complete, and lists
its nodes level by level; node i of a level has the children 2i and 2i + 1. A symmetric tree has
one split for each level, which suits noisy data (Prokhorenkova and others, 2018, CatBoost).
"""

import base64
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.fits.tree_columns import ExtraColumn, with_extras
from gmbl.committee.member import Fit, Queries, Refitted
from gmbl.committee.parts import require
from gmbl.data.schema import Schema
from gmbl.engine.runtime.workers import checkpoint
from gmbl.family import CLASSES, FAMILIES, NORMAL, Family, Poisson

MOST_DEPTH, MOST_TREES = 10, 20_000
_DOUBLING = 100  # trees
_ROUTED_AT_ONCE, _QUERIES_AT_ONCE = 30_000, 256  # The first is rows times trees.
_PUSH_BACK = 0.06  # by the other rows of its leaves, whose residuals a joining row moves


@dataclass(frozen=True)
class Trees(Fit):
    """Split s tests column `columns[s]`: a number for lying above `edges[s]`, a category for
    being that level. Columns -1, -2, ... are the `extras`. In `trees`, -1 is no split.

    `trees` are lists of splits, or all of those as `packed` gives them. They are so many `bags`
    of equal length, each boosted by itself, whose sums are averaged (Breiman, 1996).
    """

    kind = "trees"
    numpy_slowdown = 6.0
    least_step = 0.05  # on a finer scale they are a staircase
    columns: tuple[int, ...]
    edges: tuple[float, ...]
    trees: tuple[tuple[int, ...], ...] | str
    depth: int
    rate: float
    ridge: float
    extras: tuple[ExtraColumn, ...] = ()
    speedup: float = 1.0
    bags: int = 1
    family: str = NORMAL.name  # of numbers

    @cached_property
    def rates(self) -> Floats:
        """For the trees of a bag."""
        return rate_of_tree(self.rate, self.speedup, np.arange(len(self.splits) // self.bags))

    @cached_property
    def splits(self) -> Ints:
        """(trees, nodes), or for symmetric trees (trees, levels)."""
        if not isinstance(self.trees, str):
            return np.array(self.trees, np.int64)
        most = 4 * MOST_TREES << MOST_DEPTH
        whole = np.frombuffer(
            zlib.decompressobj().decompress(base64.b64decode(self.trees), most), "<i4"
        )
        return whole[1:].reshape(-1, whole[0]).astype(np.int64)

    @cached_property
    def splits_by_node(self) -> Any:
        """Transposed and unsigned, as one point reads them fastest."""
        return np.ascontiguousarray(self.splits.T % (len(self.edges) + 1), np.uint32)

    @cached_property
    def inputs(self) -> set[int]:
        return {self.extras[~c].input if c < 0 else c for c in set(self.columns)}

    @property
    def follows_shifts(self) -> bool:
        return self.family == NORMAL.name

    @property
    def has_seen_outputs(self) -> bool:
        return True

    def on(self, schema: Schema) -> "_FittedTrees":
        return _FittedTrees(self, schema)

    def describe(self) -> str:
        return f"{len(self.splits):,} boosted trees of depth {self.depth}"

    def seconds(self, rows: int, queries: int, targets: int) -> float:
        a_row = self.depth / (4 if self.splits.shape[1] == self.depth else 1) + targets / 2
        return len(self.splits) * (rows * (a_row + 4 * targets) + queries * a_row) * 1e-9

    def check(self, schema: Schema) -> None:
        require(0 < self.depth <= MOST_DEPTH and 0 < self.rate <= 1 and self.ridge > 0, "depth")
        require(len(self.columns) == len(self.edges), "edges")
        require(all(-len(self.extras) <= c < len(schema.inputs) for c in self.columns), "columns")
        try:
            splits = self.splits
        except (ValueError, IndexError, zlib.error):
            splits = np.empty((0, 0), np.int64)
        require(splits.size and splits.shape[1] in (self.depth, 2**self.depth - 1), "trees")
        require(-1 <= splits.min() <= splits.max() < len(self.edges), "trees")
        require(self.family in (NORMAL.name, Poisson.name), "family")
        require(self.bags > 0 and not len(splits) % self.bags, "bags")
        require(1 <= self.speedup <= 1 / self.rate, "speedup")
        for extra in self.extras:
            extra.check(schema)


def rate_of_tree(first: float, speedup: float, tree: Any) -> Any:
    """It rises to `speedup` times the first. So few trees serve noisy data, which need short steps
    and few of them, as well as exact data, which need to go far."""
    return first * np.minimum(np.exp2(np.minimum(tree / _DOUBLING, 10)), speedup)


def packed(splits: Ints) -> str:
    """The length of a tree and then all splits, as 32-bit integers, deflated, in base 64."""
    whole = np.append(splits.shape[1], splits).astype("<i4")
    return base64.b64encode(zlib.compress(whole.tobytes(), 1)).decode()


class Router:
    """Finds the leaves of points, which are (columns, rows)."""

    def __init__(self, columns: Ints, edges: Floats, schema: Schema, depth: int) -> None:
        has_levels = np.array([bool(part.levels) for part in schema.inputs])
        is_level = has_levels[columns.clip(0)] & (columns >= 0)
        self.depth, self._columns = (
            depth,
            np.append(np.where(columns < 0, len(schema.inputs) + ~columns, columns), 0),
        )
        self._lows = np.append(np.where(is_level, edges - 0.5, edges), 0.0)
        self._highs = np.append(np.where(is_level, edges + 0.5, np.inf), 0.0)

    @cached_property
    def routes(self) -> Any:
        return _kernels().Routes(self._columns, self._lows, self._highs)

    def leaves(self, x: Floats, trees: Ints) -> Ints:
        """(trees, rows), in numpy."""
        leaves = np.zeros((len(trees), x.shape[1]), np.int64)
        for level in range(self.depth):
            if trees.shape[1] == self.depth:
                splits = trees[:, level, None]
                values = x[self._columns[trees[:, level]]]
            else:
                splits = np.take_along_axis(trees, leaves + (2**level - 1), 1)
                values = x[self._columns[splits], np.arange(x.shape[1])]
            leaves = 2 * leaves + ((values > self._lows[splits]) & (values < self._highs[splits]))
        return leaves


class Loss:
    """How the trees' sums, which are (targets, rows), meet the outputs.

    Two classes need only one sum, their log odds.
    """

    def __init__(self, family: Family, width: int) -> None:
        self._pair = family is CLASSES and width == 2
        self._family = FAMILIES["binomial"] if self._pair else family
        # Every class takes a step at once, which would overshoot by this factor.
        self._together = width / (width - 1) if family is CLASSES and width > 2 else 1.0
        self.ridge_share = 0.5 if self._pair else 1.0
        self._signs = np.array([-1.0, 1.0] if self._pair else [1.0])

    def targets(self, y: Floats) -> Floats:
        return np.ascontiguousarray(y.T[self._pair :])

    def base(self, y: Floats, weight: Floats) -> Floats:
        """The sums before the first tree."""
        if self._family is NORMAL:
            return np.average(y, 0, weight)
        logs = np.log((weight @ y + 0.1) / weight.sum())
        return np.diff(logs) if self._pair else logs

    def derivatives(self, targets: Floats, sums: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """The negative gradient, and the curvature."""
        gradient, curvature = self._family.derivatives(targets.T, sums.T)
        if type(self._family) is Poisson:  # Newton's step to a far higher count would overshoot.
            curvature = curvature + np.maximum(gradient, 0) / 2
        gradient, curvature = gradient.T * weight, curvature.T * (weight * self._together)
        return np.ascontiguousarray(gradient), np.ascontiguousarray(curvature)

    def means(self, sums: Floats) -> Floats:
        """(rows, columns)"""
        return self._family.inverse_link(sums.T * self._signs)


class _Leaves(NamedTuple):
    """Arrays are (trees, targets, leaves)."""

    with_extras: Callable[[Floats], Floats]
    base: Floats
    values: Floats
    curvatures: Floats  # with the ridge


class _FittedTrees(Refitted[_Leaves]):
    def __init__(self, fit: Trees, schema: Schema) -> None:
        super().__init__()
        family = CLASSES if schema.outputs[0].classes else FAMILIES[fit.family]
        self._fit, self._loss = fit, Loss(family, sum(y.width for y in schema.outputs))
        self._router = Router(
            np.array(fit.columns, np.int64), np.array(fit.edges), schema, fit.depth
        )

    def join(self, leaves: _Leaves, row: int, compiled: bool) -> None:
        """Add a row to its leaves, and leave the other rows' residuals as they are."""
        fit, one, shape = self._fit, slice(row, row + 1), (len(leaves.base), self._fit.bags, -1)
        x = leaves.with_extras(self.x[one])
        at = self._for_point(leaves, x)[1] if compiled else self._router.leaves(x, fit.splits)[:, 0]
        own = np.arange(len(at)), slice(None), at
        values, curvatures = (each[own].T.reshape(shape) for each in leaves[2:])
        sums = (leaves.base[:, None, None] + values.cumsum(axis=2) - values).reshape(shape[0], -1)
        derivatives = self._loss.derivatives(
            self._loss.targets(self.targets[one]), sums, self.weight[one]
        )
        gradient, curvature = (each.reshape(shape) for each in derivatives)
        # Each tree takes up a share of the residual, which the later ones then do not see.
        left = np.maximum(1 - fit.rates * (curvature / (curvatures + curvature) + _PUSH_BACK), 1e-9)
        values = values * curvatures + fit.rates * gradient * left.cumprod(axis=2) / left
        curvatures = curvatures + curvature
        leaves.values[own] = (values / curvatures).reshape(shape[0], -1).T
        leaves.curvatures[own] = curvatures.reshape(shape[0], -1).T

    def solve(self, rows: Ints | slice, compiled: bool) -> _Leaves:
        y, weight, fit, loss = self.targets[rows], self.weight[rows], self._fit, self._loss
        x, of_queries = with_extras(fit.extras, self.x[rows], y, weight)
        targets, base = loss.targets(y), loss.base(y, weight)
        # The bags take each step together, as one tree on so many copies of the rows.
        targets, weight = np.tile(targets, fit.bags), np.tile(weight, fit.bags)
        sums, count = base[:, None].repeat(len(weight), 1), 2**fit.depth
        shape = len(fit.rates), len(base), fit.bags * count
        values, curvatures = np.zeros(shape), np.full(shape, fit.ridge * loss.ridge_share)
        fit_leaves = _kernels().fit_leaves if compiled else _fit_leaves
        firsts, rates = np.arange(fit.bags)[:, None] * count, fit.rates.tolist()
        for step, leaves in enumerate(self._routed(x, compiled)):
            derivatives = loss.derivatives(targets, sums, weight)
            at = (leaves + firsts).ravel()
            fit_leaves(at, *derivatives, rates[step], values[step], curvatures[step], sums)
        values, curvatures = (
            each.reshape(*shape[:2], fit.bags, count).transpose(2, 0, 1, 3).copy()
            for each in (values, curvatures)
        )
        by_tree = -1, len(base), count
        return _Leaves(of_queries, base, values.reshape(by_tree), curvatures.reshape(by_tree))

    def _routed(self, x: Floats, compiled: bool) -> Iterator[Ints]:
        """For each step, the rows' leaves in each bag."""
        fit, rows = self._fit, x.shape[1]
        steps = fit.splits.reshape(fit.bags, len(fit.rates), -1).swapaxes(0, 1)
        size = max(_ROUTED_AT_ONCE // (rows * fit.bags), 1)
        for start in range(0, len(steps), size):
            checkpoint()
            trees = steps[start : start + size].reshape(-1, steps.shape[2])
            if compiled:
                leaves, route = np.empty((len(trees), rows), np.int64), _kernels().route
                for tree, own in zip(trees, leaves, strict=True):
                    route(x, self._router.routes, tree, fit.depth, own)
            else:
                leaves = self._router.leaves(x, trees)
            yield from leaves.reshape(-1, fit.bags, rows)

    def evaluate(self, solution: _Leaves, queries: Queries) -> Floats:
        fit, parts = self._fit, []
        if len(queries.x) == 1 and queries.compiled:
            sums = self._for_point(solution, solution.with_extras(queries.x))[0]
            return self._loss.means((sums / fit.bags + solution.base)[:, None])
        for start in range(0, len(queries.x), _QUERIES_AT_ONCE):
            checkpoint()
            x = solution.with_extras(queries.x[start : start + _QUERIES_AT_ONCE])
            sums = np.zeros((len(solution.base), x.shape[1]))
            if queries.compiled:
                leaves = np.empty(x.shape[1], np.int64)
                _kernels().add_trees(
                    x, self._router.routes, fit.splits, fit.depth, solution.values, leaves, sums
                )
            else:
                leaves = self._router.leaves(x, fit.splits)[:, None]
                sums += np.take_along_axis(solution.values, leaves, 2).sum(axis=0)
            parts.append(sums)
        return self._loss.means(np.hstack(parts) / fit.bags + solution.base[:, None])

    def _for_point(self, solution: _Leaves, x: Floats) -> tuple[Floats, Ints]:
        """The sums of its leaves' values, and those leaves."""
        fit, sums = self._fit, np.zeros(len(solution.base))
        leaves, routes = np.empty(len(fit.splits), np.int64), self._router.routes
        trees, sides = fit.splits_by_node, np.empty(len(fit.edges) + 1, bool)
        _kernels().add_for_point(
            x.ravel(), routes, trees, fit.depth, solution.values, sides, leaves, sums
        )
        return sums, leaves


@cache
def _kernels() -> Any:
    from gmbl.committee.fits import tree_kernels

    return tree_kernels


def _fit_leaves(
    leaves: Ints,
    gradient: Floats,
    curvature: Floats,
    rate: float,
    values: Floats,
    curvatures: Floats,
    scores: Floats,
) -> None:
    """As the kernel of this name."""
    for target in range(len(values)):
        curvatures[target] += np.bincount(leaves, curvature[target], values.shape[1])
        values[target] = np.bincount(leaves, gradient[target], values.shape[1])
    values *= rate / curvatures
    scores += values.take(leaves, axis=1)
