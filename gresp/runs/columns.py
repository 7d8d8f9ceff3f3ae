"""The columns of a runs file: the role of each, and its cells as a factor, block or response.

NaN is an empty cell.
"""

import shlex
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.bounds import stated_bounds
from gmbl.data.identifiers import numbers_the_rows
from gmbl.data.roles import choose_roles, with_sparse_inputs
from gmbl.data.summary import near_twins
from gmbl.data.table import Column, Table
from gmbl.data.text import find_name, format_number, listed
from gmbl.errors import GmblError
from gresp.runs.implied import error_of, why_measured
from gresp.runs.labels import constant_within
from gresp.runs.results import read_results
from gresp.space import Factor
from gresp.spec import (
    BlockBy,
    Describe,
    GroupBy,
    Hard,
    Importance,
    Linear,
    Log,
    Measure,
    Possible,
    SubjectTo,
    Vary,
)
from gresp.spec.assumptions import NoGroups, OfResponses
from gresp.spec.constraints import parse_constraint
from gresp.spec.studyspec import StudySpec
from gresp.spec.syntax import level_value
from gresp.surfaces.experiments import Experiments

UNLABELLED = "(none)"
_SYMBOL, _RARE = 3, 3  # the most characters of one; times fewer runs


def complete_spec(spec: StudySpec, table: Table) -> tuple[StudySpec, list[str]]:
    """The study with factors and responses in the file's order, and any that it implies added.

    Its names must be spelled as the table's. Columns left without a role are notes. Also returns a
    notice of each guess.
    """
    for name, role in spec.roles().items():
        if name not in table.names and role != "ignored":
            raise GmblError(
                f"{name} is given as {role}, but {table.source} has no such column. It has "
                f"{listed(table.names)}. Correct the name, or add the column."
            )
    if not spec.responses and not _only_bounded(spec, table):
        raise GmblError(
            "Say which column is the response and what you want of it: --maximize Y, --minimize Y "
            f"or --match Y=VALUE; or just --response Y. The columns are {listed(table.names)}."
        )
    spec = spec.plus(map(Measure, _only_bounded(spec, table)))
    factors, responses = spec.factors or _found_factors(spec, table), spec.responses
    groups = _found_groups(spec, table, list(factors))
    notices = list(groups.values())
    factors = {name: factor for name, factor in factors.items() if name not in groups}
    spec = spec.plus(map(GroupBy, groups))
    if spec.factors:
        _refuse_unexplained(table, set(spec.roles()), responses)
    else:
        _refuse_measured(factors, spec, table)
        if not factors:
            raise ask_for_factors(factors)
        notices += _about_found(factors, spec, table)
    for each in [*spec.all(Log), *spec.all(Linear), *spec.all(Describe), *spec.all(Hard)]:
        if each.name not in factors:
            raise GmblError(
                f"--{each.flag} {each.name}: that is no factor. They are {listed(list(factors))}."
            )
    for stray in (each for each in spec.all(OfResponses) if each.response not in ("", *responses)):
        raise GmblError(
            f"--{stray.flag} {stray}: {stray.response} is no response. They are "
            f"{listed(responses)}."
        )
    for name in spec.by_name(Importance).keys() - spec.goals.keys():
        raise GmblError(f"--importance {name}: that has no goal. Give it one, such as --maximize.")
    in_order = [factors[name] for name in table.names if name in factors]
    return spec.with_columns(in_order, [name for name in table.names if name in responses]), notices


def _only_bounded(spec: StudySpec, table: Table) -> list[str]:
    """Columns whose only mention is a bound such as `cost <= 5` are responses.

    With no factor declared, that takes a place after a response, as people write settings first.
    """
    rules = [rule for text in spec.texts(SubjectTo) for rule in parse_constraint(text, table.names)]
    bounded = {name for rule in rules if len(rule.coefficients) == 1 for name in rule.coefficients}
    first = 0 if spec.factors else min(map(table.index, spec.responses), default=0)
    return [name for name in table.names[first:] if name in bounded - set(spec.roles())]


def _refuse_unexplained(table: Table, explained: set[str], responses: list[str]) -> None:
    for column in table.columns:
        if column.name not in explained and column.kind == "number":
            _refuse_error(column, [], list(map(table.column, responses)))
            name = shlex.quote(column.name)
            raise GmblError(
                f"{table.source}: column {column.number} ({column.name}) holds numbers, but has no "
                f"role. Add --factor {name}=LO:HI, --response {name}, --block {name}, --group "
                f"{name} or --ignore {name}, here or in the study file."
            )


def _found_groups(spec: StudySpec, table: Table, factors: list[str]) -> dict[str, str]:
    """The columns without a role that group the runs, each with its notice. The finest is first."""
    if spec.one(NoGroups) or spec.one(GroupBy):
        return {}
    named = {*spec.roles(), *spec.by_name(Hard), *spec.by_name(Log), *spec.by_name(Describe)}
    unnamed = [column for column in table.columns if column.name not in named]
    found, sizes = dict[str, str](), set[int]()
    for column in sorted(unnamed, key=lambda column: -len(column.labels()[1])):
        others = [table.column(name) for name in factors if name not in found]
        size = len(column.labels()[1])
        if size not in sizes and (constant := constant_within(column, others)):
            sizes.add(size)
            found[column.name] = (
                f"{column.name} is taken to group the runs, since within each of its {size} "
                f"values there is no change in {listed(constant)}. Runs of a group may share an "
                "error. If they are independent, add --group none."
            )
    return found


def _found_factors(spec: StudySpec, table: Table) -> dict[str, Vary]:
    """Each column that gmbl would take as an input, less dates, notes and counters."""
    ignored = [name for name in spec.roles() if name in table.names and name not in spec.responses]
    if not len(table) or not set(table.names) - set(spec.roles()):
        return {}
    roles = choose_roles(table, None, spec.responses, ignored, (), None)
    roles = with_sparse_inputs(table, roles)
    columns = [table.columns[position] for position in roles.inputs]
    found = (
        _over_its_range(column)
        for position, column in zip(roles.inputs, columns, strict=True)
        # Notes have gaps.
        if not column.missing().any()
        or (column.kind == "number" and position not in roles.sparse)
        or has_gaps_by_level(column, columns)
    )
    return {factor.name: factor for factor in found if factor}


def _about_found(found: dict[str, Vary], spec: StudySpec, table: Table) -> list[str]:
    notices, roles = [], {*found, *spec.roles()}
    if notes := [c.name for c in table.columns if c.name not in roles and c.kind != "empty"]:
        notices.append(
            f"Not taken as a factor: {listed(notes)}, which may only number, date or describe the "
            "runs. To choose the factors, declare each with --factor."
        )
    for name, factor in found.items():
        _refuse_respelled(table.column(name), factor)
        notices += near_twins(name, factor.levels)
    return notices


def _refuse_respelled(column: Column, factor: Vary) -> None:
    """Co and CO may be two levels. But water and WATER are not, nor is a spelling that is rare."""
    if len({level.casefold() for level in factor.levels}) == len(factor.levels):
        return
    codes, levels = column.labels()
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    usual: dict[str, int] = {}
    for code in np.argsort(-counts, kind="stable").tolist():
        level = levels[code]
        twin = usual.setdefault(level.casefold(), code)
        if twin != code and (len(level) > _SYMBOL or _RARE * counts[code] <= counts[twin]):
            raise GmblError(
                f"{column.where(int((codes == code).argmax()))}: {level} is spelled "
                f"{levels[twin]} in other runs. Spell them alike. Or if they are two levels, "
                f"declare the factors, as in {_as_options({factor.name: factor})}."
            )


def has_gaps_by_level(column: Column, others: list[Column]) -> bool:
    """Whether it is empty in just the rows that have certain levels of another column."""
    gaps = column.missing()
    for other in others:
        if other.kind == "text" and not other.missing().any():
            codes, levels = other.labels()
            if len(levels) <= len(other) / 2 and not np.isin(codes[gaps], codes[~gaps]).any():
                return bool(gaps.sum() > 1)
    return False


def _over_its_range(column: Column) -> Vary | None:
    if column.kind == "number":
        if numbers_the_rows(column.name, column.numbers()):
            return None
        low, high = float(np.nanmin(column.numbers())), float(np.nanmax(column.numbers()))
        if low == high:
            return Vary(column.name, levels=(format_number(low),), origin="runs")
        return Vary(column.name, low, high, origin="runs")
    if column.kind == "text":
        codes, levels = column.labels()
        if 1 < len(levels) <= (codes >= 0).sum() / 2:  # Notes mostly differ, or never do.
            return Vary(column.name, levels=levels, origin="runs")
    return None


def over_rows(spec: StudySpec, table: Table, rows: Ints) -> StudySpec:
    """With each range that was taken from the runs narrowed to these rows."""
    narrowed = []
    for name, factor in spec.factors.items():
        if factor.origin == "runs" and not factor.levels:
            values = table.column(name).numbers()[rows]
            narrowed.append(replace(factor, low=np.nanmin(values), high=np.nanmax(values)))
    return spec.plus(narrowed)


def ask_for_factors(found: dict[str, Vary]) -> GmblError:
    if not found:
        return GmblError("No factor is declared. Say what may vary with --factor NAME=LO:HI.")
    return GmblError(
        "Before proposing runs, gresp must know what it may vary, and how far. These options "
        f"span the runs so far; adjust them and add them:\n  {_as_options(found)}"
    )


def _refuse_measured(found: dict[str, Vary], spec: StudySpec, table: Table) -> None:
    """A result that passes for a setting predicts the response well, and nobody can set it."""
    factors, responses = (list(map(table.column, names)) for names in (found, spec.responses))
    for column in factors:
        _refuse_error(column, factors, responses)
    if reasons := why_measured(factors, responses):
        name, reason = next(iter(reasons.items()))
        as_responses = shlex.join(word for name in reasons for word in ("--response", name))
        raise GmblError(
            f"Which columns are settings? {name} may be a result, as {reason}. If so, add "
            f"{as_responses}. Or else declare the settings, from among these:\n"
            f"  {_as_options(found)}"
        )


def _refuse_error(column: Column, factors: list[Column], responses: list[Column]) -> None:
    if found := error_of(column, factors, responses):
        response, weight = found
        scope, name = f"{response}=" if len(responses) > 1 else "", shlex.quote(column.name)
        raise GmblError(
            f"Is {column.name} a setting? It may say how exactly {response} was measured. If so, "
            f"add --weight {shlex.quote(scope + weight)}, so that the surer runs count more, or "
            f"--ignore {name}. Or else declare it among the settings, with --factor {name}=LO:HI."
        )


def _as_options(found: dict[str, Vary]) -> str:
    return shlex.join(word for factor in found.values() for word in ("--factor", str(factor)))


def read_columns(table: Table, spec: StudySpec) -> tuple[list[Factor], Experiments]:
    """The factors in file order and then the block; and every row, also those that lack a setting.

    `spec` is complete: see `complete_spec`.
    """
    logs, described = spec.by_name(Log), spec.by_name(Describe)
    bounds = {each.name: (each.low, each.high) for each in spec.all(Possible)}
    read = [
        _read_factor(factor, table.column(name), name in logs, name in described)
        for name, factor in spec.factors.items()
    ]
    if spec.block:
        read.append(_read_block(spec.block, table.column(spec.block.name)))
    factors, settings = zip(*read, strict=True)
    results = [read_results(table.column(name), spec)[:2] for name in spec.responses]
    values, failed = zip(*results, strict=True)
    names = tuple(spec.responses)
    return list(factors), Experiments(
        np.column_stack(settings),
        np.column_stack(values),
        names,
        np.any(failed, 0),
        {names[position]: limits for position, limits in stated_bounds(bounds, names).items()},
        {name: table.column(name).spelling.unit for name in names},
    )


def _read_factor(spec: Vary, column: Column, log: bool, described: bool) -> tuple[Factor, Floats]:
    numbers = [value for value in map(level_value, spec.levels) if isinstance(value, float)]
    if spec.levels and (len(numbers) < len(spec.levels) or column.kind == "text" or described):
        if column.kind == "number" and len(spec.levels) == 1 and not numbers:
            _refuse_word_for_number(spec, column)
        levels, values = read_levels(column, tuple(spec.levels))
        declared = tuple(range(len(spec.levels)))
        return Factor(spec.name, log=log, levels=levels, choices=declared), values
    if spec.low is None or spec.high is None:
        choices = tuple(numbers) if len(numbers) > 1 else ()
        factor = Factor(spec.name, numbers[0], numbers[0], log=log, choices=choices)
    else:
        factor = Factor(spec.name, spec.low, spec.high, spec.step, log)
    values = column.numbers(as_dates=False)
    if log and (values <= 0).any():
        raise GmblError(
            f"{column.where(int((values <= 0).argmax()))}: a factor on a log scale must be above "
            f"0. Correct the cell, or drop --log {spec.name}."
        )
    return factor, values


def _read_block(spec: BlockBy, column: Column) -> tuple[Factor, Floats]:
    """Runs without a label are a block of their own, so that none is lost."""
    levels, values = read_levels(column, (spec.level,) if spec.level else ())
    if np.isnan(values).any() or not levels:
        levels, values = (*levels, UNLABELLED), np.where(np.isnan(values), len(levels), values)
    return Factor(spec.name, levels=levels, choices=(0,) if spec.level else (), block=True), values


def read_levels(column: Column, declared: tuple[str, ...]) -> tuple[tuple[str, ...], Floats]:
    """The declared levels, then the file's others as they appear; and each row's index."""
    codes, labels = column.labels(verbatim=True)
    levels = list(declared)
    by_value = {label_value(level): index for index, level in enumerate(declared)}
    indices = np.full(len(labels) + 1, np.nan)  # the last is for the code of an empty cell, -1
    for code in dict.fromkeys(codes[codes >= 0].tolist()):
        label = labels[code]
        index = find_name(declared, label)
        if index is None:
            index = by_value.get(label_value(label), len(levels))
        if index == len(levels):
            levels.append(label)
            if column.kind == "number":
                by_value[label_value(label)] = index
        indices[code] = index
    return tuple(levels), indices[codes]


def label_value(label: str) -> float | str:
    """`level_value`, with either decimal mark."""
    value = level_value(label.replace(",", "."))
    return label if isinstance(value, str) else value


def _refuse_word_for_number(spec: Vary, column: Column) -> None:
    if not any(isinstance(level_value(label), str) for label in column.labels()[1]):
        raise GmblError(
            f"--factor {str(spec)!r}: the column holds numbers. Write {spec.name}=LO:HI for a "
            "range, or one number to hold it."
        )
