"""Intervals and gradients in the user's units, from the estimates of a fit."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.moments import Estimates

# How many rows' worth of evidence the noise of the whole data set is at any one place.
PRIOR_FREEDOM = 3.0


def noise_and_quantile(
    estimates: Estimates, level: float, prior: tuple[Floats, int] | None
) -> tuple[Floats, Floats]:
    """The noise's deviation (queries, outputs), and Student's quantile (queries, 1).

    A local fit may have too few rows to tell its own noise, so it leans on a `prior`: a variance
    for each output, and the number of rows behind that. Where nothing is known, both are NaN.
    """
    from scipy.special import stdtrit

    squares, weight = estimates.residual_squares, estimates.freedom[:, None]
    if prior is None:
        freedom = weight = np.where(weight > 1e-6, weight, np.nan)
    else:
        variance, rows = prior
        squares = squares + PRIOR_FREEDOM * variance
        # Satterthwaite's degrees of freedom of the blend.
        freedom = (weight + PRIOR_FREEDOM) ** 2 / (weight + PRIOR_FREEDOM**2 / rows)
        weight = weight + PRIOR_FREEDOM
    return np.sqrt(squares / weight), stdtrit(freedom, (1 + level) / 2)
