"""A command of either tool: how its words are read, and what surrounds its body."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import click

from gmbl.cli.shell.paths import InputFile, check_files
from gmbl.cli.shell.progress import ShellReporter
from gmbl.cli.shell.words import sort_words
from gmbl.report import reporting_to


def remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    """The callback of options that act around a command and are not passed to it."""
    ctx.meta[str(param.name)] = value


class Command(click.Command):
    """Takes one-dash options, `--argfile`, `--quiet`, and `help` as its first word."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += [
            click.Option(
                ["--quiet"],
                is_flag=True,
                expose_value=False,
                callback=remember,
                help="Show no progress, and do not say how the data were read. Notices stay.",
            ),
            click.Option(
                ["--argfile"],
                type=InputFile(allow_dash=False),
                expose_value=False,
                help="Take options from this file, quoted as in a shell, with # comments.",
            ),
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # completion sees half-typed words
            words = sort_words(ctx, ["--help"] if args[:1] == ["help"] else args)
            ctx.meta.update(argfiles=words.argfiles, options=words.options)
            args = words.for_click()
        ctx.allow_extra_args = True  # so that the message can be ours
        if (extra := super().parse_args(ctx, args)) and not ctx.resilient_parsing:
            if extra[0].endswith(".json") and any(p.name == "model" for p in self.params):
                ctx.fail(f"Unexpected {extra[0]!r}. A model file goes after --model.")
            ctx.fail(
                f"Unexpected {' '.join(extra)!r}. Put a value with spaces in quotes, and repeat "
                "an option for each of its values."
            )
        return extra

    def invoke(self, ctx: click.Context) -> Any:
        check_files(ctx, ctx.meta["argfiles"])
        with ExitStack() as stack:
            if not ctx.meta["quiet"]:
                stack.enter_context(reporting_to(ShellReporter()))
            threads, scheduler = ctx.meta.get("threads"), ctx.meta.get("scheduler")
            if threads or scheduler is not None:
                from gmbl.engine.workers import working_on

                stack.enter_context(working_on(threads=threads, scheduler=scheduler))
            return super().invoke(ctx)


def command(body: Callable[..., None]) -> Command:
    """Use in place of `click.command()`. The docstring is the command's help."""
    return click.command(body.__name__, cls=Command)(body)
