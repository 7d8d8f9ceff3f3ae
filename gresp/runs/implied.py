"""Rules that nobody declared, but that the rows show: where a factor applies, and mixtures."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.text import format_number, listed
from gresp.space import Factor, LinearConstraint
from gresp.space.conditions import Combination, Comparison, Condition

_FEWEST_GAPS = 2  # One empty cell may be a slip.
_SPARE_ROWS = 4  # beyond two for each part
_ROUNDING = 0.04  # A sum varies by at most this share of its parts' mean range.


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
            found.append((int(counts[always].sum()), parent, levels[always].tolist()))
    explained, parent, off = max(found, key=lambda entry: entry[0], default=(0, factor, []))
    if explained < _FEWEST_GAPS or 2 * explained <= gaps.sum():
        return None
    names = [parent.levels[int(v)] if parent.categorical else format_number(v) for v in off]
    return Applicability(
        Combination("all", tuple(Comparison({parent.name: 1}, "!=", value) for value in off)),
        f"{factor.name} is empty wherever {parent.name} is {listed(names)}, so it is taken not to "
        "apply there.",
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
    enough = len(np.unique(parts, axis=0)) >= 2 * parts.shape[1] + _SPARE_ROWS
    ranges = np.ptp(parts, axis=0)
    return enough and np.ptp(parts.sum(axis=1)) <= min(_ROUNDING * ranges.mean(), ranges.min() / 2)


def _roundest(sums: Floats) -> float:
    """The number with the fewest digits among these, such as 1 for sums from 0.99 to 1.01."""
    middle, slack = float(np.median(sums)), np.ptp(sums) + 1e-9 * np.abs(sums).max()
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(value for value in rounded if abs(value - middle) <= slack)
