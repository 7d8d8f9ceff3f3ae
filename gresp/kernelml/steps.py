"""The steps of a cycle: downhill on the regression, then combinations of those that helped."""

import math

import numpy as np

from gresp.kernelml.batch import Batch, Floats, merged, ranked
from gresp.kernelml.cloud import Cloud, rank_weights
from gresp.kernelml.objective import Objective
from gresp.kernelml.quadratic import Quadratic
from gresp.kernelml.settings import Settings

FAR = 30.0


def try_steps(
    objective: Objective, cloud: Cloud, fit: Quadratic, elite: Batch, settings: Settings
) -> Batch:
    """Score the steps in one call of the loss, and their combinations in a second."""
    lengths = _lengths(fit, settings)
    wanted = cloud.place(fit.steps(lengths))
    points, losses = objective.score(wanted)
    steps = ranked(points, losses)

    winner = int(losses.argmin())
    combinations = [(elite.points @ rank_weights(elite.size))[:, None]]
    between = _between(lengths, losses, winner)
    if len(between):
        combinations.append(cloud.place(fit.steps(between)))
    held = points[:, winner] != wanted[:, winner]
    if held.any() and not held.all():
        # The transform clipped or rounded some parameters; the others can make up for that.
        offsets = (points[:, winner] - cloud.centre)[held]
        step = fit.step_within(lengths[winner], cloud.axes[held], offsets)
        combinations.append(cloud.place(step[:, None]))
    return merged([steps, ranked(*objective.score(np.concatenate(combinations, axis=1)))])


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


def _between(lengths: Floats, losses: Floats, winner: int) -> Floats:
    """Lengths between the best step's and its neighbors'."""
    neighbors = [index for index in (winner - 1, winner + 1) if 0 <= index < len(lengths)]
    ratios = lengths[neighbors] / lengths[winner]
    return lengths[winner] * np.concatenate([ratios**0.2, ratios**0.5])
