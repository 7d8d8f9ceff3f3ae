"""Queries from the command line, a file or a pipe, in batches of bounded size."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.cells import Notation
from gmbl.data.coding import are_words, code_queries
from gmbl.data.formats.delimited import Reader
from gmbl.data.formats.records import open_lines, split_records
from gmbl.data.roles import all_names, match_inputs, own_columns
from gmbl.data.schema import Input, Schema
from gmbl.data.summary import dropped_units, near_twins
from gmbl.data.table import Collector, Origin, Table
from gmbl.data.text import WHITE_SPACE, Cell, find_name, quoted, tidy
from gmbl.errors import GmblError
from gmbl.files import FilePath

Used = Sequence[bool] | None


class Batch:
    """Queries: `x` for the model, and `names` and `columns` to print beside its answers."""

    def __init__(
        self, names: list[str], columns: list[list[Cell]], x: Floats, notices: Sequence[str] = ()
    ) -> None:
        self.names = names
        self.columns = columns
        self.x = x
        self.notices = list(notices)

    def __len__(self) -> int:
        return len(self.x)


def from_file(
    source: FilePath, schema: Schema, used: Used = None, encoding: str = "utf-8", decimal: str = "."
) -> Iterator[Batch]:
    """At least one batch. From a pipe, a batch is all the lines that have arrived.

    `decimal` is the datafile's decimal mark.
    """
    with open_lines(source, encoding, eager=True) as lines:
        tables = Reader(lines, all_names(schema)).parts()
        first = next(tables)
        if not first.columns:
            yield from from_texts([], schema)
            return
        if decimal == "," and (only := _only_input(schema)):
            _refuse_split_decimals(first, only.name)
        positions = match_inputs(first, schema, used, whole_rows=True)
        names = _names(first, positions, schema)
        stale = own_columns(first, [output.name for output in schema.outputs]) - set(positions)
        shown = [position for position in range(len(names)) if position not in stale]
        as_text = {
            p for p, part in zip(positions, schema.inputs, strict=True) if are_words(part.levels)
        }
        for table in chain([first], filter(len, tables)):
            yield Batch(
                [names[position] for position in shown],
                [table.columns[p].cells(verbatim=p in as_text) for p in shown],
                code_queries(table, positions, schema),
                [*table.notices, *_notices(table, positions, schema)] if table is first else (),
            )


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
        notices |= dict.fromkeys(_notices(table, positions, schema))
    shown = {
        part.name: cells
        for part, cells in zip(schema.inputs, columns, strict=True)
        if not part.sparse or any(cell is not None for cell in cells)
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


def _notices(table: Table, positions: list[int | None], schema: Schema) -> Iterator[str]:
    for position, part in zip(positions, schema.inputs, strict=True):
        if position is None:
            continue
        column = table.columns[position]
        if not part.levels:
            yield from dropped_units([column])
        elif not near_twins(part.name, part.levels):
            yield from near_twins(part.name, [*part.levels, *column.labels()[1]])
