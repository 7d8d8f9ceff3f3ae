"""How gresp processes that share a runs file keep out of each other's way.

Locks are hidden files beside the runs, held by the operating system, so they end with their
process however it ends. They hold no lasting state, and are removed after use.

Each loop also keeps a hidden journal there. It tells other loops what not to propose, and holds a
result from the moment it is known until it is in the runs file, so that a kill in between loses
nothing. Each line is the JSON [number of the run, entry], and a run's entries are in turn:

    {factor: setting}     it has started
    {response: result}    it has ended. The command's supervisor writes this too, after the settings
    a whole number        it is about to be written, and so many finished rows have its settings
    null                  it is in the runs file
"""

import glob
import itertools
import json
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from gmbl.files import holding, locked
from gresp.runs.problem import Cells

_SUPERVISOR_SECONDS = 1.0  # for which one may outlive its killed loop, and yet add a result


def _beside(runs: str, suffix: str) -> Path:
    path = Path(runs).resolve()
    return path.with_name(f".{path.name}.{suffix}")


@contextmanager
def writing(runs: str) -> Iterator[None]:
    """Held for a moment, to change the file or to see it together with the journals."""
    with locked(runs):
        yield


@contextmanager
def planning(runs: str) -> Iterator[None]:
    """Held from reading the file until the proposals are stored, so that nobody else makes the
    same ones. Finished runs are recorded meanwhile. Take it before `writing`, never after.
    """
    with locked(runs, "plan"):
        yield


@dataclass
class OpenRun:
    """A run that a journal has not seen into the runs file."""

    settings: Cells
    results: Cells = field(default_factory=dict)  # empty while the command works
    rows_before: int | None = None  # None if it was never about to be written


class Journal:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._numbers = itertools.count()

    def start(self, settings: Cells) -> int:
        number = next(self._numbers)
        self._add(number, settings)
        return number

    def keep(self, number: int, results: Cells) -> None:
        with suppress(OSError):  # The runs file may still take them.
            self._add(number, results)

    def about_to_write(self, number: int, rows_before: int) -> None:
        with suppress(OSError):
            self._add(number, rows_before)

    def finish(self, number: int) -> None:
        """Call it under the same `writing` as the run is recorded, so that it counts once."""
        self._add(number, None)

    def _add(self, number: int, entry: Cells | int | None) -> None:
        with open(self.file, "ab", buffering=0) as file:
            file.write(json.dumps([number, entry]).encode() + b"\n")


@contextmanager
def journal_for(runs: str) -> Iterator[Journal]:
    file = _beside(runs, f"{secrets.token_hex(8)}.running")
    with holding(file.with_suffix(".lock")):
        try:
            file.touch()
            yield Journal(file)
        finally:
            if not any(run.results for run in _open_runs(file)):
                file.unlink(missing_ok=True)


def under_way(runs: str, rescue: Callable[[OpenRun], None]) -> list[Cells]:
    """The settings that living loops have under way. Call it while `writing`.

    The journals of ended loops are removed, once `rescue` has had each result left in them.
    """
    running = []
    pattern = glob.escape(str(_beside(runs, ""))) + "[0-9a-f]" * 16 + ".running"
    for file in map(Path, sorted(glob.glob(pattern))):
        try:
            with holding(file.with_suffix(".lock"), timeout=0):
                if not all(run.results for run in _open_runs(file)):
                    time.sleep(_SUPERVISOR_SECONDS)
                for run in _open_runs(file):
                    if run.results:
                        rescue(run)
                file.unlink(missing_ok=True)
        except TimeoutError:
            running += [run.settings for run in _open_runs(file)]
    return running


def _open_runs(file: Path) -> list[OpenRun]:
    runs: dict[int, OpenRun] = {}
    # A last line may be half written, and the file may go as its loop ends.
    with suppress(FileNotFoundError, json.JSONDecodeError):
        for number, entry in map(json.loads, file.read_text().splitlines()):
            if entry is None:
                runs.pop(number, None)
            elif isinstance(entry, int):
                runs[number].rows_before = entry
            elif entry != runs.setdefault(number, OpenRun(entry)).settings:
                runs[number].results = entry
    return list(runs.values())
