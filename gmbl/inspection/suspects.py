"""The rows that a model finds hardest to believe."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.inspection.evaluation import Evaluation
from gmbl.inspection.importance import predicted

_MOST = 10  # of each kind, for each output
_FAR = 2.5  # typical misses
_UNLIKELY = 0.1  # the probability of a row's own class, and its ratio to that class's share


class Suspect(NamedTuple):
    row: int
    output: str
    actual: float | str
    predicted: float | str
    remark: str


def suspects(memory: Rows, predictor: Predictor, left_out: Evaluation) -> list[Suspect]:
    """Those that it takes for errors, and then for each output the worst of leave-one-out."""
    found = list(_ignored(memory, predictor, left_out))
    schema, rows, values = memory.schema, left_out.indices, left_out.predictions.values
    for output, columns, score in zip(
        schema.outputs, schema.output_slices(), left_out.scores, strict=True
    ):
        actual, fitted, name = left_out.actual[:, columns], values[:, columns], output.name
        if output.classes:
            # Any row of a rare class is unlikely, so a chance counts against its class's share.
            chances = (actual * fitted).sum(axis=1)
            surprises = chances / np.minimum(2 * actual @ actual.mean(axis=0), 1)
            for at in np.argsort(surprises, kind="stable")[:_MOST]:
                if surprises[at] < _UNLIKELY:
                    own, likeliest = (
                        output.classes[each[at].argmax()] for each in (actual, fitted)
                    )
                    remark = f"{chances[at]:.1%} chance of {own}"
                    found.append(Suspect(rows[at], name, own, likeliest, remark))
        elif score.rmse and score.rmse > 1e-9 * np.nanmax(abs(fitted)):
            misses = abs(actual - fitted)[:, 0] / score.rmse * memory.relative_weights(rows) ** 0.5
            misses /= np.nanmean(misses**2) ** 0.5
            for at in np.argsort(-misses, kind="stable")[:_MOST]:
                if misses[at] > _FAR:
                    remark = f"{misses[at]:.1f} times the typical miss"
                    found.append(Suspect(rows[at], name, actual[at, 0], fitted[at, 0], remark))
    return found


def _ignored(memory: Rows, predictor: Predictor, left_out: Evaluation) -> Iterator[Suspect]:
    """Each by the numeric output that lies farthest off."""
    if not len(rows := predictor.ignored(memory)[: 5 * _MOST]):
        return
    slices = zip(left_out.scores, memory.schema.output_slices(), strict=True)
    numbers = [(score, columns.start) for score, columns in slices if score.rmse is not None]
    for row, fitted in zip(rows, predicted(memory, predictor, memory.x[rows]), strict=True):
        misses = [abs(memory.y[row, at] - fitted[at]) / (s.rmse or 1.0) for s, at in numbers]
        score, at = numbers[int(np.argmax(misses))]
        yield Suspect(row, score.name, memory.y[row, at], fitted[at], "left out as a mistake")
