"""The settings that may be proposed, and the search among them for the one that scores best.

KernelML searches the unit cube of the free factors. Each of its points is moved to the nearest
feasible setting before it is scored, so no score has to know of steps, levels or constraints.
Where the settings are a list, or few combinations of levels, each is scored instead.
The cautious strategies keep to a trust region, which is a small box around a run.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.errors import GmblError
from gresp.kernelml import KernelML
from gresp.optimization.options import SearchSettings
from gresp.space import DesignSpace, Factor
from gresp.space.chunks import in_chunks

Score = Callable[[Floats], Floats]

_POOL = 300
_SCATTERED = 200
_NUMBERS_PER_SCORE = 100  # about
_SHORTLIST = 5000
_MOST_SPENT = 500  # that a search keeps away from, the latest
_SPENT = 1e3  # a penalty that outweighs any gain, and no rule
_ROUNDING = 2e-4  # on the unit cube
_AS_PLANNED = 0.02  # So far a recorded run may be from the setting that was meant.
_TRUST_RADIUS = 0.15  # of each range


class SearchEffort(NamedTuple):
    """KernelML's evaluations over all searches, and why the last search stopped."""

    evaluations: int = 0
    stopped: str = "not needed"


class Candidates:
    """Any feasible setting. `template` supplies the factors that are not free."""

    def __init__(
        self,
        space: DesignSpace,
        template: Floats,
        settings: SearchSettings,
        rng: np.random.Generator,
    ) -> None:
        self.space, self.rng, self.effort = space, rng, SearchEffort()
        self._template, self._settings = template, settings
        self.pool = self._complete(space.sample(_POOL, rng))
        # Steps make a fine grid of a range, which a search crosses sooner than a tour of it all.
        every = space.every
        tours = every is not None and (len(every) <= _POOL or not space.has_ranges)
        self.every = self._complete(every) if every is not None and tours else None
        # Untried levels tie, and their order in a list is not to decide among them.
        self._left = None if self.every is None else rng.permutation(self.every)
        self._spent = self.pool[:0]
        self.cost: Score | None = None  # of a run, where proposals are to weigh it

    def holding(self, names: Collection[str], setting: Floats) -> "Candidates":
        """Those that have these factors as this setting has them."""
        held = np.isin(self.space.names, list(names))
        template = np.where(held, setting, self._template)
        some = Candidates(self.space.holding(names, setting), template, self._settings, self.rng)
        some.spend(self._spent[(self._spent == setting)[:, held].all(axis=1)])
        some.effort, some.cost = self.effort, self.cost
        return some

    def spend(self, settings: Floats) -> None:
        """Have `maximize_anew` pass over these feasible settings."""
        self._spent = np.vstack([self._spent, self._complete(settings)])[-_MOST_SPENT:]
        if self._left is not None:
            self._left = without(self.space, self._left, settings)

    def maximize_anew(self, score: Score, starts: Floats) -> Floats:
        """`maximize`, but for a setting that is not spent while there are any."""
        if (left := self._left) is not None and len(left):
            scores = self._tour(score, left)
            if len(left) > 2 * _SHORTLIST:  # The rest of a batch is chosen from fewer.
                ranked = np.argsort(-scores)
                others = self.rng.choice(ranked[_SHORTLIST:], _SHORTLIST, replace=False)
                self._left = left[np.append(ranked[:_SHORTLIST], others)]
            return left[scores.argmax()]

        def is_spent(chunk: Floats) -> Bools:
            return (self.space.distances(chunk, self._spent) < _ROUNDING).sum(axis=1) > 0

        def anew(settings: Floats) -> Floats:
            return score(settings) - _SPENT * in_chunks(is_spent, settings, len(self._spent))

        return self.maximize(anew, starts)

    def nearest(self, runs: Floats) -> Floats:
        """The candidates nearest to these runs, or if none is found, some from all over."""
        settings, found = self.space.repair(runs)
        return self._complete(settings[found]) if found.any() else self.pool

    def scatter(self, centres: Floats, count: int, widest: float = 0.3) -> Floats:
        """At most `count` feasible settings around these, at distances of many sizes."""
        unit = np.resize(self.space.to_unit(centres), (count, len(self._template)))
        sizes = widest * 10 ** self.rng.uniform(-1.3, 0, (count, 1))
        unit += sizes * self.rng.standard_normal(unit.shape)
        settings, found = self._decode(unit[:, self.space.free])
        return settings[found]

    def maximize(self, score: Score, starts: Floats, thorough: bool = False) -> Floats:
        """The best setting found, from all over the region and from around feasible `starts`."""
        space, given = self.space, self._settings
        if not space.free.any():
            return self._template
        if self.every is not None:
            return self.every[self._tour(score, self.every).argmax()]
        first = np.vstack([starts, self.scatter(starts, _SCATTERED), self.pool])
        best, best_loss = first[0], np.inf

        def loss(_x: None, _y: None, unit: Floats) -> Floats:
            nonlocal best, best_loss
            settings, found = self._decode(unit.T)
            losses = np.where(found, -score(settings), np.inf)
            if losses.min() < best_loss:
                best, best_loss = settings[losses.argmin()], losses.min()
            return losses

        def choose(value: float | None, quick: float, careful: float) -> int:
            return int((careful if thorough else quick) if value is None else value)

        try:
            optimizer = KernelML(
                loss,
                prior_sampler_fcn=lambda _: space.to_unit(first)[:, space.free].T,
                parameter_transform_fcn=lambda unit: np.clip(unit, 0, 1),
                sampler=given.sampler or "adaptive",
                seed=self.rng,
            )
            optimizer.optimize(
                None,
                None,
                int(space.free.sum()),
                number_of_realizations=choose(given.realizations, 1, 3),
                number_of_cycles=choose(given.cycles, 4, 25),
                number_of_random_simulations=choose(given.simulations, 64, 128),
                update_volume=choose(given.update_volume, 10, 10),
                update_volatility=1 if given.volatility is None else given.volatility,
                prior_uniform_low=0,
                prior_uniform_high=1,
                min_loss_per_change=1e-9 if thorough else None,
                print_feedback=False,
            )
        except ValueError as error:
            raise GmblError(f"KernelML cannot search: {error}.") from error
        self.effort = SearchEffort(
            self.effort.evaluations + optimizer.evaluations, optimizer.stop_reason
        )
        return best

    def _tour(self, score: Score, settings: Floats) -> Floats:
        self.effort = SearchEffort(self.effort.evaluations + len(settings), "all were tried")
        return in_chunks(score, settings, _NUMBERS_PER_SCORE)

    def _complete(self, settings: Floats) -> Floats:
        return np.where(self.space.free, settings, self._template)

    def _decode(self, free: Floats) -> tuple[Floats, np.ndarray]:
        unit = np.zeros((len(free), len(self._template)))
        unit[:, self.space.free] = np.clip(free, 0, 1)
        settings, found = self.space.repair(self.space.from_unit(unit))
        return self._complete(settings), found


def settings_meant(space: DesignSpace, runs: Floats) -> Floats:
    """The feasible settings that these runs were, give or take what a balance or a pump does."""
    runs = space.rested(runs)
    settings, found = space.repair(runs)
    for factor, meant, actual in zip(space.factors, settings.T, runs.T, strict=True):
        if factor.free and not factor.categorical:
            found &= np.abs(factor.to_unit(meant) - factor.to_unit(actual)) <= _AS_PLANNED
        elif not factor.block:
            found &= np.isclose(meant, actual, rtol=_AS_PLANNED * (not factor.categorical), atol=0)
    return settings[found]


def without(space: DesignSpace, settings: Floats, others: Floats) -> Floats:
    """The settings that are not among the others."""
    if len(others) == 1:
        return settings[(settings != others)[:, space.free].any(axis=1)]
    known = set(map(tuple, others[:, space.free].tolist()))
    return settings[[tuple(row) not in known for row in settings[:, space.free].tolist()]]


def fixed_factors(space: DesignSpace, runs: Floats, measured_only: bool = False) -> Floats:
    """A setting with held factors at their values, and each block the chosen or else the latest.

    Nothing is known of a block without runs, so with `measured_only` the latest stands in for it.
    """
    template = np.array([factor.low for factor in space.factors], float)
    for column, factor in enumerate(space.factors):
        unknown = measured_only and factor.low not in runs[:, column]
        if factor.block and len(runs) and (unknown or not factor.choices):
            template[column] = runs[-1, column]
    return template


def trust_distances(space: DesignSpace, first: Floats, second: Floats) -> Floats:
    """(first, second): the largest difference in any free numeric factor, in trust radii."""
    largest = np.zeros((len(first), len(second)))
    for column in np.flatnonzero(space.free & ~space.categorical):
        factor = space.factors[column]
        gaps = factor.to_unit(first[:, column])[:, None] - factor.to_unit(second[:, column])
        largest = np.maximum(largest, np.abs(gaps) / _trust_radius(factor))
    return largest


def trust_region(space: DesignSpace, base: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The feasible setting `base`, and up to `count` others within a trust radius of it."""
    radii = np.array([_trust_radius(factor) for factor in space.factors])
    unit = space.to_unit(base[None]) + radii * rng.uniform(-1, 1, (count, len(base)))
    settings, found = space.repair(space.from_unit(np.clip(unit, 0, 1)))
    settings = np.where(space.free, settings, base)
    inside = trust_distances(space, settings, base[None])[:, 0] <= 1
    return np.vstack([base, settings[found & inside]])


def _trust_radius(factor: Factor) -> float:
    """A share of the range that always reaches the next allowed value."""
    if factor.categorical or not factor.free:
        return 1.0
    values = factor.choices or (factor.low, factor.low + (factor.step or 0))
    return max(_TRUST_RADIUS, 1.001 * np.diff(factor.to_unit(np.array(values))).max())
