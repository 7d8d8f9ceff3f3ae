"""Where earlier studies expect good results, for the runs before there is anything to fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats
from gresp.optimization.objectives import Goal
from gresp.space import DesignSpace
from gresp.space.filling import Promise
from gresp.surfaces.experiments import Experiments


def promise_of(space: DesignSpace, goals: Sequence[Goal], runs: Experiments) -> Promise | None:
    """The sum of the goals' attainments, each between the worst and the best earlier result.

    So units do not matter, but for a target. None if no earlier study shows an effect on a goal.
    """
    parts = []
    for goal in goals:
        for study in runs.earlier:
            guide = study.guides.get(goal.response)
            if guide and guide.shows_effects:
                results = study.runs.column(goal.response)
                unlimited = replace(goal, low=None, high=None, tolerance=None)
                parts.append((unlimited.with_limits(results[np.isfinite(results)]), guide))

    def promise(settings: Floats) -> Floats:
        each = [g.importance * g.attainment(by.results(space.factors, settings)) for g, by in parts]
        return np.sum(each, axis=0)

    return promise if parts else None
