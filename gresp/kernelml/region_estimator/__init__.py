"""Density factorization: describe rows as a few axis-aligned boxes."""

from gresp.kernelml.region_estimator.factorization import DensityFactorization
from gresp.kernelml.region_estimator.hierarchical import HierarchicalDensityFactorization

__all__ = ["DensityFactorization", "HierarchicalDensityFactorization"]
