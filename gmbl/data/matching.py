"""Finding a schema's columns in another table: by name if it has a header, else by position."""

from collections.abc import Sequence

from gmbl.data.roles import Key, Roles
from gmbl.data.schema import Schema
from gmbl.data.table import Table
from gmbl.data.text import count, listed
from gmbl.errors import GmblError


def all_names(schema: Schema) -> list[str]:
    """The columns of the data, in their order there."""
    return list(schema.columns) or [part.name for part in schema.inputs + schema.outputs]


def match_inputs(
    table: Table, schema: Schema, used: Sequence[bool] | None, whole_rows: bool = False
) -> list[int | None]:
    """Each input's position among the queries' columns. One that is not `used` may be absent.

    With `whole_rows`, unnamed columns may also be all those of the data.
    """
    inputs, everything = [part.name for part in schema.inputs], all_names(schema)
    positions = _by_name(table, inputs)
    is_unnamed = everything == [f"x{number}" for number in range(1, len(everything) + 1)]
    if table.has_header and not (is_unnamed and all(p is None for p in positions)):
        for index, position in enumerate(positions):
            if position is None and (used is None or used[index]):
                raise _absent(table, inputs[index])
        return positions
    width = len(table.columns)
    forms = [inputs]
    if whole_rows:
        outputs = {output.name for output in schema.outputs}
        forms += [everything, [name for name in everything if name not in outputs]]
        if width == len(everything) + 1 and table.columns[-1].kind == "empty":
            width -= 1
    for names in forms:
        if len(names) == width:
            return [names.index(name) for name in inputs]
    where = table.origin.where(0) if len(table) and table.origin.is_file else table.source
    raise GmblError(
        f"{where}: expected {count(len(inputs), 'value')} in a row ({listed(inputs)})"
        + f", or all {len(everything)} columns of the data" * whole_rows
        + f", but found {width}."
    )


def match_roles(table: Table, schema: Schema, group: Key | None) -> tuple[Table, Roles]:
    """The roles that the schema gives the table, whose columns take its names if they have none."""
    table = with_names(table, schema)
    names = [part.name for part in schema.inputs]
    for output in schema.outputs:
        is_spread = output.classes and table.find(output.name) is None
        is_spread = is_spread and None not in _by_name(table, output.classes)
        names += output.classes if is_spread else [output.name]
    positions = []
    for name, position in zip(names, _by_name(table, names), strict=True):
        if position is None:
            raise _absent(table, name)
        positions.append(position)
    grouping = None if group is None else table.index(group)
    rest = sorted(set(range(len(table.columns))) - {*positions, grouping})
    inputs, outputs = positions[: len(schema.inputs)], positions[len(schema.inputs) :]
    return table, Roles(inputs, outputs, dict.fromkeys(rest, ""), set(), grouping)


def with_names(table: Table, schema: Schema) -> Table:
    if table.has_header:
        return table
    everything = all_names(schema)
    needed = {part.name for part in schema.inputs + schema.outputs}
    for names in (everything, [name for name in everything if name in needed]):
        if len(names) == len(table.columns):
            stored = [column.stored for column in table.columns]
            return Table(names, stored, table.origin, table.dialect, notices=table.notices)
    raise GmblError(
        f"{table.source} has {count(len(table.columns), 'column')} and no header, but the model "
        f"is for {len(everything)}: {listed(everything)}. Give a file with those columns."
    )


def _by_name(table: Table, names: Sequence[str]) -> list[int | None]:
    """Where T and t are both wanted, neither stands in for the other."""
    exact = {name: position for position, name in enumerate(table.names)}
    taken = {exact[name] for name in names if name in exact}
    loose = {name: table.find(name) for name in names if name not in exact}
    return [
        exact.get(name, None if loose.get(name) in taken else loose.get(name)) for name in names
    ]


def _absent(table: Table, name: str) -> GmblError:
    return GmblError(
        f"{table.source} has no column {name}, which the model needs. Its columns are "
        f"{listed(table.names)}. Add or rename the column."
    )
