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
    false                 the runs file cannot take it, and it is kept elsewhere

The first line is [-1, [whether the loop fills pending rows, the options that read its file]].
Beside the journal lies a copy of the runs file as the loop last wrote it, by which a later command
knows what an editor has overwritten since.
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


@dataclass
class LoopRecord:
    """What a journal holds. `recorded` are the settings that reached the runs file, in turn."""

    copy: Path
    open_runs: dict[int, OpenRun] = field(default_factory=dict)
    recorded: list[Cells] = field(default_factory=list)
    fills_pending: bool = False
    options: list[tuple[str, str]] | None = None  # The first release kept none, and no copy.

    @classmethod
    def read(cls, journal: Path) -> "LoopRecord":
        record = cls(_copy_of(journal))
        runs = record.open_runs
        # A last line may be half written, and the file may go as its loop ends.
        with suppress(FileNotFoundError, json.JSONDecodeError):
            for number, entry in map(json.loads, journal.read_text().splitlines()):
                if isinstance(entry, list):
                    record.fills_pending, record.options = entry
                elif entry is None:
                    record.recorded += [runs.pop(number).settings] if number in runs else []
                elif entry is False:
                    runs.pop(number, None)
                elif isinstance(entry, int):
                    runs[number].rows_before = entry
                elif entry != runs.setdefault(number, OpenRun(entry)).settings:
                    runs[number].results = entry
        return record

    @property
    def unwritten(self) -> list[OpenRun]:
        return [run for run in self.open_runs.values() if run.results]


def _copy_of(journal: Path) -> Path:
    return journal.with_suffix(".copy")


class Journal:
    def __init__(self, file: Path, fills_pending: bool, options: list[tuple[str, str]]) -> None:
        self.file = file
        self._numbers = itertools.count()
        self._add(-1, [fills_pending, options])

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

    def discard(self, number: int) -> None:
        self._add(number, False)

    def keep_copy(self, content: bytes) -> None:
        draft = self.file.with_suffix(".draft")
        with suppress(OSError):
            draft.write_bytes(content)
            draft.replace(_copy_of(self.file))

    def drop_copy(self) -> None:
        _copy_of(self.file).unlink(missing_ok=True)

    def _add(self, number: int, entry: object) -> None:
        with open(self.file, "ab", buffering=0) as file:
            file.write(json.dumps([number, entry]).encode() + b"\n")


@contextmanager
def journal_for(
    runs: str, fills_pending: bool, options: list[tuple[str, str]]
) -> Iterator[Journal]:
    file = _beside(runs, f"{secrets.token_hex(8)}.running")
    with holding(file.with_suffix(".lock")):
        try:
            yield Journal(file, fills_pending, options)
        finally:
            record = LoopRecord.read(file)
            if not record.unwritten and not record.copy.exists():
                file.unlink(missing_ok=True)


def journals_of(runs: str) -> list[Path]:
    pattern = glob.escape(str(_beside(runs, ""))) + "[0-9a-f]" * 16 + ".running"
    return sorted(map(Path, glob.glob(pattern)))


def under_way(runs: str, rescue: Callable[[LoopRecord], None]) -> list[Cells]:
    """The settings that living loops have under way. Call it while `writing`.

    The journal of an ended loop is removed once `rescue` has had it, which disposes of its copy.
    """
    running = []
    for file in journals_of(runs):
        try:
            with holding(file.with_suffix(".lock"), timeout=0):
                if not all(run.results for run in LoopRecord.read(file).open_runs.values()):
                    time.sleep(_SUPERVISOR_SECONDS)
                rescue(LoopRecord.read(file))
                file.with_suffix(".draft").unlink(missing_ok=True)
                file.unlink(missing_ok=True)
        except TimeoutError:
            running += [run.settings for run in LoopRecord.read(file).open_runs.values()]
    return running
