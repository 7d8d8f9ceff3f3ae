"""From the words that the user typed to words that click parses in one way only."""

import os

import click

from gmbl.errors import GmblError


class Words:
    def __init__(self) -> None:
        self.options: list[str] = []  # each "--name" or "--name=value"
        self.arguments: list[str] = []
        self.argfiles: list[str] = []

    def for_click(self) -> list[str]:
        return [*self.options, "--", *self.arguments]


def sort_words(ctx: click.Context, words: list[str], within: tuple[str, ...] = ()) -> Words:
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
        return sort_words(ctx, read_argfile(path), (*within, real))
    except click.UsageError as error:
        raise click.UsageError(f"{path}: {error.format_message()}", ctx) from None
