from typing import Any

from gmbl.cli.loading import load_model
from gmbl.cli.options import (
    data_options,
    group_option,
    model_options,
    threshold_option,
    time_options,
)
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import save_page
from gmbl.cli.shell.parameters import page_option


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
    save_page(load_model(options).page(options["seed"]), out)
