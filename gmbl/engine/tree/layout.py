"""The kd-tree's arrays, and the distance that searches in it use.

Points are stored by column and in tree order, so a node is the slice `start[node]:stop[node]`
of every column. An index into that order is a *position*; `order[position]` is the caller's row.

- Node 0 is the root, and a parent comes before its children, which are `left` and `left + 1`.
- Boxes are tight. No node is empty, except the root of a tree without points.
- A split never separates equal values. So identical points stay together, and a run of them
  longer than a leaf is one node with `low == high`, which is then halved by position.
"""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints

LEAF = 0  # as `left`: the root is nobody's child


class Tree(NamedTuple):
    points: Floats  # (inputs, positions)
    order: Ints  # (positions,)
    start: Ints  # (nodes,)
    stop: Ints
    left: Ints
    low: Floats  # (nodes, inputs)
    high: Floats
    depth: int  # levels; a depth-first walk needs a stack of depth + 1


class Metric(NamedTuple):
    """distance² = sum over inputs of min((scale * difference)², cap)."""

    scales: Floats
    caps: Floats


def make_metric(scales: Floats, categorical: Bools | None = None) -> Metric:
    """Categories are stored as whole numbers, so capping puts any two at one scale's distance."""
    scales = np.array(scales, dtype=np.float64)
    capped = scales == 0
    if categorical is not None:
        capped |= np.asarray(categorical, dtype=bool)
    return Metric(scales, np.where(capped, scales, np.inf) ** 2)
