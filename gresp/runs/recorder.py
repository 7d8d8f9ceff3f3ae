"""Getting each result into the runs file and keeping it there, while its owner edits the file.

An editor may save an old copy over the file. Such a copy lacks the runs that were finished last,
so those are put back, as far back as they are all gone. A run is known by its settings, and never
by its result, which other runs may share. An older run that is gone was deleted on purpose.
If a loop is killed before it has seen the loss, the next command does the same from its journal.
"""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import reduce

from gmbl.data.text import Cell, count
from gmbl.errors import GmblError
from gresp.runs.incoming import are_results, as_written, has_failed
from gresp.runs.problem import Cells, Problem, as_texts
from gresp.runs.runsfile import Row, RunsFile, Unfit
from gresp.runs.sharing import Journal, LoopRecord, OpenRun, journal_for, under_way, writing
from gresp.spec.declarations import from_options
from gresp.spec.studyspec import StudySpec
from gresp.spec.syntax import FAIL, NO_RESULT

_RETRY_SECONDS = 0.2
_SILENT_ATTEMPTS = 5
_PATIENCE_SECONDS = 20.0  # with a file that is gone or garbled, and not just held by a program

_Settings = tuple[Cell, ...]


class Recorder:
    """With `fills_pending`, a result goes into the pending row that has its settings, if any."""

    def __init__(
        self, path: str, spec: StudySpec, warn: Callable[[str], None], fills_pending: bool = False
    ) -> None:
        self.path, self.fills_pending = path, fills_pending
        self.spec, self._warn = spec, warn
        self._file = RunsFile.read(path, spec)  # the last that made sense
        self._earlier = [row.settings for row in self._file.rows if row.finished]
        self._recorded: list[_Settings] = []
        self._without_result: list[_Settings] = []

    def journal(self) -> AbstractContextManager[Journal]:
        return journal_for(self.path, self.fills_pending, self.spec.of_columns().options())

    def look(self) -> list[Cells]:
        """Read the file, with all that it has lost put back. Returns the runs under way."""
        with writing(self.path):
            self._catch_up()
            running = under_way(self.path, self._rescue)
            self._catch_up()
        return running

    def problem(self) -> Problem:
        """The file as it was last read."""
        return Problem.of(self._file.table, self.spec)

    def check(self, runs: list[Cells]) -> None:
        """Raise if the file could not take these runs, before they are paid for."""
        self._file.with_rows(runs)

    def results_of(self, answer: Cells) -> Cells:
        """The answer of a command, unless it is nonsense: then the run has no result."""
        if answer and are_results(self._file.table, self.spec, answer):
            return answer
        return dict.fromkeys(self.spec.responses, NO_RESULT)

    def has_failed(self, results: Cells) -> bool:
        table, spec = self._file.table, self.spec
        return any(has_failed(table, spec, name, results[name]) for name in spec.responses)

    def record(self, run: Cells, journal: Journal, number: int, stop: threading.Event) -> Cells:
        """Returns the run as it is written. It keeps trying, as a spreadsheet may hold the file."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for attempt in itertools.count(1):
            try:
                return self._record(run, journal, number)
            except Unfit as error:
                notice = self._set_aside(run, error)
                journal.discard(number)
                raise GmblError(notice) from error
            except (GmblError, OSError) as error:
                fault = f"Cannot record the run {self._text(run)}. {str(error).rstrip('.')}."
                left = f"{fault} The next gresp command adds it."
                is_held = isinstance(error.__cause__, PermissionError)
                if stop.is_set():
                    self._warn(left)
                    break
                if not is_held and time.monotonic() > deadline:
                    raise GmblError(left) from error
                if attempt == _SILENT_ATTEMPTS:
                    self._warn(f"{fault} It is kept meanwhile.")
            stop.wait(_RETRY_SECONDS)
        return run

    def close(self, journal: Journal) -> None:
        """Look at the file a last time. If that fails, the next command checks for our runs."""
        with suppress(OSError), writing(self.path):
            if self._try_to_catch_up():
                journal.drop_copy()

    def _rescue(self, loop: LoopRecord) -> None:
        """Do what an ended loop still had to do, by its own study, which may have more columns."""
        heir = self
        try:
            if loop.options is not None:
                spec = StudySpec(from_options(loop.options))
                heir = Recorder(self.path, spec, self._warn, loop.fills_pending)
            if loop.copy.exists():
                heir._go_on_from(loop)
                loop.copy.unlink()
        except GmblError as error:
            kept = f" Its runs are in {loop.copy}." if loop.copy.exists() else ""
            self._warn(f"Cannot check for the runs of a loop that was cut short. {error}{kept}")
        for run in loop.unwritten:
            heir._add_unwritten(run, checks_columns=heir is self)

    def _go_on_from(self, loop: LoopRecord) -> None:
        self._file = RunsFile(self.path, self.spec, loop.copy.read_bytes())
        self._recorded = [self._file.row_of(settings).settings for settings in loop.recorded]
        finished = [row for row in self._file.rows if row.finished]
        self._earlier = list((_tally(finished) - Counter(self._recorded)).elements())
        self._catch_up()

    def _add_unwritten(self, run: OpenRun, checks_columns: bool) -> None:
        """Unless its loop got that far."""
        self._catch_up()
        is_whole = run.results.keys() >= set(self.spec.responses)
        cells = run.settings | (self.results_of(run.results) if is_whole else run.results)
        row = self._file.row_of(cells)
        if checks_columns and not self._needed_columns() <= cells.keys():
            self._warn(f"An earlier loop of another study left a run: {self._text(cells)}.")
        elif run.rows_before is None or self._count_finished(row) <= run.rows_before:
            try:
                written = self._text(self._write(cells))
                self._warn(f"Added a run that an earlier loop finished: {written}.")
            except Unfit as error:
                self._warn(self._set_aside(cells, error))

    def _set_aside(self, run: Cells, error: Unfit) -> str:
        """Keep a run that the file cannot take. Returns the notice of that."""
        text, path = self._text(run), f"{self.path}.unrecorded"
        with open(path, "a", encoding="utf-8") as file:
            print(text, file=file)
        return f"The run {text} is not recorded, but kept in {path}. {error}"

    def _needed_columns(self) -> set[str]:
        return {*self.spec.factors, *self.spec.responses} - self.problem().space.only_if.keys()

    def _try_to_catch_up(self) -> bool:
        with suppress(GmblError, OSError):
            self._catch_up()
            return True
        return False

    def _record(self, cells: Cells, journal: Journal, number: int) -> Cells:
        run = self._file.row_of(cells)
        with writing(self.path):
            reads = self._try_to_catch_up()
            journal.about_to_write(number, self._count_finished(run))
            if reads:
                cells = self._write(cells)
            else:  # A slip in some other row must not hold up this one.
                (cells,) = as_written(self._file.table, self.spec, [cells])
                self._file.append_unread([cells])
            self._recorded.append(run.settings)
            journal.keep_copy(self._file.data)
            with suppress(OSError):  # Trying again would record the run twice.
                journal.finish(number)
        return cells

    def _write(self, cells: Cells) -> Cells:
        (written,) = as_written(self._file.table, self.spec, [cells])
        changed = self._keeping_failures(self._with_run(self._file, written)).fit_to_use()
        self._file.change_to(changed.data)
        self._file = changed
        if NO_RESULT in cells.values():
            self._without_result.append(changed.row_of(cells).settings)
        return written

    def _keeping_failures(self, file: RunsFile) -> RunsFile:
        """A column's first `pass` must not turn our runs without a result into measured ones."""
        if not self._without_result:
            return file
        marks: list[Cells] = [dict.fromkeys(self.spec.responses, NO_RESULT)]
        then, now = (as_written(each.table, self.spec, marks)[0] for each in (self._file, file))
        for index, row in enumerate(file.rows if now != then else []):
            if row.settings in self._without_result and row.results == tuple(then.values()):
                file = file.with_results(index, tuple(now.values()))
        return file

    def _with_run(self, file: RunsFile, cells: Cells) -> RunsFile:
        cells = {name: cell for name, cell in cells.items() if file.table.find(name) is not None}
        run = file.row_of(cells)
        for index, row in enumerate(file.rows if self.fills_pending else []):
            if row.settings == run.settings and not row.finished:
                return file.with_results(index, run.results, file.others_of(cells))
        return file.with_rows([cells])

    def _catch_up(self) -> None:
        now = RunsFile.read(self.path, self.spec)
        if now.data == self._file.data:
            return
        if lost := _overwritten(self._file.rows, now.rows, self._earlier, self._recorded):
            place = {row: index for index, row in enumerate(self._file.rows)}
            restored = reduce(self._with_run, (self._file.run_at(place[row]) for row in lost), now)
            now.change_to(restored.data)
            now = restored
            self._warn(
                f"{self.path} was saved without the latest {count(len(lost), 'run')}, now put "
                "back. Reload it before you edit it again."
            )
        self._file = now

    def _count_finished(self, run: Row) -> int:
        return sum(row.settings == run.settings and row.finished for row in self._file.rows)

    def _text(self, cells: Cells) -> str:
        return ", ".join(f"{name}={text}" for name, text in as_texts(self.spec, cells).items())


def _overwritten(
    before: list[Row], now: list[Row], earlier: list[_Settings], ours: list[_Settings]
) -> list[Row]:
    """The runs that a save dropped: ours, and if all those are gone, the latest earlier ones."""
    if not ours:
        return []
    done_before, done_now = ([row for row in rows if row.finished] for rows in (before, now))
    changed = list((Counter(done_before) - Counter(done_now)).elements())
    fewer = (_tally(before) - _tally(now)) | (_tally(done_before) - _tally(done_now))
    left, lost = _tally(done_before), list[Row]()
    for age, settings in enumerate(reversed(earlier + ours)):
        if not left[settings]:  # It was deleted before this save.
            continue
        run = next((row for row in reversed(changed) if row.settings == settings), None)
        if run is None or not fewer[settings] or (not lost and _is_corrected(run, before, now)):
            break
        if age >= len(ours) and (not lost or len(now) + len(lost) >= len(before)):
            break
        changed.remove(run)
        fewer[settings] -= 1
        left[settings] -= 1
        lost.append(run)
    return lost[::-1]


def _tally(rows: list[Row]) -> Counter[_Settings]:
    return Counter(row.settings for row in rows)


def _is_corrected(run: Row, before: list[Row], now: list[Row]) -> bool:
    """Whether a new row stands in its very place, and differs from it in only one setting."""
    place = before.index(run)
    if place >= len(now) or now[place].settings in _tally(before) or FAIL in run.results:
        return False
    differences = sum(a != b for a, b in zip(run.settings, now[place].settings, strict=True))
    return differences == 1 and now[place].results == run.results
