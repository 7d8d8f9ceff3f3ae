"""Intervals at a level that no row has."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine import api as engine
from gmbl.engine.predictor import Fits
from gmbl.engine.rows import Rows
from gmbl.model.recipe import used_inputs

if TYPE_CHECKING:
    from gmbl.model.recipe import Recipe

_LEVELS_TRIED = 32


def widened(fits: Fits, memory: Rows, recipe: Recipe, queries: Floats, level: float) -> Fits:
    """A new level may lie as far from the prediction as the known ones do, so add their scatter."""
    unseen = (queries < 0) & memory.categorical & np.array(used_inputs(recipe), bool)
    if fits.margin is None or fits.mean_margin is None or not unseen.any():
        return fits
    from scipy.special import stdtrit

    squared = np.zeros(fits.mean.shape)
    for column in np.flatnonzero(unseen.any(axis=0)):
        known = np.random.default_rng(0).permutation(np.unique(memory.x[:, column]))[:_LEVELS_TRIED]
        freedom = max(len(known) - 1, 1)
        # As in Student's interval for one more draw.
        weight = stdtrit(freedom, (1 + level) / 2) ** 2 * (1 + 1 / len(known)) / freedom
        rows = unseen[:, column]
        trial = queries[rows]
        for code in known:
            trial[:, column] = code
            at_level = engine.predict(memory, recipe, trial).mean
            squared[rows] += weight * (at_level - fits.mean[rows]) ** 2
    extra = np.sqrt(squared)
    return fits._replace(
        margin=np.hypot(fits.margin, extra), mean_margin=np.hypot(fits.mean_margin, extra)
    )
