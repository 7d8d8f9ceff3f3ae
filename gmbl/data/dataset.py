"""The rows that a model remembers."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.coding import (
    Coded,
    blank_schema,
    code_queries,
    code_table,
    read_weights,
    widened,
    without_codes,
)
from gmbl.data.copies import copy_groups
from gmbl.data.frames import (
    decode,
    examples_for,
    new_examples,
    queries_table,
    weights_column,
)
from gmbl.data.read import read_table, with_rows
from gmbl.data.roles import (
    Key,
    Roles,
    choose_roles,
    match_inputs,
    match_roles,
    no_inputs,
    own_columns,
    with_names,
    with_sparse_inputs,
)
from gmbl.data.schema import Input, Output, Schema
from gmbl.data.store import Store, View, can_recode, recode, usable_rows
from gmbl.data.summary import (
    ColumnSummary,
    describe,
    gap_code_notices,
    level_notices,
    missing_columns,
    reading_notices,
    summary_line,
)
from gmbl.data.table import Table
from gmbl.data.text import Cell, listed
from gmbl.errors import GmblError
from gmbl.files import FilePath

Keys = Key | Sequence[Key]

_WEIGHTLESS = "Left out added rows with no weight or a weight of 0."


class _Story(NamedTuple):
    """How a table was read."""

    roles: Roles
    ignored: list[str]
    notices: list[str]

    @classmethod
    def of(cls, table: Table, roles: Roles, coded: Coded) -> "_Story":
        ignored = [table.names[position] for position in roles.ignored]
        return cls(roles, ignored, reading_notices(table, roles, coded))


class Dataset(View):
    """Rows of inputs and outputs. They are complete, unless the schema keeps gaps.

    `x` is (rows, inputs) in the user's units, with a category as the index of its level. `y` has a
    column for each numeric output and a 0/1 column for each class. `schema` says which is which.
    `lines` holds each row's line in the file, or its number from 1 among the rows given.
    """

    group: str | None  # The column that `groups` come from.
    weight: str | None  # The column that `weights` come from.
    source: str
    path: str | None = None  # The file that was loaded, as it was named.
    table: Table | None  # The file, while these rows are all from it.
    notices: list[str]
    blank: frozenset[str] = frozenset()  # Inputs that only hold their places: they are never read.

    _group_labels: tuple[Any, Any] | None = None  # Some rising lines, and their groups' labels.
    _story: _Story
    _story_with_gaps: _Story
    _classify = False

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
            x, y, input_names, output_names, _keys(categorical), groups, weights
        )
        self._learn(table, roles, classify, columns=())
        self.table = self.group = self.weight = None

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
            keys = _keys(target), _keys(ignore), _keys(categorical)
            roles = choose_roles(table, format, *keys, group, weight)
            dataset = cls.from_table(table, roles, classify)
        else:
            dataset = cls.__new__(cls)
            dataset._follow(with_names(table, schema), schema.without(blank), group, weight)
            dataset._pad(schema, blank)
            dataset.require_rows()
        dataset.path = os.fspath(path)
        return dataset

    @classmethod
    def from_table(cls, table: Table, roles: Roles, classify: bool = False) -> "Dataset":
        dataset = cls.__new__(cls)
        dataset._learn(table, roles, classify, tuple(table.names))
        if not dataset._store.rows.x.size:
            dataset.require_rows()
        return dataset

    def require_rows(self) -> None:
        """Raise if gaps have cost a file all its rows or all its inputs."""
        table, roles = self.table, self._story.roles
        if table is not None and not self.schema.inputs:
            raise no_inputs(table, roles)
        if table is not None and not len(self):
            lacking = missing_columns(table, roles.needed(self.schema.keeps_gaps))
            faults = [f"lacks a value for {lacking}"] * bool(lacking)
            faults += ["has a weight of 0"] * (roles.weight is not None)
            raise GmblError(
                f"{self.source}: every row {' or '.join(faults)}. Fill in the cells, or choose "
                "other columns with --target and --ignore."
            )

    def with_gaps(self, gap_codes: Mapping[str, Sequence[float]] = {}) -> "Dataset":
        """The same data with no row lost to a missing input, and no input for being sparse.

        `gap_codes` gives some inputs the values that stand for a gap; the others keep theirs.
        A row that is added to either data set is added to both, if the other can use it.
        """
        given = self._store.rows
        schema = self.schema if self.schema.keeps_gaps else given.schema
        numeric = {part.name for part in schema.inputs if part.kind != "category"}
        if unknown := sorted(set(gap_codes) - numeric):
            raise GmblError(f"Only a numeric input can have gap codes, and not {listed(unknown)}.")
        inputs = tuple(
            self._with_codes(part, gap_codes.get(part.name, part.gap_codes), values)
            for part, values in zip(schema.inputs, given.x.T, strict=True)
        )
        if self.schema.keeps_gaps and inputs == schema.inputs:
            return self
        dataset = copy(self)
        dataset._see(
            self._store, recode(given, replace(schema, inputs=inputs)), self._story_with_gaps
        )
        dataset._is_open = self._is_open and not len(dataset)
        return dataset

    def _with_codes(self, part: Input, codes: Sequence[float], values: Floats) -> Input:
        codes = tuple(sorted(set(map(float, codes))))
        if codes == part.gap_codes:
            return part
        part = replace(part, low=np.inf, high=-np.inf, gap_codes=codes)
        return widened(part, without_codes(values, part), self.source)

    def like(
        self, other: "FilePath | Dataset", used: Sequence[bool] = (), sheet: str | int | None = None
    ) -> "Dataset":
        """Other rows, coded as these are. An unseen level is -1; new classes follow the known.

        If `used` marks some inputs, the others are not read, and stand at their lowest value.
        Of a workbook, the default `sheet` is the one that these rows are from, if it has that.
        """
        inputs = self.schema.inputs
        unread = {p.name for i, p in enumerate(inputs) if any(used) and not used[i]} | self.blank
        part = self.schema.without(unread)
        if isinstance(other, Dataset):
            dataset = other._under(part, new_levels=False)
        else:
            own = self.table
            encoding, usual = ("utf-8", None) if own is None else (own.dialect.encoding, own.sheet)
            table = with_rows(read_table(other, encoding, sheet, usual))
            dataset = Dataset.__new__(Dataset)
            dataset._follow(with_names(table, self.schema), part, new_levels=False)
        dataset._pad(self.schema, unread)
        dataset.require_rows()
        return dataset

    def conform(self, schema: Schema, blank: Collection[str] = ()) -> "Dataset":
        """These rows under a model's schema, as `load` would give them.

        If only one of the two schemas keeps gaps, the rows differ. `lines` tells which they are.
        """
        dataset = self._under(schema.without(blank), new_levels=True)
        dataset._pad(schema, blank)
        return dataset

    def _pad(self, schema: Schema, blank: Collection[str]) -> None:
        """Put in the schema's `blank` inputs, each at its lowest value."""
        if not blank:
            return
        held = {part.name: part for part in self.schema.inputs}
        inputs = tuple(held.get(part.name, part) for part in schema.inputs)
        x = np.tile([part.low for part in inputs], (len(self), 1))
        x[:, [part.name in held for part in inputs]] = self.x
        self.x, self.schema, self.blank = x, replace(self.schema, inputs=inputs), frozenset(blank)
        self._show(Store(_as_given(self._coded)), self._coded)

    def __repr__(self) -> str:
        return f"<Dataset {self.summary()}>"

    def summary(self) -> str:
        """How the data were read, in a line."""
        read = recode(self._coded, self.schema.without(self.blank)) if self.blank else self._coded
        return summary_line(read, self.source, self._story.ignored, self.group, self.weight)

    def describe(self) -> list[ColumnSummary]:
        return describe(self._coded, self.table, self._story.roles)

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
        table = queries_table(self.schema, queries, "the queries")
        return code_queries(table, match_inputs(table, self.schema, used), self.schema)

    def copies(self) -> Ints:
        """An id for each row. Rows with equal inputs and outputs share one."""
        return copy_groups([*self.x.T, *self.y.T])

    def add(self, x: Any, y: Any, weights: Any = None) -> None:
        """Append one row or several, in amortised constant time each. Ranges and levels grow.

        Among weighted rows, new ones have the median weight unless `weights` are given.
        """
        known = self._store.rows
        schema = known.schema
        names = [part.name for part in schema.inputs]
        table, roles = examples_for(self.schema, x, y, names, self.blank)
        if self._is_open and not len(known.x):
            roles = roles._replace(categorical=self._story.roles.categorical)
            schema = replace(blank_schema(table, roles, keeps_gaps=True), columns=schema.columns)
        new = code_table(table, roles, schema, classify=self._classify, widen=True)
        if len(new.x) < len(table) or not usable_rows(new, self.schema).all():
            inputs = () if self.schema.keeps_gaps else self.schema.required_inputs()
            needed = [*map(table.index, inputs), *roles.outputs]
            raise GmblError(
                f"Cannot add a row with no value for {missing_columns(table, needed)}. "
                f"Give every {'input and ' * bool(inputs)}output."
            )
        if weights is not None:
            if known.weights is None and len(known.x):
                raise GmblError("The rows so far have no weights. Give them to all rows or none.")
            values = read_weights(weights_column(weights, len(table)))
            if not (values > 0).all() and _WEIGHTLESS not in self.notices:
                self.notices = [*self.notices, _WEIGHTLESS]
            new = new._replace(weights=values)
        self._store.add(new)

    def add_file(
        self, path: FilePath, encoding: str = "utf-8", sheet: str | int | None = None
    ) -> "Dataset":
        """Append the rows of a datafile, and return them. Rows join groups by their labels."""
        table = with_names(with_rows(read_table(path, encoding, sheet)), self.schema)
        absent = [name for name in (self.group, self.weight) if name and table.find(name) is None]
        group, weight = (None if name in absent else name for name in (self.group, self.weight))
        more = Dataset.__new__(Dataset)
        more._follow(table, self.schema.without(self.blank), group, weight)
        more._pad(self.schema, self.blank)
        more.require_rows()
        for name in absent:
            fate = "a group of its own" if name == self.group else "the median weight"
            more.notices.append(f"{more.source} has no column {name}, so each row gets {fate}.")
        new = recode(more._coded, self._store.rows.schema, widen=True)
        self._store.add(new._replace(weights=None if self.weights is None else new.weights))
        if self.groups is not None and more.groups is not None:
            labels = np.append(self.group_labels()[: -len(more)], more.group_labels())
            self._group_labels = self.lines, labels
            self.groups = np.unique(labels, return_inverse=True)[1]
        return more

    def output_values(self) -> list[tuple[Output, Floats]]:
        """Each output with one value a row: its number, or the index of its class."""
        blocks = (self.y[:, columns] for columns in self.schema.output_slices())
        return [
            (output, block.argmax(axis=1).astype(float) if output.classes else block[:, 0])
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

    def _grow(self, coded: Coded, left_out: Ints) -> None:
        super()._grow(coded, left_out)
        self.table = None

    def _learn(self, table: Table, roles: Roles, classify: bool, columns: tuple[str, ...]) -> None:
        def code(roles: Roles, keeps_gaps: bool) -> Coded:
            schema = replace(blank_schema(table, roles, keeps_gaps), columns=columns)
            return code_table(table, roles, schema, classify=classify, widen=True, advise=True)

        self._read_complete(table, roles, with_sparse_inputs(table, roles), code)
        self._classify, self._is_open = classify, len(self) == 0

    def _follow(
        self,
        table: Table,
        schema: Schema,
        group: Key | None = None,
        weight: Key | None = None,
        new_levels: bool = True,
    ) -> None:
        table, roles, present = match_roles(table, schema, group, weight)

        def code(roles: Roles, keeps_gaps: bool) -> Coded:
            wanted = present.as_given() if keeps_gaps else present
            return code_table(table, roles, wanted, new_levels=new_levels)

        if not schema.keeps_gaps:
            self._read_complete(table, roles, roles, code)
            return
        given = recode(code(roles, True), schema.as_given())
        self._story_with_gaps = _Story.of(table, roles, given)
        self._see(Store(given), recode(given, schema), self._story_with_gaps)
        self._name_source(table, roles)

    def _read_complete(
        self, table: Table, roles: Roles, gap_roles: Roles, code: Callable[[Roles, bool], Coded]
    ) -> None:
        """Hold the complete rows, and store the others too."""
        coded = code(roles, False)
        story = _Story.of(table, roles, coded)
        given = _as_given(coded)
        try:
            if len(coded.x) < len(table) or gap_roles.sparse:
                more = code(gap_roles, True)
                if len(more.x) > len(coded.x):
                    given = more
                elif gap_roles.sparse:
                    given = given._replace(schema=more.schema, x=more.x)
            self._story_with_gaps = _Story.of(table, gap_roles, given)
        except GmblError as error:  # Only the complete rows are within our limits.
            self._story_with_gaps = story._replace(notices=[*story.notices, str(error)])
        left_out: Any = ()
        if len(coded.x) < len(given.x):
            left_out = np.flatnonzero(np.isin(given.lines, coded.lines, invert=True))
        self._see(Store(given), coded, story, left_out)
        self._name_source(table, roles)

    def _under(self, schema: Schema, new_levels: bool) -> "Dataset":
        given, held = self._store.rows, self._held()
        if not (schema.keeps_gaps or self.schema.keeps_gaps):
            dense = tuple(part for part in given.schema.inputs if not part.sparse)
            given = recode(given, replace(given.schema, inputs=dense))
        if not can_recode(given.schema, schema):  # Such as numbers that the schema has as levels.
            table = decode(given.schema, given.x, given.y, self.source)
            table, roles, present = match_roles(table, schema)
            read = code_table(table, roles, present.as_given(), new_levels=new_levels)
            given, held = given.map(lambda array: array[read.lines - 1]), held[read.lines - 1]
            given = given._replace(schema=read.schema, x=read.x, y=read.y)
        given = recode(given, schema.as_given(), new_levels=new_levels)
        rows = usable_rows(given, schema) & (held | schema.keeps_gaps)
        coded = recode(given, schema, rows, new_levels=new_levels)

        dataset = copy(self)
        names = {part.name for part in schema.inputs + schema.outputs}
        ignored = [p.name for p in self.schema.inputs + self.schema.outputs if p.name not in names]
        story = dataset._story_with_gaps = _Story(
            self._story.roles, ignored, level_notices(coded.schema)
        )
        dataset._see(Store(given), coded, story, np.flatnonzero(~rows))
        dataset.table, dataset._is_open = None, False
        return dataset

    def _name_source(self, table: Table, roles: Roles) -> None:
        self.source, self.table = table.source, table
        self.group = None if roles.group is None else table.names[roles.group]
        self.weight = None if roles.weight is None else table.names[roles.weight]
        if roles.group is not None:
            lines, (codes, levels) = self._store.rows.lines, table.columns[roles.group].labels()
            labels = np.array(levels, object)[codes[np.searchsorted(table.lines, lines)]]
            self._group_labels = lines, labels

    def _see(self, store: Store, coded: Coded, story: _Story, left_out: Any = ()) -> None:
        self._show(store, coded, left_out)
        self._story, self.notices = story, list(story.notices)
        if coded.schema.keeps_gaps:
            self.notices += gap_code_notices(store.rows, coded.schema)


def _as_given(coded: Coded) -> Coded:
    return coded._replace(schema=coded.schema.as_given())


def _keys(keys: Keys) -> Sequence[Key]:
    return [keys] if isinstance(keys, str | int) else keys
