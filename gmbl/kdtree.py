"""The kd-tree by itself: nearest points and points within a radius, by Euclidean distance."""

import math
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gmbl.arrays import Floats, Ints
from gmbl.engine.kdtree import GrowingTree, Metric, make_metric, nearest_rows, rows_within
from gmbl.errors import GmblError

_LARGEST = 1e300  # beyond it, a distance could overflow


class KDTree:
    """An index of points, one a row, which it copies. Rows are numbered from 0 as they are added.

    Added points wait beside the tree until a new one is cheaper, so an addition costs little.
    """

    def __init__(self, points: ArrayLike) -> None:
        table = _as_numbers(points, "points")
        if table.ndim != 2 or table.shape[1] == 0:
            raise GmblError(
                f"points must be a table with one point a row, not of shape {table.shape}; "
                "for points on a line, use points.reshape(-1, 1)"
            )
        self.dimensions = table.shape[1]
        self._tree = GrowingTree(table[:0])
        self._largest = 0.0
        self.add(table)

    def __len__(self) -> int:
        return len(self._tree)

    def __repr__(self) -> str:
        return f"KDTree({len(self)} points, {self.dimensions} dimensions)"

    def add(self, points: ArrayLike) -> None:
        """Add one point, or a table of them."""
        table, largest, _ = self._as_table(points, "points")
        self._tree = self._tree.grown(table, metric=self._metric(largest))
        self._largest = largest

    def nearest(self, queries: ArrayLike, k: int = 1) -> tuple[Ints, Floats]:
        """The rows of the k nearest points and their distances, nearest first.

        Both are (queries, k) for a table of queries, and (k,) for one. With fewer than k points,
        all are returned. Of points tied at the k-th distance, any may be.
        """
        if not isinstance(k, Integral) or k < 1:
            raise GmblError(f"k must be a whole number of 1 or more, not {k!r}")
        table, largest, single = self._as_table(queries, "queries")
        metric = self._metric(largest)
        rows, distances = nearest_rows(self._tree_for(table), table, min(k, len(self)), metric)
        np.sqrt(distances, out=distances)
        distances /= metric.scales[0]
        return (rows[0], distances[0]) if single else (rows, distances)

    def within(self, queries: ArrayLike, radius: float) -> tuple[Any, Any]:
        """The rows of the points at most `radius` away and their distances, nearest first.

        Two arrays for one query; for a table of queries, two lists with an array for each.
        """
        if not isinstance(radius, Real) or not float(radius) >= 0:
            raise GmblError(f"the radius must be a number of 0 or more, not {radius!r}")
        table, largest, single = self._as_table(queries, "queries")
        metric = self._metric(largest)
        scale = float(metric.scales[0])
        limit = float(radius) * scale * (1 + 1e-12)  # the distances as returned decide, below
        pieces = rows_within(self._tree_for(table), table, limit * limit + 1e-300, metric)
        nothing = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
        askers, rows, squares = map(np.concatenate, zip(nothing, *pieces, strict=True))
        distances = np.sqrt(squares) / scale
        order = np.lexsort((rows, distances, askers))
        order = order[distances[order] <= radius]
        askers, rows, distances = askers[order], rows[order], distances[order]
        if single:
            return rows, distances
        spans = list(pairwise(np.searchsorted(askers, np.arange(len(table) + 1))))
        return [rows[a:b] for a, b in spans], [distances[a:b] for a, b in spans]

    def _tree_for(self, queries: Floats) -> GrowingTree:
        self._tree = tree = self._tree.grown(queries[:0], len(queries))
        return tree

    def _metric(self, largest: float) -> Metric:
        """Scaled by a power of two, which is exact, so that squares work in any units."""
        exponent = max(math.frexp(largest)[1], -1000)
        return make_metric(np.full(self.dimensions, math.ldexp(1.0, -exponent)))

    def _as_table(self, points: ArrayLike, name: str) -> tuple[Floats, float, bool]:
        """The table, the largest size of a number in it or stored, and if it was one point."""
        given = _as_numbers(points, name)
        table = np.atleast_2d(given)
        if table.ndim != 2 or table.shape[1] != self.dimensions:
            raise GmblError(
                f"{name} must be one point or a table of them, each of {self.dimensions} "
                f"numbers, not of shape {given.shape}"
            )
        largest = max(table.max(initial=0.0), -table.min(initial=0.0))
        if not largest <= _LARGEST:
            row, column = np.argwhere(~(abs(table) <= _LARGEST))[0]
            raise GmblError(
                f"{name} must be finite and within {_LARGEST} of 0, but row {row}, "
                f"column {column} is {table[row, column]}"
            )
        return table, max(largest, self._largest), given.ndim < 2


def _as_numbers(points: ArrayLike, name: str) -> Floats:
    try:
        if np.iscomplexobj(points):
            raise TypeError("these are complex")
        if isinstance(points, np.ma.MaskedArray):
            return np.ma.filled(points.astype(np.float64), np.nan)
        return np.asarray(points, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise GmblError(f"{name} must be real numbers, in rows of one length: {error}") from error
