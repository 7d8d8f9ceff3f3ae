from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from gmbl.cli.loading import load_model, sheets
from gmbl.cli.options import data_options, model_options, residuals_option, threshold_option
from gmbl.cli.printing import show_evaluation
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import info
from gmbl.cli.shell.parameters import InputFile, json_option, scheduler_option

if TYPE_CHECKING:
    from gmbl import Dataset


@command
@click.option(
    "--test-sheet", metavar="NAME", help="The sheet of TESTFILE, where it differs from --sheet."
)
@residuals_option
@threshold_option
@json_option
@model_options
@data_options
@click.argument("testfile", type=InputFile())
@scheduler_option
def test(residuals: str | None, as_json: bool, **options: Any) -> None:
    """Measure a model's error on the rows of another file.

    The rows of TESTFILE are predicted from those of DATA. For classes, a confusion table follows.

    \b
      gmbl test model.gmbl later.csv
      gmbl test train.csv later.csv --model model.json
    """
    testfile, sheet = options["testfile"], sheets(options)[1]
    early: list[Dataset] = []  # read before a search, and kept, as a pipe can be read only once
    model = load_model(options, lambda dataset: early.append(dataset.like(testfile, sheet=sheet)))
    rows = early[0] if early else model.dataset.like(testfile, model.predictor.used, sheet=sheet)
    info(rows.summary())
    show_evaluation(model.test(rows), residuals, as_json)
