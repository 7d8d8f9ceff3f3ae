"""Calls the user's functions, checks what they return, and never loses the best point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gresp.kernelml.batch import Floats
from gresp.kernelml.data import KernelMLData

Callback = Callable[..., Any]

LARGEST = 1e100  # keeps squares finite when a loss has no bottom


class BudgetSpent(Exception):
    """No evaluation is left."""


@dataclass
class Objective:
    loss: Callback
    transform: Callback | None
    rows: tuple[Any, Any]  # X and y
    args: tuple[Any, ...]
    data: KernelMLData
    last_evaluation: int  # the count at which the budget ends

    def score(self, candidates: Floats) -> tuple[Floats, Floats]:
        """The candidates made legal, and their losses, in the order given."""
        data = self.data
        left = self.last_evaluation - data.number_of_evaluations
        if left <= 0:
            raise BudgetSpent
        points = self.legal(candidates[:, :left].clip(-LARGEST, LARGEST))
        losses = self.losses(points)
        if not np.isfinite(points).all():
            broken = ~np.isfinite(points).all(axis=0)
            points, losses[broken] = np.where(broken, 0.0, points), np.inf
        best = losses.argmin()
        if losses[best] < data.best_loss or np.isnan(data.best_weight_vector[0]):
            data.best_weight_vector, data.best_loss = points[:, best].copy(), float(losses[best])
            data.number_of_updates += 1
        if left < candidates.shape[1]:
            raise BudgetSpent
        return points, losses

    def losses(self, points: Floats) -> Floats:
        """The losses of points that are legal already. NaN and both infinities become +inf."""
        count = points.shape[1]
        # Callbacks get copies, since they may write to them.
        returned = self.loss(*self.rows, points.copy(), *self.args)
        losses = _numbers("loss_calculation_fcn", returned, f"({count},)")
        if losses.size != count or losses.squeeze().ndim > 1:
            raise _wrong_shape("loss_calculation_fcn", losses, f"({count},)")
        self.data.number_of_evaluations += count
        return np.where(np.isfinite(losses), losses, np.inf).ravel()

    def legal(self, candidates: Floats) -> Floats:
        if self.transform is None:
            return candidates
        returned = self.transform(candidates.copy(), *self.args)
        points = _numbers("parameter_transform_fcn", returned, candidates.shape)
        if points.shape != candidates.shape:
            raise _wrong_shape("parameter_transform_fcn", points, candidates.shape)
        return points


def sample(name: str, sampler: Callback, data: KernelMLData) -> Floats:
    expected = f"({data.number_of_parameters}, n)"
    points = _numbers(name, sampler(data), expected)
    if points.ndim != 2 or len(points) != data.number_of_parameters or not points.size:
        raise _wrong_shape(name, points, expected)
    return points


def _numbers(name: str, returned: Any, expected: object) -> Floats:
    problem = f"{name} must return numbers of shape {expected}"
    if returned is None:
        raise ValueError(f"{problem}, but returned None")
    try:
        return np.array(returned, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{problem}: {error}") from error


def _wrong_shape(name: str, returned: Floats, expected: object) -> ValueError:
    return ValueError(f"{name} returned shape {returned.shape}, expected {expected}")
