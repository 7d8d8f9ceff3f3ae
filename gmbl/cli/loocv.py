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
from gmbl.cli.printing import show_evaluation
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Count, json_option, scheduler_option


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
    show_evaluation(load_model(options).loocv(last=last), residuals, as_json)
