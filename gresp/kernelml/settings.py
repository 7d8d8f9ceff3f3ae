"""The options of one call of `optimize`, checked."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from gresp.kernelml.batch import Floats


@dataclass(frozen=True)
class Settings:
    """What the cycles of a realization need to know. `None` means no limit, or the default."""

    number_of_cycles: int
    update_volume: int
    update_volatility: float
    update_magnitude: float | None
    analyze_n_parameters: int | None
    convergence_z_score: float
    min_loss_per_change: float | None

    def __post_init__(self) -> None:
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

    def elite(self, candidates: int) -> int:
        """How many of a batch's candidates enter the history and shape the next batch."""
        return min(candidates, self.analyze_n_parameters or math.ceil(candidates / 4))


def check_count(name: str, value: int, least: int = 1) -> int:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_amount(name: str, value: float, zero: bool = False, most: float = math.inf) -> float:
    if not isinstance(value, Real) or not (value > 0 or (zero and value == 0)):
        raise ValueError(f"{name} must be {'0 or ' * zero}a positive number, not {value!r}")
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
