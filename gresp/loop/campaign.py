"""A closed loop from its start to its result."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gmbl.data.text import count
from gresp.acquisition.proposals import Suggestions
from gresp.analysis.fitted_study import FittedStudy
from gresp.loop.program import Experiment, Program
from gresp.loop.runner import Finished, Loop
from gresp.optimization.options import StudyOptions
from gresp.reports.campaign import Campaign
from gresp.reports.proposals import Proposals
from gresp.reports.words import RunRows, inferred_limits
from gresp.runs.problem import Cells, Problem
from gresp.runs.recorder import Recorder
from gresp.runs.table import RunsTable

_LAST_WORDS = 200  # characters of a failed command's error output


@dataclass
class Campaigner:
    """The fields after `options` are as for `Study.run`."""

    table: RunsTable
    options: StudyOptions
    suggest: Callable[[FittedStudy, int], Suggestions]
    on_run: Callable[[int, RunRows], None]
    on_notice: Callable[[str], None]
    _runs: list[Cells] = field(default_factory=list)
    _notices: dict[str, str] = field(default_factory=dict)
    _of_limits: list[str] = field(default_factory=list)

    def run(self, experiment: Experiment, budget: int, jobs: int, pending: bool) -> Campaign:
        """With `pending`, the pending runs that the study allows are done first."""
        problem = self.table.problem
        for text in self.table.notices:
            self._note(text)
        waiting = int(problem.experiments.pending.sum())
        if left := waiting - (len(problem.pending()) if pending else 0):
            why = (
                "the study does not allow their settings"
                if pending
                else "--pending does them first"
            )
            self._note(f"Leaving {count(left, 'pending run')} to you: {why}.")
        # A function may well change the folder, as a command cannot.
        path = (
            self.table.path if isinstance(experiment, Program) else os.path.abspath(self.table.path)
        )
        recorder = Recorder(path, problem.spec, self._note, fills_pending=pending)
        Loop(recorder, experiment, self._propose, self._finish, budget, jobs).run()
        study = FittedStudy(replace(self.table, problem=recorder.problem()), self.options)
        notices = list(self._notices.values())
        return Campaign(study, problem.table.source, self._runs, notices, self._of_limits)

    def _propose(self, problem: Problem, running: list[Cells], wanted: int) -> list[Cells]:
        study = FittedStudy(replace(self.table, problem=problem), self.options, running)
        proposals = Proposals(study, self.suggest(study, wanted))
        # These move with every run, so only the last are worth a notice.
        limits = inferred_limits(proposals.goals)
        self._of_limits = [text for text in limits if text in proposals.notices]
        for text in proposals.notices:
            if text not in limits:
                self._note(text)
        return proposals

    def _finish(self, finished: Finished) -> None:
        self._runs.append(finished.cells)
        number, outcome = self.table.problem.finished + len(self._runs), finished.outcome
        self.on_run(number, RunRows(self.table.problem, [finished.cells]))
        if finished.failed:
            last_line = [
                line[:_LAST_WORDS] for line in outcome.error_output.strip().splitlines()[-1:]
            ]
            self._note(f"Run {number} failed, as {': '.join([outcome.problem, *last_line])}")

    def _note(self, text: str) -> None:
        """A suspect run, a drift or a likeness is named once, though its figures keep changing."""
        if (
            key := re.split(r" where the others|, by about | \(likeness ", text)[0]
        ) not in self._notices:
            self._notices[key] = text
            self.on_notice(text)
