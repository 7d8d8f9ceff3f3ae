"""Rows below a table that sum it up, such as its total, mean or standard deviation.

Arithmetic tells them in any language: each of the row's numbers is the same statistic of the
column above it, to the digits shown. But the centre run of a design equals the means too. So the
row must also have a label unlike those above it, and its match must be too close for chance.
"""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.table import Column, Table
from gmbl.data.text import count, listed, quoted

_MOST_ROWS = 12
_CHANCE = 0.01
# With these labels, a match needs no further evidence.
_SUMS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}
_MEANS = {"mean", "average", "avg", "mittelwert"}
_STATISTICS: dict[str, Callable[[Floats], float]] = {
    "sum": np.sum,
    "mean": np.mean,
    "standard deviation": lambda x: x.std(ddof=1),
    "standard deviation of a population": np.std,
    "standard error": lambda x: x.std(ddof=1) / len(x) ** 0.5,
    "variance": lambda x: x.var(ddof=1),
    "median": np.median,
    "minimum": np.min,
    "maximum": np.max,
    "range": np.ptp,
}


def without_totals(table: Table) -> Table:
    """The table less the rows at its end that sum it up, with a notice of them."""
    labels: dict[int, str] = {}
    for row in range(len(table) - 1, max(len(table) - 1 - _MOST_ROWS, 1), -1):
        if (label := _new_label(table, row)) is None:
            break
        labels[row] = label
    columns = [column for column in table.columns if labels and column.kind == "number"]
    numbers = [_numbers(column, table.dialect.decimal) for column in columns]
    for end in sorted(labels):
        below = {row: labels[row] for row in range(end, len(table))}
        with np.errstate(all="ignore"):
            if _sum_up(numbers, below):
                shown = listed([quoted(label) for label in below.values()], 5)
                return table.first(
                    end,
                    f"{table.source}: skipped {count(len(below), 'row')} of statistics below the "
                    f"data ({shown} in {table.origin.places(list(below))}).",
                    f"its statistics in {table.origin.places(list(below))} would no longer hold",
                )
    return table


def _new_label(table: Table, row: int) -> str | None:
    """A word in this row that is unlike all above it, or "" if its first cell alone is empty."""
    for column in table.columns:
        code = column.stored.codes[row] if row < len(column.stored.codes) else -1
        if code >= 0 and _is_label(column, code) and not (column.stored.codes[:row] == code).any():
            word = column.stored.words[code]
            of_data = range(min(row, max(len(table) - _MOST_ROWS, 2)))[-50:]
            forms = {_form(column.stored.text(above)) for above in of_data}
            if _form(word) not in forms:
                return word
    missing = table.columns[0].missing()
    return "" if missing[row] and not missing[:row].any() else None


def _is_label(column: Column, code: int) -> bool:
    spelling = column.spelling
    is_date = column.kind == "date" and spelling.dates.valid[code]
    return not (spelling.missing[code] or spelling.numbers.valid[code] or is_date)


def _form(label: str) -> str:
    """What the labels of a series share: S7 is like S12, and B like A."""
    return "A" if len(label) == 1 and label.isalpha() else re.sub(r"\d+", "0", label)


def _numbers(column: Column, decimal: str) -> Floats:
    numbers = column.spelling.numbers
    return column.stored.fill(numbers.values(bool(numbers.convention(decimal == "."))))


def _sum_up(columns: list[Floats], labels: dict[int, str]) -> bool:
    """Whether the first of these rows, and at least half, are statistics of the rows above."""
    end = min(labels)
    filled = [row for row in labels if any(np.isfinite(column[row]) for column in columns)]
    chances = []
    for row in filled:
        chances.append(min(_chances(columns, end, row, labels[row]), default=None))
        if chances[0] is None:
            return False
    matches = [min(len(_STATISTICS) * chance, 1) for chance in chances if chance is not None]
    return bool(2 * len(matches) >= len(filled) and np.prod(matches) < _CHANCE)


def _chances(columns: list[Floats], end: int, row: int, label: str) -> Iterator[float]:
    """For each statistic that the row shows, how likely a row of data is to match as well."""
    cells = [(c[row], c[:end][np.isfinite(c[:end])]) for c in columns if np.isfinite(c[row])]
    cells = [(value, above) for value, above in cells if len(above) > 1]
    word = label.lower().rstrip(":")
    # A row of totals may have the mean of a price beside the sum of the sales.
    if word in _SUMS and any(value and _chance(value, above, "sum") for value, above in cells):
        yield 0.0
    if not cells or (word not in _MEANS and (end < 3 or np.isnan(columns[-1][row]))):
        return  # Too few rows to tell by; or a run whose result is yet to come.
    if label and all(value == len(above) for value, above in cells):
        yield 1.0  # A count fits among statistics, but proves nothing.
    for name in _STATISTICS if label else ["sum"]:
        chance = 1.0
        for value, above in cells:
            if not (one := _chance(value, above, name)):
                break
            chance *= one
        else:
            yield 0.0 if name == "mean" and word in _MEANS and len(cells) > 1 else chance


def _chance(value: float, above: Floats, statistic: str) -> float | None:
    """How likely a value of data is to be as near the statistic; None if this one is not near."""
    last_digit = 10.0 ** min(int(Decimal(f"{value:.9g}").as_tuple().exponent), 0)
    distances = abs(above - value)
    spread = float(np.median(distances))
    # The cells above may be rounded too, and then give the statistic less well than it is shown.
    tolerance = max(0.6 * last_digit, 2e-4 * min(abs(value), spread))
    if not abs(value - _STATISTICS[statistic](above)) <= tolerance:
        return None
    return max(tolerance / max(spread, tolerance), float((distances <= tolerance).mean()))
