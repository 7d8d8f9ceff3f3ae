"""A kd-tree whose metric is chosen at query time. `layout` explains the arrays."""

from gmbl.engine.tree.batches import nearest_other_rows, nearest_rows, visiting_order
from gmbl.engine.tree.build import LEAF_SIZE, build_tree
from gmbl.engine.tree.distance import box_distance
from gmbl.engine.tree.layout import LEAF, Metric, Tree, make_metric
from gmbl.engine.tree.leave_out import (
    KEEP_ALL,
    NOBODY,
    LeaveOut,
    leave_out_rule,
    skips_node,
    skips_point,
)
from gmbl.engine.tree.nearest import Nearest, find_nearest, room_for_nearest
from gmbl.engine.tree.within import find_within, rows_within

__all__ = [
    "KEEP_ALL",
    "LEAF",
    "LEAF_SIZE",
    "NOBODY",
    "LeaveOut",
    "Metric",
    "Nearest",
    "Tree",
    "box_distance",
    "build_tree",
    "find_nearest",
    "find_within",
    "leave_out_rule",
    "make_metric",
    "nearest_other_rows",
    "nearest_rows",
    "room_for_nearest",
    "rows_within",
    "skips_node",
    "skips_point",
    "visiting_order",
]
