"""From the options of `gmbl.cli.options` to a data set and a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

import gmbl
from gmbl.cli.shell.output import info, notices
from gmbl.data.formats import is_bundle
from gmbl.errors import GmblError

if TYPE_CHECKING:
    from gmbl import Dataset, Model

Options = dict[str, Any]  # the values of those options, by name

_ROLES = ("format", "target", "ignore", "categorical", "classify")
_ONLY_FOR_A_SEARCH = (
    "family",
    "use",
    "keep_outliers",
    "time",
    "horizon",
    "time_column",
    "series",
    "independent",
)
_SEARCHING = ("spec", "metric", "max_inputs", "seconds", "seed", *_ONLY_FOR_A_SEARCH)
_OVERRIDES = ("neighbors", "width", "scales")


def load_dataset(options: Options) -> Dataset:
    """As a gmstring sees it."""
    dataset = _read(options)
    dataset.require_rows()
    return announced(dataset)


def load_searched(options: Options) -> Dataset:
    """As the search sees it."""
    from gmbl.model import as_searched

    return announced(as_searched(_read(options), options.get("spec"), options["keep_outliers"]))


def search_options(options: Options) -> Options:
    """The keywords of `Model.search`."""
    from gmbl.data.bounds import parse_bounds

    given = {name: options[name] for name in _SEARCHING if name in options}
    return given | {
        "bounds": parse_bounds(options["bounds"]),
        "thresholds": options.get("threshold"),
    }


def _read(options: Options) -> Dataset:
    names = (*_ROLES, "encoding", "group", "weight")
    reading = {name: options[name] for name in names if name in options}
    return gmbl.Dataset.load(options["data"], sheet=sheets(options)[0], **reading)


def load_saved(options: Options) -> Model:
    """The model of `--model`. Options that give roles may repeat its own, but not differ."""
    path, group = options["model"], options.get("group")
    model = gmbl.Model.load(
        path,
        None if path == options["data"] else options["data"],
        encoding=options["encoding"],
        sheet=sheets(options)[0],
        group=group,
        weight=options["weight"],
        force=options["force"],
    )
    if option := next(_contradictions(model.dataset, options), None):
        raise GmblError(
            f"{option} does not agree with {path}, which fixes the role of each column. "
            "Drop the option, or search again without the model file."
        )
    announced(model.dataset)
    return model


def load_model(options: Options, check: Callable[[Dataset], object] | None = None) -> Model:
    """The model that the options name, or else the one that a search finds.

    `check` tries the command's other input first, so that a slip does not cost a search.
    """
    gmstring = options["gmstring"]
    if options["model"] is None and gmstring is None and is_bundle(options["data"]):
        options["model"] = options["data"]
    saved = options["model"] is not None
    if saved and gmstring is not None:
        raise click.UsageError("Give --model or --gmstring, not both.")
    for name in ("bounds", *_ONLY_FOR_A_SEARCH):
        if (saved or gmstring is not None) and options.get(name):
            option = "--" + name.replace("_", "-")
            raise click.UsageError(f"{option} is for a search; give it to 'gmbl search --save'.")
    if saved:
        model = load_saved(options)
    elif gmstring is not None:
        model = gmbl.Model(load_dataset(options), gmstring)
    elif overrides(options):
        raise click.UsageError("--neighbors, --width and --scales change a --gmstring; give one.")
    else:
        dataset = load_searched(options)
        if check:
            check(dataset)
        model = _searched(dataset, options)
    model.override(**overrides(options))
    model.thresholds = options.get("threshold") or model.thresholds
    return model


def sheets(options: Options) -> tuple[str | None, str | None]:
    """The sheet of DATA, and that of the test file or the queries.

    --sheet is DATA's, unless only the other file is a workbook.
    """
    from gmbl.data.read import format_of

    other = options.get("testfile") or options.get("queries")
    named = options.get("test_sheet") or options.get("queries_sheet")
    if other and named is None and format_of(other) == "workbook" != format_of(options["data"]):
        return None, options["sheet"]
    return options["sheet"], named


def overrides(options: Options) -> Options:
    return {name: options[name] for name in _OVERRIDES if options[name] is not None}


def announced(dataset: Dataset) -> Dataset:
    info(dataset.summary())
    notices(dataset.notices)
    return dataset


def _searched(dataset: Dataset, options: Options) -> Model:
    info("No model was given, so a search runs first. 'gmbl search --save' keeps one.")
    model = gmbl.Model.search(dataset, **search_options(options))
    assert model.report
    if model.report.interrupted:
        raise KeyboardInterrupt
    return model


def _contradictions(dataset: Dataset, options: Options) -> Iterator[str]:
    table = dataset.table
    if table is None or not any(options[name] for name in _ROLES):
        return
    columns = [
        c._replace(role="input") if c.name in dataset.blank else c for c in dataset.describe()
    ]
    for key in options["target"]:
        if columns[table.index(key)].role != "output":
            yield f"--target {key}"
    for key in options["ignore"]:
        if table.find(key) is None and is_bundle(dataset.source):
            continue  # It was left out of the file.
        if columns[table.index(key)].role in ("input", "output"):
            yield f"--ignore {key}"
    for key in options["categorical"]:
        column = columns[table.index(key)]
        is_read = column.role in ("input", "output") and column.name not in dataset.blank
        if is_read and column.kind != "category":
            yield f"--categorical {key}"
    if options["classify"] and not any(output.classes for output in dataset.schema.outputs):
        yield "--classify"
    letters = "".join({"input": "i", "output": "o"}.get(column.role, "-") for column in columns)
    if options["format"] and options["format"].lower() != letters:
        yield f"--format {options['format']}"
