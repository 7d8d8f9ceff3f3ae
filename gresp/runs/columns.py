"""One column of a runs file as a factor, a block or a response. NaN is an empty cell."""

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data.table import Column, StrayWordError
from gmbl.data.text import find_name
from gmbl.errors import GmblError
from gresp.space import Factor
from gresp.study.syntax import BlockSpec, FactorSpec, level_value

FAIL = "fail"
UNLABELLED = "(none)"


def read_factor(spec: FactorSpec, column: Column, log: bool) -> tuple[Factor, Floats]:
    numbers = [value for value in map(level_value, spec.levels) if isinstance(value, float)]
    if spec.levels and (len(numbers) < len(spec.levels) or column.kind == "text"):
        if column.kind == "number" and len(spec.levels) == 1 and not numbers:
            _refuse_word_for_number(spec, column)
        levels, values = _read_levels(column, spec.levels)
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


def read_block(spec: BlockSpec, column: Column) -> tuple[Factor, Floats]:
    """Runs without a label are a block of their own, so that none is lost."""
    levels, values = _read_levels(column, (spec.level,) if spec.level else ())
    if np.isnan(values).any() or not levels:
        levels, values = (*levels, UNLABELLED), np.where(np.isnan(values), len(levels), values)
    return Factor(spec.name, levels=levels, choices=(0,) if spec.level else (), block=True), values


def read_response(column: Column) -> tuple[Floats, Bools]:
    """The values, and which runs failed."""
    failed = np.array([text.lower() == FAIL for text in column.texts()], bool)
    try:
        return column.numbers(as_dates=False), failed
    except StrayWordError as error:
        raise GmblError(f"{error} For a run that gave no result, write {FAIL}.") from error


def _read_levels(column: Column, declared: tuple[str, ...]) -> tuple[tuple[str, ...], Floats]:
    """The declared levels, then the file's others as they appear; and each row's index."""
    codes, labels = column.labels()
    levels, values = list(declared), [level_value(level) for level in declared]
    indices = np.full(len(labels) + 1, np.nan)  # the last is for the code of an empty cell, -1
    for code in dict.fromkeys(codes[codes >= 0].tolist()):
        value = level_value(labels[code])
        index = values.index(value) if value in values else find_name(declared, labels[code])
        if index is None:
            index = len(levels)
            levels.append(labels[code])
        indices[code] = index
    return tuple(levels), indices[codes]


def _refuse_word_for_number(spec: FactorSpec, column: Column) -> None:
    if not any(isinstance(level_value(label), str) for label in column.labels()[1]):
        raise GmblError(
            f"--factor {str(spec)!r}: the column holds numbers. Write {spec.name}=LO:HI for a "
            "range, or one number to hold it."
        )
