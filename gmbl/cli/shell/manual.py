"""Finding and showing the pages of `man/`."""

import os
import re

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
        click.echo(lead + text, nl=False)


def _typeset(text: str) -> str:
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console()
    console.width = min(console.width, 100)
    with console.capture() as capture:
        console.print(Markdown(text, code_theme="ansi_dark", hyperlinks=False))
    return capture.get()
