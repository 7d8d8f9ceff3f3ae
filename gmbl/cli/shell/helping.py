"""The commands that explain a tool: `help`, `option` and `completion`."""

from typing import cast

import click

from gmbl.cli.shell import manual


def _commands(ctx: click.Context) -> dict[str, click.Command]:
    tool = cast(click.Group, ctx.find_root().command)
    return {name: c for name in tool.list_commands(ctx) if (c := tool.get_command(ctx, name))}


def _options(ctx: click.Context) -> dict[str, dict[str, click.Option]]:
    """Each option's name, then the commands that take it."""
    options: dict[str, dict[str, click.Option]] = {}
    for name, command in _commands(ctx).items():
        for param in command.params:
            if isinstance(param, click.Option):
                options.setdefault(param.opts[0].lstrip("-"), {})[name] = param
    return dict(sorted(options.items()))


def _subjects(ctx: click.Context) -> list[str]:
    return [*_commands(ctx), *manual.topics(str(ctx.find_root().command.name))]


def unknown(kind: str, word: str, known: list[str], remedy: str) -> click.UsageError:
    from difflib import get_close_matches

    guess = "".join(f" Did you mean '{near}'?" for near in get_close_matches(word, known, 1))
    return click.UsageError(f"There is no {kind} '{word}'.{guess} {remedy}")


@click.command("help")
@click.argument(
    "subject",
    metavar="[COMMAND|TOPIC]",
    required=False,
    shell_complete=lambda ctx, _, start: [s for s in _subjects(ctx) if s.startswith(start)],
)
@click.pass_context
def help_command(ctx: click.Context, subject: str | None) -> None:
    """Show a command's options, or a page of the manual."""
    root = ctx.find_root()
    if subject is None:
        click.echo(root.get_help())
        return
    tool, subject = str(root.command.name), subject.lower()
    command, page = _commands(ctx).get(subject), manual.find_page(tool, subject)
    if not (command or page):
        raise unknown("command or topic", subject, _subjects(ctx), f"'{tool} help' lists them.")
    usage = click.Context(command, root, subject).get_help() if command else ""
    if page:
        manual.show_page(page, usage)
    else:
        click.echo(usage)


@click.command("option", context_settings={"ignore_unknown_options": True})
@click.argument(
    "name",
    metavar="[list|NAME]",
    default="list",
    shell_complete=lambda ctx, _, start: [s for s in _options(ctx) if s.startswith(start)],
)
@click.pass_context
def option_command(ctx: click.Context, name: str) -> None:
    """List all options, or explain one."""
    options, name = _options(ctx), name.lstrip("-").lower()
    formatter = ctx.make_formatter()
    if name == "list":
        formatter.write_dl([row for uses in options.values() for row in _meanings(ctx, uses)])
    elif name in options:
        for usage, meaning in _meanings(ctx, options[name]):
            formatter.write(usage + "\n")
            with formatter.indentation():
                formatter.write_text(meaning)
    else:
        remedy = f"'{ctx.find_root().command.name} option list' lists them."
        raise unknown("option", name, list(options), remedy)
    click.echo(formatter.getvalue(), nl=False)


def _meanings(ctx: click.Context, uses: dict[str, click.Option]) -> list[tuple[str, str]]:
    """One entry for each distinct help text of an option, with the commands that it is for."""
    takers: dict[tuple[str, str], list[str]] = {}
    for command, option in uses.items():
        if record := option.get_help_record(ctx):
            takers.setdefault(record, []).append(command)
    return [(usage, f"{text} For {', '.join(names)}.") for (usage, text), names in takers.items()]


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete with Tab.

    Save it, and source that file from ~/.bashrc, ~/.zshrc or config.fish.
    """
    from click.shell_completion import shell_complete

    tool = ctx.find_root().command
    name = str(tool.name)
    shell_complete(tool, {}, name, f"_{name.upper()}_COMPLETE", f"{shell}_source")


HELPERS = {c.name: c for c in (help_command, option_command, completion_command)}
