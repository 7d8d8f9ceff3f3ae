"""The one way to write over a user's file, so that no crash, slip or race loses anything.

    write a draft beside the file -> take the file's lock -> ask the guard -> rename the draft

The guard says what may be replaced. It is asked at the last moment, because a file can change while
a search runs. To read a file, change it and write it back, hold `locked` around all three.
"""

import os
import re
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from gmbl.errors import GmblError

FilePath = str | os.PathLike[str]
Guard = Callable[[FilePath], None]  # Raises GmblError if the file must stay. It is not empty.

_HEAD = 2**20  # bytes by which the kind of a file is told
_LONGEST_NAME = 200  # bytes of a file's name in that of its lock
_held: set[tuple[int, int, str]] = set()  # process, thread and lock


@contextmanager
def replacing(path: FilePath, guard: Guard) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` if the block ends well and `guard` allows it.

    A link is followed, and an existing file keeps its permissions.
    """
    with _writing(path):
        if _is_stream(path):
            with open(path, "wb") as file:
                yield file
            return
        real = os.path.realpath(path)
        with _draft_of(real) as draft:
            with open(draft, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with locked(real):
                _ask(guard, path)
                os.replace(draft, real)


def check_replaceable(path: FilePath, guard: Guard) -> None:
    """Raise now what `replacing` would raise after long work. It will ask the guard again."""
    refuse_unwritable(path)
    _ask(guard, path)


def only_over(kind: str, opening: bytes) -> Guard:
    """Replace only a file of one `kind`, such as "a picture", whose start matches this regex."""

    def guard(path: FilePath) -> None:
        if not re.match(opening, _head(path)):
            raise not_replaced(path, f"exists and is not {kind}")

    return guard


def unless_changed(content: bytes) -> Guard:
    """Replace only a file that still has the `content` that was read. Editors take no lock."""

    def guard(path: FilePath) -> None:
        with open(path, "rb") as file:
            if file.read() != content:
                raise GmblError(f"{os.fspath(path)} has changed since it was read. Try again.")

    return guard


def never(path: FilePath) -> None:
    """The guard of a file that is only created."""
    raise not_replaced(path, "exists")


def not_replaced(path: FilePath, cause: str) -> GmblError:
    """What a guard raises. `cause` follows the file's name, as in "has added rows"."""
    return GmblError(
        f"{os.fspath(path)} {cause}, so it is not replaced. Choose another name, or delete the "
        "file first."
    )


@contextmanager
def locked(path: FilePath, purpose: str = "write") -> Iterator[None]:
    """Take turns with other threads and processes at a file, by whatever link they reach it.

    The holder may take it again. Each `purpose` is a lock of its own.
    """
    folder, name = os.path.split(os.path.realpath(path))
    name = os.fsdecode(os.fsencode(name)[:_LONGEST_NAME])
    lock = os.path.join(folder, f".{name}.{purpose}.lock")
    holder = os.getpid(), threading.get_ident(), lock
    if holder in _held or _is_stream(path):
        yield
        return
    _require_folder(path)  # The lock would create it.
    with holding(lock):
        _held.add(holder)
        try:
            yield
        finally:
            _held.remove(holder)


@contextmanager
def holding(lock: FilePath, timeout: float = -1) -> Iterator[None]:
    """Hold a lock file, or raise TimeoutError after so many seconds.

    The operating system holds it, so it ends with its process however that ends.
    """
    from filelock import FileLock

    with FileLock(lock, timeout=timeout, poll_interval=0.01):
        try:
            yield
        finally:
            with suppress(OSError):  # Safe while held: a waiting FileLock sees that it is gone.
                os.unlink(lock)


def refuse_unwritable(path: FilePath) -> None:
    """Raise if no file can be written there. Only a try can tell."""
    if os.path.isdir(path) or not os.path.basename(path):
        raise GmblError(f"{os.fspath(path)} is a folder. Give the name of a file.")
    _require_folder(path)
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


def _ask(guard: Guard, path: FilePath) -> None:
    if os.path.isfile(path) and os.path.getsize(path):
        guard(path)


def _head(path: FilePath) -> bytes:
    """The start of a file, unpacked if its name says that it is packed."""
    with _writing(path), open(path, "rb") as file:
        head = file.read(_HEAD)
    if is_gzip(path):
        import zlib

        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(head, _HEAD)
    return head


def _require_folder(path: FilePath) -> None:
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise GmblError(f"Cannot write {path}: there is no folder {folder}. Create it first.")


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
