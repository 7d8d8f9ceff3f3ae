"""`gmbl report`: a model as one web page, for a reader who does not know gmbl."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gmbl.cli.loading import load_model
from gmbl.cli.options import (
    data_options,
    group_option,
    model_options,
    threshold_option,
    time_options,
)
from gmbl.cli.scoring import evaluation_lines
from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import page_option
from gmbl.data.text import Cell, count, listed
from gmbl.reports.page import Page
from gmbl.reports.sections import Block, KeyFigure, KeyFigures, Notice, Section, Table

if TYPE_CHECKING:
    from gmbl import Evaluation, Model
    from gmbl.data.summary import ColumnSummary
    from gmbl.inspection.scores import Score

_WORK, _FEWEST_SCORED = 20.0, 1_000  # nominal seconds of leave-one-out, and rows
_MOST_BARS, _MOST_COLUMNS, _KEY_OUTPUTS, _INPUTS_BESIDE = 15, 100, 3, 4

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


@command
@page_option
@threshold_option
@group_option
@time_options
@model_options
@data_options
def report(out: str, **options: Any) -> None:
    """Write one web page about a model, to hand on.

    It has the error, the effects, the suspect rows and the data, for someone who does not know
    gmbl, and needs nothing but a browser. It shows up to 1,000 rows as dots.
    See 'gmbl help sharing'.

    \b
      gmbl report model.gmbl --out report.html
      gmbl report data.csv --target yield --out report.html
    """
    model = load_model(options)
    data, left_out = model.dataset, _left_out(model)
    output.notices(left_out.notices)
    is_rescored = bool(options["threshold"]) and not (model.report and model.report.held_out)
    sections = [
        Section("How far to trust it", list(_error_blocks(model, left_out, is_rescored))),
        Section("What matters", list(_effect_blocks(model, options["seed"]))),
        Section("Rows worth a second look", list(_suspect_blocks(model, left_out))),
        Section("The data", [*_data_blocks(model), *map(Notice, output.notices_said())]),
        Section("The model", _model_blocks(model)),
    ]
    outputs = listed([part.name for part in data.schema.outputs], 3)
    lead = f"A model learned from the {count(len(data), 'row')} of {os.path.basename(data.source)}."
    output.save_page(Page(f"Predicting {outputs}", lead, sections), out)


def _left_out(model: Model) -> Evaluation:
    """Of all rows, unless that would take long."""
    from gmbl.inspection.importance import evenly

    size = len(model.dataset)
    rows = max(int(_WORK / model.predictor.seconds_per_query(model.memory)), _FEWEST_SCORED)
    return model.loocv(rows=None if rows >= size else evenly(size, rows).tolist())


def _error_blocks(model: Model, left_out: Evaluation, is_rescored: bool) -> Iterator[Block]:
    """`is_rescored` if the saved holdout's classes were chosen by other thresholds."""
    from gmbl.inspection.score_tables import class_blocks, score_table
    from gmbl.reports.charts import agreement_chart

    record, schema = model.report, model.dataset.schema
    flattery = " That flatters, as the model was tuned on these rows." * bool(record)
    by_leaving_out = f"Each of {count(left_out.rows, 'row')} was predicted from the others."
    lines = evaluation_lines("leave-one-out", left_out)
    scores, baseline = left_out.without_copies or left_out.scores, left_out.baseline
    if record and record.holdout:
        scores, baseline = record.holdout, record.holdout_baseline or baseline
        later = record.later
        yield _key_figures(later.scores, later.baseline, ", later rows") if later else ""
        yield _key_figures(scores, baseline, ", in between" * bool(later))
        yield from map(Notice, record.verdicts())
        yield " ".join(record.expectations())
        yield score_table(record.error_lines() + lines * is_rescored)
        grown = f" The data then had {record.rows:,} rows." * (record.rows != len(model.dataset))
        yield (
            "The holdout's rows were kept from the model while it was chosen, so they stand for "
            f"new ones.{grown} {' '.join(record.outlier_remarks())}"
        )
        if is_rescored:
            yield "Only leave-one-out, and the table of classes, use the threshold given."
            scores, baseline = left_out.scores, left_out.baseline
    else:
        yield _key_figures(scores, baseline, "")
        yield score_table(lines)
        yield by_leaving_out + flattery
    has_numbers = any(not part.classes for part in schema.outputs)
    has_classes = any(part.classes for part in schema.outputs)
    yield _NUMBER_WORDS * has_numbers
    yield _CLASS_WORDS * has_classes
    yield from class_blocks(scores, baseline, model.thresholds, gives_options=False)

    if model.report and model.report.held_out:
        from gmbl.inspection.scores import as_shown

        actual, fitted = model.report.held_out
        chart, source = agreement_chart(schema, actual, as_shown(schema, fitted)), "The holdout."
    else:
        chart = agreement_chart(schema, left_out.actual, left_out.predictions.values)
        source = by_leaving_out + flattery
    notes = [_NUMBER_PICTURE] * has_numbers + [_CLASS_PICTURE] * has_classes + [source]
    yield replace(chart, title="Predictions against the truth.", notes=notes)


def _key_figures(scores: list[Score], baseline: list[Score], rows: str) -> KeyFigures:
    from gmbl.inspection.score_tables import figure

    figures = []
    for ours, plain in zip(scores[:_KEY_OUTPUTS], baseline, strict=False):
        name = ours.name + rows
        if ours.accuracy is None:
            rival = f"predicting the mean misses by {figure(plain, 'rmse')}"
            figures.append(KeyFigure(f"typical miss in {name}", figure(ours, "rmse"), rival))
            if ours.r2 is not None and ours.r2 > 0:
                share = f"{ours.r2:.0%}" if ours.r2 < 0.99 else f"{min(ours.r2, 0.999):.1%}"
                figures.append(KeyFigure(f"variation of {name}", share, "is accounted for"))
            continue
        if ours.auc is not None:
            meaning = "1 is perfect, and 0.5 a coin toss"
            figures.append(KeyFigure(f"ranking of {name} (auc)", f"{ours.auc:.2f}", meaning))
        rival = f"predicting the commonest class: {plain.accuracy or 0:.1%}"
        figures.append(KeyFigure(f"right about {name}", f"{ours.accuracy:.1%}", rival))
    return KeyFigures(figures)


def _effect_blocks(model: Model, seed: int) -> Iterator[Block]:
    import numpy as np

    from gmbl.plot.chart import Chart, Panel
    from gmbl.reports.charts import effects_chart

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
        notes += [f"Drawn: {len(shown)} of {len(used):,} inputs."] * (len(used) > len(shown))
        yield Chart("The importance of each input.", notes, [[bars]])
    if used:
        yield effects_chart(model, seed)
    if unused := [use.name for use in uses if not use.used]:
        yield f"The model does without {listed(unused, 30)}."


def _suspect_blocks(model: Model, left_out: Evaluation) -> Iterator[Block]:
    from gmbl.inspection.suspects import suspects

    data, uses = model.dataset, model.importance()
    found = suspects(model.memory, model.predictor, left_out)
    if not found:
        yield "No row lies far from what the others predict for it."
        return
    yield (
        "These rows lie farthest from what the others predict for them. One may be a typing "
        "mistake, or a case with a cause that the data lack. Some are there by chance."
    )
    names, columns = data.take([each.row for each in found]).echo()
    cells = dict(zip(names, columns, strict=True))
    ranked = sorted(uses, key=lambda use: -use.importance)
    beside = [use.name for use in ranked if use.used and use.name in cells][:_INPUTS_BESIDE]
    several = len(data.schema.outputs) > 1
    rows = [
        [
            str(data.lines[each.row]),
            *[each.output] * several,
            _text(each.actual),
            _text(each.predicted, 4),
            each.remark,
            *(_text(cells[name][place]) for name in beside),
        ]
        for place, each in enumerate(found)
    ]
    yield Table(["line", *["output"] * several, "recorded", "predicted", "remark", *beside], rows)
    if len(left_out.indices) < len(data):
        yield f"Only {len(left_out.indices):,} of the rows were looked at."


def _data_blocks(model: Model) -> Iterator[Block]:
    """Ignored columns show their names at most: the page is handed on."""
    data = model.dataset
    columns = [c for c in data.describe() if c.role != "ignored" and c.name not in data.blank]
    columns.sort(key=lambda column: column.role != "output")
    rows = [
        [
            each.name,
            each.role,
            _span(each),
            _text(each.mean, 4) * (each.kind == "number"),
            f"{each.missing:,}",
        ]
        for each in columns[:_MOST_COLUMNS]
    ]
    yield Table(["column", "role", "values", "mean", "missing"], rows)
    yield f"These are {len(rows)} of the {len(columns):,} columns." * (len(rows) < len(columns))
    yield "Predictions for inputs outside these values are less sure."


def _model_blocks(model: Model) -> list[Block]:
    name = "It is" if model.tuned else f"Its short name is {model.gmstring}. It is"
    return [
        "gmbl keeps every row, and predicts a new case from them, so a row that is added counts at "
        f"once. Its model says how. {name} {model.summary()}."
    ]


def _span(column: ColumnSummary) -> str:
    from gmbl.data.cells import format_date

    if column.low is None or column.high is None:
        return listed(column.levels, 6)
    spell = format_date if column.kind == "date" else _text
    return f"{spell(column.low)} to {spell(column.high)}"


def _text(cell: Cell, digits: int = 6) -> str:
    return (
        cell or "" if cell is None or isinstance(cell, str) else output.format_number(cell, digits)
    )
