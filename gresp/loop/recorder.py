"""Getting each result into the runs file and keeping it there, while its owner edits the file."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from gmbl.data.text import count
from gmbl.errors import GmblError
from gresp.runs.problem import Cells, Problem, cell_text
from gresp.runs.runsfile import RunsFile
from gresp.runs.sharing import writing
from gresp.spec.studyfile import StudySpec

_RETRY_SECONDS = 0.2

_Run = tuple[tuple[float | str, ...], tuple[float | str | None, ...]]  # its settings and results


class Recorder:
    """With `fills_pending`, a result goes into the pending row that has its settings, if any."""

    def __init__(
        self, path: str, spec: StudySpec, warn: Callable[[str], None], fills_pending: bool = False
    ) -> None:
        self.path, self.fills_pending = path, fills_pending
        self._spec, self._warn = spec, warn
        self._file = RunsFile.read(path, spec.encoding)  # the last that made sense
        self._recorded: list[tuple[Cells, Cells]] = []
        self._expected: Counter[_Run] = Counter()

    def read(self) -> Problem:
        """The file now, with any of our latest runs that a stale copy has overwritten put back.

        Call it while `writing`.
        """
        problem = self.parse()
        if lost := self._lost(problem):
            for settings, results in lost:
                self._write(problem, settings, results)
                problem = self.parse()
            self._warn(
                f"{self.path} was saved without the latest {count(len(lost), 'run')}, now put "
                "back. Reload it before you edit it again."
            )
        self._expected = self._finished(problem)
        return problem

    def record(
        self, settings: Cells, results: Cells, then: Callable[[], None], stop: threading.Event
    ) -> None:
        """Keep trying, as a spreadsheet may hold the file. `then` is called under the same lock."""
        attempts = 0
        while error := self._try_to_record(settings, results, then):
            attempts += 1
            if attempts == 5 or stop.is_set():
                run = _text(settings | results)
                remedy = (
                    "The next gresp run adds it"
                    if stop.is_set()
                    else "Trying on until that is mended"
                )
                self._warn(f"Cannot record the run {run}: {str(error).rstrip('.')}. {remedy}.")
            if stop.is_set():
                return
            stop.wait(_RETRY_SECONDS)

    def rescue(self, settings: Cells, results: Cells) -> None:
        """Record a run that an ended loop left, unless it got that far. Call it while `writing`."""
        problem = self.read()
        same_study = {*self._spec.factors, *self._spec.responses} <= {*settings, *results}
        if not same_study:
            self._warn(f"An earlier loop of another study left a run: {_text(settings | results)}.")
        elif self._run(settings, results) not in self._expected:
            self._write(problem, settings, results)
            self._warn(f"Added a run that an earlier loop finished: {_text(settings | results)}.")

    def _try_to_record(
        self, settings: Cells, results: Cells, then: Callable[[], None]
    ) -> Exception | None:
        try:
            with writing(self.path):
                try:
                    problem = self.read()
                except GmblError:  # A slip in some other row must not hold up this one.
                    self._file.with_same_columns().append([settings | results])
                else:
                    self._write(problem, settings, results)
                self._recorded.append((settings, results))
                self._expected[self._run(settings, results)] += 1
                with suppress(OSError):  # Trying again would record the run twice.
                    then()
        except (GmblError, OSError) as error:
            return error
        return None

    def parse(self) -> Problem:
        file = RunsFile.read(self.path, self._spec.encoding)
        problem = Problem.of(file.table, self._spec)
        self._file = file
        return problem

    def _write(self, problem: Problem, settings: Cells, results: Cells) -> None:
        pending = problem.pending() if self.fills_pending else {}
        if lines := [line for line, cells in pending.items() if cells == settings]:
            self._file.fill(lines[0], results)
        else:
            self._file.append([settings | results])

    def _lost(self, problem: Problem) -> list[tuple[Cells, Cells]]:
        """Our latest runs, as far back as they are gone. An older one was deleted on purpose, and
        one whose settings or results turn up in a new row was corrected.
        """
        present = self._finished(problem)
        gone = self._expected - present
        corrected = {part for run in present - self._expected for part in run}
        lost: list[tuple[Cells, Cells]] = []
        for settings, results in reversed(self._recorded):
            run = self._run(settings, results)
            if not gone[run] or corrected.intersection(run):
                break
            gone[run] -= 1
            lost.insert(0, (settings, results))
        return lost

    def _finished(self, problem: Problem) -> Counter[_Run]:
        runs = problem.experiments
        return Counter(
            self._run(problem.point(runs.settings[row]), problem.results(int(row)))
            for row in np.flatnonzero(~runs.pending)
        )

    def _run(self, settings: Cells, results: Cells) -> _Run:
        spec = self._spec
        return tuple(settings[n] for n in spec.factors), tuple(map(results.get, spec.responses))


def _text(cells: Cells) -> str:
    return ", ".join(f"{name}={cell_text(cell)}" for name, cell in cells.items())
