"""A kd-tree whose metric is chosen at query time. Importing it loads numba.

tree = GrowingTree(points)
tree = tree.grown(more_points)
rows, squares = nearest_rows(tree, queries, k)
rows, squares = nearest_other_rows(tree, stored_rows, k, exclusion)
"""

from gmbl.engine.kdtree.build import GrowingTree, Metric, make_metric
from gmbl.engine.kdtree.query import nearest_other_rows, nearest_rows, rows_within
from gmbl.engine.kdtree.unsorted import nearest_unsorted

__all__ = [
    "GrowingTree",
    "Metric",
    "make_metric",
    "nearest_other_rows",
    "nearest_rows",
    "nearest_unsorted",
    "rows_within",
]
