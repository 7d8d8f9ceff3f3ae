"""The steps of a cycle: downhill on the regression, then combinations of those that helped."""

import math
from collections.abc import Callable

import numpy as np

from gresp.kernelml.batch import Batch, Floats, merged, ranked
from gresp.kernelml.cloud import Cloud, rank_weights
from gresp.kernelml.objective import Objective
from gresp.kernelml.quadratic import Quadratic
from gresp.kernelml.settings import Settings

FAR = 30.0  # cloud radii: the aim when the regression has no minimum, or one not to be believed
BACKTRACKING = np.array([1.0, 0.6, 0.25])


def try_steps(
    objective: Objective, cloud: Cloud, fit: Quadratic, elite: Batch, settings: Settings
) -> Batch:
    """Score the steps in one call of the loss, and their combinations in a second."""
    lengths = _lengths(fit, settings)
    wanted = cloud.place(fit.steps(lengths))
    points, losses = objective.score(wanted)

    winner = int(losses.argmin())
    combinations = [(elite.points @ rank_weights(elite.size))[:, None]]
    if len(lengths) > 1:
        combinations.append(cloud.place(fit.steps(_between(lengths, winner))))
    altered = points != wanted
    start = max(winner, int(altered.any(axis=0).argmax()))
    if altered[:, start].any():
        legal = _legal_minimum(cloud, fit, objective.legal, points[:, start], altered[:, start])
        z = cloud.whiten(legal[:, None])
        z *= lengths[-1] / max(lengths[-1], math.hypot(*z[:, 0]))
        combinations.append(cloud.place(z * BACKTRACKING))
    combined = objective.score(np.concatenate(combinations, axis=1))
    return merged([ranked(points, losses), ranked(*combined)])


def _lengths(fit: Quadratic, settings: Settings) -> Floats:
    """Rising step lengths, from well inside the cloud to past the regression's minimum."""
    radius = math.sqrt(len(fit.slopes))
    reach = max(fit.reach(), 1e-12)
    aim = min(reach, radius * (1e9 if reach < math.inf and fit.misfit < 0.01 else FAR))
    longest = 2 * aim * settings.update_volatility
    shortest = min(aim, radius) * settings.update_volatility / 3
    count = settings.update_volume - 1
    ladder = shortest * (longest / shortest) ** (np.arange(count) / max(1, count - 1))
    lengths = np.sort(np.append(ladder, aim))
    if settings.update_magnitude is not None:
        lengths *= min(1.0, settings.update_magnitude * radius / lengths[-1])
    return lengths


def _between(lengths: Floats, winner: int) -> Floats:
    """Lengths between the best step's and its neighbors'."""
    neighbors = [index for index in (winner - 1, winner + 1) if 0 <= index < len(lengths)]
    ratios = lengths[neighbors] / lengths[winner]
    return lengths[winner] * np.concatenate([ratios**0.2, ratios**0.5])


def _legal_minimum(
    cloud: Cloud, fit: Quadratic, legal: Callable[[Floats], Floats], point: Floats, held: np.ndarray
) -> Floats:
    """The regression's minimum among the points that the transform leaves alone.

    An active-set method that learns its bounds from the transform: hold the parameters that were
    clipped or rounded, solve for the others, nudge the held ones downhill, and see which of them
    the transform puts back.
    """
    unit = cloud.deviations()
    turn = fit.directions.T @ cloud.inverse * unit
    slopes, hessian = fit.slopes @ turn, (turn.T * fit.curvatures) @ turn
    flattest = 1e-6 * math.hypot(*slopes)
    for _ in range(6):
        offsets = (point - cloud.centre) / unit
        gradient = slopes + hessian @ offsets
        free = np.flatnonzero(~held)
        curvatures, directions = np.linalg.eigh(hessian[free[:, None], free])
        offsets[free] -= directions @ (gradient[free] @ directions / (abs(curvatures) + flattest))
        offsets -= held * (slopes + hessian @ offsets) / (abs(hessian.diagonal()) + flattest)

        wanted = cloud.centre + unit * offsets
        allowed = legal(wanted[:, None])[:, 0]
        altered = allowed != wanted
        if not np.isfinite(allowed).all():
            break
        settled = (altered == held).all() and (allowed == point)[held].all()
        point, held = allowed, altered
        if settled or held.all():
            break
    return point
