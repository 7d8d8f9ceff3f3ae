"""The settings that a study allows, and how to draw some."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.errors import GmblError
from gresp.space.factor import Factor, LinearConstraint
from gresp.space.polytope import Polytope

MOST_CONSTRAINTS = 1000
_TIDY_DIGITS = 4
_SOLVED_SAMPLES = 24


class Space:
    """Factors and constraints. Raises `GmblError` if no setting keeps to them all."""

    def __init__(self, factors: Sequence[Factor], constraints: Sequence[LinearConstraint] = ()):
        if len(constraints) > MOST_CONSTRAINTS:
            raise GmblError(
                f"The study has {len(constraints):,} constraints on its factors, and the limit is "
                f"{MOST_CONSTRAINTS:,}. Leave out those that the others imply."
            )
        self.factors = tuple(factors)
        self.constraints = tuple(constraints)
        self.names = tuple(factor.name for factor in factors)
        self.free = np.array([factor.free for factor in factors], bool)
        self.categorical = np.array([factor.categorical for factor in factors], bool)
        numeric = {factor.name for factor in factors if not factor.categorical}
        for constraint in constraints:
            if unknown := sorted(set(constraint.weights) - numeric):
                raise GmblError(f'"{constraint}" names {unknown[0]}, which is no numeric factor.')
        self.polytope = Polytope(self.factors, self.constraints)
        if constraints:
            self.sample(1, np.random.default_rng(0))

    @property
    def dimension(self) -> int:
        """In how many independent ways proposals can differ."""
        return int((self.free & ~self.polytope.involved).sum()) + len(self.polytope.directions())

    def from_unit(self, unit: Floats) -> Floats:
        """Points of the unit cube as settings, which may still need `repair`."""
        return np.column_stack([f.from_unit(unit[:, i]) for i, f in enumerate(self.factors)])

    def to_unit(self, settings: Floats) -> Floats:
        return np.column_stack([f.to_unit(settings[:, i]) for i, f in enumerate(self.factors)])

    def feasible(self, settings: Floats) -> Bools:
        """Which rows keep to every bound, step, choice and constraint. Blocks are not checked."""
        close = np.abs(self._snap(settings) - settings) <= 1e-9 * self.polytope.span
        blocks = np.array([factor.block for factor in self.factors])
        return np.all(close | blocks, axis=1) & self.polytope.holds(settings)

    def repair(self, settings: Floats) -> tuple[Floats, Bools]:
        """Feasible settings near these, and for which rows one was found."""
        if not self.constraints:
            return self._snap(settings), np.ones(len(settings), bool)
        low, span = self.polytope.low, self.polytope.span
        settings = self._snap(self.polytope.repair(np.clip(settings, low, low + span)))
        return settings, self.polytope.holds(settings)

    def tidy(self, settings: Floats) -> Floats:
        """Feasible settings without the digits that nobody could set, where constraints allow."""
        rounded = settings.copy()
        for column, factor in enumerate(self.factors):
            if factor.free and not factor.discrete:
                rounded[:, column] = [_round(factor, value) for value in settings[:, column]]
        if self.constraints:
            stepped = Polytope([_finely_stepped(f) for f in self.factors], self.constraints)
            rounded = np.where(self.polytope.involved, stepped.repair(settings), rounded)
        return np.where(self.feasible(rounded)[:, None], rounded, settings)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Feasible settings at random. They repeat where there are few."""
        drawn = self.from_unit(rng.random((max(count, 256), len(self.factors))))
        settings, found = self.repair(drawn)
        if not found.any():
            settings = self._solve(min(count, _SOLVED_SAMPLES), rng)
        elif self.constraints:
            # Repair piles points on the boundary, so most of those are drawn again from inside.
            again = ~self.polytope.holds(drawn) & (rng.random(len(drawn)) < 0.8)
            inside = self.polytope.walk(drawn, settings[found].mean(axis=0), rng)
            inside, found_inside = self.repair(inside)
            again &= found_inside
            settings = np.where(again[:, None], inside, settings)[found | again]
        return np.resize(settings, (count, len(self.factors)))

    def distances(self, first: Floats, second: Floats) -> Floats:
        """(first, second): distances on the unit cube. Two levels of a category are 1 apart."""
        squares = np.zeros((len(first), len(second)))
        for column in np.flatnonzero(self.free):
            factor, ours, theirs = self.factors[column], first[:, column], second[:, column]
            if factor.categorical:
                squares += ours[:, None] != theirs
            else:
                squares += (factor.to_unit(ours)[:, None] - factor.to_unit(theirs)) ** 2
        return np.sqrt(squares)

    def _snap(self, settings: Floats) -> Floats:
        return np.column_stack([f.snap(settings[:, i]) for i, f in enumerate(self.factors)])

    def _solve(self, count: int, rng: np.random.Generator) -> Floats:
        solved = []
        for cost in rng.standard_normal((count, len(self.factors))):
            if (solution := self.polytope.solve(cost)) is None:
                break
            solved.append(solution)
        settings, found = self.repair(np.reshape(solved, (-1, len(self.factors))))
        if not found.any():
            rules = " and ".join(f'"{constraint}"' for constraint in self.constraints)
            steps = any(f.discrete and not f.categorical for f in self.factors)
            limits = "bounds and steps" if steps else "bounds"
            raise GmblError(
                f"No setting within the factors' {limits} satisfies {rules}. "
                f"Loosen a constraint or change the {limits}."
            )
        return settings[found]


def _tidy_decimals(size: float) -> int:
    return _TIDY_DIGITS - math.floor(math.log10(size))


def _round(factor: Factor, value: float) -> float:
    span = factor.high - factor.low
    rounded = round(float(value), _tidy_decimals(min(value, span) if factor.log else span))
    return value if value in (factor.low, factor.high) else rounded + 0.0


def _finely_stepped(factor: Factor) -> Factor:
    if factor.discrete or not factor.free:
        return factor
    span = factor.high - factor.low
    decimals = _tidy_decimals(min(factor.low, span) if factor.log else span)
    return replace(factor, step=float(f"1e{-decimals}"))
