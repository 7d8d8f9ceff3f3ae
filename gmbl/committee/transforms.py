"""Output transforms: the scale on which a member fits, and the way back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema
from gmbl.family import LogScale, softmax

_SOFT_FLOOR = 0.02  # a fitted share of 0 rests on few rows, so it is not taken at its word


@dataclass(frozen=True)
class Transform(Part):
    """Outputs are fitted as they are."""

    kind = "identity"

    def forward(self, y: Floats) -> Floats:
        return y

    def inverse(self, fitted: Floats) -> Floats:
        return fitted

    def inverse_gradient(self, fitted: Floats) -> Floats:
        """The size of an error in the user's units, for each unit of error in the fit."""
        return np.ones(fitted.shape)

    def describe(self) -> str:
        return ""


@dataclass(frozen=True)
class Logarithm(Transform):
    """A log scale that is straight about each output's origin, and bends a unit away from it."""

    kind = "logarithm"
    origins: tuple[float, ...]
    units: tuple[float, ...]
    shift: float = 0.0  # of what is fitted, from the median up to the mean

    @classmethod
    def of(cls, y: Floats, scale: Floats) -> "Logarithm":
        """A log scale that starts at each output's short tail."""
        low, middle, high = y.min(axis=0), np.median(y, axis=0), y.max(axis=0)
        origins = np.where(y.mean(axis=0) >= middle, low, high)
        units = np.abs(middle - origins) + 0.01 * scale
        return cls(tuple(origins.tolist()), tuple(units.tolist()))

    @cached_property
    def scale(self) -> LogScale:
        return LogScale(np.subtract(self.origins, self.units), nearest=np.array(self.units))

    def forward(self, y: Floats) -> Floats:
        return self.scale.forward(y)

    def inverse(self, fitted: Floats) -> Floats:
        return self.scale.inverse(fitted + self.shift)

    def inverse_gradient(self, fitted: Floats) -> Floats:
        return self.scale.inverse_gradient(fitted)

    def describe(self) -> str:
        return ", on a log scale"

    def check(self, schema: Schema) -> None:
        require(not any(output.classes for output in schema.outputs), "transform")
        require(len(self.origins) == len(self.units) == len(schema.outputs), "origins")
        require(abs(self.shift) < 100, "shift")
        require(min(self.units) > 0, "units")


@dataclass(frozen=True)
class Softmax(Transform):
    """Fitted 0/1 columns v become probabilities, in proportion to

        exp(sharpness v) (clip(v, 0, 1) + 0.02)^power.

    The first factor suits a fit that ranks well but stays far from 0 and 1, the second one whose
    values are nearly probabilities already.
    """

    kind = "softmax"
    sharpness: float = 0.0
    power: float = 0.0

    @staticmethod
    def features(fitted: Floats) -> tuple[Floats, Floats]:
        """What `sharpness` and `power` multiply."""
        return fitted, np.log(np.minimum(np.maximum(fitted, 0), 1) + _SOFT_FLOOR)

    def inverse(self, fitted: Floats) -> Floats:
        values, logs = self.features(fitted)
        return softmax(self.sharpness * values + self.power * logs)

    def check(self, schema: Schema) -> None:
        require(len(schema.outputs) == 1 and schema.outputs[0].classes, "transform")
        require(0 <= self.sharpness <= 1e6 and 0 <= self.power <= 1e6, "sharpness")
