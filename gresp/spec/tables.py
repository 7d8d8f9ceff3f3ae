"""Tables that come with a study or a call: a file, or rows from Python.

Help loads this module, so the readers load only when they are used.
"""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gmbl.data.table import Table

Rows = Any  # a dict, a list of dicts, a dict of columns, or a frame


def table_of(rows: Rows, what: str) -> "Table":
    from gmbl.data.frames import make_table, split_columns

    return make_table(what, *split_columns(rows, what, None))


@dataclass
class Attachment:
    """A table that a study refers to: a file, read once when it is needed, or one in memory."""

    path: str
    table: "Table | None" = field(default=None, compare=False)

    @classmethod
    def of(cls, source: Rows, what: str) -> "Attachment":
        """`source` is a path, or rows."""
        if isinstance(source, Attachment):
            return source
        if isinstance(source, str | os.PathLike):
            return cls(os.fspath(source))
        if getattr(getattr(source, "index", None), "name", None):  # Levels may be pandas' index.
            source = source.reset_index()
        return cls(what, table_of(source, what))

    @property
    def is_file(self) -> bool:
        return self.table is None or self.table.origin.is_file

    def read(self, encoding: str | None) -> "Table":
        from gmbl.data.read import read_table

        if self.table is None:
            self.table = read_table(self.path, encoding or "utf-8")
        return self.table
