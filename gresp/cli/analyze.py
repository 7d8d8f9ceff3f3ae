"""gresp analyze"""

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import json_option
from gresp.cli.options import OpenStudy, keep_outliers_option, runs_argument, study_options


@command
@runs_argument
@study_options
@keep_outliers_option
@json_option
def analyze(open_study: OpenStudy, as_json: bool) -> None:
    """Fit a second-order polynomial and explain it.

    For each response with a goal: the effects in coded units (LO:HI is -1:1) with their aliases,
    lack of fit, suspect runs, the canonical analysis, and the path of steepest ascent or the ridge.
    If the runs are too few for all terms, it chooses among them.
    """
    # The surface only tells which runs are suspect, and kriging alone decides that.
    output.show(open_study(surface="kriging").analyze(), as_json)
