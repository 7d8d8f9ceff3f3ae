"""Moments for one query at a time: for neighbors, and for kernels that cover few rows.

A search of the tree finds the k-th nearest row. That fixes the radius beyond which no row has
mass, a second search lists the rows within it, and they are added about the nearest of them.
"""

import math
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.kdtree.build import Metric, Tree
from gmbl.engine.kdtree.query import (
    Nearest,
    TreeExclusion,
    find_nearest,
    find_within,
    nearest_workspace,
)
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, fill_decayed
from gmbl.engine.runtime.workers import checkpoint
from gmbl.gmstring.plan import LAST_EXPONENT, TIE
from gmbl.gmstring.sums import (
    WORK_A_CALL,
    Batch,
    Blocks,
    MassRule,
    TreeRows,
    add_rows,
    block_workspace,
)


class _Listed(NamedTuple):
    """Rows of one query. There is space for all rows, but untouched pages take no memory."""

    positions: Ints
    distances: Floats  # squared
    kernel: Floats
    masses: Floats


def walk(
    tree: Tree,
    metric: Metric,
    exclusion: TreeExclusion,
    rows: TreeRows,
    rule: MassRule,
    batch: Batch,
) -> None:
    """Complete the batch. A swept query only has its neighbors raised to their full mass."""
    if rule.neighbors == 0 and batch.swept.all():
        return
    size = len(tree.order) + WIDTH
    listed = _Listed(np.empty(size, np.int64), np.empty(size), np.empty(size), np.empty(size))
    # One more than the neighbors shows whether a tie goes on.
    found = nearest_workspace(tree, rule.neighbors + 1)
    blocks = block_workspace(*batch.sums.shape[2:])
    done = 0
    while done < len(batch.own):
        checkpoint()
        done = _walk(tree, metric, exclusion, rows, rule, batch, done, found, listed, blocks)


@kernel(allocates=False)
def _walk(
    tree: Tree,
    metric: Metric,
    exclusion: TreeExclusion,
    rows: TreeRows,
    rule: MassRule,
    batch: Batch,
    first: int,
    found: Nearest,
    listed: _Listed,
    blocks: Blocks,
) -> int:
    """Answer queries from `first` on until the work of one call is done. Returns the next."""
    k, decay, work = rule.neighbors, rule.decay, 0
    for query in range(first, len(batch.own)):
        if work > WORK_A_CALL:
            return query
        swept = batch.swept[query]
        if swept and k == 0:
            continue
        point, own, sums = batch.points[query], batch.own[query], batch.sums[query]
        origin, origin_y = batch.origin[query], batch.origin_y[query]
        count = find_nearest(tree, metric, point, exclusion, own, found)
        if count == 0:
            continue
        last = math.sqrt(found.distances[min(max(k, 1), count) - 1])
        slack = TIE * last + rule.rounding
        batch.radius[query] = max(rule.width, last)
        cutoff = (last + slack) ** 2 if k else found.distances[0]
        if not swept:
            cutoff = max(cutoff, (0.0 if k else cutoff) + LAST_EXPONENT / decay)
            _start_at(rows, found.positions[0], origin, origin_y, sums)
        if count <= k or found.distances[k] > cutoff:
            count = min(count, k)
            for row in range(count):
                listed.positions[row] = found.positions[row]
                listed.distances[row] = found.distances[row]
        else:
            limit = cutoff * (1 + 1e-13) + 1e-300  # beyond rounding, so the nearest row is inside
            workspace = found.stack_nodes, listed.positions, listed.distances
            count = find_within(tree, metric, point, exclusion, own, limit, *workspace)

        _weigh(rule, last, slack, listed, count)
        positions, masses = listed.positions[:count], listed.distances[:count]
        for layer in range(len(sums)):
            for row in range(count):
                mass, added = listed.masses[row], listed.kernel[row] if swept else 0.0
                masses[row] = (mass - added) * (mass + added if layer else 1.0)
            add_rows(rows, positions, masses, origin, origin_y, blocks, sums[layer])
        # In many dimensions a search reads most rows.
        work += count * (sums.size + 100) + (tree.points.size if len(point) > 6 else 0)
    return len(batch.own)


@kernel(inline=True, allocates=False)
def _start_at(
    rows: TreeRows, position: int, origin: Floats, origin_y: Floats, sums: Floats
) -> None:
    for axis in range(len(origin)):
        origin[axis] = rows.points[axis, position]
    for output in range(len(origin_y)):
        origin_y[output] = rows.outputs[output, position]
    flat = sums.flat
    for index in range(sums.size):
        flat[index] = 0.0


@kernel(allocates=False)
def _weigh(rule: MassRule, last: float, slack: float, listed: _Listed, count: int) -> None:
    """Fill in the kernel masses and the final ones. `last` is the last neighbor's distance."""
    _, distances, kernel, masses = listed
    k = rule.neighbors
    under, over = max(last - slack, 0.0) ** 2, (last + slack) ** 2
    least, closer, within = np.inf, 0, 0
    for row in range(count):
        closer += distances[row] < under
        within += distances[row] <= over
    if k == 0:
        for row in range(count):
            least = distances[row] if distances[row] < least else least
    # Without a kernel the decay is infinite, and the exponents NaN or infinite: no mass.
    for row in range(count):
        kernel[row] = rule.decay * (distances[row] - (0.0 if k else least))
    fill_decayed(kernel, kernel, count, LAST_EXPONENT)
    share = min(1.0, (k - closer) / (within - closer)) if k else 0.0
    for row in range(count):
        floor = (1.0 if k else 0.0) if distances[row] < under else share
        masses[row] = floor if distances[row] <= over and floor > kernel[row] else kernel[row]
