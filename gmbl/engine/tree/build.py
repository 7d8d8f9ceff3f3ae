"""Builds a tree a level at a time, so that every step is short and runs on all threads."""

from itertools import pairwise

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.threads import thread_map
from gmbl.engine.tree.layout import LEAF, Metric, Tree, make_metric
from gmbl.engine.tree.split import SWAP_BLOCK, split_nodes

LEAF_SIZE = 64
_CELLS_A_TASK = 400_000  # about a millisecond


def build_tree(points: Floats, metric: Metric | None = None, leaf_size: int = LEAF_SIZE) -> Tree:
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
    if not np.isfinite(extremes).all():
        raise ValueError("a kd-tree holds only finite numbers")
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
        swaps = np.empty((2, SWAP_BLOCK), np.int64)
        split_nodes(
            columns,
            order,
            metric,
            spans[part],
            boxes[part],
            middles[part],
            child_boxes[children],
            swaps,
        )

    task_of_node = np.cumsum(spans[:, 1] - spans[:, 0]) * len(columns) // _CELLS_A_TASK
    edges = [0, *np.flatnonzero(np.diff(task_of_node)) + 1, len(spans)]
    thread_map(split, None, pairwise(edges))
    child_spans = np.column_stack([spans[:, 0], middles, middles, spans[:, 1]]).reshape(-1, 2)
    return child_spans, child_boxes
