"""Rows that sum up a table or a part of it, such as its total, mean or standard deviation.

Arithmetic tells them in any language: each of the row's numbers is the same statistic of its
column, to the digits shown. But the centre run of a design equals the means too. So the row must
also have a label unlike those of the data, and its match must be too close for chance.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from functools import cached_property

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.table import Column, Table
from gmbl.data.text import count, listed, quoted

_MOST_ROWS = 12
_LARGEST_PART, _MOST_TRIES, _LABEL_COLUMNS = 5_000, 60, 3  # These bound the search for subtotals.
_CHANCE = 0.01
# With these labels, a match needs no further evidence.
_SUMS = {"total", "totals", "subtotal", "sum", "summe", "gesamt"}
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
    """The table less the rows that sum it up, with a notice of them."""
    with np.errstate(all="ignore"):
        table = _without(table, _subtotals(table), "among")
        return _without(table, _last_rows(table), "below")


def _without(table: Table, labels: dict[int, str], place: str) -> Table:
    if not (rows := sorted(labels)):
        return table
    shown, places = listed([quoted(labels[row]) for row in rows], 5), table.origin.places(rows)
    return table.without(
        rows,
        f"{table.source}: skipped {count(len(rows), 'row')} of statistics {place} the data "
        f"({shown} in {places}).",
        f"its statistics in {places} would no longer hold",
    )


def _last_rows(table: Table) -> dict[int, str]:
    """The labels of the rows at the end, if the first and at least half are statistics."""
    labels: dict[int, str] = {}
    for row in range(len(table) - 1, max(len(table) - 1 - _MOST_ROWS, 1), -1):
        if (label := _new_label(table, row)) is None:
            break
        labels[row] = label
    figures = _Figures(table)
    for end in sorted(labels):
        filled = [row for row in range(end, len(table)) if figures.cells(row)]
        if not filled or figures.chance(filled[0], labels[filled[0]], slice(end)) is None:
            continue
        chances = [figures.chance(row, labels[row], slice(end)) for row in filled]
        matches = [chance for chance in chances if chance is not None]
        if 2 * len(matches) >= len(filled) and np.prod(matches) < _CHANCE:
            return {row: label for row, label in labels.items() if row >= end}
    return {}


def _subtotals(table: Table) -> dict[int, str]:
    """The labels of rows that each sum up the part above them, or else the part below."""
    figures, rows = _Figures(table), np.arange(len(table))
    labelled = [column for column in table.columns[:_LABEL_COLUMNS] if _has_labels(column)]
    for column in labelled:
        # Subtotals above their parts may still have a grand total below all.
        for order in (rows, rows[::-1], rows[-2::-1]):
            if found := _subtotals_by(column, figures, order):
                return found
    return {}


def _has_labels(column: Column) -> bool:
    if not (words := column.stored.words):
        return False
    others = np.flatnonzero(~column.spelling.numbers.valid)[:_LARGEST_PART].tolist()
    return any(_is_label(column, code) for code in others) or (column.number == 1 and "" in words)


def _subtotals_by(column: Column, figures: "_Figures", order: Ints) -> dict[int, str]:
    """The first part only suggests them. Further parts must bear it out, over half the table."""
    labels: dict[int, str] = {}
    starts, start, chance = list[int](), 0, 1.0  # Places in `order`.
    while found := _first_subtotal(column, figures, order[start : start + _LARGEST_PART]):
        starts.append(start)
        start, chance = start + found[0], chance * found[1]
        labels[int(order[start])] = column.stored.text(order[start])
        start += 1
        while start < len(order) and _sums_up_more(column, figures, order, start, starts, labels):
            labels[int(order[start])] = column.stored.text(order[start])
            start += 1
    if len(starts) < 2 or chance >= _CHANCE or 2 * start < len(order):
        return {}
    of_data = {_form(text) for row, text in enumerate(column.texts()) if row not in labels}
    return labels if of_data.isdisjoint(map(_form, labels.values())) else {}


def _first_subtotal(column: Column, figures: "_Figures", rows: Ints) -> tuple[int, float] | None:
    """Its place among these rows, and how likely any of those tried was to match as well."""
    places = np.sort(np.unique(column.stored.codes_at(rows), return_index=True)[1])
    forms, tries = set(), 0
    for place in places.tolist():
        row, part = int(rows[place]), rows[:place]
        label = column.stored.text(row)
        if place and _form(label) not in forms and _is_label_or_blank(column, row):
            tries += 1
            if place == 1 and figures.repeats(row, part[0]):
                return place, 1.0
            if (chance := figures.chance(row, label, part, ("sum", "mean"))) is not None:
                return place, min(tries * chance, 1.0)
            if tries == _MOST_TRIES:
                break
        forms.add(_form(label))
    return None


def _sums_up_more(
    column: Column,
    figures: "_Figures",
    order: Ints,
    place: int,
    starts: list[int],
    labels: dict[int, str],
) -> bool:
    """Whether the row after a subtotal is another statistic of that part, or of several parts."""
    row = int(order[place])
    own, *following = column.stored.codes_at(order[place : place + 2])
    if (own in following and column.stored.text(row)) or not _is_label_or_blank(column, row):
        return False
    # The parts since the last row that summed up several; and all parts.
    since = next((s for s in starts[::-1] if s > 1 and {*order[s - 2 : s]} <= labels.keys()), 0)
    for start in dict.fromkeys([starts[-1], since, 0]):
        if place - start <= _LARGEST_PART or place + _MOST_ROWS >= len(order):
            part = np.array([r for r in order[start:place].tolist() if r not in labels])
            if figures.chance(row, column.stored.text(row), part) is not None:
                return True
    return False


def _is_label_or_blank(column: Column, row: int) -> bool:
    code = column.stored.code(row)
    return code >= 0 and (not column.stored.words[code] or _is_label(column, code))


def _new_label(table: Table, row: int) -> str | None:
    """A word in this row that is unlike all above it, or "" if its first cell alone is empty."""
    for column in table.columns:
        code = column.stored.code(row)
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


class _Figures:
    """A table's numbers, to compare a row's with the statistics of some other rows."""

    def __init__(self, table: Table) -> None:
        self._table = table

    @cached_property
    def _columns(self) -> list[Floats]:
        has_point, found = self._table.dialect.decimal == ".", []
        for column in self._table.columns:
            if column.kind == "number":
                numbers = column.spelling.numbers
                found.append(
                    column.stored.fill(numbers.values(bool(numbers.convention(has_point))))
                )
        return found

    def cells(self, row: int) -> list[Floats]:
        """The columns in which the row has a number."""
        return [column for column in self._columns if math.isfinite(column[row])]

    def repeats(self, row: int, other: int) -> bool:
        return {column[row] == column[other] for column in self.cells(row)} == {True}

    def chance(
        self, row: int, label: str, part: Ints | slice, names: Collection[str] = _STATISTICS
    ) -> float | None:
        """How likely a row of data is to match a statistic as well. None if this matches none."""
        least = min(self._chances(row, label, part, names), default=None)
        return None if least is None else min(len(_STATISTICS) * least, 1.0)

    def _chances(
        self, row: int, label: str, part: Ints | slice, names: Collection[str]
    ) -> Iterator[float]:
        def cells() -> Iterator[tuple[float, Floats]]:
            for column in self._columns:
                if math.isfinite(column[row]):
                    above = column[part]
                    if len(above := above[np.isfinite(above)]) > 1:
                        yield column[row], above

        words = set(re.findall(r"\w+", label.lower()))
        # A row of totals may have the mean of a price beside the sum of the sales.
        if words & _SUMS and any(
            value and _chance(value, above, "sum") for value, above in cells()
        ):
            yield 0.0
        is_mean = bool(words & _MEANS)
        if not any(cells()) or (not is_mean and self._may_be_a_run(row, part)):
            return
        if label and names is _STATISTICS and all(value == len(above) for value, above in cells()):
            yield 1.0  # A count fits among statistics, but proves nothing.
        is_plan = self._table.columns[-1].kind == "empty" and not is_mean  # No results yet.
        for name in names if label and not is_plan else ["sum"]:
            chances = []
            for value, above in cells():
                if not (chance := _chance(value, above, name)):
                    break
                chances.append(chance)
            else:
                yield 0.0 if name == "mean" and is_mean and len(chances) > 1 else math.prod(chances)

    def _may_be_a_run(self, row: int, part: Ints | slice) -> bool:
        """With too few rows to tell by, a result that is yet to come, or one that is a class."""
        if len(self._columns[-1][part]) < 3 or np.isnan(self._columns[-1][row]):
            return True
        last = self._table.columns[-1]
        if last.kind != "text":
            return False
        codes = last.labels()[0]
        return bool(codes[row] >= 0 and codes[row] in codes[part])


def _chance(value: float, above: Floats, statistic: str) -> float | None:
    """How likely a value of data is to be as near the statistic; None if this one is not near."""
    last_digit = 10.0 ** min(int(Decimal(f"{value:.9g}").as_tuple().exponent), 0)
    miss = abs(value - _STATISTICS[statistic](above))
    if not miss <= max(0.6 * last_digit, 2e-4 * abs(value)):
        return None
    distances = abs(above - value)
    spread = float(np.median(distances))
    # The cells above may be rounded too, and then give the statistic less well than it is shown.
    tolerance = max(0.6 * last_digit, 2e-4 * min(abs(value), spread))
    if miss > tolerance:
        return None
    return max(tolerance / max(spread, tolerance), float((distances <= tolerance).mean()))
