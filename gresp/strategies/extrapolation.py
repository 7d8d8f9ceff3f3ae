"""Where a prediction rests on too little to be recommended."""

import numpy as np

from gmbl.arrays import Bools, Floats
from gresp.strategies.outlook import Outlook
from gresp.strategies.searcher import Score
from gresp.surfaces.response import Response

_TIMES_DEVIATION_AT_RUNS = 1.5
_SHARE_OF_SPREAD = 0.25


def extrapolation(outlook: Outlook) -> Score:
    """0 for settings that lie among the runs, or where the surfaces are sure all the same."""
    space = outlook.fitted.space
    numbers = space.free & ~space.categorical
    measures = [
        _remoteness(outlook.fitted.responses[name], numbers) for name in outlook.merit.names
    ]

    def doubt(settings: Floats) -> Floats:
        points = outlook.points(settings)
        return np.maximum(np.max([measure(points) for measure in measures], axis=0) - 1, 0)

    return doubt


def _remoteness(fit: Response, numbers: Bools) -> Score:
    """At most 1 inside the ellipsoid that holds the runs, and where the deviation is small."""
    centre = fit.points[:, numbers].mean(axis=0)
    offsets = fit.points[:, numbers] - centre
    shape = np.linalg.inv(offsets.T @ offsets + 1e-6 * np.eye(len(centre)))

    def radius(points: Floats) -> Floats:
        offsets = points[:, numbers] - centre
        return np.sqrt(np.abs((offsets @ shape * offsets).sum(axis=1)))

    outermost = radius(fit.points).max() + 1e-9
    at_runs = fit.kriging.predict(fit.points[fit.kriging.checked_rows])[1].max()
    small = max(_TIMES_DEVIATION_AT_RUNS * at_runs, _SHARE_OF_SPREAD * fit.kriging.scale)
    return lambda points: np.minimum(
        radius(points) / outermost, fit.kriging.predict(points)[1] / small
    )
