from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import gmbl
from gmbl.cli.findings import contents, findings_json, show_findings
from gmbl.cli.loading import load_saved, load_searched, search_options
from gmbl.cli.options import (
    cleaning_options,
    data_options,
    group_option,
    threshold_option,
    time_options,
)
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import info, notices, print_json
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
from gmbl.files import check_replaceable, is_same_file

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
    from gmbl.storage.bundle import model_guard

    start = load_saved(options) if options["model"] is not None else None
    dataset = start.dataset if start else load_searched(options)
    if save := options["save"]:
        check_replaceable(save, model_guard(dataset))
    model = gmbl.Model.search(dataset, start=start, **search_options(options))
    assert model.report
    notices(model.report.notices)
    saved = None
    try:  # Save before printing, which a closed pipe can end; and report even if saving fails.
        saved = save if save and _save(model, save, options["model"]) else None
    finally:
        if as_json:
            if saved and is_bundle(saved):
                info(f"Saved to {saved}, with {contents(model)}.")
            print_json(findings_json(model, saved))
        else:
            show_findings(model, options, saved)
    if model.report.interrupted:
        raise KeyboardInterrupt


def _save(model: Model, path: str, start: str | None) -> bool:
    is_start = start is not None and is_same_file(path, start)
    written = model.save(path, keep_better=is_start)
    if not written:
        notices([f"{path} is kept as it was: its model is at least as good as this one"])
    return written
