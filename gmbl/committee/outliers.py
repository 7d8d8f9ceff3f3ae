"""The rows of a memory whose outputs a committee takes for mistakes."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.committee.parts import Part
from gmbl.data.sentinels import far_codes, is_code


@dataclass(frozen=True)
class WildRow(Part):
    """A row that has no weight, for as long as it stays as it is.

    An output that is farther from all others than their range is wide stays wild whatever becomes
    of its inputs, as when a column is rounded.
    """

    kind = "wild row"
    outputs: tuple[float, ...]
    inputs: int  # their checksum

    @classmethod
    def of(cls, x: Floats, y: Floats) -> "WildRow":
        return cls(tuple(y.tolist()), zlib.crc32(repr((x + 0.0).tolist()).encode()))


def wild_among(
    x: Floats, y: Floats, every_y: Floats, wild_rows: Sequence[WildRow], drops_codes: bool
) -> Bools:
    """Which of some rows have no weight, in a memory whose outputs are `every_y`."""
    wild = np.zeros(len(y), bool)
    for column in range(y.shape[1] if drops_codes else 0):
        if is_code(y[:, column].min()) or is_code(y[:, column].max()):
            wild |= np.isin(y[:, column], far_codes(every_y[:, column]))
    firsts = [known.outputs[0] for known in wild_rows if known.outputs]
    if len(rows := np.flatnonzero(np.isin(y[:, 0], firsts))):
        others = every_y[~np.isin(every_y[:, 0], firsts)]
        low, high = (ends(others if len(others) > 1 else every_y, 0) for ends in (np.min, np.max))
        for row in rows:
            found = WildRow.of(x[row], y[row])
            is_far = np.maximum(low - y[row], y[row] - high) > high - low
            wild[row] |= found in wild_rows or (
                is_far.any() and any(known.outputs == found.outputs for known in wild_rows)
            )
    return wild
