"""Operating ranges, as `Study.ranges`, `gresp optimize --ranges` and the report give them."""

from collections.abc import Sequence

from gmbl.data.text import Cell
from gmbl.errors import GmblError
from gmbl.reports.sections import Block, Result, Section, Table
from gmbl.reports.text import LONGEST_LINE
from gmbl.serial import Json, to_json
from gresp.analysis.fitted_study import FittedStudy
from gresp.reports.notices import notices_of
from gresp.reports.words import chance_text, settings_text, span_text


class Ranges(Result):
    """Where the factors may lie, all at once, for a run to be likely to meet the bounds.

    Attributes:
        ranges: Each factor's (low, high), or its one setting. Empty if nothing is likely enough.
        wanted: The chance that counts as likely.
        reliability: The least chance in there; or if there are no ranges, the greatest of all.
        predicted: The least and the greatest prediction of each response in there.
    """

    fold = LONGEST_LINE
    notices: Sequence[str] = ()

    def __init__(self, study: FittedStudy) -> None:
        problem = study.problem
        if not problem.bounds:
            raise GmblError(
                "Operating ranges are where the responses keep their bounds, and there are none. "
                f'Add one, as in --subject-to "{problem.responses[0]} >= 80".'
            )
        if not study.optimum.limits.is_known:
            raise GmblError(
                "There are too few runs to tell operating ranges. Add runs with suggest."
            )
        found, self._problem = study.ranges, problem
        self._low, high = problem.point(found.low), problem.point(found.high)
        self.wanted, self.reliability = found.wanted, found.reliability
        is_safe = found.reliability >= found.wanted
        self.predicted = found.predicted if is_safe else {}
        self.ranges = {
            name: (low, high[name]) if low != high[name] else low
            for name, low in self._low.items()
            if is_safe
        }
        self.notices = tuple(notices_of(study, study.surfaces))

    def sections(self) -> Sequence[Section]:
        problem = self._problem
        bounds = " and ".join(map(str, problem.bounds))
        if not self.ranges:
            text = (
                f"There are none: nowhere has a run a chance of {100 * self.wanted:g}% to meet "
                f"{bounds}. The most is about {chance_text(self.reliability)}, at "
                f"{settings_text(self._low, 5)}. Add runs, or ask for less with --reliability P."
            )
            return [Section("Operating ranges", [text])]
        rows: list[list[Cell]] = [
            [name, *(each if isinstance(each, tuple) else (each, ""))]
            for name, each in self.ranges.items()
        ]
        means = [[name, span_text(*ends)] for name, ends in self.predicted.items()]
        where = "these ranges and the constraints" if problem.space.constraints else "these ranges"
        blocks: list[Block] = [
            f"Anywhere within {where}, one run has a chance of at least {100 * self.wanted:g}% to "
            f"meet {bounds}.",
            Table(["factor", "from", "to"], rows, digits=10),
            "",
            Table(["response", "predicted in there"], means),
        ]
        if problem.assurance.tolerances:
            blocks.append("The factors' tolerances have to fit within these ranges.")
        return [Section("Operating ranges", blocks)]

    def to_json(self) -> Json:
        keys = ("ranges", "wanted", "reliability", "predicted", "notices")
        return to_json({key: getattr(self, key) for key in keys})
