"""A report as one HTML file, which needs no network and runs no script.

Each panel of a chart is an SVG of its own inside the file, so that panels flow to fit a phone or a
sheet of paper.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from gmbl.errors import GmblError
from gmbl.files import FilePath, check_replaceable, only_over, replacing
from gmbl.reports.sections import Result, Section, html_of
from gmbl.serial import Json, to_json

# Every page starts so, which is how a later one knows that it may take its place.
_OPENING = ("<!DOCTYPE html>", '<html lang="en" data-generator="gmbl">')
_PAGES = only_over("one of our reports", r"\r?\n".join(map(re.escape, _OPENING)).encode())


@dataclass(frozen=True, repr=False)
class Page(Result):
    """`lead` is a line under the title. The `body` shows the `notices` where it sees fit."""

    title: str
    lead: str
    body: Sequence[Section]
    notices: Sequence[str] = ()

    opening: ClassVar[Sequence[str]] = _OPENING

    def __repr__(self) -> str:
        return f"<Page {self.title}>"

    def sections(self) -> Sequence[Section]:
        return [Section(self.title, [self.lead]), *self.body]

    def html(self) -> str:
        """The text of the file."""
        return html_of(self.body, self)

    def save(self, path: FilePath) -> None:
        """Write the page to `path`, which ends in .html. Only an earlier page is replaced."""
        check_page_path(path)
        with replacing(path, _PAGES) as file:
            file.write(self.html().encode())

    def to_json(self) -> Json:
        """Its words and tables, without the charts."""
        body = [
            replace(each, blocks=[b for b in each.blocks if b and type(b).__name__ != "Chart"])
            for each in self.body
        ]
        return to_json(vars(self) | {"body": body})

    def _repr_html_(self) -> str:
        return html_of(self.sections())


def check_page_path(path: FilePath) -> None:
    """Raise unless this is the name of a web page, and no file has it but an earlier report."""
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise GmblError(f"A report is a web page: end the name {os.fspath(path)} in .html.")
    check_replaceable(path, _PAGES)
