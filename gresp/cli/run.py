"""gresp run"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import Command
from gmbl.cli.shell.parameters import Count, Number, json_option
from gresp.cli.options import advisor_options, runs_argument, strategy_options, study_options

if TYPE_CHECKING:
    from gmbl.arrays import Floats
    from gresp.advisor import Options
    from gresp.runs.problem import Problem
    from gresp.study.study import Study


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
@advisor_options
@json_option
def run(
    runs: str,
    words: tuple[str, ...],
    study: Study,
    budget: int,
    jobs: int,
    timeout: float | None,
    pending: bool,
    strategy: str,
    disaster: float | None,
    advice: Options,
    as_json: bool,
) -> None:
    """Let a program do the experiments: propose, run, record, repeat.

    COMMAND runs with no shell, and with each {FACTOR} replaced by its setting. Its last line of
    output gives the responses: numbers in the order of the file's columns, name=value pairs, or a
    JSON object. RUNS is created or resumed, and each result is saved at once.
    """
    from gresp.cli import tool
    from gresp.cli.advice import propose
    from gresp.cli.loop_report import LoopReport
    from gresp.loop.program import Program
    from gresp.loop.recorder import Recorder
    from gresp.loop.runner import Loop

    def next_settings(problem: Problem, count: int) -> Floats:
        suggestions = propose(problem, count, strategy, disaster, advice)
        report.goals = suggestions.goals
        return suggestions.settings

    if (strategy == "comax") != (disaster is not None):
        raise click.UsageError("--strategy comax and --disaster VALUE go together.")
    problem = _start(runs, study, words)
    report = LoopReport(problem, budget, pending, as_json)
    recorder = Recorder(runs, problem.study, report.warn, fills_pending=pending)
    program = Program(words, problem.responses, timeout, tool.environment)
    _end_on_hangup()
    try:
        Loop(recorder, program, next_settings, report.show, budget, jobs).run()
    except KeyboardInterrupt:
        output.info("Stopped. The same command resumes from the finished runs.")
        raise
    report.conclude(runs, advice)


def _start(runs: str, study: Study, words: tuple[str, ...]) -> Problem:
    """Read RUNS or create it, once the study and the command have proved sound."""
    import os

    from gmbl.data.text import CSV
    from gresp.cli.loading import create_runs, draft_problem, keep_study, load_problem
    from gresp.loop.program import check_command
    from gresp.runs.locks import writing
    from gresp.runs.notebook import refuse_unwritable

    refuse_unwritable(runs)
    with writing(runs):
        if os.path.exists(runs) and os.path.getsize(runs):
            problem, draft = load_problem(runs, study, needs_factors=True), None
        else:
            problem, draft = draft_problem(runs, study, CSV, needs_goal=True)
        output.notices(check_command(words, problem.space.factors))
        if draft:
            create_runs(draft, problem)
        else:
            keep_study(runs, problem)
    return problem


def _end_on_hangup() -> None:
    """A closed terminal ends the commands too, as SIGTERM does; under nohup all goes on."""
    import signal

    hangup, terminate = getattr(signal, "SIGHUP", None), signal.getsignal(signal.SIGTERM)
    if hangup and signal.getsignal(hangup) == signal.SIG_DFL and callable(terminate):
        signal.signal(hangup, terminate)
