"""Settings that look mistyped, as 1750 does among values from 150 to 200.

One such run bends a whole fit, so the surfaces and the analysis both leave it out, if the other
runs bear the suspicion out:

    the setting                                   the other runs
    lies far from its bounds and from theirs      predict its results once the decimal point is
                                                  moved, and better than where it stands
    misses an equality by more than rounding      nearly all keep to that equality
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gresp.analysis.coding import Coding
from gresp.runs.problem import Problem
from gresp.space.factor import spans_decades
from gresp.surfaces.fitted import Surfaces
from gresp.surfaces.observations import Observations
from gresp.surfaces.outliers import SHIFTS
from gresp.surfaces.scales import Scaled, on_scale

# Distances from the bounds and the other runs, in their span.
_BEYOND_BOUNDS, _BEYOND_RUNS, _WORTH_A_NOTICE, _AMONG_THEM = 0.5, 1.5, 2.0, 0.1
_MOST_SLIPS, _RUNS_FOR_EACH_MORE = 3, 8  # in one factor
_FITS = 3.5  # deviations


class OddSetting(NamedTuple):
    """`factor` is None for a run that misses an equality. `meant` is the value that would fit."""

    line: int
    factor: str | None = None
    value: float = np.nan
    meant: float | None = None

    @property
    def is_slip(self) -> bool:
        return self.factor is None or self.meant is not None


def odd_settings(problem: Problem) -> list[OddSetting]:
    """The slips, and the settings that lie very far out but that nothing speaks against."""
    runs, space = problem.experiments, problem.space
    far = list(_far_cells(problem))
    measured = np.flatnonzero(np.isfinite(runs.responses).any(axis=1))
    tested = {problem.lines[run] for run, _, _ in far if run in measured}
    others = problem.without(tested) if tested else problem
    surfaces = Surfaces(others.space, others.experiments, "kriging") if tested else None

    found = []
    for run, column, distance in far:
        meant = _meant(problem, run, column, surfaces) if surfaces and run in measured else None
        if meant is not None or distance > _WORTH_A_NOTICE:
            value = float(runs.settings[run, column])
            found.append(OddSetting(problem.lines[run], space.names[column], value, meant))
    if len(measured) and space.polytope.equal.any():
        settings, named = runs.settings[measured], {odd.line for odd in found if odd.is_slip}
        off = measured[~Coding.of(space, settings).equalities_kept(settings)[1]]
        found += [OddSetting(problem.lines[run]) for run in off if problem.lines[run] not in named]
    return sorted(found, key=lambda odd: odd.line)


def _far_cells(problem: Problem) -> Iterator[tuple[int, int, float]]:
    """The run, the column, and how far the setting lies out."""
    settings = problem.experiments.settings
    for column, factor in enumerate(problem.space.factors):
        if factor.free and not factor.categorical and len(settings):
            # A range that was taken from the runs has the slip for one of its ends.
            bounds = [] if problem.spec.factors[factor.name].origin == "runs" else [0.0, 1.0]
            if (
                not factor.log
                and factor.low > 0
                and spans_decades(np.unique(settings[:, column])[:-1])
            ):
                factor = replace(factor, log=True)  # Each step is then far from the one before.
            rows, distances = _far_values(factor.to_unit(settings[:, column]), bounds)
            yield from zip(rows.tolist(), [column] * len(rows), distances.tolist(), strict=True)


def _far_values(values: Floats, bounds: list[float]) -> tuple[Ints, Floats]:
    """Several may hide each other, so the outermost are tried together. Repeats are meant."""
    outermost = np.argsort(-np.abs(values - np.median([*values, *bounds])), kind="stable")
    for count in range(min(_MOST_SLIPS, 1 + len(values) // _RUNS_FOR_EACH_MORE), 0, -1):
        rows, others = outermost[:count], np.append(values[outermost[count:]], bounds)
        if len(others) and np.ptp(others) and len(np.unique(values[rows])) == count:
            distances = _beyond(values[rows], others)
            if distances.min() > (_BEYOND_BOUNDS if bounds and count == 1 else _BEYOND_RUNS):
                return rows, distances
    return outermost[:0], values[:0]


def _beyond(values: Floats, others: Floats) -> Floats:
    return np.maximum(others.min() - values, values - others.max()) / np.ptp(others)


def _meant(problem: Problem, run: int, column: int, others: Surfaces) -> float | None:
    """The setting with its decimal point or its sign changed, if the run's results fit there."""
    factor, runs = others.space.factors[column], problem.experiments
    usual = np.append(others.trusted.settings[:, column], [factor.low, factor.high])
    moved = runs.settings[run, column] * np.append(SHIFTS, -1)
    moved = moved[_beyond(moved, usual) < _AMONG_THEM]
    trials = np.tile(runs.settings[run], (1 + len(moved), 1))  # first as it stands
    trials[1:, column] = moved
    # A pure part is far from the blends, but only as it stands does it add up.
    misses = others.space.polytope.excess(trials)[:, others.space.polytope.equal].sum(axis=1)
    fits, log_chances = misses <= misses[0], np.zeros(len(trials))
    for name, fit in others.responses.items():
        own = Observations.of(others.space.factors, runs.settings, runs, name).only(
            np.full(len(trials), run)
        )
        if np.isfinite(own.values[0]) and len(fit.values) > others.space.dimension + 1:
            own, scaled = (
                replace(own, points=others.points(trials)),
                Scaled(fit.transform, fit.kriging),
            )
            result = scaled.measured(own)
            mean, deviation = fit.kriging.forecast(on_scale(fit.transform, own))
            fits &= np.abs(result - mean) < _FITS * deviation
            log_chances -= np.log(deviation) + ((result - mean) / deviation) ** 2 / 2
    best = int(log_chances.argmax())
    return float(f"{trials[best, column]:.12g}") if best and fits[best] else None
