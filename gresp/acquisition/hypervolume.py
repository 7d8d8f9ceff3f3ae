"""Runs that extend the front of trade-offs: the expected gain in hypervolume.

The hypervolume is the volume of goal space, above a reference point, that some run beats in every
goal. With a a run's m attainments from that point, it is a mean over directions u on the sphere:

    volume = constant mean over u of (max over runs of min over goals of a / u) ** m

So one formula serves any number of goals. The runs count by their predicted values, so that a
lucky one closes no gap.

The reference point lies just beyond the ends of the front so far, which fills its gaps but lets it
grow only slowly. So for every third run it lies at the worst values of all, to find the true ends.

Sources: Emmerich, Giannakoglou and Naujoks (2006) for the expected gain; Zhang and Golovin (2020),
Random Hypervolume Scalarizations for Provable Multi-Objective Black Box Optimization.
"""

import numpy as np

from gmbl.arrays import Floats
from gresp.acquisition.strategy import Strategy, fantasies, most_gainful
from gresp.optimization.candidates import Candidates
from gresp.optimization.objectives import undominated
from gresp.optimization.posterior import Posterior

_PAIRS = 8  # of fantasies
_DIRECTIONS = 192
_MARGIN = 0.25  # from the front's worst values to the reference point, in its extents
_LEAST_EXTENT = 0.02  # of a goal's range, as a front may be one run so far
_CYCLE = 3
_TIE_BREAK = 1e-14


class HypervolumeImprovement(Strategy):
    seeks_gains = True

    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        objective = posterior.objective
        values = posterior.means(np.vstack([posterior.finished, posterior.pending]))
        attained = objective.each(values)
        allowed = np.broadcast_to(objective.violation(values) == 0, attained.shape[1])
        front = attained[:, allowed] if allowed.any() else attained
        front = front[:, undominated(front)]
        extent = np.maximum(np.ptp(front, axis=1), _LEAST_EXTENT)
        reference = front.min(axis=1) - _MARGIN * extent
        if posterior.turn % _CYCLE == 0:
            reference = np.minimum(reference, attained.min(axis=1))
        # A goal's own limit says what is useless, once a run has passed it.
        stated = np.array([not goal.inferred for goal in objective.goals])
        if (useful := (front[stated] > 0).all(axis=0)).any() and stated.any():
            front = front[:, useful]
            reference = np.where(stated, 0, reference)
        extent = front.max(axis=1) - reference
        directions = _directions(len(front), candidates.rng)

        def radii(attainments: Floats) -> Floats:
            """(..., directions): how far each point reaches along each direction."""
            scaled = (np.moveaxis(attainments, 0, -1) - reference) / extent
            reach = scaled[..., :1].astype(np.float32) / directions[0]
            for goal in range(1, len(directions)):
                np.minimum(
                    reach, scaled[..., [goal]].astype(np.float32) / directions[goal], out=reach
                )
            return reach

        covered = radii(front).max(axis=0) * allowed.any()
        draws, weights = fantasies(len(posterior.responses), _PAIRS, candidates.rng)

        def log_gain(settings: Floats) -> Floats:
            outcomes = posterior.outcomes(settings, draws)
            reach, broken = radii(objective.each(outcomes)), objective.violation(outcomes)
            gains = (np.maximum(reach, covered) ** len(front) - covered ** len(front)).mean(axis=-1)
            shortfall = (np.maximum((covered - reach).min(axis=-1), 0) + broken).min(axis=0)
            return np.log(weights @ (gains * (broken == 0)) + _TIE_BREAK / (1 + shortfall))

        return most_gainful(log_gain, 2 * _PAIRS * _DIRECTIONS, posterior, candidates)


def _directions(goals: int, rng: np.random.Generator) -> Floats:
    """(goals, directions): unit vectors with positive parts, evenly spaced for two goals."""
    if goals == 2:
        angles = (np.arange(_DIRECTIONS) + rng.uniform(0.1, 0.9)) * np.pi / 2 / _DIRECTIONS
        return np.array([np.cos(angles), np.sin(angles)], np.float32)
    directions = np.abs(rng.standard_normal((goals, _DIRECTIONS))) + 1e-6
    return (directions / np.linalg.norm(directions, axis=0)).astype(np.float32)
