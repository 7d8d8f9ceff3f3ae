"""What nobody declared, but the rows show: where a factor applies, mixtures, and which columns
were measured and not set.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.table import Column, StrayWordError
from gmbl.data.text import format_number, listed
from gresp.space import Factor, LinearConstraint
from gresp.space.conditions import Combination, Comparison, Condition

_FEWEST_GAPS = 2  # at one level, since a single empty cell may be a slip
_SPARE_ROWS = 4  # beyond two for each part, unless the sum is that of a whole
_WHOLES = (1, 100)
_ROUNDING = 0.04  # A sum varies by at most this share of its parts' mean range.
_FOLLOWS = 0.75  # of a column's variance, explained by the other settings for left-out rows
_TOGETHER = 0.5  # its rank correlation with a response; else it misleads no fit
_MOST_ROWS, _MOST_TERMS = 2000, 200  # of that fit
_CLEAR = 3.0  # standard errors of a rank correlation
_AS_WEIGHT = {  # by a word in the name of a column
    **dict.fromkeys(["sem", "se", "sd", "std", "stdev", "stderr", "sigma"], "1/{}^2"),
    **dict.fromkeys(["err", "error", "uncertainty"], "1/{}^2"),
    **dict.fromkeys(["var", "variance"], "1/{}"),
    "precision": "{}",
}


class Applicability(NamedTuple):
    condition: Condition
    notice: str


def where_it_applies(
    factor: Factor, factors: Sequence[Factor], columns: Mapping[str, Floats]
) -> Applicability | None:
    """A factor does not apply at the levels of another where it is empty in every row.

    That must explain most of its gaps, since with many gaps some level has only those by chance.
    """
    gaps = np.isnan(columns.get(factor.name, 0.0))
    if not gaps.any() or gaps.all():
        return None
    found = []
    for parent in factors:
        values = columns.get(parent.name)
        if values is not None and parent.discrete and not parent.block:
            levels, counts = np.unique(values[gaps & ~np.isnan(values)], return_counts=True)
            always = ~np.isin(levels, values[~gaps])
            if counts[always].max(initial=0) >= _FEWEST_GAPS:
                found.append((int(counts[always].sum()), parent, levels[always].tolist()))
    explained, parent, off = max(found, key=lambda entry: entry[0], default=(0, factor, []))
    if 2 * explained <= gaps.sum():
        return None
    names = [parent.levels[int(v)] if parent.categorical else format_number(v) for v in off]
    return Applicability(
        Combination("all", tuple(Comparison({parent.name: 1}, "!=", value) for value in off)),
        f"{factor.name} is empty wherever {parent.name} is {listed(names)}, so it is taken not to "
        "apply there. --only-if states where it does.",
    )


def mixtures(factors: Sequence[Factor], settings: Floats) -> list[LinearConstraint]:
    """Sets of factors whose sum is the same in every row, but for rounding.

    Regressed on the other factors, a part has the slope -1 on its fellow parts and 0 on the rest.
    """
    rows = np.unique(settings, axis=0)
    left = [
        i for i, f in enumerate(factors) if len(rows) and not f.categorical and np.ptp(rows[:, i])
    ]
    found = []
    while len(left) > 1 and len(rows) > len(left):
        first, *left = left
        centred = rows - rows.mean(axis=0)
        # The cut-off keeps the rounding of another mixture from passing for a direction.
        sizes = np.ptp(rows[:, left], axis=0)
        slopes = np.linalg.lstsq(centred[:, left] / sizes, centred[:, first], 0.01)[0] / sizes
        parts = [first, *np.array(left)[np.abs(slopes + 1) < 0.5].tolist()]
        if _is_mixture(rows[:, parts]):
            total = _roundest(rows[:, parts].sum(axis=1))
            names = [factors[part].name for part in parts]
            text = f"{' + '.join(names)} = {format_number(total)}"
            found.append(LinearConstraint(dict.fromkeys(names, 1.0), "=", total, text))
            left = [column for column in left if column not in parts]
    return found


def _is_mixture(parts: Floats) -> bool:
    """A classical design has few blends. They show it if they add up to a whole, or if they are
    amounts of three parts or more that vary in every way that their sum leaves.
    """
    ranges, sums = np.ptp(parts, axis=0), parts.sum(axis=1)
    if not np.ptp(sums) <= min(_ROUNDING * ranges.mean(), ranges.min() / 2):
        return False
    spare, count = len(np.unique(parts, axis=0)) - 2 * parts.shape[1], parts.shape[1]
    ways = np.linalg.matrix_rank((parts - parts.mean(axis=0)) / ranges, rtol=2 * _ROUNDING)
    are_blends = parts.min() >= 0 and (_roundest(sums) in _WHOLES or ways == count - 1 > 1)
    return spare >= (0 if are_blends else _SPARE_ROWS)


def _roundest(sums: Floats) -> float:
    """The number with the fewest digits among these, such as 1 for sums from 0.99 to 1.01."""
    middle, slack = float(np.median(sums)), np.ptp(sums) + 1e-9 * np.abs(sums).max()
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(value for value in rounded if abs(value - middle) <= slack)


def why_measured(factors: Sequence[Column], responses: Sequence[Column]) -> dict[str, str]:
    """By name, the reason to think that a supposed factor is a result.

    People write settings first and results after them, and settings take few values or else are
    chosen freely.
    """
    first, reasons = min(column.number for column in responses), {}
    before = [column for column in factors if column.number < first]
    no_result = np.all([column.missing() for column in responses], axis=0)
    awaited = no_result & np.any([~column.missing() for column in factors], axis=0)
    for column in factors:
        if column.kind != "number" or len(factors) == 1:
            continue
        values, others = column.numbers(), [other for other in factors if other is not column]
        varied = len(np.unique(values)) > min(max(len(values) / 3, 5), 30)
        beside = column is (before[-1] if before else factors[0])
        if awaited.any() and np.array_equal(column.missing(), no_result):
            reasons[column.name] = f"it is empty just where {responses[0].name} is"
        elif varied and before and column.number > first:
            reasons[column.name] = "it stands among the results"
        elif varied and beside and _follows_from(values, others, responses):
            reasons[column.name] = "the other columns predict it"
    return reasons


def error_of(
    column: Column, factors: Sequence[Column], responses: Sequence[Column]
) -> tuple[str, str] | None:
    """If the column may say how exact a response is: that response, and the text for --weight.

    It is positive and stands after the response, and either its name or the scatter says so.
    """
    before = [response for response in responses if response.number < column.number]
    if column.kind != "number" or not before or not np.nanmin(values := column.numbers()) > 0:
        return None
    response = max(before, key=lambda response: response.number)
    words = re.findall(r"[a-z]+", column.name.lower())
    if form := next((_AS_WEIGHT[word] for word in words if word in _AS_WEIGHT), None):
        return response.name, form.format(column.name)
    others, results = [other for other in factors if other is not column], _numbers(response)
    rows, terms = _additive_terms(values + results, others)
    if not others or not terms:
        return None
    own, misses = _ranks(values[rows]), _left_out_errors(terms, results[rows])
    on_spread, on_mean = (_correlation(own, _ranks(each)) for each in (np.abs(misses), misses))
    error = len(rows) ** -0.5
    if abs(on_spread) < _CLEAR * error or abs(on_mean) > _CLEAR * error / 2:  # as a setting's is
        return None
    return response.name, ("1/{}^2" if on_spread > 0 else "{}").format(column.name)


def _follows_from(values: Floats, others: Sequence[Column], responses: Sequence[Column]) -> bool:
    """By a bent but additive fit to ranks. An exact linear rule, as in a mixture, is none."""
    if len(others) < 2 or not any(_go_together(values, response) for response in responses):
        return False
    rows, terms = _additive_terms(values, others)
    if not terms:
        return False
    numbers = [column.numbers()[rows] for column in others if column.kind == "number"]
    is_rule = _explained([terms[0], *numbers], values[rows]) > 0.99
    return not is_rule and _explained(terms, _ranks(values[rows])) > _FOLLOWS


def _additive_terms(values: Floats, others: Sequence[Column]) -> tuple[Ints, list[Floats]]:
    """The rows that have all of these, and terms in the others; none if the rows are too few."""
    rows = np.flatnonzero(~np.any([np.isnan(values), *(c.missing() for c in others)], axis=0))
    rows = rows[:_MOST_ROWS]
    numbers = [column.numbers()[rows] for column in others if column.kind == "number"]
    codes = [column.labels()[0][rows] for column in others if column.kind != "number"]
    terms = [np.ones(len(rows)), *(_ranks(x) ** power for x in numbers for power in (1, 2))]
    terms += [code == level for code in codes for level in np.unique(code)[1:]]
    return rows, terms if len(terms) <= min(len(rows) / 2, _MOST_TERMS) else []


def _numbers(response: Column) -> Floats:
    """Words for pass or fail count by their order."""
    try:
        return response.numbers(as_dates=False)
    except StrayWordError:
        return np.where(response.missing(), np.nan, response.labels()[0])


def _go_together(values: Floats, response: Column) -> bool:
    pairs = np.c_[values, _numbers(response)]
    return abs(_correlation(*map(_ranks, pairs[~np.isnan(pairs).any(axis=1)].T))) > _TOGETHER


def _correlation(first: Floats, second: Floats) -> float:
    """Of two that have the mean 0, as ranks do."""
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def _ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / len(values) - 1


def _explained(terms: list[Floats], values: Floats) -> float:
    """R² of least squares for left-out rows."""
    return float(1 - (_left_out_errors(terms, values) ** 2).mean() / (values.var() or 1))


def _left_out_errors(terms: list[Floats], values: Floats) -> Floats:
    matrix = np.column_stack(terms)
    inverse = np.linalg.pinv(matrix)
    spare = np.maximum(1 - (matrix * inverse.T).sum(axis=1), 0.1)
    return (values - matrix @ (inverse @ values)) / spare
