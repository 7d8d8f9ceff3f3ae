"""The end of a search's report: where the model went, and how to use it."""

from shlex import join

from gmbl.data.dataset import Dataset
from gmbl.data.formats import is_bundle
from gmbl.data.text import count, listed
from gmbl.reports.sections import Command
from gmbl.search.report import SearchReport


def next_steps(
    report: SearchReport, data: Dataset, wanted: str | None, window: int | None
) -> list[str | Command]:
    """`wanted` is the file that the search was to write."""
    if not (saved := report.saved):
        if wanted:
            return [f"This model was not saved to {wanted}."]
        if report.tuned:
            return ["To keep a model, add --save NAME.gmbl."]
        return [f"To use this model, give --gmstring '{report.gmstring}', or add --save NAME.gmbl."]
    if is_bundle(saved):
        opening = f"Saved to {saved}, with {contents(report, data, window)}."
        return [f"{opening} To use it, or to hand it on:", *_commands([saved], data)]
    return [f"Saved to {saved}. To use it:", *_commands([*_naming(data), "--model", saved], data)]


def contents(report: SearchReport, data: Dataset, window: int | None) -> str:
    """What a .gmbl file shows of the data."""
    pairs = zip(data.schema.inputs, report.predictor.used, strict=True)
    names = [part.name for part, used in pairs if used and part.name not in data.blank]
    names += [*(y.name for y in data.schema.outputs), *filter(None, (data.group, data.weight))]
    rows = "all its rows" if window else f"its {count(len(data), 'row')}"
    return f"{rows} in only the columns used ({listed(names, 30)})"


def _commands(words: list[str], data: Dataset) -> list[str | Command]:
    interval = "" if all(output.classes for output in data.schema.outputs) else " --interval"
    return [
        Command(f"gmbl predict {join(words)} --queries FILE{interval}"),
        Command(f"gmbl report {join(words)} --out report.html"),
    ]


def _naming(data: Dataset) -> list[str]:
    """The words by which a command reads these data."""
    words, table = [data.path or "DATA"], data.table
    if table is not None and table.dialect.encoding != "utf-8":
        words += ["--encoding", table.dialect.encoding]
    if table is not None and table.sheet is not None:
        words += ["--sheet", table.sheet]
    return words
