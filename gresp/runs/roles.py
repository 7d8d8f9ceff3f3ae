"""Giving every column of a runs file its role."""

import re
import shlex
from dataclasses import replace

import numpy as np

from gmbl.data.roles import choose_roles
from gmbl.data.table import Column, Table
from gmbl.data.text import format_number, listed
from gmbl.errors import GmblError
from gresp.study.constraints import parse_constraint
from gresp.study.study import Study
from gresp.study.syntax import FactorSpec

_COUNTER = re.compile(r"run|order|trial|exp|sample|row|index|#|\b(no|nr|id)\b", re.IGNORECASE)


def complete_study(study: Study, table: Table, needs_factors: bool) -> Study:
    """The study with factors and responses in the file's order, and any that it implies added.

    Its names must be spelled as the table's. Columns left without a role are notes.
    """
    for name, role in study.roles().items():
        if name not in table.names and role != "ignored":
            raise GmblError(
                f"{name} is given as {role}, but {table.source} has no such column. It has "
                f"{listed(table.names)}. Correct the name, or add the column."
            )
    if not study.responses:
        raise GmblError(
            "Say which column is the response and what you want of it: --maximize Y, --minimize Y "
            f"or --match Y=VALUE; or just --response Y. The columns are {listed(table.names)}."
        )
    if study.factors:
        factors, responses = study.factors, [*study.responses, *_only_bounded(study, table)]
        _refuse_unexplained(table, {*study.roles(), *responses})
    else:
        factors, responses = _found_factors(study, table), study.responses
        if needs_factors or not factors:
            raise _ask_for_factors(factors)
    for name in set(study.logs) - set(factors):
        raise GmblError(f"--log {name}: that is no factor. They are {listed(list(factors))}.")
    for name in set(study.importances) - set(study.goals):
        raise GmblError(f"--importance {name}: that has no goal. Give it one, such as --maximize.")
    return replace(
        study,
        factors={name: factors[name] for name in table.names if name in factors},
        responses=[name for name in table.names if name in responses],
    )


def _only_bounded(study: Study, table: Table) -> list[str]:
    """Columns whose only mention is a bound such as `cost <= 5` are responses."""
    rules = [rule for text in study.constraints for rule in parse_constraint(text, table.names)]
    bounded = {name for rule in rules if len(rule.coefficients) == 1 for name in rule.coefficients}
    return list(bounded - set(study.roles()))


def _refuse_unexplained(table: Table, explained: set[str]) -> None:
    for column in table.columns:
        if column.name not in explained and column.kind == "number":
            name = shlex.quote(column.name)
            raise GmblError(
                f"{table.source}: column {column.number} ({column.name}) holds numbers, but has no "
                f"role. Add --factor {name}=LO:HI, --response {name}, --block {name} or "
                f"--ignore {name}, here or in the study file."
            )


def _found_factors(study: Study, table: Table) -> dict[str, FactorSpec]:
    """Each column that gmbl would take as an input, less dates, notes and counters."""
    ignored = [name for name in study.ignored if name in table.names]
    if not len(table) or not set(table.names) - set(study.roles()):
        return {}
    block = study.block.name if study.block else None
    roles = choose_roles(table, None, study.responses, ignored, (), block)
    found = (_over_its_range(table.columns[position]) for position in roles.inputs)
    return {factor.name: factor for factor in found if factor}


def _over_its_range(column: Column) -> FactorSpec | None:
    if _counts_the_runs(column):
        return None
    if column.kind == "number":
        low, high = float(np.nanmin(column.numbers())), float(np.nanmax(column.numbers()))
        if low == high:
            return FactorSpec(column.name, levels=(format_number(low),))
        return FactorSpec(column.name, low, high)
    if column.kind == "text":
        codes, levels = column.labels()
        if len(levels) <= len(column) / 2 and (codes >= 0).all():  # Notes are unique, or have gaps.
            return FactorSpec(column.name, levels=tuple(levels))
    return None


def _counts_the_runs(column: Column) -> bool:
    if column.kind != "number" or not _COUNTER.search(column.name):
        return False
    return bool(np.array_equal(np.sort(column.numbers()), np.arange(len(column)) + 1))


def _ask_for_factors(found: dict[str, FactorSpec]) -> GmblError:
    if not found:
        return GmblError("No factor is declared. Say what may vary with --factor NAME=LO:HI.")
    options = shlex.join(word for factor in found.values() for word in ("--factor", str(factor)))
    return GmblError(
        "Before proposing runs, gresp must know what it may vary, and how far. These options "
        f"span the runs so far; adjust them and add them:\n  {options}"
    )
