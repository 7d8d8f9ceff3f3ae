"""A local fit's settings as one vector, in which 0 is a sensible start and a step is a ratio."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.tuned.axes import axis_basis
from gmbl.engine.tuned.space import tie_breakers
from gmbl.model.committee import Axis, Kriging, Local, Polynomial
from gmbl.search.tuning.design import Design

_MOST_SQUARES, _MOST_CROSSED, _MOST_TURNED = 20, 10, 12  # the leading axes get these
_SMOOTHNESS = {"rough": 0.5, "smooth": 2.5}
_NEIGHBOR = 8

# For each block of the vector: its step, and how firmly a prior holds it to 0.
_BLOCKS = {
    "width": (1.0, 0.1),  # all scales together
    "scales": (1.0, 1.0),
    "shape": (1.0, 0.3),  # growth and tail, or the noise
    "ridge": (2.0, 0.05),  # all ridges; those of squares; those of cross terms
    "ridges": (2.0, 0.3),  # those of each axis's terms
    "bends": (0.5, 5.0),  # each slope of each axis
    "turn": (0.15, 30.0),
}


def rounded(values: Iterable[float]) -> tuple[float, ...]:
    """Six digits are more than tuning can tell, and keep a model file short."""
    return tuple(float(f"{value:.6g}") for value in values)


class Parameters:
    """Call `points()` after each change of `vector`: `fit` and `gradient` use what it works out."""

    def __init__(self, design: Design, axes: list[Axis], x: Floats) -> None:
        self.design, self.axes = design, axes
        count, knots = len(axes), max(len(axis.slopes) for axis in axes)
        self._bases = np.zeros((count, knots, len(x)))
        self._slopes = np.zeros((count, knots))
        for index, axis in enumerate(axes):
            basis, slopes = axis_basis(x, axis), np.array(axis.slopes)
            slopes /= (slopes @ basis).std() if axis.level is None else 0.5
            self._slopes[index, : len(slopes)] = slopes
            self._bases[index, : len(slopes)] = slopes[:, None] * basis
        self._bendable = (self._slopes > 0) & (self._slopes[:, min(2, knots - 1), None] > 0)
        self._bendable &= knots > 2
        self._terms = self._choose_terms()
        self._axes_of_terms = np.zeros((len(self._terms), count))
        self._kinds_of_terms = np.zeros((len(self._terms), 3))
        for index, term in enumerate(self._terms):
            np.add.at(self._axes_of_terms[index], list(term), 1)
            self._kinds_of_terms[index] = 1, term == (term[0], term[0]), len(set(term)) == 2
        self._turned = min(count, _MOST_TURNED) * design.turned

        sizes = [1, count, 2, 3, count, count * knots, self._turned**2]
        self.vector, self._gradient = np.zeros((2, sum(sizes)))
        self.steps, self.firmness = np.repeat(list(_BLOCKS.values()), sizes, axis=0).T
        cuts = np.cumsum(sizes)[:-1]
        self.block = dict(zip(_BLOCKS, np.split(self.vector, cuts), strict=True))
        self._by = dict(zip(_BLOCKS, np.split(self._gradient, cuts), strict=True))
        self._points = np.vstack([np.empty((count, len(x))), tie_breakers(np.arange(len(x)))])
        self._first_scale = (0.5 if design.fit in _SMOOTHNESS else 1.0) * min(1, (8 / count) ** 0.5)

    def _choose_terms(self) -> tuple[tuple[int, ...], ...]:
        fit, numbers = self.design.fit, range(len(self.axes))
        terms: list[tuple[int, ...]] = []
        if fit in ("linear", "squares", "quadratic"):
            terms += [(i,) for i in numbers]
        if fit in ("squares", "quadratic"):
            terms += [(i, i) for i in numbers[:_MOST_SQUARES] if len(self.axes[i].knots) > 2]
        if fit == "quadratic":
            pairs = combinations(numbers[:_MOST_CROSSED], 2)
            terms += [(i, j) for i, j in pairs if self.axes[i].input != self.axes[j].input]
        return tuple(terms)

    def points(self) -> Floats:
        """(axes + 1, rows), as in a `Space`."""
        bends = self.block["bends"].reshape(self._slopes.shape)
        self._stretch = np.exp(bends)
        self._scales = self._first_scale * np.exp(self.block["width"] + self.block["scales"])
        self._unturned = (self._stretch[:, None] @ self._bases)[:, 0]
        turned = self._mixing() @ self._unturned if self._turned else self._unturned
        np.multiply(turned, self._scales[:, None], out=self._points[:-1])
        return self._points

    def _mixing(self) -> Floats:
        mixing, size = np.eye(len(self.axes)), self._turned
        mixing[:size, :size] += self.block["turn"].reshape(size, size)
        return mixing

    def fit(self) -> Polynomial | Kriging:
        first, second = np.exp(self.block["shape"]).tolist()
        if self.design.fit in _SMOOTHNESS:
            return Kriging(_SMOOTHNESS[self.design.fit], max(0.05 * first * second, 1e-8))
        # A ridge grows with its axes' scales, so that those change only the distance.
        by_axis = self._axes_of_terms @ (self.block["ridges"] + 2 * np.log(self._scales))
        ridges = 0.1 * np.exp(self._kinds_of_terms @ self.block["ridge"] + by_axis)
        return Polynomial(self._terms, tuple(ridges.tolist()), _NEIGHBOR, 0.3 * first, 0.1 * second)

    def gradient(self, by_points: Floats, by_settings: Floats) -> Floats:
        """The chain rule, from the derivatives that the engine gives to those by `vector`."""
        by = self._by
        by["scales"][:] = np.einsum("ar,ar->a", by_points, self._points[:-1])
        if self.design.fit in _SMOOTHNESS:
            by["shape"][:] = by_settings[2]
        else:
            by["shape"][:] = by_settings[1:3]
            by["ridge"][:] = by_settings[3:] @ self._kinds_of_terms
            by["ridges"][:] = by_settings[3:] @ self._axes_of_terms
            by["scales"] += 2 * by["ridges"]
        by["width"][:] = by["scales"].sum()
        by_unturned = by_points * self._scales[:, None]
        if size := self._turned:
            by_turn = by_unturned[:size] @ self._unturned[:size].T
            by["turn"][:] = (by_turn * (1 - np.eye(size))).ravel()
            by_unturned = self._mixing().T @ by_unturned
        by_bends = (self._bases @ by_unturned[:, :, None])[:, :, 0] * self._stretch
        # Stretching a whole axis is its scale's job.
        mean = by_bends.sum(axis=1) / np.maximum(self._bendable.sum(axis=1), 1)
        by["bends"][:] = ((by_bends - mean[:, None]) * self._bendable).ravel()
        return self._gradient

    def local(self) -> Local:
        """The settings as they stand."""
        self.points()
        fit, slopes, mixing = self.fit(), self._slopes * self._stretch, []
        if self._turned:
            mixing = [rounded(row) for row in self._mixing() * self._scales[:, None]]
        else:
            slopes = slopes * self._scales[:, None]
        axes = [
            replace(axis, slopes=rounded(row[: len(axis.slopes)]))
            for axis, row in zip(self.axes, slopes, strict=True)
        ]
        if isinstance(fit, Polynomial):
            fit = replace(fit, ridges=rounded(fit.ridges))
        return Local(tuple(axes), self.design.reach, fit, tuple(mixing))
