"""From RUNS, RUNS.study and the options to a problem, with the line that says how."""

import os
from collections.abc import Sequence

from gmbl.cli.shell import output
from gmbl.data.read import read_table
from gmbl.data.table import Table
from gmbl.data.text import Dialect, count
from gmbl.errors import GmblError
from gresp.runs.claims import under_way
from gresp.runs.notebook import Notebook
from gresp.runs.problem import Cells, Problem
from gresp.runs.roles import complete_study
from gresp.study.file import read_study, study_path, write_study
from gresp.study.study import Study


def load_problem(
    runs: str, typed: Study, *, needs_goal: bool = True, needs_factors: bool = False
) -> Problem:
    stored = read_study(runs)
    table = read_table(runs, typed.encoding or (stored and stored.encoding) or "utf-8")
    return _problem(runs, table, stored, typed, needs_goal, needs_factors)


def draft_problem(
    runs: str, typed: Study, dialect: Dialect, *, needs_goal: bool
) -> tuple[Problem, Notebook]:
    """For a runs file that does not exist yet. Nothing is written."""
    stored = read_study(runs)
    study = stored.changed_by(typed.spelled_as(stored.columns())) if stored else typed
    if not study.factors or not study.responses:
        raise GmblError(
            f"To start {runs}, say what may vary and what is measured: --factor NAME=LO:HI for "
            "each factor, and --maximize Y, --minimize Y, --match Y=VALUE or --response Y."
        )
    if stored and stored.factors and study.factors != stored.factors:
        raise GmblError(
            f"{study_path(runs)} exists from before with other factors or ranges, and later "
            "commands would go by it. Delete it to start afresh, or edit it."
        )
    if stored and study != stored:
        output.notices(
            [
                f"{study_path(runs)} exists from before. It applies here too, and later commands "
                "will use it without these options. Edit it, or delete it and start again."
            ]
        )
    dialect = dialect._replace(encoding=study.encoding or "utf-8")
    notebook = Notebook.draft(runs, study.columns(), dialect)
    return _problem(runs, notebook.table, stored, typed, needs_goal, True), notebook


def keep_study(runs: str, problem: Problem) -> None:
    """Store the study if none is stored. Call it while `writing`."""
    if write_study(runs, problem.study):
        output.info(f"Wrote {study_path(runs)}, so later commands need none of these options.")


def create_runs(draft: Notebook, problem: Problem, rows: Sequence[Cells] = ()) -> None:
    """Call it while `writing`. What a loop left for an earlier file of this name is dropped."""
    under_way(draft.path, rescue=lambda settings, results: None)
    keep_study(draft.path, problem)
    draft.create(rows)


def _problem(
    runs: str,
    table: Table,
    stored: Study | None,
    typed: Study,
    needs_goal: bool,
    needs_factors: bool,
) -> Problem:
    typed = typed.spelled_as(table.names)
    stored = stored and stored.spelled_as(table.names)
    declared = stored.changed_by(typed) if stored else typed
    if stored is None:
        origin = "the options"
    else:
        origin = os.path.basename(study_path(runs))
        origin += "" if declared == stored else ", changed for this command only"
    try:
        problem = Problem.of(table, complete_study(declared, table, needs_factors))
        if needs_goal and not problem.goals:
            name = problem.responses[0]
            raise GmblError(
                f"Say what you want: --maximize {name}, --minimize {name} or --match {name}=VALUE."
                + (f" Add it to {study_path(runs)} to keep it." if stored else "")
            )
    except GmblError:
        if stored:  # The fault may lie in a file that the user has forgotten.
            output.info(f"Study from {origin}.")
        raise
    found = "" if declared.factors else " (as found)"
    output.info(f"{_tally(problem)} Study from {origin}: {_outline(problem, found)}.")
    output.notices(problem.notices)
    return problem


def _tally(problem: Problem) -> str:
    runs = problem.experiments
    parts = [count(len(runs), "run")]
    parts += [
        f"{n} {s}" for s, n in (("pending", runs.pending.sum()), ("failed", runs.failed.sum())) if n
    ]
    return f"{problem.table.source}: {', '.join(parts)}."


def _outline(problem: Problem, found: str) -> str:
    study = problem.study
    weights = {name: f" (importance {i.weight:g})" for name, i in study.importances.items()}
    parts = [
        (
            f"factors{found}",
            [f"{f}{' (log)' * (n in study.logs)}" for n, f in study.factors.items()],
        ),
        ("block", [str(study.block)] if study.block else []),
        *((goal.kind, [f"{goal}{weights.get(name, '')}"]) for name, goal in study.goals.items()),
        ("responses", [name for name in study.responses if name not in study.goals]),
        ("subject to", study.constraints),
        (
            "ignored",
            [n for n in problem.table.names if study.roles().get(n, "ignored") == "ignored"],
        ),
    ]
    return "; ".join(f"{label} {', '.join(items)}" for label, items in parts if items)
