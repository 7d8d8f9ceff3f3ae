"""From fitted 0/1 columns to a class: the likeliest, then the nearest row's, then by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine import api as engine
from gmbl.search.scores import TIE, first_by_name, probabilities

if TYPE_CHECKING:
    from gmbl.engine.rows import Rows
    from gmbl.model.recipe import Recipe

# Given query numbers (q, 1) and rows (q, k): which of the rows each query may learn from.
Visible = Callable[[Ints, Ints], Bools]

_NEIGHBORS_AT_ONCE = 1_000_000


def choose_classes(
    memory: Rows,
    schema: Schema,
    recipe: Recipe,
    queries: Floats,
    fitted: Floats,
    visible: Visible | None = None,
) -> Ints:
    """(queries, outputs): the index of each predicted class; -1 for numbers and for no answer."""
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
                    memory, recipe, members, queries, tied[asking], visible
                )
            nearest = distances <= distances.min(axis=1, keepdims=True) * (1 + TIE)
            merit[tied] = leading[tied] & nearest
        winners[answered, index] = first_by_name(classes, merit[answered])
    return winners


def _nearest(
    memory: Rows,
    recipe: Recipe,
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
            rows, distances, _ = engine.neighbors(among, recipe, queries[asking[part]], count)
            if visible:
                distances = np.where(visible(asking[part, None], members[rows]), distances, np.inf)
            nearest[part] = distances.min(axis=1)
        pending = pending[np.isinf(nearest[pending])]
    return nearest
