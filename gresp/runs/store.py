"""Where a study's runs are kept, in a file or in memory, and its latest reading of them."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gmbl.data.text import CSV, Dialect
from gmbl.errors import GmblError
from gresp.runs.problem import Cells
from gresp.runs.runsfile import RunsFile, refuse_unwritable
from gresp.runs.sharing import planning
from gresp.runs.table import RunsTable, has_runs_file
from gresp.spec.studyfile import seen_from, study_path
from gresp.spec.studyspec import StudySpec


class RunsOnDisk:
    """The file is read anew whenever it has changed. Until it exists, its table is a draft.

    `exists` says whether it must exist already, or must not. `rescued` gathers notices of the runs
    that were put back on reading.
    """

    def __init__(self, path: str, typed: StudySpec, exists: bool | None) -> None:
        self._path, self._typed, self._must_exist = path, typed, exists
        self._home = _folder()
        self._stamp: object = None
        self.rescued: list[str] = []
        if exists is False:
            self._refuse_existing()
        self.table()

    def table(self) -> RunsTable:
        path, typed = self._place()
        files = [os.stat(file) for file in (path, study_path(path)) if os.path.isfile(file)]
        stamp = path, [(file.st_mtime_ns, file.st_size) for file in files]
        if stamp != self._stamp:
            if self._must_exist or has_runs_file(path):
                self._table = RunsTable.open(path, typed, self.rescued.append)
            else:
                self._table = RunsTable.draft(path, typed)
            self._stamp = stamp
        return self._table

    def fresh_table(self, dialect: Dialect = CSV) -> RunsTable:
        """For a first design."""
        self._refuse_existing()
        self._table = RunsTable.draft(*self._place(), dialect)
        return self._table

    @contextmanager
    def changing(self) -> Iterator[None]:
        """No other process plans meanwhile, so none proposes the same runs."""
        refuse_unwritable(path := self._place()[0])
        with planning(path):
            self._stamp = None  # A change within one tick of the clock leaves no trace.
            self.table().require_appendable()
            yield

    def add(self, runs: Sequence[Cells]) -> None:
        """To the table that was read last. Call it while `changing`."""
        table, self._stamp = self._table, None
        (table.append if has_runs_file(table.path) else table.create)(runs)

    @contextmanager
    def for_a_loop(self, check: Callable[[RunsTable], None]) -> Iterator[RunsTable]:
        """The table of a file that exists, once `check` has passed it."""
        with self.changing():
            check(table := self.table())
            (table.keep_spec if has_runs_file(table.path) else table.create)()
        yield table

    def _place(self) -> tuple[str, StudySpec]:
        """Paths stay as they were given, unless the program has moved to another folder."""
        if _folder() == self._home:
            return self._path, self._typed
        return os.path.join(self._home, self._path), seen_from(self._home, self._typed)

    def _refuse_existing(self) -> None:
        if os.path.lexists(path := self._place()[0]):
            raise _never_overwrites(f"{path} exists")


class RunsInMemory:
    """The same for the bytes that a runs file would have, so that they read in the same way."""

    def __init__(self, typed: StudySpec) -> None:
        self._typed, self._table = typed, RunsTable.in_memory(typed)
        self.rescued: list[str] = []

    def table(self) -> RunsTable:
        return self._table

    def fresh_table(self, dialect: Dialect = CSV) -> RunsTable:
        if len(self._table.problem.table):
            raise _never_overwrites("The study has runs")
        return self._table

    @contextmanager
    def changing(self) -> Iterator[None]:
        yield

    def add(self, runs: Sequence[Cells]) -> None:
        self._table = RunsTable.in_memory(self._typed, self._file().with_runs(runs))

    @contextmanager
    def for_a_loop(self, check: Callable[[RunsTable], None]) -> Iterator[RunsTable]:
        """A loop works on a file, so it gets one for as long as it lasts."""
        check(self._table)
        with tempfile.TemporaryDirectory() as folder:
            file = replace(self._file(), path=os.path.join(folder, "runs.csv"))
            file.create()
            try:
                yield replace(self._table, path=file.path)
            finally:
                data = RunsFile.read(file.path, file.spec).data
                self._table = RunsTable.in_memory(self._typed, replace(self._file(), data=data))

    def _file(self) -> RunsFile:
        assert self._table.memory
        return self._table.memory


def _folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # The program stands in a temporary folder that is gone.
        return ""


def _never_overwrites(fault: str) -> GmblError:
    return GmblError(
        f"{fault}, and design never overwrites. Choose another name, or add runs to it with "
        "--augment N or with: gresp suggest --append"
    )
