"""The noise around a fit, which sets the width of its intervals."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine import local
from gmbl.engine.moments import Estimates
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import with_rows
from gmbl.model.gmstring import Gmstring

# A local fit may have too few rows to tell its own noise, so the noise of the whole data set
# counts as this many rows at any place. That is measured on a sample.
_PRIOR_ROWS = 3.0
_SAMPLE = 300


def noise_and_quantile(
    memory: Rows, gmstring: Gmstring, plan: Plan, fit: Estimates, level: float
) -> tuple[Floats, Floats]:
    """The noise's deviation (queries, outputs) and Student's quantile (queries, 1), or NaN."""
    from scipy.special import stdtrit

    squares, weight = fit.residual_squares, fit.freedom[:, None]
    if plan.is_global or len(memory) < 2:
        freedom = weight = np.where(weight > 0.5, weight, np.nan)
    else:
        variance, share = memory.cached(("noise", gmstring), lambda: _calibrate(memory, plan))
        squares = squares - share * _excess(fit, variance) + _PRIOR_ROWS * variance
        # Satterthwaite's degrees of freedom of the blend.
        sampled = min(len(memory) - 1, _sample_size(plan))
        freedom = (weight + _PRIOR_ROWS) ** 2 / (weight + _PRIOR_ROWS**2 / sampled)
        freedom, weight = np.minimum(freedom, len(memory) - 1), weight + _PRIOR_ROWS
    return np.sqrt(squares / weight), stdtrit(freedom, (1 + level) / 2)


def _calibrate(memory: Rows, plan: Plan) -> tuple[Floats, Floats]:
    """For each output, the noise variance that leave-one-out errors imply, and a share.

    Residuals also hold the slope or bend that the model lacks, which mostly cancels at the query.
    So they overstate the errors, and this share of their excess over the variance is taken off.
    """
    rows = with_rows(len(memory), _sample_by_value, memory, plan)
    fit = local.estimates(Pool(memory), plan, rows)
    errors = (memory.y[rows] - fit.mean) ** 2 / (1 + fit.mean_variance[:, None])
    variance, weight = errors.mean(axis=0), 1 / (fit.freedom + _PRIOR_ROWS)
    seen = (weight * fit.freedom) @ errors * (1 + np.sqrt(2 / len(rows)))  # a standard error more
    overstated, excess = weight @ fit.residual_squares - seen, weight @ _excess(fit, variance)
    return variance, np.clip(overstated, 0, excess) / np.where(excess > 0, excess, 1)


def _excess(fit: Estimates, variance: Floats) -> Floats:
    return np.maximum(fit.residual_squares - fit.freedom[:, None] * variance, 0)


def _sample_size(plan: Plan) -> int:
    """Fewer rows for a model with hundreds of terms, whose fits are slow."""
    return max(10, min(_SAMPLE, 2 * 10**9 // plan.basis.size**3))


def _sample_by_value(memory: Rows, plan: Plan) -> Ints:
    """Evenly spread rows, the same ones whatever their order, their units and the levels' order."""
    count = _sample_size(plan)
    if len(memory) <= count:
        return np.arange(len(memory))
    numbers = plan.columns[~plan.categorical]
    columns = [(memory.x[:, c] - memory.low[c]) * memory.per_unit[c] for c in numbers]
    columns += [(y - y.min()) / (np.ptp(y) or 1) for y in memory.y.T]
    key = sum(column / (np.pi + index) for index, column in enumerate(columns))
    return np.argsort(key)[(np.arange(count) * 2 + 1) * len(memory) // (2 * count)]
