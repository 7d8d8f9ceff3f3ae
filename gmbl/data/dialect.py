"""How a file spells its rows."""

from dataclasses import dataclass
from typing import NamedTuple

WHITE_SPACE = " "


class Dialect(NamedTuple):
    separator: str = ","
    decimal: str = "."
    line_end: str = "\n"
    encoding: str = "utf-8"
    padding: int = 0  # Empty cells that end every row.


CSV = Dialect()


@dataclass
class Notation:
    """What a file has shown so far about how to read 1,234 and 01/02/2026. None is undecided."""

    separator: str = ","
    decimal: str | None = None
    day_first: bool | None = None

    @property
    def likely_decimal(self) -> str:
        # Spreadsheets separate by semicolons where the comma is taken.
        return self.decimal or ("," if self.separator == ";" else ".")
