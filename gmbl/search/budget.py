"""How much work a search does. It depends on the data's shape, and on a time limit if any."""

from typing import NamedTuple

from gmbl.data.schema import Schema
from gmbl.search.tuning.descent import Pace
from gmbl.search.tuning.design import FOR_FEW_ROWS, LOCAL, Design

MOST_SEPARATE_OUTPUTS = 4  # up to so many numbers, each gets members tuned for itself
_MOST_ROWS, _MOST_CELLS = 20_000, 400_000
_MOST_MEMBERS, _MEMBER_CELLS = 8, 30_000_000


class Budget(NamedTuple):
    designs: tuple[Design, ...]  # with a local fit
    pace: Pace
    held: int  # rows on which members are judged and blended


def budget_for(rows: int, schema: Schema, seconds: float | None) -> Budget:
    """Few inputs have few settings to tune, and many rows tell finer ones apart."""
    inputs, outputs, large = len(schema.inputs), len(schema.outputs), rows > 1_500
    designs = (
        len(LOCAL) if large else min(max(3 * inputs - 5, 4, min(1_200 // rows, 8)), len(LOCAL))
    )
    steps = 100 if large else min(max(14 * inputs - 18, 24), 70)
    designs, steps = min(designs, max(rows // 12, 4)), min(steps, max(rows // 2, 24))
    if 1 < outputs <= MOST_SEPARATE_OUTPUTS:
        designs = max(4, designs // outputs)
    if seconds:
        designs, steps = len(LOCAL), round(min(steps, max(12, 16 * seconds)))
    few = min(max(100 * inputs, 400), 800)
    for_few = 0 if rows > few else 2 if rows > few / 2 else len(FOR_FEW_ROWS)
    if any(output.classes for output in schema.outputs):  # their errors are far from normal
        for_few = 0
    batch = min(max(rows // 16, 32), 192)
    held = 1_600 if rows < 8_000 else 3_000
    if inputs > 16:  # each fold costs much
        held = min(held, max(600, rows // 5))
    if inputs <= 3:
        held = min(held, max(300, 3 * rows // 5))
    return Budget(LOCAL[:designs] + FOR_FEW_ROWS[:for_few], Pace(steps, batch), held)


def most_members(rows: int, inputs: int, blends: int) -> int:
    """In each of so many blends. Every member keeps its own copy of the rows."""
    return min(max(_MEMBER_CELLS // (rows * (inputs + 1) * blends), 1), _MOST_MEMBERS)


def rows_to_search(inputs: int, seconds: float | None) -> int:
    """Of more rows, a search tunes on a sample."""
    rows = max(2_000, min(_MOST_ROWS, _MOST_CELLS // max(inputs, 1)))
    return min(rows, max(1_000, round(500 * seconds))) if seconds else rows
