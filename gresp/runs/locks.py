"""How gresp processes that share a runs file keep out of each other's way.

Locks are hidden files beside the runs, held by the operating system, so they end with their
process however it ends. They hold no lasting state, and are removed after use.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock


def beside(runs: str, suffix: str) -> Path:
    path = Path(runs).resolve()
    return path.with_name(f".{path.name}.{suffix}")


@contextmanager
def holding(path: Path, timeout: float = -1) -> Iterator[None]:
    with FileLock(path, timeout=timeout, poll_interval=0.01):
        try:
            yield
        finally:
            # Safe while held: FileLock tries again if the file that it locked is gone.
            with suppress(OSError):
                path.unlink()


@contextmanager
def writing(runs: str) -> Iterator[None]:
    """Held for a moment, to change the file or to see it together with the claims."""
    with holding(beside(runs, "write.lock")):
        yield


@contextmanager
def planning(runs: str) -> Iterator[None]:
    """Held from reading the file until the proposals are stored, so that nobody else makes the
    same ones. Finished runs are recorded meanwhile. Take it before `writing`, never after.
    """
    with holding(beside(runs, "plan.lock")):
        yield
