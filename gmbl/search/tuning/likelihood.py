"""Tuning kriging by the restricted likelihood, which on few rows is steadier than leave-one-out.

Each step takes a block of neighboring rows, with a mean of its own. Small data are one block.
"""

from itertools import product

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.copies import copy_groups
from gmbl.engine.runtime.workers import checkpoint
from gmbl.engine.tuned.direct import matern_factors
from gmbl.model.committee import Kriging
from gmbl.search.tuning.adam import Adam
from gmbl.search.tuning.parameters import Parameters

_FEWEST_STEPS = 40
# Fine detail and noise are rival explanations, and a descent stays with the one that it starts at.
_STARTS = tuple(product((0.0, 1.2, 2.4), (-1.0, 0.0, 1.0)))  # width and shape


class Block:
    """Rows under one kriging model. `points` is (axes, rows)."""

    def __init__(self, points: Floats, targets: Floats, fit: Kriging) -> None:
        self._points, self._noise = points - points.mean(axis=1, keepdims=True), fit.noise
        norms = (self._points**2).sum(axis=0)
        distances = np.sqrt((norms[:, None] + norms - 2 * self._points.T @ self._points).clip(0))
        (a, b), decay = matern_factors(fit.smoothness), np.exp(-np.minimum(distances, 100))
        self._matrix = (1 + distances * (a + b * distances)) * decay + fit.noise * np.eye(
            len(norms)
        )
        self._by_square = (2 * b - a - b * distances) * decay / 2  # of a smooth correlation
        inverse = np.linalg.inv(self._matrix)
        level = inverse.sum(axis=1)
        self._certainty = level.sum()  # of the mean
        self._inverse = inverse - np.outer(level, level / self._certainty)
        self._duals = self._inverse @ targets
        variances = (self._duals * targets).sum(axis=0) / max(len(norms) - 1, 1)
        self.variances = np.maximum(variances, 1e-30)  # the most likely, for each output

    def loss(self) -> float:
        """Minus the log likelihood, averaged over the outputs, up to a constant."""
        volume = np.linalg.slogdet(self._matrix)[1] + np.log(self._certainty)
        return float(volume + (len(self._matrix) - 1) * np.log(self.variances).mean()) / 2

    def slopes(self, variances: Floats) -> tuple[Floats, float]:
        """Its derivatives by the points and by the log of the noise, with these variances."""
        by_matrix = (self._inverse - self._duals / (variances * len(variances)) @ self._duals.T) / 2
        by_squares = by_matrix * self._by_square
        by_points = 4 * (self._points * by_squares.sum(axis=1) - self._points @ by_squares)
        return by_points, float(self._noise * by_matrix.trace())


def maximize_likelihood(
    parameters: Parameters, x: Floats, targets: Floats, steps: int, random: np.random.Generator
) -> None:
    """Tune `parameters` in place."""
    # Copies of a row would pass for repeats without any noise.
    rows = np.unique(copy_groups([*x.T, *targets.T]), return_index=True)[1]
    size, steps = min(len(rows), parameters.design.reach), max(steps, _FEWEST_STEPS)

    def around(centre: int) -> tuple[Ints, Block]:
        checkpoint()
        points, fit = parameters.points()[:-1], parameters.fit()
        assert isinstance(fit, Kriging)
        squares = ((points[:, rows] - points[:, [centre]]) ** 2).sum(axis=0)
        near = rows[np.argsort(squares, kind="stable")[:size]]
        return near, Block(points[:, near], targets[near], fit)

    def start_at(start: tuple[float, float]) -> float:
        parameters.block["width"][:], parameters.block["shape"][:] = start
        return around(rows[0])[1].loss()

    start_at(min(_STARTS, key=start_at))
    adam, variances = Adam(parameters.steps, steps), np.zeros(targets.shape[1])
    for step in range(steps):
        near, block = around(random.choice(rows))
        variances += (0.5 if step and size < len(rows) else 1.0) * (block.variances - variances)
        by_points, by_settings = np.zeros((len(parameters.axes), len(x))), np.zeros(3)
        by_points[:, near], by_settings[2] = block.slopes(np.maximum(variances, 1e-30))
        gradient = parameters.gradient(by_points, by_settings) / size
        prior = parameters.firmness * parameters.vector / len(rows)
        parameters.vector += adam.step(gradient + prior)
