"""What one input does to the prediction: accumulated local effects (Apley and Zhu, 2020).

The input's range is cut into steps. Rows that lie in a step are predicted at both of its ends, with
their other inputs as they are, and the mean differences are added up:

    effect(z[k]) = constant + sum over steps i <= k of mean( f(z[i], others) - f(z[i-1], others) )

So the model is asked only near rows, also where inputs go together. The constant gives the curve
the mean prediction as its mean over the rows. Levels are put in an order in which neighbors are
alike in the other inputs, and then stepped through in the same way.
"""

from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.inspection.importance import evenly, predicted
from gmbl.plot.chart import MOST_LEVELS, Axis, strongest

_STEPS, _STEPS_ALONE = 16, 240  # of equal width, and again of equal counts
_PAIRS = 800  # of predictions, for an input
_OVERLAP = 4  # steps that a row speaks for


@dataclass(frozen=True)
class Effect:
    """`values` are (points, columns), at `points` along the `axis`."""

    column: int
    axis: Axis
    codes: Ints  # of the levels on the axis
    points: Floats
    values: Floats

    def positions(self, x: Floats) -> Floats:
        """Where rows lie on the axis. NaN for a gap, and for a level that is not on it."""
        if not self.axis.levels:
            return x[:, self.column]
        matches = x[:, self.column, None] == self.codes
        return np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)


def effect_of(memory: Rows, predictor: Predictor, x: Floats, column: int, fitted: Floats) -> Effect:
    """Among the rows `x`, the first of which have the predictions `fitted`."""
    source, known = memory.inputs[column], x[~np.isnan(x[:, column]), column]
    is_alone = sum(predictor.used) == 1
    if source.kind == "category":
        codes = commonest(np.bincount(known.astype(int)), MOST_LEVELS)
        label = source.name + " (commonest levels)" * (len(np.unique(known)) > len(codes))
        axis = Axis.of_levels(label, [source.levels[code] for code in codes])
        points, stops = axis.grid(), codes.astype(float)
        order = _alike_in_order(memory, predictor, x, column, codes)
    else:
        axis = Axis(
            source.name, known.min(), known.max(), "date" if source.kind == "date" else "linear"
        )
        codes = np.empty(0, np.int64)
        points = stops = axis.grid(_STEPS_ALONE + 1) if is_alone else _stops(known)
        order = np.arange(len(stops))
    effect = Effect(column, axis, codes, points, np.empty((len(stops), fitted.shape[1])))
    if is_alone:  # Then there is nothing to average over.
        queries = np.tile(x[0], (len(stops), 1))
        queries[:, column] = stops
        effect.values[:] = predicted(memory, predictor, queries)
        return effect

    # Along the walk through the stops, a row's place is fractional between two of them.
    places = np.interp(effect.positions(x), points, np.argsort(order))
    placed = np.flatnonzero(~np.isnan(places))
    steps, count = len(stops) - 1, min(_PAIRS // len(stops), len(placed))
    if axis.levels or len(stops) == len(np.unique(known)) <= _STEPS:
        rows = placed[_windows(places[placed], steps, count, 1)]
    else:  # Where a row speaks for steps in a row, the wiggles of its fit cancel.
        placed = np.unique(placed[_windows(places[placed], steps, count // _OVERLAP + 1, 1)])
        rows = placed[
            _windows(places[placed], steps, count, min(count, len(placed) // _OVERLAP + 1))
        ]
    ends = np.array([x[rows]] * 2)
    ends[..., column] = np.array([stops[order[:-1]], stops[order[1:]]])[:, :, None]
    before, after = predicted(memory, predictor, ends)
    walk = np.vstack([np.zeros(fitted.shape[1]), (after - before).mean(axis=1).cumsum(axis=0)])
    known_places = ~np.isnan(places[: len(fitted)])
    own = places[: len(fitted)][known_places]
    at_rows = [np.interp(own, np.arange(len(walk)), each).mean() for each in walk.T]
    effect.values[order] = walk - at_rows + fitted[known_places].mean(axis=0)
    return effect


def _windows(places: Floats, steps: int, count: int, least: int) -> Ints:
    """(steps, count): indices of `places` from each k to k + 1, or of the `least` around there."""
    order = np.argsort(places, kind="stable")
    starts = np.searchsorted(places[order], np.arange(steps))
    stops = np.searchsorted(places[order], np.arange(steps) + 1, "right")
    sizes = np.maximum(stops - starts, least)
    starts = ((starts + stops - sizes) // 2).clip(0, len(places) - sizes)
    return order[starts[:, None] + np.array([evenly(size, count) for size in sizes])]


def commonest(counts: Floats | Ints, most: int) -> Ints:
    return np.array(
        strongest(counts.astype(float), min(most, int(np.count_nonzero(counts)))), np.int64
    )


def _stops(values: Floats) -> Floats:
    different = np.unique(values)
    if len(different) <= 2 * _STEPS:
        return different
    shares = np.linspace(0, 1, _STEPS + 1)
    return np.union1d(
        np.linspace(different[0], different[-1], _STEPS + 1), np.quantile(values, shares[1:-1])
    )


def _alike_in_order(
    memory: Rows, predictor: Predictor, x: Floats, column: int, codes: Ints
) -> Ints:
    """Along the first principal axis of the levels' means in the other numeric inputs."""
    others = np.array(predictor.used) & ~memory.categorical
    unit = np.nan_to_num(memory.to_unit(x)[:, others], nan=0.5)
    if not others.any():
        return np.arange(len(codes))
    means = np.array([unit[x[:, column] == code].mean(axis=0) for code in codes])
    means = (means - means.mean(axis=0)) / (unit.std(axis=0) + 1e-12)
    return np.argsort(np.linalg.svd(means, full_matrices=False)[0][:, 0], kind="stable")
