"""A row of totals below a table, which would pass for an outlier."""

import numpy as np

from gmbl.data.table import Table
from gmbl.data.text import quoted
from gmbl.errors import GmblError

_SUMS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}
_MEANS = {"mean", "average", "mittelwert"}


def refuse_totals(table: Table) -> None:
    """Raise if the last row is labelled as a sum or a mean of the others, and is one."""
    last = len(table) - 1
    for column in table.columns[:3] if last >= 2 else []:
        label, words = column.stored.text(last), column.stored.words
        key = label.lower().rstrip(":")
        is_label = key in _SUMS | _MEANS and column.stored.word_counts()[words.index(label)] == 1
        if is_label and _sums_up(table, key in _MEANS):
            raise GmblError(
                f"{table.origin.where(last)}: the row {quoted(label)} sums up the rows above it, "
                "and is no measurement. Delete it."
            )


def _sums_up(table: Table, is_mean: bool) -> bool:
    agrees = []
    for column in table.columns:
        values = column.stored.fill(column.spelling.numbers.values(table.dialect.decimal == "."))
        above = values[:-1][np.isfinite(values[:-1])]
        if len(above) and np.isfinite(values[-1]):
            with np.errstate(all="ignore"):
                agrees.append(
                    np.isclose(values[-1], above.mean() if is_mean else above.sum(), 1e-3, 0)
                )
    # A level called "average" may well be near the mean in one column.
    return len(agrees) > 1 and all(agrees) if is_mean else any(agrees)
