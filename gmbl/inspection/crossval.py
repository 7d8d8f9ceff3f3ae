"""Leave-one-out predictions of a model and of the mean that it has to beat, and their classes.

The predicted class is the likeliest; of equals that of the nearest row, and then the first by name.
"""

from collections.abc import Callable

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.inspection.scores import TIE, first_by_name, probabilities

# Given query numbers (q, 1) and rows (q, k): which of the rows each query may learn from.
Visible = Callable[[Ints, Ints], Bools]

_NEIGHBORS_AT_ONCE = 1_000_000


def cross_validate(
    memory: Rows, predictor: Predictor, rows: Ints, exclusion: Exclusion
) -> tuple[Floats, Ints]:
    """The fitted columns of `rows`, and their classes. A row that the model ignores gets none."""
    fitted = predictor.leave_out(memory, rows, exclusion)
    fitted[np.isin(rows, predictor.ignored(memory))] = np.nan
    if not any(output.classes for output in memory.outputs):
        return fitted, np.full((len(rows), len(memory.outputs)), -1)

    def visible(queries: Ints, others: Ints) -> Bools:
        return exclusion.allows(rows[queries], others)

    return fitted, choose_classes(memory, predictor, memory.x[rows], fitted, visible)


def mean_left_out(
    memory: Rows, rows: Ints, exclusion: Exclusion, ignored: Ints | None = None
) -> Floats:
    """For each of `rows`, the mean of the rows that it may learn from; NaN if there are none.

    Classes get their frequency over all rows. Leaving a row out would make its own class the
    rarest of equally common ones, and so the baseline always wrong.
    """
    schema, y, (groups, ordered) = memory.schema, memory.y, exclusion
    if np.isnan(y).any():
        return _means_despite_gaps(memory, rows, exclusion, ignored)
    center, weight = y[0], memory.relative_weights(np.arange(len(y)))
    weight[[] if ignored is None else ignored] = 0.0
    terms = np.column_stack([y - center, np.ones(len(y))]) * weight[:, None]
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
    means = center + sums[:, :-1] / np.where(
        counts > 1e-9 * weight.min(initial=1, where=weight > 0), counts, np.nan
    )
    for output, columns in zip(schema.outputs, schema.output_slices(), strict=True):
        if output.classes:
            means[:, columns] = np.where(
                np.isnan(means[:, :1]), np.nan, weight @ y[:, columns] / weight.sum()
            )
    return means


def _means_despite_gaps(
    memory: Rows, rows: Ints, exclusion: Exclusion, ignored: Ints | None
) -> Floats:
    """For each output, the rows that lack it are ignored."""
    means = []
    for output, columns in zip(memory.outputs, memory.schema.output_slices(), strict=True):
        y = memory.y[:, columns]
        own = Rows(memory.x, np.nan_to_num(y), memory.inputs, False, memory.weight, [output])
        lacking = np.append(np.flatnonzero(np.isnan(y[:, 0])), () if ignored is None else ignored)
        means.append(mean_left_out(own, rows, exclusion, lacking.astype(np.int64)))
    return np.hstack(means)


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


def choose_classes(
    memory: Rows,
    predictor: Predictor,
    queries: Floats,
    fitted: Floats,
    visible: Visible | None = None,
) -> Ints:
    """(queries, outputs): the index of each predicted class; -1 for numbers and for no answer."""
    if len(fitted) == len(memory.outputs) == 1:  # the short path
        first, second, *_ = sorted([*(chances := fitted[0].tolist()), 0.0], reverse=True)
        if not memory.outputs[0].classes or min(first, 1) > second + TIE * len(chances):
            return np.array([[chances.index(first) if memory.outputs[0].classes else -1]])
    schema = memory.schema
    winners = np.full((len(fitted), len(schema.outputs)), -1)
    answered = ~np.isnan(fitted).any(axis=1)
    for index, columns in enumerate(schema.output_slices()):
        classes = schema.outputs[index].classes
        if not classes:
            continue
        merit = probabilities(fitted[:, columns])
        leading = merit >= merit.max(axis=1, keepdims=True) - TIE
        tied = np.flatnonzero(leading.sum(axis=1) > 1)
        if len(tied):
            labels = memory.y[:, columns].argmax(axis=1)
            distances = np.full((len(tied), len(classes)), np.inf)
            for label in np.flatnonzero(leading[tied].any(axis=0)):
                asking = leading[tied, label]
                members = np.flatnonzero(labels == label)
                distances[asking, label] = _nearest(
                    memory, predictor, members, queries, tied[asking], visible
                )
            nearest = distances <= distances.min(axis=1, keepdims=True) * (1 + TIE)
            merit[tied] = leading[tied] & nearest
        winners[answered, index] = first_by_name(classes, merit[answered])
    return winners


def _nearest(
    memory: Rows,
    predictor: Predictor,
    members: Ints,
    queries: Floats,
    asking: Ints,
    visible: Visible | None,
) -> Floats:
    """The distance from each of `queries[asking]` to the nearest visible row among `members`."""
    nearest = np.full(len(asking), np.inf)
    among = memory.take(members)
    pending, count = np.arange(len(asking)), 0
    while len(pending) and count < len(members):
        count = min(4 * count or 2, len(members))
        step = max(1, _NEIGHBORS_AT_ONCE // count)
        for start in range(0, len(pending), step):
            part = pending[start : start + step]
            rows, distances, _ = predictor.neighbors(among, queries[asking[part]], count)
            if visible:
                distances = np.where(visible(asking[part, None], members[rows]), distances, np.inf)
            nearest[part] = distances.min(axis=1)
        pending = pending[np.isinf(nearest[pending])]
    return nearest
