"""One descent: from a wide cloud of candidates down to one minimum.

A descent may span several realizations. After each batch it moves its cloud in one of three ways:

- When a step on the regression beat the whole batch and the regression fits well, the cloud
  jumps there and takes the shape of the fitted bowl. This is what makes smooth losses quick.
- Otherwise a greedy descent centres on its best point, and grows or shrinks with the share of
  candidates that beat it. This polishes whatever it has found.
- A patient descent follows the mean of the better candidates, as CMA-ES does, which sees through
  ripples and noise. It pools several batches for each move: a larger population.
"""

import math

import numpy as np

from gresp.kernelml.batch import Batch, Floats, merged
from gresp.kernelml.cloud import Cloud
from gresp.kernelml.quadratic import Quadratic, fit_quadratic, rows_wanted

GOOD_FIT = 0.3
K1, K2, K3, K4, K5, K6, K7 = 0.3, 1.5, 0.03, 4.0, 0.08, 0.3, 0.5


class Descent:
    def __init__(self, cloud: Cloud, patience: int) -> None:
        self.cloud = cloud
        self.patience = patience  # batches for each move; 0 is greedy
        self.best: Batch | None = None
        self.recent: list[Batch] = []  # what the regression sees, newest first
        self.pool: list[Batch] = []
        self.trail: list[Floats] = []  # the best point after each of the last cycles
        self.idle_cycles = 0
        self.narrow = False

    def forget_losses(self) -> None:
        """The loss has changed, so only the cloud is still of use."""
        self.best, self.recent, self.pool, self.trail = None, [], [], []

    def regress(self, batch: Batch) -> Quadratic | None:
        """Take in a batch, and fit the latest candidates in the cloud's coordinates."""
        self.pool.append(batch)
        self.recent.insert(0, batch.finite())
        wanted = max(rows_wanted(len(batch.points)), sum(part.size for part in self.pool))
        for count, part in enumerate(self.recent, 1):
            wanted -= part.size
            if wanted <= 0 or count == 200:
                del self.recent[count:]
                break
        rows = merged(self.recent) if len(self.recent) > 1 else self.recent[0]
        return fit_quadratic(self.cloud.whiten(rows.points), rows.losses)

    def move(self, batch: Batch, steps: Batch | None, fit: Quadratic | None, elite: int) -> None:
        before = self.best.losses[0] if self.best else math.inf
        self.best = merged(part.best(1) for part in (steps, batch, self.best) if part).best(1)
        improved = self.best.losses[0] < before
        self.idle_cycles = 0 if improved else self.idle_cycles + 1
        stepped = improved and self.best.losses[0] < batch.losses[0]

        if batch.losses[0] == batch.losses[-1] and not stepped:
            self.cloud.scale(2.0)  # a plateau: look further afield
        elif stepped and fit and fit.misfit < GOOD_FIT:
            self._jump(fit, self.best.points)
        elif not self.patience:
            self._climb(batch, elite, before, self.best.points)
        elif len(self.pool) < self.patience:
            return
        else:
            self._drift(merged(self.pool), elite * len(self.pool))
        self.pool = []

    def _jump(self, fit: Quadratic, best: Floats) -> None:
        cloud = self.cloud
        step = cloud.whiten(best)[:, 0]
        length = math.hypot(*step)
        damping = fit.dampings(np.array([max(length, 1e-9)]))
        bowl = np.abs(fit.curvatures) + K7 * damping
        bowl += fit.misfit * bowl.mean() + 1e-12 * bowl.max()
        logs = -0.5 * np.log(bowl)
        factors = np.exp((logs - logs.mean()).clip(-math.log(K4), math.log(K4)))
        moved = math.hypot(*(step @ fit.directions / factors)) / math.sqrt(len(step))
        size = min(max(K1 * moved, K2 * fit.misfit, K3), 10.0)
        cloud.stretch(fit.directions, size * factors)
        cloud.centre = best[:, 0]
        cloud.path[:] = 0

    def _climb(self, batch: Batch, elite: int, before: float, best: Floats) -> None:
        cloud = self.cloud
        cloud.learn_shape(cloud.whiten(batch.points), min(elite, batch.finite().size or 1))
        if before < math.inf:
            successes = (batch.losses.searchsorted(before) + 0.3) / batch.size
            cloud.scale(min(max((successes / K5) ** K6, 0.4), 2.0))
        cloud.centre = best[:, 0]

    def _drift(self, pool: Batch, elite: int) -> None:
        cloud = self.cloud
        elite = min(elite, pool.finite().size or 1)
        z = cloud.whiten(pool.points)
        centre, factor = cloud.follow(z[:, :elite])
        cloud.learn_shape(z, elite)
        cloud.scale(factor)
        cloud.centre = centre
