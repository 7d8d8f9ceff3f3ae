"""Coded units: a numeric factor's LO:HI becomes -1:1, on its log scale if it has one."""

import math
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Bools, Floats
from gresp.space import DesignSpace, Factor

_ROUNDING = 0.1  # A run this near an equality, in coded units, misses it only by rounding.
_MOSTLY = 0.75


@dataclass(frozen=True)
class CodedAxis:
    """A numeric factor. coded = (value or its logarithm - centre) / half."""

    factor: Factor
    column: int  # in the space
    centre: float
    half: float
    log: bool

    def encode(self, values: Floats) -> Floats:
        return ((np.log(values) if self.log else values) - self.centre) / self.half

    def decode(self, coded: Floats) -> Floats:
        values = self.centre + self.half * coded
        with np.errstate(over="ignore"):
            return np.exp(values) if self.log else values


@dataclass(frozen=True)
class Coding:
    """The numeric factors, and the study's equalities as `normals @ coded = offsets`."""

    axes: list[CodedAxis]
    normals: Floats
    offsets: Floats

    @classmethod
    def of(cls, space: DesignSpace, settings: Floats) -> "Coding":
        equalities = [rule for rule in space.constraints if rule.relation == "="]
        mixed = {name for rule in equalities for name in rule.weights}
        axes = [
            # An equality is a plane only on linear scales.
            _axis(factor, column, settings[:, column], factor.log and factor.name not in mixed)
            for column, factor in enumerate(space.factors)
            if not factor.categorical
        ]
        weights = np.reshape(
            [[rule.weights.get(axis.factor.name, 0.0) for axis in axes] for rule in equalities],
            (len(equalities), len(axes)),
        )
        normals = weights * [axis.half for axis in axes]
        offsets = [rule.limit for rule in equalities] - weights @ [axis.centre for axis in axes]
        lengths = np.linalg.norm(normals, axis=1)
        return cls(axes, normals / lengths[:, None], offsets / lengths)

    @property
    def names(self) -> list[str]:
        return [axis.factor.name for axis in self.axes]

    def encode(self, settings: Floats) -> Floats:
        coded = [axis.encode(settings[:, axis.column]) for axis in self.axes]
        return np.reshape(coded, (len(self.axes), len(settings))).T

    def equalities_kept(self, settings: Floats) -> tuple[Bools, Bools]:
        """Which equalities most of these runs keep to, and which runs keep to all of those.

        Any other equality restricts the search, but not a fit.
        """
        near = np.abs(self.encode(settings) @ self.normals.T - self.offsets) <= _ROUNDING
        kept = near.mean(axis=0) >= _MOSTLY
        return kept, np.asarray(near[:, kept].all(axis=1))

    def decode(self, coded: Floats, others: Floats) -> Floats:
        """One setting. Categories and held factors are taken from the setting `others`."""
        setting = others.copy()
        for axis, value in zip(self.axes, coded, strict=True):
            if axis.factor.free:
                setting[axis.column] = axis.decode(value)
        return setting


def _axis(factor: Factor, column: int, values: Floats, log: bool) -> CodedAxis:
    low, high = (factor.low, factor.high) if factor.free else (values.min(), values.max())
    if log:
        low, high = math.log(low), math.log(high)
    return CodedAxis(factor, column, (low + high) / 2, (high - low) / 2 or 1.0, log)
