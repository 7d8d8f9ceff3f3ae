"""The picture of the trade-offs: for each pair of goals, the runs and the predicted front."""

from itertools import combinations, islice

import numpy as np

from gmbl.arrays import Floats
from gmbl.plot.chart import Axis, Panel, Series
from gresp.optimization.front import Front

_MOST_PAIRS = 6


def front_panels(front: Front, chosen: Floats | None = None) -> list[Panel]:
    """`chosen` is the setting that the goals' desirability picks."""
    names = [goal.response for goal in front.objective.goals]
    runs, predicted = front.objective.measured(), _predicted(front, front.settings)
    # Only two goals on ranges have a front that is a line, with all the settings between its rows.
    is_line = len(names) == 2 and front.surfaces.space.has_ranges and len(front.settings) > 1
    panels = []
    for up, across in islice(combinations(names, 2), _MOST_PAIRS):
        series = [
            Series("points", runs[across], runs[up], "runs"),
            Series("curve" if is_line else "pending", predicted[across], predicted[up], "front"),
        ]
        if chosen is not None:
            best = _predicted(front, chosen[None])
            series.append(Series("optimum", best[across], best[up], "optimum"))
        x, y = np.hstack([[each.x, each.y] for each in series])
        panels.append(Panel(Axis.around(across, x), Axis.around(up, y), series))
    return panels


def _predicted(front: Front, settings: Floats) -> dict[str, Floats]:
    points = front.surfaces.points(settings)
    means = {name: fit.mean(points) for name, fit in front.surfaces.responses.items()}
    return means | front.objective.of_factors(settings)
