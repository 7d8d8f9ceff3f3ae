"""The kd-tree's arrays, how they are built, and how they take in more points.

Points are stored by column and in tree order, so a node is the slice `start[node]:stop[node]`
of every column. An index into that order is a *position*; `order[position]` is the caller's row.

- Node 0 is the root, and a parent comes before its children, which are `left` and `left + 1`.
- Boxes are tight. No node is empty, except the root of a tree without points.
- A node is cut across its widest side, near the middle. The tree is built a level at a time, so
  that every step is short and runs on all threads.
- A cut never separates equal values. So identical points stay together, and a run of them
  longer than a leaf is one node with `low == high`, which is then halved by position.
"""

import math
import threading
from collections.abc import Callable, Hashable
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, greater, lane, lesser, load
from gmbl.engine.runtime.workers import thread_map

T = TypeVar("T")

LEAF = 0  # as `left`: the root is nobody's child
TAIL = 2  # the leaf of the added points, in a tree that has any
_LEAF_SIZE = 64
_ONE_LEAF = 256  # so few points are scanned quicker than a tree is built
_BUILD_COST = 300  # of a point, in units of scanning it once
_CELLS_A_TASK = 400_000  # about a millisecond
_SWAP_BLOCK = 256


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


class GrowingTree:
    """A tree of (rows, inputs) points, which it copies. Rows count from 0 as they come.

    Added points wait in one leaf beside the old tree, until a new tree is cheaper than scanning
    them. So with n points, an addition and a query each cost about the root of n at most.
    """

    def __init__(self, points: Floats, metric: Metric | None = None) -> None:
        self.tree = build_tree(
            points, metric, _ONE_LEAF if len(points) <= _ONE_LEAF else _LEAF_SIZE
        )
        self.built = len(points)  # the rows that are not in the tail
        self._metric = metric
        self._derived: dict[Hashable, tuple[Hashable, Any]] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self.tree.order)

    def __reduce__(self) -> tuple[Any, ...]:
        return GrowingTree, (self._points(), self._metric)

    def grown(
        self, points: Floats, queries: int = 0, metric: Metric | None = None
    ) -> "GrowingTree":
        """This tree with the points added, or a new one if that serves so many queries better.

        There may be no points. `metric` shapes a new tree, in place of the last one's.
        """
        waiting = len(self) + len(points) - self.built
        if waiting * max(waiting, queries) > _BUILD_COST * self.built:
            points = np.concatenate([self._points(), points]) if len(self) else points
            return GrowingTree(points, metric or self._metric)
        if len(points):
            _check_finite(points)
            if len(self) == self.built:
                self._add_tail(math.isqrt(_BUILD_COST * self.built))
            self._append(points)
        return self

    def positions(self, rows: Ints) -> Ints:
        """Where rows are stored. Those in the tail are at their own number."""
        inverse = self.derived("positions", None, self._inverse_order)
        return np.where(rows < self.built, inverse.take(rows, mode="clip"), rows)

    def derived(self, name: Hashable, key: Hashable, build: Callable[[], T]) -> T:
        """Keep the latest thing of this name for as long as its key and the tree's nodes last."""
        with self._lock:
            if name not in self._derived or self._derived[name][0] != key:
                self._derived[name] = key, build()
            return self._derived[name][1]

    def _points(self) -> Floats:
        points = np.empty((len(self), len(self.tree.points)))
        points[self.tree.order] = self.tree.points.T[: len(self)]
        return points

    def _inverse_order(self) -> Ints:
        inverse = np.empty(self.built, np.min_scalar_type(-self.built - 1))
        inverse[self.tree.order[: self.built]] = np.arange(self.built)
        return inverse

    def _add_tail(self, capacity: int) -> None:
        """Put a new root over the old one and an empty leaf."""
        tree, end = self.tree, self.built

        def with_nodes(old: Any, root: Any, tail: Any) -> Any:
            return np.insert(old, [0, 1], [root, tail], axis=0)

        self._order = np.append(tree.order, np.arange(end, end + capacity))
        self.tree = Tree(
            points=np.pad(tree.points, ((0, 0), (0, capacity))),
            order=self._order[:end],
            start=with_nodes(tree.start, 0, end),
            stop=with_nodes(tree.stop, end, end),
            left=with_nodes(np.where(tree.left == LEAF, LEAF, tree.left + 2), 1, LEAF),
            low=with_nodes(tree.low, tree.low[0], np.full_like(tree.low[0], np.inf)),
            high=with_nodes(tree.high, tree.high[0], np.full_like(tree.low[0], -np.inf)),
            depth=tree.depth + 1,
        )
        self._derived.clear()

    def _append(self, points: Floats) -> None:
        tree, stop = self.tree, len(self) + len(points)
        tree.points[:, len(self) : stop] = points.T
        for node in (0, TAIL):
            tree.stop[node] = stop
            tree.low[node] = np.minimum(tree.low[node], points.min(axis=0))
            tree.high[node] = np.maximum(tree.high[node], points.max(axis=0))
        self.tree = tree._replace(order=self._order[:stop])


def build_tree(points: Floats, metric: Metric | None = None, leaf_size: int = _LEAF_SIZE) -> Tree:
    """A tree of finite (rows, inputs) points, which it copies.

    Any metric can search it, but the one given here (by default Euclidean) searches it quickest.
    """
    rows, inputs = points.shape
    columns = np.empty((inputs, rows))
    step = max(1, _CELLS_A_TASK // max(1, inputs))
    blocks = [slice(start, start + step) for start in range(0, rows, step)]
    extremes = np.array(
        thread_map(_copy_block, (points, columns), blocks) or np.zeros((1, 2, inputs))
    )
    _check_finite(extremes)
    order = np.arange(rows)
    metric = metric or make_metric(np.ones(inputs))

    spans = [np.array([[0, rows]])]
    boxes = [np.array([[extremes[:, 0].min(axis=0), extremes[:, 1].max(axis=0)]])]
    while (large := spans[-1][:, 1] - spans[-1][:, 0] > leaf_size).any():
        level = _split_level(columns, order, metric, spans[-1][large], boxes[-1][large])
        spans.append(level[0])
        boxes.append(level[1])

    start, stop = (np.concatenate([level[:, end] for level in spans]) for end in (0, 1))
    low, high = (np.concatenate([level[:, end] for level in boxes]) for end in (0, 1))
    is_parent = stop - start > leaf_size
    left = np.where(is_parent, 2 * np.cumsum(is_parent) - 1, LEAF)
    return Tree(columns, order, start, stop, left, low, high, len(spans))


def _check_finite(values: Floats) -> None:
    if not np.isfinite(values).all():
        raise ValueError("a kd-tree holds only finite numbers")


def _copy_block(arrays: tuple[Floats, Floats], block: slice) -> tuple[Floats, Floats]:
    points, columns = arrays
    columns[:, block] = points[block].T
    return columns[:, block].min(axis=1), columns[:, block].max(axis=1)


def _split_level(
    columns: Floats, order: Ints, metric: Metric, spans: Ints, boxes: Floats
) -> tuple[Ints, Floats]:
    """The spans and boxes of these nodes' children."""
    middles = np.empty(len(spans), np.int64)
    child_boxes = np.empty((2 * len(spans), 2, len(columns)))

    def split(_: None, nodes: tuple[int, int]) -> None:
        part, children = slice(*nodes), slice(2 * nodes[0], 2 * nodes[1])
        results = middles[part], child_boxes[children]
        swaps = np.empty((2, _SWAP_BLOCK), np.int64)
        _split_nodes(columns, order, metric, spans[part], boxes[part], *results, swaps)

    task_of_node = np.cumsum(spans[:, 1] - spans[:, 0]) * len(columns) // _CELLS_A_TASK
    edges = [0, *np.flatnonzero(np.diff(task_of_node)) + 1, len(spans)]
    thread_map(split, None, pairwise(edges))
    child_spans = np.column_stack([spans[:, 0], middles, middles, spans[:, 1]]).reshape(-1, 2)
    return child_spans, child_boxes


@kernel(allocates=False)
def _split_nodes(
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

    `spans` is (nodes, 2) and `boxes` (nodes, 2, inputs). `swaps` is (2, _SWAP_BLOCK) scratch.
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
        while count < _SWAP_BLOCK and front < middle:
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
