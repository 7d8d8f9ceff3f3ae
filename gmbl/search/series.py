"""Noticing that rows are in time order.

Between its neighbors in time a row is easy to predict, and far ahead it is not. So for a series
the search tunes a second committee, on blocks of rows that each know only earlier blocks. It
answers the queries that lie after the last row, and its holdout is the error to expect there.
"""

from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.fits.trend import Ridge
from gmbl.committee.learner import Effort, Sample, Task
from gmbl.committee.timeline import Timeline
from gmbl.committee.transforms import Transform
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows

FEWEST_ROWS = 60
BLOCKS = 4
_ALIKE = 0.5  # the correlation of neighbors' residuals
LOOKED_AT = 5_000  # of the last rows
_YEARS = range(1800, 2200)


def rising_date(memory: Rows) -> Timeline | None:
    dates = (index for index, part in enumerate(memory.inputs) if part.kind == "date")
    return next((Timeline((i,), (1.0,)) for i in dates if _tells_time(memory.x[:, i], 0.02)), None)


def timeline_of(memory: Rows, usable: list[int]) -> Timeline | None:
    """Inputs that rise down the file: one alone, or several as year, month and day do.

    An id is the last choice, as queries may not have it.
    """
    numbers = [index for index, part in enumerate(memory.inputs) if part.kind == "number"]
    rising = [index for index in numbers if _tells_time(memory.x[:, index], 0.25)]
    single = [Timeline((index,), (1.0,)) for index in rising if index in usable]
    ids = [Timeline((index,), (1.0,)) for index in rising if index not in usable]
    calendar = _calendar(memory, [index for index in numbers if index in usable])
    return next(iter(single or ([calendar] if calendar else ids)), None)


def _calendar(memory: Rows, numbers: list[int]) -> Timeline | None:
    """Whole numbers, each of which rises for as long as those before it stand still."""
    x = memory.x
    waiting = [index for index in numbers if not (x[:LOOKED_AT, index] % 1).any()]
    waiting = [
        i for i in waiting if memory.inputs[i].high > memory.inputs[i].low or x[0, i] in _YEARS
    ]
    waiting.sort(key=lambda index: np.count_nonzero(np.diff(x[:, index])))
    still, inputs, factors = np.ones(len(x) - 1, bool), [], np.empty(0)
    for index in waiting:
        steps = np.diff(x[:, index])
        if still.mean() > 0.5 and (steps[still] >= 0).all():
            still &= steps == 0
            inputs.append(index)
            factors = np.append(factors * (np.ptp(x[:, index]) + 1), 1.0)
    if still.mean() > 0.75:
        return None
    return Timeline(tuple(inputs), tuple(factors.tolist()))


def _tells_time(values: Floats, least_share: float) -> bool:
    """Whether they never fall, and rise at so many of the rows."""
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps >= 0).all() and (steps > 0).sum() > max(least_share * len(values), 8))


def neighbors_are_alike(sample: Sample, columns: list[int]) -> bool:
    """In the file, and more than a smooth trend in the inputs explains. A file that is sorted by
    its output, or by class, is no series."""
    targets, columns = sample.standardised(Transform())[0], sample.varying(columns)
    steps = np.diff(targets, axis=0)
    turns = np.minimum((steps > 0).sum(axis=0), (steps < 0).sum(axis=0))
    if turns.max() < 5 or _correlation(targets) < _ALIKE:
        return False
    if columns:
        task = Task(
            np.arange(0), np.arange(0), columns, columns, {}, Effort(0, 0, len(sample) // 4), 0
        )
        targets = Ridge(splines=True).trend(task, sample, targets)[1]
    return bool(
        targets.std() > 1e-3 and _correlation(targets) > _ALIKE / 2 + 2 / len(sample) ** 0.5
    )


def _correlation(centred: Floats) -> float:
    return float((centred[1:] * centred[:-1]).sum() / (centred**2).sum())


def last_values(memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
    """For each of `rows`, the outputs of the latest row that it may know; NaN if there is none."""
    labels = exclusion.labels(np.arange(len(memory)))
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    latest = starts[np.searchsorted(starts, rows, "right") - 1] - 1
    return np.where(latest[:, None] >= 0, memory.y[latest], np.nan)


def only_time(memory: Rows, timeline: Timeline | None) -> list[int]:
    """Those of the timeline's inputs whose values never come round again, unlike an hour's."""
    return [
        i for i in (timeline.inputs if timeline else ()) if not (np.diff(memory.x[:, i]) < 0).any()
    ]


def with_margin(timeline: Timeline, memory: Rows, rows: int) -> Timeline:
    """So that the next so many rows do not yet count as later."""
    times = timeline.times(memory.x)
    return replace(
        timeline, margin=1.5 * rows * float(np.nanmax(times) - np.nanmin(times)) / len(times)
    )
