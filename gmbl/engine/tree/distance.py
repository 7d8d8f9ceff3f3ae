"""Squared distances from a query to a node's box and to stored points. For kernels only."""

from typing import Any

from gmbl.arrays import Floats
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, greater, lesser, load, repeat, total
from gmbl.engine.tree.layout import Metric, Tree


@kernel(inline=True, allocates=False)
def box_distance(tree: Tree, metric: Metric, query: Floats, node: int) -> float:
    """No point of the node is nearer than this, up to rounding."""
    inputs = len(query)
    sums = repeat(0.0)
    for axis in range(0, inputs, WIDTH):
        count = inputs - axis
        at = load(query, axis, count)
        under = load(tree.low, node * inputs + axis, count) - at
        over = at - load(tree.high, node * inputs + axis, count)
        gap = greater(greater(under, over), repeat(0.0)) * load(metric.scales, axis, count)
        sums = sums + lesser(gap * gap, load(metric.caps, axis, count))
    return total(sums)


@kernel(inline=True, allocates=False)
def point_distances(tree: Tree, metric: Metric, query: Floats, position: int, count: int) -> Any:
    """Lanes for the points from `position` on. Only the first `count` mean anything."""
    sums = repeat(0.0)
    for axis in range(len(query)):
        if metric.scales[axis] != 0:
            values = load(tree.points, axis * tree.points.shape[1] + position, count)
            gap = (values - repeat(query[axis])) * repeat(metric.scales[axis])
            sums = sums + lesser(gap * gap, repeat(metric.caps[axis]))
    return sums
