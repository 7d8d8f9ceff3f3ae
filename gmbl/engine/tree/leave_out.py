"""Which stored points a search from one of them must pass over."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Ints
from gmbl.engine.jit import kernel
from gmbl.engine.tree.layout import LEAF, Tree

NOBODY = -1  # as the position of a query: it is no stored point, so nothing is left out
_MIXED = -1


class LeaveOut(NamedTuple):
    """A point leaves out its own group, and if `ordered` all later rows too."""

    groups: Ints  # by position
    ordered: bool
    sole_group: Ints  # by node, so that whole nodes can be passed over
    first_row: Ints


KEEP_ALL = LeaveOut(np.empty(0, np.int64), False, np.empty(0, np.int64), np.empty(0, np.int64))


def leave_out_rule(tree: Tree, groups: Ints | None = None, ordered: bool = False) -> LeaveOut:
    """`groups` are codes from 0, by row. Without them each row is a group of its own."""
    by_position = tree.order if groups is None else np.asarray(groups, np.int64)[tree.order]
    rule = LeaveOut(by_position, bool(ordered), np.zeros_like(tree.left), np.zeros_like(tree.left))
    if len(tree.order):
        _summarise_nodes(tree, rule)
    return rule


@kernel(inline=True, allocates=False)
def skips_point(tree: Tree, rule: LeaveOut, own: int, position: int) -> bool:
    """`own` is the position of the query, or NOBODY."""
    return own != NOBODY and (
        rule.groups[position] == rule.groups[own]
        or (rule.ordered and tree.order[position] > tree.order[own])
    )


@kernel(inline=True, allocates=False)
def skips_node(tree: Tree, rule: LeaveOut, own: int, node: int) -> bool:
    """True only if every point of the node is left out."""
    return own != NOBODY and (
        rule.sole_group[node] == rule.groups[own]
        or (rule.ordered and rule.first_row[node] >= tree.order[own])
    )


@kernel(allocates=False)
def _summarise_nodes(tree: Tree, rule: LeaveOut) -> None:
    for node in range(len(tree.left) - 1, -1, -1):
        if tree.left[node] == LEAF:
            groups, rows, start, stop = rule.groups, tree.order, tree.start[node], tree.stop[node]
        else:
            groups, rows = rule.sole_group, rule.first_row
            start, stop = tree.left[node], tree.left[node] + 2
        group, first = groups[start], rows[start]
        for part in range(start, stop):
            group = group if groups[part] == group else _MIXED
            first = rows[part] if rows[part] < first else first
        rule.sole_group[node], rule.first_row[node] = group, first
