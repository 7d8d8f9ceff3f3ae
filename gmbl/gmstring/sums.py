"""The moments of `local_fit` in kernels: adding rows to them, moving their origin, solving them.

Rows are added a block at a time: their values are laid out as a matrix V, and the sums grow by the
matrix product (mass * V) V'. Moving the origin by c is linear in the sums, since

    (a - c_a)(b - c_b) = ab - c_a b - c_b (a - c_a)
"""

from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.linalg import add_products, tiled_zeros, whiten, whitening_workspace
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH
from gmbl.engine.runtime.workers import with_terms
from gmbl.gmstring.plan import FLAT, Basis, Plan

# Rows in a block. Twenty such rows of floats fit the fastest cache, and as it is no power of two
# they do not fight over the same places in it.
BLOCK = 224
# Kernels return after about so many multiplications, so that Ctrl-C gets its turn.
WORK_A_CALL = 1_000_000_000
# A term with less variance is dropped at once. So absent levels cost nothing in the solve.
_CONSTANT = 1e-30
_SHAKY = 1e-7  # the least eigenvalue over the largest moment


class MassRule(NamedTuple):
    """The fields of a plan that decide the masses."""

    decay: float
    width: float
    neighbors: int
    rounding: float


class Batch(NamedTuple):
    """Queries, and the `Moments` that the kernels fill in for them."""

    points: Floats  # (queries, used inputs)
    own: Ints  # the query's position in the tree, or NOBODY
    swept: Bools  # whether the sums already hold every row at its kernel mass
    origin: Floats  # like `points`
    origin_y: Floats  # (queries, outputs)
    radius: Floats
    sums: Floats  # (queries, layers, terms, values), at first zero


class TreeRows(NamedTuple):
    """The stored rows by column, in tree order, and how to make values of them."""

    points: Floats
    outputs: Floats
    weights: Floats  # empty if there are none
    basis: Basis
    per_unit: Floats


class Blocks(NamedTuple):
    values: Floats
    weighted: Floats
    positions: Ints  # for a caller's block of rows
    masses: Floats


def block_zeros(rows: int) -> Floats:
    return tiled_zeros(rows, BLOCK)


def block_workspace(terms: int, values: int) -> Blocks:
    return Blocks(
        block_zeros(values), block_zeros(terms), np.empty(BLOCK, np.int64), np.empty(BLOCK)
    )


@kernel(allocates=False)
def add_rows(
    rows: TreeRows,
    positions: Ints,
    masses: Floats,
    origin: Floats,
    origin_y: Floats,
    workspace: Blocks,
    sums: Floats,
) -> None:
    """Add rows with these kernel masses to one layer of sums (terms, values)."""
    values, weighted = workspace.values, workspace.weighted
    for start in range(0, len(positions), BLOCK):
        block, mass = positions[start : start + BLOCK], masses[start : start + BLOCK]
        fill_values(rows, block, origin, origin_y, values[: sums.shape[1]])
        for term in range(len(sums)):
            for row in range(len(block)):
                weighted[term, row] = mass[row] * values[term, row]
            for row in range(len(block), (len(block) + WIDTH - 1) & -WIDTH):
                weighted[term, row] = 0.0
        if len(rows.weights):
            for term in range(len(sums)):
                apply_weights(rows, block, weighted[term])
        add_products(weighted, values, len(block), sums, len(sums) > 1)


@kernel(inline=True, allocates=False)
def apply_weights(rows: TreeRows, positions: Ints, values: Floats) -> None:
    for row in range(len(positions)):
        values[row] *= rows.weights[positions[row]]


@kernel(allocates=False)
def fill_values(
    rows: TreeRows, positions: Ints, origin: Floats, origin_y: Floats, values: Floats
) -> None:
    """A column of `values` for each position, as far as it has rows: see `Moments`."""
    basis, count, outputs = rows.basis, len(positions), len(origin_y)
    for row in range(count):
        values[0, row] = 1.0
    for term in range(len(basis.column)):
        column, level = basis.column[term], basis.level[term]
        stored, zero, per_unit = rows.points[column], origin[column], rows.per_unit[column]
        for row in range(count):
            values[1 + term, row] = linear_term(stored[positions[row]], zero, level, per_unit)
    for product in range(len(basis.products)):
        term, a, b = summand(basis, product)
        goes_on = product > 0 and basis.products[product - 1, 0] == term
        for row in range(count):
            before = values[term, row] if goes_on else 0.0
            values[term, row] = before + values[a, row] * values[b, row]
    further = len(values) - basis.size
    if further > 2 * outputs:
        further -= 1
        for row in range(count):
            values[len(values) - 1, row] = 1 / rows.weights[positions[row]]
    for index in range(further):
        stored, zero = rows.outputs[index % outputs], origin_y[index % outputs]
        for row in range(count):
            value = stored[positions[row]] - zero
            values[basis.size + index, row] = value if index < outputs else value * value


@kernel(inline=True, allocates=False)
def summand(basis: Basis, product: int) -> tuple[int, int, int]:
    return basis.products[product, 0], basis.products[product, 1], basis.products[product, 2]


@kernel(inline=True, allocates=False)
def linear_term(value: float, origin: float, level: float, per_unit: float) -> float:
    if level < 0:
        return (value - origin) * per_unit
    return (1.0 if value == level else 0.0) - (1.0 if origin == level else 0.0)


@kernel(allocates=False)
def recentre(basis: Basis, centre: Floats, sums: Floats) -> None:
    """Move sums (terms, values) to an origin whose terms are `centre`, and make them symmetric."""
    size, values = sums.shape
    for a in range(size):
        for b in range(a):
            sums[a, b] = sums[b, a]
    for row in range(size):
        for product in range(len(basis.products)):
            term, a, b = summand(basis, product)
            moved = sums[row, a] - centre[a] * sums[row, 0]
            sums[row, term] -= centre[a] * sums[row, b] + centre[b] * moved
        for term in range(1, 1 + len(basis.column)):
            sums[row, term] -= centre[term] * sums[row, 0]
    for product in range(len(basis.products)):
        term, a, b = summand(basis, product)
        for column in range(values):
            moved = sums[a, column] - centre[a] * sums[0, column]
            sums[term, column] -= centre[a] * sums[b, column] + centre[b] * moved
    for term in range(1, 1 + len(basis.column)):
        for column in range(values):
            sums[term, column] -= centre[term] * sums[0, column]


@kernel(inline=True, allocates=False)
def move(rows: TreeRows, old: Floats, new: Floats, centre: Floats, sums: Floats) -> None:
    """Move sums from one origin to another. `centre` is overwritten."""
    basis = rows.basis
    for term in range(len(basis.column)):
        column, level = basis.column[term], basis.level[term]
        centre[1 + term] = linear_term(new[column], old[column], level, rows.per_unit[column])
    recentre(basis, centre, sums)


def solve(plan: Plan, batch: Batch) -> tuple[Floats, Bools]:
    """The means, and which of them lost digits to a distant origin. Overwrites the sums."""
    shaky = np.zeros_like(batch.swept)
    size, outputs = plan.basis.size, batch.origin_y.shape[1]
    if size == 1:
        total, weighted = batch.sums[:, 0, 0, :1], batch.sums[:, 0, 0, 1 : 1 + outputs]
        return batch.origin_y + weighted / np.where(total > 0, total, np.nan), shaky
    means = np.empty_like(batch.origin_y)
    matrices, vectors = whitening_workspace(size, outputs + 1), np.empty((outputs + 1, size))
    terms, kept = np.empty((3, size)), np.empty(size, np.int64)
    workspace = matrices, vectors, terms, kept
    with_terms(
        size, _solve, plan.basis, plan.per_unit, plan.scales, batch, *workspace, means, shaky
    )
    return means, shaky


@kernel(allocates=False)
def _solve(
    basis: Basis,
    per_unit: Floats,
    scales: Floats,
    batch: Batch,
    matrices: Floats,
    vectors: Floats,
    terms: Floats,
    kept: Ints,
    means: Floats,
    shaky: Bools,
) -> None:
    size, outputs = basis.size, means.shape[1]
    centre, at_query, factor, covariance = terms[0], terms[1], terms[2], matrices[0]
    for query in range(len(means)):
        sums = batch.sums[query, 0]
        if not sums[0, 0] > 0:
            for output in range(outputs):
                means[query, output] = np.nan
            continue
        share = 1 / sums[0, 0]
        for term in range(1, size):
            at_query[term], factor[term] = 0.0, np.inf
        for term in range(1, 1 + len(basis.column)):
            column, level = basis.column[term - 1], basis.level[term - 1]
            value, origin = batch.points[query, column], batch.origin[query, column]
            centre[term] = sums[0, term] * share
            at_query[term] = linear_term(value, origin, level, per_unit[column]) - centre[term]
            factor[term] = max(1.0, scales[column] / batch.radius[query])
        for product in range(len(basis.products)):
            term, a, b = summand(basis, product)
            at_query[term] += at_query[a] * at_query[b]
            factor[term] = min(factor[term], factor[a] * factor[b])
        largest = 0.0
        for term in range(1, size):
            largest = max(largest, sums[term, term] * share * factor[term] ** 2)
        recentre(basis, centre, sums)

        count: Any = np.int64(0)  # a literal would compile the callees twice
        for a in range(1, size):
            mean, scale = sums[0, a] * share, factor[a] * share
            if (sums[a, a] - mean * sums[0, a]) * scale * factor[a] > _CONSTANT:
                kept[count] = a
                for earlier in range(count + 1):
                    b = kept[earlier]
                    value = (sums[a, b] - mean * sums[0, b]) * scale * factor[b]
                    covariance[count, earlier] = covariance[earlier, count] = value
                for output in range(outputs):
                    b = size + output
                    vectors[output, count] = (sums[a, b] - mean * sums[0, b]) * scale
                vectors[outputs, count] = (at_query[a] - mean) * factor[a]
                count += 1
        shaky[query] = whiten(matrices, count, vectors, FLAT) < _SHAKY * largest
        for output in range(outputs):
            change = sums[0, size + output] * share
            for index in range(count):
                change += vectors[output, index] * vectors[outputs, index]
            means[query, output] = batch.origin_y[query, output] + change
