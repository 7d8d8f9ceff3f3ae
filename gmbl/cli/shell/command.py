"""A command of either tool: how its words are read, and what surrounds its body.

The words that the user typed are first rewritten into words that click parses in one way only.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import click

from gmbl.cli.shell.output import ShellReporter, printing
from gmbl.cli.shell.parameters import InputFile, check_files, remember
from gmbl.errors import GmblError
from gmbl.report import reporting_to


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
            words = _sort_words(ctx, ["--help"] if args[:1] == ["help"] else args)
            ctx.meta.update(argfiles=words.argfiles, options=words.options)
            args = words.for_click()
        ctx.allow_extra_args = True  # so that the message can be ours
        with printing():  # of --help
            extra = super().parse_args(ctx, args)
        if extra and not ctx.resilient_parsing:
            if extra[0].endswith((".json", ".gmbl")) and any(
                p.name == "model" for p in self.params
            ):
                ctx.fail(f"Unexpected {extra[0]!r}. A model file goes after --model.")
            if os.path.isfile(extra[0]) and any(p.name == "queries" for p in self.params):
                ctx.fail(f"Unexpected {extra[0]!r}. A file of queries goes after --queries.")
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
                from gmbl.engine.runtime.workers import working_on

                stack.enter_context(working_on(threads=threads, scheduler=scheduler))
            return super().invoke(ctx)


def command(body: Callable[..., None]) -> Command:
    """Use in place of `click.command()`. The docstring is the command's help."""
    return click.command(body.__name__, cls=Command)(body)


class Words:
    def __init__(self) -> None:
        self.options: list[str] = []  # each "--name" or "--name=value"
        self.arguments: list[str] = []
        self.argfiles: list[str] = []

    def for_click(self) -> list[str]:
        return [*self.options, "--", *self.arguments]


def _sort_words(ctx: click.Context, words: list[str], within: tuple[str, ...] = ()) -> Words:
    """Give long options two dashes and expand `--argfile`; values and words after `--` stay.

    An argfile's options go first, so that the command line has the last word.
    """
    known = {
        name: param
        for param in ctx.command.get_params(ctx)
        if isinstance(param, click.Option)
        for name in (*param.opts, *param.secondary_opts)
    }
    found, typed = Words(), []
    rest = iter(words)
    for word in rest:
        if word == "--":
            found.arguments += rest
        elif word == "-" or not word.startswith("-"):
            found.arguments.append(word)
        else:
            name, equals, value = word.partition("=")
            name = _long_form(name)
            if name not in known:
                raise click.NoSuchOption(word.partition("=")[0], possibilities=known, ctx=ctx)
            if not equals and not (known[name].is_flag or known[name].count):
                value, equals = _value_of(ctx, name, next(rest, None), set(known)), "="
            if name == "--argfile":
                inner = _sort_argfile(ctx, value, within)
                found.options += inner.options
                found.arguments += inner.arguments
                found.argfiles += [value, *inner.argfiles]
            else:
                typed.append(name + equals + value)
    found.options += typed
    return found


def _long_form(name: str) -> str:
    if name == "-h":
        return "--help"
    return name if name.startswith("--") else "-" + name


def _value_of(ctx: click.Context, name: str, word: str | None, known: set[str]) -> str:
    # `--save --json` is a forgotten value, not a file called "--json".
    if word is None or word in known:
        raise click.BadOptionUsage(name, f"Option '{name}' needs a value.", ctx)
    return word


def _sort_argfile(ctx: click.Context, path: str, within: tuple[str, ...]) -> Words:
    from gmbl.argfile import read_argfile

    real = os.path.realpath(path)
    if real in within:
        raise GmblError(f"{path} includes itself. Remove its --argfile line.")
    try:
        return _sort_words(ctx, read_argfile(path), (*within, real))
    except click.UsageError as error:
        raise click.UsageError(f"{path}: {error.format_message()}", ctx) from None
