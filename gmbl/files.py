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
    with _writing(path):
        if _is_stream(path):
            with open(path, mode, **text) as file:
                yield file
            return
        real = os.path.realpath(path)
        with _draft_of(real) as draft:
            with open(draft, mode, **text) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, real)


def refuse_unwritable(path: FilePath) -> None:
    """Raise now what `replace_atomically` would raise later. Only a try can tell."""
    if os.path.isdir(path) or not os.path.basename(path):
        raise GmblError(f"{os.fspath(path)} is a folder. Give the name of a file.")
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise GmblError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    with _writing(path):
        if not _is_stream(path):
            with _draft_of(os.path.realpath(path)):
                pass
        elif not os.access(path, os.W_OK):
            raise PermissionError("Permission denied")


def refuse_overwrite(output: FilePath | None, inputs: Iterable[FilePath | None]) -> None:
    """Raise if `output` is one of `inputs` under any name, or the file behind standard input."""
    if output is None or output == "-" or not os.path.isfile(output):
        return
    if any(source and is_same_file(output, 0 if source == "-" else source) for source in inputs):
        raise GmblError(
            f"{os.fspath(output)} is also an input, and would be overwritten. "
            "Choose another name for the output."
        )


def is_same_file(path: FilePath, other: FilePath | int) -> bool:
    """`other` may be a file descriptor. False if either does not exist."""
    try:
        ours, theirs = os.stat(path), os.stat(other)
    except OSError:
        return False
    if ours.st_ino and theirs.st_ino:
        return os.path.samestat(ours, theirs)
    # Some network drives give every file the number 0, and then only the names tell.
    return not isinstance(other, int) and _real_name(path) == _real_name(other)


def is_gzip(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _real_name(path: FilePath) -> str:
    return os.path.normcase(os.path.realpath(path))


def _is_stream(path: FilePath) -> bool:
    """A device or a pipe is written to, never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def _writing(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GmblError(
            f"Cannot write {os.fspath(path)}: {error.strerror or error}. Choose another path."
        ) from error


@contextmanager
def _draft_of(path: str) -> Iterator[str]:
    """An empty file beside `path`, with its permissions. It is gone when the block ends."""
    draft = os.path.join(os.path.dirname(path), f".gmbl-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "x"):
            pass
        with suppress(FileNotFoundError):
            permissions = stat.S_IMODE(os.stat(path).st_mode)
            with open(path, "a"):  # Renaming alone would get round a write protection.
                os.chmod(draft, permissions)
        yield draft
    finally:
        with suppress(OSError):
            os.unlink(draft)
