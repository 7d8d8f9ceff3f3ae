"""A realization: cycles of sample, regress, step and resample, until a rule stops them."""

import math

import numpy as np

from gresp.kernelml.batch import Batch, Floats, ranked
from gresp.kernelml.cloud import Cloud
from gresp.kernelml.data import KernelMLData
from gresp.kernelml.descent import Descent
from gresp.kernelml.objective import BudgetSpent, Callback, Objective, sample
from gresp.kernelml.settings import Settings
from gresp.kernelml.steps import try_steps

TRAIL = 10  # cycles that the z-score rule looks back on
WIDEST = 1e12  # times the first batch; a flat or bottomless loss must not overflow the cloud
NARROWEST = 1e-30


def realize(
    objective: Objective, candidates: Floats, posterior: Callback, settings: Settings
) -> str:
    """Run cycles, the first on these candidates, and say why they stopped."""
    data = objective.data
    data.cycle_number = 0
    while True:
        before = data.descent.best if data.number_of_evaluations else None
        try:
            batch = _cycle(objective, candidates, settings)
        except BudgetSpent:
            return "budget"
        data.cycle_number += 1
        if _converged(data.descent, settings.convergence_z_score):
            return "converged"
        if before and _gain_is_small(before, data.descent, batch, settings.min_loss_per_change):
            return "small gain"
        if data.cycle_number == settings.number_of_cycles:
            return "cycles"
        candidates = sample("posterior_sampler_fcn", posterior, data)


def _cycle(objective: Objective, candidates: Floats, settings: Settings) -> Batch:
    data = objective.data
    if not data.number_of_evaluations:
        _begin(data, candidates)
    points, losses = objective.score(candidates)
    data.current_weights = points
    batch = ranked(points, losses)
    descent = data.descent
    if not descent.cloud.drawn:
        deviations = points.std(axis=1)
        deviations = np.where(deviations > 0, deviations, descent.cloud.deviations())
        descent.cloud = Cloud(points.mean(axis=1), deviations)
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


def _begin(data: KernelMLData, candidates: Floats) -> None:
    """Take each parameter's scale from the first batch, or else from the prior box."""
    deviations = np.nan_to_num(candidates, posinf=0, neginf=0).std(axis=1)
    box = (data.prior_uniform_high - data.prior_uniform_low) / math.sqrt(12)
    varies = (candidates != candidates[:, :1]).any(axis=1) & (deviations > 0)
    data.start_deviations = np.where(varies, deviations, np.where(box > 0, box, 1.0))
    data.descent = Descent(Cloud(candidates[:, 0], data.start_deviations), patience=0)


def _is_narrow(batch: Batch, widths: Floats, start_deviations: Floats) -> bool:
    """Whether the sampler has closed in so far that it can tell nothing more."""
    middle = batch.size // 2
    if middle == 0:
        return bool(widths.max() < 1e-11)
    spans = np.ptp(batch.points[:, : middle + 1], axis=1) / start_deviations
    best, typical = float(batch.losses[0]), float(batch.losses[middle])
    level = typical - best <= 1e-13 * abs(best)
    return bool(spans.max() < 1e-10 or (level and widths.min() < 1e-3))


def _converged(descent: Descent, z_score: float) -> bool:
    if not descent.narrow or len(descent.trail) < TRAIL:
        return False
    offsets = np.array(descent.trail) - descent.trail[-1]
    return bool((np.abs(offsets.mean(axis=0)) <= min(z_score, TRAIL) * offsets.std(axis=0)).all())


def _gain_is_small(before: Batch, descent: Descent, batch: Batch, least: float | None) -> bool:
    if not least or descent.best is None or before.losses[0] == math.inf:
        return False
    best = float(descent.best.losses[0])
    gain, enough = float(before.losses[0]) - best, least * abs(float(before.losses[0]))
    if gain > 0:
        return gain < enough
    # No gain at all is a mere stall, unless the whole batch is as good as the best point.
    return descent.narrow or float(batch.losses[batch.size // 2]) - best < enough
