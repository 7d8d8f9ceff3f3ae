"""Optimal designs for the second-order model, by coordinate exchange.

With X the model's terms at the runs and A = (X'X)⁻¹, D-optimal runs make det A least, and so the
coefficients surest. I-optimal runs make trace(A W) least, the mean variance of a prediction, where
W is the mean of x x' over the region. Putting y in the place of the run x multiplies det X'X by

    ratio = (1 + y'Ay) (1 - x'Ax) + (x'Ay)²

and, with B = A W A, lowers the trace by ((1 - x'Ax) y'By + 2 x'Ay x'By - (1 + y'Ay) x'Bx) / ratio.

Each run in turn takes its best change of one coordinate. Factors that rules or candidates tie
together count as one coordinate, whose values come from a pool of feasible settings. When no change
helps, a few runs are drawn anew and the search goes on. Last, small steps leave the coarse grid.

Further runs that cannot complete the model give the second-order terms a prior, so that they serve
the main effects first, and then part as many aliases as they can.

Sources: Fedorov (1972); Meyer and Nachtsheim (1995); DuMouchel and Jones (1994) for the prior.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.errors import GmblError
from gmbl.report import reporter
from gresp.analysis.terms import Effect, Model, independent, pairs_of, products, terms_of
from gresp.designs.request import Request, TooFewRuns
from gresp.space import Space
from gresp.space.conditions import names_in
from gresp.space.region import distinct

MOST_TERMS = 300
SPARE_RUNS = 4

_POOL = 1000  # settings of each sort
_MOST_LISTED = 20_000
# The search's budget in multiplications, and what a visit to a run costs beside its own.
_WORK, _VISIT = 8e9, 2e5
_MOST_ROUNDS = 300
_STEPS = (0.2, 0.1, 0.05, 0.025)  # shares of a factor's range
_RIDGE = 1e-7


def optimal(request: Request) -> Floats:
    """The runs are for the blocks that `request.dealt` gives them."""
    search = _Search(request, pool_of(request.space, request.rng), _tied(request.space))
    return request.space.tidy(search.refined(search.best()))


def best_among(pool: Floats, request: Request) -> Floats:
    return _Search(request, pool, request.space.free).best()


def least_runs(request: Request) -> int:
    pool = pool_of(request.space, request.rng)
    terms = _estimable(Model(request.space, pool, scheffe=False)).shape[1]
    return terms + max(request.blocks - 1, 0)


def planned_effects(model: Model) -> list[Effect]:
    """The full model less blocks. Of a factor that is now held, only the main effect counts."""
    held = {factor.name for factor in model.space.factors if not factor.free}
    return [e for e in model.full if e.kind != "block" and (e.main or held.isdisjoint(e.factors))]


def pool_of(space: Space, rng: np.random.Generator) -> Floats:
    """Feasible settings, rich in the corners and the middles that good designs are made of."""
    every = space.every
    if every is not None and (space.candidates is not None or len(every) <= 2 * _POOL):
        return rng.permutation(every)[:_MOST_LISTED]
    shape = (_POOL, len(space.factors))
    unit = np.vstack([rng.choice([0, 1], shape), rng.choice([0, 0, 0.5, 1, 1], shape)])
    unit = np.where(space.categorical, rng.random(unit.shape), unit)
    grid, found = space.repair(distinct(space.from_unit(unit)))
    parts = [grid[found], inside := space.sample(_POOL // 4, rng)]
    if space.constraints or space.exclusions:
        # Pushed one way again and again, a setting slides along the walls into a corner.
        corners, way = inside, rng.standard_normal(inside.shape) * ~space.categorical
        for _ in range(5):
            corners = _moved(space, corners, way)
        others = rng.permutation(corners)
        halfway = (space.to_unit(others) - space.to_unit(corners)) / 2 * ~space.categorical
        parts += [corners, _moved(space, corners, halfway)]
    return rng.permutation(distinct(np.vstack(parts).round(12)))


def _moved(space: Space, settings: Floats, steps: Floats) -> Floats:
    """By steps in the unit cube, and repaired. A setting stays where that fails."""
    wanted = space.from_unit((space.to_unit(settings) + steps).clip(0, 1))
    moved, found = space.repair(np.where(steps != 0, wanted, settings))
    return np.where(found[:, None], moved, settings)


def _tied(space: Space) -> Bools:
    conditions = [*space.exclusions.values(), *space.only_if.values()]
    named = set(space.only_if).union(*map(names_in, conditions))
    return space.free & (space.polytope.involved | space.listed | [n in named for n in space.names])


def _estimable(model: Model) -> Ints:
    """The terms that some runs could tell apart, as pairs of variables."""
    effects = planned_effects(model)
    terms = terms_of(effects)
    if len(terms) > MOST_TERMS:
        raise GmblError(
            f"The second-order model has {len(terms):,} terms, and an optimal design takes at most "
            f"{MOST_TERMS}. Screen the factors first, with --kind dsd, or use --kind fill."
        )
    terms.sort(key=lambda term: term.second > 0)
    return pairs_of(terms)[:, independent(model.matrix(terms))[0]]


class _Trials(NamedTuple):
    """What may take one run's place: the terms of each, and a way to get the one that does."""

    rows: Floats
    setting: Callable[[int], Floats]


class _Search:
    def __init__(self, request: Request, pool: Floats, tied: Bools) -> None:
        self.space, self.rng = request.space, request.rng
        earlier = pool[:0] if request.earlier is None else request.earlier
        self.model = Model(self.space, np.vstack([pool, earlier]), scheffe=False)
        self.pairs = _estimable(self.model)

        # A column for each block takes the place of the intercept.
        block = next((i for i, f in enumerate(self.space.factors) if f.block), None)
        old = np.zeros(len(earlier), int) if block is None else earlier[:, block].astype(int)
        terms = self.pairs.shape[1] - 1
        self.count = request.runs or terms + request.blocks + SPARE_RUNS
        # A run that is alone in a new block would tell nothing, wherever it lay.
        fresh = 0 < request.blocks < self.count or not len(earlier)
        new = request.dealt(self.count) + fresh * (old.max(initial=-1) + 1)
        labels = np.concatenate([old, new])
        indicators = labels[:, None] == np.unique(labels)
        self.pairs, self.shifts = self.pairs[:, 1:], indicators[len(old) :].astype(float)
        self.size = terms + indicators.shape[1]
        if not len(earlier) and self.count < self.size:
            raise TooFewRuns(self.size)

        known = np.hstack([self._terms(earlier), indicators[: len(old)]])
        self.prior = known.T @ known + _RIDGE * np.eye(self.size)
        if len(independent(known)[0]) + self.count < self.size:
            first, second = self.pairs  # A square spans half as much as a product does.
            self.prior[:terms, :terms] += np.diag((second > 0) * np.where(first == second, 0.25, 1))
        self.moments = None
        if request.criterion == "i":
            region = self._terms(self.space.sample(5 * _POOL, self.rng))
            region = np.hstack([region, np.tile(self.shifts.mean(axis=0), (len(region), 1))])
            self.moments = region.T @ region / len(region)

        self.pool = pool.copy()
        self._make_moves(tied, most=max(_POOL // 2, int(_WORK / 4 / self.count / self.size**2)))
        self.work = 0.0

    def _make_moves(self, tied: Bools, most: int) -> None:
        """A move copies some columns from a setting: `changes` marks them, in `targets`.

        The pool's other factors are put on their coarse values, so that runs start from those.
        """
        pool, targets, changes = self.pool, [], []
        if tied.any():
            targets.append(distinct(np.where(tied, pool, pool[0]))[:most])
            changes.append(np.tile(tied, (len(targets[0]), 1)))
        for column in np.flatnonzero(self.space.free & ~tied):
            factor = self.space.factors[column]
            values = factor.choices or np.unique(factor.snap(factor.from_unit(np.arange(3) / 2)))
            changes.append(np.tile(np.arange(len(tied)) == column, (len(values), 1)))
            targets.append(np.where(changes[-1], np.array(values)[:, None], pool[0]))
            pool[:, column] = np.resize(values, len(pool))[self.rng.permutation(len(pool))]
        self.targets, self.changes = np.vstack(targets), np.vstack(changes)
        self._target_variables = self._variables(self.targets)
        self._changed_variables = self.changes[:, self.model.columns_of_variables]

    def _variables(self, settings: Floats) -> Floats:
        return self.model.variables(self.model.coding.encode(settings), settings)

    def _terms(self, settings: Floats) -> Floats:
        return products(self._variables(settings), self.pairs)

    def best(self) -> Floats:
        settings = self.rng.choice(self.pool, self.count)
        best, least = settings, np.inf
        with reporter().task("Searching for a design", _WORK) as advance:
            for _ in range(_MOST_ROUNDS):
                before = self.work
                settings, loss = self._descended(settings, self._coordinate_trials, 1e-6)
                if loss < least - 1e-9:
                    best, least = settings, loss
                advance(self.work - before)
                if self.work > _WORK:
                    break
                # Going on from a design that is a little worse gets out of wide hollows.
                settings = (settings if loss < least + 0.005 else best).copy()
                some = self.rng.integers(self.count, size=self.rng.integers(2, 4 + self.count // 4))
                settings[some] = self.rng.choice(self.pool, len(some))
        return best

    def refined(self, settings: Floats) -> Floats:
        """By ever smaller steps in one numeric factor, while they gain enough to matter."""
        space = self.space
        reach = np.ptp(space.to_unit(self.pool), axis=0)
        ways = np.diag(reach)[space.free & ~space.categorical]
        for step in _STEPS if len(ways) else ():
            steps, least = step * np.vstack([ways, -ways]), np.inf
            for _ in range(10):
                near = _moved(
                    space, settings.repeat(len(steps), 0), np.tile(steps, (self.count, 1))
                )
                trials = self._listed_trials(near.reshape(self.count, len(steps), -1))
                settings, loss = self._descended(settings, trials, 5e-3 / self.count)
                if loss > least - 1e-4:
                    break
                least = loss
        return settings

    def _coordinate_trials(self, settings: Floats) -> Callable[[int], _Trials]:
        variables = self._variables(settings)

        def trials(run: int) -> _Trials:
            changed = np.where(self._changed_variables, self._target_variables, variables[run])
            return _Trials(
                products(changed, self.pairs),
                lambda move: np.where(self.changes[move], self.targets[move], settings[run]),
            )

        return trials

    def _listed_trials(self, near: Floats) -> Callable[[Floats], Callable[[int], _Trials]]:
        return lambda _: lambda run: _Trials(self._terms(near[run]), near[run].__getitem__)

    def _descended(
        self,
        settings: Floats,
        trials_for: Callable[[Floats], Callable[[int], _Trials]],
        least_gain: float,
    ) -> tuple[Floats, float]:
        """After sweeps until no run gains that share of efficiency; and the loss."""
        settings, last = settings.copy(), np.inf
        while True:
            rows = np.hstack([self._terms(settings), self.shifts])
            information = _Information(self.prior + rows.T @ rows, self.moments)
            if (loss := information.loss()) > last - 1e-5:
                return settings, loss
            last, trials_of = loss, trials_for(settings)
            for run, old in enumerate(rows):
                trials = trials_of(run)
                new = np.empty((len(trials.rows), self.size))
                new[:], new[:, : trials.rows.shape[1]] = old, trials.rows
                gains = information.gains(old, new)
                # Rounded, so that of equal moves the first wins on any processor.
                if gains[move := int(gains.round(8).argmax())] > least_gain:
                    settings[run] = trials.setting(move)
                    information.exchange(old, new[move])
                self.work += _VISIT + new.size * (self.size + 40)


class _Information:
    """X'X and its inverse. With `moments` the criterion is I, and else D."""

    def __init__(self, matrix: Floats, moments: Floats | None) -> None:
        self.matrix, self.moments = matrix, moments
        self._set_inverse(np.linalg.inv(matrix))

    def _set_inverse(self, inverse: np.ndarray) -> None:
        self.inverse = inverse
        if self.moments is not None:
            self._weighted = inverse @ self.moments @ inverse
            self._variance = float((inverse * self.moments).sum())

    def loss(self) -> float:
        """Less by 0.01 is 1% more efficient."""
        if self.moments is None:
            return -float(np.linalg.slogdet(self.matrix)[1]) / len(self.matrix)
        return float(np.log(self._variance))

    def gains(self, old: Floats, new: Floats) -> Floats:
        """About how much each new row in the place of the old one would take off the loss."""
        xx, xy, yy = _forms(self.inverse, old, new)
        ratio = ((1 + yy) * (1 - xx) + xy**2).clip(1e-9)
        if self.moments is None:
            return np.log(ratio) / len(old)
        wxx, wxy, wyy = _forms(self._weighted, old, new)
        drop = ((1 - xx) * wyy + 2 * xy * wxy - (1 + yy) * wxx) / ratio
        return np.where(ratio > 1e-4, drop / self._variance, -1)

    def exchange(self, old: Floats, new: Floats) -> None:
        both, signs = np.array([new, old]), np.diag([1.0, -1.0])
        self.matrix += both.T @ signs @ both
        spread = both @ self.inverse
        if np.abs(spread).max() > 1e3:  # nearly singular, where an update would lose all digits
            self._set_inverse(np.linalg.inv(self.matrix))
        else:
            self._set_inverse(
                self.inverse - spread.T @ np.linalg.solve(signs + spread @ both.T, spread)
            )


def _forms(matrix: Floats, x: Floats, ys: Floats) -> tuple[float, Floats, Floats]:
    """x'Mx, and for each y, x'My and y'My."""
    spread = ys @ matrix
    return float(x @ matrix @ x), spread @ x, np.einsum("ij,ij->i", spread, ys)
