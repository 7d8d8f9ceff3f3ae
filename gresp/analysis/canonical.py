"""Where a fitted polynomial levels off, and the way to better values.

For y = b @ z + z @ B @ z, the stationary point is -B⁻¹ b / 2, and the signs of B's eigenvalues say
whether it is a maximum, a minimum or a saddle. The ridge path is the best point at each distance
from the centre: z = (m I - B)⁻¹ b / 2, for an m above the largest eigenvalue.

With terms of the third order, the stationary point is found by Newton's steps from the best run,
and the path by a search on each sphere.

Sources: Box and Wilson (1951) for the canonical analysis; Hoerl (1959) for the ridge.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from gmbl.arrays import Floats
from gresp.analysis.polynomial import PolynomialFit
from gresp.optimization.objectives import Goal

_PATH_STEPS = 6
_NEWTON_STEPS, _SMALL = 20, 1e-4
_ROUNDS, _TRIED = 12, 400  # of the search on a sphere


@dataclass(frozen=True)
class QuadraticForm:
    gradient: Floats
    curvature: Floats

    def __neg__(self) -> "QuadraticForm":
        return QuadraticForm(-self.gradient, -self.curvature)

    def principal_axes(self) -> tuple[Floats, Floats]:
        """Eigenvalues in descending order, 0 where only rounding, and eigenvectors as columns."""
        values, vectors = np.linalg.eigh(self.curvature)
        size = max(np.abs(values).max(), np.abs(self.gradient).max())
        return np.where(np.abs(values) > 1e-9 * size, values, 0.0)[::-1], vectors[:, ::-1]

    def kind(self) -> str:
        values, _ = self.principal_axes()
        if values[0] > 0 > values[-1]:
            return "saddle"
        if not values.all():
            return "ridge"
        return "maximum" if values[0] < 0 else "minimum"

    def stationary_point(self) -> Floats | None:
        """Where all slopes are 0: the nearest such point of a level ridge, none on a rising one."""
        values, vectors = self.principal_axes()
        slopes, flat = self.gradient @ vectors, values == 0
        if np.any(np.abs(slopes[flat]) > 1e-9 * max(np.abs(slopes).max(), np.abs(values).max())):
            return None
        return vectors[:, ~flat] @ (-slopes[~flat] / (2 * values[~flat]))

    def highest_at(self, radius: float) -> Floats:
        """The highest point at this distance from 0 (Hoerl's ridge analysis).

        It is slopes / (2 (shift + gaps)) along the principal axes, for the one shift >= 0 that
        gives that distance.
        """
        values, vectors = self.principal_axes()
        slopes, gaps = self.gradient @ vectors, values[0] - values
        point = np.zeros(len(slopes))
        if radius and slopes.any():
            low, high = 0.0, float(np.linalg.norm(slopes)) / (2 * radius)
            for _ in range(100):
                shift = (low + high) / 2
                if np.linalg.norm(slopes / (2 * (shift + gaps))) > radius:
                    low = shift
                else:
                    high = shift
            point = slopes / (2 * (high + gaps))
        # With no slope along the first axis no shift reaches that far; that axis takes the rest.
        rest = max(radius**2 - float(point[1:] @ point[1:]), 0.0)
        if not np.isclose(point @ point, radius**2):
            point[0] = np.copysign(np.sqrt(rest), slopes[0])
        return vectors @ point


@dataclass(frozen=True)
class FittedPoint:
    """A setting with its fitted mean and that mean's 95% interval, in the response's own units.

    `distance` is from the centre in coded units. `beyond` says which limit it passes, if any:
    "bounds", "constraints", or "runs" when it is further out than every run.
    """

    setting: Floats
    distance: float
    value: float
    low: float
    high: float
    beyond: str | None


@dataclass(frozen=True)
class Canonical:
    """`eigenvectors` has a row for each eigenvalue and a column for each numeric factor.
    `margins` are the half-widths of the eigenvalues' approximate 95% intervals.
    """

    kind: str
    stationary: FittedPoint | None
    eigenvalues: Floats
    margins: Floats
    eigenvectors: Floats


class Shape:
    """The fit on the plane `origin + basis @ z` that equalities and fixed factors leave.

    `radius` is the distance of the furthest run from that origin.
    """

    def __init__(self, fit: PolynomialFit, goal: Goal) -> None:
        self.fit, self.goal = fit, goal
        self.space, self.coding = fit.model.space, fit.model.coding
        self.curved = any(effect.kind in ("squares", "blends") for effect in fit.effects)
        self.cubic = any(fit.model.degree(term) > 2 for term in fit.terms)
        self.others = self._best_setting()
        fixed = self._fixed_axes()
        normals = np.vstack([self.coding.normals, np.eye(len(self.coding.axes))[fixed]])
        values = self.coding.encode(self.others[None])[0, fixed]
        offsets = np.concatenate([self.coding.offsets, values])
        self.origin = np.linalg.pinv(normals) @ offsets
        sizes, directions = np.linalg.eigh(normals.T @ normals)
        self.basis = directions[:, sizes < 1e-12]
        self.basis[fixed] = 0
        distances = np.linalg.norm((fit.model.coded - self.origin) @ self.basis, axis=1)
        self.radius = float(distances.max())

        self.quadratic = self._expansion(np.zeros(self.basis.shape[1]))

    def _expansion(self, z: Floats) -> QuadraticForm:
        """To the second order about this point."""
        steps, coefficients = self.basis.T, self.fit.regression.coefficients
        rows = [
            (self._bend(step + steps, z) - self._bend(step - steps, z)) @ coefficients
            for step in steps
        ]
        curvature = np.reshape(rows, (len(steps), len(steps))) / 4
        return QuadraticForm(self.slope(steps, self.others, z) @ coefficients, curvature)

    def slope(self, steps: Floats, setting: Floats, z: Floats | None = None) -> Floats:
        """The slope along each step, as weights of the coefficients. By default at the origin."""
        here, size = self.origin + (0 if z is None else self.basis @ z), _SMALL if self.cubic else 1
        ahead, behind = (self.fit.at(here + side * size * steps, setting) for side in (1, -1))
        return (ahead - behind) / (2 * size)

    def _bend(self, steps: Floats, z: Floats) -> Floats:
        """Likewise step @ B @ step. Up to the third order, these differences are exact."""
        ahead, behind, here = (
            self.fit.at(self.origin + self.basis @ z + side * steps, self.others)
            for side in (1, -1, 0)
        )
        return (ahead + behind) / 2 - here

    def _level_point(self) -> Floats | None:
        """Of a cubic."""
        z = (self.coding.encode(self.others[None])[0] - self.origin) @ self.basis
        for _ in range(_NEWTON_STEPS):
            if (step := self._expansion(z).stationary_point()) is None:
                break
            z = z + step
            if np.abs(step).max() < _SMALL:
                return z
        return None

    def canonical(self) -> Canonical | None:
        if not self.curved or not self.basis.size:
            return None
        point = self._level_point() if self.cubic else self.quadratic.stationary_point()
        if self.cubic and point is None:
            return None
        z = point if self.cubic and point is not None else np.zeros(self.basis.shape[1])
        quadratic = self._expansion(z) if self.cubic else self.quadratic
        values, vectors = quadratic.principal_axes()
        directions = (self.basis @ vectors).T
        largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], 1)
        return Canonical(
            quadratic.kind(),
            None if point is None else self._point(point),
            values,
            self.fit.regression.margins(self._bend(directions, z)),
            directions * np.sign(largest) + 0.0,
        )

    @property
    def rising(self) -> bool:
        if self.goal.kind == "match":
            return self._point(np.zeros(self.basis.shape[1])).value < self.goal.target
        return self.goal.kind == "maximize"

    def path(self) -> tuple[list[FittedPoint], bool]:
        """The way to better values, and whether it is a ridge path.

        Without curvature it is a straight line to twice as far as the runs reach, since its purpose
        is to leave the region. But interactions may twist the surface so that this line turns down.
        """
        slope, side = self.quadratic.gradient, 1 if self.rising else -1
        least = 1e-12 * np.ptp(self.fit.regression.linear)
        if not self.curved and np.abs(slope).max(initial=0) > least:
            direction = side * slope / np.linalg.norm(slope)
            points = self._possible(r * direction for r in _distances(2 * self.radius))
            if (side * np.diff([point.value for point in points]) >= 0).all():
                return points, False
        bends = np.abs(self.quadratic.curvature).max(initial=0) > least or self.cubic
        if not (np.abs(slope).max(initial=0) > least or (bends and self.basis.size)):
            return [], False
        points = self._possible(self._best_at(r, side) for r in _distances(self.radius))
        # One step past the best shows that it is the best.
        best = self._score(np.array([point.value for point in points])).argmax()
        return points[: best + 2], True

    def _possible(self, path: Iterable[Floats]) -> list[FittedPoint]:
        """A path may leave the bounds, but it ends where a mixture runs out of a part."""
        parts = [self.coding.axes[axis].column for axis in self.fit.model.parts]
        first, *rest = map(self._point, path)
        return [first, *takewhile(lambda point: (point.setting[parts] > -1e-9).all(), rest)]

    def _best_at(self, radius: float, side: int) -> Floats:
        best = (self.quadratic if side > 0 else -self.quadratic).highest_at(radius)
        rng = np.random.default_rng(0)
        for spread in 3 * 0.5 ** np.arange(_ROUNDS) if self.cubic and radius else ():
            tried = np.vstack([best, best + spread * radius * rng.normal(size=(_TRIED, len(best)))])
            tried *= radius / np.linalg.norm(tried, axis=1, keepdims=True)
            rows = self.fit.at(self.origin + tried @ self.basis.T, self.others)
            best = tried[(side * rows @ self.fit.regression.coefficients).argmax()]
        return best

    def _best_setting(self) -> Floats:
        """The best run by the fit, moved to what may be chosen today, and in today's block."""
        fit = self.fit
        runs = fit.model.settings
        setting = runs[self._score(fit.transform.inverse(fit.regression.linear)).argmax()].copy()
        for column, factor in enumerate(self.space.factors):
            seen = runs[:, column]
            if not factor.categorical:
                setting[column] = factor.snap(setting[column])
                continue
            levels = [level for level in factor.choices if level in seen] or [seen[-1]]
            trials = np.tile(setting, (len(levels), 1))
            trials[:, column] = levels
            trials = self.space.rested(trials)
            rows = fit.model.rows(fit.terms, self.coding.encode(trials), trials)
            scores = self._score(fit.transform.inverse(rows @ fit.regression.coefficients))
            setting = trials[np.where(self.space.excluded(trials), -np.inf, scores).argmax()]
        return setting

    def _score(self, values: Floats) -> Floats:
        if self.goal.kind == "match":
            return -np.abs(values - self.goal.target)
        return values if self.goal.kind == "maximize" else -values

    def _fixed_axes(self) -> list[int]:
        """Held factors, those without an effect, and those whose curvature alone is unknown."""
        model = self.fit.model
        known = {effect.axis for effect in self.fit.effects if effect.kind == "linear"}
        known.update(np.flatnonzero(model.normals.any(axis=0) & model.varied).tolist())
        if self.curved:
            known = {axis for axis in known if model.three_valued[axis]}
        known.update(model.eliminated + model.parts)
        free = self.space.free & self.space.applies(self.others[None])[0]
        return [i for i, a in enumerate(self.coding.axes) if not (free[a.column] and i in known)]

    def _point(self, z: Floats) -> FittedPoint:
        coded = self.origin + self.basis @ z
        setting = self.coding.decode(coded, self.others)
        row = self.fit.at(coded[None], setting)[0]
        value = float(row @ self.fit.regression.coefficients)
        margin = float(self.fit.regression.margins(row))
        distance = float(np.linalg.norm(z))
        beyond = self._beyond(coded, setting, distance)
        value, low, high = self.fit.transform.inverse(
            value + np.array([0, -margin, margin])
        ).tolist()
        return FittedPoint(setting, distance, value, low, high, beyond)

    def _beyond(self, coded: Floats, setting: Floats, distance: float) -> str | None:
        if np.any(np.abs(coded[self.basis.any(axis=1)]) > 1 + 1e-9):
            return "bounds"
        broken = self.space.polytope.excess(setting[None]) > 1e-9
        if broken.any() or self.space.excluded(setting[None])[0]:
            return "constraints"
        return "runs" if distance > self.radius * (1 + 1e-9) else None


def _distances(length: float) -> Floats:
    step = next((s for s in (0.1, 0.25, 0.5) if s * _PATH_STEPS >= length), None)
    step = step or float(np.ceil(length / _PATH_STEPS))
    return np.arange(0, length + step / 2, step)
