"""The runs to do next, as `Study.ask` and `gresp suggest` give them."""

from gmbl.data.text import count
from gmbl.errors import GmblError
from gmbl.reports.text import format_number
from gmbl.serial import Json, to_json
from gresp.acquisition.proposals import Suggestions
from gresp.acquisition.worth import Gain
from gresp.analysis.fitted_study import FittedStudy
from gresp.reports.notices import notices_of
from gresp.reports.words import RunRows, goal_json, inferred_limits


class Proposals(RunRows):
    """A list of runs, each {column: setting}.

    `strategy` says how they were chosen, and `surfaces` has the kind of each response's surface.
    `gain` is what to expect of them, once there is a fit, and `cost` is that of all together.
    """

    def __init__(self, study: FittedStudy, found: Suggestions) -> None:
        problem, fitted, plot = study.declared, found.surfaces, study.next_plot()
        super().__init__(problem, (problem.cells(row) | plot for row in found.settings))
        self.strategy, self.goals, self.search = found.strategy, found.goals, found.search
        self.surfaces = fitted.names() if fitted else {}
        kinds = "".join(f" Surface of {name}: {kind}." for name, kind in self.surfaces.items())
        self.gain = found.gain
        self.cost = float(problem.cost(found.settings).sum()) if problem.cost else None
        remarks = f"Strategy: {found.strategy}.{kinds}", _worth(self.gain, self.cost, len(self))
        self.remarks = tuple(filter(None, remarks))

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
            "gain": to_json(self.gain),
            "cost": self.cost,
            "search": to_json(self.search),
            "notices": list(self.notices),
        }


def _worth(gain: Gain | None, cost: float | None, runs: int) -> str:
    what = "This run" if runs == 1 else "This batch"
    sentences = [] if cost is None else [f"{what} costs {format_number(cost, 4)}."]
    if gain:
        name, chance = gain.response or "desirability", f"{min(gain.chance, 0.99):.0%}"
        size = format_number(float(f"{gain.expected:.2g}"))
        if gain.chance < 0.005:
            sentences.append(f"{what} has almost no chance to improve on the best {name} so far.")
        else:
            sentences.append(
                f"{what} is expected to improve the best {name} by {size}. The chance of any gain "
                f"is {chance}."
            )
    return " ".join(sentences)


class NotAdded(GmblError):
    """The runs file could not take the `proposals`, which took time to choose."""

    def __init__(self, cause: GmblError, proposals: Proposals) -> None:
        super().__init__(f"{cause} The proposed runs were not added, so try again.")
        self.proposals = proposals
