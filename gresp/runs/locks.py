"""How gresp processes that share a runs file keep out of each other's way.

Locks are hidden files beside the runs, held by the operating system, so they end with their
process however it ends. They hold no lasting state, and are removed after use.
"""

import glob
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gresp.runs.problem import Cells


def _beside(runs: str, suffix: str) -> Path:
    path = Path(runs).resolve()
    return path.with_name(f".{path.name}.{suffix}")


@contextmanager
def _holding(path: Path, timeout: float = -1) -> Iterator[None]:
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
    with _holding(_beside(runs, "write.lock")):
        yield


@contextmanager
def planning(runs: str) -> Iterator[None]:
    """Held from reading the file until the proposals are stored, so that nobody else makes the
    same ones. Finished runs are recorded meanwhile. Take it before `writing`, never after.
    """
    with _holding(_beside(runs, "plan.lock")):
        yield


class Claims:
    """The settings that loops are running right now. Use it only while `writing`."""

    def __init__(self, runs: str, file: Path) -> None:
        self._pattern = glob.escape(str(_beside(runs, ""))) + "[0-9a-f]" * 16 + ".running"
        self._file = file
        self._own: list[Cells] = []

    def add(self, settings: Cells) -> None:
        self._own.append(settings)
        self._file.write_text(json.dumps(self._own))

    def drop(self, settings: Cells) -> None:
        self._own.remove(settings)
        self._file.write_text(json.dumps(self._own))

    def all(self) -> list[Cells]:
        """Ours and those of living processes. What a killed process left is removed."""
        claims = list(self._own)
        for file in sorted({*map(Path, glob.glob(self._pattern))} - {self._file}):
            try:
                with _holding(file.with_suffix(".lock"), timeout=0):
                    file.unlink(missing_ok=True)
            except Timeout:
                with suppress(FileNotFoundError, json.JSONDecodeError):  # its process is ending
                    claims += json.loads(file.read_text())
        return claims


@contextmanager
def claiming(runs: str) -> Iterator[Claims]:
    file = _beside(runs, f"{secrets.token_hex(8)}.running")
    with _holding(file.with_suffix(".lock")):
        try:
            file.write_text("[]")
            yield Claims(runs, file)
        finally:
            with suppress(OSError):
                os.unlink(file)
