"""The rows that a model finds hardest to believe."""

from collections.abc import Iterator, Sequence

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.inspection.evaluation import LEVEL, Evaluation
from gmbl.inspection.importance import InputUse, predicted
from gmbl.reports.suspects import Suspect, Suspects

_MOST, _MOST_IGNORED = 10, 50  # the first for each output
_FAR = 2.5  # typical misses
_UNLIKELY = 0.1  # the probability of a row's own class, and its ratio to that class's share
_INPUTS_BESIDE = 4
_NO_WIDTH = 1e-6


def suspects(
    memory: Rows, predictor: Predictor, left_out: Evaluation, uses: Sequence[InputUse]
) -> Suspects:
    """Those that it takes for errors, and then for each output the worst of leave-one-out."""
    data, ignored = left_out.dataset, predictor.ignored(memory)[:_MOST_IGNORED]
    found = ignored_rows(memory, predictor, data, ignored, "left out as a mistake")
    found += _worst(memory, predictor, left_out)
    cells = dict(zip(*data.take([each.row for each in found]).echo(), strict=True)) if found else {}
    ranked = sorted(uses, key=lambda use: -use.importance)
    names = [use.name for use in ranked if use.used and use.name in cells][:_INPUTS_BESIDE]
    beside = {name: cells[name] for name in names}
    return Suspects(found, beside, left_out.notices, names_outputs=len(memory.outputs) > 1)


def ignored_rows(
    memory: Rows, predictor: Predictor, data: Dataset, rows: Ints, remark: str
) -> list[Suspect]:
    """Rows that have no weight, each by the output that lies farthest off."""
    if not len(rows):
        return []
    slices, fitted = memory.schema.output_slices(), predicted(memory, predictor, memory.x[rows])
    scale = np.nanmean(abs(np.delete(memory.y, predictor.ignored(memory), 0) - fitted[0]), axis=0)
    misses = np.nan_to_num(abs(memory.y[rows] - fitted) / (scale + 1e-300))
    worst = np.maximum.reduceat(misses, [columns.start for columns in slices], 1).argmax(axis=1)
    return [
        _suspect(data, row, output, values, remark, has_weight=False)
        for row, output, values in zip(rows, worst, fitted, strict=True)
    ]


def _worst(memory: Rows, predictor: Predictor, left_out: Evaluation) -> Iterator[Suspect]:
    """A number's miss counts against its own interval, as some rows are harder than others."""
    data, rows, values = left_out.dataset, left_out.indices, left_out.predictions.values
    reaches = np.full(values.shape, np.nan)
    if not all(output.classes for output in memory.outputs):
        answered, rule = ~np.isnan(values).all(axis=1), left_out.exclusion or Exclusion()
        down, up = predictor.intervals_left_out(memory, rows[answered], rule, LEVEL)
        reaches[answered] = np.where(left_out.residuals[answered] > 0, up, down)
    for index, columns in enumerate(data.schema.output_slices()):
        output, rmse = data.schema.outputs[index], left_out.scores[index].rmse
        actual, fitted = left_out.actual[:, columns], values[:, columns]
        if output.classes:
            # Any row of a rare class is unlikely, so a chance counts against its class's share.
            chances = (actual * fitted).sum(axis=1)
            surprises = chances / np.minimum(2 * actual @ np.nanmean(actual, axis=0), 1)
            for at in np.argsort(surprises, kind="stable")[:_MOST]:
                if surprises[at] < _UNLIKELY:
                    remark = f"{chances[at]:.1%} chance of {output.classes[actual[at].argmax()]}"
                    yield _suspect(data, rows[at], index, values[at], remark)
        elif rmse and rmse > 1e-9 * np.nanmax(abs(fitted)):
            # A rare fit through a few equal rows has no interval, or one of no width.
            own = np.where(
                reaches[:, columns.start] > _NO_WIDTH * rmse, reaches[:, columns.start], 2 * rmse
            )
            misses = abs(actual - fitted)[:, 0] / own * memory.relative_weights(rows) ** 0.5
            misses /= np.nanmean(misses**2) ** 0.5
            for at in np.argsort(-misses, kind="stable")[:_MOST]:
                if misses[at] > _FAR:
                    remark = f"{misses[at]:.1f} times the typical miss there"
                    yield _suspect(data, rows[at], index, values[at], remark)


def _suspect(
    data: Dataset, row: int, index: int, fitted: Floats, remark: str, has_weight: bool = True
) -> Suspect:
    """By the output of this `index`. `fitted` has all the row's columns."""
    output, columns = data.schema.outputs[index], data.schema.output_slices()[index]

    def cell(values: Floats) -> float | str:
        return output.classes[values.argmax()] if output.classes else float(values[0])

    cells = cell(data.y[row, columns]), cell(fitted[columns])
    return Suspect(int(row), int(data.lines[row]), output.name, *cells, remark, has_weight)
