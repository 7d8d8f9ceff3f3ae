"""The paired test: whether one model's losses are clearly lower than another's on the same rows.

With d the differences of the losses, and g groups of rows of which each counts once,

    standard error of mean(d) = sqrt(g / (g - 1) * sum over groups of (sum of d - mean(d))²) / rows

(the cluster-robust estimate; Cameron and Miller, 2015). For single rows that is Student's.
"""

import math
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints


class Gain(NamedTuple):
    mean: float
    standard_error: float  # infinite with fewer than two groups
    groups: int

    @property
    def is_clear(self) -> bool:
        """By two standard errors, and like Student's quantile by more where groups are few."""
        return self.groups > 1 and self.mean > (2 + 3 / self.groups) * self.standard_error


def paired_gain(gains: Floats, groups: Ints | None = None) -> Gain:
    """`gains` are a rival's losses less ours, row by row."""
    codes = np.arange(len(gains)) if groups is None else np.unique(groups, return_inverse=True)[1]
    count, mean = int(codes.max(initial=-1)) + 1, float(gains.sum() / max(len(gains), 1))
    if count < 2:
        return Gain(mean, math.inf, count)
    strays = np.bincount(codes, gains - mean)
    return Gain(mean, math.sqrt(strays @ strays * count / (count - 1)) / len(gains), count)


def clearly_lower(losses: Floats, rivals: Floats, groups: Ints | None = None) -> bool:
    """The roots of the losses are compared too, as a few extreme rows can hide a plain gain."""
    plain = paired_gain(rivals - losses, groups)
    of_roots = paired_gain(np.sqrt(rivals) - np.sqrt(losses), groups)
    return plain.mean > 0 and (plain.is_clear or of_roots.is_clear)
