"""Whether rows with equal inputs tell more about each other than the committee has learned."""

from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.committee import Committee
from gmbl.committee.learner import Sample
from gmbl.data.copies import copy_groups
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.inspection.paired import paired_gain
from gmbl.structure.panel import scattered
from gmbl.structure.recurring import Recurring

_DOUBTS = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)
_LEAST_GAIN = 0.01  # of the loss on all rows
_FEWEST_ROWS, _MOST_ROWS, _LEAST_SHARE = 30, 2_000, 0.03


def recurring(
    committee: Committee,
    memory: Rows,
    inputs: list[int],
    metric: str,
    held: Ints,
    out_of_fold: Floats,
) -> tuple[Recurring, Ints, Floats] | None:
    """The model, if matches clearly help; and rows that have one, each predicted from the rest.

    `out_of_fold` are the committee's predictions of the `held` rows.
    """
    if not (inputs and len(held)):
        return None
    cells = copy_groups(list(memory.x[:, inputs].T))
    has_match = np.bincount(cells)[cells] > 1
    rows = np.setdiff1d(np.flatnonzero(has_match), committee.ignored(memory))
    if len(rows) < max(_FEWEST_ROWS, _LEAST_SHARE * len(memory)):
        return None
    # Where hardly a row is without a copy, the file was pasted, and new rows will not be so.
    if (np.bincount(copy_groups([*memory.x.T, *memory.y.T])) == 1).mean() < 2 * _LEAST_SHARE:
        return None
    rows = np.sort(rows[np.argsort(scattered(cells[rows]), kind="stable")[:_MOST_ROWS]])
    model = Recurring(committee, tuple(inputs), (None,) * len(memory.outputs))
    fitted = committee.leave_out(memory, rows, Exclusion())
    sums = model.left_in(memory, rows, Exclusion())
    trials = [
        replace(model, doubts=(doubt,) * len(memory.outputs)).drawn(memory, fitted, sums)
        for doubt in (None, *_DOUBTS)
    ]
    whole, doubts = (
        Sample(memory.schema, memory.x[rows], memory.y[rows], np.ones(len(rows)), metric=metric),
        [],
    )
    for output, columns in enumerate(memory.schema.output_slices()):
        sample = whole.of_outputs((output,))
        losses = np.nan_to_num(sample.losses(np.array(trials)[:, :, columns], sample.y))
        best = int(losses[1:].sum(axis=1).argmin())
        gain = paired_gain(losses[0] - losses[1 + best], cells[rows])
        usual = np.nanmean(sample.losses(out_of_fold[:, columns], memory.y[held, columns]))
        matters = gain.mean * has_match.mean() > _LEAST_GAIN * usual
        doubts.append(_DOUBTS[best] if gain.is_clear and matters else None)
    if not any(doubts):
        return None
    model = replace(model, doubts=tuple(doubts))
    return model, rows, model.drawn(memory, fitted, sums)
