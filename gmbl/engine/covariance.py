"""The Matérn correlations of smoothness 1/2, 3/2 and 5/2.

    k(r) = (1 + a r + b r²) exp(-r)

The usual factor sqrt(2 smoothness) on r is left to the scales of the inputs.
Source: Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, section 4.2.
"""

import numpy as np

from gmbl.arrays import Floats

MATERN_FACTORS = {0.5: (0.0, 0.0), 1.5: (1.0, 0.0), 2.5: (1.0, 1 / 3)}  # smoothness: (a, b)
CUSP = 1e-9  # the roughest correlation has no derivative at 0, so distances start here


def matern(distances: Floats, smoothness: float) -> Floats:
    a, b = MATERN_FACTORS[smoothness]
    decay = np.exp(-distances)
    return (1 + distances * (a + b * distances)) * decay if a else decay


def matern_gradient(distances: Floats, smoothness: float) -> Floats:
    """The derivative by the squared distance."""
    a, b = MATERN_FACTORS[smoothness]
    factor = 2 * b - a - b * distances if a else -1 / (distances + CUSP)
    return factor * np.exp(-distances) / 2
