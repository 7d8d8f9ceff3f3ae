"""The report of `gmbl search`, for people and as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gmbl.cli.loading import Options
from gmbl.cli.scoring import show_scores
from gmbl.cli.shell.output import heading, say, show_table
from gmbl.data.text import count, listed

if TYPE_CHECKING:
    from gmbl import Model
    from gmbl.search.report import SearchReport

_LEADERS = 5
_LEADERS_IN_JSON = 10
_BAR = 30  # characters for the most important input


def findings_json(model: Model, report: SearchReport) -> dict[str, Any]:
    board = report.leaderboard
    return {
        "rows": len(model.dataset),
        "gmstring": str(report.gmstring),
        "tuned": model.tuned,
        "outputs": [score.to_json() for score in report.scores],
        "scored_rows": report.scored_rows,
        "holdout": report.holdout and [score.to_json() for score in report.holdout],
        "holdout_rows": report.holdout_rows,
        "baseline": [score.to_json() for score in report.baseline],
        "beats_mean": report.beats_mean,
        "inputs": [vars(use) for use in report.inputs],
        "measure": board.measure,
        "leaderboard": [
            {"gmstring": str(entry.gmstring), "error": entry.error, "rows": entry.rows}
            for entry in board.entries[:_LEADERS_IN_JSON]
        ],
        "interrupted": report.interrupted,
    }


def show_findings(model: Model, report: SearchReport, options: Options, saved: str | None) -> None:
    _show_leaders(report)
    _show_model(model)
    _show_inputs(report)
    _show_errors(model, report)
    say()
    if report.interrupted:
        say("The search was interrupted. This is the best model so far.")
    if verdict := _verdict(report):
        say(verdict, bold=True)
    _show_next_step(model, options, saved)


def _show_leaders(report: SearchReport) -> None:
    board = report.leaderboard
    if leaders := board.entries[:_LEADERS]:
        heading(f"Best gmstring: {report.gmstring}, of {board.tried:,} tried")
        rows = [(str(entry.gmstring), entry.error, entry.rows) for entry in leaders]
        show_table(["gmstring", board.measure, "rows scored"], rows, digits=4)


def _show_model(model: Model) -> None:
    heading("Chosen model" if model.tuned else f"Chosen model: {model.gmstring}")
    for line in model.explain():
        if line.startswith("Inputs"):  # they have a section of their own
            break
        say("  " + line)


def _show_inputs(report: SearchReport) -> None:
    heading("Inputs that matter")
    used = sorted((use for use in report.inputs if use.used), key=lambda use: -use.importance)
    if used:
        unit = _BAR / (used[0].importance or 1.0)
        rows = [(u.name, f"{u.importance:.0%}", "━" * round(u.importance * unit)) for u in used]
        show_table(["input", "share", ""], rows)
    if unused := [use.name for use in report.inputs if not use.used]:
        say(f"  Unused: {listed(unused, 30)}")


def _show_errors(model: Model, report: SearchReport) -> None:
    heading("Error")
    kinds = {"the search's own score": report.scores}
    if report.holdout:
        kinds = {"holdout": report.holdout} | kinds
    show_scores(kinds, report.baseline)
    say()
    if report.holdout:
        say(
            "  Expect the holdout's error on new rows. Each of its "
            f"{count(report.holdout_rows, 'row')} was predicted by a search that it did not steer."
        )
    else:
        say("  There is no holdout. To measure the error on other rows, use 'gmbl test'.")
    sample = "" if report.scored_rows == len(model.dataset) else f" of the {len(model.dataset):,}"
    say(
        f"  The search's own score is leave-one-out over {report.scored_rows:,}{sample} rows. "
        "It tends to flatter, as the model was chosen for it."
    )


def _verdict(report: SearchReport) -> str:
    if report.beats_mean is not False:
        return ""
    classes = all(score.accuracy is not None for score in report.baseline)
    return (
        f"Nothing clearly beats the mean{' (the commonest class)' if classes else ''}. "
        "These inputs may not predict the output, or there may be too few rows to tell."
    )


def _show_next_step(model: Model, options: Options, saved: str | None) -> None:
    from shlex import join

    if saved:
        say(f"Saved to {saved}. To predict with it:")
        words = ["gmbl", "predict", options["data"], "--model", saved]
        if options["encoding"] != "utf-8":
            words += ["--encoding", options["encoding"]]
        numeric = any(not output.classes for output in model.dataset.schema.outputs)
        say(f"  {join(words)} --queries FILE{' --interval' * numeric}", wrap=False)
    elif options["save"]:
        say(f"This model was not saved to {options['save']}.")
    elif model.tuned:
        say("To keep a model, add --save FILE.")
    else:
        say(f"To use this model, give --gmstring '{model.gmstring}', or keep it with --save FILE.")
