"""Predictions from the sums of a batch: `gmbl.engine.moments` without the estimates."""

from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.basis import Basis
from gmbl.engine.compiled.batch import Batch
from gmbl.engine.compiled.sums import linear_term, recentre, summand
from gmbl.engine.linalg import whiten, whitening_workspace
from gmbl.engine.plan import FLAT, Plan
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.workers import with_terms

# A term with less variance is dropped at once. So absent levels cost nothing in the solve.
_CONSTANT = 1e-30
_SHAKY = 1e-7  # the least eigenvalue over the largest moment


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
    room = matrices, vectors, terms, kept
    with_terms(size, _solve, plan.basis, plan.per_unit, plan.scales, batch, *room, means, shaky)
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
            factor[term] = max(1.0, scales[column] / batch.reach[query])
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
