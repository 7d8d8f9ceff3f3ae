"""What a closed loop has done, as `Study.run` and `gresp run` give it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from gmbl.data.text import count
from gmbl.errors import GmblError
from gmbl.reports.sections import Result, Section
from gmbl.serial import Json
from gresp.analysis.fitted_study import FittedStudy
from gresp.reports.optimum import Best
from gresp.runs.problem import Cells


class Campaign(Result):
    """`runs` are those that this loop did. `finished` and `failed` count all runs of the study.

    It prints as its `best`, which is worked out when it is first needed. `of_loop` are the notices
    that came up before that, and `of_limits` the one on the limits that the last proposal went by.
    """

    fold = Best.fold

    def __init__(
        self,
        study: FittedStudy,
        source: str,
        runs: list[Cells],
        of_loop: list[str],
        of_limits: list[str],
    ) -> None:
        problem = study.table.problem
        self._study, self.runs, self.of_loop, self.of_limits = study, runs, of_loop, of_limits
        self.finished, self.failed = problem.finished, int(problem.experiments.failed.sum())
        finished = count(self.finished, "finished run")
        self.remarks = (f"{source} holds {finished}, {self.failed} failed.",)

    def __repr__(self) -> str:
        return f"<Campaign: {self.remarks[0]}>"

    @cached_property
    def best(self) -> Best:
        return Best(self._study)

    @property
    def notices(self) -> Sequence[str]:
        with suppress(GmblError):  # No run may have given a result.
            return tuple(dict.fromkeys([*self.of_loop, *self.best.notices]))
        return tuple(self.of_loop)

    def sections(self) -> Sequence[Section]:
        return self.best.sections()

    def to_json(self) -> Json:
        tallies = {"finished": self.finished, "failed": self.failed}
        return tallies | self.best.to_json() | {"notices": list(self.notices)}
