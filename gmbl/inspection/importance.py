"""How much each input matters to a model: the one measure of the search, `explain` and the plots.

An input's importance is how far a row's prediction f moves when that input alone takes the value
of another row, on average over the rows:

    I(j) = mean | f(x with x[j] from another row) - f(x) |,    as a share of the sum over j

This is permutation importance (Breiman, 2001), measured on the prediction and not on its error, so
that the outputs' noise stays out of it. Outputs count in units of their spread. Rows are paired by
a lattice over their ranks, which gives in a hundred pairs what random ones give in many hundreds.
"""

from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.inspection.scores import as_shown, loss_scale

_MOST_MEMORY, _CELLS_AT_ONCE = 3_000, 2_000_000
_WORK = 0.04  # nominal seconds
_FEWEST_ROWS, _MOST_ROWS, _HURRIED_ROWS = 48, 400, 8
_GOLDEN = 0.6180339887498949


@dataclass(frozen=True)
class InputUse:
    """`importance` is the input's share of the model's sensitivity; the shares add up to 1."""

    name: str
    used: bool
    importance: float


def input_uses(memory: Rows, predictor: Predictor, hurried: bool = False) -> list[InputUse]:
    """The same rows and model always give the same shares."""
    used = np.flatnonzero(predictor.used)
    moves = np.zeros(len(memory.inputs))
    if len(used):
        rows = trusted_rows(memory, predictor, _MOST_MEMORY)
        if len(memory) > _MOST_MEMORY:
            memory, rows = memory.take(np.sort(rows)), np.argsort(np.argsort(rows))
        affordable = _WORK / ((len(used) + 1) * predictor.seconds_per_query(memory))
        count = _HURRIED_ROWS if hurried else int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))
        x = memory.x[_across_outputs(memory, rows, count)]
        scale, step = loss_scale(memory.schema, memory.y[rows]), _CELLS_AT_ONCE // x.size + 1
        for some in np.split(used, range(step, len(used), step)):
            swapped = np.tile(x, (len(some) + 1, 1, 1))
            for copy, column in enumerate(some, start=1):
                swapped[copy, :, column] = _partners(x[:, column], memory.x[rows, column])
            fitted = predicted(memory, predictor, swapped) / scale
            moves[some] = np.nan_to_num(np.abs(fitted[1:] - fitted[0])).mean(axis=(1, 2))
    shares = (moves / (moves.sum() or 1.0)).tolist()
    return list(map(InputUse, [part.name for part in memory.inputs], predictor.used, shares))


def trusted_rows(memory: Rows, predictor: Predictor, most: int) -> Ints:
    """Rows that the model does not take for errors, in a random order that is always the same."""
    rows = np.delete(np.arange(len(memory)), predictor.ignored(memory))
    return np.random.default_rng(0).choice(rows, min(len(rows), most), replace=False)


def predicted(memory: Rows, predictor: Predictor, points: Floats) -> Floats:
    """Numbers and probabilities, for points of any shape whose last axis is the inputs."""
    rows = np.ascontiguousarray(points.reshape(-1, points.shape[-1]))
    # Swapping a level or a count often changes nothing, so equal points are asked only once.
    _, first, copies = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], True, True)
    fitted = as_shown(memory.schema, predictor.predict(memory, rows[first]).mean)
    return fitted[copies].reshape(*points.shape[:-1], -1)


def evenly(size: int, count: int) -> Ints:
    """The middles of `count` equal parts of range(size). They repeat if there are more parts."""
    return ((np.arange(count) + 0.5) * size / count).astype(np.int64)


def _across_outputs(memory: Rows, rows: Ints, count: int) -> Ints:
    """Some of the rows, in which high and low outputs, or classes, have their true shares."""
    ordered = rows[np.lexsort(memory.y[rows, :8].T[::-1])]
    return ordered[evenly(len(rows), count)]


def _partners(values: Floats, column: Floats) -> Floats:
    """A quantile of the column for each value, such that low and high ones meet in all ways."""
    lattice = np.argsort(np.argsort((np.arange(len(values)) + 0.5) * _GOLDEN % 1))
    partners = np.empty(len(values))
    quantiles = np.sort(column)[evenly(len(column), len(values))]
    partners[np.argsort(values, kind="stable")] = quantiles[lattice]
    return partners
