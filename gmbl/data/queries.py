"""Queries from the command line, a file or a pipe, in batches of bounded size.

A fault in a file is an error. A pipe may have a controller at its other end, which waits for an
answer to each line: there a blank or bad line is a batch of its own, and reading goes on.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.cells import Notation, meaning
from gmbl.data.coding import are_words, code_queries
from gmbl.data.dataset import Dataset
from gmbl.data.formats import Request
from gmbl.data.formats.delimited import Gatherer, Reader, refuse_non_table
from gmbl.data.formats.records import Lines, open_lines, split_records
from gmbl.data.formats.sniff import Layout, find_layout, is_content
from gmbl.data.frames import queries_table
from gmbl.data.plain_rows import PlainLines
from gmbl.data.read import read_other_format
from gmbl.data.roles import all_names, match_inputs, own_columns
from gmbl.data.schema import Input, Schema
from gmbl.data.summary import chosen_readings, dropped_units, near_twins
from gmbl.data.table import Collector, Origin, Table
from gmbl.data.text import CSV, WHITE_SPACE, Cell, find_name, quoted, tidy
from gmbl.errors import GmblError
from gmbl.files import FilePath

Used = Sequence[bool] | None


_ROWS_AT_A_TIME = 20_000
_FEW_LINES = 50  # that are read sooner one by one than as a table


@dataclass
class Batch:
    """Queries: `x` for the model, and `names` and `columns` to print beside its answers."""

    names: list[str]
    columns: list[list[Cell]]
    x: Floats
    notices: Sequence[str] = ()
    blanks: int = 0  # In place of queries: lines of a pipe that are due an empty answer.
    fault: str = ""  # Why such a line could not be read.

    def __len__(self) -> int:
        return len(self.x)

    def echo(self) -> tuple[list[str], list[list[Cell]]]:
        return self.names, self.columns


def from_file(
    path: FilePath,
    schema: Schema,
    used: Used = None,
    encoding: str = "utf-8",
    decimal: str = ".",
    sheet: str | None = None,
    usual_sheet: str | None = None,
) -> Iterator[Batch]:
    """At least one batch. From a pipe, the lines that have arrived are never held back.

    `decimal` is the datafile's decimal mark, and `usual_sheet` its sheet.
    """
    whole = read_other_format(Request(path, encoding, sheet, usual_sheet, all_names(schema)))
    if whole is not None:
        yield from _from_tables(iter([whole]), schema, used, ".")
        return
    with open_lines(path, encoding, eager=True) as lines:
        if lines.live:
            yield from _Pipe(lines, schema, used, decimal).batches()
        else:
            yield from _from_tables(Reader(lines, all_names(schema)).parts(), schema, used, decimal)


def beside(
    data: Dataset, path: FilePath, used: Used, encoding: str | None = None, sheet: str | None = None
) -> Iterator[Batch]:
    """`from_file`, for a file that is by default spelt as that of the `data`."""
    dialect, usual = (CSV, None) if data.table is None else (data.table.dialect, data.table.sheet)
    encoding = encoding or dialect.encoding
    return from_file(path, data.schema, used, encoding, dialect.decimal, sheet, usual)


def echo_of(queries: Any, schema: Schema, used: Used) -> tuple[list[str], list[list[Cell]]]:
    """The names and cells of the lists, arrays, dicts or frames that `Dataset.encode` takes."""
    table = queries_table(schema, queries, "the queries")
    return joined(_Form(table, schema, used, ".").batches(table)).echo()


def joined(batches: Iterable[Batch]) -> Batch:
    """As one. There is at least one, and a line that could not be read is an error."""
    parts = list(batches)
    for part in parts:
        if part.fault:
            raise GmblError(part.fault)
    cells = zip(*(part.columns for part in parts), strict=True)
    columns = [list(chain.from_iterable(column)) for column in cells]
    return replace(parts[0], columns=columns, x=np.concatenate([part.x for part in parts]))


def _from_tables(
    tables: Iterator[Table], schema: Schema, used: Used, decimal: str
) -> Iterator[Batch]:
    first = next(tables)
    if not first.columns:
        yield from from_texts([], schema)
        return
    form = _Form(first, schema, used, decimal)
    for table in chain([first], filter(len, tables)):
        yield from form.batches(table)


class _Form:
    """Which columns of a table of queries are the inputs, and which are printed."""

    def __init__(self, table: Table, schema: Schema, used: Used, decimal: str) -> None:
        if decimal == "," and (only := _only_input(schema)):
            _refuse_split_decimals(table, only.name)
        self._schema = schema
        self._positions = match_inputs(table, schema, used, whole_rows=True)
        self.names = _names(table, self._positions, schema)
        stale = own_columns(table, [y.name for y in schema.outputs]) - set(self._positions)
        self._shown = [position for position in range(len(self.names)) if position not in stale]
        self._shown_names = [self.names[position] for position in self._shown]
        parts = zip(self._positions, schema.inputs, strict=True)
        self._as_text = {position for position, part in parts if are_words(part.levels)}
        self._said: set[str] = set()
        self._has_rows = False
        self._plain: PlainLines | None = None
        if table.origin.notation.is_live and not any(c.stored.unit for c in table.columns):
            width, notation = len(self.names), table.origin.notation
            self._plain = PlainLines(schema.inputs, self._positions, width, notation)

    def plain_batch(self, lines: list[str]) -> Batch | None:
        """The short path, for a few lines of a pipe after its first."""
        if not (self._plain and self._has_rows and 0 < len(lines) <= _FEW_LINES):
            return None
        rows = [row for line in lines if (row := self._plain.read(line))]
        if len(rows) < len(lines):
            return None
        columns = [[cells[position] for cells, _ in rows] for position in self._shown]
        return Batch(self._shown_names, columns, np.array([x for _, x in rows], np.float64))

    def batches(self, table: Table) -> Iterator[Batch]:
        x = code_queries(table, self._positions, self._schema)
        notices = self._new_notices(table)
        for start in range(0, max(len(x), 1), _ROWS_AT_A_TIME):
            rows = np.arange(start, min(start + _ROWS_AT_A_TIME, len(x)))
            yield Batch(
                self._shown_names,
                [table.columns[p].cells(rows, verbatim=p in self._as_text) for p in self._shown],
                x[rows],
                notices,
            )

    def _new_notices(self, table: Table) -> list[str]:
        found = [*table.notices, *_number_notices(table, self._positions, self._schema)]
        if not self._has_rows:  # This takes as long as there are levels, so it is done only once.
            found += _level_notices(table, self._positions, self._schema)
        if table.origin.notation.is_live:
            found += _learned_from_lines(table)
        new = [notice for notice in found if notice not in self._said]
        self._said.update(new)
        self._has_rows = self._has_rows or len(table) > 0
        return new


class _Pipe:
    """The header, or else the first line that can be read, gives the form of all later lines."""

    def __init__(self, lines: Lines, schema: Schema, used: Used, decimal: str) -> None:
        self._lines, self._schema, self._used, self._decimal = lines, schema, used, decimal
        self._comments: deque[str] = deque(maxlen=100)  # They may be settings, or a header.
        self._reading: tuple[Gatherer, _Form, Layout] | None = None
        self._names: list[str] | None = None  # Those of the first batch, which all must have.

    def batches(self) -> Iterator[Batch]:
        while block := self._lines.block(1 << 18):
            first = self._lines.count - len(block) + 1
            if first == 1:
                refuse_non_table(self._lines, block)
            for batch in self._read(block, first) if self._reading else self._begin(block, first):
                yield self._aligned(batch)
        if self._names is None:
            yield from from_texts([], self._schema)

    def _begin(self, block: list[str], first: int) -> Iterator[Batch]:
        with suppress(GmblError):  # Titles can be told only from the lines that came with them.
            layout = self._layout(block)
            if any(map(is_content, block)) and self._is_header(layout, layout.start < len(block)):
                return self._after_header(layout, block[layout.start :], first + layout.start)
        return self._line_by_line(block, first)

    def _line_by_line(self, block: list[str], first: int) -> Iterator[Batch]:
        for index, line in enumerate(block):
            if self._reading:
                yield from self._read(block[index:], first + index)
                return
            if line.strip() and not is_content(line):
                self._comments.append(line)
            else:
                yield from (
                    self._first_query(line, first + index) if line.strip() else [self._blank()]
                )

    def _first_query(self, line: str, number: int) -> Iterable[Batch]:
        try:
            layout = self._layout([line])
            if self._is_header(layout, has_rows=False):
                return self._after_header(layout, [line][layout.start :], number + layout.start)
            layout = layout._replace(names=[""] * len(layout.names), notices=[])
            rows = Gatherer(self._lines, layout, keeps_empty=True)
            table = self._table(rows, [line], number)
            form = _Form(table, self._schema, self._used, self._decimal)
            batches = list(form.batches(table))
        except GmblError as error:
            return [self._blank(str(error))]
        self._reading = rows, form, layout
        return batches

    def _layout(self, block: list[str]) -> Layout:
        """With `start` counted from the block."""
        layout = find_layout(self._lines.name, [*self._comments, *block], all_names(self._schema))
        layout.notation.is_live = True
        return layout._replace(start=max(layout.start - len(self._comments), 0))

    def _is_header(self, layout: Layout, has_rows: bool) -> bool:
        """A line of words that names no column is a bad line, unless the data have no names."""
        known = all_names(self._schema)
        is_unnamed = known[:1] == ["x1"] and has_rows and any(layout.names)
        return is_unnamed or any(find_name(known, name) is not None for name in layout.names)

    def _after_header(self, layout: Layout, block: list[str], first: int) -> Iterator[Batch]:
        """A header that lacks an input is an error, as no line below it could be read."""
        rows = Gatherer(self._lines, layout, keeps_empty=True)
        table = rows.part([], first)
        form = _Form(table, self._schema, self._used, self._decimal)
        self._reading = rows, form, layout
        yield from form.batches(table)
        yield from self._read(block, first)

    def _read(self, block: list[str], first: int) -> Iterator[Batch]:
        assert self._reading
        if batch := self._reading[1].plain_batch(block):
            yield batch
            return
        spaces = " " if self._reading[2].notation.separator == "\t" else " \t"
        for is_blank, run in groupby(block, lambda line: not line.strip(spaces)):
            lines = list(run)
            yield from [self._blank(count=len(lines))] if is_blank else self._halves(lines, first)
            first += len(lines)

    def _halves(self, block: list[str], first: int) -> list[Batch]:
        """The lines at once, or if that fails each half of them, down to the bad ones."""
        assert self._reading
        rows, form, layout = self._reading
        try:
            table = self._table(rows, block, first)
            return list(form.batches(table)) if len(table) else []
        except GmblError as error:
            records = list(split_records(block, first, layout.notation.separator))
            if len(records) > 1:
                half = records[len(records) // 2].line - first
                return self._halves(block[:half], first) + self._halves(block[half:], first + half)
            cells = [tidy(cell).casefold() for record in records for cell in record.cells]
            is_header = cells == [name.casefold() for name in form.names]
            return [] if is_header or not any(map(is_content, block)) else [self._blank(str(error))]

    def _table(self, rows: Gatherer, block: list[str], first: int) -> Table:
        if re.search("[\udc80-\udcff]", "".join(block)):
            raise GmblError(
                f"{self._lines.name}, line {first}: this is not {self._lines.encoding} text. Name "
                "its encoding, as in --encoding cp1252."
            )
        return rows.part(block, first)

    def _blank(self, fault: str = "", count: int = 1) -> Batch:
        return replace(next(from_texts([], self._schema)), blanks=count, fault=fault)

    def _aligned(self, batch: Batch) -> Batch:
        self._names = self._names or batch.names
        if batch.names == self._names:
            return batch
        given = dict(zip(map(str.casefold, batch.names), batch.columns, strict=True))
        columns = [given.get(name.casefold(), [None] * len(batch)) for name in self._names]
        return replace(batch, names=self._names, columns=columns)


def from_texts(texts: Sequence[str], schema: Schema, used: Used = None) -> Iterator[Batch]:
    """One batch of the inputs in texts such as "1 2 red", "1,2,red" or "a=1 b=2 color=red"."""
    columns: list[list[Cell]] = [[] for _ in schema.inputs]
    x = np.empty((len(texts), len(schema.inputs)))
    notices: dict[str, None] = {}
    for row, text in enumerate(texts):
        table = _one_query(text, schema)
        positions = match_inputs(table, schema, used)
        x[row] = code_queries(table, positions, schema)[0]
        for cells, p, part in zip(columns, positions, schema.inputs, strict=True):
            cells += (
                [None] if p is None else table.columns[p].cells(verbatim=are_words(part.levels))
            )
        for find in (_number_notices, _level_notices):
            notices |= dict.fromkeys(find(table, positions, schema))
    blank = schema.blank_inputs(used)
    shown = {
        part.name: cells
        for part, cells in zip(schema.inputs, columns, strict=True)
        if not (part.sparse or part.name in blank) or any(cell is not None for cell in cells)
    }
    yield Batch(list(shown), list(shown.values()), x, list(notices))


def _only_input(schema: Schema) -> Input | None:
    """The input whose value is a whole query, if there is one."""
    required = [part for part in schema.inputs if not part.sparse]
    return required[0] if len(required) == 1 else None


def _one_query(text: str, schema: Schema) -> Table:
    source = f"--query {quoted(text)}"
    cells = _split_query(text, source, schema)
    pairs = [cell.partition("=") for cell in cells]
    names = [""] * len(cells)
    if all(sign for _, sign, _ in pairs) and any(
        find_name(all_names(schema), name) is not None for name, _, _ in pairs
    ):
        names, cells = [tidy(name) for name, _, _ in pairs], [value for _, _, value in pairs]
    collectors = [Collector() for _ in cells]
    for collector, cell in zip(collectors, cells, strict=True):
        collector.add_words([cell])
    origin = Origin(source, np.zeros(1, np.int32), Notation(decimal="."))
    return Table(names, [collector.stored() for collector in collectors], origin)


def _split_query(text: str, source: str, schema: Schema) -> list[str]:
    text = text.strip()
    only = _only_input(schema)
    if only and text in only.levels:
        return [text]
    unquoted = re.sub('"[^"]*"', "", text)
    separator = next((mark for mark in "\t;," if mark in unquoted), WHITE_SPACE)
    # An empty first cell keeps a query that starts with # from passing for a comment.
    cells = next(split_records([f'""{separator}{text}'], 1, separator)).cells[1:]
    has_decimal_comma = (
        any(re.fullmatch(r"[-+.\d]+ +[-+.\d ]+", cell.strip()) for cell in cells)
        or (only and re.fullmatch(r"[-+]?\d+,\d+", text))
        if separator == ","
        else any(re.fullmatch(r"[-+]?\d+,\d+", cell.strip()) for cell in cells)
    )
    if has_decimal_comma:
        raise GmblError(
            f"{source}: numbers on the command line use a decimal point. Separate them by spaces "
            "or by commas, as in '1.5 2.5'."
        )
    return cells


def _refuse_split_decimals(table: Table, name: str) -> None:
    if not table.has_header and table.dialect.separator == "," and len(table.columns) == 2:
        raise GmblError(
            f"{table.source}: a comma could separate two columns or be a decimal mark. Add a "
            f"first line that names the columns, such as: {name}"
        )


def _names(table: Table, positions: list[int | None], schema: Schema) -> list[str]:
    """The file's own names, or those of the data's columns that its columns stand for."""
    if table.has_header:
        return table.names
    everything = all_names(schema)
    if len(table.columns) == len(everything):
        return everything
    names = dict(zip(positions, (part.name for part in schema.inputs), strict=True))
    return [names.get(position, f"column{position + 1}") for position in range(len(table.columns))]


def _number_notices(table: Table, positions: list[int | None], schema: Schema) -> Iterator[str]:
    for position, part in zip(positions, schema.inputs, strict=True):
        if position is not None and not part.levels:
            column = [table.columns[position]]
            yield from chosen_readings(column) + ([] if part.unit else dropped_units(column))


def _level_notices(table: Table, positions: list[int | None], schema: Schema) -> Iterator[str]:
    for position, part in zip(positions, schema.inputs, strict=True):
        if position is not None and part.levels and not near_twins(part.name, part.levels):
            labels = [
                label for label in table.columns[position].labels()[1] if meaning(label) is None
            ]
            yield from near_twins(part.name, [*part.levels, *labels])


def _learned_from_lines(table: Table) -> Iterator[str]:
    """What a pipe's lines have shown, and so what its other lines now depend on."""
    notation = table.origin.notation
    if not notation.decimal and notation.likely_decimal != notation.usual_decimal:
        mark = "point" if notation.likely_decimal == "." else "comma"
        yield (
            f"{table.source}: a line has a decimal {mark}, so the others are read with one too. "
            f"A first line '# decimal: {mark}' states it."
        )
    if notation.day_first is None and notation.known_day_first is not None:
        first = "day" if notation.known_day_first else "month"
        yield (
            f"{table.source}: a date has the {first} first, so the others are read that way too. "
            f"A first line '# dates: {first} first' states it."
        )
