"""Intervals at a level that no row has."""

from collections.abc import Callable

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.engine.fits import Fits

_LEVELS_TRIED = 32


def widened(
    fits: Fits,
    queries: Floats,
    categories: Bools,
    x: Floats,
    level: float,
    predict: Callable[[Floats], Floats],
) -> Fits:
    """A new level may lie as far from the prediction as the known ones do, so add their scatter.

    `categories` marks the categorical inputs that the model uses, and `x` holds the rows.
    """
    unseen = (queries < 0) & categories
    if fits.margin is None or fits.mean_margin is None or not unseen.any():
        return fits
    from scipy.special import stdtrit

    squared = np.zeros(fits.mean.shape)
    for column in np.flatnonzero(unseen.any(axis=0)):
        known = np.random.default_rng(0).permutation(np.unique(x[:, column]))[:_LEVELS_TRIED]
        freedom = max(len(known) - 1, 1)
        # As in Student's interval for one more draw.
        weight = stdtrit(freedom, (1 + level) / 2) ** 2 * (1 + 1 / len(known)) / freedom
        rows = unseen[:, column]
        trial = queries[rows]
        for code in known:
            trial[:, column] = code
            squared[rows] += weight * (predict(trial) - fits.mean[rows]) ** 2
    extra = np.sqrt(squared)
    return fits._replace(
        margin=np.hypot(fits.margin, extra), mean_margin=np.hypot(fits.mean_margin, extra)
    )
