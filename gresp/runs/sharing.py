"""How gresp processes that share a runs file keep out of each other's way.

Locks are hidden files beside the runs, held by the operating system, so they end with their
process however it ends. They hold no lasting state, and are removed after use.

Each loop also keeps a hidden journal there. It tells other loops what not to propose, and holds a
result from the moment it is known until it is in the runs file, so that a kill in between loses
nothing. Its lines are JSON: [number, cells] for a run's settings and again for its results, and
[number, null] once it is done.
"""

import glob
import itertools
import json
import secrets
from collections.abc import Callable, Iterator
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
    """Held for a moment, to change the file or to see it together with the journals."""
    with _holding(_beside(runs, "write.lock")):
        yield


@contextmanager
def planning(runs: str) -> Iterator[None]:
    """Held from reading the file until the proposals are stored, so that nobody else makes the
    same ones. Finished runs are recorded meanwhile. Take it before `writing`, never after.
    """
    with _holding(_beside(runs, "plan.lock")):
        yield


class Journal:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._numbers = itertools.count()

    def start(self, settings: Cells) -> int:
        number = next(self._numbers)
        self._add(number, settings)
        return number

    def keep(self, number: int, results: Cells) -> None:
        with suppress(OSError):  # The runs file may still take them.
            self._add(number, results)

    def finish(self, number: int) -> None:
        """Call it under the same `writing` as the run is recorded, so that it counts once."""
        self._add(number, None)

    def _add(self, number: int, cells: Cells | None) -> None:
        with open(self._file, "ab", buffering=0) as file:
            file.write(json.dumps([number, cells]).encode() + b"\n")


@contextmanager
def journal_for(runs: str) -> Iterator[Journal]:
    file = _beside(runs, f"{secrets.token_hex(8)}.running")
    with _holding(file.with_suffix(".lock")):
        try:
            file.touch()
            yield Journal(file)
        finally:
            if not any(results for _, results in _open_runs(file)):
                file.unlink(missing_ok=True)


def under_way(runs: str, rescue: Callable[[Cells, Cells], None]) -> list[Cells]:
    """The settings that living loops have under way. Call it while `writing`.

    The journals of ended loops are removed, once `rescue` has had each result left in them.
    """
    running = []
    pattern = glob.escape(str(_beside(runs, ""))) + "[0-9a-f]" * 16 + ".running"
    for file in map(Path, sorted(glob.glob(pattern))):
        try:
            with _holding(file.with_suffix(".lock"), timeout=0):
                for settings, results in _open_runs(file):
                    if results:
                        rescue(settings, results)
                file.unlink(missing_ok=True)
        except Timeout:
            running += [settings for settings, _ in _open_runs(file)]
    return running


def _open_runs(file: Path) -> list[tuple[Cells, Cells]]:
    """Settings and results, which are empty while the command works."""
    runs: dict[int, tuple[Cells, Cells]] = {}
    # A last line may be half written, and the file may go as its loop ends.
    with suppress(FileNotFoundError, json.JSONDecodeError):
        for number, cells in map(json.loads, file.read_text().splitlines()):
            if cells is None:
                runs.pop(number, None)
            else:
                runs[number] = (runs[number][0], cells) if number in runs else (cells, {})
    return list(runs.values())
