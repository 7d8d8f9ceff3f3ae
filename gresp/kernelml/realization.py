"""A realization: cycles of sample, regress, step and resample, until a rule stops them.

A cycle scores a batch of candidates, and fits a quadratic to the latest ones. It then scores a
ladder of steps downhill on that fit, and combinations of those that helped. The descent moves its
cloud by what was found, and the posterior sampler draws the next batch.

The terms and options are those of the KernelML package (freedomtowin/kernelml).
"""

import math
from collections.abc import Callable

import numpy as np

from gresp.kernelml.arguments import BudgetSpent, Callback, CountedLoss, CycleSettings, sample
from gresp.kernelml.batch import Batch, Floats, merged, ranked
from gresp.kernelml.cloud import Cloud, rank_weights
from gresp.kernelml.descent import Descent
from gresp.kernelml.quadratic import Quadratic

TRAIL = 10  # cycles that the z-score rule looks back on
# Widths, over that of the first batch:
POINT = 1e-10
NARROWEST, WIDEST = 1e-30, 1e12  # a flat or bottomless loss must not overflow the cloud
FAR = 30.0  # cloud radii: the aim when the regression has no minimum, or one not to be believed
BACKTRACKING = np.array([1.0, 0.6, 0.25])


def realize(
    loss: CountedLoss, candidates: Floats, posterior: Callback, settings: CycleSettings
) -> str:
    """Run cycles, the first on these candidates, and say why they stopped."""
    data = loss.data
    data.cycle_number, trials = 0, data.watch.trials
    while True:
        before = data.descent.best.loss
        try:
            batch = _cycle(loss, candidates, settings)
        except BudgetSpent:
            return "budget"
        data.cycle_number += 1
        if _converged(data.descent, settings.convergence_z_score):
            return "converged"
        if _gain_is_small(before, data.descent, batch, settings.min_loss_per_change):
            return "small gain"
        if data.cycle_number == settings.most_cycles(ran_away=data.watch.trials > trials):
            return "cycles"
        candidates = sample("posterior_sampler_fcn", posterior, data)


def _cycle(loss: CountedLoss, candidates: Floats, settings: CycleSettings) -> Batch:
    data = loss.data
    points, losses = loss.score(candidates)
    data.current_weights = points
    batch = ranked(points, losses)
    descent = data.descent
    if not descent.cloud.drawn:
        descent.cloud = Cloud.around(points, descent.cloud.deviations())
    descent.cloud.drawn = False

    elite = batch.best(settings.elite(batch.size))
    fit = descent.regress(batch)
    steps = None
    if fit and settings.update_volume:
        steps = _try_steps(loss, descent.cloud, fit, elite, settings)
    descent.move(batch, steps, fit, elite.size)
    data.remember([elite, steps.best(1)] if steps else [elite], max(2 * elite.size, 10))

    widths = descent.cloud.deviations() / data.start_deviations
    descent.narrow = _is_narrow(batch, widths, data.start_deviations)
    descent.trail = [*descent.trail[1 - TRAIL :], data.best_weight_vector]
    if widths.max() > WIDEST or widths.min() < NARROWEST:
        deviations = widths.clip(NARROWEST * 1e10, WIDEST / 10) * data.start_deviations
        descent.cloud = Cloud(descent.cloud.centre, deviations)
    return batch


def _is_narrow(batch: Batch, widths: Floats, start_deviations: Floats) -> bool:
    """Whether the sampler has closed in so far that it can tell nothing more."""
    if batch.size == 1:
        return bool(widths.max() < POINT)
    better_half = batch.points[:, : batch.size // 2 + 1]
    level = batch.median - batch.loss <= 1e-12 * abs(batch.loss)
    if level and widths.min() < 1e-3:
        return True
    return (
        batch.median < math.inf and (np.ptp(better_half, axis=1) / start_deviations).max() < POINT
    )


def _converged(descent: Descent, z_score: float) -> bool:
    if not descent.narrow or len(descent.trail) < TRAIL:
        return False
    offsets = np.array(descent.trail) - descent.trail[-1]
    return bool((np.abs(offsets.mean(axis=0)) <= min(z_score, TRAIL) * offsets.std(axis=0)).all())


def _gain_is_small(before: float, descent: Descent, batch: Batch, least: float | None) -> bool:
    if not least or before == math.inf:
        return False
    gain, enough = before - descent.best.loss, least * abs(before)
    if gain > 0:
        return gain < enough
    # No gain at all is a mere stall, unless most of the batch is as good as the best point.
    return descent.narrow or batch.median - before < enough


def _try_steps(
    loss: CountedLoss, cloud: Cloud, fit: Quadratic, elite: Batch, settings: CycleSettings
) -> Batch:
    """Score the steps in one call of the loss, and their combinations in a second."""
    lengths = _lengths(fit, settings)
    wanted = cloud.place(fit.steps(lengths))
    points, losses = loss.score(wanted)

    winner = int(losses.argmin())
    combinations = [(elite.points @ rank_weights(elite.size))[:, None]]
    if len(lengths) > 1:
        combinations.append(cloud.place(fit.steps(_between(lengths, winner))))
    altered = points != wanted
    start = max(winner, int(altered.any(axis=0).argmax()))
    if altered[:, start].any():
        legal = _legal_minimum(cloud, fit, loss.legal, points[:, start], altered[:, start])
        z = cloud.whiten(legal[:, None])
        z *= lengths[-1] / max(lengths[-1], math.hypot(*z[:, 0]))
        combinations.append(cloud.place(z * BACKTRACKING))
    combined = loss.score(np.concatenate(combinations, axis=1))
    return merged([ranked(points, losses), ranked(*combined)])


def _lengths(fit: Quadratic, settings: CycleSettings) -> Floats:
    """Rising step lengths, from well inside the cloud to past the regression's minimum."""
    radius = math.sqrt(len(fit.gradient))
    distance = max(fit.distance_to_minimum(), 1e-12)
    aim = min(distance, radius * (1e9 if distance < math.inf and fit.misfit < 0.01 else FAR))
    longest = 2 * aim * settings.update_volatility
    shortest = min(aim, radius) * settings.update_volatility / 3
    count = settings.update_volume - 1
    ladder = shortest * (longest / shortest) ** (np.arange(count) / max(1, count - 1))
    lengths = np.sort(np.append(ladder, aim))
    if settings.update_magnitude is not None:
        lengths *= min(1.0, settings.update_magnitude * radius / lengths[-1])
    return lengths


def _between(lengths: Floats, winner: int) -> Floats:
    """Lengths between the best step's and its neighbors'."""
    neighbors = [index for index in (winner - 1, winner + 1) if 0 <= index < len(lengths)]
    ratios = lengths[neighbors] / lengths[winner]
    return lengths[winner] * np.concatenate([ratios**0.2, ratios**0.5])


def _legal_minimum(
    cloud: Cloud, fit: Quadratic, legal: Callable[[Floats], Floats], point: Floats, held: np.ndarray
) -> Floats:
    """The regression's minimum among the points that the transform leaves alone.

    An active-set method that learns its bounds from the transform: hold the parameters that were
    clipped or rounded, solve for the others, nudge the held ones downhill, and see which of them
    the transform puts back.
    """
    unit = cloud.deviations()
    turn = fit.directions.T @ cloud.inverse * unit
    at_centre, hessian = fit.gradient @ turn, (turn.T * fit.curvatures) @ turn
    flattest = 1e-6 * math.hypot(*at_centre)
    for _ in range(6):
        offsets = (point - cloud.centre) / unit
        gradient = at_centre + hessian @ offsets
        free = np.flatnonzero(~held)
        curvatures, directions = np.linalg.eigh(hessian[free[:, None], free])
        offsets[free] -= directions @ (gradient[free] @ directions / (abs(curvatures) + flattest))
        offsets -= held * (at_centre + hessian @ offsets) / (abs(hessian.diagonal()) + flattest)

        wanted = cloud.centre + unit * offsets
        allowed = legal(wanted[:, None])[:, 0]
        altered = allowed != wanted
        if not np.isfinite(allowed).all():
            break
        settled = (altered == held).all() and (allowed == point)[held].all()
        point, held = allowed, altered
        if settled or held.all():
            break
    return point
