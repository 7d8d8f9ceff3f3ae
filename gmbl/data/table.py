"""Named columns of cells, before any of them has a role."""

from collections.abc import Sequence

from gmbl.data.column import Column, Origin
from gmbl.data.dialect import CSV, Dialect
from gmbl.data.storage import Stored
from gmbl.data.text import find_name, listed, quoted
from gmbl.errors import GmblError


class Table:
    def __init__(
        self,
        header: Sequence[str],
        stored: Sequence[Stored],
        origin: Origin,
        dialect: Dialect = CSV,
        format: str | None = None,
        notices: Sequence[str] = (),
    ) -> None:
        """`header` is empty where a column has no name. `format` is from a comment in the file."""
        self.header = list(header)
        self.has_header = any(header)
        self.origin = origin
        self.source = origin.source
        self.lines = origin.lines
        self.format = format
        self.notices = list(notices)
        self.names = self._distinct_names()
        self.columns = [
            Column(name, number, cells, origin)
            for number, (name, cells) in enumerate(zip(self.names, stored, strict=True), 1)
        ]
        self._learn_notation()
        self.dialect = dialect._replace(decimal=origin.notation.likely_decimal)

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> int | None:
        return find_name(self.names, name)

    def index(self, key: str | int) -> int:
        """The position of the column with this name, or with this number counted from 1."""
        found = self.find(key) if isinstance(key, str) else None
        if found is not None:
            return found
        text = str(key).strip()
        if text.isdecimal() and len(text) < 9 and 1 <= int(text) <= len(self.names):
            return int(text) - 1
        raise GmblError(
            f"{self.source} has no column {quoted(text)}. Give one of {listed(self.names)}, "
            f"or a number from 1 to {len(self.names)}."
        )

    def column(self, key: str | int) -> Column:
        return self.columns[self.index(key)]

    def _distinct_names(self) -> list[str]:
        given, names = set(self.header), dict[str, None]()
        for number, typed in enumerate(self.header, 1):
            name = typed or f"x{number}"
            while name in names or (name != typed and name in given):
                name += f"_{number}"
            if typed and name != typed:
                self.notices.append(
                    f"{self.source}: {quoted(typed)} names more than one column, so column "
                    f"{number} is called {name}."
                )
            names[name] = None
        return list(names)

    def _learn_notation(self) -> None:
        """Settle the decimal mark and the order of dates, if all the cells that show them agree."""
        notation = self.origin.notation
        spelled = [column for column in self.columns if column.stored.words]
        points = {n for c in spelled if c.kind == "number" for n in c.spelling.numbers.needs}
        if notation.decimal is None and len(points) == 1:
            notation.decimal = "." if points.pop() else ","
        orders = {n for c in spelled if c.kind == "date" for n in c.spelling.dates.needs}
        if notation.day_first is None and len(orders) == 1:
            notation.day_first = orders.pop()
