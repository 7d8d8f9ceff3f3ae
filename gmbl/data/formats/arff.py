"""Weka's ARFF: a line for each attribute with its name and type, then @data and the rows.

A row is values between commas, or in the sparse form {index value, ...}, where the others are 0.
Its weight may follow in braces. Only a bare ? is missing, and % starts a comment.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Growing
from gmbl.data.cells import Notation
from gmbl.data.formats import Request
from gmbl.data.formats.delimited import plain_numbers
from gmbl.data.formats.records import Lines, open_lines
from gmbl.data.table import MAX_COLUMNS, Collector, Column, Origin, Stored, Table
from gmbl.data.text import Dialect, count, quoted, tidy
from gmbl.data.typed import as_category, as_text, split_cells
from gmbl.errors import GmblError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_UNCOMMENTED = re.compile(rf"(?:(?<!\w)(?:{_QUOTED})|[^%])*+")
_VALUE = re.compile(rf"\s*({_QUOTED}|[^,]*)\s*(,|$)")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|(\w+)\s*(.*))")
_WEIGHT = re.compile(r"\{\s*([^\s{}]+)\s*\}")
_NUMERIC = ("numeric", "real", "integer")
_CELLS_AT_A_TIME = 50_000
# The letters of Java's SimpleDateFormat, as strptime has them. Longer runs are like the longest.
_DIRECTIVES = {
    **{"y": "%Y", "yy": "%y", "yyy": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d"},
    **{"D": "%j", "E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S"},
    **{"S": "%f", "z": "%Z", "Z": "%z", "X": "%z"},
}
_LAST_SHORT_YEAR = 2045  # Java's is 20 years from today, but results must not depend on the day.

Line = tuple[int, str]


class Attribute(NamedTuple):
    name: str
    type: str
    levels: Sequence[str] = ()
    date_format: str = ""


_WEIGHTS = Attribute("instance weight", "numeric")


def read(request: Request) -> Table:
    with open_lines(request.path, request.encoding) as lines:
        content = _content(lines)
        declared = _attributes(content, lines.name)
        attributes, numbers = [*declared, _WEIGHTS], Growing(np.empty(0, np.int32))
        collectors = [Collector(attribute.levels) for attribute in attributes]
        while block := list(islice(content, 1 + _CELLS_AT_A_TIME // len(attributes))):
            numbers.append([number for number, _ in block])
            rows = [_row(text, declared, f"{lines.name}, line {n}") for n, text in block]
            for attribute, collector, cells in zip(
                attributes, collectors, zip(*rows, strict=True), strict=True
            ):
                _gather(collector, cells, attribute)
    stored = list(map(_typed, collectors, attributes))
    has_weights = request.expected is None and (stored[-1].values != 1).any()
    attributes = attributes if has_weights else declared
    table = Table(
        [attribute.name for attribute in attributes],
        stored[: len(attributes)],
        Origin(lines.name, numbers.array, Notation(decimal="."), has_nulls=True),
        Dialect(encoding=request.encoding),
        obstacle="it is an ARFF file",
        weight=_WEIGHTS.name if has_weights else None,
    )
    for column, attribute in zip(table.columns, attributes, strict=True):
        _refuse_undeclared(column, attribute)
    return table


def _content(lines: Lines) -> Iterator[Line]:
    while block := lines.block(1 << 18):
        for number, line in enumerate(block, lines.count - len(block) + 1):
            if "%" in line and (found := _UNCOMMENTED.match(line)):
                line = found[0]
            if text := line.strip():
                yield number, text


def _attributes(content: Iterator[Line], source: str) -> list[Attribute]:
    attributes: list[Attribute] = []
    for number, text in content:
        if attributes and text.lower().startswith("@data"):
            return attributes
        if text.lower().startswith("@relation"):
            continue
        where, found = f"{source}, line {number}", _ATTRIBUTE.match(text)
        if not found or (found[3] and found[3].lower() not in (*_NUMERIC, "string", "date")):
            raise GmblError(
                f"{where}: {quoted(text)} is no @attribute of numbers, levels, text or dates. "
                "Correct the line, or if the file is no ARFF, end its name in .csv."
            )
        if len(attributes) == MAX_COLUMNS:
            raise GmblError(f"{source} has more columns than the limit of {MAX_COLUMNS:,}.")
        name, kind = tidy(_unquoted(found[1])), (found[3] or "").lower()
        levels = [] if kind else _values(found[2])
        date_format = _unquoted(found[4]) if kind == "date" else ""
        attributes.append(Attribute(name, kind, levels, date_format))
    raise GmblError(f"{source} has no @data line. An ARFF file has one above its rows.")


def _row(text: str, attributes: list[Attribute], where: str) -> list[str]:
    """The cells, and then the weight."""
    weight, start = "1", text.rfind("{")
    if start > 0 and (found := _WEIGHT.fullmatch(text, start)):
        text, weight = text[:start].rstrip().removesuffix(",").rstrip(), found[1]
    cells = _sparse_row(text, attributes, where) if text[:1] == "{" else _values(text)
    if len(cells) != len(attributes):
        raise GmblError(
            f"{where}: the row has {count(len(cells), 'value')}, but the file has "
            f"{count(len(attributes), 'attribute')}. Give one for each, with ? if it is unknown."
        )
    return [*cells, weight]


def _sparse_row(text: str, attributes: list[Attribute], where: str) -> list[str]:
    cells = [
        a.levels[0] if a.levels else "1970-01-01" if a.type == "date" else "0" for a in attributes
    ]
    pair = rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,{{}}\s]+)\s*,?"
    if not re.fullmatch(rf"\{{(?>{pair})*\s*\}}", text):
        raise GmblError(f"{where}: a sparse row must look like {{0 1.5, 3 red}}. Correct the line.")
    for index, value in re.findall(pair, text[1:-1]):
        if int(index) >= len(cells):
            raise GmblError(f"{where}: there is no attribute {index}. They count from 0.")
        cells[int(index)] = _cell(value)
    return cells


def _values(text: str) -> list[str]:
    """Between commas, or in a line with none outside quotes between tabs or spaces."""
    if "," not in (re.sub(_QUOTED, "", text) if "'" in text or '"' in text else text):
        return [_cell(word) for word in re.findall(rf"{_QUOTED}|\S+", text)]
    cells, position = [], 0
    while found := _VALUE.match(text, position):
        cells.append(_cell(found[1].strip()))
        if found[2] != ",":
            break
        position = found.end()
    return cells


def _cell(word: str) -> str:
    return "" if word == "?" else _unquoted(word).strip()


def _unquoted(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return re.sub(r"\\(.)", lambda found: " " if found[1] in "nrt" else found[1], word[1:-1])


def _gather(collector: Collector, cells: Sequence[str], attribute: Attribute) -> None:
    if attribute.type in _NUMERIC:
        collector.add_mixed(plain_numbers(cells, "."), cells)
    elif attribute.date_format:
        pattern = re.sub(r"'[^']*'|([A-Za-z])\1*|%", _directive, attribute.date_format)
        collector.add_mixed(*split_cells([_date(cell, pattern) for cell in cells], attribute.name))
    else:
        collector.add_words(cells)


def _directive(found: re.Match[str]) -> str:
    text = found[0]
    if not found[1]:
        return (text.strip("'") or "'").replace("%", "%%")
    runs = (text[:length] for length in range(len(text), 0, -1))
    return next((_DIRECTIVES[run] for run in runs if run in _DIRECTIVES), text)


def _date(cell: str, pattern: str) -> object:
    """A cell that does not fit the pattern stays as it is."""
    try:
        moment = datetime.strptime(cell, pattern)
    except (ValueError, re.error):
        return cell
    if not re.search("%[Yy]", pattern):
        return moment.replace(year=1970)
    if "%y" in pattern and moment.year > _LAST_SHORT_YEAR:
        return moment.replace(year=moment.year - 100)
    return moment


def _typed(collector: Collector, attribute: Attribute) -> Stored:
    stored = collector.stored()
    if attribute.levels:
        return as_category(stored)._replace(is_ordered=True)
    return as_text(stored) if attribute.type == "string" else stored


def _refuse_undeclared(column: Column, attribute: Attribute) -> None:
    words = column.stored.words
    if attribute.levels:
        declared = {*attribute.levels, ""}
        strays = [word not in declared for word in words]
        fault = "is not among the levels of its @attribute line. Add it, or correct the cell."
    elif attribute.type == "date":  # Any other reading of it would be a guess.
        strays = [not re.match(r"$|\d{4}-\d\d-\d\d", word) for word in words]
        form = attribute.date_format or "yyyy-MM-dd'T'HH:mm:ss"
        fault = f"is no date of the form {quoted(form)}. Correct it, or its @attribute line."
    else:
        return
    column.refuse(column.stored.word_rows(np.array(strays, bool)), fault)
