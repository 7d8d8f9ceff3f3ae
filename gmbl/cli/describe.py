from typing import Any

import gmbl
from gmbl.cli.options import data_options, group_option
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import info, show
from gmbl.cli.shell.parameters import json_option


@command
@data_options
@group_option
@json_option
def describe(data: str, as_json: bool, **options: Any) -> None:
    """Show how a datafile is read.

    Prints a row for each column: its role and kind, its range, mean and spread (the standard
    deviation) over the usable rows, and how many cells are missing. A column that cannot be read is
    shown with its first bad cell, and the exit code is then 1. See 'gmbl help datafile'.

    \b
      gmbl describe data.csv --target yield --ignore operator
    """
    description = gmbl.describe(data, **options)
    for line in description.summary:
        info(line)
    show(description, as_json)
    for fault in description.faults:
        raise fault
