"""gresp suggest"""

from typing import Any

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Count, json_option
from gresp.cli.options import (
    OpenStudy,
    runs_argument,
    strategy_options,
    study_options,
    surface_options,
)


@command
@runs_argument
@study_options
@click.option(
    "--count", type=Count(1, 1000), default=1, metavar="N", help="How many runs (default 1)."
)
@click.option("--append", is_flag=True, help="Also add them to RUNS, as pending runs.")
@strategy_options
@surface_options
@json_option
def suggest(open_study: OpenStudy, as_json: bool, **wishes: Any) -> None:
    """Propose the next runs.

    They keep to the bounds, steps and constraints, and away from pending and failed runs.
    """
    from gresp.reports.proposals import NotAdded

    try:
        proposals = open_study().ask(**wishes)
    except NotAdded as error:
        output.show(error.proposals, as_json)
        raise
    output.notices(proposals.notices)
    for remark in proposals.remarks:
        output.info(remark)
    output.show(proposals, as_json)
