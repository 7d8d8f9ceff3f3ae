"""What a batch is worth: by how much its best result is expected to beat the best so far.

    gain = E[s log(1 + g / s)],    g = max(best of the batch - best so far, 0)

Here s is the deviation of the results so far. Small gains count in full, and large ones less, since
real responses meet ceilings that a normal distribution knows nothing of.

The results of the batch and of the pending runs are drawn together from the surfaces, with their
noise. A run that fails or breaks a bound gains nothing, and nor does one that a pending run beats.
Where results do not compare with new ones, as with a drift or blocks, or where a pass is
luck, the long-run means of the batch and of the best runs are compared instead.
"""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gresp.optimization.objectives import Objective, Values
from gresp.optimization.posterior import Posterior
from gresp.surfaces.response import CountedFit, ResponseFit

_DRAWS, _MOST_RUNS = 2000, 200


class Gain(NamedTuple):
    """In the units of the `response`, or with several goals in desirability, and that is None.

    `chance` is that of any gain.
    """

    response: str | None
    expected: float
    chance: float


def gain_of(posterior: Posterior, batch: Floats) -> Gain | None:
    """`posterior` knows nothing yet of the `batch`. None while no run keeps to the bounds."""
    objective, runs, fits = posterior.objective, posterior.surfaces.trusted, posterior.responses
    if not runs.having(objective.names).any():
        return None
    measured, rng = objective.measured(), np.random.default_rng(0)
    by_results = bool(posterior.in_block(runs.settings).all()) and not any(
        isinstance(fit, CountedFit) or fit.runs.ages.any() for fit in fits.values()
    )
    rivals = _best_of(posterior, runs.settings[runs.pending])
    rivals = rivals if by_results else np.vstack([rivals, posterior.incumbents])
    settings = np.vstack([rivals, _best_of(posterior, batch)])
    points = posterior.surfaces.points(settings)
    drawn = {name: _draws(fit, points, by_results, rng) for name, fit in fits.items()}

    merits = _merit(objective, drawn | objective.of_factors(settings)) + np.zeros((_DRAWS, 1))
    works = np.log(rng.random(merits.shape)) < posterior.log_success(settings)
    to_beat = merits[:, : len(rivals)].max(axis=1, initial=-np.inf)
    if by_results:
        to_beat = np.maximum(to_beat, _merit(objective, measured).max())
    if not (known := np.isfinite(to_beat)).any():
        return None
    best = np.where(works, merits, -np.inf)[known, len(rivals) :].max(axis=1)
    gains, goals = np.maximum(best - to_beat[known], 0), objective.goals
    spread = np.std(objective.shown(measured)) or 1.0
    gains = spread * np.log1p(gains / spread)
    figures = gains.mean(), (gains > 0).mean()
    return Gain(goals[0].response if len(goals) == 1 else None, *map(float, figures))


def _merit(objective: Objective, values: Values) -> Floats:
    """In the units of the gain, with more as better."""
    merit, (goal, *others) = objective.shown(values), objective.goals
    if not others:
        merit = -np.abs(merit - goal.target) if goal.kind == "match" else np.sign(goal.aim) * merit
    return np.where(objective.violation(values) > 0, -np.inf, merit)


def _best_of(posterior: Posterior, settings: Floats) -> Floats:
    if len(settings) <= _MOST_RUNS:
        return settings
    return settings[np.argsort(-posterior.score(settings))[:_MOST_RUNS]]


def _draws(fit: ResponseFit, points: Floats, noisy: bool, rng: np.random.Generator) -> Floats:
    """(draws, points)"""
    variances, axes = np.linalg.eigh(fit.surface.covariance(points, points))
    errors, noise = rng.standard_normal((2, _DRAWS, len(points)))
    errors = errors * np.sqrt(np.maximum(variances, 0)) @ axes.T
    if noisy:
        errors += noise * fit.surface.scatter(points)
    return fit.back(fit.surface.mean(points) + errors)
