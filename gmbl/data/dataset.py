"""The rows that a model remembers."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Growing, Ints
from gmbl.data.coding import Coded, blank_schema, code_queries, code_table
from gmbl.data.copies import copy_groups
from gmbl.data.frames import decode, examples_for, make_table, new_examples, split_columns
from gmbl.data.read import read_table
from gmbl.data.roles import (
    Key,
    Roles,
    choose_roles,
    match_inputs,
    match_roles,
    own_columns,
    refuse_totals,
    with_names,
)
from gmbl.data.schema import Schema
from gmbl.data.summary import (
    ColumnSummary,
    describe,
    missing_columns,
    reading_notices,
    summary_line,
)
from gmbl.data.table import Codes, Table
from gmbl.data.text import Cell
from gmbl.errors import GmblError
from gmbl.files import FilePath

Keys = Key | Sequence[Key]


class Dataset:
    """Complete rows of inputs and outputs.

    `x` is (rows, inputs) in the user's units, with a category as the index of its level. `y` has a
    column for each numeric output and a 0/1 column for each class. `schema` says which is which.
    `lines` holds each row's line in the file, or its number from 1 among the rows given.
    """

    schema: Schema
    x: Floats
    y: Floats
    lines: Codes
    groups: Ints | None  # Rows of one group are left out together.
    group: str | None  # The column that they come from.
    table: Table | None  # The file, while these rows are all from it.
    notices: list[str]
    _roles: Roles

    def __init__(
        self,
        x: Any,
        y: Any,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        categorical: Keys = (),
        classify: bool = False,
        groups: Any = None,
    ) -> None:
        """From arrays, lists, dicts or DataFrames. A row with None or NaN is left out."""
        table, roles = new_examples(x, y, input_names, output_names, _keys(categorical), groups)
        self._learn(table, roles, classify)
        self.schema = replace(self.schema, columns=())
        self.table = self.group = None

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        format: str | None = None,
        target: Keys = (),
        ignore: Keys = (),
        categorical: Keys = (),
        classify: bool = False,
        encoding: str = "utf-8",
        group: Key | None = None,
        schema: Schema | None = None,
    ) -> "Dataset":
        """Read a datafile. Columns go by name, or by number from 1.

        With a `schema`, its roles, kinds and ranges apply, and new levels and classes join it.
        """
        table = _read_rows(path, encoding)
        dataset = cls.__new__(cls)
        if schema is None:
            roles = choose_roles(
                table, format, _keys(target), _keys(ignore), _keys(categorical), group
            )
            dataset._learn(table, roles, classify)
        else:
            dataset._follow(table, schema, group)
        return dataset._with_rows()

    def like(self, other: "FilePath | Dataset", used: Sequence[bool] = ()) -> "Dataset":
        """Other rows, coded as these are. An unseen level is -1; new classes follow the known.

        If `used` marks some inputs, the others are not read, and stand at their lowest value.
        """
        if isinstance(other, Dataset):
            table = other._as_table()
        else:
            table = _read_rows(other, self.table.dialect.encoding if self.table else "utf-8")
        dataset = Dataset.__new__(Dataset)
        inputs = self.schema.inputs
        read = [index for index in range(len(inputs)) if not any(used) or used[index]]
        part = replace(self.schema, inputs=tuple(inputs[index] for index in read))
        dataset._follow(with_names(table, self.schema), part, None, new_levels=False)
        if len(read) < len(inputs):
            x = np.tile([each.low for each in inputs], (len(dataset), 1))
            x[:, read] = dataset.x
            dataset.x, dataset.schema = x, replace(dataset.schema, inputs=inputs)
        return dataset._with_rows()

    def conform(self, schema: Schema) -> "Dataset":
        """These rows under a model's schema, as `load` would give them."""
        dataset = Dataset.__new__(Dataset)
        dataset._follow(self._as_table(), schema, None)
        dataset.lines, dataset.groups, dataset.table = self.lines, self.groups, None
        dataset.group = self.group
        return dataset

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<Dataset {self.summary()}>"

    def summary(self) -> str:
        """How the data were read, in a line."""
        return summary_line(self.schema, len(self), self.source, self._ignored, self.group)

    def describe(self) -> list[ColumnSummary]:
        return describe(self.schema, self.x, self.y, self.table, self._roles)

    def echo(self, rows: slice = slice(None)) -> tuple[list[str], list[list[Cell]]]:
        """The names and cells of these rows, for the writer, less any earlier predictions."""
        if self.table is None:
            table = decode(self.schema, self.x[rows], self.y[rows], self.source)
            return table.names, [column.cells() for column in table.columns]
        in_table = np.searchsorted(self.table.lines, self.lines[rows])
        stale = own_columns(self.table) & set(self._roles.ignored)
        columns = [column for p, column in enumerate(self.table.columns) if p not in stale]
        return [column.name for column in columns], [column.cells(in_table) for column in columns]

    def encode(self, queries: Any, used: Sequence[bool] | None = None) -> Floats:
        """Queries as rows like those of `x`, with NaN if missing and -1 for an unseen level.

        Named columns match by name, and may lack an input that is not `used`.
        """
        table = make_table(
            "the queries", *split_columns(queries, "the queries", len(self.schema.inputs))
        )
        return code_queries(table, match_inputs(table, self.schema, used), self.schema)

    def take(self, rows: Any) -> "Dataset":
        """Some of the rows, by index, mask or slice, under the same schema."""
        part = copy(self)
        part.x, part.y = np.ascontiguousarray(self.x[rows]), np.ascontiguousarray(self.y[rows])
        part.lines = self.lines[rows]
        part.groups = None if self.groups is None else self.groups[rows]
        part._growing = {}
        return part

    def copies(self) -> Ints:
        """An id for each row. Rows with equal inputs and outputs share one."""
        return copy_groups([*self.x.T, *self.y.T])

    def add(self, x: Any, y: Any) -> None:
        """Append one row or several, in amortised constant time each. Ranges and levels grow."""
        table, roles = examples_for(self.schema, x, y)
        if len(self) == 0 and self._is_open:
            self._learn(table, roles._replace(categorical=self._roles.categorical), self._classify)
            self.table = None
            return
        new = code_table(table, roles, self.schema, widen=True)
        if len(new.x) < len(table):
            raise GmblError(
                f"Cannot add a row with no value for {missing_columns(table, roles)}. "
                "Give every input and output."
            )
        if new.y.shape[1] > self.y.shape[1]:
            old = zip(self.schema.output_slices(), new.schema.outputs, strict=True)
            self.y = np.hstack(
                [_padded(self.y[:, columns], output.width) for columns, output in old]
            )
        self.schema, self.table = new.schema, None
        self.x, self.y = self._grown("x", new.x), self._grown("y", new.y)
        self.lines = self._counted_on("lines", len(table))
        if self.groups is not None:
            self.groups = self._counted_on("groups", len(table))

    def _grown(self, name: str, new: Any) -> Any:
        old = getattr(self, name)
        if name not in self._growing or self._growing[name].array is not old:
            self._growing[name] = Growing(old)
        return self._growing[name].append(new)

    def _counted_on(self, name: str, count: int) -> Any:
        """Append numbers that no row has yet. From then on, the last is the largest."""
        old = getattr(self, name)
        largest = old[-1] if name in self._growing and len(old) else old.max(initial=0)
        return self._grown(name, largest + np.arange(1, count + 1))

    def _learn(self, table: Table, roles: Roles, classify: bool) -> None:
        schema = blank_schema(table, roles)
        coded = code_table(table, roles, schema, classify=classify, widen=True, advise=True)
        self._adopt(table, roles, coded)
        self._classify, self._is_open = classify, len(self) == 0

    def _follow(
        self, table: Table, schema: Schema, group: Key | None, new_levels: bool = True
    ) -> None:
        table, roles = match_roles(table, schema, group)
        self._adopt(table, roles, code_table(table, roles, schema, new_levels=new_levels))
        self._is_open = False

    def _adopt(self, table: Table, roles: Roles, coded: Coded) -> None:
        self.schema, self.x, self.y, self.lines, self.groups = coded
        self.source, self.table, self._roles = table.source, table, roles
        self.notices = reading_notices(table, roles, coded)
        self._ignored = [table.names[position] for position in roles.ignored]
        self.group = None if roles.group is None else table.names[roles.group]
        self._growing: dict[str, Growing] = {}

    def _with_rows(self) -> "Dataset":
        if len(self) == 0 and self.table is not None and len(self.table):
            raise GmblError(
                f"{self.source}: every row lacks a value for "
                f"{missing_columns(self.table, self._roles)}. Fill in the cells, or choose other "
                "columns with --target and --ignore."
            )
        return self

    def _as_table(self) -> Table:
        return decode(self.schema, self.x, self.y, self.source)


def _keys(keys: Keys) -> Sequence[Key]:
    return [keys] if isinstance(keys, str | int) else keys


def _padded(columns: Floats, width: int) -> Floats:
    return np.pad(columns, ((0, 0), (0, width - columns.shape[1])))


def _read_rows(path: FilePath, encoding: str) -> Table:
    table = read_table(path, encoding)
    if len(table) == 0:
        raise GmblError(f"{table.source} has a header but no rows. Add a row of values a line.")
    refuse_totals(table)
    return table
