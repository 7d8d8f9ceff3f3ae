"""A report as one HTML file, which needs no network and runs no script.

A `Page` holds plain text, which `page.html` lays out and Jinja2 escapes. Each panel of a chart is
an SVG of its own inside the file, so that panels flow to fit a phone or a sheet of paper.

Commands describe their pages with these types, so numpy and Jinja2 load only when one is written.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, TypeAlias

from gmbl.data.text import plain
from gmbl.errors import GmblError
from gmbl.files import FilePath, check_replaceable, only_over, replacing

if TYPE_CHECKING:
    from gmbl.plot.chart import Chart

# Every page starts so, which is how a later one knows that it may take its place.
_OPENING = '<!DOCTYPE html>\n<html lang="en" data-generator="gmbl">'
_PAGES = only_over("one of our reports", re.escape(_OPENING).replace("\\\n", r"\r?\n").encode())
_NUMBER = re.compile(r"[-+<]?\d[\d.,]*(?:e[-+]?\d+)?%?")


@dataclass(frozen=True)
class Notice:
    """A remark that bears on the result, set apart from the paragraphs."""

    text: str


@dataclass(frozen=True)
class KeyFigure:
    """A number in large type, with its name above and what it means below."""

    name: str
    value: str
    meaning: str = ""


@dataclass(frozen=True)
class KeyFigures:
    figures: Sequence[KeyFigure]


@dataclass(frozen=True)
class Table:
    """Cells are text, with numbers as they are to be shown."""

    names: Sequence[str]
    rows: Sequence[Sequence[str]]

    def holds_numbers(self, column: int) -> bool:
        return all(_NUMBER.fullmatch(row[column]) for row in self.rows if row[column])


Block: TypeAlias = "str | Notice | KeyFigures | Table | Chart"  # a `str` is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """`lead` is a line under the title. Empty paragraphs and sections are left out."""

    title: str
    lead: str
    sections: Sequence[Section]


def check_page_path(path: FilePath) -> None:
    """Raise unless this is the name of a web page, and no file has it but an earlier report."""
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise GmblError(f"A report is a web page: end the name {os.fspath(path)} in .html.")
    check_replaceable(path, _PAGES)


def write_page(page: Page, path: FilePath) -> None:
    text = page_html(page)
    check_page_path(path)
    with replacing(path, _PAGES) as file:
        file.write(text.encode())


def page_html(page: Page) -> str:
    import jinja2

    from gmbl import __version__
    from gmbl.plot.figure import inline_svgs

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gmbl.plot", ""),
        autoescape=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    charts = count()
    return templates.get_template("page.html").render(
        opening=_OPENING,
        page=page,
        version=__version__,
        kind_of=lambda block: type(block).__name__,
        drawn=lambda chart: inline_svgs(chart, f"chart{next(charts)}"),
    )
