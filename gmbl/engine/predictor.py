"""What the engine returns for a batch of queries."""

from typing import NamedTuple

from gmbl.arrays import Floats


class Fits(NamedTuple):
    """One row a query, in the data's own units. A query with no answer is NaN throughout.

    Margins are half-widths of intervals at the level that was asked for. Parts that were not
    asked for are None.
    """

    mean: Floats  # (queries, outputs)
    margin: Floats | None = None  # for a new observation
    mean_margin: Floats | None = None  # for the mean response
    noise: Floats | None = None  # the local deviation of an observation
    slope: Floats | None = None  # (queries, inputs, outputs); 0 if unused or categorical
    slope_margin: Floats | None = None
