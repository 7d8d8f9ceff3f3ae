"""gresp design"""

from typing import Any

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Count, json_option, seed_option
from gresp import designs
from gresp.cli.options import OpenStudy, runs_argument, study_options


@command
@runs_argument
@study_options
@click.option(
    "--kind",
    type=click.Choice(designs.KINDS),
    help="fill (the default) spreads runs over all that the constraints allow. plackett-burman and "
    "dsd screen many factors. optimal suits the second-order model, under any rules. ccd is "
    "face-centred. See 'gresp help designs'.",
)
@click.option(
    "--runs",
    "size",
    type=Count(1, designs.MOST_RUNS),
    metavar="N",
    help="How many runs. A classical design makes them up with centre runs; a factorial can also "
    "be repeated, or cut to a fraction.",
)
@click.option(
    "--criterion",
    type=click.Choice(["d", "i"], case_sensitive=False),
    help="What optimal runs make surest: d the coefficients (the default), i the predictions.",
)
@click.option(
    "--blocks",
    type=Count(1, designs.MOST_RUNS // 2),
    metavar="N",
    help="Split the runs into N blocks, and number them in the --block column.",
)
@click.option(
    "--plots",
    type=Count(1, designs.MOST_PLOTS),
    metavar="N",
    help="Plan a split plot: set the --hard factors only N times, and number these whole plots in "
    "the --group column (default plot). The default kind is then optimal.",
)
@click.option(
    "--augment",
    type=Count(1, designs.MOST_RUNS),
    metavar="N",
    help="Add the N best further runs to RUNS: the fold-over of a fraction that needs one, or else "
    "optimal runs.",
)
@click.option(
    "--decimal-comma", is_flag=True, help="Write 1,5 and semicolons, for a European spreadsheet."
)
@json_option
@seed_option
def design(open_study: OpenStudy, size: int | None, as_json: bool, **wishes: Any) -> None:
    """Start a runs file with a plan of experiments, in random order, or add to one.

    Says what the plan can tell: its aliases, its efficiency, and the smallest effect that it would
    detect. Also stores the study in RUNS.study, so give the goals and constraints now. An existing
    file is never overwritten.
    """
    from gresp.designs.rows import Wishes

    Wishes(runs=size, **wishes).check()  # Wrong usage is named before any fault of the file.
    plan = open_study(exists=bool(wishes["augment"])).design(runs=size, **wishes)
    output.info(plan.remarks[0])
    output.show(plan, as_json)
    for remark in plan.remarks[1:]:
        output.info(remark)
