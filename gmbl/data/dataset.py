"""The rows that a model remembers."""

import os
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.coding import (
    Coded,
    blank_schema,
    class_indices,
    code_queries,
    code_table,
    read_weights,
)
from gmbl.data.copies import copy_groups
from gmbl.data.frames import decode, examples_for, new_examples, queries_table, weights_column
from gmbl.data.plain_rows import plain_inputs, plain_outputs
from gmbl.data.read import read_table, with_rows
from gmbl.data.reading import Reading, Stories, Story, follow, learn, recoded
from gmbl.data.roles import (
    Key,
    Roles,
    choose_roles,
    match_inputs,
    no_inputs,
    own_columns,
    with_names,
)
from gmbl.data.schema import Output, Schema
from gmbl.data.store import View, recode, usable_rows
from gmbl.data.summary import ColumnSummary, describe, gap_code_notices, lacking, summary_line
from gmbl.data.table import Codes, Table
from gmbl.data.text import Cell
from gmbl.data.turns import Turns
from gmbl.errors import GmblError
from gmbl.files import FilePath

Keys = Key | Sequence[Key]

_WEIGHTLESS = "Left out added rows with no weight or a weight of 0."


class Dataset:
    """Rows of inputs and outputs. They are complete, unless the schema keeps gaps.

    `x` is (rows, inputs) in the user's units, with a category as the index of its level. `y` has a
    column for each numeric output and a 0/1 column for each class. `schema` says which is which.
    `lines` holds each row's line in the file, or its number from 1 among the rows given.

    The rows are a `View` of a store, which `reading` fills from a table.
    """

    group: str | None  # The column that `groups` come from.
    weight: str | None  # The column that `weights` come from.
    source: str
    path: str | None = None  # The file that was loaded, as it was named.
    read_up_to: int  # If that is a .gmbl file, the last line that any of its rows had had.
    notices: list[str]
    blank: frozenset[str] = frozenset()  # Inputs that only hold their places: they are never read.

    _view: View
    _stories: Stories
    _table: Table | None
    _group_labels: tuple[Any, Any] | None  # Some rising lines, and their groups' labels.

    def __init__(
        self,
        x: Any,
        y: Any,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        categorical: Keys = (),
        classify: bool = False,
        groups: Any = None,
        weights: Any = None,
    ) -> None:
        """From arrays, lists, dicts or DataFrames. A row with None or NaN is left out."""
        table, roles = new_examples(
            x, y, input_names, output_names, as_keys(categorical), groups, weights
        )
        self._hold(learn(table, roles, classify, columns=()), classify)
        self._table = self.group = self.weight = None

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
        sheet: str | int | None = None,
        group: Key | None = None,
        weight: Key | None = None,
        schema: Schema | None = None,
        blank: Collection[str] = (),
    ) -> "Dataset":
        """Read a datafile. Columns and sheets go by name, or by number from 1.

        With a `schema`, its roles, kinds and ranges apply, and new levels and classes join it.
        Its `blank` inputs need no column.
        Without one, a file of which only `with_gaps` can use any row loads too: see `require_rows`.
        """
        table = with_rows(read_table(path, encoding, sheet))
        if schema is None:
            keys = as_keys(target), as_keys(ignore), as_keys(categorical)
            roles = choose_roles(table, format, *keys, group, weight)
            dataset = cls.from_table(table, roles, classify)
        else:
            dataset = cls._following(table, schema, blank, group, weight)
        dataset.path = os.fspath(path)
        return dataset

    @classmethod
    def from_table(cls, table: Table, roles: Roles, classify: bool = False) -> "Dataset":
        dataset = cls._of(learn(table, roles, classify, tuple(table.names)), classify)
        if not dataset._view.store.rows.x.size:
            dataset.require_rows()
        return dataset

    @property
    def schema(self) -> Schema:
        return self._view.rows.schema

    @property
    def x(self) -> Floats:
        return self._view.rows.x

    @property
    def y(self) -> Floats:
        return self._view.rows.y

    @property
    def lines(self) -> Codes:
        return self._view.rows.lines

    @property
    def groups(self) -> Ints | None:
        """Rows of one group are left out together."""
        return self._view.rows.groups

    @property
    def weights(self) -> Floats | None:
        """Each row's precision, 1/variance. All are above 0."""
        return self._view.rows.weights

    @property
    def table(self) -> Table | None:
        """The file, while these rows are all from it."""
        return None if self._view.has_grown else self._table

    @property
    def added_from(self) -> float:
        """The line from which on rows were added, and are in no datafile; or infinity."""
        return min(self._added_from, self._view.store.added_from)

    @property
    def last_line(self) -> int:
        """The last that any row has had. Added rows come after it."""
        return max(self._last_line, int(self._view.store.rows.lines.max(initial=0)))

    @property
    def turns(self) -> Turns:
        """By which threads share these rows."""
        return self._view.store.turns

    def __len__(self) -> int:
        return len(self._view)

    def require_rows(self) -> None:
        """Raise if gaps have cost a file all its rows or all its inputs."""
        table, roles = self.table, self._story.roles
        if table is not None and not self.schema.inputs:
            raise no_inputs(table, roles)
        if table is not None and not len(self):
            columns = lacking(table, roles, self.schema)
            faults = [f"lacks a value for {columns}"] if columns else []
            if roles.weight is not None:
                faults.append("has a weight of 0")
            raise GmblError(
                f"{self.source}: every row {' or '.join(faults)}. Fill in the cells, or choose "
                "other columns with --target and --ignore."
            )

    def take(self, rows: Any) -> "Dataset":
        """Some of the rows, by index, mask or slice, under the same schema. They grow apart."""
        return self._showing(self._view.take(rows))

    def without(self, gone: Bools, outputs: Sequence[Output] | None = None) -> "Dataset":
        """The other rows, with ranges as if these had never been there. Their lines stay free.

        Given `outputs`, a class that is left with no row stays only if they have it.
        """
        dataset = self._showing(self._view.without(gone, outputs))
        dataset._last_line = self.last_line
        return dataset

    def with_gaps(
        self, gap_codes: Mapping[str, Sequence[float]] = {}, *, outputs: bool = False
    ) -> "Dataset":
        """The same data with no row lost to a missing input, and no input for being sparse.

        `gap_codes` gives some inputs the values that stand for a gap; the others keep theirs.
        From `outputs=True` on, a row needs only one of several outputs, and has NaN for the rest.
        A row that is added to either data set is added to both, if the other can use it.
        """
        view = self._view.with_gaps(gap_codes, outputs or self.schema.keeps_output_gaps)
        if view is self._view:
            return self
        dataset = self._showing(view)
        dataset._renew_notices()
        return dataset

    def like(
        self, other: "FilePath | Dataset", used: Sequence[bool] = (), sheet: str | int | None = None
    ) -> "Dataset":
        """Other rows, coded as these are. An unseen level is -1; new classes follow the known.

        If `used` marks some inputs, the others are not read, and stand at their lowest value.
        Of a workbook, the default `sheet` is the one that these rows are from, if it has that.
        """
        inputs = self.schema.inputs
        unread = {p.name for i, p in enumerate(inputs) if any(used) and not used[i]} | self.blank
        if isinstance(other, Dataset):
            dataset = other._under(self.schema, unread, new_levels=False)
            dataset.require_rows()
            return dataset
        own = self.table
        encoding, usual = ("utf-8", None) if own is None else (own.dialect.encoding, own.sheet)
        table = with_rows(read_table(other, encoding, sheet, usual))
        return self._following(table, self.schema, unread, new_levels=False)

    def conform(self, schema: Schema, blank: Collection[str] = ()) -> "Dataset":
        """These rows under a model's schema, as `load` would give them.

        If only one of the two schemas keeps gaps, the rows differ. `lines` tells which they are.
        """
        return self._under(schema, blank, new_levels=True)

    def __repr__(self) -> str:
        return f"<Dataset {self.summary()}>"

    def summary(self) -> str:
        """How the data were read, in a line."""
        rows = self._view.rows
        read = recode(rows, self.schema.without(self.blank)) if self.blank else rows
        return summary_line(read, self.source, self._story.ignored, self.group, self.weight)

    def describe(self) -> list[ColumnSummary]:
        return describe(self._view.rows, self.table, self._story.roles)

    def echo(self, rows: slice = slice(None)) -> tuple[list[str], list[list[Cell]]]:
        """The names and cells of these rows, for the writer, less any earlier predictions."""
        if self.table is None:
            table = decode(self.schema, self.x[rows], self.y[rows], self.source)
            return table.names, [column.cells() for column in table.columns]
        in_table = np.searchsorted(self.table.lines, self.lines[rows])
        stale = own_columns(self.table) & set(self._story.roles.ignored)
        columns = [column for p, column in enumerate(self.table.columns) if p not in stale]
        return [column.name for column in columns], [column.cells(in_table) for column in columns]

    def encode(self, queries: Any, used: Sequence[bool] | None = None) -> Floats:
        """Queries as rows like those of `x`, with NaN if missing and -1 for an unseen level.

        Named columns match by name, and may lack an input that is sparse or not `used`.
        """
        if (plain := plain_inputs(self.schema.inputs, queries)) is not None:
            return plain
        table = queries_table(self.schema, queries, "the queries")
        return code_queries(table, match_inputs(table, self.schema, used), self.schema)

    def copies(self) -> Ints:
        """An id for each row. Rows with equal inputs and outputs share one."""
        return copy_groups([*self.x.T, *self.y.T])

    def add(self, x: Any, y: Any, weights: Any = None) -> None:
        """Append one row or several, in amortised constant time each. Ranges and levels grow.

        Among weighted rows, new ones have the median weight unless `weights` are given.
        """
        with self.turns.changing():
            self._add(x, y, weights)

    def _add(self, x: Any, y: Any, weights: Any) -> None:
        known = self._view.store.rows
        schema = known.schema
        if weights is None and (plain := self._plain_row(x, y)):
            self._view.store.add(recode(plain, schema, widen=True), self._last_line)
            return
        names = [part.name for part in schema.inputs]
        table, roles = examples_for(self.schema, x, y, names, self.blank)
        if self._view.is_open and not len(known.x):
            roles = roles._replace(categorical=self._story.roles.categorical)
            schema = replace(blank_schema(table, roles, keeps_gaps=True), columns=schema.columns)
        new = code_table(table, roles, schema, classify=self._classify, widen=True)
        if len(new.x) < len(table) or not usable_rows(new, self.schema).all():
            raise _incomplete(table, roles, self.schema)
        if weights is not None:
            if known.weights is None and len(known.x):
                raise GmblError("The rows so far have no weights. Give them to all rows or none.")
            values = read_weights(weights_column(weights, len(table)))
            if not (values > 0).all() and _WEIGHTLESS not in self.notices:
                self.notices = [*self.notices, _WEIGHTLESS]
            new = new._replace(weights=values)
        self._view.store.add(new, self._last_line)

    def _plain_row(self, x: Any, y: Any) -> Coded | None:
        known = self._view.store.rows
        if not len(known.x) or len(known.schema.inputs) != len(self.schema.inputs):
            return None
        inputs, outputs = (
            plain_inputs(known.schema.inputs, x),
            plain_outputs(known.schema.outputs, y),
        )
        if inputs is None or outputs is None or np.isnan(inputs).any():
            return None
        if self.blank:
            inputs[0, [part.name in self.blank for part in known.schema.inputs]] = 0.0
        return Coded(known.schema, inputs, outputs, known.lines[:1], None, None)

    def add_file(
        self, path: FilePath, encoding: str = "utf-8", sheet: str | int | None = None
    ) -> "Dataset":
        """Append the rows of a datafile, and return them. Rows join groups by their labels."""
        table = with_names(with_rows(read_table(path, encoding, sheet)), self.schema)
        absent = [name for name in (self.group, self.weight) if name and table.find(name) is None]
        group, weight = (None if name in absent else name for name in (self.group, self.weight))
        more = self._following(table, self.schema, self.blank, group, weight)
        for name in absent:
            fate = "a group of its own" if name == self.group else "the median weight"
            more.notices.append(f"{more.source} has no column {name}, so each row gets {fate}.")
        self.extend(more)
        return more

    def extend(self, more: "Dataset") -> None:
        """Append rows that were read under this schema."""
        with self.turns.changing():
            view = self._view
            new = recode(more._view.rows, view.store.rows.schema, widen=True)
            new = new._replace(weights=None if self.weights is None else new.weights)
            view.store.add(new, self._last_line)
            if self.groups is not None and more.groups is not None:
                labels = np.append(self.group_labels()[: -len(more)], more.group_labels())
                self._group_labels = self.lines, labels
                view.rows = view.rows._replace(groups=np.unique(labels, return_inverse=True)[1])

    def output_values(self) -> list[tuple[Output, Floats]]:
        """Each output with one value a row: its number, the index of its class, or NaN."""
        blocks = (self.y[:, columns] for columns in self.schema.output_slices())
        return [
            (output, class_indices(block) if output.classes else block[:, 0])
            for output, block in zip(self.schema.outputs, blocks, strict=True)
        ]

    def group_labels(self) -> Any:
        """Each row's group as text. A row that was added without one has a group of its own."""
        lines, labels = self._group_labels or (self.lines[:0], np.empty(0, object))
        found = np.isin(self.lines, lines)
        texts = np.empty(len(self), object)
        texts[found] = labels[np.searchsorted(lines, self.lines[found])]
        texts[~found] = [f"row {line} alone" for line in self.lines[~found].tolist()]
        return texts

    @classmethod
    def _of(cls, reading: Reading, classify: bool = False) -> "Dataset":
        dataset = cls.__new__(cls)  # `__init__` is for users' arrays.
        dataset._hold(reading, classify)
        return dataset

    @classmethod
    def _following(
        cls,
        table: Table,
        schema: Schema,
        blank: Collection[str],
        group: Key | None = None,
        weight: Key | None = None,
        new_levels: bool = True,
    ) -> "Dataset":
        dataset = cls._of(follow(table, schema, blank, group, weight, new_levels))
        dataset._pad(schema, blank)
        dataset.require_rows()
        return dataset

    def _hold(self, reading: Reading, classify: bool) -> None:
        self._view, self._stories, table, self._group_labels = reading
        self._table, self._added_from = table, table.origin.added_from
        self.read_up_to = self._last_line = table.origin.last_line
        self._classify, self.source = classify, table.source
        roles = self._story.roles
        self.group = None if roles.group is None else table.names[roles.group]
        self.weight = None if roles.weight is None else table.names[roles.weight]
        self._renew_notices()

    def _showing(self, view: View) -> "Dataset":
        """A data set like this one, of other rows from the same source."""
        dataset = copy(self)
        dataset._view, dataset._table, dataset._added_from = view, self.table, self.added_from
        return dataset

    def _under(self, schema: Schema, blank: Collection[str], new_levels: bool) -> "Dataset":
        read = schema.without(blank)
        view, stories = recoded(self._view, self._story, self.source, read, new_levels)
        dataset = self._showing(view)
        dataset._stories, dataset._table = stories, None
        dataset._renew_notices()
        dataset._pad(schema, blank)
        return dataset

    def _pad(self, schema: Schema, blank: Collection[str]) -> None:
        if blank:
            self._view, self.blank = self._view.padded(schema), frozenset(blank)

    @property
    def _story(self) -> Story:
        return self._stories.under(self.schema)

    def _renew_notices(self) -> None:
        self.notices = self._story.notices + gap_code_notices(self._view)


def _incomplete(table: Table, roles: Roles, schema: Schema) -> GmblError:
    wanted = "every output" if schema.keeps_gaps else "every input and output"
    if schema.keeps_output_gaps:
        wanted = "at least one output"
    roles = roles._replace(inputs=[table.index(name) for name in schema.required_inputs()])
    return GmblError(
        f"Cannot add a row with no value for {lacking(table, roles, schema)}. Give {wanted}."
    )


def as_keys(keys: Keys) -> Sequence[Key]:
    return [keys] if isinstance(keys, str | int) else keys
