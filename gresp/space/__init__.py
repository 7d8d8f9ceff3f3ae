"""Where experiments may be run.

Settings are arrays of shape (runs, factors) in the user's units; a category is its level's index.
"""

from gresp.space.factor import Factor, LinearConstraint
from gresp.space.region import DesignSpace

__all__ = ["DesignSpace", "Factor", "LinearConstraint"]
