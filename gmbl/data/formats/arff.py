"""Weka's ARFF: a line for each attribute with its name and type, then @data and the rows.

A row is values between commas, or in the sparse form {index value, ...}, where the others are 0.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Growing
from gmbl.data.cells import Notation
from gmbl.data.formats import Request
from gmbl.data.formats.delimited import plain_numbers
from gmbl.data.formats.records import Lines, open_lines
from gmbl.data.table import MAX_COLUMNS, Collector, Origin, Stored, Table
from gmbl.data.text import Dialect, count, guard, quoted, tidy
from gmbl.errors import GmblError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_VALUE = re.compile(rf"\s*({_QUOTED}|[^,%]*)\s*(,|%|$)")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|(\w+))")
_NUMERIC = ("numeric", "real", "integer")
_CELLS_AT_A_TIME = 50_000

Line = tuple[int, str]


class Attribute(NamedTuple):
    name: str
    type: str
    levels: list[str]


def read(request: Request) -> Table:
    with open_lines(request.path, request.encoding) as lines:
        content = _content(lines)
        attributes = _attributes(content, lines.name)
        numbers = Growing(np.empty(0, np.int32))
        collectors = [Collector(attribute.levels) for attribute in attributes]
        while block := list(islice(content, 1 + _CELLS_AT_A_TIME // len(attributes))):
            numbers.append([number for number, _ in block])
            rows = [_row(text, attributes, f"{lines.name}, line {n}") for n, text in block]
            for attribute, collector, cells in zip(
                attributes, collectors, zip(*rows, strict=True), strict=True
            ):
                if attribute.type in _NUMERIC:
                    collector.add_mixed(plain_numbers(cells, "."), cells)
                else:
                    collector.add_words(cells)
    table = Table(
        [attribute.name for attribute in attributes],
        [
            _typed(c.stored(), attribute)
            for c, attribute in zip(collectors, attributes, strict=True)
        ],
        Origin(lines.name, numbers.array, Notation(decimal=".")),
        Dialect(encoding=request.encoding),
        obstacle="it is an ARFF file",
    )
    for column, attribute in zip(table.columns, attributes, strict=True):
        if attribute.levels:
            declared = {*attribute.levels, "?"}
            strays = np.array([word not in declared for word in column.stored.words])
            fault = "is not among the levels of its @attribute line. Add it, or correct the cell."
            column.refuse(column.stored.word_rows(strays), fault)
    return table


def _content(lines: Lines) -> Iterator[Line]:
    while block := lines.block(1 << 18):
        for number, line in enumerate(block, lines.count - len(block) + 1):
            if (text := line.strip()) and text[0] != "%":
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
        levels = [] if found[3] else _values(found[2])
        attributes.append(Attribute(tidy(_unquoted(found[1])), (found[3] or "").lower(), levels))
    raise GmblError(f"{source} has no @data line. An ARFF file has one above its rows.")


def _row(text: str, attributes: list[Attribute], where: str) -> list[str]:
    cells = _sparse_row(text, attributes, where) if text[0] == "{" else _values(text)
    if len(cells) != len(attributes):
        raise GmblError(
            f"{where}: the row has {count(len(cells), 'value')}, but the file has "
            f"{count(len(attributes), 'attribute')}. Give one for each, with ? if it is unknown."
        )
    return cells


def _sparse_row(text: str, attributes: list[Attribute], where: str) -> list[str]:
    cells = [attribute.levels[0] if attribute.levels else "0" for attribute in attributes]
    pair = rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,{{}}\s]+)\s*,?"
    if not re.fullmatch(rf"\{{(?>{pair})*\s*\}}\s*(?:%.*)?", text):
        raise GmblError(f"{where}: a sparse row must look like {{0 1.5, 3 red}}. Correct the line.")
    for index, value in re.findall(pair, text[1 : text.rindex("}")]):
        if int(index) >= len(cells):
            raise GmblError(f"{where}: there is no attribute {index}. They count from 0.")
        cells[int(index)] = _cell(value)
    return cells


def _values(text: str) -> list[str]:
    """Between commas, or in a line with none between tabs or spaces, up to any comment."""
    if "," not in text:
        return [
            _cell(word) for word in re.findall(rf"{_QUOTED}|%.*|[^\s%]+", text) if word[0] != "%"
        ]
    cells, position = [], 0
    while found := _VALUE.match(text, position):
        cells.append(_cell(found[1].strip()))
        if found[2] != ",":
            break
        position = found.end()
    return cells


def _cell(word: str) -> str:
    """Only a bare ? is missing, so a level such as NA is guarded."""
    return word if word == "?" or word[-1:].isdigit() else guard(_unquoted(word).strip())


def _unquoted(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return re.sub(r"\\(.)", lambda found: " " if found[1] in "nrt" else found[1], word[1:-1])


def _typed(stored: Stored, attribute: Attribute) -> Stored:
    return stored._replace(kind="text", is_ordered=True) if attribute.levels else stored
