"""The tables that a study refers to besides its runs: the candidates, and descriptors of levels."""

import shlex
from dataclasses import dataclass, replace

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.identifiers import numbers_the_rows
from gmbl.data.table import Column, Table
from gmbl.data.text import count, find_name, format_number, listed
from gmbl.errors import GmblError
from gresp.runs.columns import has_gaps_by_level, read_levels
from gresp.space import DesignSpace, Factor
from gresp.space.region import distinct
from gresp.spec import Cost, Describe, Ignore, Vary
from gresp.spec.studyspec import StudySpec

MOST_CANDIDATES, MAX_LEVELS = 200_000, 1_000


def with_listed_factors(spec: StudySpec, names: list[str] | None) -> tuple[StudySpec, list[str]]:
    """With a role for each column of the candidates that has none: a factor, or else ignored.

    `names` are the runs file's columns, which are the only ones to get a role; None for a new file.
    Also returns a notice of each role that was guessed.
    """
    if spec.candidates is None:
        return spec, []
    table = _candidates_table(spec)
    columns = {}
    for column in table.columns:
        index = None if names is None else find_name(names, column.name)
        if names is None or index is not None:
            columns[column.name if names is None or index is None else names[index]] = column
    # What the list knows beforehand, such as a price, is no response. But a list that has every
    # response is a table of results.
    known = {
        name
        for name, column in columns.items()
        if name in spec.implied and column.kind == "number" and not column.missing().any()
    }
    if known.issuperset(spec.responses):
        known = set()
    notices = [
        f"{name} is taken as a factor, since the candidates have it before any run. If it is "
        f"measured, add --response {shlex.quote(name)}."
        for name in spec.responses
        if name in known
    ]
    roles = [name for name in spec.roles() if name not in known]
    columns = {name: c for name, c in columns.items() if find_name(roles, name) is None}
    if price := _price_column(spec, table, columns):
        del columns[price]
        spec = spec.plus([Ignore(price)])
    factors, notes = [], []
    for name, column in columns.items():
        described = find_name(list(spec.by_name(Describe)), name) is not None
        alone = len(columns) == 1 and all(table.find(other) is None for other in spec.factors)
        if described or alone or name in known or not _is_note(column, table):
            factors.append(_over_its_values(name, column, described))
        elif column.kind != "empty":
            notes.append(name)
    if notes:
        notices.append(
            f"Of the candidates' columns, {listed(notes)} may only name or describe the rows, so "
            "that is copied and not fitted. To fit a column, declare it with --factor."
        )
    return spec.plus([*factors, *map(Ignore, notes)]), notices


def _candidates_table(spec: StudySpec) -> Table:
    assert spec.candidates
    table = spec.candidates.read(spec.encoding)
    if not 0 < len(table) <= MOST_CANDIDATES:
        raise GmblError(
            f"{table.source} has {count(len(table), 'row')}. List from 1 to {MOST_CANDIDATES:,} "
            "candidates, or declare ranges and levels with --factor."
        )
    return table


def _price_column(spec: StudySpec, table: Table, columns: dict[str, Column]) -> str | None:
    """The one that is all of --cost, unless it takes that column to tell the settings apart."""
    if (index := find_name(list(columns), str(spec.one(Cost) or ""))) is None:
        return None
    name = list(columns)[index]
    others = [c for c in table.columns if c is not columns[name]]
    codes = np.column_stack([c.labels()[0] for c in [*others, columns[name]]]).astype(float)
    is_setting = not others or len(distinct(codes[:, :-1])) < len(distinct(codes))
    return None if is_setting else name


def _is_note(column: Column, table: Table) -> bool:
    """Dates, remarks, and names or numbers that tell the rows apart."""
    if column.kind == "number":
        return numbers_the_rows(column.name, column.numbers())
    codes, labels = column.labels()
    if (codes < 0).any() and not has_gaps_by_level(column, table.columns):
        return True
    return column.kind != "text" or len(labels) == len(column) > 1


def _over_its_values(name: str, column: Column, as_levels: bool) -> Vary:
    if as_levels or column.kind != "number":
        codes, labels = column.labels(verbatim=True)
        if not 0 < len(labels) <= MAX_LEVELS:
            raise GmblError(
                f"{column.origin.source}: {name} has {count(len(labels), 'level')}, and a factor "
                f"has from 1 to {MAX_LEVELS:,}. Shorten the list, or add --ignore {name}."
            )
        in_order = dict.fromkeys(codes[codes >= 0].tolist())
        return Vary(name, levels=tuple(labels[code] for code in in_order), origin="candidates")
    low, high = float(np.nanmin(column.numbers())), float(np.nanmax(column.numbers()))
    if low == high:
        return Vary(name, levels=(format_number(low),), origin="candidates")
    return Vary(name, low, high, origin="candidates")


@dataclass(frozen=True)
class CandidateList:
    """`columns` has the settings of each factor that the table lists, and `levels` the names of
    its categories' levels.
    """

    table: Table
    columns: dict[str, Floats]
    levels: dict[str, tuple[str, ...]]

    @classmethod
    def read(cls, spec: StudySpec, factors: list[Factor]) -> "CandidateList":
        table, columns, levels = _candidates_table(spec), {}, {}
        for factor in factors:
            if factor.block or (index := table.find(factor.name)) is None:
                continue
            column = table.columns[index]
            if factor.categorical:
                levels[factor.name], columns[factor.name] = read_levels(column, factor.levels)
            else:
                columns[factor.name] = column.numbers(as_dates=False)
        if not columns:
            raise GmblError(
                f"{table.source} has no column for any factor. Its columns are "
                f"{listed(table.names)}, and the factors are {listed(list(spec.factors))}."
            )
        return cls(table, columns, levels)

    def notes(self, space: DesignSpace, setting: Floats, names: list[str]) -> dict[str, str]:
        """The cells in these columns, such as an ID, of the first row that has this setting."""
        columns = {
            name: self.table.column(name) for name in names if self.table.find(name) is not None
        }
        if not columns:
            return {}
        rows = np.ones(len(self.table), bool)
        for name, value, applies in zip(
            space.names, setting, space.applies(setting[None])[0], strict=True
        ):
            if applies and name in self.columns:
                rows &= np.isclose(self.columns[name], value, rtol=1e-9, atol=0)
        row = np.flatnonzero(rows)[:1]
        cells = {name: column.cells(row, verbatim=True) for name, column in columns.items()}
        return {
            name: cell[0] if isinstance(cell[0], str) else format_number(cell[0])
            for name, cell in cells.items()
            if cell and cell[0] is not None
        }

    def rows_of(self, space: DesignSpace) -> Ints:
        """For each of the space's candidates, the first row that has it."""
        assert space.candidates is not None
        first: dict[tuple[float, ...], int] = {}
        # In single precision, since a step may change a listed number's last digits.
        rows, allowed = (
            settings[:, space.listed].astype(np.float32).tolist()
            for settings in (self._settings(space), space.candidates)
        )
        for row, setting in enumerate(rows):
            first.setdefault(tuple(setting), row)
        return np.array([first[tuple(setting)] for setting in allowed])

    def notices(self, space: DesignSpace, runs: Table) -> list[str]:
        notices, source = list(self.table.notices), self.table.source
        if lines := self.table.lines[np.isnan(self._settings(space)).any(axis=1)].tolist():
            notices.append(
                f"Left out {count(len(lines), 'candidate')} with a setting missing: line "
                f"{listed(list(map(str, lines)))} of {source}."
            )
        unused = [name for name in self.table.names if runs.find(name) is None]
        unlisted = [f.name for f in space.factors if f.free and f.name not in self.columns]
        if unused and unlisted:  # One may be the other under another name.
            notices.append(
                f"{source} does not list {listed(unlisted)}, which may take any allowed value. "
                f"The runs have no column for its {listed(unused)}."
            )
        return notices

    def _settings(self, space: DesignSpace) -> Floats:
        columns = [self.columns.get(f.name, np.full(len(self.table), f.low)) for f in space.factors]
        return space.rested(np.column_stack(columns))


def with_descriptors(spec: StudySpec, factor: Factor) -> tuple[Factor, list[str]]:
    """The factor with the numbers that describe its levels, and notices."""
    if not (described := spec.by_name(Describe).get(factor.name)):
        return factor, []
    table = described.table.read(spec.encoding)
    if not factor.categorical:
        raise GmblError(
            f"--descriptors {factor.name}: that factor has a range. Descriptors are for levels, "
            f"as in --factor '{factor.name}=a|b|c'."
        )
    key = table.columns[table.find(factor.name) or 0]
    names, indices = read_levels(key, factor.levels)
    columns = [c.numbers() for c in table.columns if c is not key and c.kind == "number"]
    if not columns:
        raise GmblError(f"{table.source} has no column of numbers that describes {factor.name}.")
    descriptors: dict[str, Floats] = {}
    for row, numbers in enumerate(np.column_stack(columns)):
        if not np.isnan(indices[row]):
            if (level := names[int(indices[row])]) in descriptors:
                raise GmblError(f"{key.where(row)}: {level} has a row already. Keep one.")
            descriptors[level] = numbers
    lacking = [level for level in factor.levels if level not in descriptors]
    if len(lacking) == len(factor.levels):
        raise GmblError(
            f"{table.source} has a row for no level of {factor.name}, such as {lacking[0]}. Put "
            f"the levels in a column named {factor.name}, or in the first."
        )
    notices = list(table.notices)
    if lacking:
        notices.append(
            f"{table.source} has no row for {listed(lacking)}: taken as like no other level."
        )
    return replace(factor, descriptors=descriptors), notices
