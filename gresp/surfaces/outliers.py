"""Results so far from what the other runs predict that they may be typing errors.

The test is the deleted residual, (y - mean) / sqrt(variance + noise²), of a surface that was
fitted without the run.
"""

from typing import NamedTuple

import numpy as np

from gresp.experiments import Experiments
from gresp.surfaces.fitted import Response, Surfaces

_FEWEST_RUNS = 8
_DEVIATIONS = 6.0
_SHARE_OF_RANGE = 0.5  # a smaller miss moves the surface little


class Suspect(NamedTuple):
    run: int
    response: str
    expected: float


def find_suspects(surfaces: Surfaces, experiments: Experiments) -> list[Suspect]:
    """At most one for each response, from its two extreme values and the worst predicted one."""
    suspects = []
    for name, fit in surfaces.responses.items():
        if len(fit.values) < max(_FEWEST_RUNS, 2 * surfaces.space.dimension + 3):
            continue
        checked = fit.kriging.checked_rows
        errors = fit.transform.forward(fit.values[checked]) - fit.kriging.left_out
        worst = checked[abs(errors).argmax()]
        rows = np.unique([worst, fit.values.argmin(), fit.values.argmax()]).tolist()
        deviations, expected, row = max((*_miss(surfaces, fit, row), row) for row in rows)
        if deviations > _DEVIATIONS:
            run = np.flatnonzero(experiments.having([name]))[row]
            suspects.append(Suspect(int(run), name, expected))
    return suspects


def _miss(surfaces: Surfaces, fit: Response, row: int) -> tuple[float, float]:
    """By how many deviations the others miss this run (0 if it matters little), and their value.

    The surface is tuned anew, since a wild value inflates the noise until it looks ordinary.
    """
    others, value = np.arange(len(fit.values)) != row, fit.values[row]
    rest = Response.fit(surfaces.space.factors, fit.points[others], fit.values[others], "kriging")
    (mean,), (deviation,) = rest.surface.predict(fit.points[[row]])
    step = np.hypot(deviation, rest.surface.noise)
    low, expected, high = rest.transform.back(mean + step * np.array([-1, 0, 1]))
    span, spread = np.ptp(rest.values), high - expected if value > expected else expected - low
    plausible = rest.values.min() - span < expected < rest.values.max() + span
    matters = plausible and abs(value - expected) > _SHARE_OF_RANGE * span and spread > 0
    return float(abs(value - expected) / spread) if matters else 0.0, float(expected)
