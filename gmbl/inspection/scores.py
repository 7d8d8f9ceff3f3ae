"""How good predictions are: the figures that users see, and the loss that searches compare.

The figures for classes are scikit-learn's. With p the probability given to a row's own class:

    auc       the chance that a row of a class gets more of that class's probability than a row of
              another, with ties as halves; for over two classes, the mean over them
    log_loss  the mean of -ln p
    brier     the mean squared error of the probabilities: summed over the classes, halved for two
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.cells import number_readings
from gmbl.data.schema import Output, Schema
from gmbl.data.text import find_name, listed, quoted
from gmbl.errors import GmblError

METRICS = ("rmse", "mae")
NUMBER_FIGURES = ("rmse", "mae", "r2")
CHECKS = ("bias", "coverage")  # of numbers, in a test or in leave-one-out
CLASS_FIGURES = ("accuracy", "auc", "log_loss", "brier")
FIGURES_BY_CLASS = ("precision", "recall")
TIE = 1e-9  # class probabilities this close are equal

Thresholds = Mapping[str, float]  # by class, the probability from which on it is predicted

_LEAST_CHANCE = float(np.finfo(float).eps)
_CLEAR_RANKING = 3.3  # standard errors; it is tried on each class


@dataclass(frozen=True)
class Score:
    """The error of one output: the first three figures for numbers, the others for classes.

    A figure that does not exist is None: `r2` and `auc` if the rows all have the same output, the
    `precision` of a class that is never predicted, and the `recall` of one with no rows.
    """

    name: str
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    accuracy: float | None = None
    auc: float | None = None
    log_loss: float | None = None
    brier: float | None = None
    precision: dict[str, float | None] | None = None
    recall: dict[str, float | None] | None = None
    bias: float | None = None  # the mean of predicted less actual
    coverage: float | None = None  # the share of rows within their 95% intervals
    # Of a promised `rmse` or `accuracy`: where that of other rows may lie.
    range: tuple[float, float] | None = field(default=None, compare=False)

    def to_json(self) -> dict[str, Any]:
        keys: tuple[str, ...] = (
            NUMBER_FIGURES if self.accuracy is None else CLASS_FIGURES + FIGURES_BY_CLASS
        )
        fields = asdict(self)
        keys += () if self.bias is None else CHECKS
        keys += () if self.range is None else ("range",)
        return {key: fields[key] for key in ("name", *keys)}


def as_shown(schema: Schema, fitted: Floats) -> Floats:
    """A copy in which the columns of classes are probabilities."""
    if len(schema.outputs) == 1:
        return probabilities(fitted) if schema.has_classes else fitted.copy()
    values = fitted.copy()
    for output, columns in zip(schema.outputs, schema.output_slices(), strict=True):
        if output.classes:
            values[:, columns] = probabilities(values[:, columns])
    return values


def probabilities(fitted: Floats) -> Floats:
    """One output's fitted 0/1 columns, clipped to [0, 1] and made to add up to 1."""
    clipped = np.minimum(np.maximum(fitted, 0.0), 1.0)
    if not (totals := np.add.reduce(clipped, 1, keepdims=True)).all():
        return probabilities(np.where(totals == 0, 1.0, clipped))
    return clipped / totals


def first_by_name(classes: Sequence[str], merit: Floats) -> Ints:
    """Each row's class of the highest merit, and among equals the first by name."""
    by_name = np.array(sorted(range(len(classes)), key=classes.__getitem__))
    best = merit >= merit.max(axis=1, keepdims=True) - TIE
    return by_name[best[:, by_name].argmax(axis=1)]


def checked_thresholds(schema: Schema, thresholds: Thresholds) -> dict[str, float]:
    """With each class spelled as the schema has it."""
    classes = list(dict.fromkeys(name for output in schema.outputs for name in output.classes))
    checked = {}
    for name, least in thresholds.items():
        if not classes:
            raise GmblError(
                "a threshold is for classes, and the output is a number; try --classify"
            )
        place = find_name(classes, str(name))
        value = number_readings(str(name))[0]  # 1.0 is the class 1
        equal = (i for i, other in enumerate(classes) if number_readings(other)[0] == value)
        place = next(equal, None) if place is None else place
        if place is None:
            raise GmblError(f"there is no class {quoted(str(name))}; give one of {listed(classes)}")
        if not 0 <= least <= 1:
            raise GmblError(f"a threshold is a probability from 0 to 1, as 0.2, not {least}")
        checked[classes[place]] = float(least)
    return checked


def at_thresholds(schema: Schema, fitted: Floats, winners: Ints, thresholds: Thresholds) -> Ints:
    """`winners`, where a class that has a threshold is chosen if and only if it reaches it.

    Among several that do, it is the one farthest above. If none does, the likeliest of the others.
    """
    if not thresholds:
        return winners
    winners = winners.copy()
    for index, columns in enumerate(schema.output_slices()):
        classes, answered = schema.outputs[index].classes, winners[:, index] >= 0
        if thresholds.keys() & set(classes):
            chances = probabilities(fitted[answered, columns])
            above = chances - [thresholds.get(name, np.nan) for name in classes]
            merit = np.where(np.isnan(above), chances + 1, above + 3 * (above >= -TIE))
            winners[answered, index] = first_by_name(classes, merit)
    return winners


def score(
    schema: Schema,
    y: Floats,
    predicted: Floats,
    winners: Ints | None = None,
    thresholds: Mapping[str, float] = {},
    *,
    left_out: bool = False,
) -> list[Score]:
    """A score for each output, over the rows that have it and a prediction.

    `winners` are the chosen classes (see `crossval`). Without them, ties go by name.
    `left_out` says that each row was predicted from all others: not from earlier or other data.
    """
    answered = ~np.isnan(predicted).any(axis=1)
    if not answered.any():
        raise GmblError("no row could be predicted, so there is no error to report")
    kept = slice(None) if answered.all() else answered  # a slice copies nothing
    y, predicted = y[kept], predicted[kept]
    scores = []
    for index, columns in enumerate(schema.output_slices()):
        output = schema.outputs[index]
        if (lacking := np.isnan(y[:, columns.start])).any():
            own = y[~lacking, columns], predicted[~lacking, columns]
            chosen = None if winners is None else winners[kept][~lacking, index, None]
            one = schema.of_outputs([index])
            empty = [Score(output.name)] if lacking.all() else []
            scores += empty or score(one, *own, chosen, thresholds, left_out=left_out)
            continue
        if not output.classes:
            scores.append(_numeric(output.name, y[:, columns.start], predicted[:, columns.start]))
            continue
        chances = probabilities(predicted[:, columns])
        chosen = first_by_name(output.classes, chances) if winners is None else winners[kept, index]
        chosen = at_thresholds(schema.of_outputs([index]), chances, chosen[:, None], thresholds)
        truth = y[:, columns].argmax(axis=1)
        scores.append(_of_classes(output, truth, chances, chosen[:, 0], left_out))
    return scores


def auc(members: Bools, chances: Floats) -> float | None:
    """The area under one class's ROC curve, by counting pairs (Mann and Whitney)."""
    ours, others = chances[members], np.sort(chances[~members])
    if not len(ours) or not len(others):
        return None
    beaten = np.searchsorted(others, ours).sum() + np.searchsorted(others, ours, "right").sum()
    return float(beaten / (2 * len(ours) * len(others)))


def clearly_ranks(schema: Schema, y: Floats, predicted: Floats, groups: Ints) -> bool:
    """Whether some class's rows get clearly more of its probability than the others do.

    That shows for a rare class long before its losses do. Rows of one group count once.
    """
    chances = as_shown(schema, predicted)
    for column in np.flatnonzero([bool(o.classes) for o in schema.outputs for _ in range(o.width)]):
        members = y[:, column] > 0.5
        if (area := auc(members, chances[:, column])) is not None:
            ours, others = (len(np.unique(groups[rows])) for rows in (members, ~members))
            if area - 0.5 > _CLEAR_RANKING * ((ours + others + 1) / (12 * ours * others)) ** 0.5:
                return True
    return False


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
            errors = np.where(np.isnan(y[:, columns]), 0 * fitted, fitted - y[:, columns])
            errors /= scale[columns]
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


def _mean_auc(truth: Ints, chances: Floats, left_out: bool) -> float | None:
    """Leaving a row out makes its own class rarer, and so ranks it below the rows that saw it.

    That alone gives the classes' shares an area of 0, and a class's only row cannot be known at
    all. So for rows left out, such a class does not count, and an area below chance is chance.
    """
    width = chances.shape[1]
    rows = np.bincount(truth, minlength=width)
    classes = [1] if width == 2 else range(width)
    areas = [auc(truth == c, chances[:, c]) for c in classes if rows[c] > 1 or not left_out]
    known = [area for area in areas if area is not None]
    if not known:
        return None
    mean = sum(known) / len(known)
    return max(mean, 0.5) if left_out else mean


def _of_classes(
    output: Output, truth: Ints, chances: Floats, chosen: Ints, left_out: bool
) -> Score:
    own, width = chances[np.arange(len(truth)), truth], output.width
    squares = np.einsum("ij,ij->i", chances, chances) - own**2 + (1 - own) ** 2
    hits = np.bincount(truth[chosen == truth], minlength=width).tolist()

    def shares(of: Ints) -> dict[str, float | None]:
        counts = zip(output.classes, hits, np.bincount(of, minlength=width).tolist(), strict=True)
        return {name: right / rows if rows else None for name, right, rows in counts}

    return Score(
        output.name,
        accuracy=sum(hits) / len(truth),
        auc=_mean_auc(truth, chances, left_out),
        log_loss=float(-np.log(own.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)).mean()),
        brier=float(squares.mean() / (2 if width == 2 else 1)),
        precision=shares(chosen),
        recall=shares(truth),
    )


def _deviation(values: Floats) -> float:
    if not len(values := values[~np.isnan(values)]):
        return 0.0
    shifted = values - values[0]  # so that a constant column gives exactly 0
    shifted -= shifted.mean()
    return _root_mean_square(shifted)


def _root_mean_square(values: Floats) -> float:
    """Overwrites `values`. They are scaled first, or squares could leave the range of floats."""
    largest = float(max(values.max(), -values.min())) or 1.0
    values /= largest
    return largest * float(np.sqrt(np.square(values, out=values).mean()))
