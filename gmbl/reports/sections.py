"""A result is worded once, as sections. They become the shell's text, or HTML.

Sections hold plain text: `lines_of` spells out control characters, and Jinja2 escapes the rest for
`sections.html`. Help loads this module, so numpy and Jinja2 load only when they are used.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from gmbl.data.text import Cell, plain
from gmbl.reports.text import cell_text, table_lines, wrapped
from gmbl.serial import Json, fields_to_json, to_json

if TYPE_CHECKING:
    from gmbl.plot.chart import Chart

_NUMBER = re.compile(r"[-+<]?\d[\d.,]*(?:e[-+]?\d+)?%?")
_INDENT = "  "
_ROWS_IN_A_NOTEBOOK = 100


@dataclass(frozen=True)
class Notice:
    """A remark that bears on the result, set apart from the paragraphs. In text it is bold."""

    text: str


@dataclass(frozen=True)
class Command:
    """A line to type. It is indented, and never wrapped."""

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
    """Numbers are shown to so many `digits`. Text is shown as it is."""

    names: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    digits: int = 6

    def texts(self) -> list[list[str]]:
        return [[cell_text(cell, self.digits) for cell in row] for row in self.rows]

    def holds_numbers(self) -> list[bool]:
        columns = zip(self.names, *self.texts(), strict=True)
        return [all(map(_NUMBER.fullmatch, filter(None, cells))) for _, *cells in columns]


# A `str` is a paragraph. An empty one is a blank line in text, and nothing in HTML.
# Key figures and charts are pictures, which text leaves out.
Block: TypeAlias = "str | Notice | Command | Table | KeyFigures | Chart"


@dataclass(frozen=True)
class Section:
    """In text, its blocks are indented under its title, unless that is empty."""

    title: str
    blocks: Sequence[Block]


class Result:
    """What a call of either tool returns. A subclass has `notices`, and words its `sections`.

    `str(result)` is what the command prints on standard output, and `notices` are the notes that it
    prints on standard error. A notebook shows both.
    """

    fold: ClassVar[int | None] = None  # the width at which tables are folded, off a terminal

    if TYPE_CHECKING:  # so that a field, an attribute or a property will do

        @property
        def notices(self) -> Sequence[str]: ...

    def sections(self) -> Sequence[Section]:
        raise NotImplementedError

    def to_json(self) -> Json:
        """What the command prints with `--json`: by default, the fields of the dataclass."""
        return fields_to_json(self)

    def text_lines(self, width: int | None = None, bold: Callable[[str], str] = str) -> list[str]:
        """As text for a terminal of this `width`, which marks headings with `bold`."""
        return lines_of(self.sections(), width, self.fold, bold)

    def __str__(self) -> str:
        return "\n".join(self.text_lines())

    def _repr_html_(self) -> str:
        return html_of([*self._notebook_sections(), Section("", list(map(Notice, self.notices)))])

    def _notebook_sections(self) -> Sequence[Section]:
        return self.sections()


class TableResult(Result):
    """A result that is rows. Its command prints them as `str` does, or into a pipe as CSV."""

    def table(self) -> tuple[Sequence[str], Sequence[Sequence[Cell]]]:
        """The names of the columns, and each column's cells."""
        raise NotImplementedError

    def exact_table(self) -> tuple[Sequence[str], Sequence[Sequence[Cell]]]:
        """The same for CSV and JSON, if `table` words some cells for people."""
        return self.table()

    def sections(self) -> Sequence[Section]:
        names, columns = self.table()
        return [Section("", [Table(names, list(zip(*columns, strict=True)))])]

    def to_json(self) -> Json:
        return {"columns": to_json(dict(zip(*self.exact_table(), strict=True)))}

    def _notebook_sections(self) -> Sequence[Section]:
        names, columns = self.table()
        rows = list(zip(*(column[:_ROWS_IN_A_NOTEBOOK] for column in columns), strict=True))
        blocks: list[Block] = [Table(names, rows)]
        if columns and len(rows) < len(columns[0]):
            blocks.append(f"These are the first {len(rows)} of {len(columns[0]):,} rows.")
        return [Section("", blocks)]


def lines_of(
    sections: Sequence[Section],
    width: int | None = None,
    fold: int | None = None,
    bold: Callable[[str], str] = str,
) -> list[str]:
    """With no `width`, as in a pipe, a paragraph is one line and tables are folded at `fold`."""
    lines: list[str] = []
    for section in sections:
        margin = _INDENT if section.title else ""
        own = list(map(bold, wrapped(section.title, width))) if section.title else []
        for block in section.blocks:
            own += _block_lines(block, margin, width, width or fold, bold)
        lines += ["", *own] if lines and own else own
    return lines


def _block_lines(
    block: Block, margin: str, width: int | None, fold: int | None, bold: Callable[[str], str]
) -> Iterator[str]:
    match block:
        case str():
            yield from wrapped(margin + block, width) if block else [""]
        case Notice(text):
            yield from map(bold, wrapped(margin + text, width))
        case Command(text):
            yield margin + _INDENT + plain(text)
        case Table(names, rows, digits):
            lines = table_lines(names, rows, fold and fold - len(margin), digits, bold)
            yield from (line and margin + line for line in lines)


def html_of(sections: Sequence[Section], page: Any = None) -> str:
    """An element for a notebook, or the whole file of a `Page`. Empty sections are left out."""
    import jinja2

    from gmbl import __version__

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gmbl.reports", ""),
        autoescape=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    charts = count()

    def drawn(chart: Chart) -> Any:
        from gmbl.plot.figure import inline_svgs

        return inline_svgs(chart, f"chart{next(charts)}")

    return templates.get_template("sections.html").render(
        sections=sections,
        page=page,
        version=__version__,
        kind_of=lambda block: type(block).__name__,
        drawn=drawn,
    )
