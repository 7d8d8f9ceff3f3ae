"""Keeping commands at work until the runs file holds enough finished runs."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.loop.command import Command, Outcome
from gresp.loop.recorder import Recorder
from gresp.runs.columns import FAIL
from gresp.runs.locks import Claims, claiming, planning, writing
from gresp.runs.problem import Cells, Problem, cell_text

# So many failures in a row end the loop. A region where runs fail must not, hence the leeway.
FAILURES_AT_FIRST, FAILURES_LATER = 5, 10
_POLL_SECONDS = 0.2
_SAVING_SECONDS = 2.0  # how long an editor may leave the file half written
_ERROR_LINES = 15


@dataclass(frozen=True)
class Finished:
    cells: Cells
    outcome: Outcome


@dataclass
class Loop:
    """`propose(problem, count)` gives new settings. `show` and `propose` are called on the
    caller's thread; each job records its own result at once, on its own thread.
    """

    recorder: Recorder
    command: Command
    propose: Callable[[Problem, int], Floats]
    show: Callable[[Finished], None]
    budget: int
    jobs: int = 1
    _running: set[Future[Finished | None]] = field(default_factory=set)
    _history: list[Finished] = field(default_factory=list)
    _stop: threading.Event = field(default_factory=threading.Event)

    def run(self) -> None:
        """An error lets the running commands finish; an interrupt ends them, unrecorded."""
        with claiming(self.recorder.path) as claims, ThreadPoolExecutor(self.jobs) as pool:
            try:
                try:
                    while self._start_jobs(claims, pool):
                        self._collect()
                        self._check_failures(FAILURES_AT_FIRST)
                    self._check_failures(1)
                except Exception:
                    wait(self._running)
                    raise
            finally:
                self._stop.set()
                for job in wait(self._running).done:
                    if not job.exception() and (finished := job.result()):
                        self.show(finished)

    def _start_jobs(self, claims: Claims, pool: ThreadPoolExecutor) -> bool:
        """Whether there is still something to wait for."""
        with planning(self.recorder.path):
            problem, claimed = self._look(claims)
            wanted = self.budget - problem.finished
            count = min(self.jobs - len(self._running), wanted - len(claimed))
            for settings in self._choose(problem, claimed, count) if count > 0 else []:
                with writing(self.recorder.path):
                    claims.add(settings)
                self._running.add(pool.submit(self._carry_out, settings, claims))
        return wanted > 0 or bool(self._running)

    def _look(self, claims: Claims) -> tuple[Problem, list[Cells]]:
        deadline = time.monotonic() + _SAVING_SECONDS
        while True:
            try:
                with writing(self.recorder.path):
                    return self.recorder.read(), claims.all()
            except (GmblError, OSError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)

    def _choose(self, problem: Problem, claimed: list[Cells], count: int) -> list[Cells]:
        waiting = list(problem.pending().values()) if self.recorder.fills_pending else []
        for settings in claimed:
            if settings in waiting:
                waiting.remove(settings)
        chosen = waiting[:count]
        if len(chosen) < count:
            proposed = self.propose(problem.expecting(claimed), count - len(chosen))
            chosen += map(problem.cells, proposed)
        return chosen

    def _carry_out(self, settings: Cells, claims: Claims) -> Finished | None:
        texts = {name: cell_text(value) for name, value in settings.items()}
        outcome = self.command.run(texts, self._stop)
        if outcome is None:
            return None
        results: Cells = dict.fromkeys(self.command.responses, FAIL)
        results.update(zip(self.command.responses, outcome.values or (), strict=False))
        self.recorder.record(settings, results, lambda: claims.drop(settings), self._stop)
        return Finished(settings | results, outcome)

    def _collect(self) -> None:
        """Wait for a job of ours or, with none, give those of other processes some time."""
        if not self._running:
            time.sleep(_POLL_SECONDS)
        for job in wait(self._running, return_when=FIRST_COMPLETED).done:
            self._running.remove(job)
            if finished := job.result():
                self._history.append(finished)
                self.show(finished)

    def _check_failures(self, at_first: int) -> None:
        worked = [finished.outcome.values is not None for finished in self._history]
        failures = worked[::-1].index(True) if any(worked) else len(worked)
        if failures < (FAILURES_LATER if any(worked) else at_first):
            return
        last = self._history[-1].outcome
        output = "\n".join(last.error_output.rstrip().splitlines()[-_ERROR_LINES:])
        raise GmblError(
            f"The command failed in {'the last' if any(worked) else 'all'} {failures} of its "
            f"runs; in the last, {last.problem}. They are marked {FAIL} in {self.recorder.path}. "
            "If the command is at fault, delete those rows, or proposals will avoid their settings."
            + (f"\nIts error output ended:\n{output}" if output else "")
        )
