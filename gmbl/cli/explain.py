import os
from typing import Any

import click

import gmbl
from gmbl.cli.loading import Options, load_dataset, load_saved, overrides
from gmbl.cli.options import override_options, reading_options
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import print_json, say
from gmbl.cli.shell.parameters import InputFile, json_option


@command
@click.argument("model", metavar="GMSTRING-OR-MODEL-FILE", type=InputFile(allow_dash=False))
@click.argument("data", type=InputFile(), required=False)
@json_option
@override_options
@reading_options
def explain(as_json: bool, **options: Any) -> None:
    """Say in plain words what a model does.

    With DATA, a gmstring's inputs go by their names, and its widths by their units.

    \b
      gmbl explain 'L24:93--9'
      gmbl explain model.json
    """
    text = options["model"]
    is_file = os.path.exists(text) or any(mark in text for mark in "./\\")
    if options["data"] is None:
        lines = _of_file(options) if is_file else _of_gmstring(options)
    else:
        model = load_saved(options) if is_file else gmbl.Model(load_dataset(options), text)
        model.override(**overrides(options))
        lines = model.explain()
    if as_json:
        print_json({"explanation": lines})
    else:
        for line in lines:
            say(line)


def _of_gmstring(options: Options) -> list[str]:
    from gmbl.model.explain import explain_gmstring
    from gmbl.model.gmstring import Gmstring

    return explain_gmstring(Gmstring.parse(options["model"]).override(**overrides(options)))


def _of_file(options: Options) -> list[str]:
    from gmbl.api.modelfile import ModelFile
    from gmbl.engine.gmstring import GmstringPredictor

    saved = ModelFile.read(options["model"])
    predictor = saved.predictor
    if isinstance(predictor, GmstringPredictor):
        predictor = GmstringPredictor(predictor.gmstring.override(**overrides(options)))
    elif overrides(options):
        raise click.UsageError("--neighbors, --width and --scales do not apply to a tuned model.")
    return predictor.explain(saved.schema)
