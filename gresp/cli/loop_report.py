"""What `gresp run` prints: each run as it finishes, and the optimum at the end."""

import click

from gmbl.cli.shell import output
from gmbl.data.read import read_table
from gmbl.data.text import count
from gresp.advisor import Options
from gresp.cli.advice import inferred_limits
from gresp.cli.optimum_report import find_optimum, optimum_json, print_optimum
from gresp.cli.rows import print_runs
from gresp.cli.wording import settings_text
from gresp.loop.runner import Finished
from gresp.runs.problem import Problem


class LoopReport:
    def __init__(self, problem: Problem, budget: int, does_pending: bool, as_json: bool) -> None:
        self._problem, self._budget, self._as_json = problem, budget, as_json
        self.goals = problem.goals  # with the limits that the latest proposal inferred
        self._number = problem.finished
        self._printer = output.RowPrinter()
        self._context = click.get_current_context()
        if len(problem.responses) > 1:
            output.info(f"Bare numbers from the command are {', '.join(problem.responses)}.")
        left = int(problem.experiments.pending.sum()) - len(problem.pending()) * does_pending
        if left:
            why = (
                "the study does not allow their settings"
                if does_pending
                else "--pending does them first"
            )
            self.warn(f"Leaving {count(left, 'pending run')} to you: {why}.")

    def warn(self, text: str) -> None:
        """From any thread."""
        with self._context.scope(cleanup=False):
            output.notices([text])

    def show(self, finished: Finished) -> None:
        self._number += 1
        if output.on_terminal() and not self._as_json:
            output.say(f"run {self._number} of {self._budget}: {settings_text(finished.cells)}")
        elif not self._as_json:
            print_runs(self._problem, [finished.cells], self._printer)
        if finished.outcome.values is None:
            last_words = finished.outcome.error_output.strip().splitlines()[-1:]
            reason = ": ".join([finished.outcome.problem, *(line[:200] for line in last_words)])
            self.warn(f"Run {self._number} failed, as {reason}")

    def conclude(self, runs: str, advice: Options) -> None:
        study = self._problem.study
        problem = Problem.of(read_table(runs, study.encoding or "utf-8"), study)
        failed = int(problem.experiments.failed.sum())
        tally = f"{runs} holds {count(problem.finished, 'finished run')}, {failed} failed."
        if not (self._as_json or output.on_terminal()):
            output.notices(inferred_limits(self.goals))
            output.info(f"{tally} gresp optimize gives the best settings.")
            return
        output.info(tally)
        optimum = find_optimum(problem, advice)
        if self._as_json:
            tallies = {"finished": problem.finished, "failed": failed}
            output.print_json(tallies | optimum_json(problem, optimum))
        else:
            output.say()
            print_optimum(problem, optimum)
