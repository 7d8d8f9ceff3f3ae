"""gresp graph"""

from __future__ import annotations

from typing import TYPE_CHECKING

from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import show_chart
from gmbl.cli.shell.parameters import out_option
from gresp.cli.common import open_study, settings_text
from gresp.cli.optimize import find_optimum
from gresp.cli.options import runs_argument, study_options, surface_options

if TYPE_CHECKING:
    from gresp.posterior import Options
    from gresp.spec.studyfile import StudySpec


@command
@runs_argument
@out_option
@study_options
@surface_options
def graph(runs: str, typed: StudySpec, options: Options, out: str | None) -> None:
    """Draw the surface with the runs and the optimum, and the progress by run.

    Contours and curves pass through the optimum: factors that a panel does not show are held there.
    """
    from gresp.charts import study_chart

    study = open_study(runs, typed, options)
    problem, optimum = study.problem, find_optimum(study)
    title = "Best settings" if optimum.supported else "No clear optimum; a guess"
    title += f": {settings_text(problem.point(optimum.settings), 4)}"
    show_chart(study_chart(title, problem.space, problem.experiments, optimum), out)
