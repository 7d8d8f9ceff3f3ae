"""A member's local fit in numba, with the derivatives that tuning follows."""

from gmbl.engine.tuned.compiled.batches import Slopes, error_slopes, weighted_rows, weights
from gmbl.engine.tuned.compiled.scan import nearest

__all__ = ["Slopes", "error_slopes", "nearest", "weighted_rows", "weights"]
