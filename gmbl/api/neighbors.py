"""The rows nearest to a batch of queries."""

from collections import Counter
from dataclasses import dataclass

from gmbl.api.prediction import Column
from gmbl.api.status import query_notices
from gmbl.arrays import Floats, Ints


@dataclass(frozen=True)
class Neighbors:
    """Arrays are (queries, count), nearest first. A query with no answer has rows of -1."""

    rows: Ints  # in the data set, from 0
    lines: Ints  # in its file, from 1
    distances: Floats  # with the inputs on the unit cube, times the model's scales
    masses: Floats
    status: Column
    troubles: Counter[str]

    @property
    def notices(self) -> list[str]:
        return query_notices(self.troubles)
