"""The work behind `Model.loocv` and `Model.test`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gmbl.api.evaluation import Evaluation
from gmbl.api.prediction import Prediction
from gmbl.api.status import neighbor_notices
from gmbl.arrays import Floats, Ints
from gmbl.data.copies import joined_groups
from gmbl.data.dataset import Dataset
from gmbl.engine.predictor import Fits
from gmbl.errors import GmblError
from gmbl.search.crossval import cross_validate, mean_left_out
from gmbl.search.scores import score

if TYPE_CHECKING:
    from gmbl.api.model import Model


def leave_one_out(model: Model, last: int | None, rows: int | Sequence[int] | None) -> Evaluation:
    data = model.dataset
    chosen = _chosen_rows(len(data), last, rows)
    means = mean_left_out(data.schema, data.y, chosen, data.groups, model.ordered)
    alone = np.isnan(means[:, 0])
    if alone.all():
        raise GmblError(
            "leave-one-out has no rows to learn from: it needs two rows or more, of different "
            "groups if there are groups, and in time order it cannot score the first"
        )
    fitted, winners = cross_validate(
        data, model.memory, model.recipe, chosen, data.groups, model.ordered
    )
    notices = neighbor_notices(model.recipe, len(data) - 1)
    if data.group and data.groups is None:
        notices.append(f"the search left out groups by {data.group}, but these data have no groups")
    if alone.any():
        notices.append(f"{_rows(alone.sum())} not scored, with no earlier row to learn from")
    status = np.array(["ok", "missing"], dtype=object)[np.isnan(fitted[:, 0]).view(np.uint8)]
    predictions = Prediction(data.schema, Fits(fitted), winners, status)
    evaluation = _evaluation(model, predictions, chosen, data.y[chosen], means, notices)
    return evaluation if rows is not None else _with_copies_left_out(model, evaluation)


def try_on(model: Model, other: Dataset) -> Evaluation:
    """`other` has the model's columns, and perhaps further classes after the model's."""
    data = model.dataset
    if not len(other):
        raise GmblError("the test data have no complete rows")
    answers = model.predict_encoded(other.x)

    def widened(values: Floats) -> Floats:
        """With a column of zeros for each class that only the test rows have."""
        wide = np.zeros((len(values), other.y.shape[1]))
        for ours, theirs in zip(*(d.schema.output_slices() for d in (data, other)), strict=True):
            wide[:, theirs.start : theirs.start + ours.stop - ours.start] = values[:, ours]
        wide[np.isnan(values[:, 0])] = np.nan
        return wide

    predictions = replace(answers, schema=other.schema, fits=Fits(widened(answers.fits.mean)))
    means = np.broadcast_to(widened(data.y.mean(axis=0, keepdims=True)), other.y.shape)
    notices = other.notices + model.notices + answers.notices
    return _evaluation(model, predictions, np.arange(len(other)), other.y, means, notices)


def _evaluation(
    model: Model,
    predictions: Prediction,
    indices: Ints,
    actual: Floats,
    means: Floats,
    notices: list[str],
) -> Evaluation:
    schema, fitted = predictions.schema, predictions.fits.mean
    unanswered = np.isnan(fitted[:, :1])
    if unanswered.any():
        means = np.where(unanswered, np.nan, means)
    return Evaluation(
        gmstring=model.gmstring,
        tuned=model.tuned,
        rows=len(fitted) - int(unanswered.sum()),
        scores=score(schema, actual, fitted, predictions.winners),
        baseline=score(schema, actual, means),
        indices=indices,
        actual=actual,
        predictions=predictions,
        notices=notices,
    )


def _chosen_rows(count: int, last: int | None, rows: int | Sequence[int] | None) -> Ints:
    if not count:
        raise GmblError("there are no rows to score; add some first")
    if rows is None:
        if last is not None and (not isinstance(last, int | np.integer) or last < 1):
            raise GmblError(f"last must be a whole number from 1, not {last!r}")
        return np.arange(0 if last is None else max(count - last, 0), count)
    if last is not None:
        raise GmblError("give either last or rows, not both")
    chosen = np.ravel(rows)
    if chosen.dtype.kind not in "iu" or ((chosen < -count) | (chosen >= count)).any():
        raise GmblError(f"rows must be one or more indices from 0 to {count - 1}")
    return chosen.astype(np.int64) % count


def _with_copies_left_out(model: Model, evaluation: Evaluation) -> Evaluation:
    """A row's exact copies give its output away, so also score it without them."""
    data, rows = model.dataset, evaluation.indices
    copies = data.copies()
    sizes = np.bincount(copies)
    repeats = len(data) - int(np.count_nonzero(sizes))
    if not repeats:
        return evaluation
    if data.groups is None:
        groups, changed = copies, sizes[copies[rows]] > 1
    else:
        groups = joined_groups(data.groups, copies)
        changed = np.bincount(groups)[groups[rows]] > np.bincount(data.groups)[data.groups[rows]]
    if not changed.any():
        return evaluation
    # Out of time order, copies get the same prediction, so one of them speaks for all.
    kinds = rows[changed] if model.ordered else copies[rows[changed]]
    _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
    again = cross_validate(
        data, model.memory, model.recipe, rows[changed][first], groups, model.ordered
    )
    fitted, winners = evaluation.predictions.fits.mean.copy(), evaluation.predictions.winners.copy()
    fitted[changed], winners[changed] = again[0][kind], again[1][kind]
    if np.isnan(fitted).all():
        return evaluation
    scores = score(data.schema, evaluation.actual, fitted, winners)
    return replace(evaluation, copies=repeats, without_copies=scores)


def _rows(count: int) -> str:
    return "1 row is" if count == 1 else f"{count:,} rows are"
