"""Kernels that split nodes in two, moving their points in place."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, greater, lane, lesser, load
from gmbl.engine.tree.layout import Metric

SWAP_BLOCK = 256


@kernel(allocates=False)
def split_nodes(
    points: Floats,
    order: Ints,
    metric: Metric,
    spans: Ints,
    boxes: Floats,
    middles: Ints,
    child_boxes: Floats,
    swaps: Ints,
) -> None:
    """Fill in where each node's second child starts, and the boxes of both children.

    `spans` is (nodes, 2) and `boxes` (nodes, 2, inputs). `swaps` is (2, SWAP_BLOCK) scratch.
    """
    for node in range(len(spans)):
        start, stop = spans[node, 0], spans[node, 1]
        axis = _widest_axis(boxes, node, metric)
        middle = (start + stop) // 2
        if axis >= 0:
            column = points[axis]
            cut = _choose_cut(column, start, stop, boxes[node, 0, axis], boxes[node, 1, axis])
            middle = _partition(points, order, column, start, stop, cut, swaps)
        middles[node] = middle
        _measure_box(points, start, middle, child_boxes, 2 * node)
        _measure_box(points, middle, stop, child_boxes, 2 * node + 1)


@kernel(allocates=False)
def _widest_axis(boxes: Floats, node: int, metric: Metric) -> int:
    """-1 if the metric cannot tell the node's points apart."""
    best, widest = -1, -1.0
    for axis in range(boxes.shape[2]):
        extent = boxes[node, 1, axis] - boxes[node, 0, axis]
        width = extent * metric.scales[axis]
        width = width * width if width * width < metric.caps[axis] else metric.caps[axis]
        if extent > 0 and metric.scales[axis] != 0 and width > widest:
            best, widest = axis, width
    return best


@kernel(allocates=False)
def _choose_cut(column: Floats, start: int, stop: int, low: float, high: float) -> float:
    """The middle of the box, which keeps boxes compact, but within a sample of the points.

    The sample keeps the tree shallow when the data are skewed. Always low < cut <= high.
    """
    least, most = high, low
    for part in range(1, 16, 2):
        value = column[start + (stop - start) * part // 16]
        least = value if value < least else least
        most = value if value > most else most
    cut = 0.5 * low + 0.5 * high
    cut = least if cut < least else most if cut > most else cut
    if cut > low:
        return cut
    above = high
    for position in range(start, stop):
        above = column[position] if low < column[position] < above else above
    return above


@kernel(allocates=False)
def _partition(
    points: Floats, order: Ints, column: Floats, start: int, stop: int, cut: float, swaps: Ints
) -> int:
    """Move the points below the cut to the front, and return where the others start.

    Misplaced points are listed a block at a time, without the branch that a processor would
    mispredict for every other point (Edelkamp and Weiss, BlockQuicksort).
    """
    middle = start
    for position in range(np.uint64(start), np.uint64(stop)):
        middle += column[position] < cut
    front, back = start, middle
    while True:
        count = 0
        while count < SWAP_BLOCK and front < middle:
            swaps[0, np.uint64(count)] = front
            count += column[np.uint64(front)] >= cut
            front += 1
        if count == 0:
            return middle
        matched = 0
        while matched < count:
            swaps[1, np.uint64(matched)] = back
            matched += column[np.uint64(back)] < cut
            back += 1
        for axis in range(len(points)):
            for pair in range(count):
                a, b = np.uint64(swaps[0, pair]), np.uint64(swaps[1, pair])
                points[axis, a], points[axis, b] = points[axis, b], points[axis, a]
        for pair in range(count):
            a, b = np.uint64(swaps[0, pair]), np.uint64(swaps[1, pair])
            order[a], order[b] = order[b], order[a]


@kernel(allocates=False)
def _measure_box(points: Floats, start: int, stop: int, boxes: Floats, node: int) -> None:
    for axis in range(len(points)):
        low = high = points[axis, start]
        if stop - start >= WIDTH:
            offset = axis * points.shape[1]
            lows = highs = load(points, offset + stop - WIDTH, WIDTH)
            for position in range(start, stop - WIDTH, WIDTH):
                values = load(points, offset + position, WIDTH)
                lows, highs = lesser(lows, values), greater(highs, values)
            for index in range(WIDTH):
                low = lane(lows, index) if lane(lows, index) < low else low
                high = lane(highs, index) if lane(highs, index) > high else high
        else:
            for position in range(start, stop):
                low = points[axis, position] if points[axis, position] < low else low
                high = points[axis, position] if points[axis, position] > high else high
        boxes[node, 0, axis], boxes[node, 1, axis] = low, high
