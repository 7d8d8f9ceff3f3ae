"""gresp optimize"""

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import json_option
from gresp.cli.options import (
    OpenStudy,
    optimum_of_model,
    pareto_option,
    runs_argument,
    study_options,
    surface_options,
)


@command
@runs_argument
@pareto_option("Print the front of trade-offs between the goals, as rows.")
@click.option(
    "--ranges",
    is_flag=True,
    help="Print operating ranges, within which a run is likely to meet the bounds on responses.",
)
@study_options
@surface_options
@json_option
def optimize(open_study: OpenStudy, pareto: bool, ranges: bool, as_json: bool) -> None:
    """Find the best settings that the runs support.

    Prints them with the predicted responses and their intervals, and the best run so far. They keep
    a margin to bounds on responses: see 'gresp help statistics'. RUNS may also be a MODEL.gmbl,
    which is then searched among its rows:

    \b
      gresp optimize plant.gmbl --maximize yield --factor temp=170
      gresp optimize curve.gmbl --match signal=1.2     # the dose, with its interval
    """
    from gmbl.data.formats import is_bundle

    if pareto and ranges:
        raise click.UsageError("Give either --pareto or --ranges.")
    if is_bundle(click.get_current_context().params["runs"]):
        output.show(optimum_of_model(), as_json)
    else:
        study = open_study()
        output.show(
            study.front() if pareto else study.ranges() if ranges else study.best(), as_json
        )
