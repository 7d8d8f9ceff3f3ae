"""Growing and applying boosted trees in numba. `trees` has the method and the layout.

A tree is grown a level at a time. Each node has a histogram: for every split, the sums G and H of
the loss's negative gradient and of its curvature over the rows on one side. The split gains

    |G left|² / (H left + ridge) + |G right|² / (H right + ridge) - |G|² / (H + ridge)

G and H share one 64-bit integer, so a row costs one addition for each input, and the larger child's
histogram is exactly its parent's less the smaller's (Shi and others, 2022, Quantized Training of
Gradient Boosting Decision Trees).
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.runtime.jit import kernel

_WHOLE = 2.0**30  # what the sizes of all rows' gradients add up to, and their curvatures
_LOW = 2**32 - 1
_FIRST, _STOP, _SLOT = range(3)  # of a node: its place in the list of rows, and its histogram


class Bins(NamedTuple):
    """A cell is a bin of a column, and also the split after that bin, or of that level."""

    cells: Any  # (rows, columns) of uint16
    starts: Ints  # each column's first cell, and then the number of cells
    columns: Ints  # of each cell
    carries: Ints  # -1 where a cell's side includes the cell before it, and otherwise 0
    is_level: Ints  # of each column


class Rules(NamedTuple):
    depth: int
    symmetric: bool
    ridge: float
    least_rows: float  # in a leaf, judged by their curvature
    input_share: float
    row_share: float
    noise: float  # on the gains, in units of what chance gains


class Workspace(NamedTuple):
    state: Any  # of the random numbers
    normals: Any  # float32: twice as many as cells, or more
    packed: Ints  # (directions, rows)
    rows: Ints  # (2, rows)
    nodes: Ints  # (3, nodes)
    sums: Ints  # (slots, directions, cells + 1); the last has the totals
    bonus: Any  # float32 by cell: noise, or minus infinity if its column is not drawn
    merits: Any  # float32 by cell
    merit_bits: Any  # the same as int32, which are in the same order if positive

    @classmethod
    def of(cls, rows: int, directions: int, cells: int, depth: int, seed: int) -> "Workspace":
        random, merits = np.random.default_rng(seed), np.zeros(cells, np.float32)
        return cls(
            state=random.integers(1, 2**63, 1, np.uint64),
            normals=random.standard_normal(2 * cells + 4096, np.float32),
            packed=np.zeros((directions, rows), np.int64),
            rows=np.zeros((2, rows), np.int64),
            nodes=np.zeros((3, 2**depth), np.int64),
            sums=np.empty((2 ** max(depth - 1, 0), directions, cells + 1), np.int64),
            bonus=np.zeros(cells, np.float32),
            merits=merits,
            merit_bits=merits.view(np.int32),
        )


@kernel(allocates=False)
def grow(
    bins: Bins, gradient: Floats, curvature: Floats, rules: Rules, work: Workspace, tree: Ints
) -> None:
    """Fill `tree` with cells, for a gradient of (directions, rows)."""
    nodes, sums = work.nodes, work.sums
    count, per_curvature, chance = _draw_rows(gradient, curvature, rules.row_share, work)
    ridge = np.float32(rules.ridge * per_curvature + 1.0)
    least = np.float32(max((rules.least_rows - 0.5) * _WHOLE / len(curvature), 1.0))
    nodes[_FIRST, 0], nodes[_STOP, 0], nodes[_SLOT, 0], slots = 0, count, 0, 1
    _fill_histogram(bins, work, nodes[_FIRST, 0], count, sums[0])
    for level in range(rules.depth):
        first, stop = (1 << level) - 1, (2 << level) - 1
        _draw_splits(bins, rules.input_share, rules.noise * chance, work)
        for node in range(first, stop):
            slot, tree[node] = nodes[_SLOT, node], -1
            if slot >= 0:
                _add_gains(sums[slot], ridge, least, work.merits)
                if not rules.symmetric:
                    tree[node] = _take_best(work)
        if rules.symmetric:
            cell = _take_best(work)
            for node in range(first, stop):
                tree[node] = cell
        for node in range(first, stop if level + 1 < rules.depth else first):
            slots = _split(bins, work, node, tree[node], slots, 2 * least)


@kernel(inline=True, allocates=False)
def _uniform(state: Any) -> float:
    """Knuth's linear congruential generator, of which the high bits are sound."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) / 2.0**53


@kernel(allocates=False)
def _draw_rows(
    gradient: Floats, curvature: Floats, share: float, work: Workspace
) -> tuple[int, float, float]:
    """Returns their number, the packed size of a unit of curvature, and what chance gains."""
    sizes = squares = whole = 1e-300
    count, rows = 0, work.rows[0]
    for row in range(len(curvature)):
        whole += curvature[row]
    for values in gradient:
        for row in range(len(values)):
            sizes += abs(values[row])
    per_gradient, per_curvature = _WHOLE / max(sizes, 1e-290), _WHOLE / max(whole, 1e-290)
    for direction in range(len(gradient)):
        values, packed = gradient[direction], work.packed[direction]
        for row in range(len(values)):
            scaled = values[row] * per_gradient
            squares += scaled * scaled
            packed[row] = (np.int64(scaled) << 32) + np.int64(curvature[row] * per_curvature + 0.5)
    for row in range(len(curvature)):
        rows[count] = row
        count += _uniform(work.state) < share
    return count, per_curvature, squares / _WHOLE


@kernel(allocates=False)
def _draw_splits(bins: Bins, share: float, noise: float, work: Workspace) -> None:
    bonus, columns, size = work.bonus, len(bins.is_level), np.float32(noise)
    normals = work.normals[int(_uniform(work.state) * (len(work.normals) - len(bonus))) :]
    for cell in range(len(bonus)):
        bonus[cell] = size * normals[cell]
    wanted = np.ceil(share * columns)
    for column in range(columns):
        if _uniform(work.state) * (columns - column) < wanted:
            wanted -= 1
        else:
            for cell in range(bins.starts[column], bins.starts[column + 1]):
                bonus[np.uint64(cell)] = -np.inf


@kernel(allocates=False)
def _fill_histogram(bins: Bins, work: Workspace, first: int, stop: int, sums: Ints) -> None:
    for direction in range(len(sums)):
        cells, packed, total, running = sums[direction], work.packed[direction], 0, 0
        for cell in range(len(cells)):
            cells[cell] = 0
        for row in work.rows[0, first:stop]:
            value, own = packed[np.uint64(row)], bins.cells[np.uint64(row)]
            total += value
            for column in range(len(own)):
                cells[own[column]] += value
        for cell in range(len(bins.carries)):
            cells[cell] = running = (running & bins.carries[cell]) + cells[cell]
        cells[-1] = total


@kernel(allocates=False)
def _add_gains(sums: Ints, ridge: Any, least: Any, merits: Any) -> None:
    """A split that leaves too little on one side gains nothing."""
    for cells in sums:
        gradient, curvature = np.float32(cells[-1] >> 32), np.float32(cells[-1] & _LOW)
        unsplit = gradient * gradient / (curvature + ridge)
        for cell in range(len(merits)):
            left, on_left = (
                np.float32(np.int32(cells[cell] >> 32)),
                np.float32(np.int32(cells[cell])),
            )
            right, on_right = gradient - left, curvature - on_left
            a, b = on_left + ridge, on_right + ridge
            gain = (left * left * b + right * right * a) / (a * b) - unsplit
            merits[cell] += gain if (on_left >= least) & (on_right >= least) else np.float32(0)


@kernel(allocates=False)
def _take_best(work: Workspace) -> int:
    """The cell of most merit, or -1 if none gains. Clears the merits."""
    merits, bits, bonus, best = work.merits, work.merit_bits, work.bonus, np.int64(0)
    for cell in range(len(merits)):
        merits[cell] = merits[cell] + bonus[cell] if merits[cell] > 0 else np.float32(0)
    for cell in range(len(bits)):
        best = max(best, (np.int64(bits[cell]) << 32) - cell)
        bits[cell] = 0
    return int(-best & _LOW) if best else -1


@kernel(allocates=False)
def _split(bins: Bins, work: Workspace, node: int, cell: int, slots: int, least: Any) -> int:
    """Give a node's rows to its children, and a histogram to each that is large enough to split.

    Returns the number of slots in use.
    """
    nodes, rows, spare, left = work.nodes, work.rows[0], work.rows[1], 2 * node + 1
    first, stop, slot = nodes[_FIRST, node], nodes[_STOP, node], nodes[_SLOT, node]
    middle = stop
    if cell >= 0 and slot >= 0:
        column = bins.columns[cell]
        low, high = (cell, cell) if bins.is_level[column] else (cell + 1, 2**16)
        middle, moved = first, 0
        for row in rows[first:stop]:
            own = bins.cells[np.uint64(row), np.uint64(column)]
            goes_right = (own >= low) & (own <= high)
            rows[np.uint64(middle)] = spare[np.uint64(moved)] = row
            middle, moved = middle + 1 - goes_right, moved + goes_right
        for place in range(moved):
            rows[np.uint64(middle + place)] = spare[place]
    nodes[_FIRST, left], nodes[_STOP, left] = first, middle
    nodes[_FIRST, left + 1], nodes[_STOP, left + 1] = middle, stop
    small, large = (left, left + 1) if middle - first < stop - middle else (left + 1, left)
    nodes[_SLOT, small], nodes[_SLOT, large] = -1, slot
    if first < middle < stop:
        ours, parents = work.sums[slots], work.sums[slot]
        _fill_histogram(bins, work, nodes[_FIRST, small], nodes[_STOP, small], ours)
        for direction in range(len(ours)):
            less, cells = ours[direction], parents[direction]
            for place in range(len(cells)):
                cells[place] -= less[place]
        nodes[_SLOT, large] = slot if parents[0, -1] & _LOW >= least else -1
        if ours[0, -1] & _LOW >= least:
            nodes[_SLOT, small], slots = slots, slots + 1
    return slots


class Routes(NamedTuple):
    """A row goes right at split s if its value in `columns[s]` is between `lows[s]` and
    `highs[s]`. The last stands for no split."""

    columns: Ints
    lows: Floats
    highs: Floats


@kernel(allocates=False)
def route(x: Floats, routes: Routes, tree: Ints, depth: int, leaves: Ints) -> None:
    """Fill `leaves` for the points `x`, which are (columns, rows)."""
    columns, lows, highs = routes
    for row in range(len(leaves)):
        leaves[row] = 0
    for level in range(depth):
        if len(tree) == depth:
            split = tree[level]
            values, low, high = x[columns[split]], lows[split], highs[split]
            for row in range(len(leaves)):
                leaves[row] = 2 * leaves[row] + ((values[row] > low) & (values[row] < high))
        else:
            splits = tree[(1 << level) - 1 :]
            for row in range(len(leaves)):
                split = splits[np.uint64(leaves[row])]
                value = x[np.uint64(columns[split]), row]
                leaves[row] = 2 * leaves[row] + ((value > lows[split]) & (value < highs[split]))


@kernel(allocates=False)
def fit_leaves(
    leaves: Ints,
    gradient: Floats,
    curvature: Floats,
    rate: float,
    values: Floats,
    curvatures: Floats,
    scores: Floats,
) -> None:
    """Fill a tree's `values`, (targets, leaves), and add them to the rows' `scores`.

    `curvatures` start at the ridge. Rows past the gradient's have no say, but get their scores.
    """
    for target in range(len(values)):
        sums, sizes, own = values[target], curvatures[target], scores[target]
        for row in range(gradient.shape[1]):
            sums[np.uint64(leaves[row])] += gradient[target, row]
            sizes[np.uint64(leaves[row])] += curvature[target, row]
        for leaf in range(len(sums)):
            sums[leaf] *= rate / sizes[leaf]
        for row in range(len(leaves)):
            own[row] += sums[np.uint64(leaves[row])]


@kernel(allocates=False)
def add_trees(
    x: Floats, routes: Routes, trees: Ints, depth: int, values: Floats, leaves: Ints, scores: Floats
) -> None:
    """Add the `values`, (trees, targets, leaves), to the `scores`, (targets, rows)."""
    for index in range(len(trees)):
        route(x, routes, trees[index], depth, leaves)
        for target in range(len(scores)):
            own, ours = scores[target], values[index, target]
            for row in range(len(leaves)):
                own[row] += ours[np.uint64(leaves[row])]


@kernel(allocates=False)
def add_for_point(
    point: Floats,
    routes: Routes,
    trees: Any,
    depth: int,
    values: Floats,
    goes_right: Bools,
    leaves: Ints,
    scores: Floats,
) -> None:
    """`add_trees` for one point, which also gets its leaf in each tree. `trees` are (nodes, trees).

    The trees take each step together, so that no step has to wait for the one before.
    """
    (columns, lows, highs), count = routes, len(leaves)
    for split in range(len(columns)):
        value = point[np.uint64(columns[split])]
        goes_right[split] = (value > lows[split]) & (value < highs[split])
    for index in range(count):
        leaves[index] = 0
    for level in range(depth):
        first, spread = (level, 0) if len(trees) == depth else ((1 << level) - 1, 1)
        for index in range(count):
            split = trees[np.uint64(first + spread * leaves[index]), index]
            leaves[index] = 2 * leaves[index] + goes_right[split]
    for target in range(len(scores)):
        total = 0.0
        for index in range(count):
            total += values[index, target, np.uint64(leaves[index])]
        scores[target] += total


def _first_growth() -> None:
    bins = Bins(np.zeros((1, 1), np.uint16), np.arange(2), *np.zeros((3, 1), np.int64))
    rules, work = Rules(0, True, 1.0, 1.0, 1.0, 1.0, 1.0), Workspace.of(1, 1, 1, 1, 0)
    grow(bins, np.ones((1, 1)), np.ones(1), rules, work, _NONE)


_NONE, _TABLE, _NO_TREES = np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0), np.int64)
_NO_ROUTES, _NO_VALUES = Routes(_NONE, np.empty(0), np.empty(0)), np.empty((0, 0, 0))
_NO_POINT_TREES = _NO_TREES.astype(np.uint32), 0, _NO_VALUES, np.empty(0, bool)
FIRST_CALLS = (  # for `compile_ahead`
    _first_growth,
    partial(add_trees, _TABLE, _NO_ROUTES, _NO_TREES, 0, _NO_VALUES, _NONE, _TABLE),
    partial(add_for_point, np.empty(0), _NO_ROUTES, *_NO_POINT_TREES, _NONE, np.empty(0)),
    partial(route, _TABLE, _NO_ROUTES, _NONE, 0, _NONE),
    partial(fit_leaves, _NONE, _TABLE, _TABLE, 0.0, _TABLE, _TABLE, _TABLE),
)
