import click

import gmbl
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import info, show
from gmbl.cli.shell.parameters import InputFile, encoding_option, sheet_option


@command
@click.argument("path", metavar="MODEL.gmbl", type=InputFile(allow_dash=False))
@click.argument("data", type=InputFile())
@click.option("--force", is_flag=True, help="Add rows that the model clearly cannot explain.")
@encoding_option
@sheet_option
def add(path: str, data: str, force: bool, encoding: str, sheet: str | None) -> None:
    """Add the rows of a datafile to a saved model.

    The next prediction uses them; the settings stay as they are. DATA needs the columns that the
    model uses, and its outputs. A searched model scores the rows first. All rows are added, or
    none. See 'gmbl help sharing'.

    \b
      gmbl add model.gmbl more.csv
    """
    added = gmbl.Model.add_to(path, data, force=force, encoding=encoding, sheet=sheet)
    assert added.source is not None
    info(added.source.summary())
    show(added)
