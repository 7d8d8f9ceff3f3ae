"""The runs to do next, as `Study.ask` and `gresp suggest` give them."""

from gmbl.data.text import count
from gmbl.errors import GmblError
from gmbl.serial import Json, to_json
from gresp.acquisition.proposals import Suggestions
from gresp.analysis.fitted_study import FittedStudy
from gresp.reports.notices import notices_of
from gresp.reports.words import RunRows, goal_json, inferred_limits


class Proposals(RunRows):
    """A list of runs, each {column: setting}.

    `strategy` says how they were chosen, and `surfaces` has the kind of each response's surface.
    """

    def __init__(self, study: FittedStudy, found: Suggestions) -> None:
        problem, fitted, plot = study.declared, found.surfaces, study.next_plot()
        super().__init__(problem, (problem.cells(row) | plot for row in found.settings))
        self.strategy, self.goals, self.search = found.strategy, found.goals, found.search
        self.surfaces = fitted.names() if fitted else {}
        kinds = "".join(f" Surface of {name}: {kind}." for name, kind in self.surfaces.items())
        self.remarks = (f"Strategy: {found.strategy}.{kinds}",)

        notices = [*notices_of(study, fitted), *found.notices]
        notices += fitted.limit_notices(found.settings, level=None) if fitted else []
        notices += [
            f"Run {number} repeats line {problem.lines[run]}, to see if its result holds."
            for number, run in enumerate(found.repeats, 1)
        ]
        notices += [] if found.strategy == "pareto" else inferred_limits(found.goals)
        if (block := problem.spec.block) and not block.level:
            option = f"--block {block.name}=LEVEL"
            notices.append(f"New runs have no {block.name}. Fill it in, or give {option}.")
        self.notices = tuple(notices)

    def added_to(self, source: str) -> None:
        self.remarks = (*self.remarks, f"Added {count(len(self), 'pending run')} to {source}.")

    def to_json(self) -> Json:
        return {
            "runs": to_json(list(self)),
            "strategy": self.strategy,
            "surfaces": self.surfaces,
            "goals": list(map(goal_json, self.goals)),
            "search": to_json(self.search),
            "notices": list(self.notices),
        }


class NotAdded(GmblError):
    """The runs file could not take the `proposals`, which took time to choose."""

    def __init__(self, cause: GmblError, proposals: Proposals) -> None:
        super().__init__(f"{cause} The proposed runs were not added, so try again.")
        self.proposals = proposals
