"""The normal distribution, quick to import and good far into its tail."""

import numpy as np

from gmbl.arrays import Floats

Z_95 = 1.959964


def log_cdf(z: Floats) -> Floats:
    """Good to about 1% in the probability, which is ample for ranking candidates."""
    size = np.abs(z)
    # Borjesson and Sundberg's (1979) form of the tail.
    tail = _log_density(size) - np.log(0.661 * size + 0.339 * np.sqrt(size**2 + 5.51))
    return np.where(z < 0, tail, np.log1p(-np.exp(tail)))


def log_excess(z: Floats) -> Floats:
    """The log of E max(0, z + Z) for a standard normal Z, good to a few percent."""
    size = np.abs(z)
    tail = _log_density(size) - np.log(size**2 + 1 + 2 * size / (size + 1.6))
    return np.where(z <= 0, tail, np.log(np.maximum(size + np.exp(tail), 1e-300)))


def _log_density(z: Floats) -> Floats:
    return -0.5 * (z**2 + np.log(2 * np.pi))
