"""Tables of inputs and outputs that come from Python and not from a file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.frames import make_table, split_columns
from gmbl.data.matching import match_inputs
from gmbl.data.roles import Key, Roles
from gmbl.data.schema import Schema
from gmbl.data.storage import Stored
from gmbl.data.table import Table
from gmbl.data.text import count, find_name, listed, tidy
from gmbl.errors import GmblError


def new_examples(
    x: Any,
    y: Any,
    input_names: Sequence[str] | None,
    output_names: Sequence[str] | None,
    categorical: Sequence[Key],
    groups: Any,
) -> tuple[Table, Roles]:
    if input_names is None and isinstance(x, list | tuple) and not x:
        raise GmblError("x is empty, so its columns are unknown. Give input_names too.")
    input_names, inputs = _named_columns(x, "x", input_names)
    output_names, outputs = _named_columns(y, "y", output_names)
    if not any(output_names):
        output_names = ["y"] if len(outputs) == 1 else [f"y{j + 1}" for j in range(len(outputs))]
    table, roles = _side_by_side([*input_names, *output_names], inputs, outputs)
    if groups is not None:
        names, labels = _named_columns(groups, "groups", ["group"])
        table = make_table(table.source, table.header + names, inputs + outputs + labels)
        roles = roles._replace(group=len(inputs) + len(outputs))
    return table, roles._replace(categorical={table.index(key) for key in categorical})


def examples_for(schema: Schema, x: Any, y: Any) -> tuple[Table, Roles]:
    """More rows for a data set, with the columns in its order."""
    given = make_table("x", *split_columns(x, "x", len(schema.inputs)))
    inputs = [given.columns[p].stored for p in match_inputs(given, schema, None) if p is not None]
    wanted = [output.name for output in schema.outputs]
    names, outputs = split_columns(y, "y", len(wanted))
    if len(outputs) != len(wanted):
        raise GmblError(
            f"y must have {count(len(wanted), 'output')} ({listed(wanted)}), "
            f"but has {len(outputs)}."
        )
    if any(names) and len(wanted) > 1:
        order = [find_name(names, name) for name in wanted]
        if None in order:
            raise GmblError(f"y must have the columns {listed(wanted)}, but has {listed(names)}.")
        outputs = [outputs[position] for position in order if position is not None]
    return _side_by_side([part.name for part in schema.inputs] + wanted, inputs, outputs)


def decode(schema: Schema, x: Floats, y: Floats, source: str) -> Table:
    """A data set's arrays as a table again, with labels in place of their indices."""
    columns = [
        _labelled(values, part.levels)
        if part.kind == "category"
        else Stored(values, kind="date" if part.kind == "date" else None)
        for part, values in zip(schema.inputs, x.T, strict=True)
    ]
    for output, block in zip(schema.outputs, schema.output_slices(), strict=True):
        classes = output.classes
        columns.append(
            _labelled(y[:, block].argmax(axis=1), classes) if classes else Stored(y[:, block.start])
        )
    return make_table(source, [part.name for part in schema.inputs + schema.outputs], columns)


def _labelled(indices: Any, levels: tuple[str, ...]) -> Stored:
    codes = np.where(indices < 0, len(levels), indices).astype(np.int32)
    return Stored(np.full(len(codes), np.nan), codes, [*levels, "(unseen)"], "text")


def _named_columns(
    data: Any, what: str, names: Sequence[str] | None
) -> tuple[list[str], list[Stored]]:
    names = [names] if isinstance(names, str) else names
    found, columns = split_columns(data, what, None if names is None else len(names))
    if not columns:
        raise GmblError(f"{what} has no columns. Give at least one.")
    if names is not None and len(names) != len(columns):
        raise GmblError(
            f"{what} has {count(len(columns), 'column')}, but {count(len(names), 'name')}."
        )
    return found if names is None else [tidy(str(name)) for name in names], columns


def _side_by_side(
    names: list[str], inputs: list[Stored], outputs: list[Stored]
) -> tuple[Table, Roles]:
    rows, answers = len(inputs[0].values), len(outputs[0].values)
    if rows != answers:
        raise GmblError(f"x has {count(rows, 'row')}, but y has {answers:,}. Give one for each.")
    positions = list(range(len(names)))
    roles = Roles(positions[: len(inputs)], positions[len(inputs) :], {}, set())
    return make_table("the data", names, inputs + outputs), roles
