from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import click

import gmbl
from gmbl.cli.loading import Options, load_dataset, load_saved, overrides
from gmbl.cli.options import override_options, reading_options
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import heading, print_json, say, show_section
from gmbl.cli.shell.parameters import InputFile, json_option
from gmbl.data.formats import is_bundle

if TYPE_CHECKING:
    from gmbl.search.report import SearchReport


@command
@click.argument("model", metavar="GMSTRING-OR-MODEL-FILE", type=InputFile(allow_dash=False))
@click.argument("data", type=InputFile(), required=False)
@json_option
@override_options
@reading_options
def explain(as_json: bool, **options: Any) -> None:
    """Say in plain words what a model does, and which inputs matter.

    A saved model also has its members, and the best gmstrings of its search. With DATA, a
    gmstring's inputs go by their names, and its widths by their units.

    \b
      gmbl explain model.gmbl
      gmbl explain 'L24:93--9'
    """
    text = options["model"]
    is_file = os.path.exists(text) or any(mark in text for mark in "./\\")
    if options["data"] is None and is_bundle(text):
        options["data"] = text
    if options["data"] is None:
        lines, record = _of_file(options) if is_file else (_of_gmstring(options), None)
        uses = record.inputs if record else []
    else:
        model = load_saved(options) if is_file else gmbl.Model(load_dataset(options), text)
        model.override(**overrides(options))
        lines, record, uses = model.explain(), model.report, model.importance()
    if as_json:
        found = record.to_json() if record and record.leaderboard else {}
        board = {key: found[key] for key in ("measure", "leaderboard") if found}
        inputs = {"inputs": list(map(vars, uses))} if uses else {}
        print_json({"explanation": lines} | inputs | board)
        return
    heading(lines[0])
    for line in lines[1:]:
        say(line)
    if uses:
        from gmbl.search.report import inputs_section

        show_section(inputs_section(uses), None)
    if record and record.leaderboard:
        show_section(record.leaders_section("The search's best gmstrings"), None)


def _of_gmstring(options: Options) -> list[str]:
    from gmbl.gmstring.explain import explain_gmstring
    from gmbl.gmstring.syntax import Gmstring

    return explain_gmstring(Gmstring.parse(options["model"]).override(**overrides(options)))


def _of_file(options: Options) -> tuple[list[str], SearchReport | None]:
    from gmbl.gmstring.predictor import GmstringPredictor
    from gmbl.storage.modelfile import ModelFile

    saved = ModelFile.read(options["model"])
    predictor = saved.predictor
    if isinstance(predictor, GmstringPredictor):
        predictor = GmstringPredictor(predictor.gmstring.override(**overrides(options)))
    elif overrides(options):
        raise click.UsageError("--neighbors, --width and --scales do not apply to a tuned model.")
    return predictor.explain(saved.schema), None if overrides(options) else saved.report
