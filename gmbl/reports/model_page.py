"""A model as one web page, for a reader who does not know gmbl."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from gmbl.data.cells import format_date
from gmbl.data.dataset import Dataset
from gmbl.data.summary import ColumnSummary
from gmbl.data.text import Cell, count, listed
from gmbl.inspection.evaluation import Evaluation
from gmbl.inspection.score_tables import Line, class_blocks, figure, score_table
from gmbl.inspection.scores import Score, as_shown
from gmbl.inspection.suspects import suspects
from gmbl.plot.chart import Chart, Panel
from gmbl.reports.charts import Charted, agreement_chart, effects_chart
from gmbl.reports.forecast import forecast_chart
from gmbl.reports.page import Page
from gmbl.reports.sections import Block, KeyFigure, KeyFigures, Notice, Section, Table
from gmbl.reports.text import cell_text
from gmbl.search.report import SearchReport

_MOST_BARS, _MOST_COLUMNS, _KEY_OUTPUTS = 15, 100, 3

_NUMBER_WORDS = (
    "rmse is the typical miss, in the output's own units, and mae the average one. r2 is the share "
    "of the output's variation that the model accounts for: 1 is perfect, and 0 is no better than "
    "always predicting the mean."
)
_CLASS_WORDS = (
    "auc says how well the model ranks: it is the chance that a row of a class is given a higher "
    "probability of it than a row of another. 1 is perfect, and 0.5 is a coin toss. accuracy is "
    "the share of rows that get the right class. log_loss and brier measure the error of the "
    "probabilities, so lower is better. Of the rows that are predicted as a class, precision is "
    "the share that are it. Of the rows that are it, recall is the share found."
)
_NUMBER_PICTURE = "Each dot is a row. The nearer to the dashed line, the better it was predicted."
_CLASS_PICTURE = (
    "The ROC curve shows how many rows of a class are found for so many false alarms; the higher "
    "above the dashed line, the better. In the calibration plot, dots near the line mean that "
    "probabilities can be taken at their word."
)


class Reported(Charted, Protocol):
    """What the page needs of a `Model`."""

    @property
    def report(self) -> SearchReport | None: ...
    @property
    def tuned(self) -> bool: ...


def model_page(model: Reported, left_out: Evaluation, seed: int) -> Page:
    """`left_out` is the model's leave-one-out error, which has its notices."""
    data = model.dataset
    sections = [
        Section("How far to trust it", list(_error_blocks(model.report, left_out))),
        *([Section("What lies ahead", [ahead])] if (ahead := forecast_chart(model)) else []),
        Section("What matters", list(_effect_blocks(model, left_out, seed))),
        Section("Rows worth a second look", list(_suspect_blocks(model, left_out))),
        Section("The data", [*_data_blocks(data), *map(Notice, left_out.notices)]),
        Section("The model", [_in_a_paragraph(model)]),
    ]
    outputs = listed([part.name for part in data.schema.outputs], 3)
    lead = f"A model learned from the {count(len(data), 'row')} of {os.path.basename(data.source)}."
    return Page(f"Predicting {outputs}", lead, sections, left_out.notices)


def _error_blocks(report: SearchReport | None, left_out: Evaluation) -> Iterator[Block]:
    schema, lines = left_out.dataset.schema, left_out.error_lines("leave-one-out")
    by_leaving_out = f"Each of {count(left_out.rows, 'row')} was predicted from the others."
    if report:
        by_leaving_out += " That flatters, as the model was tuned on these rows."
    scores, baseline = left_out.without_copies or left_out.scores, left_out.baseline
    if report and report.holdout:
        is_rescored = left_out.thresholds != report.thresholds
        yield from _promise_blocks(report, len(left_out.dataset), lines if is_rescored else [])
        if is_rescored:
            yield "Only leave-one-out, and the table of classes, use the threshold given."
            scores = left_out.scores
        else:
            scores, baseline = report.holdout, report.holdout_baseline or baseline
    else:
        yield KeyFigures(list(_key_figures(scores, baseline, "")))
        yield from map(Notice, report.added.sentences() if report and report.added else ())
        yield score_table(lines)
        yield by_leaving_out
    notes = []
    if not all(part.classes for part in schema.outputs):
        yield _NUMBER_WORDS
        notes.append(_NUMBER_PICTURE)
    if any(part.classes for part in schema.outputs):
        yield _CLASS_WORDS
        notes.append(_CLASS_PICTURE)
    yield from class_blocks(scores, baseline, left_out.thresholds, gives_options=False)

    if report and report.held_out and report.rows == len(left_out.dataset):
        actual, fitted = report.held_out
        chart, source = agreement_chart(schema, actual, as_shown(schema, fitted)), "The holdout."
    else:
        chart = agreement_chart(schema, left_out.actual, left_out.predictions.values)
        source = by_leaving_out
    yield replace(chart, title="Predictions against the truth.", notes=[*notes, source])


def _promise_blocks(report: SearchReport, rows: int, further_lines: list[Line]) -> Iterator[Block]:
    """In large type, an output whose promise is broken has only what the added rows gave."""
    promises, broken = report.promises(), report.added.broken if report.added else []
    if report.added and broken:
        found = [each for each in report.added.scores if each.name in broken]
        yield KeyFigures(list(_key_figures(found, None, ", added rows")))
    for promise in promises:
        kind = f", {promise.rows.partition(',')[0]}" if len(promises) > 1 else ""
        if figures := list(_key_figures(promise.scores, promise.baseline, kind, broken)):
            yield KeyFigures(figures)
    yield from map(Notice, report.verdicts())
    expectations = " ".join(report.expectations())
    yield Notice(expectations) if broken else expectations
    yield score_table(report.error_lines() + further_lines)
    remarks = ["The holdout's rows were kept from the model while it was chosen."]
    if report.rows != rows:
        remarks.append(f"The data then had {report.rows:,} rows.")
    yield " ".join([*remarks, *report.outlier_remarks()])


def _key_figures(
    scores: list[Score], baseline: list[Score] | None, rows: str, skipped: Collection[str] = ()
) -> Iterator[KeyFigure]:
    for index, ours in enumerate(scores[:_KEY_OUTPUTS]):
        name, plain = ours.name + rows, baseline and baseline[index]
        if ours.name in skipped:
            continue
        if ours.accuracy is None:
            rival = f"predicting the mean misses by {figure(plain, 'rmse')}" if plain else ""
            yield KeyFigure(f"typical miss in {name}", figure(ours, "rmse"), rival)
            if ours.r2 is not None and ours.r2 > 0:
                share = f"{ours.r2:.0%}" if ours.r2 < 0.99 else f"{min(ours.r2, 0.999):.1%}"
                yield KeyFigure(f"variation of {name}", share, "is accounted for")
            continue
        if ours.auc is not None:
            meaning = "1 is perfect, and 0.5 a coin toss"
            yield KeyFigure(f"ranking of {name} (auc)", f"{ours.auc:.2f}", meaning)
        rival = f"predicting the commonest class: {plain.accuracy or 0:.1%}" if plain else ""
        yield KeyFigure(f"right about {name}", f"{ours.accuracy:.1%}", rival)


def _effect_blocks(model: Reported, left_out: Evaluation, seed: int) -> Iterator[Block]:
    uses = model.importance()
    used = sorted((use for use in uses if use.used), key=lambda use: -use.importance)
    if len(used) > 1:
        first = ", ".join(f"{use.name} ({use.importance:.0%})" for use in used[:3])
        yield (
            f"The model relies most on {first}. It shows what goes together in these rows, which "
            "need not be cause and effect."
        )
        shown = used[:_MOST_BARS]
        shares = np.array([100 * use.importance for use in shown])
        bars = Panel.of_bars("share, in %", [use.name for use in shown], shares)
        notes = ["How far predictions move when that input alone takes another row's value."]
        if len(used) > len(shown):
            notes.append(f"Drawn: {len(shown)} of {len(used):,} inputs.")
        yield Chart("The importance of each input.", notes, [[bars]])
    if used:
        yield effects_chart(model, seed, left_out)
    if unused := [use.name for use in uses if not use.used]:
        yield f"The model does without {listed(unused, 30)}."


def _suspect_blocks(model: Reported, left_out: Evaluation) -> Iterator[Block]:
    if found := suspects(model.memory, model.predictor, left_out, model.importance()):
        yield (
            "These rows lie farthest from what the others predict for them. One may be a typing "
            "mistake, or a case with a cause that the data lack. Some are there by chance."
        )
    yield from found.sections()[0].blocks
    if len(left_out.indices) < len(model.dataset):
        yield f"Only {len(left_out.indices):,} of the rows were looked at."


def _data_blocks(data: Dataset) -> Iterator[Block]:
    """Ignored columns show their names at most: the page is handed on."""
    columns = [c for c in data.describe() if c.role != "ignored" and c.name not in data.blank]
    columns.sort(key=lambda column: column.role != "output")
    rows: list[list[Cell]] = [
        [c.name, c.role, _span(c), c.mean if c.kind == "number" else None, f"{c.missing:,}"]
        for c in columns[:_MOST_COLUMNS]
    ]
    yield Table(["column", "role", "values", "mean", "missing"], rows, digits=4)
    if len(rows) < len(columns):
        yield f"These are {len(rows)} of the {len(columns):,} columns."
    yield "Predictions for inputs outside these values are less sure."


def _in_a_paragraph(model: Reported) -> str:
    name = "" if model.tuned else f" Its short name is {model.name}."
    return (
        "gmbl keeps every row and predicts a new case from them, so a row that is added counts at "
        f"once. This model is {model.predictor.summary()}.{name}"
    )


def _span(column: ColumnSummary) -> str:
    if column.low is None or column.high is None:
        return listed(column.levels, 6)
    spell = format_date if column.kind == "date" else cell_text
    return f"{spell(column.low)} to {spell(column.high)}"
