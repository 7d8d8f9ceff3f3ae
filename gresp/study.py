"""A study: its runs file, what was declared about it, and what gresp advises from both.

This is what the commands call. It prints nothing.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from gmbl.data.read import read_table
from gmbl.data.table import Table
from gmbl.data.text import CSV, Dialect, count, format_number
from gmbl.errors import GmblError
from gmbl.report import reporter
from gresp.acquisition.proposals import Suggestions, suggest
from gresp.optimum import Optimum, optimize
from gresp.posterior import Options
from gresp.runs.attachments import with_listed_factors
from gresp.runs.columns import complete_spec
from gresp.runs.problem import Cells, Problem
from gresp.runs.runsfile import RunsFile
from gresp.runs.sharing import under_way, writing
from gresp.space.region import distinct
from gresp.spec.studyfile import StudySpec, read_spec, study_path, write_spec
from gresp.surfaces.outliers import Suspect

_DEFAULTS = Options()


@dataclass(frozen=True)
class Study:
    """The runs as they were when it was opened. `summary` says in a line how they were read."""

    path: str
    problem: Problem
    options: Options
    summary: str
    notices: tuple[str, ...]

    @classmethod
    def open(
        cls,
        path: str,
        typed: StudySpec | None = None,
        options: Options = _DEFAULTS,
        *,
        needs_goal: bool = True,
        needs_factors: bool = False,
    ) -> Self:
        """The runs at `path`, read by the study stored beside them, as far as `typed` keeps it."""
        typed, stored = typed or StudySpec(), read_spec(path)
        encoding = typed.encoding or (stored and stored.encoding) or "utf-8"
        table = read_table(path, encoding, typed.sheet or (stored and stored.sheet) or None)
        problem, summary = _read(path, table, stored, typed, needs_goal, needs_factors)
        return cls(path, problem, options, summary, tuple(problem.notices))

    @classmethod
    def draft(
        cls,
        path: str,
        typed: StudySpec,
        options: Options = _DEFAULTS,
        *,
        needs_goal: bool = True,
        dialect: Dialect = CSV,
    ) -> Self:
        """For a runs file that does not exist yet. Nothing is written until `create`."""
        stored, notices = read_spec(path), []
        spec = stored.changed_by(typed.spelled_as(stored.columns())) if stored else typed
        whole = with_listed_factors(spec, None)
        if not whole.factors or not whole.responses:
            raise GmblError(
                f"To start {path}, say what may vary and what is measured: --factor NAME=LO:HI for "
                "each factor or --candidates FILE, and --maximize Y, --minimize Y, --match Y=VALUE "
                "or --response Y."
            )
        if stored and stored.factors and spec.factors != stored.factors:
            raise GmblError(
                f"{study_path(path)} exists from before with other factors or ranges, and later "
                "commands would go by it. Delete it to start afresh, or edit it."
            )
        if stored and spec != stored:
            notices.append(
                f"{study_path(path)} exists from before. It applies here too, and later commands "
                "will use it without these options. Edit it, or delete it and start again."
            )
        table = RunsFile.draft(path, spec, whole.columns(), dialect).table
        problem, summary = _read(path, table, stored, typed, needs_goal, True)
        return cls(path, problem, options, summary, (*notices, *problem.notices))

    def ask(
        self, count: int = 1, strategy: str = "auto", disaster: float | None = None
    ) -> Suggestions:
        """The next runs. `problem.cells` turns each into a row."""
        problem = self.problem
        return suggest(
            problem.space,
            problem.goals,
            problem.experiments,
            count,
            strategy,
            bounds=problem.bounds,
            disaster=disaster,
            options=self.options,
        )

    def best(self) -> Optimum:
        problem = self.problem
        optimum = optimize(
            problem.space,
            problem.goals,
            problem.experiments,
            bounds=problem.bounds,
            options=self.options,
        )
        suspects = (_suspect_notice(problem, suspect) for suspect in optimum.suspects)
        return replace(optimum, notices=(*suspects, *optimum.notices))

    def with_runs(self, problem: Problem) -> Self:
        """The same study on a later reading of its file."""
        return replace(self, problem=problem)

    def create(self, rows: Sequence[Cells] = ()) -> None:
        """Write a draft's file, with these rows."""
        table = self.problem.table
        with writing(self.path):
            if has_runs_file(self.path):
                raise GmblError(f"{self.path} was created meanwhile. Choose another name.")
            # What a loop left for an earlier file of this name is dropped.
            under_way(self.path, rescue=lambda run: None)
            self.keep_spec()
            RunsFile.draft(self.path, self.problem.spec, table.names, table.dialect).create(rows)

    def require_appendable(self) -> None:
        if obstacle := self.problem.table.obstacle:
            raise GmblError(
                f"Cannot add runs to {self.path}: {obstacle}. Save the header and the runs as CSV."
            )

    def append(self, rows: Sequence[Cells]) -> None:
        self.require_appendable()
        with writing(self.path):
            self.keep_spec()
            file = RunsFile.read(self.path, self.problem.spec)
            file.change_to(file.with_rows(rows).data)

    def keep_spec(self) -> None:
        """Store the study beside its runs, unless one is stored. `create` and `append` do."""
        if write_spec(self.path, self.problem.spec):
            reporter().notice(
                f"Wrote {study_path(self.path)}, so later commands need none of these options."
            )


def has_runs_file(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0


def _read(
    path: str,
    table: Table,
    stored: StudySpec | None,
    typed: StudySpec,
    needs_goal: bool,
    needs_factors: bool,
) -> tuple[Problem, str]:
    typed = typed.spelled_as(table.names)
    stored = stored and stored.spelled_as(table.names)
    declared = stored.changed_by(typed) if stored else typed
    if stored is None:
        origin = "the options"
    else:
        origin = os.path.basename(study_path(path))
        origin += "" if declared == stored else ", changed for this command only"
    try:
        spec = with_listed_factors(declared, table.names)
        problem = Problem.of(table, complete_spec(spec, table, needs_factors))
        if needs_goal and not problem.goals:
            name = problem.responses[0]
            raise GmblError(
                f"Say what you want: --maximize {name}, --minimize {name} or --match {name}=VALUE."
                + (f" Add it to {study_path(path)} to keep it." if stored else "")
            )
    except GmblError as error:
        if stored:  # The fault may lie in a file that the user has forgotten.
            error.add_note(f"Study from {origin}.")
        raise
    found = "" if spec.factors else " (as found)"
    return problem, f"{_tally(problem)} Study from {origin}: {_outline(problem, found)}."


def _tally(problem: Problem) -> str:
    runs = problem.experiments
    parts = [count(len(runs), "run")]
    parts += [
        f"{n} {s}" for s, n in (("pending", runs.pending.sum()), ("failed", runs.failed.sum())) if n
    ]
    return f"{problem.table.source}: {', '.join(parts)}."


def _outline(problem: Problem, found: str) -> str:
    spec = problem.spec
    weights = {name: f" (importance {i.weight:g})" for name, i in spec.importances.items()}
    parts = [
        (
            f"factors{found}",
            [
                f"{n if f.listed else f}{' (log)' * (n in spec.logs)}"
                for n, f in spec.factors.items()
            ],
        ),
        ("candidates", [_candidates_tally(problem)] if spec.candidates else []),
        ("descriptors of", list(spec.descriptors)),
        ("block", [str(spec.block)] if spec.block else []),
        *((goal.kind, [f"{goal}{weights.get(name, '')}"]) for name, goal in spec.goals.items()),
        ("responses", [name for name in spec.responses if name not in spec.goals]),
        ("subject to", spec.constraints),
        ("excluding", spec.exclusions),
        ("only if", spec.only_if),
        (
            "ignored",
            [n for n in problem.table.names if spec.roles().get(n, "ignored") == "ignored"],
        ),
    ]
    return "; ".join(f"{label} {', '.join(items)}" for label, items in parts if items)


def _candidates_tally(problem: Problem) -> str:
    space, listing = problem.space, problem.candidates
    assert listing and space.candidates is not None
    allowed = space.candidates if space.every is None else distinct(space.every[:, space.listed])
    share = f"{len(allowed):,} of " * (len(allowed) < len(listing.table))
    return f"{share}{count(len(listing.table), 'row')} of {listing.table.source}"


def _suspect_notice(problem: Problem, suspect: Suspect) -> str:
    run, name, expected = suspect
    return (
        f"Suspect run on line {problem.lines[run]}: {name} is "
        f"{format_number(problem.experiments.column(name)[run])} where the others predict "
        f"{format_number(float(f'{expected:.3g}'))}. It is fitted as it stands, so check or "
        "repeat it."
    )
