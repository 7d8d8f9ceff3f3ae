"""A realization: cycles of sample, regress, step and resample, until a rule stops them."""

import math

import numpy as np

from gresp.kernelml.batch import Batch, Floats, ranked
from gresp.kernelml.cloud import Cloud
from gresp.kernelml.descent import Descent
from gresp.kernelml.objective import BudgetSpent, Callback, Objective, sample
from gresp.kernelml.settings import Settings
from gresp.kernelml.steps import try_steps

TRAIL = 10  # cycles that the z-score rule looks back on
# Widths, over that of the first batch:
POINT = 1e-10
NARROWEST, WIDEST = 1e-30, 1e12  # a flat or bottomless loss must not overflow the cloud


def realize(
    objective: Objective, candidates: Floats, posterior: Callback, settings: Settings
) -> str:
    """Run cycles, the first on these candidates, and say why they stopped."""
    data = objective.data
    data.cycle_number = 0
    while True:
        before = data.descent.best.loss
        try:
            batch = _cycle(objective, candidates, settings)
        except BudgetSpent:
            return "budget"
        data.cycle_number += 1
        if _converged(data.descent, settings.convergence_z_score):
            return "converged"
        if _gain_is_small(before, data.descent, batch, settings.min_loss_per_change):
            return "small gain"
        if data.cycle_number == settings.number_of_cycles:
            return "cycles"
        candidates = sample("posterior_sampler_fcn", posterior, data)


def _cycle(objective: Objective, candidates: Floats, settings: Settings) -> Batch:
    data = objective.data
    points, losses = objective.score(candidates)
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
        steps = try_steps(objective, descent.cloud, fit, elite, settings)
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
