"""What the default search makes of a table before it fits: ids, gap codes, limits and labels."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.committee import Limit
from gmbl.data.bounds import Bounds, piled_up
from gmbl.data.copies import copy_groups
from gmbl.data.dataset import Dataset
from gmbl.data.identifiers import numbers_the_rows
from gmbl.data.sentinels import far_codes
from gmbl.engine.rows import Rows

_MOST_LABELS, _LABEL_ROWS = 20, 1_000


def with_gap_codes(dataset: Dataset) -> Dataset:
    """Codes such as -9999 that lie far outside an input's other values become gaps."""
    codes = {
        part.name: [*part.gap_codes, *found]
        for part, values in zip(dataset.schema.inputs, dataset.x.T, strict=True)
        if part.kind == "number" and (found := far_codes(values))
    }
    return dataset.with_gaps(codes) if codes else dataset


def id_inputs(memory: Rows) -> list[int]:
    return [
        index
        for index, part in enumerate(memory.inputs)
        if part.kind == "number" and numbers_the_rows(part.name, memory.x[:, index])
    ]


def limits_of(memory: Rows, stated: dict[int, Bounds], notices: list[str]) -> tuple[Limit, ...]:
    """For each numeric output its stated limits, or else those that its values pile up at."""
    limits = []
    for index, columns in enumerate(memory.schema.output_slices()):
        output, y = memory.outputs[index], memory.y[:, columns.start]
        if output.classes:
            continue
        if (bounds := stated.get(index)) is not None:
            if beyond := int(((y < bounds.low) | (y > bounds.high)).sum()):
                notices.append(
                    f"{output.name} is not {bounds.describe()} in {beyond:,} of the rows; they are "
                    "used as they are, and predictions keep to the bounds"
                )
        elif (bounds := piled_up(y)).describe():  # but copies of one row are no pile
            copies = copy_groups([*np.nan_to_num(memory.x, nan=np.inf).T, y])
            if (bounds := piled_up(y[np.unique(copies, return_index=True)[1]])).describe():
                notices.append(
                    f"{output.name} is taken to be {bounds.describe()}, as many rows lie right at "
                    f"the limit and none beyond; --bounds '{output.name}=:' lifts that"
                )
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
