"""Keeping commands at work until the runs file holds enough finished runs."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

import numpy as np

from gmbl.errors import GmblError
from gresp.loop.program import Experiment, Outcome
from gresp.runs.problem import Cells, Problem
from gresp.runs.recorder import Recorder
from gresp.runs.sharing import Journal, planning
from gresp.spec.syntax import FAIL, NO_RESULT

# So many failures in a row end the loop. A region where runs fail must not, hence the leeway.
FAILURES_AT_FIRST, FAILURES_LATER = 5, 10
_POLL_SECONDS = 0.2
_SAVING_SECONDS = 2.0  # how long an editor may leave the file half written
_ERROR_LINES = 15


@dataclass(frozen=True)
class Finished:
    cells: Cells
    outcome: Outcome
    failed: bool


_Job = Future[Finished | None]


@dataclass
class Loop:
    """`propose(problem, under way, count)` gives new settings. `show` and `propose` are called on
    the caller's thread; each job records its own result at once, on its own thread.
    """

    recorder: Recorder
    experiment: Experiment
    propose: Callable[[Problem, list[Cells], int], list[Cells]]
    show: Callable[[Finished], None]
    budget: int
    jobs: int = 1
    _running: set[_Job] = field(default_factory=set)
    _history: list[Finished] = field(default_factory=list)
    _has_results: bool = False
    _stop: threading.Event = field(default_factory=threading.Event)

    def run(self) -> None:
        """An error lets the running commands finish; an interrupt ends them, unrecorded."""
        with self.recorder.journal() as journal, ThreadPoolExecutor(self.jobs) as pool:
            try:
                try:
                    while self._start_jobs(journal, pool):
                        self._collect()
                        self._check_failures(FAILURES_AT_FIRST)
                    self._check_failures(FAILURES_AT_FIRST if self._has_results else 1)
                except Exception:
                    _wait_for(self._running, ALL_COMPLETED)
                    raise
            finally:
                self._stop.set()
                ended = wait(self._running).done
                self.recorder.close(journal)
                for job in ended:
                    if not job.exception() and (finished := job.result()):
                        self.show(finished)

    def _start_jobs(self, journal: Journal, pool: ThreadPoolExecutor) -> bool:
        """Whether there is still something to wait for."""
        with planning(self.recorder.path):
            problem, started = self._look()
            self._has_results = bool(np.isfinite(problem.experiments.responses).any())
            wanted = self.budget - problem.finished
            count = min(self.jobs - len(self._running), wanted - len(started))
            for settings in self._choose(problem, started, count) if count > 0 else []:
                number = journal.start(settings)
                self._running.add(pool.submit(self._carry_out, settings, journal, number))
        return wanted > 0 or bool(self._running)

    def _look(self) -> tuple[Problem, list[Cells]]:
        deadline = time.monotonic() + _SAVING_SECONDS
        while True:
            try:
                started = self.recorder.look()
                return self.recorder.problem(), started
            except (GmblError, OSError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)

    def _choose(self, problem: Problem, started: list[Cells], count: int) -> list[Cells]:
        waiting = list(problem.pending().values()) if self.recorder.fills_pending else []
        for settings in started:
            if settings in waiting:
                waiting.remove(settings)
        chosen = waiting[:count]
        if len(chosen) < count:
            new = self.propose(problem, started, count - len(chosen))
            self.recorder.check(new)
            chosen += new
        return chosen

    def _carry_out(self, settings: Cells, journal: Journal, number: int) -> Finished | None:
        spec = self.recorder.spec
        outcome = self.experiment.run(spec, settings, self._stop, journal.file, number)
        if outcome is None:
            return None
        results = self.recorder.results_of(outcome.answer)
        journal.keep(number, results)
        written = self.recorder.record(settings | results, journal, number, self._stop)
        return Finished(written, outcome, self.recorder.has_failed(written))

    def _collect(self) -> None:
        """Wait for a job of ours or, with none, give those of other processes some time."""
        if not self._running:
            time.sleep(_POLL_SECONDS)
        for job in _wait_for(self._running, FIRST_COMPLETED):
            self._running.remove(job)
            if finished := job.result():
                self._history.append(finished)
                self.show(finished)

    def _check_failures(self, at_first: int) -> None:
        worked = [not finished.failed for finished in self._history]
        failures = worked[::-1].index(True) if any(worked) else len(worked)
        if failures < (FAILURES_LATER if any(worked) else at_first):
            return
        last = self._history[-1].outcome
        mark = NO_RESULT if NO_RESULT in self._history[-1].cells.values() else FAIL
        output = "\n".join(last.error_output.rstrip().splitlines()[-_ERROR_LINES:])
        raise GmblError(
            f"The command failed in {'the last' if any(worked) else 'all'} {failures} of its "
            f"runs; in the last, {last.problem}. They are marked {mark} in {self.recorder.path}. "
            "If the command is at fault, remove those marks, or proposals avoid these settings."
            + (f"\nIts error output ended:\n{output}" if output else "")
        )


def _wait_for(jobs: set[_Job], until: str) -> set[_Job]:
    """In short spells, because Ctrl-C does not break a wait on Windows."""
    while True:
        done, running = wait(jobs, _POLL_SECONDS, until)
        if not running or (done and until == FIRST_COMPLETED):
            return done
