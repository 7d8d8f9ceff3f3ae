"""A model's error on rows whose outputs are known."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.copies import joined_groups
from gmbl.data.dataset import Dataset
from gmbl.data.read import format_of
from gmbl.data.text import Cell, count
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Fits, Predictor
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.files import FilePath, check_replaceable, only_over, refuse_overwrite
from gmbl.inspection.crossval import cross_validate, mean_left_out
from gmbl.inspection.importance import evenly
from gmbl.inspection.prediction import Prediction
from gmbl.inspection.score_tables import Line, baseline_label, class_blocks, score_table
from gmbl.inspection.scores import Score, Thresholds, at_thresholds, score
from gmbl.reports.sections import Block, Result, Section, Table
from gmbl.serial import Json, to_json

LEVEL = 0.95
_LEFT_OUT_ROWS, _TESTED_ROWS = 500, 5_000  # whose intervals are found
_ROWS_AT_A_TIME = 20_000
# A table with a prediction, or a single line, which holds no rows.
_EARLIER_RESIDUALS = only_over("a file of residuals", rb"[^\0\r\n]*(_pred\b|\s*\Z)")
_SEEN = (
    "This model's trees or networks have seen these rows' outputs, so leave-one-out flatters it, "
    "and may do so by much."
)
_CHOSEN = "A search chose this model for its low error on its rows, so this figure flatters it."


class Confusion(NamedTuple):
    """`counts[i, j]` rows of class `classes[i]` were predicted as `classes[j]`."""

    name: str
    classes: tuple[str, ...]
    counts: Ints

    def section(self) -> Section:
        rows = [
            [truth, *row] for truth, row in zip(self.classes, self.counts.tolist(), strict=True)
        ]
        title = f"Rows by true {self.name} (down) and predicted {self.name} (across)"
        return Section(title, [Table(["", *self.classes], rows)])


@dataclass(frozen=True)
class Evaluation(Result):
    """What `Model.loocv` and `Model.test` return. Each list of scores has one for each output."""

    gmstring: str | None  # of a tuned model, the best plain one that its search found
    tuned: bool
    rows: int  # how many were scored
    scores: list[Score]
    baseline: list[Score]  # of predicting the mean, or the commonest class
    indices: Ints = field(repr=False)  # the rows that were tried, in their data set
    actual: Floats = field(repr=False)  # their outputs
    predictions: Prediction = field(repr=False)  # empty for those that could not be scored
    notices: list[str]
    dataset: Dataset = field(repr=False)  # of the rows
    thresholds: Thresholds = field(repr=False)
    title: str = field(repr=False)
    exclusion: Exclusion | None = field(default=None, repr=False)  # if they are the model's own
    copies: int = 0  # rows that repeat an earlier one exactly
    without_copies: list[Score] | None = None  # the scores with copies left out together
    has_seen_outputs: bool = False  # the model's settings remember these rows, which flatters it
    flattery: str = field(default="", repr=False)  # why the figure is too good, if it is

    @property
    def residuals(self) -> Floats:
        """(rows tried, columns): actual less predicted."""
        return self.actual - self.predictions.values

    @property
    def confusion(self) -> list[Confusion]:
        """A table for each output that has classes."""
        schema, tables = self.predictions.schema, []
        for index, columns in enumerate(schema.output_slices()):
            output, chosen = schema.outputs[index], self.predictions.winners[:, index]
            if output.classes:
                truth = self.actual[:, columns].argmax(axis=1)
                counts = np.zeros((output.width, output.width), dtype=np.int64)
                known = (chosen >= 0) & ~np.isnan(self.actual[:, columns.start])
                np.add.at(counts, (truth[known], chosen[known]), 1)
                tables.append(Confusion(output.name, output.classes, counts))
        return tables

    def error_lines(self, label: str) -> list[Line]:
        return [
            (label, self.scores),
            ("with copies left out together", self.without_copies),
            (baseline_label, self.baseline),
        ]

    def sections(self) -> list[Section]:
        name = "the tuned model" if self.tuned else str(self.gmstring)
        blocks: list[Block] = [score_table(self.error_lines(name))]
        if self.without_copies:
            blocks += [
                "",
                f"Exact copies of other rows: {self.copies:,}. A row's copy gives its answer "
                "away, so expect the second figure for rows that are new.",
            ]
        blocks += class_blocks(self.scores, self.baseline, self.thresholds)
        sections = [Section(f"{self.title}, over {count(self.rows, 'row')}", blocks)]
        if self.flattery:
            advice = "'gmbl search' and 'gmbl test' give the error on other rows."
            sections.append(Section("", [f"{self.flattery} {advice}"]))
        if self.exclusion is None:
            sections += [table.section() for table in self.confusion]
        return sections

    def to_json(self) -> Json:
        keys: Json = {"rows": self.rows, "gmstring": self.gmstring, "tuned": self.tuned}
        keys |= {"outputs": self.scores, "baseline": self.baseline}
        if_any = ("has_seen_outputs", "copies", "without_copies", "confusion")
        return to_json(keys | {key: value for key in if_any if (value := getattr(self, key))})

    def residual_tables(self) -> Iterator[tuple[list[str], list[list[Cell]]]]:
        """The rows with their predictions, some at a time: as cells they take far more memory."""
        answers = self.predictions.columns()
        for start in range(0, len(self.indices), _ROWS_AT_A_TIME):
            part = slice(start, start + _ROWS_AT_A_TIME)
            names, cells = self.dataset.take(self.indices[part]).echo()
            yield [*names, *answers], [*cells, *(each[part].tolist() for each in answers.values())]

    def save_residuals(self, path: FilePath) -> None:
        """Write each row with its prediction to `path`, as CSV. No other table is replaced."""
        from gmbl.data.write import write_csv

        check_residuals_path(path)
        refuse_overwrite(path, [self.dataset.path])
        write_csv(path, self.residual_tables(), _EARLIER_RESIDUALS)


def check_residuals_path(path: FilePath) -> None:
    """Raise now what `Evaluation.save_residuals` would raise after the work."""
    if format_of(path):
        raise GmblError("Residuals are written as CSV. End the name in .csv or .csv.gz.")
    check_replaceable(path, _EARLIER_RESIDUALS)


class Subject(NamedTuple):
    """What is evaluated."""

    predictor: Predictor
    data: Dataset
    memory: Rows
    gmstring: str | None
    tuned: bool
    is_searched: bool
    thresholds: Thresholds


def leave_one_out(
    model: Subject, exclusion: Exclusion, last: int | None, rows: int | Sequence[int] | None
) -> Evaluation:
    data, ignored = model.data, model.predictor.ignored(model.memory)
    chosen = _chosen_rows(len(data), last, rows)
    if exclusion.ordered and (order := model.predictor.time_order(model.memory)) is not None:
        chosen, places = chosen if last is None else np.sort(order[chosen]), np.argsort(order)
        means = mean_left_out(model.memory.take(order), places[chosen], exclusion, places[ignored])
    else:
        means = mean_left_out(model.memory, chosen, exclusion, ignored)
    alone = np.isnan(means[:, 0])
    if alone.all():
        raise GmblError(
            "leave-one-out has no rows to learn from: it needs two rows or more, of different "
            "groups if there are groups, and in time order it cannot score the first"
        )
    fitted, winners = cross_validate(model.memory, model.predictor, chosen, exclusion)
    winners = at_thresholds(data.schema, fitted, winners, model.thresholds)
    notices = []
    if wild := int(np.isin(chosen, ignored).sum()):
        notices.append(
            f"{_rows(wild)} not scored, with an output that the model takes for an error"
        )
    if data.group and data.groups is None:
        notices.append(f"the search left out groups by {data.group}, but these data have no groups")
    if alone.any():
        notices.append(f"{_rows(alone.sum())} not scored, with no earlier row to learn from")
    status = np.array(["ok", "missing"], dtype=object)[np.isnan(fitted[:, 0]).view(np.uint8)]
    predictions = Prediction(data.schema, Fits(fitted), winners, status)
    left_out = not (exclusion.ordered or model.predictor.ordered)
    title = "Leave-one-out error" if data.groups is None else "Leave-one-group-out error"
    title += "" if left_out else ", from earlier rows"
    evaluation = _evaluation(model, data, predictions, chosen, means, notices, title, left_out)
    reaches = partial(model.predictor.intervals_left_out, model.memory, exclusion=exclusion)
    evaluation = _checked(
        evaluation, lambda some: reaches(chosen[some], level=LEVEL), _LEFT_OUT_ROWS
    )
    has_seen = model.predictor.has_seen_outputs
    flattery = _SEEN if has_seen else _CHOSEN if model.is_searched else ""
    evaluation = replace(
        evaluation, exclusion=exclusion, has_seen_outputs=has_seen, flattery=flattery
    )
    return evaluation if rows is not None else _with_copies_left_out(model, exclusion, evaluation)


def try_on(model: Subject, other: Dataset, predict: Callable[..., Prediction]) -> Evaluation:
    """`other` has the model's columns, and perhaps further classes after the model's."""
    answers = predict(other.x)
    data, weight = model.data, model.memory.relative_weights(np.arange(len(model.data)))
    weight[model.predictor.ignored(model.memory)] = 0.0

    def widened(values: Floats) -> Floats:
        """With a column of zeros for each class that only the test rows have."""
        wide = np.zeros((len(values), other.y.shape[1]))
        for ours, theirs in zip(*(d.schema.output_slices() for d in (data, other)), strict=True):
            wide[:, theirs.start : theirs.start + ours.stop - ours.start] = values[:, ours]
        wide[np.isnan(values[:, 0])] = np.nan
        return wide

    predictions = replace(
        answers, schema=other.schema, fits=Fits(widened(answers.fits.mean)), bounds=None
    )
    means = np.ma.average(np.ma.masked_invalid(data.y), 0, weight, keepdims=True).filled(np.nan)
    means = np.broadcast_to(widened(means), other.y.shape)
    notices, title = [*other.notices, *answers.notices], f"Error on {other.source}"
    rows = np.arange(len(other))
    found = _evaluation(model, other, predictions, rows, means, notices, title, left_out=False)

    def reaches(some: Ints) -> Floats:
        return np.array(list(map(widened, predict(other.x[some], True, LEVEL).fits.reaches)))

    return _checked(found, reaches, _TESTED_ROWS)


def _checked(evaluation: Evaluation, reaches: Callable[[Ints], Floats], most: int) -> Evaluation:
    """With each number's bias, and the coverage of so many of the rows' intervals."""
    misses, scores = evaluation.residuals, list(evaluation.scores)
    if all(each.rmse is None for each in scores):
        return evaluation
    answered = np.flatnonzero(~np.isnan(misses).all(axis=1))
    some = answered[evenly(len(answered), min(len(answered), most))]
    down, up = reaches(some) * (1 + 1e-9)
    rounding = 1e-12 * np.nan_to_num(abs(evaluation.actual[some]))
    is_within = (-down - rounding <= misses[some]) & (misses[some] <= up + rounding)
    has_interval = ~np.isnan(misses[some] + down)
    for index, columns in enumerate(evaluation.predictions.schema.output_slices()):
        if scores[index].rmse is not None:
            counted = is_within[has_interval[:, columns.start], columns.start]
            coverage = float(counted.mean()) if len(counted) else None
            bias = -float(np.nanmean(misses[:, columns.start]))
            scores[index] = replace(scores[index], bias=bias, coverage=coverage)
    return replace(evaluation, scores=scores)


def _evaluation(
    model: Subject,
    data: Dataset,
    predictions: Prediction,
    indices: Ints,
    means: Floats,
    notices: list[str],
    title: str,
    left_out: bool,
) -> Evaluation:
    actual = data.y[indices]
    schema, fitted = predictions.schema, predictions.fits.mean
    unanswered = np.isnan(fitted[:, :1])
    if unanswered.any():
        means = np.where(unanswered, np.nan, means)
    return Evaluation(
        gmstring=model.gmstring,
        tuned=model.tuned,
        rows=len(fitted) - int(unanswered.sum()),
        scores=score(schema, actual, fitted, predictions.winners, left_out=left_out),
        baseline=score(schema, actual, means),
        indices=indices,
        actual=actual,
        predictions=predictions,
        notices=notices,
        dataset=data,
        thresholds=model.thresholds,
        title=title,
    )


def _chosen_rows(size: int, last: int | None, rows: int | Sequence[int] | None) -> Ints:
    if rows is None:
        if last is not None and (not isinstance(last, int | np.integer) or last < 1):
            raise GmblError(f"last must be a whole number from 1, not {last!r}")
        return np.arange(0 if last is None else max(size - last, 0), size)
    if last is not None:
        raise GmblError("give either last or rows, not both")
    chosen = np.ravel(rows)
    if chosen.dtype.kind not in "iu" or ((chosen < -size) | (chosen >= size)).any():
        raise GmblError(f"rows must be one or more indices from 0 to {size - 1}")
    return chosen.astype(np.int64) % size


def _with_copies_left_out(
    model: Subject, exclusion: Exclusion, evaluation: Evaluation
) -> Evaluation:
    """A row's exact copies give its output away, so also score it without them."""
    data, rows = model.data, evaluation.indices
    copies = data.copies()
    sizes = np.bincount(copies)
    repeats = len(data) - int(np.count_nonzero(sizes))
    if not repeats:
        return evaluation
    if exclusion.groups is None:
        groups, changed = copies, sizes[copies[rows]] > 1
    else:
        groups = joined_groups(exclusion.groups, copies)
        changed = (
            np.bincount(groups)[groups[rows]]
            > np.bincount(exclusion.groups)[exclusion.groups[rows]]
        )
    if not changed.any():
        return evaluation
    # Out of time order, copies get the same prediction, so one of them speaks for all.
    kinds = rows[changed] if exclusion.ordered else copies[rows[changed]]
    _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
    again = cross_validate(
        model.memory, model.predictor, rows[changed][first], Exclusion(groups, exclusion.ordered)
    )
    fitted, winners = evaluation.predictions.fits.mean.copy(), evaluation.predictions.winners.copy()
    fitted[changed], winners[changed] = again[0][kind], again[1][kind]
    if np.isnan(fitted).all():
        return evaluation
    left_out = not (exclusion.ordered or model.predictor.ordered)
    scores = score(
        data.schema, evaluation.actual, fitted, winners, model.thresholds, left_out=left_out
    )
    return replace(evaluation, copies=repeats, without_copies=scores)


def _rows(number: int) -> str:
    return count(number, "row is", "rows are")
