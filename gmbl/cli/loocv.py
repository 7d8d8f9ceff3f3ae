from typing import Any

import click

from gmbl.cli.loading import load_model
from gmbl.cli.options import (
    data_options,
    group_option,
    model_options,
    residuals_option,
    threshold_option,
)
from gmbl.cli.scoring import report_evaluation, show_evaluation
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import notices, say
from gmbl.cli.shell.parameters import Count, json_option, scheduler_option

_SEEN = (
    "The splits of this model's trees have seen these rows' outputs, so leave-one-out flatters it, "
    "and may do so by much."
)
_CHOSEN = "A search chose this model for its low error on its rows, so this figure flatters it."


@command
@click.option("--last", type=Count(1), metavar="N", help="Score only the last N rows.")
@group_option
@residuals_option
@threshold_option
@json_option
@model_options
@data_options
@scheduler_option
def loocv(last: int | None, residuals: str | None, as_json: bool, **options: Any) -> None:
    """Measure a model's error by leaving out one row at a time.

    Each row is predicted from all the others. The error of predicting the mean stands beside the
    model's. See 'gmbl help crossvalidation'.

    \b
      gmbl loocv data.csv --gmstring 'L40:{9}' --residuals residuals.csv
    """
    model = load_model(options)
    evaluation = model.loocv(last=last)
    if not report_evaluation(evaluation, model.dataset, residuals, as_json):
        notices([_SEEN] * evaluation.has_seen_outputs)
        return
    title = "Leave-one-out error" if model.dataset.groups is None else "Leave-one-group-out error"
    show_evaluation(
        title + (", from earlier rows" if model.ordered else ""), evaluation, model.thresholds
    )
    if model.report or evaluation.has_seen_outputs:
        say()
        cause = _SEEN if evaluation.has_seen_outputs else _CHOSEN
        say(f"{cause} 'gmbl search' and 'gmbl test' give the error on other rows.")
