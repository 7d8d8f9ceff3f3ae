"""The same rows under another schema, and the store from which several data sets see them.

A gmstring needs complete rows, while the default search keeps gaps and may read -9999 as one. So
the rows are stored once, as they were given, and each data set is a view of them under its own
schema. Columns go by name, and the indices of levels and classes are mapped. Whatever array comes
out the same is shared, and stays shared as rows are added.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np

from gmbl.arrays import Bools, Floats, Growing, Ints
from gmbl.data.coding import (
    Coded,
    class_columns,
    class_indices,
    match_levels,
    widened,
    with_levels,
    without_codes,
)
from gmbl.data.schema import Input, Output, Schema
from gmbl.data.text import listed
from gmbl.data.turns import Turns
from gmbl.errors import GmblError


def can_recode(given: Schema, schema: Schema) -> bool:
    """Whether each column of `schema` has the same name, role and kind in `given`."""
    kinds = {part.name: part.kind for part in given.inputs}
    classified = {output.name: bool(output.classes) for output in given.outputs}
    return all(
        kinds.get(part.name) == part.kind or (part.sparse and part.name not in kinds)
        for part in schema.inputs
    ) and all(classified.get(output.name) == bool(output.classes) for output in schema.outputs)


def usable_rows(given: Coded, schema: Schema) -> Bools:
    if len(given.x) == 1 and not math.isnan(given.x.sum() + given.y.sum()):
        return np.ones(1, bool)
    names = {output.name for output in schema.outputs}
    slices = zip(given.schema.outputs, given.schema.output_slices(), strict=True)
    known = ~np.isnan(given.y[:, [s.start for output, s in slices if output.name in names]])
    usable: Any = known.any(axis=1) if schema.keeps_output_gaps else known.all(axis=1)
    if not schema.keeps_gaps:
        names = {part.name for part in schema.inputs}
        gaps = np.isnan(given.x)[:, [part.name in names for part in given.schema.inputs]]
        usable &= ~gaps.any(axis=1)
    return usable


def recode(
    given: Coded,
    schema: Schema,
    rows: Bools | None = None,
    *,
    widen: bool = False,
    new_levels: bool = True,
) -> Coded:
    """These `rows`, or all, under the schema. An input that they lack is all gaps.

    New classes join the schema. `widen` and `new_levels` are as for `code_table`.
    """
    if rows is not None and not rows.all():
        given = given.map(lambda array: array[rows])
    if (
        len(given.x) == 1
        and given.schema.coding == schema.coding
        and schema.holds(given.x[0].tolist())
    ):
        return given._replace(schema=schema)
    inputs, x = _recode_inputs(given, schema.inputs, widen, new_levels)
    outputs, y = _recode_outputs(given, schema.outputs)
    return given._replace(schema=replace(schema, inputs=inputs, outputs=outputs), x=x, y=y)


def _recode_inputs(
    given: Coded, wanted: tuple[Input, ...], widen: bool, new_levels: bool
) -> tuple[tuple[Input, ...], Floats]:
    known = {part.name: (part, x) for part, x in zip(given.schema.inputs, given.x.T, strict=True)}
    is_same = list(known) == [part.name for part in wanted]
    inputs, columns = [], []
    for part in wanted:
        before, old = known.get(part.name) or (part, np.full(len(given.x), np.nan))
        if part.kind == "category":
            codes = np.fmax(old, -1).astype(np.int64)  # A gap and an unseen level stay as they are.
            indices, levels = match_levels(codes, before.levels, part.levels, new_levels)
            part = with_levels(part, levels)
            new = np.where(codes < 0, old, indices[codes]) if _moves(indices) else old
        else:
            new = without_codes(old, part)
            part = widened(part, new, "the data") if widen else part
        is_same = is_same and new is old
        inputs.append(part)
        columns.append(new)
    if is_same:
        return tuple(inputs), given.x
    return tuple(inputs), np.column_stack(columns or [given.x[:, :0]])


def _recode_outputs(given: Coded, wanted: tuple[Output, ...]) -> tuple[tuple[Output, ...], Floats]:
    slices = zip(given.schema.outputs, given.schema.output_slices(), strict=True)
    known = {output.name: (output, given.y[:, columns]) for output, columns in slices}
    outputs, blocks = [], []
    for output in wanted:
        before, block = known[output.name]
        if before.classes and before != output:
            codes = np.fmax(class_indices(block), -1).astype(np.int64)
            indices, classes = match_levels(codes, before.classes, output.classes, grow=True)
            output = replace(output, classes=classes)
            block = class_columns(indices[codes], output.width)
        outputs.append(output)
        blocks.append(block)
    if tuple(outputs) == given.schema.outputs:
        return tuple(outputs), given.y
    return tuple(outputs), np.hstack(blocks, dtype=np.float64)


def _moves(indices: Floats) -> bool:
    return bool((abs(indices - np.arange(len(indices))) > 0).any())


class View:
    """Those of a store's rows that one schema can use, coded by it. It grows with the store."""

    def __init__(self, store: "Store", rows: Coded, left_out: Any = ()) -> None:
        """`left_out` are the places in the store of its other rows."""
        self.store, self.rows = store, rows
        self.is_open = False  # While there are no rows, the first to come set kinds and ranges.
        self.has_grown = False
        self._left_out = Growing(np.asarray(left_out, np.int64))
        store.views.add(self)

    def __len__(self) -> int:
        return len(self.rows.x)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._left_out = Growing(self._left_out.array)  # Pickling parts it from its spare space.
        self.store.views.add(self)

    def held(self) -> Bools:
        """Which of the store's rows are among these."""
        held = np.ones(len(self.store.rows.x), bool)
        held[self._left_out.array] = False
        return held

    def grow(self, rows: Coded, left_out: Ints) -> None:
        self.rows, self.has_grown = rows, True
        self._left_out.append(left_out)

    def take(self, rows: Any) -> "View":
        """Some of the rows, in a store of their own."""
        taken: dict[int, Any] = {}

        def take(array: Any) -> Any:
            if id(array) not in taken:
                taken[id(array)] = np.ascontiguousarray(array[rows])
            return taken[id(array)]

        if len(self._left_out.array):
            places = np.flatnonzero(self.held())[rows]
            given = self.store.rows.map(lambda array: array[places])
        else:
            given = self.store.rows.map(take)
        part = View(Store(given), self.rows.map(take))
        part.is_open = self.is_open
        return part

    def without(self, gone: Bools, outputs: Sequence[Output] | None) -> "View":
        """The other rows in a store of their own, as for `Dataset.without`."""
        rest, lost = self.take(~gone), self.take(gone)
        view, store = rest.rows, rest.store
        spare: dict[str, list[str]] = {}
        for own, kept, columns in zip(
            view.schema.outputs, outputs or (), view.schema.output_slices(), strict=False
        ):
            pairs = zip(own.classes, (view.y[:, columns] == 1).any(axis=0), strict=False)
            spare[own.name] = [
                name for name, occurs in pairs if not occurs and name not in kept.classes
            ]
        rest.rows = _narrowed(view, lost.rows, spare)
        store.rows = _narrowed(store.rows, lost.store.rows, spare)
        store.turns = self.store.turns
        return rest

    def padded(self, schema: Schema) -> "View":
        """With the schema's other inputs, each at its lowest value, in a store of its own."""
        held = {part.name: part for part in self.rows.schema.inputs}
        inputs = tuple(held.get(part.name, part) for part in schema.inputs)
        x = np.tile([part.low for part in inputs], (len(self), 1))
        x[:, [part.name in held for part in inputs]] = self.rows.x
        rows = self.rows._replace(schema=replace(self.rows.schema, inputs=inputs), x=x)
        return View(Store(rows.as_given()), rows)

    def with_gaps(self, gap_codes: Mapping[str, Sequence[float]], in_outputs: bool) -> "View":
        """Another view of the store, as for `Dataset.with_gaps`; or this one, if it is the same."""
        own = self.rows.schema
        is_as_wide = own.keeps_gaps and own.keeps_output_gaps == in_outputs
        schema = own if is_as_wide else self._widest_schema(in_outputs)
        numeric = {part.name for part in schema.inputs if part.kind != "category"}
        if unknown := sorted(set(gap_codes) - numeric):
            raise GmblError(f"Only a numeric input can have gap codes, and not {listed(unknown)}.")
        codes = {**{part.name: part.gap_codes for part in own.inputs}, **gap_codes}
        given = self.store.rows
        usable = usable_rows(given, schema)
        inputs = tuple(
            _with_codes(part, codes.get(part.name, ()), values, usable)
            for part, values in zip(schema.inputs, given.x.T, strict=True)
        )
        if is_as_wide and inputs == own.inputs:
            return self
        view = self.store.view(replace(schema, inputs=inputs))
        view.is_open = self.is_open and not len(view)
        return view

    def _widest_schema(self, keeps_output_gaps: bool) -> Schema:
        """The store's, less the levels and ranges that only rows which stay out have."""
        given = self.store.rows
        schema = replace(given.schema, keeps_output_gaps=keeps_output_gaps)
        if (usable := usable_rows(given, schema)).all():
            return schema
        own = self.rows.schema
        known = {part.name: part for part in own.inputs} if len(self) else {}
        inputs = tuple(
            known.get(part.name, replace(part, low=np.inf, high=-np.inf, levels=()))
            for part in schema.inputs
        )
        schema = replace(schema, inputs=inputs, outputs=own.outputs)
        return recode(given, schema, usable, widen=True).schema


def _narrowed(rows: Coded, lost: Coded, spare: Mapping[str, Sequence[str]]) -> Coded:
    """Without the `spare` classes, and the parts of ranges that only the `lost` rows had."""
    inputs, outputs, kept = list(rows.schema.inputs), [], list[bool]()
    lows, highs = np.fmin.reduce(rows.x).tolist(), np.fmax.reduce(rows.x).tolist()
    for index, (part, low, high) in enumerate(zip(inputs, lows, highs, strict=True)):
        low = max(low, part.low) if (lost.x[:, index] < low).any() else part.low
        high = min(high, part.high) if (lost.x[:, index] > high).any() else part.high
        if part.kind != "category" and low < high:
            inputs[index] = replace(part, low=low, high=high)
    for output in rows.schema.outputs:
        unwanted = spare.get(output.name, ())
        kept += [name not in unwanted for name in output.classes] or [True]
        classes = tuple(name for name in output.classes if name not in unwanted)
        outputs.append(replace(output, classes=classes))
    schema = replace(rows.schema, inputs=tuple(inputs), outputs=tuple(outputs))
    return rows._replace(schema=schema, y=rows.y if all(kept) else np.compress(kept, rows.y, 1))


def _with_codes(part: Input, codes: Sequence[float], values: Floats, rows: Bools) -> Input:
    codes = tuple(sorted(set(map(float, codes))))
    if codes == part.gap_codes:
        return part
    part = replace(part, low=np.inf, high=-np.inf, gap_codes=codes)
    return widened(part, without_codes(values[rows], part), "the data")


class _Tally(NamedTuple):
    """What an addition must know of the rows so far, so that it need not look at them."""

    line: int  # The largest.
    group: int  # The largest.
    weight: float  # The median, of the rows before any were added.
    valueless: set[str]  # Inputs with nothing but gaps, whose range has yet to begin.

    @classmethod
    def of(cls, rows: Coded) -> "_Tally":
        columns = zip(rows.schema.inputs, rows.x.T, strict=True)
        return cls(
            int(rows.lines.max(initial=0)),
            0 if rows.groups is None else int(rows.groups.max(initial=0)),
            float(np.median(rows.weights)) if rows.weights is not None and len(rows.x) else 1.0,
            {p.name for p, x in columns if p.low == p.high == 0 and np.isnan(x).all()},
        )


class Store:
    """Rows as they were given, and the data sets that see them. One that is added reaches all."""

    def __init__(self, rows: Coded) -> None:
        self.rows = rows
        self.added_from = np.inf  # The line of the first row that was added.
        self.turns = Turns()
        self.views: WeakSet[View] = WeakSet()
        self._growing: dict[int, Growing] = {}  # By the id of their arrays.
        self._tally: _Tally | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.rows,), {"added_from": self.added_from}

    def view(self, schema: Schema, among: Bools | None = None, new_levels: bool = True) -> View:
        """The rows that the schema can use, of all or `among` some."""
        usable = usable_rows(self.rows, schema)
        if among is not None:
            usable &= among
        rows = recode(self.rows, schema, usable, new_levels=new_levels)
        return View(self, rows, np.flatnonzero(~usable))

    def add(self, new: Coded, after: int = 0) -> None:
        """Each new row gets a line and a group of its own, and by default the median weight.

        `new` is coded by the store's schema, which it may have widened. No line is before `after`.
        """
        old = self.rows
        line, group, weight, valueless = self._tally or _Tally.of(old)
        line = max(line, after)
        self.added_from = min(self.added_from, line + 1)
        counted = None if new.weights is None else new.weights > 0
        if valueless or counted is not None:
            schema = old.schema if len(old.x) else _begun_by(new.schema, old.schema)
            new = recode(new, _without_ranges(schema, valueless), counted, widen=True)
        numbers: Any = np.arange(1, len(new.x) + 1)
        new = new._replace(
            lines=line + numbers, groups=None if old.groups is None else group + numbers
        )
        if new.weights is None and old.weights is not None:
            new = new._replace(weights=np.full(len(numbers), weight))

        views = list(self.views)
        usable = [usable_rows(new, view.rows.schema) for view in views]
        additions = []
        for view, rows in zip(views, usable, strict=True):
            schema = view.rows.schema
            if view.is_open and not len(view):
                schema = _begun_by(new.schema, schema)
            additions.append(recode(new, _without_ranges(schema, valueless), rows, widen=True))
        self.rows, *grown = self._appended([old, *(v.rows for v in views)], [new, *additions])
        if len(old.x):
            valueless = valueless and valueless & _Tally.of(new).valueless
            self._tally = _Tally(line + len(numbers), group + len(numbers), weight, valueless)
        for view, coded, rows in zip(views, grown, usable, strict=True):
            view.grow(coded, len(old.x) + np.flatnonzero(~rows))

    def _appended(self, olds: list[Coded], news: list[Coded]) -> list[Coded]:
        """An array that several have, and that gains the same rows in each, grows only once."""
        grown: dict[tuple[int, int], Growing] = {}

        def append(old: Any, new: Any) -> Any:
            if new is None:
                return None
            key = id(old), id(new)
            if key not in grown:
                start = new[:0] if old is None or (new.ndim > 1 and not len(old)) else old
                grown[key] = self._growing.pop(id(start), Growing(start))
                grown[key].append(new)
            return grown[key].array

        olds = [_with_classes_of(new.schema, old) for old, new in zip(olds, news, strict=True)]
        results = [
            Coded(new.schema, *map(append, old[1:], new[1:]))
            for old, new in zip(olds, news, strict=True)
        ]
        self._growing = {id(growing.array): growing for growing in grown.values()}
        return results


def _begun_by(first: Schema, empty: Schema) -> Schema:
    """A schema that has seen no rows, with the kinds of the first to come."""
    kinds = {part.name: part.kind for part in first.inputs}
    inputs = [replace(p, kind=kinds[p.name], low=np.inf, high=-np.inf) for p in empty.inputs]
    outputs = [Output(output.name) for output in first.outputs]
    return replace(empty, inputs=tuple(inputs), outputs=tuple(outputs))


def _without_ranges(schema: Schema, names: set[str]) -> Schema:
    if not names:
        return schema
    inputs = [replace(p, low=np.inf, high=-np.inf) if p.name in names else p for p in schema.inputs]
    return replace(schema, inputs=tuple(inputs))


def _with_classes_of(schema: Schema, old: Coded) -> Coded:
    """With a column of zeros for each class that is new."""
    if not len(old.y) or schema.outputs == old.schema.outputs:
        return old
    return old._replace(y=_recode_outputs(old, schema.outputs)[1])
