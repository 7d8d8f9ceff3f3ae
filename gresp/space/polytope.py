"""Settings of numeric factors that keep to linear constraints, bounds and steps all at once.

Each constraint is a row of `matrix @ unit <= limits` (or `=`), where `unit` is linear in the
settings and spans [0, 1], and each row has length 1, so that one tolerance serves any units.

`repair` projects a setting onto the constraints that it breaks, by an active set, and rounds the
stepped factors one at a time. `walk` draws evenly from the inside, by hit-and-run (Smith 1984).
Where repairs find nothing, `solve` decides by integer programming whether there is any setting.
"""

from collections.abc import Sequence

import numpy as np

from gmbl.arrays import Bools, Floats
from gresp.space.chunks import in_chunks
from gresp.space.factor import Factor, LinearConstraint

TOLERANCE = 1e-12
_SOLVER_SECONDS = 10


class Polytope:
    def __init__(self, factors: Sequence[Factor], constraints: Sequence[LinearConstraint]) -> None:
        self.factors = factors
        self.low = np.array([factor.low for factor in factors], float)
        self.span = np.array([factor.top for factor in factors]) - self.low
        signs = np.array([-1.0 if rule.relation == ">=" else 1.0 for rule in constraints])
        weights = [[rule.weights.get(f.name, 0.0) for f in factors] for rule in constraints]
        signed = np.reshape(weights, (len(constraints), len(factors))) * signs[:, None]
        limits = signs * [rule.limit for rule in constraints]
        lengths = np.linalg.norm(signed * self.span, axis=1)
        lengths[lengths == 0] = 1
        self.matrix = signed * self.span / lengths[:, None]
        self.limits = (limits - signed @ self.low) / lengths
        self.equal = np.array([rule.relation == "=" for rule in constraints], bool)
        rounding = 8 * np.finfo(float).eps * (np.abs(signed) @ np.abs(self.low)) / lengths
        self.tolerance = TOLERANCE + rounding
        self.involved = self.matrix.any(axis=0)
        # More than the factors can be met at once only if some say the same.
        self._most_active = min(len(constraints), 2 * len(factors) + int(self.equal.sum()))

    def excess(self, settings: Floats) -> Floats:
        """(runs, constraints): by how much each is broken; negative where there is slack."""
        gaps = self._unit(settings) @ self.matrix.T - self.limits
        return np.where(self.equal, np.abs(gaps), gaps)

    def holds(self, settings: Floats) -> Bools:
        return np.all(self.excess(settings) <= self.tolerance, axis=1)

    def repair(self, settings: Floats, held: Bools | bool = False) -> Floats:
        """Nearby legal settings, with the `held` cells as they are.

        A row can stay illegal, so check with `holds`.
        """
        fixed = np.broadcast_to(held | ~self.involved, settings.shape)
        return in_chunks(
            lambda rows: self._repair(settings[rows], fixed[rows]),
            np.arange(len(settings)),
            len(self.limits) + self._most_active**2,
        )

    def _repair(self, settings: Floats, fixed: Bools) -> Floats:
        settings = self._project(settings, fixed)
        discrete = [i for i, f in enumerate(self.factors) if f.discrete and self.involved[i]]
        # Coarse factors settle first, and finer ones take up what their rounding leaves.
        for column in sorted(discrete, key=lambda column: self.factors[column].count):
            movable = ~fixed[:, column]
            fixed[:, column] = True
            factor, wanted = self.factors[column], settings.copy()
            settings[:, column] = factor.snap(wanted[:, column])
            settings = self._project(settings, fixed)
            broken = ~self.holds(settings) & movable
            if broken.any():
                retry = wanted[broken]
                other_side = np.where(factor.snap(retry[:, column]) > retry[:, column], -1, 1)
                retry[:, column] = factor.beside(retry[:, column], other_side)
                settings[broken] = self._project(retry, fixed[broken])
        return settings

    def onto_equalities(self, settings: Floats) -> Floats:
        """The least move that meets the equalities, whatever the bounds."""
        gaps = self._unit(settings) @ self.matrix[self.equal].T - self.limits[self.equal]
        return settings - gaps @ np.linalg.pinv(self.matrix[self.equal]).T * self.span

    def directions(self) -> Floats:
        """(directions, factors): an orthonormal basis of the moves that the equalities allow."""
        barred = np.vstack([self.matrix[self.equal], np.eye(len(self.span))[~self.involved]])
        values, vectors = np.linalg.eigh(barred.T @ barred)
        return vectors.T[values < 1e-12] * self.involved

    def walk(self, settings: Floats, start: Floats, rng: np.random.Generator) -> Floats:
        """Redraw the involved factors evenly, by hit-and-run from the legal point `start`."""
        basis, sides = self.directions(), np.eye(len(self.span))[self.involved]
        walls = np.vstack([self.matrix[~self.equal], sides, -sides])
        limits = np.concatenate([self.limits[~self.equal], np.repeat([1.0, 0.0], len(sides))])
        unit = np.tile(self._unit(start), (len(settings), 1))
        for _ in range(10 * len(basis)):
            heading = rng.standard_normal((len(unit), len(basis))) @ basis
            slack, speed = np.maximum(limits - unit @ walls.T, 0), heading @ walls.T
            to_wall = slack / np.maximum(np.abs(speed), TOLERANCE)
            ahead = np.where(speed > TOLERANCE, to_wall, np.inf).min(axis=1)
            behind = np.where(speed < -TOLERANCE, to_wall, np.inf).min(axis=1)
            unit += rng.uniform(-behind, ahead)[:, None] * heading
        return np.where(self.involved, self.low + unit * self.span, settings)

    def solve(self, cost: Floats) -> Floats | None:
        """A legal setting of low `cost @ unit` by integer programming; None if there is none."""
        from scipy.optimize import milp

        # unit = spread @ unknowns: a count of steps, a 0/1 for each choice, or the value itself.
        owners, sizes, tops, whole = [], [], [], []
        for column, factor in enumerate(self.factors):
            span = self.span[column] or 1.0
            values = np.subtract(factor.choices, factor.low).tolist() or [factor.step or span]
            owners += [column] * len(values)
            sizes += [value / span for value in values]
            tops += [round(span / factor.step) if factor.step else 1] * len(values)
            whole += [factor.discrete] * len(values)
        owned = np.arange(len(self.factors))[:, None] == np.array(owners)
        spread = owned * np.array(sizes)
        one_choice = [bool(factor.choices) for factor in self.factors]
        magnify = 1e4  # The solver's own tolerance is far looser than ours.
        floors = np.where(self.equal, self.limits, -np.inf)
        rules = [(magnify * self.matrix @ spread, magnify * floors, magnify * self.limits)]
        result = milp(
            cost @ spread,
            integrality=whole,
            bounds=(0, tops),
            constraints=[*rules, (owned * 1.0, one_choice, np.where(one_choice, 1, np.inf))],
            options={"time_limit": _SOLVER_SECONDS, "mip_rel_gap": 0.1},
        )
        return None if result.x is None else self.low + spread @ result.x * self.span

    def _unit(self, settings: Floats) -> Floats:
        return (settings - self.low) / np.where(self.span > 0, self.span, 1)

    def _project(self, settings: Floats, fixed: Bools) -> Floats:
        """Move each row onto the constraints it breaks, pinning factors that reach a bound."""
        settings, movable = settings.copy(), ~fixed
        active = np.tile(self.equal, (len(settings), 1))
        rows = np.arange(len(settings))
        for _ in range(self._most_active + len(self.factors) + 2):
            broken = self.excess(settings[rows]) > self.tolerance / 2
            curable = (broken & (movable[rows] @ (self.matrix != 0).T)).any(axis=1)
            rows = rows[curable]
            if not len(rows):
                break
            # Meeting the active constraints may mend others, so those wait their turn.
            broken = broken[curable]
            new = broken & ~(broken & active[rows]).any(axis=1, keepdims=True)
            unit = self._unit(settings[rows])
            gaps = unit @ self.matrix.T - self.limits
            # Too many to meet at once go by turns too, the worst first.
            crowded = (new | active[rows]).sum(axis=1, keepdims=True) > len(self.factors)
            worst = np.where(new, gaps, -np.inf).argmax(axis=1)[:, None] == np.arange(new.shape[1])
            active[rows] |= new & (worst | ~crowded)
            used = np.sort(np.argsort(~active[rows], kind="stable")[:, : self._most_active])
            counts = np.take_along_axis(active[rows], used, axis=1)
            gaps = np.take_along_axis(gaps, used, axis=1) * counts
            normals = self.matrix[used] * counts[:, :, None] * movable[rows, None, :]
            gram = normals @ normals.transpose(0, 2, 1) + 1e-14 * np.eye(self._most_active)
            unit -= (np.linalg.solve(gram, gaps[:, :, None]) * normals).sum(axis=1)
            moved = self.low + np.clip(unit, 0, 1) * self.span
            settings[rows] = np.where(movable[rows], moved, settings[rows])
            movable[rows] &= (unit >= 0) & (unit <= 1)
        return settings
