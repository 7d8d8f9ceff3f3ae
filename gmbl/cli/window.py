import click

import gmbl
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import show
from gmbl.cli.shell.parameters import Count, InputFile


@command
@click.argument("path", metavar="MODEL.gmbl", type=InputFile(allow_dash=False))
@click.argument("rows", metavar="N", type=Count(0))
def window(path: str, rows: int) -> None:
    """Have a saved model use only its latest N rows.

    This follows a process that drifts. The file keeps the earlier rows, and N = 0 uses them all
    again. See 'gmbl help sharing'.

    \b
      gmbl window model.gmbl 500
    """
    show(gmbl.Model.set_window(path, rows or None))
