"""The short path for one row from Python: a list or a dict of numbers and known labels.

Any other row gets None, and goes the long way, by a `Table`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.schema import Input, Output

_NUMBERS = {float, int, np.float64, np.int64}
_LABELS = {str, int, bool, np.str_}


def plain_inputs(inputs: Sequence[Input], row: Any) -> Floats | None:
    """As one row of `Dataset.x`."""
    if (
        len(inputs) > 1
        and (inputs[0].sparse or inputs[1].sparse)
        and sum(not p.sparse for p in inputs) == 1
    ):
        return None  # A flat list is then many rows.
    if (cells := _cells(inputs, row)) is None:
        return None
    for place, part in enumerate(inputs):
        cell = cells[place]
        if part.kind == "category":
            cells[place] = part.codes.get(str(cell)) if type(cell) in _LABELS else None
            if cells[place] is None:
                return None
        elif type(cell) not in _NUMBERS or part.kind == "date" or abs(cell) > 1e300:
            return None
        elif part.gap_codes and cell in part.gap_codes:
            cells[place] = math.nan
    return np.array([cells], np.float64)


def plain_outputs(outputs: Sequence[Output], row: Any) -> Floats | None:
    """As one row of `Dataset.y`."""
    values: list[float] = []
    cells = _cells(outputs, [row] if type(row) in _NUMBERS or type(row) in _LABELS else row)
    for output, cell in zip(outputs, cells or [None] * len(outputs), strict=True):
        if output.classes and type(cell) in _LABELS and str(cell) in output.classes:
            values += [name == str(cell) for name in output.classes]
        elif not output.classes and type(cell) in _NUMBERS and abs(cell) <= 1e300:
            values.append(cell)
        else:
            return None
    return np.array([values], np.float64)


def _cells(columns: Sequence[Input | Output], row: Any) -> list[Any] | None:
    if type(row) is np.ndarray and row.shape in ((len(columns),), (1, len(columns))):
        return list(row.ravel().tolist()) if row.dtype.kind in "fi" else None
    if type(row) not in (list, tuple, dict) or len(row) != len(columns):
        return None
    return [row.get(part.name) for part in columns] if type(row) is dict else list(row)
