import click

import gmbl
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import info, show
from gmbl.cli.shell.parameters import Count, InputFile, json_option


@command
@click.argument("path", metavar="MODEL.gmbl", type=InputFile(allow_dash=False))
@click.option(
    "--line",
    "lines",
    multiple=True,
    type=Count(1),
    metavar="N",
    help="The row's line, as 'neighbors', 'report' and notices give it. Repeats.",
)
@click.option("--keep-last", type=Count(1), metavar="N", help="Remove all but the latest N rows.")
@json_option
def remove(path: str, lines: tuple[int, ...], keep_last: int | None, as_json: bool) -> None:
    """Take rows out of a saved model, and print them.

    The other rows keep their lines. All are removed, or none. 'gmbl add' takes the output back.
    See 'gmbl help sharing'.

    \b
      gmbl remove model.gmbl --line 17 --line 121 > removed.csv
    """
    if bool(lines) == (keep_last is not None):
        raise click.UsageError("Give either --line N or --keep-last N.")
    removal = gmbl.Model.remove_from(path, lines, keep_last=keep_last)
    show(removal, as_json)
    info(removal.summary)
