"""Why a prediction is what it is: a share of it for each input (Shapley values).

Start from a row b of the data, and give its inputs the query's values one after another. Each
step changes the prediction f, and that change goes to the input. Over many rows and orders,

    f(query) = mean of f(b) + sum over the inputs of their mean changes

holds exactly, and the means tend to the Shapley values (Strumbelj and Kononenko, 2014). Each order
is also taken backwards, which is exact where inputs act alone or in pairs. The rows b are few, so
they are chosen to match the whole data in each input's distribution (herding; Welling, 2009).
"""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.inspection.importance import predicted, trusted_rows
from gmbl.report import reporter

_STEPS, _FEWEST_ROWS, _MOST_ROWS = 400, 16, 64  # rows x inputs is about _STEPS
_CANDIDATES, _CANDIDATE_CELLS = 4_000, 300_000
_WAVES, _LEVELS, _PASSES = 4, 12, 3
_CELLS_AT_ONCE = 200_000


class Reasons(NamedTuple):
    base: Floats  # (queries, columns): the mean prediction over the data
    by_input: Floats  # (queries, inputs, columns)


def reasons_for(memory: Rows, predictor: Predictor, queries: Floats, values: Floats) -> Reasons:
    """`values` are the queries' predictions. A query's reasons do not depend on the others."""
    used = np.flatnonzero(predictor.used)
    answered = np.flatnonzero(~np.isnan(values).any(axis=1))
    base = np.full(values.shape, np.nan)
    by_input = np.full((*queries.shape, values.shape[1]), np.nan)
    base[answered], by_input[answered] = values[answered], 0.0
    if not len(used) or not len(answered):
        return Reasons(base, by_input)

    rows, starts, places = memory.cached_for(
        predictor, "reasons", lambda: _paths(memory, predictor, used)
    )
    base[answered] = starts.mean(axis=0)
    taken = np.zeros((len(rows), len(used) - 1, queries.shape[1]), bool)
    taken[:, :, used] = places[:, None] < np.arange(1, len(used))[:, None]
    size = max(_CELLS_AT_ONCE // max(taken.size, 1), 1)
    with reporter().task("Finding reasons", len(answered)) as advance:
        for part in np.split(answered, range(size, len(answered), size)):
            along = np.empty((len(part), len(rows), len(used) + 1, values.shape[1]))
            along[:, :, 0], along[:, :, -1] = starts, values[part, None]
            if taken.size:
                points = np.where(taken, queries[part, None, None], rows[:, None])
                along[:, :, 1:-1] = predicted(memory, predictor, points)
            changes = np.take_along_axis(np.diff(along, axis=2), places[None, :, :, None], axis=2)
            by_input[np.ix_(part, used)] = changes.mean(axis=1)
            advance(len(part))
    return Reasons(base, by_input)


def _paths(memory: Rows, predictor: Predictor, used: Ints) -> tuple[Floats, Floats, Ints]:
    """Each path's first row, the prediction there, and the step at which each input changes."""
    count = int(np.clip(_STEPS // len(used), _FEWEST_ROWS, _MOST_ROWS))
    most = max(min(_CANDIDATES, _CANDIDATE_CELLS // len(used)), count)
    rows = memory.x[trusted_rows(memory, predictor, most)]
    if len(rows) > count:
        features = [_features(rows[:, column], memory.categorical[column]) for column in used]
        rows = rows[_herded(np.hstack(features), count)]
    orders = np.tile(np.arange(len(used)), (len(rows), 1))
    places = np.random.default_rng(0).permuted(orders, axis=1)
    starts = predicted(memory, predictor, rows)
    return (
        np.vstack([rows] * 2),
        np.vstack([starts] * 2),
        np.vstack([places, places.max() - places]),
    )


def _features(values: Floats, is_category: bool) -> Floats:
    """Centred columns whose means stand for those of any smooth effect of an input."""
    gaps = np.isnan(values)
    values = np.where(gaps, np.sort(values)[np.count_nonzero(~gaps) // 2], values)
    different, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if is_category or len(different) < 3:
        columns = [2.0 * (codes == code) for code in np.argsort(-counts, kind="stable")[:_LEVELS]]
    else:
        ranks = ((counts.cumsum() - counts / 2) / len(values))[codes]
        unit = (values / 2 - different[0] / 2) / (different[-1] / 2 - different[0] / 2)
        columns = [np.cos(np.pi * wave * ranks) / wave**0.5 for wave in range(1, _WAVES + 1)]
        columns.append(unit / unit.std())
    features = np.column_stack([*columns, gaps])
    return features - features.mean(axis=0)


def _herded(features: Floats, count: int) -> Ints:
    """Rows whose features add up to nearly 0. Each in turn gives way to the best that is free."""
    chosen, sizes = np.arange(count), (features**2).sum(axis=1)
    for place in list(range(count)) * _PASSES:
        others = np.delete(chosen, place)
        costs = 2 * features @ features[others].sum(axis=0) + sizes
        costs[others] = np.inf
        chosen[place] = costs.argmin()
    return chosen
