"""gresp graph"""

from __future__ import annotations

from typing import TYPE_CHECKING

from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import show_chart
from gmbl.cli.shell.parameters import out_option
from gresp.cli.options import advisor_options, runs_argument, study_options

if TYPE_CHECKING:
    from gresp.advisor import Options
    from gresp.study.study import Study


@command
@runs_argument
@out_option
@study_options
@advisor_options
def graph(runs: str, study: Study, advice: Options, out: str | None) -> None:
    """Draw the surface with the runs and the optimum, and the progress by run.

    Contours and curves pass through the optimum: factors that a panel does not show are held there.
    """
    from gresp.charts import study_chart
    from gresp.cli.loading import load_problem
    from gresp.cli.optimum_report import find_optimum
    from gresp.cli.wording import settings_text

    problem = load_problem(runs, study)
    optimum = find_optimum(problem, advice)
    title = "Best settings" if optimum.supported else "No clear optimum; a guess"
    title += f": {settings_text(problem.point(optimum.settings), 4)}"
    show_chart(study_chart(title, problem.space, problem.experiments, optimum, problem.bounds), out)
