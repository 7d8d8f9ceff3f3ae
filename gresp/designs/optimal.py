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

In a split plot, each whole plot has its hard factors set already, and a column with a prior for its
error. That gives the other terms the precision that generalized least squares would.

Sources: Fedorov (1972); Meyer and Nachtsheim (1995); DuMouchel and Jones (1994) for the prior.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.errors import GmblError
from gmbl.report import reporter
from gresp.analysis.terms import (
    ModelEffect,
    TermModel,
    independent,
    products,
    terms_of,
    variables_of,
)
from gresp.designs.request import DesignRequest, TooFewRuns
from gresp.space import DesignSpace
from gresp.space.conditions import names_in
from gresp.space.region import distinct

MOST_TERMS = 300
SPARE_RUNS = 4

_POOL = 1000  # settings of each sort
_MOST_LISTED = 20_000
# The search's budget in multiplications, and what a visit to a run costs beside its own.
_WORK, _VISIT = 8e9, 2e5
_MOST_ROUNDS = 300
_FINALISTS = 5
_STEPS = (0.2, 0.1, 0.05, 0.025)  # shares of a factor's range
_RIDGE = 1e-7

Moves = Callable[[int, Floats], Floats]  # from a run's number and point, to those it may move to


def optimal(request: DesignRequest) -> Floats:
    """The runs are for the blocks that `request.dealt` gives them."""
    search = _Exchange(request, pool_of(request.space, request.rng), _tied(request.space))
    return request.space.tidy(search.best(refined=True))


def within_plots(request: DesignRequest, wholes: Floats, plots: Ints) -> Floats:
    """A run for each of `plots`, which are rows of `wholes`, whose hard factors it keeps."""
    pool = np.vstack([pool_of(request.space, request.rng), wholes])
    search = _Exchange(request, pool, _tied(request.space), _Plots(wholes, plots))
    settings = search.best(refined=True)
    return search.keeping_hard(request.space.tidy(settings), settings)


def best_among(pool: Floats, request: DesignRequest) -> Floats:
    return _Exchange(request, pool, request.space.free).best(refined=False)


def least_runs(request: DesignRequest) -> int:
    pool = pool_of(request.space, request.rng)
    terms = _estimable(TermModel(request.space, pool, scheffe=False)).shape[1]
    return terms + max(request.blocks - 1, 0)


def planned_effects(model: TermModel) -> list[ModelEffect]:
    """The full model less blocks. Of a factor that is now held, only the main effect counts."""
    held = {factor.name for factor in model.space.factors if not factor.free}
    return [e for e in model.full if e.kind != "block" and (e.main or held.isdisjoint(e.factors))]


def pool_of(space: DesignSpace, rng: np.random.Generator) -> Floats:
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


def _moved(space: DesignSpace, settings: Floats, steps: Floats) -> Floats:
    """By steps in the unit cube, and repaired. A setting stays where that fails."""
    wanted = space.from_unit((space.to_unit(settings) + steps).clip(0, 1))
    moved, found = space.repair(np.where(steps != 0, wanted, settings))
    return np.where(found[:, None], moved, settings)


def _tied(space: DesignSpace) -> Bools:
    conditions = [*space.exclusions.values(), *space.only_if.values()]
    named = set(space.only_if).union(*map(names_in, conditions))
    return space.free & (space.polytope.involved | space.listed | [n in named for n in space.names])


def _estimable(model: TermModel) -> Ints:
    """The terms that some runs could tell apart, as pairs of variables."""
    effects = planned_effects(model)
    terms = terms_of(effects)
    if len(terms) > MOST_TERMS:
        raise GmblError(
            f"The second-order model has {len(terms):,} terms, and an optimal design takes at most "
            f"{MOST_TERMS}. Screen the factors first, with --kind dsd, or use --kind fill."
        )
    terms.sort(key=lambda term: term.order > 1)
    return variables_of(terms)[:, independent(model.matrix(terms))[0]]


class _Plots(NamedTuple):
    wholes: Floats
    of_runs: Ints


class _Options(NamedTuple):
    """A move copies the columns that `changes` marks from one of the `targets`."""

    starts: Floats
    targets: Floats
    changes: Bools


class _Exchange:
    """Works on *points*: rows of the model's variables, each followed by its setting."""

    def __init__(
        self, request: DesignRequest, pool: Floats, tied: Bools, plots: _Plots | None = None
    ) -> None:
        self.space, self.rng = request.space, request.rng
        self.hard = np.isin(self.space.names, request.hard if plots else ())
        earlier = pool[:0] if request.earlier is None else request.earlier
        self.model = TermModel(self.space, np.vstack([pool, earlier]), scheffe=False)
        # A column for each block takes the place of the intercept.
        self.pairs = _estimable(self.model)[:, 1:]
        terms = self.pairs.shape[1]
        self.count = request.runs or terms + request.blocks + SPARE_RUNS
        earlier_shifts, self.shifts = _block_columns(request, earlier, self.count)
        self.size = terms + self.shifts.shape[1]
        if not len(earlier) and self.count < self.size:
            raise TooFewRuns(self.size)

        known = np.hstack([products(self._points(earlier), self.pairs), earlier_shifts])
        self.prior = known.T @ known + _RIDGE * np.eye(self.size)
        if len(independent(known)[0]) + self.count < self.size:
            first, second = self.pairs  # A square spans half as much as a product does.
            self.prior[:terms, :terms] += np.diag((second > 0) * np.where(first == second, 0.25, 1))
        self.moments = self._moments() if request.criterion == "i" else None
        self.work, self.option_of = 0.0, np.zeros(self.count, int)
        if plots:
            self._split(request, plots, tied)
        else:
            self.options = [self._options(self.space, pool.copy(), tied)]

    def _split(self, request: DesignRequest, plots: _Plots, tied: Bools) -> None:
        """Plots are taken to scatter as much as the runs within them."""
        count = len(plots.wholes)
        self.shifts = np.hstack([self.shifts, np.eye(count)[plots.of_runs]])
        self.prior, self.size = np.pad(self.prior, (0, count)), self.size + count
        self.prior[-count:, -count:] = np.eye(count)
        self.moments = None if self.moments is None else np.pad(self.moments, (0, count))
        _, firsts, kinds = np.unique(plots.wholes[:, self.hard], True, True, axis=0)
        self.option_of = kinds.ravel()[plots.of_runs]
        spaces = [self.space.holding(request.hard, plots.wholes[first]) for first in firsts]
        self.options = [self._options(s, pool_of(s, self.rng), tied & s.free) for s in spaces]

    def keeping_hard(self, moved: Floats, settings: Floats) -> Floats:
        """Each moved setting, unless that changed a hard factor."""
        return np.where((moved == settings)[:, self.hard].all(axis=1)[:, None], moved, settings)

    def _points(self, settings: Floats) -> Floats:
        variables = self.model.variables(self.model.coding.encode(settings), settings)
        return np.hstack([variables, settings])

    def _settings(self, points: Floats) -> Floats:
        return points[:, -len(self.space.factors) :]

    def _moments(self) -> Floats:
        rows = products(self._points(self.space.sample(20 * _POOL, self.rng)), self.pairs)
        rows = np.hstack([rows, np.tile(self.shifts.mean(axis=0), (len(rows), 1))])
        return rows.T @ rows / len(rows)

    def _options(self, space: DesignSpace, pool: Floats, tied: Bools) -> _Options:
        """Runs start from the pool, with each factor that is not tied at a coarse value."""
        targets, changes = [], []
        # I-optimal runs lie further in.
        coarse = np.linspace(0, 1, 3 if self.moments is None else 5)
        if tied.any():
            most = max(_POOL // 2, int(_WORK / 4 / self.count / self.size**2))
            targets.append(distinct(np.where(tied, pool, pool[0]))[:most])
            changes.append(np.tile(tied, (len(targets[0]), 1)))
        for column in np.flatnonzero(space.free & ~tied):
            factor = space.factors[column]
            values = factor.choices or np.unique(factor.snap(factor.from_unit(coarse)))
            changes.append(np.tile(np.arange(len(tied)) == column, (len(values), 1)))
            targets.append(np.where(changes[-1], np.array(values)[:, None], pool[0]))
            pool[:, column] = self.rng.permutation(np.resize(values, len(pool)))
        marks = np.vstack(changes)[:, [*self.model.columns_of_variables, *range(len(tied))]]
        return _Options(self._points(pool), self._points(np.vstack(targets)), marks)

    def _moves(self, run: int, point: Floats) -> Floats:
        options = self.options[self.option_of[run]]
        return np.where(options.changes, options.targets, point)

    def _drawn(self, runs: Ints) -> Floats:
        points = np.empty((len(runs), self.options[0].starts.shape[1]))
        for place, options in enumerate(self.options):
            rows = self.option_of[runs] == place
            points[rows] = self.rng.choice(options.starts, rows.sum())
        return points

    def best(self, refined: bool) -> Floats:
        points = self._drawn(np.arange(self.count))
        found: dict[float, Floats] = {}  # by loss
        with reporter().task("Searching for a design", _WORK) as advance:
            for _ in range(_MOST_ROUNDS):
                before = self.work
                loss, points = self._descended(points, self._moves, 1e-6)
                found.setdefault(round(loss, 6), points)
                found = {loss: found[loss] for loss in sorted(found)[:_FINALISTS]}
                advance(self.work - before)
                if self.work > _WORK:
                    break
                # Going on from a design that is a little worse gets out of wide hollows.
                points = (points if loss < min(found) + 0.01 else found[min(found)]).copy()
                some = self.rng.integers(self.count, size=self.rng.integers(2, 4 + self.count // 4))
                points[some] = self._drawn(some)
        finalists = list(found.items())
        if refined:  # The best on the grid need not be the best off it.
            self.work = 0
            finalists = [self._refined(*each) for each in finalists if self.work < _WORK / 4]
        return self._settings(min(finalists, key=lambda each: each[0])[1])

    def _refined(self, loss: float, points: Floats) -> tuple[float, Floats]:
        """By ever smaller steps in one numeric factor, while they gain enough to matter."""
        space = self.space
        starts = np.vstack([options.starts for options in self.options])
        reach = np.ptp(space.to_unit(self._settings(starts)), axis=0)
        ways = np.diag(reach)[space.free & ~space.categorical & ~self.hard]
        for step in _STEPS if len(ways) else ():
            steps, before = np.tile(step * np.vstack([ways, -ways]), (self.count, 1)), np.inf
            while loss < before - 1e-4:
                settings = self._settings(points).repeat(2 * len(ways), axis=0)
                moved = self.keeping_hard(_moved(space, settings, steps), settings)
                near, before = self._points(moved).reshape(self.count, 2 * len(ways), -1), loss
                loss, points = self._descended(points, _listed(near), 3e-3 / self.count)
        return loss, points

    def _descended(self, points: Floats, moves: Moves, least_gain: float) -> tuple[float, Floats]:
        """The loss and the points, after sweeps until no run gains that share of efficiency."""
        points, last = points.copy(), np.inf
        while True:
            rows = np.hstack([products(points, self.pairs), self.shifts])
            information = _Information(self.prior + rows.T @ rows, self.moments)
            if (loss := information.loss()) > last - 1e-5:
                return loss, points
            last = loss
            for run, old in enumerate(rows):
                trials = moves(run, points[run])
                new = np.empty((len(trials), self.size))
                new[:], new[:, : self.pairs.shape[1]] = old, products(trials, self.pairs)
                gains = information.gains(old, new)
                # Rounded, so that of equal moves the first wins on any processor.
                if gains[move := int(gains.round(8).argmax())] > least_gain:
                    points[run] = trials[move]
                    information.exchange(old, new[move])
                self.work += _VISIT + new.size * (self.size + 40)


def _listed(near: Floats) -> Moves:
    return lambda run, point: near[run]


def _block_columns(request: DesignRequest, earlier: Floats, count: int) -> tuple[Floats, Floats]:
    """Which block each run is in: for the earlier runs, and for the new ones."""
    columns = [column for column, factor in enumerate(request.space.factors) if factor.block]
    old = earlier[:, columns].sum(axis=1)
    # A run that is alone in a new block would tell nothing, wherever it lay.
    fresh = 0 < request.blocks < count
    labels = np.concatenate([old, request.dealt(count) + fresh * (old.max(initial=-1) + 1)])
    indicators = (labels[:, None] == np.unique(labels)).astype(float)
    return indicators[: len(old)], indicators[len(old) :]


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
