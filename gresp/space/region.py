"""The settings that a study allows, and how to draw some.

A setting is feasible if it keeps to each factor's own values and to the linear constraints, meets
no exclusion, and has one of the candidates' rows in the factors that those list. A factor that does
not apply to a setting *rests* at a fixed value there, so that arrays have no gaps and two settings
that mean the same are equal.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.errors import GmblError
from gresp.space.chunks import in_chunks
from gresp.space.conditions import Comparison, Condition, names_in
from gresp.space.factor import Factor, LinearConstraint
from gresp.space.polytope import Polytope

MOST_CONSTRAINTS = 1000
_MOST_COMBINATIONS = 20_000  # that are worth going through one by one
_TIDY_DIGITS = 4
_SOLVED_SAMPLES = 24
_DRAWS = 30


class DesignSpace:
    """Factors and the rules on them. Raises `GmblError` if no setting keeps to them all.

    `exclusions` are by the text that the user wrote. `only_if` has, by factor, where it applies.
    `candidates` has a column for some or all of the factors, NaN where one does not apply; the
    rows that break another rule are dropped.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        constraints: Sequence[LinearConstraint] = (),
        exclusions: Mapping[str, Condition] | None = None,
        only_if: Mapping[str, Condition] | None = None,
        candidates: Mapping[str, Floats] | None = None,
    ):
        self.factors = tuple(factors)
        self.constraints = tuple(constraints)
        self.exclusions = dict(exclusions or {})
        self.only_if = _parents_first(only_if or {})
        if (rules := len(constraints) + len(self.exclusions)) > MOST_CONSTRAINTS:
            raise GmblError(
                f"The study has {rules:,} constraints on its factors, and the limit is "
                f"{MOST_CONSTRAINTS:,}. Leave out those that the others imply."
            )
        self.names = tuple(factor.name for factor in factors)
        self.free = np.array([factor.free for factor in factors], bool)
        self.categorical = np.array([factor.categorical for factor in factors], bool)
        self.listed = np.array([name in (candidates or ()) for name in self.names], bool)
        numeric = {factor.name for factor in factors if not factor.categorical}
        for constraint in constraints:
            if unknown := sorted(set(constraint.weights) - numeric):
                raise GmblError(f'"{constraint}" names {unknown[0]}, which is no numeric factor.')
        self.polytope = Polytope(self.factors, self.constraints)
        # In the middle, where it adds no trend to a fit; as a part of a sum, as near 0 as may be.
        middle = self.from_unit(np.full((1, len(factors)), 0.5))
        self._resting = self._snap(np.where(self.polytope.involved, 0, middle))[0]
        # Whole settings, of which only the `listed` columns count.
        self.candidates = None if candidates is None else self._allowed(candidates)
        if constraints or exclusions:
            self.sample(1, np.random.default_rng(0))

    def with_factors(self, factors: Sequence[Factor]) -> "DesignSpace":
        """The same rules for these factors, which are its own with other scales or bounds."""
        listing = None
        if self.candidates is not None:
            listing = {self.names[i]: self.candidates[:, i] for i in np.flatnonzero(self.listed)}
        return DesignSpace(factors, self.constraints, self.exclusions, self.only_if, listing)

    def holding(self, names: Collection[str], setting: Floats) -> "DesignSpace":
        """With these factors held at their values in this feasible setting."""

        def held(factor: Factor, value: float) -> Factor:
            choices = (value,) if factor.categorical else ()
            return replace(factor, low=value, high=value, step=None, choices=choices)

        pairs = zip(self.factors, setting.tolist(), strict=True)
        return self.with_factors([held(f, value) if f.name in names else f for f, value in pairs])

    @property
    def dimension(self) -> int:
        """In how many independent ways proposals can differ."""
        return int((self.free & ~self.polytope.involved).sum()) + len(self.polytope.directions())

    @property
    def has_ranges(self) -> bool:
        """Whether some factor varies over a range, in steps or not, and not by a list or levels."""
        return any(
            f.free and not f.choices
            for f, i in zip(self.factors, self.listed, strict=True)
            if not i
        )

    @cached_property
    def every(self) -> Floats | None:
        """All feasible settings, if they are the candidates or are few enough to go through."""
        others = np.flatnonzero(self.free & ~self.listed)
        settings = self.polytope.low[None] if self.candidates is None else self.candidates
        combinations = len(settings) * math.prod(self.factors[i].count for i in others)
        if len(others) and combinations > _MOST_COMBINATIONS:
            return None
        for column in others:
            values = self.factors[column].values()
            settings = settings.repeat(len(values), axis=0)
            settings[:, column] = np.resize(values, len(settings))
        settings = distinct(self.rested(settings))
        return settings[self.polytope.holds(settings) & ~self.excluded(settings)]

    def from_unit(self, unit: Floats) -> Floats:
        """Points of the unit cube as settings, which may still need `repair`."""
        return np.column_stack([f.from_unit(unit[:, i]) for i, f in enumerate(self.factors)])

    def to_unit(self, settings: Floats) -> Floats:
        return np.column_stack([f.to_unit(settings[:, i]) for i, f in enumerate(self.factors)])

    def applies(self, settings: Floats) -> Bools:
        """(runs, factors): whether each factor has a meaning in each setting."""
        applies, columns = np.ones(settings.shape, bool), self._by_name(settings)
        for name, condition in self.only_if.items():
            applies[:, self.names.index(name)] = holds = condition.holds(columns)
            columns[name] = np.where(holds, columns[name], np.nan)
        return applies

    def rested(self, settings: Floats) -> Floats:
        """With each factor at its resting value where it does not apply."""
        if not self.only_if:
            return settings
        return np.where(self.applies(settings), settings, self._resting)

    def excluded(self, settings: Floats) -> Bools:
        return self._exclusions_met(settings).sum(axis=0) > 0

    def feasible(self, settings: Floats) -> Bools:
        """Which rows keep to every rule. Blocks are not checked."""
        allowed = self.rested(self._to_candidates(self._snap(settings)))
        close = np.abs(allowed - settings) <= 1e-9 * self.polytope.span
        blocks = np.array([factor.block for factor in self.factors])
        keeps_rules = self.polytope.holds(settings) & ~self.excluded(settings)
        return np.all(close | blocks, axis=1) & keeps_rules

    def repair(self, settings: Floats) -> tuple[Floats, Bools]:
        """Feasible settings near these, and for which rows one was found."""
        settings, found = self._repair(settings)
        met = self._exclusions_met(settings) & found
        if not met.any():
            return settings, found
        # Each comparison of an exclusion is a way out of it. The shortest that is feasible wins.
        ways = [
            (np.flatnonzero(rows), moved)
            for condition, rows in zip(self.exclusions.values(), met, strict=True)
            if rows.any()
            for comparison in condition.comparisons()
            for moved in self._around(comparison, settings[rows])
        ]
        owners, moved = map(np.concatenate, zip(*ways, strict=True))
        moved, works = self._repair(moved)
        works &= ~self.excluded(moved)
        owners, moved = owners[works], moved[works]
        gaps = self.to_unit(moved) - self.to_unit(settings[owners])
        order = np.argsort((np.where(self.categorical, gaps != 0, gaps) ** 2).sum(axis=1))
        rows, shortest = np.unique(owners[order], return_index=True)
        found &= ~met.any(axis=0)
        settings[rows], found[rows] = moved[order[shortest]], True
        return settings, found

    def tidy(self, settings: Floats) -> Floats:
        """Feasible settings without the digits that nobody could set, where constraints allow."""
        rounded, held = settings.copy(), self.listed | ~self.applies(settings)
        for column, factor in enumerate(self.factors):
            if factor.free and not factor.discrete:
                rounded[:, column] = [_round(factor, value) for value in settings[:, column]]
        if self.constraints:
            stepped = Polytope([_finely_stepped(f) for f in self.factors], self.constraints)
            rounded = np.where(self.polytope.involved, stepped.repair(settings, held), rounded)
        rounded = np.where(held, settings, rounded)
        return np.where(self.feasible(rounded)[:, None], rounded, settings)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Feasible settings at random. They repeat where there are few."""
        shape = (count, len(self.factors))
        if (self.exclusions or self.candidates is not None) and self.every is not None:
            if not len(self.every):
                raise self._nothing_left()
            return np.resize(self.every[rng.permutation(len(self.every))[:count]], shape)
        kept = np.empty((0, shape[1]))
        for _ in range(_DRAWS):
            drawn = self._draw(count, rng)
            kept = np.vstack([kept, drawn[~self.excluded(drawn)]])
            if len(kept) >= count or not self.exclusions:
                break
        if not len(kept):  # Only edges are left, which no draw hits.
            moved, found = self.repair(drawn)
            if not len(kept := moved[found]):
                raise self._nothing_left()
        return np.resize(kept, shape)

    def distances(self, first: Floats, second: Floats) -> Floats:
        """(first, second): distances on the unit cube. Two levels of a category are 1 apart."""
        return np.sqrt(self._squared_distances(first, second, self.free))

    def nearest_candidates(self, settings: Floats) -> Ints:
        """For each setting, a row of `candidates`."""
        candidates = self.candidates
        assert candidates is not None

        def nearest(chunk: Floats) -> Ints:
            return self._squared_distances(chunk, candidates, self.free & self.listed).argmin(1)

        known = self._candidate_rows
        rows = np.array([known.get(tuple(row), -1) for row in settings[:, self.listed].tolist()])
        if (others := rows < 0).any():
            rows[others] = in_chunks(nearest, settings[others], len(candidates))
        return rows.astype(int)

    @cached_property
    def _candidate_rows(self) -> dict[tuple[float, ...], int]:
        assert self.candidates is not None
        return {tuple(row): i for i, row in enumerate(self.candidates[:, self.listed].tolist())}

    def _squared_distances(self, first: Floats, second: Floats, columns: Bools) -> Floats:
        squares = np.zeros((len(first), len(second)))
        for column in np.flatnonzero(columns):
            factor, ours, theirs = self.factors[column], first[:, column], second[:, column]
            if factor.categorical:
                squares += ours[:, None] != theirs
            else:
                squares += (factor.to_unit(ours)[:, None] - factor.to_unit(theirs)) ** 2
        return squares

    def _by_name(self, settings: Floats) -> dict[str, Floats]:
        return dict(zip(self.names, settings.T, strict=True))

    def _exclusions_met(self, settings: Floats) -> Bools:
        """(exclusions, runs)"""
        if not self.exclusions:
            return np.zeros((0, len(settings)), bool)
        columns = self._by_name(np.where(self.applies(settings), settings, np.nan))
        return np.array([condition.holds(columns) for condition in self.exclusions.values()])

    def _allowed(self, candidates: Mapping[str, Floats]) -> Floats:
        """The candidates that are complete and that the listed factors allow."""
        columns = [candidates.get(factor.name, factor.low) for factor in self.factors]
        settings = self.rested(np.column_stack(np.broadcast_arrays(*columns)).astype(float))
        settings = distinct(settings[~np.isnan(settings).any(axis=1)])
        snapped = self._snap(settings)
        close = np.all(np.abs(snapped - settings) <= 1e-9 * self.polytope.span, axis=1)
        settings = snapped[close]
        if self.constraints:
            settings = settings[self.polytope.holds(self.polytope.repair(settings, self.listed))]
        if not len(settings):
            raise GmblError(
                "No candidate keeps to the factors' bounds, levels and constraints. Loosen those, "
                "or list other candidates."
            )
        return settings

    def _snap(self, settings: Floats) -> Floats:
        return np.column_stack([f.snap(settings[:, i]) for i, f in enumerate(self.factors)])

    def _to_candidates(self, settings: Floats) -> Floats:
        if self.candidates is None:
            return settings
        rows = self.nearest_candidates(self.rested(settings))
        return np.where(self.listed, self.candidates[rows], settings)

    def _repair(self, settings: Floats) -> tuple[Floats, Bools]:
        """By every rule but the exclusions."""
        snapped = self.rested(self._to_candidates(self._snap(settings)))
        if not self.constraints:
            return snapped, np.ones(len(settings), bool)
        low, span = self.polytope.low, self.polytope.span
        held = self.listed | ~self.applies(snapped)
        settings = np.where(held, snapped, np.clip(settings, low, low + span))
        settings = self.rested(self._snap(self.polytope.repair(settings, held)))
        return settings, self.polytope.holds(settings)

    def _around(self, comparison: Comparison, settings: Floats) -> list[Floats]:
        """The settings with one factor moved to where the two sides are equal, or next to that."""
        weights = np.array([comparison.weights.get(name, 0.0) for name in self.names])
        gaps, moves = settings @ weights - comparison.limit, []
        for column in np.flatnonzero(self.free & (weights != 0)):
            factor = self.factors[column]
            edge = settings[:, column] - gaps / weights[column]
            for values in (edge, factor.beside(edge, -1), factor.beside(edge, 1)):
                moves.append(settings.copy())
                moves[-1][:, column] = values
        return moves or [settings]

    def _draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Some settings that keep to every rule but the exclusions."""
        drawn = self.from_unit(rng.random((max(count, 256), len(self.factors))))
        if self.candidates is not None:
            drawn = np.where(self.listed, rng.choice(self.candidates, len(drawn)), drawn)
        settings, found = self._repair(drawn)
        if not found.any():
            return self._solve(min(count, _SOLVED_SAMPLES), rng)
        if not self.constraints:
            return settings
        # Repair piles points on the boundary, so most of those are drawn again from inside.
        again = ~self.polytope.holds(drawn) & (rng.random(len(drawn)) < 0.8)
        inside = self.polytope.walk(drawn, settings[found].mean(axis=0), rng)
        inside, found_inside = self._repair(inside)
        again &= found_inside
        return np.where(again[:, None], inside, settings)[found | again]

    def _solve(self, count: int, rng: np.random.Generator) -> Floats:
        solved = []
        for cost in rng.standard_normal((count, len(self.factors))):
            if (solution := self.polytope.solve(cost)) is None:
                break
            solved.append(solution)
        settings, found = self._repair(np.reshape(solved, (-1, len(self.factors))))
        if not found.any():
            rules = " and ".join(f'"{constraint}"' for constraint in self.constraints)
            steps = any(f.discrete and not f.categorical for f in self.factors)
            limits = "bounds and steps" if steps else "bounds"
            raise GmblError(
                f"No setting within the factors' {limits} satisfies {rules}. "
                f"Loosen a constraint or change the {limits}."
            )
        return settings[found]

    def _nothing_left(self) -> GmblError:
        rules = " and ".join(f'"{text}"' for text in self.exclusions)
        return GmblError(f"No setting is left after excluding {rules}. Loosen a rule.")


def distinct(settings: Floats) -> Floats:
    """The first of each set of equal rows, in their order."""
    return settings[np.sort(np.unique(settings, axis=0, return_index=True)[1])]


def _parents_first(only_if: Mapping[str, Condition]) -> dict[str, Condition]:
    parents = {name: sorted(names_in(condition)) for name, condition in only_if.items()}
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        circle = " on ".join(reversed(error.args[1]))
        raise GmblError(f"Where a factor applies cannot depend on itself: {circle}.") from None
    return {name: only_if[name] for name in order if name in only_if}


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
