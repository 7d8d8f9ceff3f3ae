"""gresp report"""

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import page_option
from gresp.cli.options import OpenStudy, axis_option, runs_argument, study_options, surface_options


@command
@runs_argument
@page_option
@axis_option
@study_options
@surface_options
def report(open_study: OpenStudy, out: str, axes: tuple[str, ...]) -> None:
    """Write the whole study as one web page, to hand on.

    It has the best settings, the surface, the analysis of each response with its pictures, and the
    runs. The file needs nothing but a browser.
    """
    output.save_page(open_study().report(axes=axes), out)
