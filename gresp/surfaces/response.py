"""The surface of one response: of which kind, and on which scale."""

from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats
from gresp.surfaces.base import Surface
from gresp.surfaces.choice import choose_surface
from gresp.surfaces.frame import Frame
from gresp.surfaces.kriging import Kriging
from gresp.surfaces.warp import Warp, plausible_warps

_WARP_MUST_GAIN = 2.0


@dataclass(frozen=True)
class Response:
    """`surface` models `warp.forward(values)`."""

    surface: Surface
    kriging: Kriging  # Whatever the surface, this tells how far a point is from the runs.
    warp: Warp
    points: Floats
    values: Floats

    @property
    def name(self) -> str:
        return self.surface.name + (", on a log scale" if self.warp.side else "")

    def mean(self, points: Floats) -> Floats:
        return self.warp.back(self.surface.mean(points))


def fit_response(
    frame: Frame, points: Floats, values: Floats, kind: str, gmstring: str | None
) -> Response:
    # A gmstring is to give what it gives in gmbl, so it keeps the response's own scale.
    warps = [] if gmstring else plausible_warps(values)
    warp, kriging = _best_scale(frame, points, values, warps)
    warped = warp.forward(values)
    surface = choose_surface(frame.space.factors, points, warped, kriging, kind, gmstring)
    return Response(surface, kriging, warp, points, values)


def _best_scale(
    frame: Frame, points: Floats, values: Floats, warps: list[Warp]
) -> tuple[Warp, Kriging]:
    # Exact repeats, as a simulator gives, would favor whichever scale is steepest at them.
    distinct = np.sort(np.unique(values, return_index=True)[1])
    if warps and len(distinct) < len(values):
        warp, _ = _best_scale(frame, points[distinct], values[distinct], warps)
        return warp, Kriging(frame, points, warp.forward(values))
    best = Warp(), Kriging(frame, points, values)
    to_beat = best[1].evidence + _WARP_MUST_GAIN
    for warp in warps:
        kriging = Kriging(frame, points, warp.forward(values))
        evidence = kriging.evidence + warp.log_slope(values[kriging.checked_rows]).sum()
        if evidence < to_beat:
            break
        best, to_beat = (warp, kriging), evidence
    return best
