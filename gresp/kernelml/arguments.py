"""What the user gives to KernelML, checked: the options, and what each callback returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gresp.kernelml.batch import Floats
from gresp.kernelml.data import KernelMLData

Callback = Callable[..., Any]

CYCLES, CYCLES_AFTER_RUNAWAY = 20, 80  # unless a number is given
LARGEST = 1e100  # keeps squares finite when a loss has no bottom


@dataclass(frozen=True)
class CycleSettings:
    """What the cycles of a realization need to know. `None` means no limit, or the default."""

    number_of_cycles: int | None
    update_volume: int
    update_volatility: float
    update_magnitude: float | None
    analyze_n_parameters: int | None
    convergence_z_score: float
    min_loss_per_change: float | None

    def __post_init__(self) -> None:
        if self.number_of_cycles is not None:
            check_count("number_of_cycles", self.number_of_cycles)
        check_count("update_volume", self.update_volume, least=0)
        check_amount("update_volatility", self.update_volatility, most=1e9)
        check_amount("convergence_z_score", self.convergence_z_score, zero=True)
        if self.update_magnitude is not None:
            check_amount("update_magnitude", self.update_magnitude)
        if self.analyze_n_parameters is not None:
            check_count("analyze_n_parameters", self.analyze_n_parameters)
        if self.min_loss_per_change is not None:
            check_amount("min_loss_per_change", self.min_loss_per_change, zero=True)

    def most_cycles(self, ran_away: bool) -> int:
        return self.number_of_cycles or (CYCLES_AFTER_RUNAWAY if ran_away else CYCLES)

    def elite(self, candidates: int) -> int:
        """How many of a batch's candidates enter the history and shape the next batch."""
        return min(candidates, self.analyze_n_parameters or math.ceil(candidates / 4))


def check_count(name: str, value: int, least: int = 1) -> int:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_amount(name: str, value: float, zero: bool = False, most: float = math.inf) -> float:
    if not isinstance(value, Real) or not (value > 0 or (zero and value == 0)):
        raise ValueError(
            f"{name} must be {'0 or ' if zero else ''}a positive number, not {value!r}"
        )
    if value > most:
        raise ValueError(f"{name} must be at most {most:g}, not {value!r}")
    return float(value)


def prior_box(low: ArrayLike, high: ArrayLike, parameters: int) -> tuple[Floats, Floats]:
    """The box's two corners, each given as one number or as one for each parameter."""
    corners = np.empty((2, parameters))
    for corner, name, given in zip(corners, ("low", "high"), (low, high), strict=True):
        values = np.asarray(given, dtype=float).ravel()
        if len(values) not in (1, parameters) or not np.isfinite(values).all():
            raise ValueError(
                f"prior_uniform_{name} must be one finite number or {parameters}, not {given!r}"
            )
        corner[:] = values
    if (corners[0] > corners[1]).any():
        raise ValueError(f"prior_uniform_low ({low!r}) is above prior_uniform_high ({high!r})")
    return corners[0], corners[1]


class BudgetSpent(Exception):
    """No evaluation is left."""


@dataclass
class CountedLoss:
    """The loss function behind its transform. It counts, and never loses the best point."""

    function: Callback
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
        returned = self.function(*self.rows, points.copy(), *self.args)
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
