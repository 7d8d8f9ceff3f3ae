from typing import Any

import click

import gmbl
from gmbl.cli.loading import load_dataset, load_saved, overrides
from gmbl.cli.options import force_option, override_options, reading_options
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import show
from gmbl.cli.shell.parameters import InputFile, json_option
from gmbl.data.formats import is_bundle


@command
@click.argument("model", metavar="GMSTRING-OR-MODEL-FILE", type=InputFile(allow_dash=False))
@click.argument("data", type=InputFile(), required=False)
@json_option
@override_options
@force_option
@reading_options
def explain(as_json: bool, **options: Any) -> None:
    """Say in plain words what a model does, and which inputs matter.

    A saved model also has its members, and the best gmstrings of its search. With DATA, a
    gmstring's inputs go by their names, and its widths by their units.

    \b
      gmbl explain model.gmbl
      gmbl explain 'L24:93--9'
    """
    from gmbl.reports.explanation import names_a_file

    text = options["model"]
    if options["data"] is None and is_bundle(text):
        options["data"] = text
    if options["data"] is None:
        show(gmbl.explain(text, **overrides(options)), as_json)
        return
    model = load_saved(options) if names_a_file(text) else gmbl.Model(load_dataset(options), text)
    model.override(**overrides(options))
    show(model.explain(), as_json)
