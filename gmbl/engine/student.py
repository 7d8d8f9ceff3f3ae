"""Student's t, for the small jobs that would take longer to load scipy than to do their work."""

import math
from functools import cache

import numpy as np

from gmbl.arrays import Floats

_FEW, _MOST_LEVEL = 2_000, 0.999
_NODES, _MOST_STEPS = 64, 60


def t_multiple(freedom: Floats | float, level: float) -> Floats:
    """The t that so large a share of draws stays within, either way.

    With t = sqrt(freedom) tan(a), the angle a has a density in proportion to cos(a)^(freedom - 1).
    That is summed by Gauss's rule, and Newton's method finds the angle.
    """
    freedom = np.asarray(freedom, dtype=np.float64)
    if freedom.size > _FEW or level > _MOST_LEVEL or not ((freedom >= 1) & (freedom < 1e6)).all():
        from scipy.special import stdtrit

        return np.asarray(stdtrit(freedom, (1 + level) / 2))
    values, places = np.unique(freedom, return_inverse=True)
    logs = [math.lgamma(each / 2) - math.lgamma((each + 1) / 2) for each in values.tolist()]
    wanted, angles = level * math.sqrt(math.pi) / 2 * np.exp(logs), np.zeros(len(values))
    nodes, weights = _gauss_rule()
    for _ in range(_MOST_STEPS):
        within = angles * (np.cos(np.outer(angles, nodes)) ** (values[:, None] - 1) @ weights)
        steps = (wanted - within) / np.cos(angles) ** (values - 1)
        angles += steps
        if (steps <= 1e-12 * angles).all():
            break
    return (np.sqrt(values) * np.tan(angles))[places].reshape(freedom.shape)


@cache
def _gauss_rule() -> tuple[Floats, Floats]:
    """From 0 to 1. Its nodes are drawn toward 1, where a heavy tail is steep."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return 1 - ((1 - nodes) / 2) ** 2, weights * (1 - nodes) / 2
