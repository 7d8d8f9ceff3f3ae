"""The runs that loops have under way, each loop's in a hidden journal beside the runs file.

A journal tells other loops what not to propose. It also holds a result from the moment it is
known until it is in the runs file, so that a kill in between loses nothing. Its lines are JSON:
[number, cells] for a run's settings and again for its results, and [number, null] once it is done.
"""

import glob
import itertools
import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from gresp.runs.locks import beside, holding
from gresp.runs.problem import Cells


class Journal:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._numbers = itertools.count()

    def claim(self, settings: Cells) -> int:
        number = next(self._numbers)
        self._add(number, settings)
        return number

    def keep(self, number: int, results: Cells) -> None:
        with suppress(OSError):  # The runs file may still take them.
            self._add(number, results)

    def release(self, number: int) -> None:
        """Call it under the same `writing` as the run is recorded, so that it counts once."""
        self._add(number, None)

    def _add(self, number: int, cells: Cells | None) -> None:
        with open(self._file, "ab", buffering=0) as file:
            file.write(json.dumps([number, cells]).encode() + b"\n")


@contextmanager
def journal_for(runs: str) -> Iterator[Journal]:
    file = beside(runs, f"{secrets.token_hex(8)}.running")
    with holding(file.with_suffix(".lock")):
        try:
            file.touch()
            yield Journal(file)
        finally:
            if not any(results for _, results in _open_claims(file)):
                file.unlink(missing_ok=True)


def under_way(runs: str, rescue: Callable[[Cells, Cells], None]) -> list[Cells]:
    """The settings that living loops have claimed. Call it while `writing`.

    The journals of ended loops are removed, once `rescue` has had each result left in them.
    """
    claimed = []
    pattern = glob.escape(str(beside(runs, ""))) + "[0-9a-f]" * 16 + ".running"
    for file in map(Path, sorted(glob.glob(pattern))):
        try:
            with holding(file.with_suffix(".lock"), timeout=0):
                for settings, results in _open_claims(file):
                    if results:
                        rescue(settings, results)
                file.unlink(missing_ok=True)
        except Timeout:
            claimed += [settings for settings, _ in _open_claims(file)]
    return claimed


def _open_claims(file: Path) -> list[tuple[Cells, Cells]]:
    """Settings and results, which are empty while the command works."""
    claims: dict[int, tuple[Cells, Cells]] = {}
    # A last line may be half written, and the file may go as its loop ends.
    with suppress(FileNotFoundError, json.JSONDecodeError):
        for number, cells in map(json.loads, file.read_text().splitlines()):
            if cells is None:
                claims.pop(number, None)
            else:
                claims[number] = (claims[number][0], cells) if number in claims else (cells, {})
    return list(claims.values())
