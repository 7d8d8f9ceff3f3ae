"""A file, a compressed file or a pipe, as blocks of lines."""

import codecs
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gmbl.data.limits import MAX_LINE_LENGTH
from gmbl.data.text import plain
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gmbl.report import Advance, reporter

_LONG_READ = 50_000_000  # Bytes.
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet")


class Lines:
    """Hands out whole lines, without their ends, and counts them."""

    def __init__(self, stream: Any, name: str, encoding: str, eager: bool) -> None:
        self.name = name
        self.encoding = encoding
        self.live = eager and not stream.seekable()
        self.count = 0
        self.size = 0  # In bytes, if that is known.
        self.advance: Advance = lambda size: None
        self._read = stream.read1 if self.live else stream.read
        self._decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(encoding)(), translate=True
        )
        self._unfinished = ""
        self._ended = False
        self._bytes_read = 0

    @property
    def line_end(self) -> str:
        seen = self._decoder.newlines or "\n"
        return seen if isinstance(seen, str) else seen[-1]

    def estimated_count(self) -> int:
        """How many lines the whole file has, going by those so far; 0 if there is no telling."""
        return self.count * self.size // max(self._bytes_read, 1)

    def block(self, size: int) -> list[str]:
        """About `size` bytes of lines, or from a live pipe those waiting. Empty at the end."""
        lines: list[str] = []
        while not lines and not self._ended:
            lines = (self._unfinished + self._text(size)).split("\n")
            self._unfinished = lines.pop()
            if len(lines[0] if lines else self._unfinished) > MAX_LINE_LENGTH:
                raise GmblError(
                    f"{self.name}, line {self.count + 1}: the line is longer than the limit of "
                    f"{MAX_LINE_LENGTH:,} characters. Give a table with one row a line."
                )
            if self._ended and self._unfinished.strip("\x1a"):
                lines.append(self._unfinished)
        if lines and self.count == 0:
            lines[0] = lines[0].removeprefix("\ufeff")
        self.count += len(lines)
        return lines

    def _text(self, size: int) -> str:
        try:
            data = self._read(size)
            self._ended = not data
            self._bytes_read += len(data)
            self.advance(len(data))
            return self._decoder.decode(data, final=self._ended)
        except (OSError, EOFError, zlib.error) as error:
            raise GmblError(
                f"Cannot read {self.name}: {error}. Check that the file is whole."
            ) from error
        except UnicodeError as error:
            before = data[: getattr(error, "start", 0)]
            line = self.count + 1 + (before.count(b"\n") or before.count(b"\r"))
            raise GmblError(
                f"{self.name}, line {line}: this is not {self.encoding} text. Save the table as "
                "CSV in UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from error


@contextmanager
def open_lines(source: FilePath, encoding: str, eager: bool = False) -> Iterator[Lines]:
    """`-` is standard input. With `eager`, a pipe's lines are handed out as they arrive."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise GmblError(
            f"Unknown encoding '{plain(encoding)}'. Common ones are utf-8, cp1252 and utf-16."
        ) from None
    if source == "-":
        yield Lines(sys.stdin.buffer, "standard input", encoding, eager)
        return
    name = plain(os.fspath(source))
    if name.lower().endswith(_WORKBOOKS):
        raise GmblError(f"{name} is not a text file. Save the table as CSV, and give that.")
    opener: Any = open
    if name.lower().endswith(".gz"):
        import gzip

        opener = gzip.open
    try:
        stream = opener(source, "rb")
    except OSError as error:
        raise GmblError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    with stream, ExitStack() as stack:
        lines = Lines(stream, name, encoding, eager)
        if opener is open and not eager:
            lines.size = os.fstat(stream.fileno()).st_size
        if lines.size > _LONG_READ:
            lines.advance = stack.enter_context(reporter().task(f"Reading {name}", lines.size))
        yield lines
