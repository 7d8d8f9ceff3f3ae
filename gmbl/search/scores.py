"""How good predictions are: the figures that users see, and the loss that searches compare."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Schema
from gmbl.errors import GmblError

METRICS = ("rmse", "mae")
TIE = 1e-9  # class probabilities this close are equal


@dataclass(frozen=True)
class Score:
    """The error of one output: `accuracy` for classes, the other three for numbers.

    `r2` is None when the scored rows all have the same output.
    """

    name: str
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    accuracy: float | None = None

    def to_json(self) -> dict[str, Any]:
        keys = ("name", "rmse", "mae", "r2") if self.accuracy is None else ("name", "accuracy")
        fields = asdict(self)
        return {key: fields[key] for key in keys}


def probabilities(fitted: Floats) -> Floats:
    """One output's fitted 0/1 columns, clipped to [0, 1] and made to add up to 1."""
    clipped = np.clip(fitted, 0.0, 1.0)
    clipped[clipped.sum(axis=1) == 0] = 1.0
    return clipped / clipped.sum(axis=1, keepdims=True)


def first_by_name(classes: Sequence[str], merit: Floats) -> Ints:
    """Each row's class of the highest merit, and among equals the first by name."""
    by_name = np.array(sorted(range(len(classes)), key=classes.__getitem__))
    best = merit >= merit.max(axis=1, keepdims=True) - TIE
    return by_name[best[:, by_name].argmax(axis=1)]


def score(schema: Schema, y: Floats, predicted: Floats, winners: Ints | None = None) -> list[Score]:
    """A score for each output, over the rows that have a prediction.

    `winners` are the chosen classes (see `gmbl.search.crossval`). Without them, ties go by name.
    """
    answered = ~np.isnan(predicted).any(axis=1)
    if not answered.any():
        raise GmblError("no row could be predicted, so there is no error to report")
    kept = slice(None) if answered.all() else answered  # a slice copies nothing
    y, predicted = y[kept], predicted[kept]
    scores = []
    for index, columns in enumerate(schema.output_slices()):
        output = schema.outputs[index]
        if not output.classes:
            scores.append(_numeric(output.name, y[:, columns.start], predicted[:, columns.start]))
            continue
        if winners is None:
            chosen = first_by_name(output.classes, probabilities(predicted[:, columns]))
        else:
            chosen = winners[kept, index]
        right = chosen == y[:, columns].argmax(axis=1)
        scores.append(Score(output.name, accuracy=float(right.mean())))
    return scores


def loss_scale(schema: Schema, y: Floats) -> Floats:
    """What `row_losses` divides each column by, so that predicting the mean costs about 1."""
    scale = np.array([_deviation(column) for column in y.T])
    for columns in schema.output_slices():
        scale[columns] = np.hypot.reduce(scale[columns])
    return np.where(scale > 0, scale, 1.0)


def row_losses(schema: Schema, y: Floats, predicted: Floats, metric: str, scale: Floats) -> Floats:
    """Each row's mean loss over the outputs, or NaN where there is no prediction.

    A number costs its squared (rmse) or absolute (mae) error, and a class its Brier score, all
    in units of `scale`.
    """
    check_metric(metric)
    total = np.zeros(len(y))
    with np.errstate(over="ignore"):
        for output, columns in zip(schema.outputs, schema.output_slices(), strict=True):
            fitted = predicted[:, columns]
            if output.classes:
                fitted = probabilities(fitted)
            errors = (fitted - y[:, columns]) / scale[columns]
            squared = metric == "rmse" or output.classes
            total += (errors**2 if squared else np.abs(errors)).sum(axis=1)
    return total / len(schema.outputs)


def check_metric(metric: str) -> None:
    if metric not in METRICS:
        raise GmblError(f"unknown metric {metric!r}; choose {' or '.join(METRICS)}")


def _numeric(name: str, y: Floats, predicted: Floats) -> Score:
    deviation, errors = _deviation(y), predicted - y
    mae = float(np.abs(errors, out=errors).mean())
    rmse = _root_mean_square(errors)
    r2 = 1 - (rmse / deviation) * (rmse / deviation) if deviation else None
    return Score(name, rmse, mae, r2)


def _deviation(values: Floats) -> float:
    shifted = values - values[0]  # so that a constant column gives exactly 0
    shifted -= shifted.mean()
    return _root_mean_square(shifted)


def _root_mean_square(values: Floats) -> float:
    """Overwrites `values`. They are scaled first, or squares could leave the range of floats."""
    largest = float(max(values.max(), -values.min())) or 1.0
    values /= largest
    return largest * float(np.sqrt(np.square(values, out=values).mean()))
