"""Inputs made from inputs: differences and ratios that explain what a pilot model leaves over.

Each is cut into bins. If it tells nothing new, the bins' sums of the pilot's residuals follow a
chi-squared distribution. The most surprising ones are given to a second pilot, and are kept if its
held rows clearly gain.
"""

import math
from collections import Counter
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.columns import Difference, Ratio
from gmbl.committee.learner import Sample
from gmbl.committee.parts import rounded
from gmbl.engine.runtime.workers import checkpoint
from gmbl.inspection.paired import paired_gain
from gmbl.search.blending import standard_errors
from gmbl.search.pilot import Pilot, run_pilot, some_rows

_FEWEST_ROWS, _FEWEST_VALUES = 100, 10
_MOST_CELLS, _MOST_INPUTS, _MOST_TARGETS = 20_000_000, 80, 3
_BINS = 16
_ROUNDS, _A_ROUND, _OF_ONE_INPUT = 3, 12, 4
_CLEAR, _WORTH = 3.0, 0.015  # standard errors, and a share of the loss


def find_combinations(sample: Sample, columns: list[int], inputs: list[int]) -> list[Difference]:
    """Of two `inputs` each, for a model that has all the `columns`."""
    sample, found = some_rows(sample), list[Difference]()
    numbers = [
        index
        for index in inputs
        if sample.schema.inputs[index].kind != "category"
        and len(np.unique(sample.x[:, index])) >= _FEWEST_VALUES
    ]
    if len(sample) < _FEWEST_ROWS or len(numbers) < 2 or not (pilot := run_pilot(sample, columns)):
        return found
    most = min(_MOST_INPUTS, math.isqrt(_MOST_CELLS // len(sample)))
    numbers = sorted(sorted(numbers, key=pilot.uses.item, reverse=True)[:most])
    for _ in range(_ROUNDS):
        if not (new := _promising(sample, pilot, numbers, found)):
            break
        wider, width = _with_columns(sample, found + new), sample.x.shape[1]
        better = run_pilot(wider, [*columns, *range(width, wider.x.shape[1])])
        if not better:
            break
        gain = paired_gain(pilot.losses - better.losses, sample.holdout.labels(pilot.rows))
        if gain.mean < max(_CLEAR * gain.standard_error, _WORTH * pilot.losses.mean()):
            break
        uses = better.uses[-len(new) :]
        found += [each for each, use in zip(new, uses, strict=True) if use > uses.max() / 5]
        pilot = better
    return found


def _promising(
    sample: Sample, pilot: Pilot, numbers: list[int], known: list[Difference]
) -> list[Difference]:
    """The best few, or none if the very best may be chance."""
    residuals, variances = _residuals(sample, pilot)
    x, taken = sample.x[pilot.rows].T.copy(), {(type(each), each.sources) for each in known}
    inputs, surprises = sample.schema.inputs, {}
    for kind, (a, b) in product((Difference, Ratio), combinations(numbers, 2)):
        dates = [inputs[a].kind, inputs[b].kind].count("date")
        if (kind, (a, b)) not in taken and (not dates or (dates == 2 and kind is Difference)):
            checkpoint()
            surprises[kind(a, b)] = _surprise(kind.combine(x[a], x[b]), residuals, variances)
    if not surprises or max(surprises.values()) < math.sqrt(2 * math.log(len(surprises) + 1)):
        return []
    chosen: list[Difference] = []
    for each in sorted(surprises, key=surprises.__getitem__, reverse=True):
        counts = Counter(index for other in chosen for index in other.sources)
        if surprises[each] < 2 or len(chosen) == _A_ROUND:
            break
        if max(counts[each.input], counts[each.other]) < _OF_ONE_INPUT:
            chosen.append(_scaled(each, sample.x))
    return chosen


def _residuals(sample: Sample, pilot: Pilot) -> tuple[Floats, Floats]:
    """(targets, rows) each: residuals, and the variances that they should have."""
    residuals = (sample.y[pilot.rows] - pilot.fitted) / sample.scale
    if sample.classes:
        variances = pilot.fitted * (1 - pilot.fitted) / sample.scale**2
    else:
        residuals = -standard_errors(pilot.fitted[None], sample.take(pilot.rows))[0]
        residuals = residuals.clip(*np.quantile(residuals, [0.01, 0.99], axis=0))
        variances = np.tile(residuals.var(axis=0), (len(residuals), 1))
    count = min(max(residuals.shape[1] - sample.classes, 1), _MOST_TARGETS)
    largest = np.argsort(-variances.sum(axis=0), kind="stable")[:count]
    residuals = residuals[:, largest] - residuals[:, largest].mean(axis=0)
    return residuals.T.copy(), (residuals**2 + variances[:, largest]).T / 2 + 1e-300


def _surprise(values: Floats, residuals: Floats, variances: Floats) -> float:
    """In standard deviations (Wilson and Hilferty, 1931). A common value has a bin of its own."""
    ordered = np.sort(values)
    marks = ordered[np.arange(1, 2 * _BINS) * len(values) // (2 * _BINS)]
    common = marks[1:][marks[1:] == marks[:-1]]
    edges = np.unique(np.concatenate([marks[1::2], common, np.nextafter(common, -np.inf)]))
    bins = np.searchsorted(edges, values)
    sums, sizes = (
        np.array([np.bincount(bins, row) for row in each]) for each in (residuals, variances)
    )
    freedom = max(int(np.count_nonzero(sizes)) - len(sizes), 1)
    statistic = float((sums**2 / (sizes + 1e-300)).sum()) / freedom
    return (statistic ** (1 / 3) - 1 + 2 / (9 * freedom)) / math.sqrt(2 / (9 * freedom))


def _scaled(combination: Difference, x: Floats) -> Difference:
    values = combination.combine(*x[:, combination.sources].T)
    values = np.append(values[np.abs(values) < 1e300], 0.0)
    low, centre, high = np.quantile(values, [0.05, 0.5, 0.95])
    scale = (high - low) or np.ptp(values) or 1.0
    return replace(combination, centre=float(centre), scale=rounded([scale])[0])


def _with_columns(sample: Sample, more: list[Difference]) -> Sample:
    inputs = sample.schema.inputs
    schema = replace(sample.schema, inputs=inputs + tuple(d.column(inputs[d.input]) for d in more))
    x = np.column_stack([sample.x, *(each.values(sample.x, sample.x) for each in more)])
    return replace(sample, schema=schema, x=x)
