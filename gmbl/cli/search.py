from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import gmbl
from gmbl.cli.loading import load_saved, load_searched, search_options
from gmbl.cli.options import (
    cleaning_options,
    data_options,
    force_option,
    group_option,
    threshold_option,
    time_options,
)
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import info, show
from gmbl.cli.shell.parameters import (
    Count,
    InputFile,
    Number,
    OutputFile,
    json_option,
    scheduler_option,
    seed_option,
    threads_option,
)
from gmbl.data.formats import is_bundle

if TYPE_CHECKING:
    from gmbl import Model


@command
@click.option(
    "--save",
    type=OutputFile(updates="model"),
    help="Write the model to this file. NAME.gmbl also holds its rows, and then stands for DATA.",
)
@click.option(
    "--spec",
    metavar="PATTERN",
    help="Try only the gmstrings of a pattern, such as 'L?0:{9}'. See 'gmbl help pattern'.",
)
@click.option(
    "--metric",
    type=click.Choice(["rmse", "mae"], case_sensitive=False),
    help="The error to minimise (default rmse). mae minds outliers less.",
)
@click.option("--max-inputs", type=Count(0), metavar="N", help="Use at most N of the inputs.")
@click.option(
    "--seconds",
    type=Number(0, min_open=True),
    metavar="N",
    help="Search for about this long (default: a fixed amount of work, which can be repeated).",
)
@group_option
@time_options
@threshold_option
@cleaning_options
@click.option("--model", type=InputFile(allow_dash=False), help="Go on from this model file.")
@force_option
@json_option
@seed_option
@threads_option
@data_options
@scheduler_option
def search(as_json: bool, **options: Any) -> None:
    """Choose a model for a datafile, and measure its error.

    Reports the error to expect, from rows that did not steer the search; which inputs matter; and
    the chosen model. Ctrl-C reports and saves the best model so far.

    \b
      gmbl search data.csv --target yield --save model.gmbl
      gmbl search data.csv --spec 'L?0:{9}'
    """
    from gmbl.model import NotSaved

    start = load_saved(options) if options["model"] is not None else None
    dataset = start.dataset if start else load_searched(options)
    try:
        model = gmbl.Model.search(
            dataset, start=start, save=options["save"], **search_options(options)
        )
    except NotSaved as error:
        assert error.model
        _show(error.model, as_json)
        raise
    _show(model, as_json)


def _show(model: Model, as_json: bool) -> None:
    from gmbl.reports.next_steps import contents

    report = model.report
    assert report
    if as_json and report.saved and is_bundle(report.saved):
        info(f"Saved to {report.saved}, with {contents(report, model.dataset, model.window)}.")
    show(report, as_json)
    if report.interrupted:
        raise KeyboardInterrupt
