from __future__ import annotations

import os

import click

import gmbl
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import info, notices, say
from gmbl.cli.shell.parameters import InputFile, encoding_option, sheet_option
from gmbl.data.formats import is_bundle
from gmbl.data.text import count
from gmbl.errors import GmblError
from gmbl.files import is_same_file, locked, refuse_unwritable


@command
@click.argument("path", metavar="MODEL.gmbl", type=InputFile(allow_dash=False))
@click.argument("data", type=InputFile())
@encoding_option
@sheet_option
def add(path: str, data: str, encoding: str, sheet: str | None) -> None:
    """Add the rows of a datafile to a saved model.

    The next prediction uses them; the settings stay as they are. DATA needs the columns that the
    model uses, and its outputs. All rows are added, or none. See 'gmbl help sharing'.

    \b
      gmbl add model.gmbl more.csv
    """
    import numpy as np

    os.stat(path)
    if not is_bundle(path):
        raise GmblError(
            f"{path} is not a model with rows, such as 'gmbl search --save NAME.gmbl' writes. For "
            "a model that is used beside its datafile, append the rows to that file."
        )
    if is_same_file(path, data):
        raise GmblError(f"{path} has its own rows already. Give a file of new ones.")
    refuse_unwritable(path)
    with locked(path):
        model = gmbl.Model.load(path)
        known = len(model.dataset)
        more = model.dataset.add_file(data, encoding, sheet)
        info(more.summary())
        notices([*more.notices, *model.stray_notices()])
        model.save(path)
    copies = model.dataset.copies()
    if repeated := int(np.isin(copies[known:], copies[:known]).sum()):
        notices([f"{repeated:,} of the added rows equal rows that were there, and count again"])
    say(f"Added {count(len(more), 'row')} to {path}, which now has {len(model.dataset):,}.")
