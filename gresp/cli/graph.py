"""gresp graph"""

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import out_option
from gresp.cli.options import (
    OpenStudy,
    axis_option,
    pareto_option,
    runs_argument,
    study_options,
    surface_options,
)


@command
@runs_argument
@out_option
@axis_option
@click.option(
    "--effects",
    is_flag=True,
    help="Draw the fit of gresp analyze: effects, their half-normal plot, predicted against "
    "actual, and residuals.",
)
@pareto_option("Draw only the front of trade-offs between the goals.")
@study_options
@surface_options
def graph(
    open_study: OpenStudy, out: str | None, axes: tuple[str, ...], effects: bool, pareto: bool
) -> None:
    """Draw the surface with the runs and the optimum, and the progress by run.

    Contours and curves pass through the optimum: factors that a panel does not show are held there.
    A mixture of three parts is drawn as a triangle. With several goals, it draws their front too.
    """
    output.show_picture(open_study().graph(axes, effects=effects, pareto=pareto), out)
