"""A study's runs and what was declared about them, as one reading of its files."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from gmbl.data.read import read_table
from gmbl.data.table import Table
from gmbl.data.text import CSV, Dialect, find_name
from gmbl.errors import GmblError
from gmbl.report import reporter
from gresp.runs.attachments import with_listed_factors
from gresp.runs.columns import ask_for_factors, complete_spec
from gresp.runs.problem import Cells, Problem
from gresp.runs.recorder import Recorder
from gresp.runs.runsfile import RunsFile
from gresp.runs.sharing import journals_of, under_way, writing
from gresp.runs.summary import summary_of
from gresp.spec import GroupBy, Hard, Worksheet
from gresp.spec.studyfile import read_spec, study_path, write_spec
from gresp.spec.studyspec import StudySpec

_IN_MEMORY, _TYPED = "the study", "the options"


@dataclass(frozen=True)
class RunsTable:
    """`origin` says where the study comes from. `notices` are of the files and the columns; the
    problem has those of the runs. `memory` is None for runs in a file.
    """

    path: str
    problem: Problem
    origin: str
    notices: tuple[str, ...]
    memory: RunsFile | None = None

    @classmethod
    def open(cls, path: str, typed: StudySpec, on_rescue: Callable[[str], None]) -> Self:
        """The runs at `path`, read by the study stored beside them, as far as `typed` keeps it.

        Runs that a killed loop could not write or put back are added first, each with a notice.
        """
        stored = read_spec(path)
        both = stored.changed_by(typed) if stored else typed
        sheet = str(both.one(Worksheet) or "") or None
        runs = cls._read(path, read_table(path, both.encoding, sheet), stored, typed)
        if not journals_of(path):
            return runs
        try:
            Recorder(path, runs.problem.spec, on_rescue).look()
        except (GmblError, OSError) as error:
            on_rescue(f"Cannot check for the runs of a loop that was cut short. {error}")
        return cls._read(path, read_table(path, both.encoding, sheet), stored, typed)

    @classmethod
    def draft(cls, path: str, typed: StudySpec, dialect: Dialect = CSV) -> Self:
        """For a runs file that does not exist yet. Nothing is written until runs are added."""
        stored, notices = read_spec(path), []
        typed = typed if stored else _with_plot_column(typed)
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
        runs = cls._read(path, RunsFile.draft(path, spec, columns, dialect).table, stored, typed)
        return replace(runs, notices=(*notices, *runs.notices))

    @classmethod
    def in_memory(cls, typed: StudySpec, earlier: RunsFile | None = None) -> Self:
        typed = _with_plot_column(typed)
        file = earlier or RunsFile.draft(_IN_MEMORY, typed, _new_columns(typed, _IN_MEMORY), CSV)
        runs = cls._read(_IN_MEMORY, file.table, None, typed)
        return replace(runs, memory=replace(file, spec=runs.problem.spec))

    @classmethod
    def _read(cls, path: str, table: Table, stored: StudySpec | None, typed: StudySpec) -> Self:
        declared, origin = typed.spelled_as(table.names), _TYPED
        if stored:
            stored, origin = stored.spelled_as(table.names), os.path.basename(study_path(path))
            if (declared := stored.changed_by(declared)) != stored:
                origin += ", changed for this command only"
        try:
            spec, of_candidates = with_listed_factors(declared, table.names)
            spec, of_runs = complete_spec(spec, table)
            return cls(path, Problem.of(table, spec), origin, (*of_candidates, *of_runs))
        except GmblError as error:
            if stored:  # The fault may lie in a file that the user has forgotten.
                error.add_note(f"Study from {origin}.")
            raise

    @property
    def summary(self) -> str:
        """A line that says how the runs were read."""
        return summary_of(self.problem, self.origin)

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

    def require_goal(self) -> None:
        if not self.problem.goals:
            name = self.problem.responses[0]
            keep = (
                "" if self.origin == _TYPED else f" Add it to {study_path(self.path)} to keep it."
            )
            raise GmblError(
                f"Say what you want: --maximize {name}, --minimize {name} or --match {name}=VALUE."
                + keep
            )

    def require_ranges(self) -> None:
        """Factors that were only found in the file say nothing of how far they may go."""
        factors = self.problem.spec.factors
        if any(factor.origin == "runs" for factor in factors.values()):
            raise ask_for_factors(factors)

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


def has_runs_file(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0


def _with_plot_column(spec: StudySpec) -> StudySpec:
    """A new file needs one if it has factors that are hard to change."""
    if not spec.one(Hard) or spec.texts(GroupBy):
        return spec
    return spec.plus(
        [GroupBy("plot" if find_name(spec.columns(), "plot") is None else "whole plot")]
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
