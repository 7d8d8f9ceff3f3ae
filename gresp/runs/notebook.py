"""A study's runs and what was declared about them, as one reading of its files.

A study in memory keeps the bytes that its runs file would have, so that it reads in the same way.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from gmbl.data.read import read_table
from gmbl.data.table import Table
from gmbl.data.text import CSV, Dialect, count
from gmbl.errors import GmblError
from gmbl.report import reporter
from gresp.runs.attachments import with_listed_factors
from gresp.runs.columns import ask_for_factors, complete_spec
from gresp.runs.problem import Cells, Problem
from gresp.runs.recorder import Recorder
from gresp.runs.runsfile import RunsFile
from gresp.runs.sharing import journals_of, under_way, writing
from gresp.space.region import distinct
from gresp.spec.studyfile import StudySpec, read_spec, study_path, write_spec

_IN_MEMORY = "the study"


@dataclass(frozen=True)
class Notebook:
    """`summary` says in a line how the runs were read. `notices` are of the files and the columns;
    the problem has those of the runs. `memory` is None for runs in a file.
    """

    path: str
    problem: Problem
    summary: str
    notices: tuple[str, ...]
    factors_found: bool = False
    memory: RunsFile | None = None

    @classmethod
    def open(
        cls,
        path: str,
        typed: StudySpec | None = None,
        *,
        needs_goal: bool = True,
        needs_factors: bool = False,
    ) -> Self:
        """The runs at `path`, read by the study stored beside them, as far as `typed` keeps it."""
        typed, stored = typed or StudySpec(), read_spec(path)
        encoding = typed.encoding or (stored and stored.encoding) or "utf-8"
        sheet = typed.sheet or (stored and stored.sheet) or None

        study = stored, typed, needs_goal, needs_factors
        notebook = cls._read(path, read_table(path, encoding, sheet), *study)
        if rescued := _rescue_runs(path, notebook.problem.spec):
            notebook = cls._read(path, read_table(path, encoding, sheet), *study)
        return replace(notebook, notices=(*rescued, *notebook.notices))

    @classmethod
    def draft(
        cls,
        path: str,
        typed: StudySpec,
        *,
        needs_goal: bool = True,
        dialect: Dialect = CSV,
    ) -> Self:
        """For a runs file that does not exist yet. Nothing is written until `create`."""
        stored, notices = read_spec(path), []
        spec = stored.changed_by(typed.spelled_as(stored.columns())) if stored else typed
        columns = _new_columns(spec, path)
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
        table = RunsFile.draft(path, spec, columns, dialect).table
        notebook = cls._read(path, table, stored, typed, needs_goal, True)
        return replace(notebook, notices=(*notices, *notebook.notices))

    @classmethod
    def in_memory(cls, typed: StudySpec, earlier: RunsFile | None = None) -> Self:
        file = earlier or RunsFile.draft(_IN_MEMORY, typed, _new_columns(typed, _IN_MEMORY), CSV)
        notebook = cls._read(_IN_MEMORY, file.table, None, typed, False, True)
        return replace(notebook, memory=replace(file, spec=notebook.problem.spec))

    @classmethod
    def _read(
        cls,
        path: str,
        table: Table,
        stored: StudySpec | None,
        typed: StudySpec,
        needs_goal: bool,
        needs_factors: bool,
    ) -> Self:
        typed = typed.spelled_as(table.names)
        stored = stored and stored.spelled_as(table.names)
        declared = stored.changed_by(typed) if stored else typed
        if stored is None:
            origin = "the options"
        else:
            origin = os.path.basename(study_path(path))
            origin += "" if declared == stored else ", changed for this command only"
        try:
            spec, of_candidates = with_listed_factors(declared, table.names)
            whole, of_runs = complete_spec(spec, table, needs_factors)
            problem = Problem.of(table, whole)
            if needs_goal:
                require_goal(problem, f" Add it to {study_path(path)} to keep it." * bool(stored))
        except GmblError as error:
            if stored:  # The fault may lie in a file that the user has forgotten.
                error.add_note(f"Study from {origin}.")
            raise
        found = "" if spec.factors else " (as found)"
        summary = f"{_tally(problem)} Study from {origin}: {_outline(problem, found)}."
        return cls(path, problem, summary, (*of_candidates, *of_runs), bool(found))

    def with_problem(self, problem: Problem) -> Self:
        """The same study on a later reading of its file."""
        return replace(self, problem=problem)

    def create(self, rows: Sequence[Cells] = ()) -> None:
        """Write a draft's file, with these rows."""
        table = self.problem.table
        with writing(self.path):
            if has_runs_file(self.path):
                raise GmblError(f"{self.path} was created meanwhile. Choose another name.")
            # What a loop left for an earlier file of this name is dropped.
            under_way(self.path, rescue=lambda loop: loop.copy.unlink(missing_ok=True))
            self.keep_spec()
            RunsFile.draft(self.path, self.problem.spec, table.names, table.dialect).create(rows)

    def require_ranges(self) -> None:
        """Factors that were only found in the file say nothing of how far they may go."""
        if self.factors_found:
            raise ask_for_factors(self.problem.spec.factors)

    def require_appendable(self) -> None:
        if obstacle := self.problem.table.obstacle:
            raise GmblError(
                f"Cannot add runs to {self.path}: {obstacle}. Save the header and the runs as CSV."
            )

    def append(self, rows: Sequence[Cells]) -> None:
        """Add runs to the file. One with results completes a pending run with its settings."""
        self.require_appendable()
        with writing(self.path):
            self.keep_spec()
            file = RunsFile.read(self.path, self.problem.spec)
            file.change_to(file.with_runs(rows).data)

    def keep_spec(self) -> None:
        """Store the study beside its runs, unless one is stored. `create` and `append` do."""
        if write_spec(self.path, self.problem.spec):
            reporter().notice(
                f"Wrote {study_path(self.path)}, so later commands need none of these options."
            )


def _rescue_runs(path: str, spec: StudySpec) -> list[str]:
    """Put back the runs that a killed loop could not. Returns notices of what was done."""
    notices: list[str] = []
    try:
        if journals_of(path):
            Recorder(path, spec, notices.append).look()
    except (GmblError, OSError) as error:
        notices.append(f"Cannot check for the runs of a loop that was cut short. {error}")
    return notices


def has_runs_file(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0


def require_goal(problem: Problem, advice: str = "") -> None:
    if not problem.goals:
        name = problem.responses[0]
        raise GmblError(
            f"Say what you want: --maximize {name}, --minimize {name} or --match {name}=VALUE."
            + advice
        )


def _new_columns(spec: StudySpec, path: str) -> list[str]:
    whole, _ = with_listed_factors(spec, None)
    if not whole.factors or not whole.responses:
        raise GmblError(
            f"To start {path}, say what may vary and what is measured: --factor NAME=LO:HI for "
            "each factor or --candidates FILE, and --maximize Y, --minimize Y, --match Y=VALUE "
            "or --response Y."
        )
    return whole.columns()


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
        ("bounds", spec.bounds_texts()),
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
