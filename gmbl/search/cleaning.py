"""What the default search makes of a table before it fits: ids, sentinels, limits and leaks."""

from collections.abc import Sequence

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.columns import Encoder
from gmbl.committee.committee import Limit
from gmbl.committee.fits.trend import Ridge
from gmbl.committee.learner import Effort, Sample, Task
from gmbl.committee.member import Queries
from gmbl.data.bounds import Bounds, possible_values
from gmbl.data.copies import copy_groups
from gmbl.data.dataset import Dataset
from gmbl.data.identifiers import numbers_the_rows
from gmbl.data.sentinels import far_codes
from gmbl.data.table import Table
from gmbl.data.text import find_name, listed
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.inspection.scores import loss_scale

_PILOT_ROWS = 2_000
_FEWEST_FOR_A_LEAK = 30, 3  # rows and inputs
_LEFT_BY_A_LEAK = 0.01, 0.06  # of the variance of a number, and of classes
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


def id_inputs(memory: Rows, wanted: Sequence[str]) -> list[int]:
    """Those that only number or label the rows, unless they are `wanted`."""
    names, found = [part.name for part in memory.inputs], []
    for name in wanted:
        if find_name(names, name) is None:
            raise GmblError(f"--use {name}: there is no such input. They are {listed(names)}.")
    kept = {find_name(names, name) for name in wanted}
    for index, (part, values) in enumerate(zip(memory.inputs, memory.x.T, strict=True)):
        is_id = part.kind == "number" and numbers_the_rows(part.name, values)
        is_label = len(part.levels) > max(_MOST_LABELS, 0.9 * len(memory))
        if (is_id or is_label) and index not in kept:
            found.append(index)
    return found


def limits_of(
    memory: Rows, stated: dict[int, Bounds], table: Table | None
) -> tuple[tuple[Limit, ...], dict[int, str]]:
    """For each numeric output its stated limits, or else those that its values show; and by output
    what to say of them."""
    limits, notices = [], {}
    units = {column.name: column.spelling.unit for column in table.columns} if table else {}
    for index, columns in enumerate(memory.schema.output_slices()):
        output, y = memory.outputs[index], memory.y[:, columns.start]
        if output.classes:
            continue
        unit = units.get(output.name, "")
        bounds, notice = possible_values(output.name, memory.x, y, stated.get(index), unit)
        if notice:
            notices[index] = notice
        if bounds.describe():
            limits.append(Limit.of(index, bounds, inferred=index not in stated))
    return tuple(limits), notices


def leak_hints(memory: Rows, usable: list[int]) -> list[str]:
    """For an input that by itself gives an output away, where most inputs do not.

    Sorted by such an input, with its gaps together, a row has nearly the output of the next.
    """
    if len(usable) < _FEWEST_FOR_A_LEAK[1] or len(memory) < _FEWEST_FOR_A_LEAK[0]:
        return []
    rows, hints = np.random.default_rng(0).permutation(len(memory))[:_PILOT_ROWS], []
    rows = rows[np.unique(copy_groups([*memory.x[rows].T, *memory.y[rows].T]), True)[1]]
    orders = np.argsort(memory.x[rows][:, usable], axis=0, kind="stable").T
    y = (memory.y[rows] - memory.y[rows[0]]) / loss_scale(memory.schema, memory.y[rows])
    for output, columns in zip(memory.outputs, memory.schema.output_slices(), strict=True):
        most = _LEFT_BY_A_LEAK[bool(output.classes)] * y[:, columns].var(axis=0).sum()
        left = [(np.diff(y[order, columns], axis=0) ** 2).sum() / (2 * len(y)) for order in orders]
        names = [memory.inputs[i].name for i, own in zip(usable, left, strict=True) if own < most]
        if 0 < 2 * len(names) < len(usable):
            hints.append(
                f"{listed(names)} alone gives {output.name} away, which may be a leak. If it is "
                f"known only after {output.name} is, leave it out with --ignore"
            )
    return hints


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
