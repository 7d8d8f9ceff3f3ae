"""gresp graph"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import show_chart
from gmbl.cli.shell.parameters import out_option
from gresp.cli.analyze import analyzed, goals_to_analyze
from gresp.cli.common import open_study, settings_text
from gresp.cli.optimize import find_optimum
from gresp.cli.options import pareto_option, runs_argument, study_options, surface_options

if TYPE_CHECKING:
    from gmbl.plot.chart import Chart
    from gresp.optimization.optimum import Optimum
    from gresp.optimization.posterior import Options
    from gresp.spec.studyfile import StudySpec
    from gresp.study import Study

axis_option = click.option(
    "--axis",
    "axes",
    multiple=True,
    metavar="FACTOR",
    help="Draw the contours along this factor (default: the strongest). Give it twice for across "
    "and up, or three times for a triangle of a mixture's parts.",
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
    runs: str,
    typed: StudySpec,
    options: Options,
    out: str | None,
    axes: tuple[str, ...],
    effects: bool,
    pareto: bool,
) -> None:
    """Draw the surface with the runs and the optimum, and the progress by run.

    Contours and curves pass through the optimum: factors that a panel does not show are held there.
    A mixture of three parts is drawn as a triangle. With several goals, it draws their front too.
    """
    from gresp.charts import contour_axes

    if effects + pareto + bool(axes) > 1:
        raise click.UsageError("Give one of --effects, --pareto and --axis: each takes no other.")
    study = open_study(runs, typed, options, needs_goal=not effects)
    if effects or pareto:
        show_chart(_effects_chart(study, typed) if effects else _front_chart(study), out)
        return
    columns = contour_axes(study.problem.space, axes)
    show_chart(surface_chart(study, find_optimum(study), columns), out)


def surface_chart(study: Study, optimum: Optimum, axes: list[int]) -> Chart:
    from gresp.charts import study_chart
    from gresp.front_chart import front_panels

    problem = study.problem
    title = "Best settings" if optimum.supported else "No clear optimum; a guess"
    title += f": {settings_text(problem.point(optimum.settings), 4)}"
    chart = study_chart(title, problem.space, problem.experiments, optimum, axes)
    if len(problem.goals) > 1:
        chart.groups[-1].extend(front_panels(study.front().details, optimum.settings))
    return chart


def _front_chart(study: Study) -> Chart:
    from gmbl.plot.chart import Chart
    from gresp.front_chart import front_panels

    rows = study.front()
    output.notices(rows.notices)
    title = f"Trade-offs of {' and '.join(goal.response for goal in study.problem.goals)}"
    notes = ["The front is predicted. gresp optimize --pareto prints its settings."]
    return Chart(title, notes, [front_panels(rows.details)])


def _effects_chart(study: Study, typed: StudySpec) -> Chart:
    from gresp.analysis.pictures import analysis_chart

    goals = goals_to_analyze(study.problem, typed)
    charts = [analysis_chart(*analyzed(study, goal)) for goal in goals]
    title = ", then of ".join([charts[0].title, *(goal.response for goal in goals[1:])])
    return replace(charts[0], title=title, groups=[chart.groups[0] for chart in charts])
