"""gresp run"""

from __future__ import annotations

import signal
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import Command
from gmbl.cli.shell.parameters import Count, Number, json_option
from gmbl.data.text import count
from gresp.cli.common import (
    draft_notebook,
    inferred_limits,
    open_notebook,
    print_runs,
    settings_text,
)
from gresp.cli.optimize import find_optimum, optimum_json, print_optimum
from gresp.cli.options import runs_argument, strategy_options, study_options, surface_options

if TYPE_CHECKING:
    from gresp.loop.runner import Finished
    from gresp.optimization.posterior import Options
    from gresp.runs.notebook import Notebook
    from gresp.runs.problem import Cells, Problem
    from gresp.spec.studyfile import StudySpec
    from gresp.study import Study


class _NeedsDashes(Command):
    """Without the two dashes, options meant for the user's command could pass for ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = list(args)
        rest = super().parse_args(ctx, args)
        if not ctx.resilient_parsing and "--" not in typed and not ctx.meta["argfiles"]:
            raise click.UsageError(
                "Put -- before the command, and gresp's options before that.", ctx
            )
        return rest


@click.command("run", cls=_NeedsDashes)
@runs_argument
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND {FACTOR}...")
@study_options
@click.option(
    "--budget",
    type=Count(1),
    required=True,
    metavar="N",
    help="Go on until RUNS holds this many finished runs, earlier and failed ones included.",
)
@click.option(
    "--jobs", type=Count(1, 1000), default=1, metavar="N", help="Runs at a time (default 1)."
)
@click.option(
    "--timeout",
    type=Number(0, min_open=True),
    metavar="SECONDS",
    help="End a run that takes longer, with all its child processes, and mark it fail.",
)
@click.option(
    "--pending",
    is_flag=True,
    help="First do the pending runs, such as a design's, and fill in their results. Otherwise "
    "they are left to you.",
)
@strategy_options
@surface_options
@json_option
def run(
    runs: str,
    words: tuple[str, ...],
    typed: StudySpec,
    budget: int,
    jobs: int,
    timeout: float | None,
    pending: bool,
    strategy: str,
    disaster: float | None,
    pareto: bool,
    options: Options,
    as_json: bool,
) -> None:
    """Let a program do the experiments: propose, run, record, repeat.

    COMMAND runs with no shell, and with each {FACTOR} replaced by its setting. Its last line of
    output gives the responses: numbers in the order of the file's columns, name=value pairs, or a
    JSON object. RUNS is created or resumed, and each result is saved at once.
    """
    from gresp.cli import tool
    from gresp.loop.program import Program
    from gresp.loop.runner import Loop
    from gresp.runs.recorder import Recorder
    from gresp.study import Study

    def next_settings(problem: Problem, running: list[Cells], wanted: int) -> list[Cells]:
        study = Study.of(notebook.with_problem(problem), options, running)
        rows = study.ask(wanted, append=False, strategy=strategy, disaster=disaster, pareto=pareto)
        report.note(rows.notices)
        report.goals = () if pareto else rows.details.goals
        return rows

    if (strategy == "comax") != (disaster is not None):
        raise click.UsageError("--strategy comax and --disaster VALUE go together.")
    notebook = _start(runs, typed, words)
    problem = notebook.problem
    report = _Report(problem, budget, pending, as_json)
    recorder = Recorder(runs, problem.spec, report.warn, fills_pending=pending)
    program = Program(words, problem.responses, timeout, tool.environment)
    _end_on_hangup()
    try:
        Loop(recorder, program, next_settings, report.show, budget, jobs).run()
    except KeyboardInterrupt:
        output.info("Stopped. The same command resumes from the finished runs.")
        raise
    report.conclude(Study.of(notebook.with_problem(recorder.problem()), options))


def _start(runs: str, typed: StudySpec, words: tuple[str, ...]) -> Notebook:
    """Read RUNS or create it, once the study and the command have proved sound."""
    from gresp.loop.program import check_command
    from gresp.runs.notebook import has_runs_file
    from gresp.runs.runsfile import refuse_unwritable
    from gresp.runs.sharing import planning

    refuse_unwritable(runs)
    with planning(runs):
        if exists := has_runs_file(runs):
            notebook = open_notebook(runs, typed, needs_factors=True)
            notebook.require_appendable()
        else:
            notebook = draft_notebook(runs, typed)
        output.notices(check_command(words, notebook.problem.space.factors))
        if exists:
            notebook.keep_spec()
        else:
            notebook.create()
    return notebook


def _end_on_hangup() -> None:
    """A closed terminal ends the commands too, as SIGTERM does; under nohup all goes on."""
    hangup, terminate = getattr(signal, "SIGHUP", None), signal.getsignal(signal.SIGTERM)
    if hangup and signal.getsignal(hangup) == signal.SIG_DFL and callable(terminate):
        signal.signal(hangup, terminate)


class _Report:
    """Prints each run as it finishes, and the optimum at the end."""

    def __init__(self, problem: Problem, budget: int, does_pending: bool, as_json: bool) -> None:
        self._problem, self._budget, self._as_json = problem, budget, as_json
        self.goals = problem.goals  # with the limits that the latest proposal inferred
        self._number = problem.finished
        self._noted: set[str] = set()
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

    def note(self, notices: Iterable[str]) -> None:
        """A suspect run is named once, though what the others predict for it keeps changing."""
        news = {text.partition(" where the others")[0]: text for text in notices}
        output.notices(text for key, text in news.items() if key not in self._noted)
        self._noted |= news.keys()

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

    def conclude(self, study: Study) -> None:
        runs, problem = study.notebook.path, study.problem
        failed = int(problem.experiments.failed.sum())
        tally = f"{runs} holds {count(problem.finished, 'finished run')}, {failed} failed."
        if not (self._as_json or output.on_terminal()):
            output.notices(inferred_limits(self.goals))
            output.info(f"{tally} gresp optimize gives the best settings.")
            return
        output.info(tally)
        optimum = find_optimum(study)
        if self._as_json:
            tallies = {"finished": problem.finished, "failed": failed}
            output.print_json(tallies | optimum_json(problem, optimum))
        else:
            output.say()
            print_optimum(problem, optimum)
