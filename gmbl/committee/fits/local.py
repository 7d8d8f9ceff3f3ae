"""A local fit: a small model of the rows nearest to each query, perhaps around a trend.

With d a row's distance, D that of the last neighbor and w the row's weight, its taper is
w (1 - d² / 1.001 D²), so predictions hardly jump when a row becomes a neighbor. With fewer rows
than neighbors there is no taper. The model is one of two:

    Polynomial   ridge regression around the query (Cleveland and Devlin, 1988). A row's mass is
                 taper / ((1 + t) (1 + tail t)³), with t = d² / (1 + growth k²), and k the distance
                 of the row that is number `rank` in nearness.
    Kriging      ordinary kriging with a Matérn correlation. A row's noise is `noise` / taper.

Either gives a weight to each neighbor. This file finds those in numpy, for jobs too small to repay
loading numba. `local_kernels` does the same for large jobs.
"""

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.features import Metric
from gmbl.committee.fits.trend import Trend
from gmbl.committee.member import Fit, Fitted, Queries, probes
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema
from gmbl.engine.covariance import MATERN_FACTORS, matern
from gmbl.engine.runtime.workers import checkpoint
from gmbl.gmstring.syntax import MAX_TERMS

if TYPE_CHECKING:
    from gmbl.committee.fits.local_kernels import Solver

# The edge of a neighborhood lies a little past its last row, so rows that all tie there count.
_EDGE = 1.001, 1e-12  # a factor and a floor
# Added to each term's ridge, relative to its own moment, so that collinear terms can be solved.
_LEAST_RIDGE = 1e-11

_PLACED_AT_ONCE = 20_000
_TREE_ROWS, _TREE_PAIRS = 30_000, 3e7  # with fewer, a scan is too quick to compile a tree for
_TREE_QUERIES = 50  # with fewer, building a tree costs more than scanning
_GOLDEN = (5**0.5 - 1) / 2
_SMOOTHNESS_WORDS = {0.5: "rough", 1.5: "fairly smooth", 2.5: "smooth"}


class LocalModel(Part, ABC):
    """Arrays are (queries, neighbors); offsets from the query have the axes too, last."""

    most_neighbors = 100_000

    @abstractmethod
    def masses(self, squares: Floats, taper: Floats) -> Floats:
        """How much rows count by their distance alone."""

    @abstractmethod
    def weights(self, offsets: Floats, squares: Floats, taper: Floats) -> Floats: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def nanoseconds(self, neighbors: int, axes: int) -> float: ...

    @abstractmethod
    def solver(self, axes: int, neighbors: int) -> "Solver":
        """The same in numba."""


@dataclass(frozen=True)
class Polynomial(LocalModel):
    """Each term is the product of one or two axes. With none it is a weighted average."""

    kind = "polynomial"
    terms: tuple[tuple[int, ...], ...]
    ridges: tuple[float, ...]
    rank: int
    growth: float
    tail: float

    def masses(self, squares: Floats, taper: Floats) -> Floats:
        ascending = np.sort(np.where(taper > 0, squares, np.inf), axis=1)
        rank = np.minimum(self.rank, (taper > 0).sum(axis=1, keepdims=True)) - 1
        t = squares / (1 + self.growth * np.take_along_axis(ascending, rank, 1))
        return taper / ((1 + t) * (1 + self.tail * t) ** 3)

    def weights(self, offsets: Floats, squares: Floats, taper: Floats) -> Floats:
        terms = np.ones((len(offsets), len(self.terms) + 1, offsets.shape[1]))
        for index, term in enumerate(self.terms):
            for axis in term:
                terms[:, index] *= offsets[:, :, axis]
        weighted = terms * self.masses(squares, taper)[:, None]
        moments = weighted @ terms.mT
        slopes = np.arange(len(self.terms))
        moments[:, slopes, slopes] *= 1 + _LEAST_RIDGE
        moments[:, slopes, slopes] += self.ridges
        # Terms differ greatly in size, and pivoting is only sound once they are alike.
        size = np.sqrt(np.einsum("qii->qi", moments))[:, :, None]
        constant = np.eye(len(slopes) + 1)[:, -1:] / size
        solved = np.linalg.solve(moments / size / size.mT, constant) / size
        return (solved * weighted).sum(axis=1)

    def describe(self) -> str:
        degree = max(map(len, self.terms), default=0)
        return ("a weighted average", "a linear fit", "a quadratic fit")[degree]

    def nanoseconds(self, neighbors: int, axes: int) -> float:
        return neighbors * len(self.terms) * (0.4 + len(self.terms) / 60)

    def solver(self, axes: int, neighbors: int) -> "Solver":
        from gmbl.committee.fits.local_kernels import Solver, polynomials

        pairs = np.array([(*term, axes, axes)[:2] for term in (*self.terms, ())], np.int64)
        settings = np.array([self.rank, self.growth, self.tail, _LEAST_RIDGE, *self.ridges])
        return Solver(polynomials, pairs, settings, (axes, neighbors, len(pairs)), _EDGE)

    def check(self, schema: Schema) -> None:
        require(len(self.terms) <= MAX_TERMS and {*map(len, self.terms)} <= {1, 2}, "terms")
        require(len(self.ridges) == len(self.terms) and all(r > 0 for r in self.ridges), "ridges")
        require(0 < self.rank <= self.most_neighbors, "rank")
        require(self.growth > 0 and 0 <= self.tail < 1e6, "growth")


@dataclass(frozen=True)
class Kriging(LocalModel):
    """`noise` is relative to the variance of the signal."""

    kind = "kriging"
    most_neighbors = 1_000
    smoothness: float
    noise: float

    def masses(self, squares: Floats, taper: Floats) -> Floats:
        return taper * matern(np.sqrt(squares), self.smoothness)

    def weights(self, offsets: Floats, squares: Floats, taper: Floats) -> Floats:
        present = taper > 0
        between = np.zeros((*squares.shape, squares.shape[1]))
        for axis in np.moveaxis(offsets, 2, 0):
            between += (axis[:, :, None] - axis[:, None]) ** 2
        system = matern(np.sqrt(between), self.smoothness) * (present[..., None] & present[:, None])
        rows = np.arange(squares.shape[1])
        system[:, rows, rows] += self.noise / np.where(present, taper, 1.0)
        sides = np.stack([matern(np.sqrt(squares), self.smoothness) * present, present], axis=2)
        simple, level = np.moveaxis(np.linalg.solve(system, sides), 2, 0)
        return simple + level * ((1 - simple.sum(axis=1)) / level.sum(axis=1))[:, None]

    def describe(self) -> str:
        return f"{_SMOOTHNESS_WORDS[self.smoothness]} kriging"

    def nanoseconds(self, neighbors: int, axes: int) -> float:
        return neighbors**2 * (2 + axes / 12 + neighbors / 80)

    def solver(self, axes: int, neighbors: int) -> "Solver":
        from gmbl.committee.fits.local_kernels import Solver, krigings

        settings = np.array([*MATERN_FACTORS[self.smoothness], self.noise])
        shape = axes, neighbors, neighbors
        return Solver(krigings, np.empty((0, 2), np.int64), settings, shape, _EDGE)

    def check(self, schema: Schema) -> None:
        require(self.smoothness in MATERN_FACTORS, "smoothness")
        require(self.noise > 0, "noise")


@dataclass(frozen=True)
class LocalFit(Fit):
    """With a `trend`, the local model fits what that leaves over."""

    kind = "local"
    numpy_slowdown = 12.0
    metric: Metric
    neighbors: int
    model: LocalModel
    trend: Trend | None = None

    @property
    def inputs(self) -> set[int]:
        return self.metric.inputs | (self.trend.inputs if self.trend else set())

    def on(self, schema: Schema) -> "FittedLocal":
        return FittedLocal(self, schema)

    def describe(self) -> str:
        words = (
            f"{self.model.describe()} of up to {self.neighbors} near rows{self.metric.describe()}"
        )
        return f"{words}, around {self.trend.describe()}" if self.trend else words

    def seconds(self, rows: int, queries: int, targets: int) -> float:
        axes, neighbors = len(self.metric.axes), min(self.neighbors, rows)
        curves = len(self.trend.basis.curves) if self.trend else 0
        query = (
            500 + min(rows, 100_000) * (1.5 + axes / 6) + self.model.nanoseconds(neighbors, axes)
        )
        return queries * (query + neighbors * (10 + axes + 2.5 * curves + targets / 2)) * 1e-9

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(0 < self.neighbors <= self.model.most_neighbors, "neighbors")
        terms = self.model.terms if isinstance(self.model, Polynomial) else ()
        require(all(0 <= axis < len(self.metric.axes) for term in terms for axis in term), "terms")


def tie_breakers(rows: Ints) -> Floats:
    """A tiny last coordinate. When more rows tie than there are neighbors, it picks among them
    evenly, where taking the first ones would be biased in a sorted file."""
    return 1e-4 * (rows * _GOLDEN % 1.0)


class Space:
    """Rows in a metric's coordinates. They are the first `size` columns of `points`."""

    def __init__(self, metric: Metric) -> None:
        self.metric, self.size = metric, 0
        self.points = np.empty((len(metric.axes) + 1, 0))
        self._tree: Any = None
        self._lock = threading.Lock()

    def extend(self, x: Floats, compiled: bool = False) -> None:
        if len(x) > self.points.shape[1]:
            grown = np.empty((len(self.points), len(x) + self.size // 2))
            grown[:, : self.size] = self.points[:, : self.size]
            self.points = grown
        for start in range(self.size, len(x), _PLACED_AT_ONCE):
            checkpoint()
            stop = min(start + _PLACED_AT_ONCE, len(x))
            self.points[:, start:stop] = self.locate(Queries(x[start:stop], compiled=compiled)).T
            self.points[-1, start:stop] = tie_breakers(np.arange(start, stop))
        self.size = len(x)

    def locate(self, queries: Queries) -> Floats:
        """(queries, axes + 1)"""
        if queries.rows is not None:
            return np.ascontiguousarray(self.points[:, queries.rows].T)
        if queries.compiled:
            return self.metric.locate(queries.x)
        located = np.zeros((len(queries.x), len(self.points)))
        located[:, :-1] = self.metric.place(queries.x).T
        return located

    def nearest(self, located: Floats, queries: Queries, count: int) -> Ints:
        """(queries, count): rows in no particular order, then -1 if too few are left."""
        if not queries.compiled:
            return self._nearest_in_numpy(located, queries, count)
        if self._wants_tree(queries):
            return self._nearest_in_tree(located, queries, count)
        own, exclusion = queries.rows, queries.exclusion
        return _kernels().nearest(self.points, self.size, located, own, exclusion, count)

    def _wants_tree(self, queries: Queries) -> bool:
        asked, built = max(queries.job_size, len(queries.x)), self._tree is not None
        if self.size > _TREE_ROWS:
            return built or asked >= _TREE_QUERIES
        return _excludes_only_own(queries) and (built or asked * self.size > _TREE_PAIRS)

    def neighborhood(self, located: Floats, near: Ints) -> tuple[Floats, Floats, Floats]:
        """Offsets, squared distances, and a taper without weights, which is 0 for absent rows."""
        present = near >= 0
        offsets = (np.moveaxis(self.points[:-1, near], 0, -1) - located[:, None, :-1]).copy()
        offsets[~present] = 0.0
        squares = (offsets**2).sum(axis=2)
        edge = np.where(present.all(axis=1), _EDGE[0] * squares.max(axis=1) + _EDGE[1], np.inf)
        return offsets, squares, present * (1 - squares / edge[:, None])

    def _nearest_in_numpy(self, located: Floats, queries: Queries, count: int) -> Ints:
        squares = np.zeros((len(located), self.size))
        for coordinates, at in zip(self.points[:, : self.size], located.T, strict=True):
            squares += (coordinates - at[:, None]) ** 2
        if queries.rows is not None:
            squares[~queries.exclusion.allows(queries.rows[:, None], np.arange(self.size))] = np.inf
        chosen = np.argpartition(squares, min(count, self.size) - 1, axis=1)[:, :count]
        found = np.full((len(located), count), -1)
        found[:, : self.size] = np.where(
            np.take_along_axis(squares, chosen, 1) < np.inf, chosen, -1
        )
        return found

    def _nearest_in_tree(self, located: Floats, queries: Queries, count: int) -> Ints:
        from gmbl.engine import kdtree

        with self._lock:
            if self._tree is None:
                self._tree = kdtree.GrowingTree(self.points[:, : self.size].T)
            elif len(self._tree) < self.size:
                self._tree = self._tree.grown(self.points[:, len(self._tree) : self.size].T)
        if queries.rows is None:
            return kdtree.nearest_unsorted(self._tree, located, count)
        if _excludes_only_own(queries):  # A row is its own nearest.
            near = kdtree.nearest_unsorted(self._tree, located, count + 1)
            near[np.arange(len(near)), (near == queries.rows[:, None]).argmax(axis=1)] = near[:, -1]
            return np.ascontiguousarray(near[:, :-1])
        return kdtree.nearest_other_rows(self._tree, queries.rows, count, queries.exclusion)[0]


def _excludes_only_own(queries: Queries) -> bool:
    exclusion = queries.exclusion
    return queries.rows is None or (exclusion.groups is None and not exclusion.ordered)


class FittedLocal(Fitted):
    def __init__(self, fit: LocalFit, schema: Schema) -> None:
        self.fit, self.space = fit, Space(fit.metric)
        self._trend = fit.trend.on(schema) if fit.trend else None
        self._of_thread = threading.local()

    def extend(self, x: Floats, targets: Floats, weight: Floats, compiled: bool = False) -> None:
        self.targets, self.weight = targets, weight
        self.space.extend(x, compiled)
        if self._trend:
            self._trend.extend(x, targets, weight, compiled)

    def weigh(self, queries: Queries) -> tuple[Ints, Floats]:
        """Each query's neighbors, and what each counts in its prediction; NaN if there are none."""
        located = self.space.locate(queries)
        near = self.space.nearest(located, queries, self.fit.neighbors)
        if queries.compiled:
            if (solver := getattr(self._of_thread, "solver", None)) is None:
                solver = self.fit.model.solver(len(self.fit.metric.axes), self.fit.neighbors)
                self._of_thread.solver = solver
            return near, solver.weights(self.space.points, self.weight, located, near)
        answered, result = (near >= 0).any(axis=1), np.full(near.shape, np.nan)
        offsets, squares, taper = self.space.neighborhood(located[answered], near[answered])
        taper *= self.weight[near[answered]]
        result[answered] = self.fit.model.weights(offsets, squares, taper)
        return near, result

    def nearby(self, queries: Queries, count: int) -> tuple[Ints, Floats, Floats]:
        """The nearest rows, their distances, and how much they count by distance and weight."""
        space, located, own = self.space, self.space.locate(queries), self.fit.neighbors
        near = space.nearest(located, queries, max(count, own))
        squares = np.where(near < 0, np.inf, space.neighborhood(located, near)[1])
        order = np.lexsort((near, squares))
        near, squares = np.take_along_axis(near, order, 1), np.take_along_axis(squares, order, 1)
        masses = np.zeros(near.shape)
        masses[:, :own] = self.fit.model.masses(*space.neighborhood(located, near[:, :own])[1:])
        masses = np.where(near < 0, 0.0, masses * self.weight[near])
        masses /= masses.max(axis=1, keepdims=True)
        return near[:, :count], np.sqrt(squares[:, :count]), masses[:, :count]

    def predict(self, queries: Queries) -> Floats:
        near, weights = self.weigh(queries)
        if self._trend and queries.rows is None and self._trend.has_residuals(near, queries):
            left = _weighted_rows(self._trend.residuals, near, weights, queries.compiled)
            return self._trend.predict(queries) + left  # the same, and quicker for many queries
        return self._predict(queries, near, weights)[0]

    def predict_and_probe(self, queries: Queries) -> tuple[Floats, Floats]:
        near, weights = self.weigh(queries)
        fitted, terms = self._predict(queries, near, weights)
        probed = (weights[:, None].astype(np.float32) @ probes(near, self.weight))[:, 0]
        return fitted, probed + terms @ self._trend.probe_coefficients if self._trend else probed

    def _predict(self, queries: Queries, near: Ints, weights: Floats) -> tuple[Floats, Any]:
        """Both fits are linear, so the local one may as well be taken off the trend's terms."""
        fitted = _weighted_rows(self.targets, near, weights, queries.compiled)
        if not self._trend:
            return fitted, None
        terms = self._trend.basis.terms_of(queries.x, queries.compiled)
        terms -= _weighted_rows(self._trend.terms, near, weights, queries.compiled)
        return fitted + self._trend.evaluate(terms, queries), terms


@cache
def _kernels() -> Any:
    """An import statement would take as long as a small fit."""
    from gmbl.committee.fits import local_kernels

    return local_kernels


def _weighted_rows(table: Floats, near: Ints, weights: Floats, compiled: bool) -> Floats:
    if compiled:
        return _kernels().weighted_rows(table, near, weights)
    return (weights[:, None] @ table[near])[:, 0]
