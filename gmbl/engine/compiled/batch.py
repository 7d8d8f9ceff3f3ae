"""What the kernels are given: a model's masses, and a batch of queries with room for its sums."""

import math
from typing import NamedTuple

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.plan import NEGLIGIBLE

LAST_EXPONENT = -math.log(NEGLIGIBLE)
# A sweep takes masses as they are, not relative to the largest. So it serves only queries whose
# nearest row has an exponent under this, and goes on that much further.
SWEEP_SLACK = 10.0
# Kernels return after about so many multiplications, so that Ctrl-C gets its turn.
WORK_A_CALL = 1_000_000_000


class Weighing(NamedTuple):
    """The fields of a plan that decide the masses."""

    decay: float
    width: float
    neighbors: int
    rounding: float


class Batch(NamedTuple):
    points: Floats  # (queries, used inputs)
    own: Ints  # the query's position in the tree, or NOBODY
    swept: Bools  # whether the sums already hold every row at its kernel mass
    origin: Floats  # like `points`
    origin_y: Floats  # (queries, outputs)
    reach: Floats
    sums: Floats  # (queries, layers, terms, values), at first zero
