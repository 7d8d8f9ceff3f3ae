"""Points to predict, and the rows that each may learn from."""

from typing import NamedTuple

from gmbl.arrays import Floats, Ints


class Queries(NamedTuple):
    """Free points, or the stored `rows`: each of those is predicted without itself, without its
    group if the memory's rows have `groups`, and without later rows if they are `ordered`."""

    x: Floats
    rows: Ints | None = None
    groups: Ints | None = None
    ordered: bool = False

    def part(self, which: slice | Ints) -> "Queries":
        return self._replace(x=self.x[which], rows=None if self.rows is None else self.rows[which])
