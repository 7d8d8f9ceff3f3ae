"""Growing and applying boosted trees in numba. `trees` has the method and the layout.

A tree is grown a level at a time. For each input that is drawn, the rows' gradients are summed by
bin and node; a running sum over the bins then gives the gain of every split at once:

    gain = |G left|² / (H left + ridge) + |G right|² / (H right + ridge) - |G|² / (H + ridge)

G and H are the sums of the loss's negative gradient and of its curvature. Many outputs are first
projected on a few directions (Iosipoi and Vakhrushev, 2022, SketchBoost).
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.runtime.jit import kernel

CURVATURE, COUNT, GRADIENT = range(3)  # the channels that are summed; more gradients may follow


class Bins(NamedTuple):
    codes: Any  # (inputs, rows) of uint8
    splits: Ints  # how many each input has: one after each of its first bins, or one for each level
    is_level: Ints
    first_split: Ints  # the number of each input's first split


class Rules(NamedTuple):
    depth: int
    symmetric: bool
    ridge: float
    least_rows: float  # in a leaf
    noise: float  # on the gains, in units of what chance gains


class Workspace(NamedTuple):
    channels: Floats  # (channels, drawn rows)
    nodes: Ints  # of the drawn rows
    places: Ints
    sums: Floats  # (channels, bins x nodes)
    totals: Floats  # each node's, repeated for each bin
    gains: Floats  # (3, bins x nodes)
    best: Floats  # by node
    chosen: Ints  # (2, nodes): input and bin

    @classmethod
    def of(cls, rows: int, directions: int, bins: int, depth: int) -> "Workspace":
        channels, nodes = GRADIENT + directions, 2 ** (depth - 1)
        return cls(
            channels=np.zeros((channels, rows)),
            nodes=np.zeros(rows, np.int64),
            places=np.zeros(rows, np.int64),
            sums=np.zeros((channels, bins * nodes)),
            totals=np.zeros((channels, bins * nodes)),
            gains=np.zeros((3, bins * nodes)),
            best=np.zeros(nodes),
            chosen=np.zeros((2, nodes), np.int64),
        )


@kernel(allocates=False)
def grow(
    bins: Bins, rows: Ints, inputs: Ints, luck: Floats, rules: Rules, work: Workspace, tree: Ints
) -> None:
    """Fill `tree` from the channels of the drawn `rows`. `inputs` are drawn for each level."""
    count, channels, nodes, places = len(rows), work.channels, work.nodes, work.places
    for row in range(count):
        nodes[row] = 0
    lucky = 0
    for level in range(rules.depth):
        width = 1 << level
        _sum_channels(channels, nodes, count, width, work.totals)
        for channel in range(len(channels)):
            totals = work.totals[channel]
            for place in range(width, len(totals) >> (rules.depth - 1 - level)):
                totals[place] = totals[place - width]
        for node in range(width):
            work.best[node], work.chosen[0, node] = -np.inf, -1
        for draw in range(inputs.shape[1]):
            column = inputs[level, draw]
            codes, size = bins.codes[column], bins.splits[column] * width
            for row in range(count):
                places[row] = codes[np.uint64(rows[row])] * width + nodes[row]
            _sum_channels(channels, places, count, size + width, work.sums)
            _gains(work, size, 0 if bins.is_level[column] else width, rules)
            lucky = _choose(work, column, size, width, rules, luck, lucky)
        for node in range(width):
            column = work.chosen[0, node]
            split = bins.first_split[column] + work.chosen[1, node]
            tree[width - 1 + node] = -1 if column < 0 else split
        for row in range(count):
            column, edge = work.chosen[0, nodes[row]], work.chosen[1, nodes[row]]
            code = bins.codes[column, np.uint64(rows[row])]
            right = code == edge if bins.is_level[column] else code > edge
            nodes[row] = 2 * nodes[row] + (right & (column >= 0))


@kernel(allocates=False)
def _sum_channels(channels: Floats, places: Ints, count: int, size: int, sums: Floats) -> None:
    for channel in range(len(channels)):
        for place in range(size):
            sums[channel, place] = 0.0
    for row in range(count):
        at = np.uint64(places[row])
        sums[CURVATURE, at] += channels[CURVATURE, row]
        sums[COUNT, at] += 1.0
        sums[GRADIENT, at] += channels[GRADIENT, row]
    for channel in range(GRADIENT + 1, len(channels)):
        for row in range(count):
            sums[channel, np.uint64(places[row])] += channels[channel, row]


@kernel(allocates=False)
def _gains(work: Workspace, size: int, stride: int, rules: Rules) -> None:
    """Into the first row of `work.gains`; 0 where a side would be too small."""
    sums, totals = work.sums, work.totals
    gains, left, right = work.gains[0], work.gains[1], work.gains[2]
    for channel in range(len(sums) if stride else 0):
        running = sums[channel]
        for place in range(stride, size):
            running[np.uint64(place)] += running[np.uint64(place - stride)]
    for place in range(size):
        gains[place] = left[place] = right[place] = 0.0
    for channel in range(GRADIENT, len(sums)):
        for place in range(size):
            ours, whole = sums[channel, place], totals[channel, place]
            gains[place] += whole * whole
            left[place] += ours * ours
            right[place] += (whole - ours) * (whole - ours)
    for place in range(size):
        ours, whole = sums[CURVATURE, place], totals[CURVATURE, place]
        gain = left[place] / (ours + rules.ridge) + right[place] / (whole - ours + rules.ridge)
        rows, others = sums[COUNT, place], totals[COUNT, place] - sums[COUNT, place]
        enough = (rows >= rules.least_rows) & (others >= rules.least_rows)
        gains[place] = gain - gains[place] / (whole + rules.ridge) if enough else 0.0


@kernel(allocates=False)
def _choose(
    work: Workspace, column: int, size: int, width: int, rules: Rules, luck: Floats, lucky: int
) -> int:
    """Keep this input's splits where they beat the best so far. Returns the next luck to use."""
    gains, mask = work.gains[0], len(luck) - 1
    for edge in range(size // width):
        if rules.symmetric:
            gain = 0.0
            for node in range(width):
                gain += gains[edge * width + node]
            merit = gain + rules.noise * luck[(lucky + edge) & mask]
            for node in range(width if gain != 0 and merit > work.best[0] else 0):
                work.best[node], work.chosen[0, node], work.chosen[1, node] = merit, column, edge
            continue
        for node in range(width):
            gain = gains[edge * width + node]
            merit = gain + rules.noise * luck[(lucky + node) & mask]
            if (gain > 0) & (merit > work.best[node]):
                work.best[node], work.chosen[0, node], work.chosen[1, node] = merit, column, edge
    return lucky + (size // width if rules.symmetric else width)


@kernel(allocates=False)
def route(x: Floats, columns: Ints, ranges: Floats, trees: Ints, leaves: Ints) -> None:
    """Fill `leaves`, (trees, rows). A row goes right if its value lies within the split's range."""
    for index in range(len(trees)):
        tree, nodes, size = trees[index], leaves[index], 0
        for row in range(len(x)):
            nodes[row] = 0
        while size < len(tree):
            for row in range(len(x)):
                split = np.uint64(tree[np.uint64(size + nodes[row])] + 1)
                value = x[row, np.uint64(columns[split])]
                nodes[row] = 2 * nodes[row] + (
                    (value > ranges[split, 0]) & (value < ranges[split, 1])
                )
            size = 2 * size + 1


_NONE, _NO_TABLE = np.empty(0, np.int64), np.empty((0, 0), np.int64)
_NO_BINS = Bins(_NO_TABLE.astype(np.uint8), _NONE, _NONE, _NONE)
_NO_RULES = Rules(0, True, 1.0, 1.0, 1.0)
FIRST_CALLS = (  # for `compile_ahead`
    partial(
        grow, _NO_BINS, _NONE, _NO_TABLE, np.zeros(1), _NO_RULES, Workspace.of(1, 1, 1, 1), _NONE
    ),
    partial(route, np.empty((0, 0)), _NONE, np.empty((0, 0)), _NO_TABLE, _NO_TABLE),
)
