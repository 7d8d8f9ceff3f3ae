"""From a file to a `Table`: a module for each format, among which `gmbl.data.read` chooses.

Text with a row a line is `delimited`. Every other format is a module with a function
`read(request: Request) -> Table`, and a line in `gmbl.data.read.FORMATS`. Only a `bundle` is told
by its content.
"""

import codecs
import os
from collections.abc import Collection
from typing import NamedTuple

from gmbl.data.text import plain
from gmbl.errors import GmblError
from gmbl.files import FilePath

BUNDLE_ENDING, BUNDLE_SETTINGS = ".gmbl", "gmbl-model.json"

_ZIP_HEADER = 30  # bytes before the first member's name
_SPARE_MEMORY = 300_000_000
_MEMORY_PER_BYTE = 200


def is_bundle(path: FilePath) -> bool:
    """Whether this is a model with its rows, or what is left of one. A pipe is not looked into."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        head = file.read(4096)
    is_binary = b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if os.fspath(path).lower().endswith(BUNDLE_ENDING):
        return is_binary or not head
    return is_binary and head[_ZIP_HEADER:].startswith(BUNDLE_SETTINGS.encode())


class Request(NamedTuple):
    """What to read."""

    path: FilePath
    encoding: str = "utf-8"
    sheet: str | int | None = None
    usual_sheet: str | None = None  # Taken in place of the first, if the workbook has it.
    expected: Collection[str] | None = None  # For queries, the names that a header would have.

    @property
    def name(self) -> str:
        return plain(os.fspath(self.path))

    def memory_limit(self) -> int:
        """The bytes that a packed file may take unpacked: far more than any real table does."""
        return _SPARE_MEMORY + _MEMORY_PER_BYTE * os.path.getsize(self.path)

    def too_large(self, remedy: str) -> GmblError:
        return GmblError(
            f"{self.name} unpacks to more than the limit of {self.memory_limit() // 10**6:,} MB "
            f"for a file of its size. {remedy}"
        )
