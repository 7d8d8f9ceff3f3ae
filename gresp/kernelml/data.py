"""`kmldata`: everything that a search knows. Samplers read it, and users pickle it."""

from dataclasses import dataclass, field

import numpy as np

from gresp.kernelml.batch import Batch, Floats, merged
from gresp.kernelml.cloud import Cloud
from gresp.kernelml.descent import Descent

MOST_PATIENCE = 16


@dataclass(eq=False, repr=False)
class KernelMLData:
    """Arrays have a row for each parameter and a column for each candidate."""

    number_of_parameters: int
    random: np.random.Generator
    prior_random_samples: int = 0
    posterior_random_samples: int = 0
    prior_uniform_low: Floats = field(init=False)
    prior_uniform_high: Floats = field(init=False)

    best_weight_vector: Floats = field(init=False)  # on this realization's rows
    best_loss: float = np.inf
    current_weights: Floats = field(init=False)  # the latest batch, as it was scored
    update_history: Floats = field(init=False)  # good candidates, the best last
    loss_history: Floats = field(init=False)

    realization_number: int = 0  # how many are finished
    cycle_number: int = 0  # how many of this realization's are finished
    number_of_updates: int = 0  # how often the best point has improved
    number_of_evaluations: int = 0
    stop_reason: str = ""  # of the latest realization

    champion: Batch | None = None  # the best realization's winner on all rows
    start_deviations: Floats = field(init=False)  # of the very first batch
    descent: Descent = field(init=False)
    restarts: int = 0

    def __post_init__(self) -> None:
        self.best_weight_vector = np.full(self.number_of_parameters, np.nan)
        self.current_weights = self.update_history = np.empty((self.number_of_parameters, 0))
        self.loss_history = np.empty(0)

    def remember(self, batches: list[Batch], limit: int) -> None:
        """Add candidates to the history, which keeps the best `limit`."""
        history = Batch(self.update_history[:, ::-1], self.loss_history[::-1])
        history = merged([history, *batches]).best(limit)
        history = history.best(history.finite().size or limit)
        self.update_history, self.loss_history = history.points[:, ::-1], history.losses[::-1]

    def forget_history(self) -> None:
        self.update_history = self.best_weight_vector[:, None].copy()
        self.loss_history = np.array([self.best_loss])

    def restart(self) -> None:
        """Begin a descent around the best point, as wide as the first one began.

        Patient and greedy descents take turns, and each patient one has twice the population.
        """
        self.restarts += 1
        patience = min(2 ** (self.restarts // 2), MOST_PATIENCE) if self.restarts % 2 else 0
        self.descent = Descent(Cloud(self.best_weight_vector, self.start_deviations), patience)
