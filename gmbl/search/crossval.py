"""Leave-one-out predictions of a model, and of the mean that it has to beat."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine import api as engine
from gmbl.search.classes import choose_classes

if TYPE_CHECKING:
    from gmbl.data.dataset import Dataset
    from gmbl.engine.rows import Rows
    from gmbl.model.recipe import Recipe


def cross_validate(
    dataset: Dataset,
    memory: Rows,
    recipe: Recipe,
    rows: Ints,
    groups: Ints | None = None,
    ordered: bool = False,
) -> tuple[Floats, Ints]:
    """Each of `rows` predicted without itself and its group: the fitted columns and the classes."""

    def visible(queries: Ints, others: Ints) -> Bools:
        own = rows[queries]
        allowed = others < own if ordered else others != own
        return allowed if groups is None else allowed & (groups[others] != groups[own])

    fitted = engine.leave_out(memory, recipe, rows, groups, ordered)
    if not any(output.classes for output in dataset.schema.outputs):
        return fitted, np.full((len(rows), len(dataset.schema.outputs)), -1)
    return fitted, choose_classes(memory, dataset.schema, recipe, dataset.x[rows], fitted, visible)


def mean_left_out(
    schema: Schema, y: Floats, rows: Ints, groups: Ints | None = None, ordered: bool = False
) -> Floats:
    """For each of `rows`, the mean of the rows that it may learn from; NaN if there are none.

    Classes get their frequency over all rows. Leaving a row out would make its own class the
    rarest of equally common ones, and so the baseline always wrong.
    """
    center = y[0]
    terms = np.column_stack([y - center, np.ones(len(y))])
    if ordered:
        sums = _sums_before(terms)[rows]
        if groups is not None:
            sums -= _sums_before_in_group(terms, groups)[rows]
    elif groups is None:
        sums = terms.sum(axis=0) - terms[rows]
    else:
        own = np.column_stack([np.bincount(groups, column) for column in terms.T])
        sums = own.sum(axis=0) - own[groups[rows]]
    counts = sums[:, -1:]
    means = center + sums[:, :-1] / np.where(counts > 0, counts, np.nan)
    for output, columns in zip(schema.outputs, schema.output_slices(), strict=True):
        if output.classes:
            means[:, columns] = np.where(counts > 0, y[:, columns].mean(axis=0), np.nan)
    return means


def _sums_before(terms: Floats) -> Floats:
    sums = np.zeros_like(terms)
    np.cumsum(terms[:-1], axis=0, out=sums[1:])
    return sums


def _sums_before_in_group(terms: Floats, groups: Ints) -> Floats:
    order = np.argsort(groups, kind="stable")
    running = _sums_before(terms[order])
    first_of_group = np.searchsorted(groups[order], groups[order])
    sums = np.empty_like(terms)
    sums[order] = running - running[first_of_group]
    return sums
