"""`kmldata`: everything that a search knows. Samplers read it, and users pickle it.

Old pickles must keep loading, so this class, `Descent`, `Cloud`, `Batch` and `RunawayWatch` keep
their modules and fields, and a new field needs a default on its class.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gresp.kernelml.batch import Batch, Floats, merged
from gresp.kernelml.cloud import Cloud
from gresp.kernelml.descent import Descent
from gresp.kernelml.runaway import RunawayWatch

# Restarts take turns: a wide look for the overall trend, a near one for a better neighboring
# minimum, and a patient one. Each is (its width over the first batch's, whether it is patient).
RESTARTS = ((3.0, False), (0.2, False), (1.0, True))
MOST_DOUBLINGS = 4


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

    @cached_property
    def watch(self) -> RunawayWatch:
        return RunawayWatch()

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

    def start(self, candidates: Floats) -> None:
        """Take each parameter's scale from the first batch, or else from the prior box."""
        box = (self.prior_uniform_high - self.prior_uniform_low) / math.sqrt(12)
        cloud = Cloud.around(candidates, np.where(box > 0, box, 1.0))
        self.start_deviations = cloud.deviations()
        self.descent = Descent(cloud, patience=0)

    def restart(self) -> None:
        """Begin a descent around the best point. Each patient one has twice the population."""
        self.restarts += 1
        self.watch.forget()
        rounds, turn = divmod(self.restarts - 1, len(RESTARTS))
        width, patient = RESTARTS[turn]
        patience = 2 ** min(rounds, MOST_DOUBLINGS) if patient else 0
        cloud = Cloud(self.best_weight_vector, width * self.start_deviations)
        self.descent = Descent(cloud, patience)
