"""Results that are not in the runs yet: printed by a command, told from Python, or in a query.

What a cell means depends on its column, as `fail` does. So each is read beneath the runs' own
cells, by the code that reads those.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.table import Collector, Table
from gmbl.data.text import Cell, format_number
from gmbl.errors import GmblError
from gresp.runs.problem import Cells
from gresp.runs.results import Results, read_response, read_results, stated_family
from gresp.spec.studyspec import StudySpec
from gresp.spec.syntax import FAIL, NO_RESULT, OUT_OF, OUTCOMES


def measured_in(
    table: Table, spec: StudySpec, name: str, given: Mapping[str, Sequence[Cell]], source: str
) -> tuple[Floats, Floats | None]:
    """The values of this response, as it is fitted, and their weights. `given` is by column."""
    both = _beneath(table, [*spec.responses, *spec.weights], given, source)
    values, _, weights, _ = read_response(both, spec, name)
    return values[len(table) :], None if weights is None else weights[len(table) :]


def are_results(table: Table, spec: StudySpec, cells: Cells) -> bool:
    """Whether each response has a number, or a word that could be a result in its column."""

    def is_result(name: str, word: str) -> bool:
        if word.lower() == FAIL:
            return True
        if (read := _read_beneath(table, spec, name, [word])) and read.in_words:
            return bool(np.isfinite(read.values[-1]))
        stated = stated_family(spec, name)
        is_binomial = stated.family == "binomial" if stated else _own(table, spec, name).in_words
        return is_binomial and bool(word.lower() in OUTCOMES or OUT_OF.fullmatch(word))

    words = ((name, cells[name]) for name in spec.responses)
    return all(is_result(name, word) for name, word in words if isinstance(word, str))


def has_failed(table: Table, spec: StudySpec, name: str, cell: Cell) -> bool:
    """Whether this cell says that its run gave no result."""
    if cell != FAIL:
        return cell == NO_RESULT
    read = _read_beneath(table, spec, name, [FAIL])
    return not read or bool(read.failed[-1])


def as_written(table: Table, spec: StudySpec, runs: Sequence[Cells]) -> list[Cells]:
    """With results that mean in their columns what they are meant to, and leave the others be."""
    written = [dict(run) for run in runs]
    for name in spec.responses:
        having = [run for run in written if isinstance(run.get(name), str)]
        if not having:
            continue
        before = _own(table, spec, name)
        is_settled = bool(set(map(str.lower, table.column(name).labels()[1])) - {FAIL, NO_RESULT})
        meant: dict[Cell, float | str] = {}
        for word in {str(run[name]) for run in having} - {FAIL, NO_RESULT} if is_settled else ():
            # Beside a new `no`, each earlier `fail` would turn into a run without a result.
            read = _read_beneath(table, spec, name, [word])
            if read and not np.array_equal(read.failed[:-1], before.failed):
                meant[word] = float(read.values[-1])
        if not is_settled and not stated_family(spec, name):  # Numbers may yet follow.
            meant = {run[name]: FAIL for run in having if str(run[name]).lower().startswith(FAIL)}
        cells: list[Cell] = [meant.get(run[name], run[name]) for run in having]
        read = _read_beneath(table, spec, name, [*cells, FAIL])
        if not read or read.failed[-1]:
            meant[NO_RESULT] = FAIL
        for run in having:
            run[name] = meant.get(run[name], run[name])
    return written


def _own(table: Table, spec: StudySpec, name: str) -> Results:
    return read_results(table.column(name), spec)


def _read_beneath(
    table: Table, spec: StudySpec, name: str, cells: Sequence[Cell]
) -> Results | None:
    with suppress(GmblError):
        return _own(_beneath(table, [name], {name: cells}, table.source), spec, name)
    return None


def _beneath(
    table: Table, names: Sequence[str], given: Mapping[str, Sequence[Cell]], source: str
) -> Table:
    """These columns of the table, with more rows."""
    size, mark = max(map(len, given.values())), table.dialect.decimal

    def text(cell: Cell) -> str:
        return (
            format_number(cell).replace(".", mark) if isinstance(cell, float) else str(cell or "")
        )

    stored = []
    for name in names:
        column, collector = table.column(name), Collector()
        collector.add_words([*column.texts(), *map(text, given.get(name, [None] * size))])
        stored.append(collector.stored(column.stored.unit))
    origin = table.origin._replace(source=source, lines=np.zeros(len(table) + size, np.int32))
    return Table(names, stored, origin)
