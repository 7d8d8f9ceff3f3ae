"""What the default search makes of a table before it fits: ids, gap codes, limits and labels."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.columns import Encoder
from gmbl.committee.committee import Limit
from gmbl.committee.fits.trend import Ridge
from gmbl.committee.learner import Effort, Sample, Task
from gmbl.committee.member import Queries
from gmbl.data.bounds import Bounds, possible_values
from gmbl.data.dataset import Dataset
from gmbl.data.identifiers import numbers_the_rows
from gmbl.data.sentinels import far_codes
from gmbl.data.table import Table
from gmbl.engine.rows import Rows

_PILOT_ROWS = 2_000
_MOST_LABELS, _LABEL_ROWS = 20, 1_000


def with_gap_codes(dataset: Dataset) -> Dataset:
    """Sentinels such as -9999, far outside an input's other values, become gaps."""
    inputs = dataset.schema.inputs
    suspected = {
        index: found
        for index, part in enumerate(inputs)
        if part.kind == "number" and (found := far_codes(dataset.x[:, index]))
    }
    codes = {
        inputs[index].name: [*inputs[index].gap_codes, *gaps]
        for index, found in suspected.items()
        if (gaps := [code for code in found if not _is_a_value(dataset, suspected, index, code)])
    }
    return dataset.with_gaps(codes) if codes else dataset


def _is_a_value(
    dataset: Dataset, suspected: dict[int, list[float]], index: int, code: float
) -> bool:
    """Whether the outputs of the rows with that code are those of a very high or low input.

    If it stood for a gap, they would scatter about the prediction without the input. The farther
    off it is, the more evidence it takes.
    """
    coded, x = dataset.x[:, index] == code, dataset.x.copy()
    for each, codes in suspected.items():
        x[np.isin(x[:, each], codes), each] = np.nan
    low, high = np.nanmin(x[:, index]), np.nanmax(x[:, index])
    if code < 0 <= low:
        return False
    complete = ~np.isnan(dataset.y).any(axis=1)
    known, coded = (np.flatnonzero(rows & complete) for rows in (~np.isnan(x[:, index]), coded))
    known, coded = (rows[:: len(rows) // _PILOT_ROWS + 1] for rows in (known, coded))
    encoder = Encoder(x, dataset.schema.inputs, list(range(x.shape[1])), ())
    sample = Sample(dataset.schema, encoder.encode(x[known]), dataset.y[known], np.ones(len(known)))
    if not len(coded) or len(known) < 2 or index not in (used := sample.varying(range(x.shape[1]))):
        return False
    task = Task(np.arange(len(known)), known[:0], used, used, {}, Effort(0, 0, 200), 0)
    pilot = sample.fitted(Ridge(splines=True).finish(sample, task, (), 0))

    def predicted(rows: Ints, value: float) -> Floats:
        asked = x[rows]
        asked[:, index] = value
        return pilot.predict(Queries(encoder.encode(asked))) / sample.scale

    y, end = dataset.y / sample.scale, np.clip(code, low, high)
    scatter = np.sqrt(np.mean((y[known] - predicted(known, np.nan)) ** 2))
    without = predicted(coded, np.nan)
    toward = predicted(coded, end) - without
    evidence = np.vdot(y[coded] - without, toward) / (scatter * np.linalg.norm(toward) + 1e-300)
    return bool(evidence > np.log(abs(code - end) / (high - low)))


def id_inputs(memory: Rows) -> list[int]:
    return [
        index
        for index, part in enumerate(memory.inputs)
        if part.kind == "number" and numbers_the_rows(part.name, memory.x[:, index])
    ]


def limits_of(
    memory: Rows, stated: dict[int, Bounds], table: Table | None, notices: list[str]
) -> tuple[Limit, ...]:
    """For each numeric output its stated limits, or else those that its values show."""
    limits, units = [], {c.name: c.spelling.unit for c in table.columns} if table else {}
    for index, columns in enumerate(memory.schema.output_slices()):
        output, y = memory.outputs[index], memory.y[:, columns.start]
        if output.classes:
            continue
        unit = units.get(output.name, "")
        bounds, notice = possible_values(output.name, memory.x, y, stated.get(index), unit)
        if notice:
            notices.append(notice)
        if bounds.describe():
            limits.append(Limit.of(index, bounds, inferred=index not in stated))
    return tuple(limits)


def label_hints(memory: Rows, importance: Floats) -> list[str]:
    """For outputs whose numbers may be the names of classes."""
    hints = []
    for output, columns in zip(memory.outputs, memory.schema.output_slices(), strict=True):
        y = memory.y[:: len(memory) // _LABEL_ROWS + 1, columns.start]
        values, ranks = np.unique(y, return_inverse=True)
        if output.classes or (values % 1).any() or not 2 <= len(values) <= _MOST_LABELS:
            continue
        if values.tolist() == [0, 1]:
            hints.append(
                f"{output.name} is only 0 or 1, and is fitted as a number; --classify gives "
                "probabilities"
            )
        elif _act_as_labels(memory, ranks, importance):
            hints.append(
                f"the values of {output.name} act as labels, not as amounts: rows that are alike "
                "jump between them. They are fitted as numbers; --classify treats them as classes"
            )
    return hints


def _act_as_labels(memory: Rows, ranks: Ints, importance: Floats) -> bool:
    """Near rows mostly agree, yet the nearest that differs often skips a value, as by chance."""
    x, squares = memory.x[:: len(memory) // _LABEL_ROWS + 1], np.diag(np.full(len(ranks), np.inf))
    for index in np.argsort(-importance)[:12]:
        column = np.nan_to_num(x[:, index] - memory.low[index]) * memory.per_unit[index]
        gaps = column[:, None] - column
        squares += importance[index] * (
            gaps != 0 if memory.categorical[index] else (gaps / (column.std() or 1)) ** 2
        )
    steps = np.abs(ranks[:, None] - ranks)
    agree = steps[np.arange(len(ranks)), squares.argmin(axis=1)] == 0
    across = steps[np.arange(len(ranks)), np.where(steps, squares, np.inf).argmin(axis=1)]
    if 1 - agree.mean() > 0.4 * (steps > 0).mean():
        return False
    return bool((across > 1).mean() > 0.5 * (steps[steps > 0] > 1).mean())
