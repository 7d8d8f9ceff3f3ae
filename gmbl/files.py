"""Writing files so that a crash or a slip of the hand loses nothing."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from gmbl.errors import GmblError

FilePath = str | os.PathLike[str]


@contextmanager
def replace_atomically(
    path: FilePath, mode: str = "w", encoding: str = "utf-8"
) -> Iterator[IO[Any]]:
    """Yield a file that takes the place of `path` only if the block ends without an error.

    `mode` is "w" or "wb". Line ends are written as given. A link is followed, and an existing
    file keeps its permissions.
    """
    text: dict[str, Any] = {} if "b" in mode else {"encoding": encoding, "newline": ""}
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe is written to, never replaced.
            with open(path, mode, **text) as file:
                yield file
        else:
            with _draft_of(os.path.realpath(path)) as draft, open(draft, mode, **text) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GmblError(
            f"Cannot write {os.fspath(path)}: {error.strerror or error}. Choose another path."
        ) from error


@contextmanager
def _draft_of(path: str) -> Iterator[str]:
    draft = os.path.join(os.path.dirname(path), f".gmbl-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "x"):
            pass
        if os.path.exists(path):
            with open(path, "a"):  # Renaming alone would get round a write protection.
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
        yield draft
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def refuse_overwrite(output: FilePath | None, inputs: Iterable[FilePath | None]) -> None:
    """Raise if `output` is one of `inputs` under any name, or the file behind standard input."""
    if output is None or output == "-" or not os.path.isfile(output):
        return
    for source in inputs:
        with suppress(OSError):
            if source and os.path.samestat(
                os.stat(output), os.stat(0 if source == "-" else source)
            ):
                raise GmblError(
                    f"{os.fspath(output)} is also an input, and would be overwritten. "
                    "Choose another name for the output."
                )
