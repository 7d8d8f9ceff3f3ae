"""The pages of `man/`, and the commands that explain a tool: `help`, `option` and `completion`."""

import os
import re
from typing import cast

import click

import gmbl
from gmbl.cli.shell import output


def folder() -> str:
    """A wheel carries the pages inside the package; in a checkout they lie beside it."""
    package = os.path.dirname(gmbl.__file__)
    shipped = os.path.join(package, "man")
    return shipped if os.path.isdir(shipped) else os.path.join(os.path.dirname(package), "man")


def _pages() -> dict[str, str]:
    names = sorted(name for name in os.listdir(folder()) if name.endswith(".md"))
    return {name.removesuffix(".md"): os.path.join(folder(), name) for name in names}


def topics(tool: str) -> list[str]:
    """The topics that a tool lists. gresp's pages are `gresp*.md`; all others are gmbl's."""
    names = [name for name in _pages() if name != "README"]
    if tool == "gmbl":
        return [name for name in names if not name.startswith("gresp")]
    own = [name.removeprefix("gresp-") for name in names if name.startswith("gresp")]
    return [*own, "datafile", "gmstring", "kernelml"]


def find_page(tool: str, topic: str) -> str | None:
    """The tool's own page on a topic, or else any. A link's `NAME.md` is a topic too."""
    pages, topic = _pages(), topic.removesuffix(".md")
    return pages.get(f"{tool}-{topic}") or pages.get(topic) or pages.get(topic.removesuffix("s"))


def show_page(path: str, usage: str = "") -> None:
    """Typeset in a pager on a terminal, and the Markdown itself in a pipe."""
    with open(path, encoding="utf-8") as file:
        text = re.sub(r"<!--.*-->\n", "", file.read())
    if "datafiles/" in text:
        from shlex import quote

        samples = quote(os.path.join(os.path.dirname(folder()), "datafiles"))
        title, _, rest = text.partition("\n")
        text = f"{title}\n\nTo run the examples, first get their files: `cp -r {samples} .`\n{rest}"
    lead = usage + "\n\n" if usage else ""
    if output.on_terminal():
        click.echo_via_pager(lead + _typeset(text))
    else:
        output.echo(lead + text, nl=False)


def _typeset(text: str) -> str:
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console()
    console.width = min(console.width, 100)
    with console.capture() as capture:
        console.print(Markdown(text, code_theme="ansi_dark", hyperlinks=False))
    return capture.get()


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
    return [*_commands(ctx), *topics(str(ctx.find_root().command.name))]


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
        output.echo(root.get_help())
        return
    tool, subject = str(root.command.name), subject.lower()
    command, page = _commands(ctx).get(subject), find_page(tool, subject)
    if not (command or page):
        raise unknown("command or topic", subject, _subjects(ctx), f"'{tool} help' lists them.")
    usage = click.Context(command, root, subject).get_help() if command else ""
    if page:
        show_page(page, usage)
    else:
        output.echo(usage)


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
    output.echo(formatter.getvalue(), nl=False)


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
