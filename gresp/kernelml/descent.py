"""One descent: from a wide cloud of candidates down to one minimum.

A descent may span several realizations. After each batch it moves its cloud in one of three ways:

- Jump. When a step on the regression beat the whole batch and the regression fits well, the
  cloud goes there and takes the shape of the fitted bowl. This makes smooth losses quick.
- Climb. Otherwise a greedy descent centres on its best point, and grows or shrinks with the
  share of candidates that beat it. This polishes whatever it has found.
- Drift. A patient descent follows the mean of the better candidates, as CMA-ES does, which sees
  through ripples, kinks and noise. It may pool several batches: a larger population.
"""

import math

import numpy as np

from gresp.kernelml.batch import Batch, Floats, merged
from gresp.kernelml.cloud import Cloud
from gresp.kernelml.quadratic import Quadratic, fit_quadratic, rows_wanted

GOOD_FIT = 0.3  # the largest misfit that allows a jump
STEADY_SUCCESS = 0.04  # the share of candidates beating the best at which a climb keeps its size
MOST_RESHAPING = math.log(4)  # in one jump
MOST_RECENT = 200  # batches; with no finite loss they add no rows, and must not pile up


class Descent:
    def __init__(self, cloud: Cloud, patience: int) -> None:
        self.cloud = cloud
        self.patience = patience  # batches for each drift; 0 is greedy
        self.narrow = False
        self.forget_losses()

    def forget_losses(self) -> None:
        self.best = Batch(self.cloud.centre[:, None], np.array([np.inf]))
        self.recent: list[Batch] = []  # what the regression sees, newest first
        self.pool: list[Batch] = []
        self.trail: list[Floats] = []  # the search's best point after each of the last cycles
        self.idle_cycles = 0

    def regress(self, batch: Batch) -> Quadratic | None:
        """Take in a batch, and fit the latest candidates in the cloud's coordinates."""
        self.pool.append(batch)
        self.recent.insert(0, batch.finite())
        wanted = max(rows_wanted(len(batch.points)), sum(part.size for part in self.pool))
        for count, part in enumerate(self.recent, 1):
            wanted -= part.size
            if wanted <= 0 or count == MOST_RECENT:
                del self.recent[count:]
                break
        rows = merged(self.recent)
        return fit_quadratic(self.cloud.whiten(rows.points), rows.losses)

    def move(self, batch: Batch, steps: Batch | None, fit: Quadratic | None, elite: int) -> None:
        before = self.best.loss
        leader = steps if steps and steps.loss < batch.loss else batch
        self.idle_cycles += 1
        if leader.loss < before:
            self.best, self.idle_cycles = leader.best(1), 0

        if batch.losses[-1] == self.best.loss:
            self._roam(batch)
        elif steps and fit and self._trusts(fit, steps, batch):
            self._jump(fit)
        elif not self.patience:
            self._climb(batch, elite, before)
        elif len(self.pool) < self.patience:
            return
        else:
            self._drift(merged(self.pool), elite * len(self.pool))
        self.pool = []

    def _trusts(self, fit: Quadratic, steps: Batch, batch: Batch) -> bool:
        # A step that merely finds the best point again bears the regression out just as well.
        tie = 1e-3 * (float(batch.losses[batch.finite().size // 2]) - self.best.loss)
        borne_out = steps.loss <= self.best.loss + tie
        clear_bowl = fit.curvatures.min() > 3 * fit.standard_error
        return borne_out and fit.misfit < GOOD_FIT and (clear_bowl or not self.patience)

    def _roam(self, batch: Batch) -> None:
        """On a plateau, look further afield, unless a transform pulls the candidates back."""
        z = self.cloud.whiten(batch.points)
        self.cloud.scale(min(max(1.5 * math.sqrt((z * z).mean()), 0.7), 1.5))

    def _jump(self, fit: Quadratic) -> None:
        cloud = self.cloud
        step = cloud.whiten(self.best.points)[:, 0]
        damping = fit.dampings(np.array([max(math.hypot(*step), 1e-9)]))
        bowl = np.abs(fit.curvatures) + damping / 2
        logs = -0.5 * np.log(bowl + fit.misfit * bowl.mean() + 1e-12 * bowl.max())
        shape = np.exp((logs - logs.mean()).clip(-MOST_RESHAPING, MOST_RESHAPING))

        # What is left to go is taken to be a part of this step, or of what the fit missed.
        travelled = math.hypot(*(step @ fit.directions / shape)) / math.sqrt(len(step))
        size = min(max(0.3 * travelled, 1.5 * fit.misfit, 0.03), 10.0)
        factors = size * shape
        if not self.idle_cycles:
            # On the way down, shrinking along an uncertain curvature strands the cloud on a ridge.
            uncertain = 1.5 * fit.standard_error / np.maximum(fit.curvatures, 1e-100)
            factors = np.maximum(factors, np.minimum(1.0, uncertain))
        cloud.stretch(fit.directions, factors)
        cloud.centre = self.best.points[:, 0]
        cloud.path[:] = 0

    def _climb(self, batch: Batch, elite: int, before: float) -> None:
        cloud = self.cloud
        cloud.learn_shape(cloud.whiten(batch.points), min(elite, batch.finite().size or 1))
        if before < math.inf:
            steady = STEADY_SUCCESS * batch.size + 0.3
            successes = batch.losses.searchsorted(before)
            cloud.scale(min(max(((successes + 0.3) / (steady + 0.3)) ** 0.3, 0.4), 2.0))
        cloud.centre = self.best.points[:, 0]

    def _drift(self, pool: Batch, elite: int) -> None:
        cloud = self.cloud
        elite = min(elite, pool.finite().size or 1)
        z = cloud.whiten(pool.points)
        centre, factor = cloud.follow(z[:, :elite])
        cloud.learn_shape(z, elite)
        cloud.scale(factor)
        cloud.centre = centre
