"""gresp run"""

import signal
from typing import TYPE_CHECKING, Any

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import Command
from gmbl.cli.shell.parameters import Count, Number, json_option
from gresp.cli.options import (
    OpenStudy,
    runs_argument,
    strategy_options,
    study_options,
    surface_options,
)

if TYPE_CHECKING:
    from gresp.reports.words import RunRows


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
    open_study: OpenStudy, words: tuple[str, ...], budget: int, as_json: bool, **wishes: Any
) -> None:
    """Let a program do the experiments: propose, run, record, repeat.

    COMMAND runs with no shell, and with each {FACTOR} replaced by its setting. Its last line of
    output gives the responses: numbers in the order of the file's columns, name=value pairs, or a
    JSON object. RUNS is created or resumed, and each result is saved at once.
    """
    from gresp.cli import tool
    from gresp.reports.words import settings_text

    if (wishes["strategy"] == "comax") != (wishes["disaster"] is not None):
        raise click.UsageError("--strategy comax and --disaster VALUE go together.")
    context, printer = click.get_current_context(), output.RowPrinter()
    as_rows = not (as_json or output.on_terminal())

    def show(number: int, run: "RunRows") -> None:
        if as_rows:
            printer.print_columns(*run.table())
        elif not as_json:
            output.say(f"run {number} of {budget}: {settings_text(run[0])}")

    def note(text: str) -> None:
        with context.scope(cleanup=False):  # It may come from another thread.
            output.notices([text])

    study = open_study(exists=None)
    _end_on_hangup()
    try:
        done = study.run(words, budget, env=tool.environment, on_run=show, on_notice=note, **wishes)
    except KeyboardInterrupt:
        output.info("Stopped. The same command resumes from the finished runs.")
        raise
    if as_rows:
        output.notices(done.of_limits)
        output.info(f"{done.remarks[0]} gresp optimize gives the best settings.")
        return
    output.info(done.remarks[0])
    if not as_json:
        output.say()
    output.show(done, as_json)


def _end_on_hangup() -> None:
    """A closed terminal ends the commands too, as SIGTERM does; under nohup all goes on."""
    hangup, terminate = getattr(signal, "SIGHUP", None), signal.getsignal(signal.SIGTERM)
    if hangup and signal.getsignal(hangup) == signal.SIG_DFL and callable(terminate):
        signal.signal(hangup, terminate)
